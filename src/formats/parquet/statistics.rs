//! Statistics that every reader can trust, and that stay small.
//!
//! The parquet crate orders floats by `IEEE_754_TOTAL_ORDER`, and says so in the footer. Polars up to 1.42
//! refuses such a file, so the footer is changed to the usual order, and the statistics are made to suit it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use parquet::basic::{LogicalType, Type};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::ParquetError;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

use crate::base::error::{Error, ErrorKind, Result};

/// Bounds are cut to 64 bytes, except for a greatest value of all `0xff`, which has no shorter bound.
const LONGEST_BOUND: usize = 256;
/// This is a `ColumnOrder` in Thrift's compact form: the field of the union, and the ends of two structs.
const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
const TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];

pub(super) fn is_float(column: &ColumnDescriptor) -> bool {
    matches!(column.physical_type(), Type::FLOAT | Type::DOUBLE)
        || matches!(column.logical_type_ref(), Some(LogicalType::Float16))
}

/// Changes the statistics of a column chunk that is about to be written.
pub(super) fn make_portable(chunk: &mut ColumnCloseResult) -> Result<(), ParquetError> {
    let is_float = is_float(chunk.metadata.column_descr());
    let is_long = |bound: &[u8]| bound.len() > LONGEST_BOUND;
    let has_long_bound = match &chunk.column_index {
        Some(ColumnIndexMetaData::BYTE_ARRAY(index) | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index)) => {
            index.max_values_iter().flatten().any(is_long)
        }
        _ => false,
    };
    // The bounds of pages would need the same care as those of the chunk, and cannot be changed.
    if is_float || has_long_bound {
        chunk.column_index = None;
    }
    let half = |bits: u16| FixedLenByteArray::from(bits.to_le_bytes().to_vec());
    let statistics: Statistics = match chunk.metadata.statistics() {
        Some(Statistics::Float(own)) => for_floats(own, |value| *value == 0.0, [-0.0, 0.0]).into(),
        Some(Statistics::Double(own)) => for_floats(own, |value| *value == 0.0, [-0.0, 0.0]).into(),
        Some(Statistics::FixedLenByteArray(own)) if is_float => {
            for_floats(own, |value| matches!(value.data(), [0, 0 | 0x80]), [half(0x8000), half(0)]).into()
        }
        Some(own) if own.max_bytes_opt().is_some_and(is_long) => match own {
            Statistics::ByteArray(_) => without_bounds::<ByteArray>(own.null_count_opt()).into(),
            _ => without_bounds::<FixedLenByteArray>(own.null_count_opt()).into(),
        },
        _ => return Ok(()),
    };
    chunk.metadata = chunk.metadata.clone().into_builder().set_statistics(statistics).build()?;
    Ok(())
}

fn without_bounds<T>(nulls: Option<u64>) -> ValueStatistics<T> {
    ValueStatistics::new(None, None, None, nulls, false)
}

/// Bounds leave NaN out, but Polars and DuckDB take it for the greatest value and would skip its row group.
/// So a chunk with NaN gets none. The two zeros are equal, so a bound of zero must take in both.
fn for_floats<T: Clone>(own: &ValueStatistics<T>, is_zero: impl Fn(&T) -> bool, zeros: [T; 2]) -> ValueStatistics<T> {
    if own.nan_count_opt().is_some_and(|nans| nans > 0) {
        return without_bounds(own.null_count_opt()).with_nan_count(own.nan_count_opt());
    }
    let bound = |value: Option<&T>, zero: &T| value.map(|value| if is_zero(value) { zero } else { value }.clone());
    let (least, greatest) = (bound(own.min_opt(), &zeros[0]), bound(own.max_opt(), &zeros[1]));
    ValueStatistics::new(least, greatest, None, own.null_count_opt(), false).with_nan_count(own.nan_count_opt())
}

/// Declares the usual order for all `leaves` of a finished file. Their list is the last field of its footer.
pub(super) fn declare_type_order(mut file: &File, leaves: usize) -> Result<()> {
    // The list is followed by the end of the footer's struct, the footer's length and the magic.
    const AFTER: usize = 1 + 4 + 4;
    let mut orders = vec![0; leaves * TYPE_ORDER.len()];
    let start = file.seek(SeekFrom::End(-((orders.len() + AFTER) as i64)))?;
    file.read_exact(&mut orders)?;
    if !orders.chunks(TYPE_ORDER.len()).all(|order| order == TYPE_ORDER || order == TOTAL_ORDER) {
        return Err(Error::new(ErrorKind::Internal, "the footer does not end in its column orders, which is a bug"));
    }
    file.seek(SeekFrom::Start(start))?;
    Ok(file.write_all(&TYPE_ORDER.repeat(leaves))?)
}
