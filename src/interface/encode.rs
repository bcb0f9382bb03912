//! What a write tells a format, and what it takes from one besides the encoder.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::options::FormatOptions;
use crate::columns::media::SemanticTypes;
use crate::io::output::{Numbered, SpoolOptions};

/// The request that a format gets for an encoder.
#[cfg_attr(not(feature = "parquet"), expect(dead_code))]
pub(crate) struct EncodeRequest<'a> {
    pub schema: SchemaRef,
    pub options: &'a FormatOptions,
    /// The files are named like this one, whose extension may choose a codec.
    pub path: &'a Path,
    /// The output cannot seek.
    pub is_stream: bool,
    /// The files will be read together with others, or as a set, so their types are worth a sidecar.
    pub is_dataset: bool,
    /// A format may look at the first rows, and put converted ones in their place. This is `None` if each file is
    /// written on its own, so that no encoder sees the first rows of all.
    pub batches: Option<&'a mut Numbered>,
    /// The source of a conversion may know what its flat columns stand for.
    pub semantic_types: SemanticTypes,
    pub spool: SpoolOptions,
    pub context: &'a Context,
}

/// Adds rows to a file in place. Dropping it before it is finished leaves the old rows.
pub(crate) trait Appender {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Makes the new rows count. If that cannot be done in place, `replace` gets the content of a new file.
    fn finish(self: Box<Self>, replace: &dyn Fn(&mut dyn Read) -> Result<()>) -> Result<()>;
}

pub(crate) type NewAppender = fn(File, EncodeRequest) -> Result<Box<dyn Appender>>;

/// The name of a log file has the time of its write between a prefix and a suffix.
pub(crate) struct LogName {
    /// If the rows have this column, it names the folder of each.
    pub run_column: &'static str,
    pub prefix: &'static str,
    pub suffix: String,
}
