//! Defines the options for reading and writing TFRecord, whether as one stream or as files.

use std::path::PathBuf;

use arrow_schema::SchemaRef;

use super::{Compression, Encoding, Enums, ExtraColumns, Lists, OnCorrupt, RecordType, Strings, TimeUnit};
use crate::base::options::{collect, options};
use crate::base::settings::MapOptions;
use crate::records::container::{DamageOptions, damage_setters};
use crate::records::example::options::{InferLength, sample_setters};
use crate::records::example::{ListChoice, schema_setters};
use crate::records::options::{PayloadOptions, PayloadWriteOptions, write_setters};
use crate::records::protobuf::options::{mapping_setters, message_setters};

options! {
    /// The options for reading frames, which do not depend on the payload.
    #[derive(Copy)]
    pub(crate) struct Framing {
        /// How TFRecord files are compressed. With `auto`, the content of each tells.
        pub compression: Compression, with_compression(compression: Compression);
    }
    flatten {
        pub damage: DamageOptions,
    }
    setters: framing_setters
}

options! {
    /// The options that say how records become columns.
    pub struct ReadOptions {}
    flatten {
        pub(crate) payload: PayloadOptions,
        pub(crate) framing: Framing,
        pub(crate) maps: MapOptions,
    }
    setters: Self
}

impl ReadOptions {
    framing_setters!(self, self.framing);
    damage_setters!(self, self.framing.damage);
    sample_setters!(self, self.payload.examples);
    schema_setters!(self, self.payload.examples.columns);
    mapping_setters!(self, self.payload.mapping);
    message_setters!();

    /// Makes list columns of the features with these names or globs, which keeps their empty lists. It takes
    /// the place of [`with_lists`](Self::with_lists).
    pub fn with_list_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.payload.examples.columns.lists = ListChoice::Names(collect(names));
        self
    }
}

options! {
    /// The options that say how columns become records.
    pub struct WriteOptions {
        /// The codec of the output. Files take `none`, `gzip`, `zlib` or `zstd`. TensorFlow cannot read the last. With
        /// `auto`, an extension such as `.gz` tells.
        #[option(python = r#"Literal["auto", "none", "gzip", "zlib", "zstd"] | None = "auto""#)]
        pub(crate) compression: Compression, with_compression(compression: Compression);

        /// The level of the codec. Default: 6 for gzip and zlib, and 3 for zstd.
        pub(crate) compression_level: Option<i32>, with_compression_level(level: i32);
    }
    flatten {
        pub(crate) payload: PayloadWriteOptions,
    }
    setters: Self
}

impl WriteOptions {
    write_setters!();
}
