//! Implements [`Payload`] for any protobuf message.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::decode::{Level, OTHER_WIRE_TYPE, Pass, UnknownFields};
use super::options::{Mapping, MessageSource};
use super::shape::{Message, Unroller};
use super::survey::MessageSurvey;
use super::types::Types;
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result, list_some};
use crate::base::hint::option;
use crate::base::parallel;
use crate::columns::arrays::new_batch;
use crate::columns::batching::{RowOptions, is_within};
use crate::interface::request::{Layout, PlanRequest, ReadRequest};
use crate::io::input::{self, Input};
use crate::records::block::{BlockLimits, RecordBlock};
use crate::records::container::{Container, in_order};
use crate::records::example::options::{ExampleOptions, InferLength};
use crate::records::example::{ExtraColumns, ListChoice, RecordLayout, Strings, Survey, agree, choose_shards};
use crate::records::payload::{BlockDecoder, Decoding, Payload, Sampled, Sampler};

/// Without Examples no type depends on the sample, so a small one does.
const SMALL_SAMPLE: (u64, u64) = (1_000, 1 << 20);

#[derive(Clone)]
pub(crate) struct Messages {
    pub source: MessageSource,
    pub mapping: Mapping,
    /// These apply to the Examples within the message, and `strings` to its own strings too.
    pub examples: ExampleOptions,
}

/// The details that a plan stores for this payload.
#[derive(Serialize, Deserialize)]
struct Details {
    types: Arc<Types>,
    mapping: Mapping,
    strings_are_bytes: bool,
    /// These are the dotted paths that the user chose.
    columns: Option<Vec<String>>,
    examples: BTreeMap<String, RecordLayout>,
    refuses_unknown: bool,
    largest_record: usize,
    /// The mean memory of a sampled row, which empty submessages can make far larger than its record.
    row_bytes: usize,
}

impl Details {
    fn unroll(&self, wanted: Option<Vec<&str>>, context: &Context) -> Result<Message> {
        Unroller::new(&self.types, self.mapping, self.strings_are_bytes, &self.examples, context).unroll(wanted)
    }

    fn unroll_all(&self, context: &Context) -> Result<Message> {
        self.unroll(self.columns.as_ref().map(|paths| paths.iter().map(String::as_str).collect()), context)
    }

    /// Fails for fields that would be left out unasked. Whoever chooses columns wants no others.
    fn check_unknown(&self, message: &str, mut unknown: UnknownFields) -> Result<()> {
        unknown.0.retain(|path, _| self.refuses_unknown && (self.columns.is_none() || path.ends_with(OTHER_WIRE_TYPE)));
        if unknown.0.is_empty() {
            return Ok(());
        }
        let fields = list_some(unknown.0.keys(), unknown.0.len());
        Err(Error::schema(format!("the records have fields that {message} does not declare: {fields}")).with_hint(
            format!(
                "give the descriptor that they were written with; {} passes over them",
                option("extra_columns").variant("ignore")
            ),
        ))
    }

    fn into_decoder(self, root: Message, context: &Context) -> MessageDecoder {
        let schema = Arc::new(Schema::new(root.fields.clone()));
        MessageDecoder { root, schema, details: self, is_sampled: true, context: context.clone() }
    }
}

impl Messages {
    /// Returns the details as far as the descriptor tells them.
    fn load(&self, columns: Option<&[String]>, context: &Context) -> Result<Details> {
        Ok(Details {
            types: self.source.load(context)?,
            mapping: self.mapping,
            strings_are_bytes: self.examples.columns.strings == Strings::Never,
            columns: columns.map(Vec::from),
            examples: BTreeMap::new(),
            refuses_unknown: self.examples.columns.extra_columns != Some(ExtraColumns::Ignore),
            largest_record: 0,
            row_bytes: 0,
        })
    }

    /// Returns the most records and bytes to sample, or `None` for all.
    fn sample_size(&self, root: &Message, is_thorough: bool) -> Option<(u64, u64)> {
        match (root.examples().is_empty(), self.examples.infer_schema_length) {
            (true, InferLength::NotGiven(_)) => Some(SMALL_SAMPLE),
            (false, _) if is_thorough => None,
            _ => self.examples.sample_size().map(|size| (size.records, size.bytes)),
        }
    }

    /// Completes the details from a sample, and refuses its unknown fields.
    fn settle(
        &self,
        details: &mut Details,
        root: &Message,
        mut survey: MessageSurvey,
        is_complete: bool,
        context: &Context,
    ) -> Result<()> {
        survey.check_fit(&root.name)?;
        if details.refuses_unknown {
            survey.check_not_examples(root)?;
        }
        for (path, example) in root.examples() {
            let features =
                survey.examples.remove(path).unwrap_or_else(|| Survey::new(example.record_type, context.limits));
            let mut options = self.examples.columns.clone();
            options.record_type = example.record_type;
            if let ListChoice::Names(names) = &mut options.lists {
                let within = |name: &String| Some(name.strip_prefix(path)?.strip_prefix('.')?.to_owned());
                names.extend(Vec::from_iter(names.iter().filter_map(within)));
            }
            let layout = agree(&features, &options, example.wanted.as_deref(), is_complete)?;
            survey.reserved_bytes += features.records * 16 * layout.columns.len() as u64;
            details.examples.insert(path.into(), layout);
        }
        details.check_unknown(&root.name, survey.unknown)?;
        details.largest_record = survey.largest_record;
        details.row_bytes = (survey.reserved_bytes / survey.records.max(1)) as usize;
        Ok(())
    }

    /// Makes a decoder that needs no sample. Examples within the message stay as their bytes.
    #[cfg(feature = "plugin")]
    pub fn unsampled_decoder(&self, columns: Option<&[String]>, context: &Context) -> Result<MessageDecoder> {
        let details = self.load(columns, context)?;
        let root = details.unroll_all(context)?;
        Ok(MessageDecoder { is_sampled: false, ..details.into_decoder(root, context) })
    }

    pub fn into_sampler(self, rows: &RowOptions, context: &Context) -> Result<Box<dyn Sampler>> {
        let details = self.load(rows.columns.as_deref(), context)?;
        let root = details.unroll_all(context)?;
        let size = self.sample_size(&root, false).unwrap_or((u64::MAX, u64::MAX));
        let (survey, blocks, context) = (MessageSurvey::default(), VecDeque::new(), context.clone());
        Ok(Box::new(MessageSampler { options: self, details, root, size, survey, blocks, is_complete: false, context }))
    }
}

/// Surveys the starts of some shards, or with no size all records. It also returns whether it saw every record.
fn sample(
    container: &dyn Container,
    root: &Message,
    size: Option<(u64, u64)>,
    request: &PlanRequest,
) -> Result<(MessageSurvey, bool)> {
    let mut unseen: Vec<&Input> = request.every_split.iter().filter(|input| input.size() != Some(0)).collect();
    let context = request.context.for_waiting(unseen.iter().any(|input| input.is_remote()));
    let (mut all, mut is_complete) = (MessageSurvey::default(), true);
    // Compressed shards can be empty without looking it, so a sample may need more than one round.
    while !unseen.is_empty() && (size.is_none() || all.records == 0) {
        let shards = if size.is_some() { choose_shards(&mut unseen) } else { std::mem::take(&mut unseen) };
        let mut limits = BlockLimits::default();
        if let Some((records, bytes)) = size {
            limits = BlockLimits::first(Some(records.div_ceil(shards.len() as u64)));
            limits.max_bytes = bytes.div_ceil(shards.len() as u64);
        }
        let survey_shard = |shard: &&Input, context: &Context| {
            let mut survey = MessageSurvey::default();
            // The read reports what cannot be opened or is damaged, if it gets that far.
            let Ok(blocks) = container.blocks(&shard.whole(), input::Pass::Peek, limits.clone(), context) else {
                return Ok((survey, false));
            };
            let mut stored_bytes = 0;
            for block in in_order(blocks) {
                context.check_interrupt()?;
                let Ok(block) = block else { return Ok((survey, false)) };
                survey.add_block(root, &block, limits.max_records - survey.records, &context.limits)?;
                stored_bytes += block.bytes(0..block.len()) as u64;
                if block.error.is_some() || limits.is_past(survey.records, stored_bytes) {
                    return Ok((survey, false));
                }
            }
            // A container may stop by a count of bytes of its own.
            Ok((survey, shard.size().is_some_and(|size| size < limits.max_bytes) || limits.max_bytes == u64::MAX))
        };
        for (survey, is_whole) in parallel::map(&shards, context.threads(), &context, survey_shard)? {
            all.merge(survey)?;
            is_complete &= is_whole;
        }
    }
    Ok((all, is_complete && unseen.is_empty()))
}

impl Payload for Messages {
    fn layout(&self, container: &Arc<dyn Container>, request: &PlanRequest) -> Result<Layout> {
        let mut details = self.load(request.columns, request.context)?;
        let root = details.unroll_all(request.context)?;
        let (survey, is_complete) = sample(&**container, &root, self.sample_size(&root, request.is_thorough), request)?;
        self.settle(&mut details, &root, survey, is_complete, request.context)?;
        let fields = match details.unroll_all(request.context) {
            // A path names a feature that the sample lacks, so all records are searched for it.
            Err(error) if error.is_drift() && !is_complete && !request.is_thorough => {
                return self.layout(container, &PlanRequest { is_thorough: true, ..*request });
            }
            unrolled => unrolled?.fields,
        };
        let schema = Arc::new(Schema::new(fields));
        let mut layout = Layout::new(schema, !is_complete && !details.examples.is_empty(), &details)?;
        (layout.has_nested_paths, layout.is_closed) = (true, true);
        Ok(layout)
    }

    fn decoding(&self, _: &Arc<dyn Container>, request: &ReadRequest) -> Result<Decoding> {
        let (details, schema): (Details, _) = (request.layout.details()?, request.schema()?);
        let mut wanted = Vec::new();
        for name in schema.fields().iter().map(|field| field.name().as_str()) {
            match &details.columns {
                Some(paths) => wanted.extend(paths.iter().map(String::as_str).filter(|path| is_within(path, name))),
                None => wanted.push(name),
            }
        }
        let mut root = details.unroll(Some(wanted), request.context)?;
        root.is_whole |= !request.is_selection;
        Ok(Decoding::ByBlock(Arc::new(details.into_decoder(root, request.context))))
    }

    fn record_type(&self, context: &Context) -> Result<Option<String>> {
        Ok(Some(self.source.load(context)?.root().name.clone()))
    }
}

pub(crate) struct MessageDecoder {
    root: Message,
    pub schema: SchemaRef,
    details: Details,
    /// A sample has shown that the records are no Examples.
    is_sampled: bool,
    context: Context,
}

impl BlockDecoder for MessageDecoder {
    fn decode(&self, block: &RecordBlock, records: Range<usize>) -> Result<RecordBatch> {
        if !self.is_sampled && self.details.refuses_unknown {
            let mut survey = MessageSurvey::default();
            survey.add_block(&self.root, block, 0, &self.context.limits)?;
            survey.check_not_examples(&self.root)?;
        }
        let (rows, mut columns) = (records.len(), Vec::new());
        if !self.root.columns.is_empty() {
            let file = records.clone().next().and_then(|first| block.place(first).file);
            let (mut pass, parts) = Pass::new(block, records, &self.context.limits)?;
            pass.reserve(rows, self.root.row_bytes)?;
            columns = pass.columns(&self.root, Level { parts: &parts, rows, nulls: None })?;
            self.details
                .check_unknown(&self.root.name, pass.unknown)
                .map_err(|error| error.at(Place { file, ..Place::default() }))?;
        }
        Ok(new_batch(self.schema.clone(), columns, rows)?)
    }

    fn least_row_bytes(&self) -> usize {
        if self.root.columns.is_empty() { 0 } else { self.root.row_bytes.max(self.details.row_bytes) }
    }

    fn largest_record(&self) -> usize {
        self.details.largest_record
    }
}

struct MessageSampler {
    options: Messages,
    details: Details,
    root: Message,
    /// The most records and bytes to sample.
    size: (u64, u64),
    survey: MessageSurvey,
    blocks: VecDeque<RecordBlock>,
    is_complete: bool,
    context: Context,
}

impl Sampler for MessageSampler {
    fn wants_more(&self) -> bool {
        let is_damaged = self.blocks.back().is_some_and(|block| block.error.is_some());
        !(self.is_complete || is_damaged) && self.survey.records < self.size.0 && self.survey.bytes < self.size.1
    }

    fn add(&mut self, block: Option<RecordBlock>) -> Result<()> {
        self.is_complete = block.is_none();
        if let Some(block) = block {
            self.survey.add_block(&self.root, &block, self.size.0 - self.survey.records, &self.context.limits)?;
            self.blocks.push_back(block);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Sampled> {
        let Self { options, mut details, root, survey, blocks, is_complete, context, .. } = *self;
        options.settle(&mut details, &root, survey, is_complete, &context)?;
        let root = details.unroll_all(&context)?;
        let decoder = details.into_decoder(root, &context);
        Ok(Sampled { schema: decoder.schema.clone(), decoder: Arc::new(decoder), blocks })
    }
}
