//! Infers the schema of one stream from its first blocks, with no I/O.

use std::collections::VecDeque;
use std::sync::Arc;

use super::options::ExampleOptions;
use super::payload::ExampleDecoder;
use super::{Selection, Survey, agree};
use crate::base::context::Context;
use crate::base::error::{ErrorKind, Result};
use crate::columns::batching::RowOptions;
use crate::records::block::RecordBlock;
use crate::records::payload::{Sampled, Sampler};

pub(crate) struct ExampleSampler {
    options: ExampleOptions,
    survey: Survey,
    blocks: VecDeque<RecordBlock>,
    bytes: u64,
    is_complete: bool,
    is_damaged: bool,
    rows: RowOptions,
    context: Context,
}

impl ExampleSampler {
    pub fn new(mut options: ExampleOptions, rows: &RowOptions, context: &Context) -> Result<Self> {
        options.load_schema_file(context)?;
        Ok(Self {
            survey: Survey::new(options.columns.record_type, context.limits),
            options,
            blocks: VecDeque::new(),
            bytes: 0,
            is_complete: false,
            is_damaged: false,
            rows: rows.clone(),
            context: context.clone(),
        })
    }

    fn size(&self) -> (u64, u64) {
        self.options.sample_size().map_or((u64::MAX, u64::MAX), |size| (size.records, size.bytes))
    }
}

impl Sampler for ExampleSampler {
    fn wants_more(&self) -> bool {
        !(self.is_complete || self.is_damaged) && self.survey.records < self.size().0 && self.bytes < self.size().1
    }

    fn add(&mut self, block: Option<RecordBlock>) -> Result<()> {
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

    fn finish(self: Box<Self>) -> Result<Sampled> {
        let (rows, context) = (&self.rows, &self.context);
        let layout = agree(&self.survey, &self.options.columns, rows.columns.as_deref(), self.is_complete)?;
        layout.warn(&self.survey, &self.options.columns, context);
        let selection = Selection::new(&layout, &rows.projection(&layout.schema())?, context)?;
        selection.check_nulls(&layout, None)?;
        let schema = selection.schema().clone();
        Ok(Sampled { schema, decoder: Arc::new(ExampleDecoder { selection, largest_record: 0 }), blocks: self.blocks })
    }
}
