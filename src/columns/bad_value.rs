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

    /// Turns the index of the value into that of its group, where the groups have these bounds.
    pub fn in_groups(self, bounds: &[usize]) -> Self {
        Self { index: bounds.partition_point(|&bound| bound <= self.index).saturating_sub(1), ..self }
    }

    pub fn in_column(self, name: &str, first_row: usize) -> Error {
        let subject = format!("column {name:?}, row {}", first_row + self.index);
        self.about(&subject)
    }

    /// Makes the error for a column that is refused for its type, before any row is seen.
    pub fn of_column(self, name: &str) -> Error {
        self.about(&format!("column {name:?}"))
    }

    fn about(self, subject: &str) -> Error {
        self.hint.into_iter().fold(Error::schema(format!("{subject}: {}", self.reason)), Error::with_hint)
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
