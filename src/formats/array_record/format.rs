//! Implements [`Format`] for ArrayRecord.

use std::sync::Arc;

use super::container::Chunking;
use super::encoder::ChunkEncoder;
use super::{WriteOptions, chunk};
use crate::base::error::Result;
use crate::base::options::FormatOptions;
use crate::formats::tfrecord::ReadOptions;
use crate::formats::tfrecord::format::prepare_payload_copy;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::{Conventions, CopyRequest, Format, FormatReader};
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

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let ReadOptions { framing, payload } = options.resolve(NAME, READING)?;
        Ok(Records::reader(Chunking::new(framing)?, payload.into_payload()?))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        let encoder = ChunkEncoder::new(request.options.resolve(NAME, WRITING)?, &request)?;
        Ok(Arc::new(encoder))
    }

    fn prepare_copy(&self, mut request: CopyRequest) -> Result<()> {
        let mut write: WriteOptions = request.write_options.resolve(NAME, WRITING)?;
        prepare_payload_copy(&mut write.payload, &mut request)?;
        request.write_options.set(NAME, write);
        Ok(())
    }
}
