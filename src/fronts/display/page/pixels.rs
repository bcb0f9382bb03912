//! Makes a PNG of an array that has the shape of an image.

use std::io::Write;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;

/// An array is sampled down to at most this many pixels on each side.
const SIDE: usize = 192;
/// A shorter axis is more likely a vector than a side of an image, and so is one that is far shorter than the other.
const LEAST_SIDE: usize = 8;
const MOST_ASPECT: usize = 6;

/// Takes floats or integers from 0 to 255, with channels last or first. Of a video it takes the first frame.
pub(super) fn to_png(values: &ArrayRef, shape: &[usize]) -> Option<Vec<u8>> {
    // The strides are those of a line, a pixel and a channel.
    let (height, width, channels, strides) = match *shape {
        [height, width] => (height, width, 1, [width, 1, 0]),
        [height, width, channels @ (1 | 3 | 4)] | [_, height, width, channels @ (1 | 3 | 4)] => {
            (height, width, channels, [width * channels, channels, 1])
        }
        [channels @ (1 | 3 | 4), height, width] | [_, channels @ (1 | 3 | 4), height, width] => {
            (height, width, channels, [width, 1, height * width])
        }
        _ => return None,
    };
    let (is_float, short) = (values.data_type().is_floating(), height.min(width));
    let is_image = short >= LEAST_SIDE && height.max(width) <= MOST_ASPECT * short;
    let is_regular = shape.iter().try_fold(1_usize, |count, &axis| count.checked_mul(axis))? == values.len();
    if !(is_image && is_regular && (is_float || values.data_type().is_integer())) {
        return None;
    }
    let numbers = arrow_cast::cast(&values.slice(0, height * width * channels), &DataType::Float64).ok()?;
    let numbers = numbers.as_primitive::<Float64Type>().values();
    if !is_float && numbers.iter().any(|number| !(0.0..=255.0).contains(number)) {
        return None;
    }
    let (black, white) = if is_float { black_and_white(numbers) } else { (0.0, 255.0) };
    let step = height.max(width).div_ceil(SIDE);
    let places = (0..height).step_by(step).flat_map(|line| (0..width).step_by(step).map(move |pixel| (line, pixel)));
    let places = places.flat_map(|(line, pixel)| {
        (0..channels).map(move |it| line * strides[0] + pixel * strides[1] + it * strides[2])
    });
    let pixels = Vec::from_iter(places.map(|at| (255.0 * (numbers[at] - black) / (white - black)).round() as u8));
    png(&pixels, height.div_ceil(step), width.div_ceil(step), channels)
}

/// Floats between 0 and 1 are taken as they are, and any others are stretched over the whole range.
fn black_and_white(numbers: &[f64]) -> (f64, f64) {
    let finite = numbers.iter().filter(|number| number.is_finite());
    let (least, greatest) = finite.fold((f64::MAX, f64::MIN), |(least, most), &it| (least.min(it), most.max(it)));
    if least >= 0.0 && greatest <= 1.0 { (0.0, 1.0) } else { (least, greatest) }
}

fn png(pixels: &[u8], height: usize, width: usize, channels: usize) -> Option<Vec<u8>> {
    let mut lines = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    for line in pixels.chunks(width * channels) {
        // Each line starts with its filter, which is none.
        lines.write_all(&[&[0], line].concat()).ok()?;
    }
    let sides = [width, height].map(|side| (side as u32).to_be_bytes());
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
