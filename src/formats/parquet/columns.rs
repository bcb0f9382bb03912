//! Holds the rows of a row group until they are encoded, with no room for the nulls of sparse columns.
//!
//! Otherwise thousands of sparse features would fill a row group with a few hundred rows, and every row group costs
//! time and footer space for each column.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_schema::DataType;
use arrow_select::{concat::concat, interleave::interleave, take::take};
use foldhash::HashMap;

use crate::base::error::Result;
use crate::columns::arrays::{logical_bytes, map_children, with_nulls_between};
use crate::columns::dtype;
use crate::io::output::Gather;

/// With fewer sparse columns, row groups are long enough as it is.
const LEAST_SPARSE_COLUMNS: usize = 256;
/// A column is sparse if at most one row in so many has a value.
const ROWS_PER_VALUE: usize = 4;

#[derive(Default)]
pub(crate) struct Columns {
    segments: Vec<Vec<Segment>>,
    /// All sparse columns of a type share one pool, since an array for each would outweigh its values.
    pools: HashMap<DataType, Pool>,
}

/// Consecutive rows of one column.
enum Segment {
    Dense(ArrayRef),
    /// `places` says where in the pool each value is.
    Sparse {
        pool: DataType,
        present: BooleanBufferBuilder,
        places: Vec<u64>,
    },
}

#[derive(Default)]
struct Pool {
    arrays: Vec<ArrayRef>,
    len: u64,
}

impl Gather for Columns {
    fn bytes(batch: &RecordBatch) -> usize {
        let sparse = sparse_columns(batch);
        sparse.iter().fold(logical_bytes(batch), |bytes, Sparse { nulls, slot_bytes, .. }| {
            let (bits, places) = (nulls.len().div_ceil(8), (nulls.len() - nulls.null_count()) * size_of::<u64>());
            bytes.saturating_sub(nulls.null_count() * slot_bytes) + bits + places
        })
    }

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.segments.resize_with(batch.num_columns(), Vec::new);
        let mut sparse = sparse_columns(&batch).into_iter().peekable();
        let has_sparse = sparse.peek().is_some();
        let mut picks: HashMap<&DataType, (Vec<&dyn Array>, Vec<_>)> = HashMap::default();
        for (index, (array, segments)) in batch.columns().iter().zip(&mut self.segments).enumerate() {
            let Some(Sparse { nulls, .. }) = sparse.next_if(|column| column.index == index) else {
                // Columns from IPC or the C interface have one owner, so any of them would keep all the nulls alive.
                segments.push(Segment::Dense(if has_sparse { copy(array)? } else { array.clone() }));
                continue;
            };
            let (arrays, cells) = picks.entry(array.data_type()).or_default();
            let pooled = self.pools.get(array.data_type()).map_or(0, |pool| pool.len);
            let first = pooled + cells.len() as u64;
            cells.extend(nulls.valid_indices().map(|row| (arrays.len(), row)));
            arrays.push(array);
            if !matches!(segments.last(), Some(Segment::Sparse { .. })) {
                let pool = array.data_type().clone();
                segments.push(Segment::Sparse { pool, present: BooleanBufferBuilder::new(0), places: Vec::new() });
            }
            if let Some(Segment::Sparse { present, places, .. }) = segments.last_mut() {
                present.append_buffer(nulls.inner());
                places.extend(first..pooled + cells.len() as u64);
            }
        }
        for (data_type, (arrays, cells)) in picks {
            let pool = self.pools.entry(data_type.clone()).or_default();
            pool.arrays.push(with_own_strings(&interleave(&arrays, &cells)?)?);
            pool.len += cells.len() as u64;
        }
        Ok(())
    }
}

impl Columns {
    /// Returns the arrays of each column. A sparse column is expanded only when the iterator reaches it.
    pub fn into_arrays(self) -> Result<impl ExactSizeIterator<Item = Result<Vec<ArrayRef>>>> {
        let mut pools = HashMap::default();
        for (data_type, pool) in self.pools {
            pools.insert(data_type, concat(&pool.arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
        }
        Ok(self.segments.into_iter().map(move |segments| {
            let array = |segment| match segment {
                Segment::Dense(array) => Ok(array),
                Segment::Sparse { pool, present, places } => {
                    with_nulls_between(&take(&pools[&pool], &UInt64Array::from(places), None)?, present.into())
                }
            };
            segments.into_iter().map(array).collect()
        }))
    }
}

struct Sparse<'a> {
    index: usize,
    nulls: &'a NullBuffer,
    slot_bytes: usize,
}

fn sparse_columns(batch: &RecordBatch) -> Vec<Sparse<'_>> {
    if !batch.columns().iter().all(|array| can_copy(array.data_type())) {
        return Vec::new();
    }
    let sparse = batch.columns().iter().enumerate().filter_map(|(index, array)| {
        let nulls = array.nulls().filter(|nulls| (nulls.len() - nulls.null_count()) * ROWS_PER_VALUE <= nulls.len())?;
        Some(Sparse { index, nulls, slot_bytes: slot_bytes(array.data_type())? })
    });
    let sparse: Vec<_> = sparse.collect();
    if sparse.len() >= LEAST_SPARSE_COLUMNS { sparse } else { Vec::new() }
}

/// Returns the bytes that a null takes, but only for types whose arrays can always be joined. 32-bit offsets and keys
/// may overflow.
fn slot_bytes(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Utf8View | DataType::BinaryView => Some(size_of::<u128>()),
        DataType::LargeList(item) => slot_bytes(item.data_type()).map(|_| size_of::<i64>()),
        other => other.primitive_width(),
    }
}

/// Says whether [`copy`] leaves nothing shared. A dictionary's values would stay shared, and may be too many to copy
/// for each batch.
fn can_copy(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Null | Boolean | Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => true,
        Struct(fields) => fields.iter().all(|field| can_copy(field.data_type())),
        other => other.is_primitive() || dtype::list_item(other).is_some_and(|item| can_copy(item.data_type())),
    }
}

fn copy(array: &ArrayRef) -> Result<ArrayRef> {
    // Given one array, `concat` returns it as it is.
    with_own_strings(&concat(&[array, &array.slice(0, 0)])?)
}

/// Kernels copy views, but share the bytes that they point to. So does `compact`, if all of them are in use.
fn with_own_strings(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Utf8View => Ok(Arc::new(array.as_string_view().gc())),
        DataType::BinaryView => Ok(Arc::new(array.as_binary_view().gc())),
        _ => map_children(array, |_, child| with_own_strings(child)),
    }
}
