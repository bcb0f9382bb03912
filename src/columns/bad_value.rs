//! Describes a value that does not fit, until the caller can add its column and row to make an error.

use arrow_schema::ArrowError;

use crate::base::error::Error;

/// `index` is the position of the value among those that were being converted.
pub(crate) struct BadValue {
    pub index: usize,
    pub reason: String,
    pub hint: Option<String>,
}

impl BadValue {
    pub fn new(index: usize, reason: impl Into<String>) -> Self {
        Self { index, reason: reason.into(), hint: None }
    }

    /// Turns the index of the value into that of its group, where each group has `size` values.
    pub fn per(self, size: usize) -> Self {
        Self { index: self.index / size.max(1), ..self }
    }

    pub fn in_column(self, name: &str, first_row: usize) -> Error {
        let error = Error::schema(format!("column {name:?}, row {}: {}", first_row + self.index, self.reason));
        match self.hint {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }
}

impl From<ArrowError> for BadValue {
    fn from(error: ArrowError) -> Self {
        Self::new(0, error.to_string())
    }
}

impl From<Error> for BadValue {
    fn from(error: Error) -> Self {
        Self::new(0, error.to_string())
    }
}
