//! Implements [`Format`] for ArrayRecord.

use std::sync::Arc;

use super::container::Chunking;
use super::encoder::ChunkEncoder;
use super::{WriteOptions, chunk};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::options::FormatOptions;
use crate::base::options::NamedOptions;
use crate::base::options::names_of;
use crate::formats::tfrecord::ReadOptions;
use crate::formats::tfrecord::format::prepare_payload_copy;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::mirror_codec;
use crate::interface::format::{Conventions, CopyRequest, Format, FormatReader};
use crate::interface::row_index::{Effort, IndexRequest};
use crate::io::input::Input;
use crate::io::output::DynEncoder;
use crate::records::reader::Records;

pub(crate) struct ArrayRecord;

const NAME: &str = "array_record";
const READING: &str = "reading ArrayRecord";
const WRITING: &str = "writing ArrayRecord";

impl Format for ArrayRecord {
    fn name(&self) -> &str {
        NAME
    }

    fn extensions(&self) -> Vec<String> {
        super::file::EXTENSIONS.map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        chunk::has_signature(head)
    }

    fn conventions(&self) -> Conventions {
        Conventions { numbers_follow_extension: true, holds_records: true, ..Conventions::default() }
    }

    fn read_options(&self) -> Vec<String> {
        names_of::<ReadOptions>()
    }

    fn mirror(&self, input: &Input, options: &FormatOptions, context: &Context) -> Result<(String, NamedOptions)> {
        let (name, mirrored) = mirror_codec(self, input, options, context)?;
        let index = self.reader(options)?.index(input, &IndexRequest::new(Effort::Locate, context))?;
        let group = index.filter(|index| index.rows > 0).map_or(0..1, |index| index.rows_of(0..1));
        Ok((name, mirrored.with("group_size", group.end)))
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let ReadOptions { framing, payload, .. } = options.resolve(NAME, READING)?;
        Ok(Records::reader(Chunking::new(framing)?, payload.into_payload()?))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        let encoder = ChunkEncoder::new(request.options.resolve(NAME, WRITING)?, &request)?;
        Ok(Arc::new(encoder))
    }

    fn prepare_copy(&self, mut request: CopyRequest) -> Result<bool> {
        let mut write: WriteOptions = request.write_options.resolve(NAME, WRITING)?;
        let is_copy = prepare_payload_copy(&mut write.payload, &mut request)?;
        request.write_options.set(NAME, write);
        Ok(is_copy)
    }
}
