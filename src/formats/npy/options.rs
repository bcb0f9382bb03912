//! Defines the options for reading and writing arrays as columns.

use serde::{Deserialize, Serialize};

use crate::numpy::Order;

/// Options for reading an npy file as columns.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    pub(crate) column_name: Option<String>,
    pub(crate) split_columns: SplitColumns,
    pub(crate) column_per_file: bool,
    #[serde(flatten)]
    pub(crate) arrays: ArrayOptions,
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

/// The read options that npy and npz share.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ArrayOptions {
    pub row_per_file: bool,
    pub dtype: Option<VoidType>,
    pub fixed_shape_tensor: bool,
    /// Reads use the setting of the same name. The field exists so that these formats, and no others, accept it.
    memory_map: bool,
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

/// Defines the setters for a struct whose field `arrays` is an [`ArrayOptions`].
macro_rules! array_setters {
    () => {
        /// Makes each file one row, with a list for its first axis and for any other that differs between files.
        pub fn with_row_per_file(mut self, enabled: bool) -> Self {
            self.arrays.row_per_file = enabled;
            self
        }

        /// Says what `V` data holds. By default it is read as Binary, with a warning.
        pub fn with_dtype(mut self, dtype: crate::formats::npy::VoidType) -> Self {
            self.arrays.dtype = Some(dtype);
            self
        }

        /// Gives further axes as an `arrow.fixed_shape_tensor`, and not as nested lists.
        pub fn with_fixed_shape_tensor(mut self, enabled: bool) -> Self {
            self.arrays.fixed_shape_tensor = enabled;
            self
        }
    };
}
pub(crate) use array_setters;

impl ReadOptions {
    /// Returns the defaults: a plain array is one column named `data`, and a structured one has a column for each
    /// field.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the name of a plain array's column, or the stem of the names of split columns.
    pub fn with_column_name(mut self, name: impl Into<String>) -> Self {
        self.column_name = Some(name.into());
        self
    }

    /// Spreads a 2-D array over columns named `column_0`, `column_1` and so on.
    pub fn with_split_columns(mut self, enabled: bool) -> Self {
        self.split_columns = SplitColumns::Flag(enabled);
        self
    }

    /// Spreads a 2-D array over columns with these names.
    pub fn with_split_column_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.split_columns = SplitColumns::Names(names.into_iter().map(Into::into).collect());
        self
    }

    /// Makes a [`Scan`](crate::Scan) set its files side by side, each as a column named by its stem. If folders
    /// have files of the same names, each folder gives its rows in turn.
    pub fn with_column_per_file(mut self, enabled: bool) -> Self {
        self.column_per_file = enabled;
        self
    }

    array_setters!();
}

/// Options for writing columns as an npy file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    pub(crate) stack: bool,
    pub(crate) order: Order,
    pub(crate) fill_null: Option<String>,
}

impl WriteOptions {
    /// Returns the defaults: one column gives a plain array and several give a structured one, in C order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes columns of one type the second axis of a plain array.
    pub fn with_stack(mut self, enabled: bool) -> Self {
        self.stack = enabled;
        self
    }

    /// Sets the order of the array. Fortran order needs all rows first, so they are spooled.
    pub fn with_order(mut self, order: Order) -> Self {
        self.order = order;
        self
    }

    /// Sets the value that replaces nulls. It is parsed as the type of each column that has a null. Times always use
    /// NaT.
    pub fn with_fill_null(mut self, value: impl ToString) -> Self {
        self.fill_null = Some(value.to_string());
        self
    }
}
