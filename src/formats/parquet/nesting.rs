//! Measures the depth of the schema in a footer, before the parquet crate builds it by recursion and overflows the stack.
//!
//! The footer is in Thrift's compact protocol. Its schema is a list of the nodes of a tree, depth first.

use crate::base::wire::take_varint;

const I32: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// The ids of `FileMetaData.schema` and of `SchemaElement.num_children`.
const SCHEMA: i64 = 2;
const NUM_CHILDREN: i64 = 5;
/// Parquet's own structs lie less deep than this.
const MAX_SKIPPED_DEPTH: usize = 32;

/// Returns how many groups lie around the deepest column, the root included, or `None` for a damaged footer.
pub(super) fn schema_depth(mut footer: &[u8]) -> Option<usize> {
    let mut deepest = 0;
    fields(&mut footer, |bytes, id, kind| {
        if id != SCHEMA {
            return skip(bytes, kind, 0);
        }
        let (count, _) = list(bytes).filter(|&(_, item)| (kind, item) == (LIST, STRUCT))?;
        // Each open group has this many children still to come.
        let mut open = Vec::new();
        for _ in 0..count {
            let mut children = 0;
            fields(bytes, |bytes, id, kind| match (id, kind) {
                (NUM_CHILDREN, I32) => signed(bytes).map(|count| children = count as i32),
                (NUM_CHILDREN, _) => None,
                _ => skip(bytes, kind, 0),
            })?;
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.extend((children > 0).then_some(children));
            deepest = deepest.max(open.len());
            while open.pop_if(|left| *left == 0).is_some() {}
        }
        Some(())
    })?;
    Some(deepest)
}

fn signed(bytes: &mut &[u8]) -> Option<i64> {
    take_varint(bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// Calls `visit` with the id and the type of each field of a struct. It must take the value from the bytes.
fn fields(bytes: &mut &[u8], mut visit: impl FnMut(&mut &[u8], i64, u8) -> Option<()>) -> Option<()> {
    let mut id = 0_i16;
    loop {
        let header = *bytes.split_off_first()?;
        if header & 15 == 0 {
            return Some(());
        }
        id = if header >> 4 == 0 { signed(bytes)? as i16 } else { id.checked_add((header >> 4).into())? };
        visit(bytes, id.into(), header & 15)?;
    }
}

/// Returns the count and the type of the items.
fn list(bytes: &mut &[u8]) -> Option<(u64, u8)> {
    let header = *bytes.split_off_first()?;
    Some((if header >> 4 == 15 { take_varint(bytes)? } else { (header >> 4).into() }, header & 15))
}

fn skip(bytes: &mut &[u8], kind: u8, depth: usize) -> Option<()> {
    // A Boolean has a byte of its own only in a collection.
    let item = |bytes: &mut &[u8], kind: u8| skip(bytes, if matches!(kind, 1 | 2) { 3 } else { kind }, depth + 1);
    let len = match kind {
        _ if depth > MAX_SKIPPED_DEPTH => return None,
        1 | 2 => 0,
        3 => 1,
        4..=6 => take_varint(bytes).map(|_| 0)?,
        7 => 8,
        8 => take_varint(bytes)?.try_into().ok()?,
        LIST | 10 => return list(bytes).and_then(|(count, kind)| (0..count).try_for_each(|_| item(bytes, kind))),
        11 => {
            let count = take_varint(bytes)?;
            let kinds = if count == 0 { 0 } else { *bytes.split_off_first()? };
            return (0..count).try_for_each(|_| item(bytes, kinds >> 4).and_then(|()| item(bytes, kinds & 15)));
        }
        STRUCT => return fields(bytes, |bytes, _, kind| skip(bytes, kind, depth + 1)),
        13 => 16,
        _ => return None,
    };
    bytes.split_off(..len).map(drop)
}
