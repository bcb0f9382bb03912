//! Finds the keys that occur twice in one map, where maps are lists of keys and values.

use std::hash::Hash;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_cast::cast;
use arrow_schema::DataType;

use crate::base::error::Result;

/// Returns the ascending positions of the keys that occur again later in their map. `offsets` are the bounds of the maps.
pub(crate) fn find_repeated_keys(keys: &ArrayRef, offsets: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
    Ok(match keys.data_type() {
        DataType::UInt64 => find(offsets, |entry| keys.as_primitive::<UInt64Type>().value(entry)),
        other if other.is_numeric() || *other == DataType::Boolean => {
            let keys = cast(keys, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
            find(offsets, |entry| keys.value(entry))
        }
        _ => {
            let keys = super::arrays::as_bytes(keys)?;
            find(offsets, |entry| keys.value(entry))
        }
    })
}

fn find<K: Hash + Eq>(mut offsets: impl Iterator<Item = usize>, key: impl Fn(usize) -> K) -> Vec<usize> {
    let (mut repeated, mut seen) = (Vec::new(), foldhash::HashSet::default());
    let mut start = offsets.next().unwrap_or(0);
    for end in offsets {
        if end - start > 1 {
            // Clearing takes time in proportion to the capacity, which one large map would leave high.
            seen.clear();
            seen.shrink_to(4 * (end - start));
            repeated.extend((start..end).rev().filter(|&entry| !seen.insert(key(entry))));
        }
        start = end;
    }
    repeated.sort_unstable();
    repeated
}
