//! Picks some images of a column as `data:` URLs. The browser decodes and scales them, so no image is parsed here.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt8Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::columns::arrays::{as_bytes, list_parts};
use crate::columns::media::Media;

const PER_COLUMN: usize = 8;
/// An array is sampled down to at most this many pixels on each side.
const SIDE: usize = 128;
/// An axis of fewer items is more likely a vector than a side of an image.
const LEAST_SIDE: usize = 8;

/// Returns images from the first rows of each chunk in turn. `budget` has the bytes that the page still has room for.
pub(super) fn pick(chunks: &[ArrayRef], budget: &mut usize) -> Vec<String> {
    let rows = (0..PER_COLUMN)
        .flat_map(|row| chunks.iter().filter(move |chunk| row < chunk.len()).map(move |chunk| chunk.slice(row, 1)));
    let url = |row: ArrayRef| {
        let file = image_file(&row)?;
        let media = Media::of(&file).filter(|media| media.is_image() && *media != Media::Tiff)?;
        *budget = budget.checked_sub(file.len())?;
        Some(format!("data:image/{};base64,{}", media.name().to_lowercase(), BASE64_STANDARD.encode(file)))
    };
    rows.filter_map(url).take(PER_COLUMN).collect()
}

/// Returns the first value of bytes in a row, or a PNG of its pixels.
fn image_file(row: &ArrayRef) -> Option<Vec<u8>> {
    let (mut values, mut shape) = (row.clone(), Vec::new());
    while let Some((items, bounds)) = list_parts(&values).filter(|_| values.null_count() == 0) {
        shape.push(*bounds.get(1)?);
        values = items;
    }
    match (values.data_type(), &shape[..]) {
        (bytes, _) if bytes.is_binary() => Some(as_bytes(&values).ok()?.iter().flatten().next()?.to_vec()),
        (DataType::UInt8, &([height, width] | [height, width, 1 | 3 | 4])) if height.min(width) >= LEAST_SIDE => {
            let (pixels, channels) = (values.as_primitive::<UInt8Type>().values(), shape.get(2).copied().unwrap_or(1));
            (height.checked_mul(width)?.checked_mul(channels)? == pixels.len())
                .then(|| png(pixels, height, width, channels))?
        }
        _ => None,
    }
}

fn png(pixels: &[u8], height: usize, width: usize, channels: usize) -> Option<Vec<u8>> {
    let stride = height.max(width).div_ceil(SIDE);
    let mut lines = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    for line in pixels.chunks(width * channels).step_by(stride) {
        // Each line starts with its filter, which is none.
        let kept = line.chunks(channels).step_by(stride).flatten().copied();
        lines.write_all(&Vec::from_iter([0].into_iter().chain(kept))).ok()?;
    }
    let sides = [width, height].map(|side| (side.div_ceil(stride) as u32).to_be_bytes());
    let colours = [0, 0, 0, 2, 6][channels];
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, body) in [
        (b"IHDR", [sides.as_flattened(), &[8, colours, 0, 0, 0]].concat()),
        (b"IDAT", lines.finish().ok()?),
        (b"IEND", Vec::new()),
    ] {
        let chunk = [name, body.as_slice()].concat();
        file.extend(
            [&(body.len() as u32).to_be_bytes(), chunk.as_slice(), &crc_fast::crc32_iso_hdlc(&chunk).to_be_bytes()]
                .concat(),
        );
    }
    Some(file)
}
