//! Reads some rows of an uncompressed record batch, and only their bytes.
//!
//! arrow-ipc reads whole batches, and a file is often just one.

use std::ops::Range;

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::{ArrowError, DataType, Schema};

use super::messages::damaged;
use crate::base::error::{Error, Result};
use crate::io::input::RandomAccess;

/// Values of a view array that lie at most this far apart are read together.
const GAP_BYTES: u64 = 256;

/// What the header of a batch says, in the order of a walk over the schema.
pub(super) struct StoredBatch {
    pub rows: u64,
    /// This has the length of each array, and whether it has nulls.
    nodes: Vec<(u64, bool)>,
    /// These are places in the file.
    buffers: Vec<Range<u64>>,
    /// Each view array has this many buffers of values.
    value_buffers: Vec<usize>,
}

impl StoredBatch {
    /// Returns `None` if the batch is compressed, or does not lie within `body`.
    pub fn new(header: arrow_ipc::RecordBatch, body: Range<u64>) -> Option<Self> {
        let place = |buffer: &arrow_ipc::Buffer| {
            let start = body.start.checked_add(buffer.offset().try_into().ok()?)?;
            Some(start..start.checked_add(buffer.length().try_into().ok()?).filter(|&end| end <= body.end)?)
        };
        let node = |node: &arrow_ipc::FieldNode| Some((node.length().try_into().ok()?, node.null_count() != 0));
        let counts = header.variadicBufferCounts().into_iter().flatten();
        Some(Self {
            rows: header.length().try_into().ok().filter(|_| header.compression().is_none())?,
            nodes: header.nodes()?.iter().map(node).collect::<Option<_>>()?,
            buffers: header.buffers()?.iter().map(place).collect::<Option<_>>()?,
            value_buffers: counts.map(|count| count.try_into().ok()).collect::<Option<_>>()?,
        })
    }

    /// Returns an array for each field. Those that are not wanted are empty.
    pub fn read(
        &self,
        file: &RandomAccess,
        schema: &Schema,
        dictionaries: &[ArrayRef],
        rows: Range<u64>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<ArrayRef>> {
        let (nodes, buffers, value_buffers) = (&self.nodes[..], &self.buffers[..], &self.value_buffers[..]);
        let mut walk = Walk { file: &file.unchecked(), nodes, buffers, value_buffers, dictionaries };
        let columns = schema.fields().iter().enumerate().map(|(position, field)| {
            walk.array(field.data_type(), if is_wanted(position) { rows.clone() } else { 0..0 }).map(make_array)
        });
        let columns = columns.collect();
        file.check_unchanged().and(columns)
    }
}

/// The parts of a batch that are still to come.
struct Walk<'a> {
    file: &'a RandomAccess,
    nodes: &'a [(u64, bool)],
    buffers: &'a [Range<u64>],
    value_buffers: &'a [usize],
    dictionaries: &'a [ArrayRef],
}

fn misfit() -> Error {
    damaged(ArrowError::IpcError("a batch does not fit its schema".into()))
}

fn scaled(items: &Range<u64>, size: usize) -> Result<Range<u64>> {
    let end = items.end.checked_mul(size as u64).ok_or_else(misfit)?;
    Ok(items.start * size as u64..end)
}

impl Walk<'_> {
    fn array(&mut self, data_type: &DataType, items: Range<u64>) -> Result<ArrayData> {
        use DataType::*;
        let &(_, has_nulls) = self.nodes.split_off_first().filter(|(len, _)| items.end <= *len).ok_or_else(misfit)?;
        let mut data = ArrayData::builder(data_type.clone()).len((items.end - items.start) as usize);
        if !data_type.is_null() {
            let validity = self.bits(if has_nulls { items.clone() } else { 0..0 })?;
            data = data.nulls(has_nulls.then(|| NullBuffer::new(validity)));
        }
        data = match data_type {
            Null => data,
            Boolean => data.add_buffer(self.bits(items)?.sliced()),
            FixedSizeBinary(size) => data.add_buffer(self.bytes(scaled(&items, size.as_usize())?)?),
            Binary | Utf8 | LargeBinary | LargeUtf8 => {
                let (offsets, values) = self.offsets(items, matches!(data_type, LargeBinary | LargeUtf8))?;
                data.add_buffer(offsets).add_buffer(self.bytes(values)?)
            }
            BinaryView | Utf8View => data.buffers(self.views(items)?),
            List(item) | LargeList(item) | Map(item, _) => {
                let (offsets, values) = self.offsets(items, matches!(data_type, LargeList(_)))?;
                data.add_buffer(offsets).add_child_data(self.array(item.data_type(), values)?)
            }
            FixedSizeList(item, size) => {
                data.add_child_data(self.array(item.data_type(), scaled(&items, size.as_usize())?)?)
            }
            Struct(fields) => data.child_data(
                fields.iter().map(|field| self.array(field.data_type(), items.clone())).collect::<Result<_>>()?,
            ),
            Dictionary(key, _) => {
                let keys = self.bytes(scaled(&items, key.primitive_width().ok_or_else(misfit)?)?)?;
                data.add_buffer(keys).add_child_data(self.dictionaries.split_off_first().ok_or_else(misfit)?.to_data())
            }
            other => data.add_buffer(self.bytes(scaled(&items, other.primitive_width().ok_or_else(misfit)?)?)?),
        };
        data.align_buffers(true).build().map_err(damaged)
    }

    /// Reads some bytes of the next buffer.
    fn bytes(&mut self, bytes: Range<u64>) -> Result<Buffer> {
        let buffer = self.buffers.split_off_first().ok_or_else(misfit)?;
        self.within(buffer, bytes)
    }

    fn within(&self, buffer: &Range<u64>, bytes: Range<u64>) -> Result<Buffer> {
        if bytes.end > buffer.end - buffer.start {
            return Err(misfit());
        }
        self.file.buffer(buffer.start + bytes.start, (bytes.end - bytes.start) as usize)
    }

    fn bits(&mut self, items: Range<u64>) -> Result<BooleanBuffer> {
        let bytes = self.bytes(items.start / 8..items.end.div_ceil(8))?;
        Ok(BooleanBuffer::new(bytes, (items.start % 8) as usize, (items.end - items.start) as usize))
    }

    /// Returns offsets that start at zero, and the values that they cover.
    fn offsets(&mut self, items: Range<u64>, is_large: bool) -> Result<(Buffer, Range<u64>)> {
        // An empty array may have no offsets at all.
        let edges = if items.is_empty() { 0..0 } else { items.start..items.end + 1 };
        let bytes = self.bytes(scaled(&edges, if is_large { 8 } else { 4 })?)?;
        let mut offsets: Vec<i64> = match is_large {
            _ if items.is_empty() => vec![0],
            true => bytemuck::pod_collect_to_vec(&bytes),
            false => bytes.as_chunks().0.iter().map(|&offset| i32::from_ne_bytes(offset).into()).collect(),
        };
        let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
        if first < 0 || !offsets.is_sorted() {
            return Err(misfit());
        }
        offsets.iter_mut().for_each(|offset| *offset -= first);
        let offsets = if is_large { offsets.into() } else { offsets.iter().map(|&offset| offset as i32).collect() };
        Ok((offsets, first as u64..last as u64))
    }

    /// Returns the views, and then buffers with just the values that they refer to.
    fn views(&mut self, items: Range<u64>) -> Result<Vec<Buffer>> {
        let mut views: Vec<u128> = bytemuck::pod_collect_to_vec(&self.bytes(scaled(&items, 16)?)?);
        let count = self.value_buffers.split_off_first().ok_or_else(misfit)?;
        let stored = self.buffers.split_off(..*count).ok_or_else(misfit)?;
        let long = views.iter().map(|&view| ByteView::from(view)).enumerate();
        let mut long = Vec::from_iter(long.filter(|(_, view)| view.length > MAX_INLINE_VIEW_LEN));
        long.sort_by_key(|(_, view)| (view.buffer_index, view.offset));
        let mut runs = Vec::<(u32, Range<u64>)>::new();
        for (position, view) in long {
            let own = u64::from(view.offset)..u64::from(view.offset) + u64::from(view.length);
            match runs.last_mut() {
                Some((buffer, run)) if *buffer == view.buffer_index && own.start <= run.end + GAP_BYTES => {
                    run.end = run.end.max(own.end);
                }
                _ => runs.push((view.buffer_index, own)),
            }
            // The run starts at the offset of a view, and there are no more runs than views.
            let (number, start) = (runs.len() - 1, runs[runs.len() - 1].1.start as u32);
            views[position] = view.with_buffer_index(number as u32).with_offset(view.offset - start).as_u128();
        }
        let read = |(buffer, run): (u32, _)| self.within(stored.get(buffer as usize).ok_or_else(misfit)?, run);
        std::iter::once(Ok(views.into())).chain(runs.into_iter().map(read)).collect()
    }
}
