//! Joins a container and a payload into the reader of a format.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::block::{BlockLimits, RecordBlock};
use super::container::{self, Container, in_order};
use super::gatherer::RecordGatherer;
use super::outline;
use super::payload::{BlockBatches, BlockDecoder, Decoding, Payload};
use super::staged::StagedDecoder;
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::parallel::{Ordered, one_task};
use crate::columns::media::Meanings;
use crate::interface::format::FormatReader;
use crate::interface::random::{Gatherer, Interleaver, Purpose, RowFile};
use crate::interface::report::{FileReport, Report, SchemaFile};
use crate::interface::request::{Counted, Layout, OpenInput, PlanRequest, ReadRequest, number_rows};
use crate::interface::row_map::RowMap;
use crate::io::input::{Input, Pass, Position};
use crate::io::output::{WriteSummary, write_whole};
use crate::io::storage::Mode;

/// A record with its place, and the number of its input.
type Fetched = (Vec<u8>, Place, u32);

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

    /// Fetches the records with these numbers, counted over all inputs. Each comes with the number of its input.
    fn fetch(&self, inputs: &[Input], rows: &[u64], context: &Context) -> Result<BTreeMap<u64, Fetched>> {
        let mut wanted = rows.to_vec();
        wanted.sort_unstable();
        wanted.dedup();
        let (mut records, mut first_row) = (BTreeMap::new(), 0);
        for (input, number) in inputs.iter().zip(0..) {
            if records.len() == wanted.len() {
                break;
            }
            let span = input.wanted_rows(None);
            let own = wanted[records.len()..].iter().map(|row| (row - first_row).saturating_add(span.start));
            let own: Vec<_> = own.filter(|record| input.span.is_none() || span.contains(record)).collect();
            let mut keep = |record: &[u8], place: Place| {
                records.insert(wanted[records.len()], (record.into(), place, number));
                Ok(())
            };
            let count = self.container.fetch(&input.whole(), &own, context, &mut keep);
            let count = count.map_err(|error| error.in_file(input.name()))?;
            if records.len() < wanted.len() {
                input.check_rows(count)?;
            }
            first_row += if input.span.is_some() { span.end - span.start } else { count };
            if wanted.get(records.len()).is_some_and(|&missing| missing < first_row) {
                return Err(Error::corrupt("it has fewer records than its dataset states").in_file(input.name()));
            }
        }
        match wanted.get(records.len()) {
            Some(row) => Err(Error::invalid(format!("there is no row {row}: the files have {first_row}"))),
            None => Ok(records),
        }
    }
}

fn with_counts(report: Report, mut files: Vec<FileReport>, counts: Vec<u64>) -> Report {
    for (file, &records) in files.iter_mut().zip(&counts) {
        file.records = records;
    }
    Report { records: counts.iter().sum(), files, ..report }
}

impl FormatReader for Records {
    fn layout(&self, request: &PlanRequest) -> Result<Layout> {
        self.payload.layout(&self.container, request)
    }

    fn open(&self, request: &ReadRequest) -> Result<OpenInput> {
        let (container, context) = (Arc::clone(&self.container), request.context.uninterrupted());
        let (size, n_rows) = (request.size, request.n_rows);
        Ok(match self.payload.decoding(&self.container, request)? {
            Decoding::ByBlock(decoder) => {
                let staged = self.staged(request, &decoder)?;
                Box::new(move |input| {
                    let mut limits = BlockLimits::new(size.block_bytes(), n_rows.map(|rows| rows as u64));
                    limits.largest_record = decoder.largest_record();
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

    fn meanings(&self, layout: &Layout) -> Result<Meanings> {
        self.payload.meanings(layout)
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        self.container.compression(input, context)
    }

    fn skips_damage(&self) -> bool {
        self.container.skips_damage()
    }

    fn stated_rows(&self, input: &Input, context: &Context) -> Result<Option<u64>> {
        if self.payload.has_row_per_record() { self.container.stated_rows(input, context) } else { Ok(None) }
    }

    fn count_rows(&self, input: &Input, enough: u64, context: &Context) -> Result<Option<Counted>> {
        if self.payload.has_row_per_record() { self.container.count_rows(input, enough, context) } else { Ok(None) }
    }

    fn locate(&self, input: &Input, offsets: &[u64], context: &Context) -> Result<Option<Vec<Position>>> {
        if self.payload.has_row_per_record() { self.container.locate(input, offsets, context) } else { Ok(None) }
    }

    fn inspect(&self, request: &PlanRequest) -> Result<Report> {
        // A stream can no longer be looked into once it is read.
        let files = self.file_reports(request)?;
        let first_records = self.payload.infers_schema().then(|| outline::sample(&*self.container, request)).flatten();
        let (mut report, counts) = match self.payload.inspect(&self.container, request)? {
            Some(described) => described,
            None => {
                let report =
                    Report { logs: self.payload.logs(&self.container, request)?, ..self.inspect_rows(request)? };
                let counts = report.files.iter().map(|file| file.records).collect();
                (Report { record_type: self.payload.record_type(request.context)?, ..report }, counts)
            }
        };
        if let (Some("raw"), Some(block)) = (report.record_type.as_deref(), first_records) {
            report.outline = outline::describe(&block);
        }
        Ok(with_counts(report, files, counts))
    }

    fn count(&self, request: &PlanRequest) -> Result<Report> {
        if !self.payload.has_row_per_record() {
            return Ok(Report { features: Vec::new(), ..self.inspect_rows(request)? });
        }
        let (files, inputs) = (self.file_reports(request)?, Vec::from_iter(request.inputs.iter().map(Input::whole)));
        let context = request.context.for_waiting(inputs.iter().any(Input::is_remote));
        // The files share the threads out between them.
        let for_workers = context.uninterrupted().with_max_threads(context.threads().div_ceil(inputs.len().max(1)));
        let container = Arc::clone(&self.container);
        let counts = Ordered::new(inputs.len(), 1 << 20, &context, move |number| {
            let count = container.count(&inputs[number], &for_workers);
            Ok(one_task(std::iter::once(count.map_err(|error| error.in_file(inputs[number].name())))))
        });
        let counts = counts.map(|count| Ok(count?.1)).collect::<Result<_>>()?;
        let schema_file = if self.payload.infers_schema() { SchemaFile::NotInferred } else { SchemaFile::NotNeeded };
        Ok(with_counts(Report { schema_file, ..Report::default() }, files, counts))
    }

    fn is_verified_by_reading(&self) -> bool {
        self.payload.has_row_per_record()
    }

    fn verify(&self, request: &PlanRequest, fault: &mut dyn FnMut(Error)) -> Result<u64> {
        self.payload.verify(&self.container, request, fault)
    }

    fn map_rows(&self, input: &Input, purpose: Purpose, request: &ReadRequest) -> Result<Option<RowMap>> {
        if self.payload.has_row_per_record() {
            self.container.map_rows(input, purpose, request.context)
        } else {
            Ok(None)
        }
    }

    fn open_rows(&self, input: &Input, request: &ReadRequest) -> Result<Option<Box<dyn RowFile>>> {
        self.container.open_rows(input, request.context)
    }

    fn gatherer(&self, request: &ReadRequest) -> Result<Box<dyn Gatherer>> {
        let Decoding::ByBlock(decoder) = self.payload.decoding(&self.container, request)? else {
            return Interleaver::boxed(self.open(request)?, request);
        };
        let (container, context) = (Arc::clone(&self.container), request.context.uninterrupted());
        Ok(Box::new(RecordGatherer { container, decoder, block_bytes: request.size.block_bytes(), context }))
    }

    fn take(&self, request: &ReadRequest, inputs: &[Input], rows: &[u64]) -> Result<Option<(RecordBatch, Vec<u32>)>> {
        let Decoding::ByBlock(decoder) = self.payload.decoding(&self.container, request)? else { return Ok(None) };
        let records = self.fetch(inputs, rows, request.context)?;
        let picked = || rows.iter().map(|row| &records[row]);
        let block = RecordBlock::gather(picked().map(|(record, place, _)| (record.as_slice(), place.clone())));
        Ok(Some((decoder.decode(&block, 0..block.len())?, picked().map(|(.., input)| *input).collect())))
    }

    fn index(&self, inputs: &[Input], context: &Context) -> Result<WriteSummary> {
        let mut summary = WriteSummary::default();
        for input in inputs {
            let (path, content, rows) =
                self.container.index(input, context).map_err(|error| error.in_file(input.name()))?;
            summary.bytes += write_whole(&path, content.as_slice(), Mode::Replace, context)?;
            summary.rows += rows;
            summary.files.push(path);
        }
        Ok(summary)
    }
}
