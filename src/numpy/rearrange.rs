//! Transposes, gathers and scatters bytes, in tiles that stay in the cache.

use std::ops::Range;

const TILE_BYTES: usize = 16 << 10;

/// Inlines a function once for each usual item size, where a copy is one instruction, and once for any.
macro_rules! by_size {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            1 => $function(1, $($argument),*),
            2 => $function(2, $($argument),*),
            4 => $function(4, $($argument),*),
            8 => $function(8, $($argument),*),
            16 => $function(16, $($argument),*),
            size => $function(size, $($argument),*),
        }
    };
}

/// Turns a matrix of `rows` rows into one of `rows` columns.
pub(crate) fn transpose(source: &[u8], rows: usize, item_size: usize) -> Vec<u8> {
    let mut target = vec![0; source.len()];
    match item_size {
        _ if source.is_empty() => {}
        4 if rows >= 4 && source.len() / rows >= 16 => transpose_words(source, &mut target, rows),
        _ => by_size!(item_size, transpose_items(source, &mut target, rows)),
    }
    target
}

#[inline(always)]
fn transpose_items(size: usize, source: &[u8], target: &mut [u8], rows: usize) {
    const TILE: usize = 32;
    let source_stride = source.len() / rows;
    for (tile, target) in target.chunks_mut(TILE * rows * size).enumerate() {
        for (band, source) in source.chunks(TILE * source_stride).enumerate() {
            for (column, target) in (tile * TILE..).zip(target.chunks_exact_mut(rows * size)) {
                let items = target[band * TILE * size..].chunks_exact_mut(size);
                for (item, row) in items.zip(source.chunks_exact(source_stride)) {
                    item.copy_from_slice(&row[column * size..][..size]);
                }
            }
        }
    }
}

/// Transposes items of four bytes, in squares of four by four. The last square of a side may overlap the one before.
fn transpose_words(source: &[u8], target: &mut [u8], rows: usize) {
    const TILE: usize = 16;
    let (source, target) = (source.as_chunks::<4>().0, target.as_chunks_mut::<4>().0);
    let columns = source.len() / rows;
    for tile in (0..columns).step_by(TILE) {
        for row in (0..rows).step_by(4).map(|row| row.min(rows - 4)) {
            for column in (0..TILE).step_by(4).map(|column| (tile + column).min(columns - 4)) {
                let load = |row| bytemuck::pod_read_unaligned(source[row * columns + column..][..4].as_flattened());
                for (step, words) in transpose_square([0, 1, 2, 3].map(|step| load(row + step))).iter().enumerate() {
                    target[(column + step) * rows + row..][..4]
                        .copy_from_slice(bytemuck::cast_ref::<_, [[u8; 4]; 4]>(words));
                }
            }
        }
    }
}

type Square = [[u32; 4]; 4];

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transpose_square(square: Square) -> Square {
    let [mut a, mut b, mut c, mut d] = square.map(bytemuck::cast);
    // SAFETY: every x86-64 processor has SSE.
    unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
    [a, b, c, d].map(bytemuck::cast)
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn transpose_square(square: Square) -> Square {
    // SAFETY: every AArch64 processor has NEON, and the load takes the 16 words of the square.
    let columns = unsafe { std::arch::aarch64::vld4q_u32(square.as_flattened().as_ptr()) };
    [columns.0, columns.1, columns.2, columns.3].map(bytemuck::cast)
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
#[inline(always)]
fn transpose_square(square: Square) -> Square {
    std::array::from_fn(|column| square.map(|row| row[column]))
}

/// Yields the position in Fortran order of each item of `shape`, taken in C order.
pub(crate) fn fortran_positions(shape: &[usize]) -> impl Iterator<Item = usize> {
    (0..shape.iter().product()).map(move |mut rest: usize| {
        shape.iter().rev().fold(0, |position, &len| {
            let index = rest % len;
            rest /= len;
            position * len + index
        })
    })
}

/// Copies a whole array from Fortran order to C order.
pub(crate) fn to_c_order(source: &[u8], shape: &[usize], item_size: usize) -> Vec<u8> {
    let items = fortran_positions(shape).flat_map(|position| &source[position * item_size..][..item_size]);
    if source.is_empty() { Vec::new() } else { items.copied().collect() }
}

/// Copies each field of the records into a buffer of its own.
pub(crate) fn gather(records: &[u8], record_size: usize, fields: &[Range<usize>]) -> Vec<Vec<u8>> {
    #[inline(always)]
    fn field(size: usize, records: std::slice::ChunksExact<u8>, offset: usize, buffer: &mut Vec<u8>) {
        let start = buffer.len();
        buffer.resize(start + records.len() * size, 0);
        for (item, record) in buffer[start..].chunks_exact_mut(size).zip(records) {
            item.copy_from_slice(&record[offset..][..size]);
        }
    }
    let record_size = record_size.max(1);
    let mut buffers: Vec<_> =
        fields.iter().map(|field| Vec::with_capacity(records.len() / record_size * field.len())).collect();
    for tile in records.chunks(records_per_tile(record_size) * record_size) {
        for (range, buffer) in fields.iter().zip(&mut buffers).filter(|(range, _)| !range.is_empty()) {
            by_size!(range.len(), field(tile.chunks_exact(record_size), range.start, buffer));
        }
    }
    buffers
}

/// Builds `count` records from one buffer for each field. Gaps are zero.
pub(crate) fn scatter(fields: &[(Range<usize>, &[u8])], record_size: usize, count: usize) -> Vec<u8> {
    #[inline(always)]
    fn field(size: usize, records: std::slice::ChunksExactMut<u8>, offset: usize, buffer: &[u8]) {
        for (record, item) in records.zip(buffer.chunks_exact(size)) {
            record[offset..][..size].copy_from_slice(item);
        }
    }
    let mut records = vec![0; record_size * count];
    let record_size = record_size.max(1);
    let per_tile = records_per_tile(record_size);
    for (number, tile) in records.chunks_mut(per_tile * record_size).enumerate() {
        for (range, buffer) in fields.iter().filter(|(range, _)| !range.is_empty()) {
            by_size!(
                range.len(),
                field(tile.chunks_exact_mut(record_size), range.start, &buffer[number * per_tile * range.len()..])
            );
        }
    }
    records
}

fn records_per_tile(record_size: usize) -> usize {
    (TILE_BYTES / record_size).max(16)
}

/// Reverses the bytes of each word.
pub(crate) fn swap_bytes(bytes: &[u8], word_size: usize) -> Vec<u8> {
    #[inline(always)]
    fn words(size: usize, bytes: &mut [u8]) {
        bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
    }
    let mut swapped = bytes.to_vec();
    by_size!(word_size, words(&mut swapped));
    swapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_transposed_as_any_items_are() {
        for (rows, columns) in (1..40).flat_map(|rows| (1..40).map(move |columns| (rows, columns))) {
            // As floats these would be signalling NaNs, whose bits must stay.
            let source: Vec<_> = (0..rows * columns).flat_map(|at| (0x7f80_0001 + at as u32).to_le_bytes()).collect();
            let mut expected = vec![0; source.len()];
            transpose_items(4, &source, &mut expected, rows);
            assert_eq!(transpose(&source, rows, 4), expected);
        }
    }
}
