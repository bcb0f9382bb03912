//! Looks at a sample of a column chunk, and turns off the dictionary or the codec where it would only cost time.

use std::hash::BuildHasher;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_primitive_array};
use arrow_buffer::ToByteSlice;
use arrow_schema::DataType;
use foldhash::HashSet;
use foldhash::fast::FixedState;

use crate::base::rng::Rng;
use crate::columns::arrays::{array_bytes, used_values};

/// This many pairs of neighbours are sampled, from a chunk that has at least `VALUES_PER_PAIR` times as many values.
const PAIRS: usize = 2048;
const VALUES_PER_PAIR: usize = 8;
/// With no more repeats than this in the sample, a dictionary would have hundreds of thousands of entries.
const MOST_REPEATS: usize = 8;
/// Of a long value, only so many bytes tell it from others.
const HASHED_BYTES: usize = 256;

/// So many runs of values are compressed on trial, each of about this size, in a chunk at least `TRIAL_SHARE` times as large.
const TRIALS: usize = 8;
const TRIAL_BYTES: usize = 256 << 10;
const TRIAL_SHARE: usize = 4;
/// The codec stays if it saves one byte in so many.
const BYTES_PER_SAVED: usize = 50;

/// The values of one leaf of a column, in the arrays of a row group.
pub(super) struct Leaf {
    arrays: Vec<ArrayRef>,
    /// For each array, this counts its values and those before it.
    ends: Vec<usize>,
}

/// Returns the leaves of a column, in Parquet's order.
pub(super) fn leaves(arrays: &[ArrayRef]) -> Vec<Leaf> {
    fn flatten(array: &ArrayRef, flat: &mut Vec<ArrayRef>) {
        match array.data_type() {
            DataType::List(_) => flatten(&used_values(array.as_list::<i32>()), flat),
            DataType::LargeList(_) => flatten(&used_values(array.as_list::<i64>()), flat),
            DataType::FixedSizeList(..) => flatten(array.as_fixed_size_list().values(), flat),
            DataType::Struct(_) => array.as_struct().columns().iter().for_each(|column| flatten(column, flat)),
            _ => flat.push(array.clone()),
        }
    }
    let (mut leaves, mut flat) = (Vec::new(), Vec::new());
    for array in arrays {
        flatten(array, &mut flat);
        leaves.resize_with(flat.len(), || Leaf { arrays: Vec::new(), ends: Vec::new() });
        for (leaf, values) in leaves.iter_mut().zip(flat.drain(..)) {
            leaf.ends.push(leaf.len() + values.len());
            leaf.arrays.push(values);
        }
    }
    leaves
}

impl Leaf {
    fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Returns the array that has a value, and its position there, unless it is null.
    fn find(&self, index: usize) -> Option<(&ArrayRef, usize)> {
        let number = self.ends.partition_point(|&end| end <= index);
        let array = self.arrays.get(number)?;
        Some((array, array.len() - (self.ends[number] - index))).filter(|&(array, at)| array.is_valid(at))
    }

    /// Says whether nearly all values are known to differ.
    pub fn is_distinct(&self) -> bool {
        let stride = self.len() / PAIRS;
        if stride < VALUES_PER_PAIR {
            return false;
        }
        // Fixed seeds give the same file for the same rows, which a resumed conversion relies on.
        let (rng, mut seen, mut repeats) = (Rng::new(&[]), HashSet::default(), 0);
        for pair in 0..PAIRS {
            let first = pair * stride + (rng.at(pair as u64) % (stride as u64 - 1)) as usize;
            for (array, at) in [first, first + 1].into_iter().filter_map(|index| self.find(index)) {
                let Some(key) = key(array, at) else { return false };
                repeats += usize::from(!seen.insert(key));
            }
            if repeats > MOST_REPEATS {
                return false;
            }
        }
        // Nulls make the sample smaller, and repeats rarer by the square of that.
        (repeats + 1) * (2 * PAIRS).pow(2) <= (MOST_REPEATS + 1) * seen.len().pow(2)
    }

    /// Says whether the values are bytes that are known not to shrink, as images are.
    pub fn is_incompressible(&self) -> bool {
        let is_binary = self.arrays.first().is_some_and(|array| array.data_type().is_binary());
        if !is_binary || self.arrays.iter().map(array_bytes).sum::<usize>() < TRIAL_SHARE * TRIALS * TRIAL_BYTES {
            return false;
        }
        let mut run = Vec::new();
        (0..TRIALS).all(|trial| {
            run.clear();
            // A run is laid out as a page is, so that neighbours which are alike count.
            let indices = trial * self.len() / TRIALS..(trial + 1) * self.len() / TRIALS;
            for value in indices.filter_map(|index| self.find(index)).filter_map(|(array, at)| bytes(array, at)) {
                let is_enough = run.len() >= TRIAL_BYTES;
                run.extend_from_slice(&(value.len() as u32).to_le_bytes());
                run.extend_from_slice(&value[..value.len().min(TRIAL_BYTES)]);
                if is_enough {
                    break;
                }
            }
            zstd::bulk::compress(&run, 1).is_ok_and(|small| small.len() + run.len() / BYTES_PER_SAVED > run.len())
        })
    }
}

fn bytes(array: &ArrayRef, at: usize) -> Option<&[u8]> {
    Some(match array.data_type() {
        DataType::Binary => array.as_binary::<i32>().value(at),
        DataType::LargeBinary => array.as_binary::<i64>().value(at),
        DataType::BinaryView => array.as_binary_view().value(at),
        DataType::Utf8 => array.as_string::<i32>().value(at).as_bytes(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(at).as_bytes(),
        DataType::Utf8View => array.as_string_view().value(at).as_bytes(),
        _ => return None,
    })
}

/// Returns a number that is the same for equal values, if the type is one of numbers, text or bytes.
fn key(array: &ArrayRef, at: usize) -> Option<u64> {
    let hash = |bytes: &[u8]| FixedState::default().hash_one((bytes.len(), &bytes[..bytes.len().min(HASHED_BYTES)]));
    let values = array.as_ref();
    downcast_primitive_array!(
        values => Some(hash(values.value(at).to_byte_slice())),
        _ => bytes(array, at).map(hash),
    )
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{BinaryArray, Int64Array};

    use super::*;

    fn leaf(array: impl Array + 'static) -> Leaf {
        let (array, half): (ArrayRef, _) = (Arc::new(array), 100);
        leaves(&[array.slice(0, half), array.slice(half, array.len() - half)]).remove(0)
    }

    #[test]
    fn values_that_repeat_in_any_pattern_keep_their_dictionary() {
        let ints = |value: fn(i64) -> Option<i64>| leaf(Int64Array::from_iter((0..1_000_000).map(value))).is_distinct();
        assert!(ints(Some));
        assert!(ints(|row| (row % 20 != 0).then_some(row)));
        assert!(!ints(|row| Some(row / 3)));
        assert!(!ints(|row| Some(row % 100_000)));
        assert!(!ints(|row| Some(if row % 10 == 0 { 0 } else { row })));
        assert!(!ints(|row| (row % 100 == 0).then_some(row % 100_000)));
    }

    #[test]
    fn the_codec_stays_if_any_part_shrinks() {
        let noise =
            Vec::from_iter((0..1000).map(|row| Vec::from_iter((0..10_000).map(|at| Rng::new(&[row]).at(at) as u8))));
        let values = |value: &dyn Fn(usize) -> Vec<u8>| leaf(BinaryArray::from_iter_values((0..1000).map(value)));
        assert!(values(&|row| noise[row].clone()).is_incompressible());
        assert!(!values(&|row| noise[row / 2].clone()).is_incompressible());
        assert!(!values(&|row| if row < 800 { noise[row].clone() } else { vec![0; 10_000] }).is_incompressible());
    }
}
