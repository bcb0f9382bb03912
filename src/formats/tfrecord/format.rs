//! TFRecord behind the format trait.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::batches::ChunkBatches;
use super::chunk::Pace;
use super::chunks::{self, Opener};
use super::{Float64, ReadOptions, RecordType, WriteOptions, detect, sidecar};
use super::{random, sample, shards, verify};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::options::Options;
use crate::base::parallel::Task;
use crate::interface::report::{FileReport, Report};
use crate::interface::{Format, Layout, PartReader, Planning, Reading};
use crate::io::input::{Input, Pass, Span};
use crate::io::output::{WriteSummary, Writing};
use crate::io::storage;
use crate::records::example::{
    Backing, Decoder, EncodeOptions, ListChoice, RecordLayout, Selection, StoredSchema, agree, describe_features,
};

pub(crate) struct TfRecord;

const JOB: &str = "reading TFRecord";

#[derive(Serialize, Deserialize)]
pub(crate) struct Details {
    pub records: RecordLayout,
    largest_record: usize,
}

/// With the schema of a file or a sidecar put in.
fn read_options(planning: &Planning) -> Result<ReadOptions> {
    let mut options: ReadOptions = planning.options.parse(JOB)?;
    if options.overrules_sidecar() {
        options.load_schema_file(planning.context)?;
    } else if let Some(stored) = sidecar::find(planning.inputs, planning.context)? {
        // Whoever names Example wants the context alone.
        if options.columns.record_type != RecordType::Example || stored.feature_lists.is_empty() {
            stored.apply(&mut options.columns)?;
        }
    }
    Ok(options)
}

/// With no records counted yet.
fn file_reports(planning: &Planning, options: &ReadOptions) -> Result<Vec<FileReport>> {
    let report = |input: &Input, context: &Context| {
        let head = input.head(context).map_err(|error| error.in_file(input.name()))?;
        let compression = detect::compression_of(input.name(), &head, options.compression).to_string();
        Ok(FileReport { path: input.name().to_string(), compression, bytes: input.size(), records: 0 })
    };
    storage::for_each(planning.inputs, planning.inputs.iter().any(Input::is_remote), planning.context, report)
}

impl Format for TfRecord {
    fn name(&self) -> &str {
        "tfrecord"
    }

    fn extensions(&self) -> Vec<String> {
        ["tfrecord", "tfrecords", "tfrec", "tfr"].map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        detect::sniff(head)
    }

    fn layout(&self, planning: &Planning) -> Result<Layout> {
        let options = read_options(planning)?;
        let (survey, is_complete) = match options.sample_size() {
            Some(size) if !planning.is_thorough => sample::spread(planning, &options, size)?,
            size => {
                let (mut survey, _) = sample::everything(planning, &options, Pass::Peek)?;
                if planning.n_rows.is_none() {
                    survey.merge(sample::other_splits(planning, &options)?)?;
                } else if let Some(size) = size {
                    // The first rows may lack features that the sample showed, and widening drops no column.
                    survey.merge(sample::spread(planning, &options, size)?.0)?;
                }
                (survey, planning.n_rows.is_none())
            }
        };
        let records = agree(&survey, &options.columns, planning.columns, is_complete)?;
        records.warn(&survey, &options.columns, planning.context);
        Layout::new(records.schema(), !is_complete, &Details { records, largest_record: survey.raw.values.greatest() })
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        let Details { records, largest_record } = reading.layout.details()?;
        let selection = Selection::for_query(&records, reading.projection, reading.is_selection, reading.context)?;
        selection.check_nulls(&records, reading.collected_bytes.map(|bytes| (reading.n_rows, bytes)))?;
        let opener = Opener::new(&reading.options.parse(JOB)?, reading.context, largest_record);
        let pace = Pace::new(reading.size.block_bytes(), reading.n_rows.map(|rows| rows as u64));
        let max_bytes = reading.size.bytes;
        Ok(Box::new(move |input| {
            let selection = Arc::clone(&selection);
            let chunks = opener.open(input, Pass::Last, pace)?;
            Ok(chunks::tasks(chunks, move |chunk| -> Task<_> {
                Box::new(ChunkBatches::new(chunk, Arc::clone(&selection), max_bytes))
            }))
        }))
    }

    fn heeds_spans(&self) -> bool {
        true
    }

    fn span(&self, input: &Input, bytes: Range<u64>, options: &Options, context: &Context) -> Result<Option<Span>> {
        random::span(input, bytes, &options.parse(JOB)?, context)
    }

    fn inspect(&self, planning: &Planning) -> Result<Report> {
        let options = read_options(planning)?;
        let mut files = file_reports(planning, &options)?;
        let (survey, counts) = sample::everything(planning, &options, Pass::Last)?;
        for (file, records) in files.iter_mut().zip(counts) {
            file.records = records;
        }
        // With no column wanted, conflicting kinds are reported and not refused.
        let mut every_split = survey.clone();
        if let Some(size) = options.sample_size().filter(|_| !planning.other_splits().is_empty()) {
            every_split.merge(sample::spread(planning, &options, size)?.0)?;
        }
        let layout = agree(&every_split, &options.columns, Some(&[]), true)?;
        Ok(Report {
            format: self.name().into(),
            record_type: Some(layout.found.to_string()),
            records: survey.records,
            files,
            features: describe_features(&layout, &survey),
            schema: Some(StoredSchema::of(&layout)),
            ..Report::default()
        })
    }

    fn count(&self, planning: &Planning) -> Result<Report> {
        let options = planning.options.parse(JOB)?;
        let mut files = file_reports(planning, &options)?;
        for (file, records) in files.iter_mut().zip(random::count(planning.inputs, &options, planning.context)?) {
            file.records = records;
        }
        Ok(Report {
            format: self.name().into(),
            records: files.iter().map(|file| file.records).sum(),
            files,
            ..Report::default()
        })
    }

    fn verify(&self, planning: &Planning, fault: &mut dyn FnMut(crate::Error)) -> Result<u64> {
        verify::verify(&planning.inputs[0], &planning.options.parse(JOB)?, planning.context, fault)
    }

    fn take(&self, reading: &Reading, inputs: &[Input], rows: &[u64]) -> Result<(RecordBatch, Vec<u32>)> {
        let selection =
            Selection::new(&reading.layout.details::<Details>()?.records, reading.projection, reading.context)?;
        let records = random::fetch(inputs, rows, &reading.options.parse(JOB)?, reading.context)?;
        let picked = || rows.iter().map(|row| &records[row]);
        let mut decoder = Decoder::new(&selection, rows.len(), picked().map(|record| record.bytes.len()).sum());
        picked().try_for_each(|record| {
            decoder.push(&record.bytes, &Backing::transient(&record.bytes), || record.place.clone())
        })?;
        Ok((decoder.finish()?, picked().map(|record| record.input).collect()))
    }

    fn write(&self, writing: Writing) -> Result<WriteSummary> {
        let shards = shards::Shards::new(&writing)?;
        writing.run(shards)
    }

    fn prepare_copy(
        &self,
        inputs: &[Input],
        is_whole: bool,
        read: &mut Options,
        write: &mut Options,
        context: &Context,
    ) -> Result<()> {
        let (mut reading, mut writing): (ReadOptions, WriteOptions) =
            (read.parse(JOB)?, write.parse("writing TFRecord")?);
        let is_plain_read = !reading.overrules_sidecar()
            && reading.columns.schema_overrides.is_none()
            && reading.columns.lists == ListChoice::default()
            && reading.columns.record_type == RecordType::Auto;
        let EncodeOptions { record_type, feature_lists, float64, .. } = &writing.records;
        let is_plain_write = matches!(record_type, RecordType::Auto | RecordType::Raw)
            && feature_lists.is_empty()
            && *float64 == Float64::Warn;
        let stored = if reading.overrules_sidecar() { None } else { sidecar::find(inputs, context)? };
        // The types stay with the records, even in a single file.
        writing.write_schema = writing.write_schema.or(stored.as_ref().map(|_| true));
        if is_whole && is_plain_read && is_plain_write {
            (reading.columns.record_type, writing.copied_schema) = (RecordType::Raw, stored);
        } else {
            reading.columns.is_written_back = true;
        }
        read.set(&reading);
        write.set(&writing);
        Ok(())
    }
}
