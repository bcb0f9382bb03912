//! The setters through which Rust gives each format its options. They are here because jobs name no format.

use crate::formats::{events, ipc, npy, npz, tfds, tfrecord};
use crate::jobs::scan::Scan;
use crate::jobs::write::Sink;

/// Options for any format but that of the files are an error when the scan runs.
impl Scan {
    /// Sets how TFRecord records become columns. ArrayRecord files and TFDS folders take these options too.
    pub fn with_tfrecord_options(mut self, options: tfrecord::ReadOptions) -> Self {
        self.format_options.set("tfrecord", options);
        self
    }

    /// Sets what is read from TensorBoard's event files.
    pub fn with_events_options(mut self, options: events::ReadOptions) -> Self {
        self.format_options.set("events", options);
        self
    }

    /// Sets how npy files become columns.
    pub fn with_npy_options(mut self, options: npy::ReadOptions) -> Self {
        self.format_options.set("npy", options);
        self
    }

    /// Sets how npz archives become columns.
    pub fn with_npz_options(mut self, options: npz::ReadOptions) -> Self {
        self.format_options.set("npz", options);
        self
    }
}

/// Options for any format but the one that is written are an error when the sink runs.
impl Sink {
    /// Sets how TFRecord is written.
    pub fn with_tfrecord_options(mut self, options: tfrecord::WriteOptions) -> Self {
        self.format_options.set("tfrecord", options);
        self
    }

    /// Sets how ArrayRecord is written.
    #[cfg(feature = "array-record")]
    pub fn with_array_record_options(mut self, options: crate::formats::array_record::WriteOptions) -> Self {
        self.format_options.set("array_record", options);
        self
    }

    /// Sets how a TFDS folder is written.
    pub fn with_tfds_options(mut self, options: tfds::WriteOptions) -> Self {
        self.format_options.set("tfds", options);
        self
    }

    /// Sets what is written to TensorBoard's event files. The format's name is `events`.
    pub fn with_events_options(mut self, options: events::WriteOptions) -> Self {
        self.format_options.set("events", options);
        self
    }

    /// Sets how npy is written.
    pub fn with_npy_options(mut self, options: npy::WriteOptions) -> Self {
        self.format_options.set("npy", options);
        self
    }

    /// Sets how npz is written.
    pub fn with_npz_options(mut self, options: npz::WriteOptions) -> Self {
        self.format_options.set("npz", options);
        self
    }

    /// Sets how Arrow IPC is written.
    pub fn with_ipc_options(mut self, options: ipc::WriteOptions) -> Self {
        self.format_options.set("ipc", options);
        self
    }

    /// Sets how Parquet is written.
    #[cfg(feature = "parquet")]
    pub fn with_parquet_options(mut self, options: crate::formats::parquet::WriteOptions) -> Self {
        self.format_options.set("parquet", options);
        self
    }
}
