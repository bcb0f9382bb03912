//! Implements [`Format`] for TFRecord.

use std::sync::Arc;

use super::encoder::FrameEncoder;
use super::{ReadOptions, WriteOptions, detect};
use crate::base::error::Result;
use crate::base::options::FormatOptions;
use crate::interface::format::{Conventions, CopyRequest, Format, FormatReader};
use crate::io::output::{WriteRequest, WriteSummary};
use crate::records::example::payload::{ExampleEncoder, Examples};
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
        ["tfrecord", "tfrecords", "tfrec", "tfr"].map(String::from).into()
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
            ..Conventions::default()
        }
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let ReadOptions { framing, payload } = options.resolve(NAME, READING)?;
        Ok(Records::reader(framing, Arc::new(Examples(payload))))
    }

    fn write(&self, request: WriteRequest) -> Result<WriteSummary> {
        let WriteOptions { compression, compression_level, payload } = request.options.resolve(NAME, WRITING)?;
        let payload = Box::new(ExampleEncoder::new(payload, &request)?);
        let encoder = FrameEncoder::new(payload, compression, compression_level, &request)?;
        request.run(encoder)
    }

    fn prepare_copy(&self, request: CopyRequest) -> Result<()> {
        if request.source.name() != NAME {
            return Ok(());
        }
        let mut read: ReadOptions = request.read_options.resolve(NAME, READING)?;
        let mut write: WriteOptions = request.write_options.resolve(NAME, WRITING)?;
        read.payload.prepare_copy(&mut write.payload, &request)?;
        request.read_options.set(NAME, read);
        request.write_options.set(NAME, write);
        Ok(())
    }
}
