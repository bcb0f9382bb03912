//! The reader for formats whose files are read from start to end, each as a stream of batches.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, SchemaRef};

use super::agreement::{self, Agreement};
use super::format::FormatReader;
use super::request::{Decoded, Layout, OpenInput, PlanRequest, ReadRequest, number_rows};
use super::row_index::{Effort, IndexRequest, RowIndex};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{Task, task};
use crate::columns::arrays::{check_schema, logical_bytes};
use crate::columns::unify::{self, Typing};
use crate::io::input::{Input, Pass};

pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

type OpenFile = dyn Fn(&Input, Pass, &Context) -> Result<(SchemaRef, Batches)> + Send + Sync;

pub(crate) struct Sequential {
    open_file: Arc<OpenFile>,
    typing: Typing,
    compression: fn(&Input, &Context) -> Result<String>,
}

impl Sequential {
    /// With [`Typing::Inferred`], the types of files may widen.
    pub fn new(
        typing: Typing,
        open_file: impl Fn(&Input, Pass, &Context) -> Result<(SchemaRef, Batches)> + Send + Sync + 'static,
    ) -> Self {
        Self { open_file: Arc::new(open_file), typing, compression: |_, _| Ok("none".into()) }
    }

    pub fn with_compression(self, compression: fn(&Input, &Context) -> Result<String>) -> Self {
        Self { compression, ..self }
    }
}

impl FormatReader for Sequential {
    fn layout(&self, request: &PlanRequest) -> Result<Layout> {
        let schema_of = |input: &Input, context: &Context| Ok((self.open_file)(input, Pass::Peek, context)?.0);
        if self.typing == Typing::Declared {
            return agreement::layout_of_tables(request, schema_of);
        }
        agreement::layout(request, |input, context| {
            Ok(schema_of(input, context)?.fields().iter().map(|field| (Field::clone(field), self.typing)).collect())
        })
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        (self.compression)(input, context)
    }

    /// Counting takes a pass anyway, which also tells how large a compressed file is in memory.
    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        if request.effort != Effort::Measure {
            return Ok(None);
        }
        let (context, mut rows, mut bytes) = (request.context, 0, 0);
        for batch in (self.open_file)(&input.whole(), Pass::Last, context)?.1 {
            context.check_interrupt()?;
            let batch = batch?;
            let own_bytes = logical_bytes(&batch);
            context.limits.check_expansion(batch.num_rows(), own_bytes, "a batch")?;
            (rows, bytes) = (rows + batch.num_rows() as u64, bytes + own_bytes as u64);
        }
        Ok(Some(RowIndex::streamed(rows, bytes)))
    }

    fn open(&self, request: &ReadRequest) -> Result<OpenInput> {
        let (agreement, schema, open_file) =
            (Agreement::new(request.layout)?, request.schema()?, self.open_file.clone());
        let (projection, max_bytes, context) =
            (request.projection.to_vec(), request.size.bytes, request.context.clone());
        let is_selection = request.is_selection;
        Ok(Box::new(move |input| {
            let (own, batches) = open_file(input, Pass::Last, &context)?;
            let chosen = agreement.choose_in(&own, &projection, is_selection)?;
            let (schema, limits, end) = (schema.clone(), context.limits, input.wanted_rows(None).end);
            let slices = move |Decoded { batch, first_row, .. }| -> Result<Task<Decoded>> {
                check_schema(&own, &batch)?;
                let rows = batch.num_rows();
                // Nulls have no bytes behind their count.
                limits.check_expansion(rows, logical_bytes(&batch), "a batch")?;
                let batch = unify::batch(schema.clone(), agreement::pick(&batch, &chosen), rows)?;
                let step = (max_bytes / (logical_bytes(&batch) / rows.max(1)).max(1)).max(1);
                let slices = (0..rows).step_by(step).map(move |start| Ok(batch.slice(start, step.min(rows - start))));
                Ok(Box::new(number_rows(slices, first_row)))
            };
            let wanted =
                number_rows(batches, 0).take_while(move |next| !matches!(next, Ok(next) if next.first_row >= end));
            Ok(Box::new(wanted.map(move |next| next.and_then(&slices).unwrap_or_else(|error| task(|| Err(error))))))
        }))
    }
}
