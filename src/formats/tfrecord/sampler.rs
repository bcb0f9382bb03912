//! Infers the schema of one stream from its first chunks, with no I/O.

use std::collections::VecDeque;
use std::sync::Arc;

use super::ReadOptions;
use super::chunk::Chunk;
use crate::base::context::Context;
use crate::base::error::{ErrorKind, Result};
use crate::columns::batching::RowOptions;
use crate::records::example::{Selection, Survey, agree};

pub(super) struct Sampler {
    options: ReadOptions,
    survey: Survey,
    chunks: VecDeque<Chunk>,
    bytes: u64,
    is_complete: bool,
    is_damaged: bool,
}

impl Sampler {
    pub fn new(mut options: ReadOptions, context: &Context) -> Result<Self> {
        options.load_schema_file(context)?;
        let survey = Survey::new(options.columns.record_type, context.limits);
        Ok(Self { options, survey, chunks: VecDeque::new(), bytes: 0, is_complete: false, is_damaged: false })
    }

    fn size(&self) -> (u64, u64) {
        self.options.sample_size().map_or((u64::MAX, u64::MAX), |size| (size.records, size.bytes))
    }

    pub fn wants_more(&self) -> bool {
        !(self.is_complete || self.is_damaged) && self.survey.records < self.size().0 && self.bytes < self.size().1
    }

    /// `None` is the end. Damage after the first record is for the read to report, after the rows before it.
    pub fn add(&mut self, chunk: Option<Chunk>) -> Result<()> {
        let Some(mut chunk) = chunk else {
            self.is_complete = true;
            return Ok(());
        };
        self.bytes += chunk.data.len() as u64;
        let wanted = usize::try_from(self.size().0 - self.survey.records).unwrap_or(usize::MAX);
        match chunk.survey(&mut self.survey, wanted) {
            Err(error) if self.survey.records == 0 || error.kind() != ErrorKind::CorruptData => return Err(error),
            surveyed => self.is_damaged = surveyed.is_err() || chunk.error.is_some(),
        }
        chunk.error.take_if(|_| self.survey.records == 0).map_or(Ok(()), Err)?;
        self.chunks.push_back(chunk);
        Ok(())
    }

    /// Also gives the sampled chunks back.
    pub fn finish(self, rows: &RowOptions, context: &Context) -> Result<(Arc<Selection>, VecDeque<Chunk>)> {
        let layout = agree(&self.survey, &self.options.columns, rows.columns.as_deref(), self.is_complete)?;
        layout.warn(&self.survey, &self.options.columns, context);
        let selection = Selection::new(&layout, &rows.projection(&layout.schema())?, context)?;
        selection.check_nulls(&layout, None)?;
        Ok((selection, self.chunks))
    }
}
