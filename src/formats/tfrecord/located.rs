//! Reads blocks of large frames, whose headers are followed first.
//!
//! A block then has just the bytes of its frames, so it can be a view of a mapped file, and no record is read by two
//! threads. Without checksums, a projection also hops over the parts that it does not need.

use std::sync::Arc;

use arrow_buffer::Buffer;

use super::frame::{self, FOOTER, FrameDecoder, HEADER};
use super::stream::{CACHE_LINE, READ_BYTES, UncheckedBlock};
use crate::base::error::Result;
use crate::io::input::{FileWindow, RandomAccess};
use crate::records::block::{Abridge, BlockLimits};

/// Following the headers is serial work, which pays from these mean sizes of a frame on.
const LEAST_READ_WHOLE: usize = 512 << 10;
const LEAST_ABRIDGED: usize = 16 << 10;
const LEAST_IN_MEMORY: usize = 512;
/// A few small frames at the start of a block say nothing of the mean.
const FIRST_FRAMES: usize = 8;

#[derive(Clone)]
pub(super) struct Locator {
    file: RandomAccess,
    least_frame: usize,
    abridge: Option<Arc<dyn Abridge>>,
}

/// Whole frames that follow each other.
pub(super) struct Located {
    locator: Locator,
    start: FrameDecoder,
    /// The offset of each frame from that of the first, followed by the end of the last one.
    bounds: Vec<usize>,
}

impl Locator {
    /// Returns `None` if the sample has shown that the frames are small.
    pub fn new(file: &RandomAccess, frames: &FrameDecoder, limits: &BlockLimits) -> Option<Self> {
        let is_local = !file.is_remote() && !file.is_in_memory();
        let may_hop = !frames.verify_crc && is_local && limits.largest_record >= LEAST_ABRIDGED;
        let abridge = limits.abridge.clone().filter(|abridge| may_hop && halves_first_record(file, frames, &**abridge));
        let least_frame = match abridge {
            _ if file.is_in_memory() => LEAST_IN_MEMORY,
            Some(_) => LEAST_ABRIDGED,
            None => LEAST_READ_WHOLE,
        };
        (limits.largest_record >= least_frame && !file.is_remote()).then(|| Self {
            file: file.clone(),
            least_frame,
            abridge,
        })
    }

    /// Returns how many times as many bytes of the file a block should cover, since most of them are not read.
    pub fn stretch(&self) -> u64 {
        if self.abridge.is_some() { 4 } else { 1 }
    }

    /// Finds the wanted frames that start before `end`, and the position after them. It returns `None` if they are
    /// small, and at any damage, which a plain read of the range then reports.
    pub fn locate(&self, start: &FrameDecoder, end: u64, limits: &BlockLimits) -> Option<(Located, FrameDecoder)> {
        let (file, mut frames, mut bounds) = (self.file.unchecked(), start.clone(), vec![0]);
        let mut header = Vec::with_capacity(HEADER);
        while frames.offset < end && !limits.is_past(frames.record, frames.offset) {
            header.clear();
            file.append_to(&mut header, frames.offset, HEADER).ok()?;
            let len = frames.needs(&header).ok().filter(|&len| len as u64 <= file.len() - frames.offset)?;
            frames.advance(len);
            let bytes = (frames.offset - start.offset) as usize;
            bounds.push(bytes);
            if bounds.len() > FIRST_FRAMES + bytes / (self.least_frame / 2) {
                return None;
            }
        }
        (bounds.len() > 1).then(|| (Located { locator: self.clone(), start: start.clone(), bounds }, frames))
    }
}

impl Located {
    pub fn read(self) -> Result<UncheckedBlock> {
        let Self { locator: Locator { file, abridge, .. }, start, bounds } = self;
        let len = bounds[bounds.len() - 1];
        if let Some(abridge) = abridge {
            return read_abridged(&file, start, &bounds, &*abridge);
        } else if file.is_in_memory() {
            return Ok(UncheckedBlock::new(file.block(start.offset, len)?, bounds, start, None));
        }
        let (mut data, mut checked, lead) = (Vec::new(), 0, start.offset as usize % CACHE_LINE);
        data.try_reserve_exact(lead + len).map_err(std::io::Error::from)?;
        data.resize(lead, 0);
        let mut is_checking = start.verify_crc;
        for from in (0..len).step_by(READ_BYTES) {
            file.append_to(&mut data, start.offset + from as u64, READ_BYTES.min(len - from))?;
            while is_checking
                && let Some(frame) = bounds.get(checked + 1).and_then(|&end| data[lead..].get(bounds[checked]..end))
            {
                is_checking = frame::payload(frame, true).is_ok();
                checked += usize::from(is_checking);
            }
        }
        let mut block = UncheckedBlock::new(Buffer::from(data).slice(lead), bounds, start, None);
        block.checked = checked;
        Ok(block)
    }
}

/// Hopping costs more than it saves unless most of a record is left out.
fn halves_first_record(file: &RandomAccess, frames: &FrameDecoder, abridge: &dyn Abridge) -> bool {
    let (mut window, mut kept) = (FileWindow::new(file), Vec::new());
    let Ok(len) = window.get(frames.offset, HEADER).and_then(|header| frames.needs(header)) else { return false };
    let record = frames.offset + HEADER as u64..frames.offset + (len - FOOTER) as u64;
    len > HEADER
        && record.end <= file.len()
        && abridge.append(&mut window, record, &mut kept).is_ok()
        && kept.len() < len / 2
}

fn read_abridged(
    file: &RandomAccess,
    start: FrameDecoder,
    bounds: &[usize],
    abridge: &dyn Abridge,
) -> Result<UncheckedBlock> {
    let (mut window, mut data, mut ends) = (FileWindow::new(file), Vec::new(), vec![0]);
    for frame in bounds.windows(2) {
        // Nothing reads the header and the footer any more, but a block has room for them.
        data.extend_from_slice(&[0; HEADER]);
        let record = start.offset + (frame[0] + HEADER) as u64..start.offset + (frame[1] - FOOTER) as u64;
        abridge.append(&mut window, record, &mut data)?;
        data.extend_from_slice(&[0; FOOTER]);
        ends.push(data.len());
    }
    file.check_unchanged()?;
    let mut block = UncheckedBlock::new(data.into(), ends, start, None);
    block.is_abridged = true;
    Ok(block)
}
