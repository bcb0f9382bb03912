//! Wraps lists of samples as WAV files, with every sample unchanged.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int32Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast_with_options;
use arrow_schema::DataType;

use crate::base::error::{Error, Result};
use crate::columns::arrays::{STRICT, list_parts};
use crate::columns::dtype::list_item;

const PCM: u16 = 1;
const FLOAT: u16 = 3;

/// Says whether this is a list of samples, or of Arrays that have a sample for each channel.
pub(super) fn holds_samples(data_type: &DataType) -> bool {
    let is_sample = |sample: &DataType| sample.is_signed_integer() || *sample == DataType::Float32;
    list_item(data_type).is_some_and(|item| match item.data_type() {
        DataType::FixedSizeList(sample, 1..=8) => is_sample(sample.data_type()),
        sample => is_sample(sample),
    })
}

pub(super) fn encode(sounds: &ArrayRef, rate: u32) -> Result<ArrayRef> {
    let refuse = || Error::schema("WAV cannot hold these samples");
    let (frames, bounds) = list_parts(sounds).ok_or_else(refuse)?;
    let (samples, channels) = match frames.as_fixed_size_list_opt() {
        Some(frames) => (frames.values().clone(), frames.value_length() as usize),
        None => (frames, 1),
    };
    let mut files = BinaryBuilder::new();
    for (row, range) in bounds.windows(2).enumerate() {
        if sounds.is_null(row) {
            files.append_null();
            continue;
        }
        let own = samples.slice(range[0] * channels, (range[1] - range[0]) * channels);
        let (kind, width, data): (_, usize, Vec<u8>) = match own.as_primitive_opt::<Float32Type>() {
            Some(floats) => (FLOAT, 4, floats.values().iter().flat_map(|sample| sample.to_le_bytes()).collect()),
            None => {
                let ints = cast_with_options(&own, &DataType::Int32, &STRICT).map_err(|_| refuse())?;
                let ints = ints.as_primitive::<Int32Type>().values();
                // TFDS does not keep the width of the samples, and nearly all sounds have 16 bits.
                let width = if ints.iter().all(|&sample| i16::try_from(sample).is_ok()) { 2 } else { 4 };
                (PCM, width, ints.iter().flat_map(|sample| sample.to_le_bytes().into_iter().take(width)).collect())
            }
        };
        if files.values_slice().len() + data.len() > i32::MAX as usize / 2 {
            return Err(refuse());
        }
        let (frame, len) = ((channels * width) as u16, data.len() as u32);
        let pair = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
        let format =
            [16, pair(kind, channels as u16), rate, rate.saturating_mul(frame.into()), pair(frame, 8 * width as u16)];
        let format = format.map(u32::to_le_bytes);
        let parts: [&[u8]; 7] = [
            b"RIFF",
            &(len + 36).to_le_bytes(),
            b"WAVEfmt ",
            format.as_flattened(),
            b"data",
            &len.to_le_bytes(),
            &data,
        ];
        files.append_value(parts.concat());
    }
    Ok(Arc::new(files.finish()))
}
