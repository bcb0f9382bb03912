//! Infers the schema of one stream from its first blocks, with no I/O.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::options::ExampleOptions;
use super::payload::block_decoder;
use super::{Selection, Survey, agree};
use crate::base::context::Context;
use crate::base::error::{ErrorKind, Result};
use crate::columns::batching::RowOptions;
use crate::records::block::RecordBlock;
use crate::records::payload::BlockDecoder;

pub(crate) struct Sampler {
    options: ExampleOptions,
    survey: Survey,
    blocks: VecDeque<RecordBlock>,
    bytes: u64,
    is_complete: bool,
    is_damaged: bool,
}

/// The decoder of a stream, and the blocks that were taken from the stream to infer it.
pub(crate) struct Sampled {
    pub schema: SchemaRef,
    pub decoder: Arc<dyn BlockDecoder>,
    pub blocks: VecDeque<RecordBlock>,
}

impl Sampler {
    pub fn new(mut options: ExampleOptions, context: &Context) -> Result<Self> {
        options.load_schema_file(context)?;
        let survey = Survey::new(options.columns.record_type, context.limits);
        Ok(Self { options, survey, blocks: VecDeque::new(), bytes: 0, is_complete: false, is_damaged: false })
    }

    fn size(&self) -> (u64, u64) {
        self.options.sample_size().map_or((u64::MAX, u64::MAX), |size| (size.records, size.bytes))
    }

    pub fn wants_more(&self) -> bool {
        !(self.is_complete || self.is_damaged) && self.survey.records < self.size().0 && self.bytes < self.size().1
    }

    /// Adds a block, or takes `None` as the end. Damage after the first record is left for the read to report, after
    /// the rows before it.
    pub fn add(&mut self, block: Option<RecordBlock>) -> Result<()> {
        let Some(mut block) = block else {
            self.is_complete = true;
            return Ok(());
        };
        self.bytes += block.data().len() as u64;
        let wanted = usize::try_from(self.size().0 - self.survey.records).unwrap_or(usize::MAX);
        match self.survey.add_block(&block, wanted) {
            Err(error) if self.survey.records == 0 || error.kind() != ErrorKind::CorruptData => return Err(error),
            surveyed => self.is_damaged = surveyed.is_err() || block.error.is_some(),
        }
        if self.survey.records == 0
            && let Some(error) = block.error.take()
        {
            return Err(error);
        }
        self.blocks.push_back(block);
        Ok(())
    }

    pub fn finish(self, rows: &RowOptions, context: &Context) -> Result<Sampled> {
        let layout = agree(&self.survey, &self.options.columns, rows.columns.as_deref(), self.is_complete)?;
        layout.warn(&self.survey, &self.options.columns, context);
        let selection = Selection::new(&layout, &rows.projection(&layout.schema())?, context)?;
        selection.check_nulls(&layout, None)?;
        Ok(Sampled { schema: selection.schema().clone(), decoder: block_decoder(selection, 0), blocks: self.blocks })
    }
}
