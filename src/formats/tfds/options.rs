//! Defines the options for writing a TFDS folder.

use serde::{Deserialize, Serialize};

use crate::base::options::options;
use crate::records::example::{DoubleOptions, double_setters};

/// The container of the shards of a TFDS folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileFormat {
    /// Plain TFRecord, which `as_dataset` reads.
    Tfrecord,
    /// ArrayRecord, which `as_data_source` and Grain read.
    ArrayRecord,
}

impl FileFormat {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Tfrecord => "tfrecord",
            Self::ArrayRecord => "array_record",
        }
    }
}

options! {
    /// The options that say how rows become a TFDS folder.
    pub struct WriteOptions {
        /// The format of the shards of a TFDS folder. `as_dataset` reads `tfrecord`, and `as_data_source` reads
        /// `array_record`. Default: that of `like`, or else tfrecord.
        pub(super) file_format: Option<FileFormat>, with_file_format(format: FileFormat);
    }
    flatten {
        pub(super) doubles: DoubleOptions,
    }
    setters: Self
}

impl WriteOptions {
    double_setters!(self, self.doubles);
}
