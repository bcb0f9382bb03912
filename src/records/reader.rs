//! Joins a container and a payload into the reader of a format.

use std::sync::Arc;

use super::block::BlockLimits;
use super::container::{self, Container, in_order};
use super::payload::{BlockBatches, BlockDecoder, Decoding, Payload};
use super::row_reader::RecordRows;
use super::staged::StagedDecoder;
use super::{outline, undecoded};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::parallel::one_task;
use crate::interface::format::{FormatReader, file_reports, inspect_rows};
use crate::interface::report::Report;
use crate::interface::request::{Layout, OpenInput, PlanRequest, ReadRequest, number_rows};
use crate::interface::row_index::{IndexRequest, RowIndex};
use crate::interface::row_reader::{DecodedRows, RowReader};
use crate::io::input::{Input, Pass};

pub(crate) struct Records {
    container: Arc<dyn Container>,
    payload: Arc<dyn Payload>,
}

impl Records {
    pub fn reader(container: impl Container + 'static, payload: Arc<dyn Payload>) -> Arc<dyn FormatReader> {
        Arc::new(Self { container: Arc::new(container), payload })
    }

    fn staged(&self, request: &ReadRequest, all: &Arc<dyn BlockDecoder>) -> Result<Option<Arc<StagedDecoder>>> {
        let Some(filter) = request.filter_columns else { return Ok(None) };
        let first = ReadRequest { projection: &request.projection[..filter.count], ..*request };
        Ok(match self.payload.decoding(&self.container, &first)? {
            Decoding::ByBlock(first) => {
                Some(Arc::new(StagedDecoder { filter: filter.clone(), first, all: Arc::clone(all) }))
            }
            Decoding::ByFile(_) => None,
        })
    }
}

impl FormatReader for Records {
    fn layout(&self, request: &PlanRequest) -> Result<Layout> {
        let layout = self.payload.layout(&self.container, request)?;
        Ok(if request.with_records { undecoded::add_column(layout) } else { layout })
    }

    fn open(&self, request: &ReadRequest) -> Result<OpenInput> {
        let (container, context) = (Arc::clone(&self.container), request.context.uninterrupted());
        let (size, n_rows) = (request.size, request.n_rows);
        Ok(match undecoded::decoding(&*self.payload, &self.container, request)? {
            Decoding::ByBlock(decoder) => {
                let staged = self.staged(request, &decoder)?;
                let block_bytes = size.block_bytes_for(request.projection.len(), decoder.largest_record());
                Box::new(move |input| {
                    let mut limits = BlockLimits::new(block_bytes, n_rows.map(|rows| rows as u64));
                    (limits.largest_record, limits.abridge) = (decoder.largest_record(), decoder.abridge());
                    let (decoder, staged) = (Arc::clone(&decoder), staged.clone());
                    Ok(container::tasks(container.blocks(input, Pass::Last, limits, &context)?, move |block| {
                        match &staged {
                            Some(staged) => Arc::clone(staged).batches(block, size.bytes),
                            None => Box::new(BlockBatches::new(block, Arc::clone(&decoder), size.bytes)),
                        }
                    }))
                })
            }
            Decoding::ByFile(begin) => Box::new(move |input| {
                // Rows are not records here, so a row limit only makes the first blocks small.
                let limits = BlockLimits::new(size.block_bytes(), n_rows.map(|_| u64::MAX));
                let blocks = in_order(container.blocks(&input.whole(), Pass::Last, limits, &context)?);
                let (mut decode, end) = (begin(input), input.wanted_rows(None).end);
                let batches = number_rows(blocks.map(move |block| decode(block?)), 0);
                Ok(one_task(batches.take_while(move |next| !matches!(next, Ok(next) if next.first_row >= end))))
            }),
        })
    }

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        if self.payload.has_row_per_record() { self.container.index(input, request) } else { Ok(None) }
    }

    fn open_rows(&self, request: &ReadRequest) -> Result<Box<dyn RowReader>> {
        let Decoding::ByBlock(decoder) = self.payload.decoding(&self.container, request)? else {
            return DecodedRows::boxed(self.open(request)?, request, |_| Ok(None));
        };
        let (container, context) = (Arc::clone(&self.container), request.context.uninterrupted());
        Ok(Box::new(RecordRows { container, decoder, block_bytes: request.size.block_bytes(), context }))
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        self.container.compression(input, context)
    }

    fn inspect(&self, request: &PlanRequest) -> Result<Report> {
        // A stream can no longer be looked into once it is read.
        let mut files = file_reports(self, request)?;
        let first_records = self.payload.infers_schema().then(|| outline::sample(&*self.container, request)).flatten();
        let (mut report, counts) = match self.payload.inspect(&self.container, request)? {
            Some(described) => described,
            None => {
                let report =
                    Report { logs: self.payload.logs(&self.container, request)?, ..inspect_rows(self, request)? };
                let counts = report.files.iter().map(|file| file.records).collect();
                (Report { record_type: self.payload.record_type(request.context)?, ..report }, counts)
            }
        };
        if let (Some("raw"), Some(block)) = (report.record_type.as_deref(), first_records) {
            report.outline = outline::describe(&block);
        }
        files.iter_mut().zip(&counts).for_each(|(file, &records)| file.records = records);
        Ok(Report { records: counts.iter().sum(), files, ..report })
    }

    fn verify(&self, request: &PlanRequest, fault: &mut dyn FnMut(Error)) -> Result<u64> {
        self.payload.verify(&self.container, request, fault)
    }
}
