//! Reads a deflated array in Fortran order, batch by batch.
//!
//! A batch needs a little of every strip. One pass copies the state of the inflater at the start of
//! each, and the copies then advance in step. zlib-rs is faster, but its state cannot be copied.

use std::io::{self, Read};

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::io::input::RandomAccess;

const INPUT_BYTES: usize = 8 << 10;

/// Says whether an inflater for each strip takes less memory than the strips do.
pub(super) fn are_cheaper(strip_bytes: usize) -> bool {
    strip_bytes > size_of::<InflateState>() + INPUT_BYTES
}

#[derive(Clone)]
struct Inflater {
    state: Box<InflateState>,
    input: RandomAccess,
    buffer: Vec<u8>,
    used: usize,
}

/// Returns a reader at the start of each of `count` strips of `len` bytes, which begin after `skip` bytes.
pub(super) fn open(
    input: RandomAccess,
    skip: u64,
    count: usize,
    len: u64,
    context: &Context,
) -> Result<Vec<Box<dyn Read + Send>>> {
    let mut inflater = Inflater { state: InflateState::new_boxed(DataFormat::Raw), input, buffer: Vec::new(), used: 0 };
    let strip = |number| -> Result<Box<dyn Read + Send>> {
        context.check_interrupt()?;
        io::copy(&mut inflater.by_ref().take(if number == 0 { skip } else { len }), &mut io::sink())?;
        Ok(Box::new(inflater.clone()))
    };
    (0..count).map(strip).collect()
}

impl Read for Inflater {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() {
            if self.used == self.buffer.len() {
                self.buffer.resize(INPUT_BYTES, 0);
                let len = self.input.read(&mut self.buffer)?;
                self.buffer.truncate(len);
                self.used = 0;
            }
            let step = inflate(&mut self.state, &self.buffer[self.used..], out, MZFlush::None);
            self.used += step.bytes_consumed;
            match (step.bytes_written, step.bytes_consumed) {
                (0, 0) => return Err(Error::corrupt("the deflate stream is damaged or truncated").into()),
                (0, _) => {}
                (len, _) => return Ok(len),
            }
        }
        Ok(0)
    }
}
