//! Defines the options that choose and configure a payload, in any container.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::example::options::{ExampleOptions, ExampleWriteOptions};
use super::example::payload::{ExampleEncoder, Examples};
use super::payload::{Payload, PayloadEncoder};
use crate::base::error::Result;
use crate::interface::format::CopyRequest;
use crate::io::output::WriteRequest;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PayloadOptions {
    #[serde(flatten)]
    pub examples: ExampleOptions,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PayloadWriteOptions {
    #[serde(flatten)]
    pub examples: ExampleWriteOptions,
}

impl PayloadOptions {
    pub fn into_payload(self) -> Result<Arc<dyn Payload>> {
        Ok(Arc::new(Examples(self.examples)))
    }

    /// Makes a conversion from records to records copy them raw, unless the user has asked for columns or types.
    pub fn prepare_copy(&mut self, output: &mut PayloadWriteOptions, request: &CopyRequest) -> Result<()> {
        self.examples.prepare_copy(&mut output.examples, request)
    }
}

impl PayloadWriteOptions {
    pub fn into_encoder(self, request: &WriteRequest) -> Result<Box<dyn PayloadEncoder>> {
        Ok(Box::new(ExampleEncoder::new(self.examples, request)?))
    }
}

/// Defines the setters of a container's `WriteOptions`, whose field `payload` holds [`PayloadWriteOptions`].
macro_rules! write_setters {
    () => {
        /// Sets what each record holds.
        pub fn with_record_type(mut self, record_type: crate::records::example::RecordType) -> Self {
            self.payload.examples.records.record_type = record_type;
            self
        }

        /// Sets how Float64 columns are written.
        pub fn with_float64(mut self, float64: crate::records::example::Float64) -> Self {
            self.payload.examples.records.float64 = float64;
            self
        }

        /// Makes these list columns feature lists too, with a step for each item.
        pub fn with_feature_lists(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.payload.examples.records.feature_lists = names.into_iter().map(Into::into).collect();
            self
        }

        /// Sets whether a [`Sink`](crate::Sink) writes `_name.schema.json`, from which scans restore the columns.
        /// By default it does for sharded output.
        pub fn with_write_schema(mut self, enabled: bool) -> Self {
            self.payload.examples.write_schema = Some(enabled);
            self
        }
    };
}
pub(crate) use write_setters;
