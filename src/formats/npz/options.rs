//! Defines the options for reading and writing archives as tables.

use crate::base::options::{collect, options};
use crate::formats::npy::options::{ArrayOptions, NullOptions, array_setters, null_setters};

options! {
    /// Options for reading an npz archive. Each member is a column, and a SciPy sparse matrix gives `row`, `col` and
    /// `value`.
    pub struct ReadOptions {
        /// Read only the npz members with these names or globs. The others are never opened.
        pub(crate) members: Option<Vec<String>>,
            with_members(names: impl IntoIterator<Item = impl Into<String>>) => Some(collect(names));
    }
    flatten {
        pub(crate) arrays: ArrayOptions,
    }
    setters: Self
}

impl ReadOptions {
    array_setters!(self, self.arrays);
}

options! {
    /// Options for writing an npz archive, with a member for each column.
    pub struct WriteOptions {
        /// Deflate the members of an npz archive.
        pub(crate) compressed: bool, with_compressed(compressed: bool);

        /// The level of the codec. Deflate has 0 to 9, and NumPy's 6 is slower but smaller for text. Default: 5.
        pub(crate) compression_level: Option<i32>, with_compression_level(level: i32);
    }
    flatten {
        pub(crate) nulls: NullOptions,
    }
    setters: Self
}

impl WriteOptions {
    null_setters!(self, self.nulls);
}
