//! Parquet behind the format trait.

use super::Format;
use crate::error::Result;
use crate::parquet::encoder::RowGroups;
use crate::sink::{WriteSummary, Writing};

pub(super) struct Parquet;

impl Format for Parquet {
    fn name(&self) -> &str {
        "parquet"
    }

    fn extensions(&self) -> &[&str] {
        &["parquet", "pq"]
    }

    fn sniff(&self, head: &[u8]) -> bool {
        head.starts_with(b"PAR1")
    }

    fn write(&self, writing: Writing) -> Result<WriteSummary> {
        let encoder = RowGroups::new(&writing.schema, &writing.options.parse("writing Parquet")?)?;
        writing.run(encoder)
    }
}
