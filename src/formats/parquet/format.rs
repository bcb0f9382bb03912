//! Parquet behind the format trait.

use std::sync::Arc;

use arrow_schema::Field;

use super::encoder::RowGroups;
use super::file::ParquetFile;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{Task, task};
use crate::columns::unify::{self, Typing};
use crate::formats::registry::or_foreign;
use crate::interface::agreement::{self, Agreement};
use crate::interface::sequential::NoOptions;
use crate::interface::{Format, Layout, PartReader, Planning, Reading};
use crate::io::input::{Input, Pass};
use crate::io::output::{WriteSummary, Writing};

pub(crate) struct Parquet;

fn open(input: &Input, pass: Pass, context: &Context) -> Result<ParquetFile> {
    ParquetFile::open(input.open(pass, context)?.into_random()?, context)
        .map_err(|error| or_foreign(error, &Parquet, input, context))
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

    fn layout(&self, planning: &Planning) -> Result<Layout> {
        planning.options.parse::<NoOptions>("reading Parquet")?;
        agreement::layout(planning, |input, context| {
            let file = open(input, Pass::Peek, context)?;
            Ok(file.schema().fields().iter().map(|field| (Field::clone(field), Typing::Declared)).collect())
        })
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        let agreement = Agreement::new(reading.layout)?;
        let schema = Arc::new(agreement.schema.project(reading.projection)?);
        let (projection, size, n_rows, context) =
            (reading.projection.to_vec(), reading.size, reading.n_rows, reading.context.clone());
        Ok(Box::new(move |input| {
            let (file, schema) = (open(input, Pass::Last, &context)?, schema.clone());
            let mut chosen = agreement.choose_in(file.schema(), &projection)?;
            let wanted = chosen.clone();
            chosen.sort_unstable();
            let order: Arc<[usize]> =
                wanted.iter().map(|position| chosen.partition_point(|other| other < position)).collect();
            Ok(Box::new((0..file.row_groups()).map(move |group| -> Task<_> {
                let (schema, order) = (schema.clone(), Arc::clone(&order));
                match file.read(group, &chosen, size.block_bytes(), n_rows) {
                    Ok(batches) => Box::new(batches.map(move |batch| {
                        let batch = batch?;
                        unify::batch(
                            schema.clone(),
                            order.iter().map(|&column| batch.column(column).clone()).collect(),
                            batch.num_rows(),
                        )
                    })),
                    Err(error) => task(|| Err(error)),
                }
            })))
        }))
    }

    fn write(&self, writing: Writing) -> Result<WriteSummary> {
        let encoder = RowGroups::new(&writing.schema, &writing.options.parse("writing Parquet")?, writing.context)?;
        writing.run(encoder)
    }
}
