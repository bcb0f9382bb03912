//! Pickled tables behind the format trait.

pub(crate) mod table;

use arrow_schema::SchemaRef;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::interface::sequential::{self, Batches};
use crate::interface::{Format, Layout, PartReader, Planning, Reading};
use crate::io::input::{Input, Pass};
use crate::io::output::{WriteSummary, Writing};

pub(crate) struct Pickle;

fn open(input: &Input, pass: Pass, context: &Context) -> Result<(SchemaRef, Batches)> {
    let (batch, trailing) =
        table::read(&input.open(pass, context)?.into_random()?.buffer(0, usize::MAX)?, &context.limits)?;
    if trailing > 0 {
        context.warn(format!("{}: the pickle is followed by {trailing} bytes, which were not read", input.name()));
    }
    Ok((batch.schema(), Box::new(std::iter::once(Ok(batch)))))
}

impl Format for Pickle {
    fn name(&self) -> &str {
        "pickle"
    }

    fn extensions(&self) -> Vec<String> {
        ["pkl", "pickle"].map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        table::sniff(head)
    }

    fn layout(&self, planning: &Planning) -> Result<Layout> {
        sequential::layout(self.name(), planning, true, open)
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        sequential::reader(reading, open)
    }

    fn write(&self, _: Writing) -> Result<WriteSummary> {
        Err(Error::unsupported("pickles are written only by Python's shardframe.write"))
    }
}
