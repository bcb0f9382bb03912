//! Implements [`Payload`] for Examples and SequenceExamples. Records that are neither are read raw.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use serde::{Deserialize, Serialize};

use super::options::{ExampleOptions, ExampleWriteOptions};
use super::sample::Sampling;
use super::sidecar::Described;
use super::{
    Backing, Decoder, EncodeOptions, GROUP_ROWS, RecordEncoder, RecordLayout, RecordType, Selection, StoredSchema,
    Survey, agree, describe_features, raw, sidecar, verify,
};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::option;
use crate::columns::text::is_text;
use crate::interface::encode::EncodeRequest;
use crate::interface::report::{Report, SchemaFile};
use crate::interface::request::{Layout, PlanRequest, ReadRequest};
use crate::io::input::Pass;
use crate::io::output::{Companion, Written};
use crate::records::block::{Abridge, RecordBlock};
use crate::records::container::Container;
use crate::records::payload::{BlockDecoder, Decoding, Payload, PayloadEncoder, PutRecord};

pub(crate) struct Examples(pub ExampleOptions);

/// The details that a plan stores for this payload.
#[derive(Serialize, Deserialize)]
pub(crate) struct Details {
    pub records: RecordLayout,
    largest_record: usize,
}

impl Examples {
    /// Returns the options with the schema of a file or of the sidecars put in. If those describe only some inputs, it
    /// also returns a survey of the others.
    fn with_stored_schema(
        &self,
        container: &Arc<dyn Container>,
        request: &PlanRequest,
    ) -> Result<(ExampleOptions, Option<Survey>)> {
        let (mut options, context) = (self.0.clone(), request.context);
        if options.overrules_sidecar() {
            return options.load_schema_file(context).map(|()| (options, None));
        }
        // A user who asks for Example wants only the context.
        let applies = |found: &Described| {
            options.columns.record_type != RecordType::Example || !found.schema.form.has_feature_lists()
        };
        let Some(Described { mut schema, others }) =
            sidecar::find(request.inputs, request.columns, context)?.filter(applies)
        else {
            return Ok((options, None));
        };
        let Some(first) = others.first() else { return schema.apply(&mut options.columns).map(|()| (options, None)) };

        let (record_type, of_others) =
            (options.columns.record_type, PlanRequest { inputs: &others, every_split: &others, ..*request });
        let sampling = Sampling { container, request: &of_others, record_type };
        let survey = match options.sample_size() {
            Some(size) if !request.is_thorough => sampling.spread(size)?.0,
            _ => sampling.everything(Pass::Peek)?.0,
        };
        let retyped = schema.leave_to_inference(&survey, request.columns).map_err(|error| {
            error
                .in_file(first.name())
                .with_hint(format!("write it again, or give the types of all with {}", option("schema")))
        })?;
        if !retyped.is_empty() {
            let names = list_some(retyped.iter().map(|name| format!("{name:?}")), retyped.len());
            let message = || format!("no sidecar describes {}, so the types of {names} are inferred", first.name());
            context.warn_once(sidecar::UNDESCRIBED, message);
        }
        schema.apply(&mut options.columns)?;
        (options.columns.record_type, options.columns.is_partial) = (record_type, true);
        Ok((options, Some(survey)))
    }

    /// Makes the decoder for a layout that this payload made.
    pub fn decoder(request: &ReadRequest) -> Result<Arc<dyn BlockDecoder>> {
        let Details { records, largest_record } = request.layout.details()?;
        let selection = Selection::for_query(&records, request.projection, request.is_selection, request.context)?;
        selection.check_nulls(&records, request.collected_bytes.map(|bytes| (request.n_rows, bytes)))?;
        Ok(Arc::new(ExampleDecoder { selection, largest_record }))
    }
}

impl Payload for Examples {
    fn layout(&self, container: &Arc<dyn Container>, request: &PlanRequest) -> Result<Layout> {
        let (options, of_others) = self.with_stored_schema(container, request)?;
        let sampling = Sampling { container, request, record_type: options.columns.record_type };
        let (mut survey, is_complete) = match options.sample_size() {
            Some(size) if !request.is_thorough => sampling.spread(size)?,
            size => {
                let (mut survey, _) = sampling.everything(Pass::Peek)?;
                if request.n_rows.is_none() {
                    survey.merge(sampling.other_splits()?)?;
                } else if let Some(size) = size {
                    // The first rows may lack features that the sample showed, and widening drops no column.
                    survey.merge(sampling.spread(size)?.0)?;
                }
                (survey, request.n_rows.is_none())
            }
        };
        // The sample of all inputs may have missed those that only inference can give types.
        if let Some(of_others) = of_others.filter(|_| !is_complete) {
            survey.merge(of_others)?;
        }
        let records = agree(&survey, &options.columns, request.columns, is_complete)?;
        records.warn(&survey, &options.columns, request.context);
        let is_closed = records.found == RecordType::Raw;
        let form = records.stored_form(&survey, &options.columns);
        let schema = if is_closed { records.schema() } else { form.attach(&records.fields) };
        let details = Details { records, largest_record: survey.raw.values.greatest() };
        let mut layout = Layout::new(schema, !is_complete, &details)?;
        layout.is_closed = is_closed;
        Ok(layout)
    }

    fn decoding(&self, _: &Arc<dyn Container>, request: &ReadRequest) -> Result<Decoding> {
        Self::decoder(request).map(Decoding::ByBlock)
    }

    fn infers_schema(&self) -> bool {
        true
    }

    fn inspect(&self, container: &Arc<dyn Container>, request: &PlanRequest) -> Result<Option<(Report, Vec<u64>)>> {
        let (options, _) = self.with_stored_schema(container, request)?;
        let sampling = Sampling { container, request, record_type: options.columns.record_type };
        let (survey, counts) = sampling.everything(Pass::Last)?;
        let mut every_split = survey.clone();
        if let Some(size) = options.sample_size()
            && !request.other_splits().is_empty()
        {
            every_split.merge(sampling.spread(size)?.0)?;
        }
        // With no column wanted, conflicting kinds are reported and not refused.
        let layout = agree(&every_split, &options.columns, Some(&[]), true)?;
        let form = layout.stored_form(&every_split, &options.columns);
        let report = Report {
            record_type: Some(layout.found.to_string()),
            is_partial: request.n_rows.is_some_and(|rows| survey.records >= rows as u64),
            features: describe_features(&layout, &survey),
            schema_file: SchemaFile::Json(StoredSchema::to_json(&StoredSchema::new(
                layout.found,
                &layout.fields,
                form,
            ))?),
            ..Report::default()
        };
        Ok(Some((report, counts)))
    }

    fn verify(
        &self,
        container: &Arc<dyn Container>,
        request: &PlanRequest,
        fault: &mut dyn FnMut(Error),
    ) -> Result<u64> {
        verify::verify(&**container, &request.inputs[0], &self.0.columns, request.context, fault)
    }
}

pub(super) struct ExampleDecoder {
    pub selection: Arc<Selection>,
    pub largest_record: usize,
}

impl BlockDecoder for ExampleDecoder {
    fn decode(&self, block: &RecordBlock, records: Range<usize>) -> Result<RecordBatch> {
        if self.selection.found == RecordType::Raw {
            return raw::decode(&self.selection, block, records);
        }
        let mut decoder = Decoder::new(&self.selection, records.len(), block.bytes(records.clone()));
        let backing = Backing::shared(block.data());
        for first in records.clone().step_by(GROUP_ROWS) {
            let group = first..records.end.min(first + GROUP_ROWS);
            block.prefetch(group.clone());
            if !decoder.push_group(group.clone().map(|index| block.record(index)), &backing) {
                for index in group {
                    decoder.push(block.record(index), &backing, || block.place(index))?;
                }
            }
        }
        decoder.finish().map_err(|error| match records.len() {
            1 => error.at(block.place(records.start)),
            // Arrays are parsed for all rows at once, so the record at fault is found by decoding each alone.
            _ => records.filter_map(|index| self.decode(block, index..index + 1).err()).next().unwrap_or(error),
        })
    }

    fn least_row_bytes(&self) -> usize {
        self.selection.least_row_bytes()
    }

    fn largest_record(&self) -> usize {
        self.largest_record
    }

    fn abridge(&self) -> Option<Arc<dyn Abridge>> {
        let hops = self.selection.found != RecordType::Raw && self.selection.skips_features();
        hops.then(|| Arc::clone(&self.selection) as _)
    }
}

/// Encodes the records of a set of files, and their sidecar.
pub(crate) struct ExampleEncoder {
    records: RecordEncoder,
    copied_schema: Option<StoredSchema>,
    /// If this is `None`, the files get a sidecar only if they had one.
    write_schema: Option<bool>,
    sees_all_rows: bool,
}

impl ExampleEncoder {
    pub fn without_sidecar(schema: &Schema, options: &EncodeOptions, context: &Context) -> Result<Self> {
        let records = RecordEncoder::new(schema, options, context)?;
        Ok(Self { records, copied_schema: None, write_schema: Some(false), sees_all_rows: true })
    }

    pub fn new(options: ExampleWriteOptions, request: &EncodeRequest) -> Result<Self> {
        let records = RecordEncoder::new(&request.schema, &options.records, request.context)?;
        // A scan takes records with such keys for another message, unless a sidecar says what they are.
        let odd_name = records.feature_specs().into_iter().map(|spec| spec.name).find(|name| !is_text(name.as_bytes()));
        let write_schema = options.write_schema.or((request.is_dataset || odd_name.is_some()).then_some(true));
        if let Some(name) = odd_name.filter(|_| write_schema == Some(false)) {
            request.context.warn(format!(
                "the name {name:?} has a control character; without a sidecar, read the records with {}",
                option("record_type").variant("sequence_example")
            ));
        }
        Ok(Self {
            records,
            copied_schema: options.copied_schema,
            write_schema,
            sees_all_rows: request.batches.is_some(),
        })
    }
}

impl PayloadEncoder for ExampleEncoder {
    fn encode(&self, batch: &RecordBatch, first_row: usize, put: PutRecord) -> Result<()> {
        self.records.encode(batch, first_row, put)
    }

    fn row_overhead(&self) -> usize {
        self.records.row_overhead()
    }

    fn warn(&self) {
        self.records.finish();
    }

    fn companions(&self, files: &[Written], stale: &[PathBuf], context: &Context) -> Result<Vec<Companion>> {
        let schema = self.records.stored_schema(self.sees_all_rows).or_else(|| self.copied_schema.clone());
        let schema = schema.filter(|_| self.write_schema != Some(false));
        sidecar::companions(schema.as_ref(), self.write_schema == Some(true), files, stale, context)
    }
}
