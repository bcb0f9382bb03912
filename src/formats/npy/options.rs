//! Defines the options for reading and writing arrays as columns.

use serde::{Deserialize, Serialize};

use crate::base::options::{collect, options};
use crate::base::settings::MapOptions;
use crate::numpy::Order;

options! {
    /// Options for reading an npy file. A plain array is one column, and a structured one has a column for each field.
    pub struct ReadOptions {
        /// The name of a plain array's column, or the stem of the names of split columns. Default: data.
        pub(crate) column_name: Option<String>, with_column_name(name: impl Into<String>) => Some(name.into());

        /// Spread a 2-D array over columns, named `column_0` and so on unless names are given.
        #[option(rust = "with_split_column_names")]
        pub(crate) split_columns: SplitColumns, with_split_columns(enabled: bool) => SplitColumns::Flag(enabled);

        /// Set npy files side by side, each as a column named by its stem. If folders have files of the same names, each
        /// folder gives its rows in turn.
        pub(crate) column_per_file: bool, with_column_per_file(enabled: bool);
    }
    flatten {
        pub(crate) arrays: ArrayOptions,
    }
    setters: Self
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected true, false or a list of names")]
pub(crate) enum SplitColumns {
    Flag(bool),
    Names(Vec<String>),
}

impl Default for SplitColumns {
    fn default() -> Self {
        Self::Flag(false)
    }
}

options! {
    /// The read options that npy and npz share.
    #[derive(Copy)]
    pub(crate) struct ArrayOptions {
        /// Make each file one row, with a List for its first axis and for any other that differs between files.
        pub row_per_file: bool, with_row_per_file(enabled: bool);

        /// What NumPy's `V` data holds: `bfloat16` reads `V2` as Float32. Without it, that is Binary, with a warning.
        pub dtype: Option<VoidType>, with_dtype(dtype: crate::formats::npy::VoidType);

        /// Give further axes as an `arrow.fixed_shape_tensor`, and not as an Array.
        pub fixed_shape_tensor: bool, with_fixed_shape_tensor(enabled: bool);
    }
    flatten {
        mapping: MapOptions,
    }
    setters: array_setters
}

impl ArrayOptions {
    /// Says whether a write of the rows would give arrays of other shapes or types.
    pub fn changes_arrays(&self) -> bool {
        self.row_per_file || self.dtype.is_some()
    }
}

/// A type that NumPy lacks, and so saves as plain bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VoidType {
    /// NumPy saves bfloat16 as `V2`. It is read as `Float32`.
    Bfloat16,
}

impl ReadOptions {
    array_setters!(self, self.arrays);

    /// Spreads a 2-D array over columns with these names.
    pub fn with_split_column_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.split_columns = SplitColumns::Names(collect(names));
        self
    }
}

options! {
    /// Options for writing an npy file. One column gives a plain array, and several give a structured one.
    pub struct WriteOptions {
        /// Make columns of one type the second axis of a plain array.
        pub(crate) stack: bool, with_stack(enabled: bool);

        /// The order of an npy array. Fortran order needs all rows first, so they are spooled.
        pub(crate) order: Order, with_order(order: Order);
    }
    flatten {
        pub(crate) nulls: NullOptions,
    }
    setters: Self
}

options! {
    /// The write option that npy and npz share.
    pub(crate) struct NullOptions {
        /// What stands for a null in npy and npz, which is otherwise an error. It is read as the type of each column that
        /// has a null. Null times are always NaT.
        #[option(python = "FillValue | None", value_name = "VALUE")]
        pub fill_null: Option<String>, with_fill_null(value: impl ToString) => Some(value.to_string());
    }
    setters: null_setters
}

impl WriteOptions {
    null_setters!(self, self.nulls);
}
