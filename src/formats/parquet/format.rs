//! Parquet behind the format trait.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::encoder::RowGroups;
use super::file::ParquetFile;
use super::{WriteOptions, huggingface};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::options::NamedOptions;
use crate::base::options::{FormatOptions, NoOptions};
use crate::base::parallel::{Task, task};
use crate::columns::unify;
use crate::interface::agreement::{self, Agreement};
use crate::interface::encode::EncodeRequest;
use crate::interface::format::mirror_codec;
use crate::interface::format::{Conventions, Format, FormatReader, Identify};
use crate::interface::request::{Layout, OpenInput, PlanRequest, ReadRequest, number_rows};
use crate::interface::row_index::{IndexRequest, RowIndex};
use crate::io::input::{Input, Pass};
use crate::io::output::DynEncoder;

#[derive(Clone, Copy)]
pub(crate) struct Parquet(pub Identify);

impl Parquet {
    fn open_file(&self, input: &Input, pass: Pass, context: &Context) -> Result<ParquetFile> {
        ParquetFile::open(input.open(pass, context)?.into_random()?, context)
            .map_err(|error| self.0.explain(error, self, input, context))
    }
}

impl Format for Parquet {
    fn name(&self) -> &str {
        "parquet"
    }

    fn extensions(&self) -> Vec<String> {
        ["parquet", "pq"].map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        head.starts_with(b"PAR1")
    }

    fn conventions(&self) -> Conventions {
        Conventions { is_table: true, ..Conventions::default() }
    }

    fn mirror(&self, input: &Input, options: &FormatOptions, context: &Context) -> Result<(String, NamedOptions)> {
        mirror_codec(self, input, options, context)
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        options.resolve::<NoOptions>(self.name(), "reading Parquet")?;
        Ok(Arc::new(*self))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        let options: WriteOptions = request.options.resolve(self.name(), "writing Parquet")?;
        let context = request.context;
        let schema = if options.huggingface { huggingface::prepare(request)? } else { request.schema };
        Ok(Arc::new(RowGroups::new(&schema, &options, context)?))
    }
}

impl FormatReader for Parquet {
    fn layout(&self, request: &PlanRequest) -> Result<Layout> {
        agreement::layout_of_tables(request, |input, context| {
            Ok(self.open_file(input, Pass::Peek, context)?.schema().clone())
        })
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        Ok(self.open_file(input, Pass::Peek, context)?.compression())
    }

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        Ok(Some(self.open_file(input, Pass::Peek, request.context)?.index()))
    }

    fn open(&self, request: &ReadRequest) -> Result<OpenInput> {
        let (format, agreement, schema) = (*self, Agreement::new(request.layout)?, request.schema()?);
        let (projection, size, n_rows, context) =
            (request.projection.to_vec(), request.size, request.n_rows, request.context.clone());
        let is_selection = request.is_selection;
        Ok(Box::new(move |input| {
            let (file, schema) = (format.open_file(input, Pass::Last, &context)?, schema.clone());
            // The reader gives columns in the order of the file.
            let asked = agreement.choose_in(file.schema(), &projection, is_selection)?;
            let mut chosen = Vec::from_iter(asked.iter().flatten().copied());
            chosen.sort_unstable();
            let order: Arc<[_]> = asked
                .iter()
                .map(|asked| asked.map(|position| chosen.partition_point(|&other| other < position)))
                .collect();
            let wanted = input.wanted_rows(n_rows);
            let groups = file.row_groups().into_iter().enumerate();
            let groups = groups.filter(move |(_, rows)| rows.start < wanted.end && wanted.start < rows.end);
            Ok(Box::new(groups.map(move |(group, rows)| -> Task<_> {
                let (schema, order) = (schema.clone(), Arc::clone(&order));
                let limit = (wanted.end < rows.end).then(|| (wanted.end - rows.start) as usize);
                let reorder = move |batch: Result<RecordBatch>| {
                    let batch = batch?;
                    unify::batch(schema.clone(), agreement::pick(&batch, &order), batch.num_rows())
                };
                match file.read(group, &chosen, size.block_bytes(), limit) {
                    Ok(batches) => Box::new(number_rows(batches.map(reorder), rows.start)),
                    Err(error) => task(|| Err(error)),
                }
            })))
        }))
    }
}
