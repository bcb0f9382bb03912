//! Implements [`Format`] for TFRecord.

use std::sync::Arc;

use super::encoder::FrameEncoder;
use super::{ReadOptions, WriteOptions, detect};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::options::FormatOptions;
use crate::base::options::NamedOptions;
use crate::base::options::names_of;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::mirror_codec;
use crate::interface::format::{Conventions, CopyRequest, Format, FormatReader};
use crate::io::input::Input;
use crate::io::output::DynEncoder;
use crate::records::options::PayloadWriteOptions;
use crate::records::reader::Records;

pub(crate) struct TfRecord;

const NAME: &str = "tfrecord";
const READING: &str = "reading TFRecord";
const WRITING: &str = "writing TFRecord";

impl Format for TfRecord {
    fn name(&self) -> &str {
        NAME
    }

    fn extensions(&self) -> Vec<String> {
        ["tfrecord", "tfrecords", "tfrec", "tfr", "record"].map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        detect::sniff(head)
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            may_be_empty: true,
            may_be_compressed: true,
            takes_codec_extension: true,
            numbers_follow_extension: true,
            holds_records: true,
            streams: true,
            ..Conventions::default()
        }
    }

    fn read_options(&self) -> Vec<String> {
        names_of::<ReadOptions>()
    }

    fn mirror(&self, input: &Input, options: &FormatOptions, context: &Context) -> Result<(String, NamedOptions)> {
        mirror_codec(self, input, options, context)
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let ReadOptions { framing, payload, .. } = options.resolve(NAME, READING)?;
        Ok(Records::reader(framing, payload.into_payload()?))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        let WriteOptions { compression, compression_level, payload } = request.options.resolve(NAME, WRITING)?;
        let payload = payload.into_encoder(&request)?;
        let encoder = FrameEncoder::new(payload, compression, compression_level, &request)?;
        Ok(Arc::new(encoder))
    }

    fn prepare_copy(&self, mut request: CopyRequest) -> Result<bool> {
        let mut write: WriteOptions = request.write_options.resolve(NAME, WRITING)?;
        let is_copy = prepare_payload_copy(&mut write.payload, &mut request)?;
        request.write_options.set(NAME, write);
        Ok(is_copy)
    }
}

/// Adjusts the options of a conversion into any container of records.
pub(crate) fn prepare_payload_copy(output: &mut PayloadWriteOptions, request: &mut CopyRequest) -> Result<bool> {
    let mut is_copy = false;
    if request.source.has_records() {
        let mut read: ReadOptions = request.read_options.resolve(NAME, READING)?;
        is_copy = read.payload.prepare_copy(output, request)?;
        request.read_options.set(NAME, read);
    }
    output.embed_message(request.context).map(|()| is_copy)
}
