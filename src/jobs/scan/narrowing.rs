//! Lets another engine narrow a plan to what one query needs.

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::ArrowError;

use super::{Plan, Predicate};
use crate::base::error::{Error, Result};
use crate::base::options::collect;
use crate::columns::batching::projection;

impl Plan {
    /// Reads only these of its columns, in this order. With none, batches still have their counts of rows.
    ///
    /// # Errors
    ///
    /// Fails if the plan lacks a column, or if one is named twice.
    pub fn with_columns(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let names: Vec<String> = collect(columns);
        projection(&self.schema(), &names)?;
        (self.rows.columns, self.has_query_columns) = (Some(names), true);
        Ok(self)
    }

    /// Keeps only the rows for which `predicate` is true, as [`Scan::with_predicate`](crate::Scan::with_predicate) does.
    ///
    /// # Errors
    ///
    /// Fails if the files lack a column, or if the plan has a limit that follows a predicate.
    pub fn with_predicate(
        mut self,
        columns: impl IntoIterator<Item = impl Into<String>>,
        predicate: impl Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Send + Sync + 'static,
    ) -> Result<Self> {
        if self.filtered_limit.is_some() {
            return Err(Error::invalid("no predicate can follow a limit on filtered rows").with_hint("add it first"));
        }
        let predicate = Predicate::new(columns, predicate);
        self.select(Some(&predicate.columns))?;
        self.predicates.push(predicate);
        Ok(self)
    }

    /// Keeps the first `rows` of the rows that the plan gives so far, so they are counted after its predicates.
    ///
    /// Ask for splits after this. A limit that follows a predicate leaves one split, since no other could know how many
    /// rows have passed before it.
    pub fn with_limit(mut self, rows: usize) -> Self {
        let limit = if self.predicates.is_empty() { &mut self.rows.n_rows } else { &mut self.filtered_limit };
        *limit = Some(limit.map_or(rows, |earlier| earlier.min(rows)));
        self
    }
}
