//! Reads any rows of arrays that lie uncompressed in files.

use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::SchemaRef;

use super::columns::Columns;
use super::rows::TakenRows;
use crate::base::error::Result;
use crate::columns::unify;
use crate::interface::row_index::Section;
use crate::interface::row_reader::{RowData, RowFile};
use crate::io::input::RandomAccess;

pub(crate) enum SeekableArray {
    /// The data starts at this offset of the file.
    Stored(Arc<Columns>, RandomAccess, u64),
    /// A single item is repeated in every row.
    Repeated(ArrayRef),
}

/// Arrays that stand side by side, and together give the columns of `schema`.
pub(crate) struct SeekableArrays {
    pub arrays: Vec<SeekableArray>,
    pub schema: SchemaRef,
}

impl RowFile for SeekableArrays {
    fn read(&self, section: &Section) -> Result<RowData> {
        let (rows, mut all) = (section.rows.start as usize..section.rows.end as usize, Vec::new());
        for array in &self.arrays {
            match array {
                SeekableArray::Stored(columns, file, start) => {
                    all.extend(TakenRows::unread(columns, file, *start, rows.clone()).finish()?);
                }
                SeekableArray::Repeated(item) => {
                    all.push(arrow_select::take::take(item, &UInt32Array::from_value(0, rows.len()), None)?);
                }
            }
        }
        unify::batch(self.schema.clone(), all, rows.len()).map(RowData::Decoded)
    }
}
