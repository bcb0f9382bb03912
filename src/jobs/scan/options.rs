//! The options of a scan that hold for every format.

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::base::options::options;

/// How several sources make one table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum How {
    /// Their rows follow each other.
    #[default]
    Vertical,
    /// Their files are paired in order, and each gives some columns of the same rows.
    Horizontal,
}

options! {
    pub(crate) struct ScanOptions {
        /// The format of the files. Default: detected from content.
        pub format: Option<String>, with_format(name: impl Into<String>) => Some(name.into());

        /// The split, as in `train`, `all` or `train[:80%]`. It names a folder of the first level, a set of shards or a
        /// file, and takes TFDS's spellings such as `train+test` and `train[100:200]`. A TFDS folder needs it if it has
        /// several. All splits get one schema.
        pub split: Option<String>, with_split(name: impl Into<String>) => Some(name.into());

        /// How several sources make one table. With `horizontal`, their files are paired in order, and each gives some
        /// columns of the same rows. They may be of different formats, and must agree in their counts of files and rows.
        pub how: How, with_how(how: crate::jobs::scan::How);

        /// Add a last column of this name, with the path of each row's file.
        pub include_file_paths: Option<String>,
            with_include_file_paths(column: impl Into<String>) => Some(column.into());

        /// Add a first column of this name, which counts rows.
        #[option(rust = "with_row_index")]
        pub row_index_name: Option<String>;

        /// The first value of that column. Default: 0.
        #[option(rust = "with_row_index", python = "int = 0")]
        pub row_index_offset: u32;

        /// Make columns of folder names such as `day=2026-01-31`. Default: if the source is one folder.
        pub hive_partitioning: Option<bool>, with_hive_partitioning(enabled: bool);

        /// The types of hive columns, which are otherwise inferred.
        pub hive_schema: Option<SchemaRef>, with_hive_schema(schema: impl Into<SchemaRef>) => Some(schema.into());
    }
    internal {
        pub offset: i64,
        pub shard: Option<(usize, usize)>,
    }
    setters: scan_setters
}
