//! Reads and writes the `.idx` beside a plain file. It has a line of `offset size` for each record, as DALI reads it.

use std::fmt::Write;
use std::path::PathBuf;

use super::frame::{self, FOOTER, FrameDecoder, HEADER};
use super::headers;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::input::{Input, Position, RandomAccess};
use crate::io::storage::{self, Stamp};

/// An index file is trusted only after this many records are found where it says.
const PROBES: usize = 16;

pub(super) struct IndexFile {
    path: PathBuf,
    stamp: Stamp,
}

pub(super) fn path_of(input: &Input) -> Option<PathBuf> {
    input.path().map(|path| path.with_added_extension("idx"))
}

impl IndexFile {
    /// A file that cannot be looked at counts as absent, since the shard can be read without it.
    pub fn beside(input: &Input, context: &Context) -> Option<Self> {
        let path = path_of(input)?;
        Some(Self { stamp: storage::find_file(&path, context).ok()??, path })
    }

    /// Returns the offset of each frame of `file`, and the end of the last. A stale index is built again, in memory.
    pub fn offsets(
        self,
        file: &RandomAccess,
        frames: FrameDecoder,
        input: &Input,
        context: &Context,
    ) -> Result<Vec<u64>> {
        let text = storage::read(&self.path, context).ok().flatten();
        let is_fresh = self.stamp.modified >= input.stamp().and_then(|stamp| stamp.modified);
        match text.as_ref().and_then(|text| parse(text, file.len())) {
            Some(offsets) if is_fresh && matches_frames(&offsets, file) => Ok(offsets),
            stored => {
                let offsets = headers::offsets(file, frames, Position::END, context)?;
                // Copying can make an index look older, so only a real difference is reported.
                if text.is_some() && stored.as_ref() != Some(&offsets) {
                    context.warn(format!("{} is stale, and is not used; index the shard again", self.path.display()));
                }
                Ok(offsets)
            }
        }
    }
}

/// Returns `None` unless the lines cover a file of `file_len` bytes exactly.
fn parse(text: &[u8], file_len: u64) -> Option<Vec<u64>> {
    let mut offsets = vec![0];
    let mut numbers =
        str::from_utf8(text).ok()?.trim_start_matches('\u{feff}').split_ascii_whitespace().map(str::parse::<u64>);
    while let Some(offset) = numbers.next() {
        let (offset, size) = (offset.ok()?, numbers.next()?.ok()?);
        if Some(&offset) != offsets.last() || size < (HEADER + FOOTER) as u64 {
            return None;
        }
        offsets.push(offset.checked_add(size)?);
    }
    (offsets.last() == Some(&file_len)).then_some(offsets)
}

pub(super) fn to_text(offsets: &[u64]) -> String {
    let mut text = String::new();
    for frame in offsets.windows(2) {
        let _ = writeln!(text, "{} {}", frame[0], frame[1] - frame[0]);
    }
    text
}

/// Says whether frames of the right sizes start at some evenly spaced `offsets`.
fn matches_frames(offsets: &[u64], file: &RandomAccess) -> bool {
    let records = offsets.len() - 1;
    (0..PROBES).map(|probe| records * probe / PROBES).filter(|&record| record < records).all(|record| {
        let length = (offsets[record + 1] - offsets[record] - (HEADER + FOOTER) as u64).to_le_bytes();
        let header = file.buffer(offsets[record], HEADER);
        header.is_ok_and(|header| header.starts_with(&length) && frame::starts_with_header(&header))
    })
}
