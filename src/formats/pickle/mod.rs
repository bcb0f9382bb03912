//! Implements the format trait for pickled tables.

pub(crate) mod table;

use std::sync::Arc;

use arrow_schema::SchemaRef;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::{FormatOptions, NoOptions};
use crate::columns::unify::Typing;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::{Format, FormatReader};
use crate::interface::sequential::{Batches, Sequential};
use crate::io::input::{Input, Pass};
use crate::io::output::DynEncoder;

pub(crate) struct Pickle;

fn open(input: &Input, pass: Pass, context: &Context) -> Result<(SchemaRef, Batches)> {
    let (batch, trailing) =
        table::read(&input.open(pass, context)?.into_random()?.buffer(0, usize::MAX)?, &context.limits)?;
    // A line break after the end is harmless, but `pickle.dump` may have been called again.
    if trailing > "\r\n".len() {
        let error = Error::unsupported(format!("the pickle is followed by {trailing} bytes, which may be more tables"));
        return Err(error.with_hint("load them with pickle.load in turn, and write one file for each"));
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

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        options.resolve::<NoOptions>(self.name(), "reading pickle")?;
        Ok(Arc::new(Sequential::new(Typing::Inferred, open)))
    }

    fn encoder(&self, _: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        Err(Error::unsupported("pickles are written only by Python's shardframe.write"))
    }
}
