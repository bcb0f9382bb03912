//! Cuts any input into chunks for threads.

use std::sync::Arc;

use super::chunk::{Chunk, Pace, StreamChunks};
use super::frame::{FOOTER, FrameDecoder, HEADER};
use super::index::hop;
use super::ranges::{Block, Blocks};
use super::salvage::Records;
use super::{Compression, OnCorrupt, ReadOptions, detect};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{Task, Tasks, task};
use crate::io::input::{Input, Opened, Pass, RandomAccess, read_up_to};

/// A chunk of a stream, which is read already, or a block of a plain file, which is not.
pub(crate) enum Pending {
    Chunk(Chunk),
    Block(Block),
}

impl Pending {
    /// Blocks must be read in order.
    pub fn read(self) -> Result<Option<Chunk>> {
        match self {
            Self::Chunk(chunk) => Ok(Some(chunk)),
            Self::Block(block) => block.read(),
        }
    }
}

pub(crate) type Chunks = Box<dyn Iterator<Item = Pending> + Send>;

#[derive(Clone)]
pub(crate) struct Opener {
    options: ReadOptions,
    largest_record: usize,
    context: Context,
}

impl Opener {
    pub fn new(options: &ReadOptions, context: &Context, largest_record: usize) -> Self {
        Self { options: options.clone(), largest_record, context: Context { should_stop: None, ..context.clone() } }
    }

    /// Where a record of a plain file starts; its end, if it has fewer.
    fn offset_of(&self, record: u64, file: &RandomAccess, frames: &FrameDecoder) -> Result<u64> {
        let (mut passed, mut offset) = (0, 0);
        hop(file, frames.clone(), &self.context, |frame_end| {
            (passed, offset) = (passed + 1, frame_end);
            passed < record
        })?;
        Ok(offset)
    }

    pub fn open(&self, input: &Input, pass: Pass, mut pace: Pace) -> Result<Chunks> {
        let rows = input.span.as_ref().map_or(0..u64::MAX, |span| span.rows.clone());
        pace.max_records = rows.end.min(rows.start.saturating_add(pace.max_records));
        let mut frames =
            FrameDecoder::new(self.options.verify_crc, &self.context.limits, Some(Arc::clone(input.name())));
        let (mut opened, mut compression) = (input.open(pass, &self.context)?, self.options.compression);
        if let Opened::Random(file) = &mut opened {
            let head = read_up_to(&mut file.clone(), detect::HEAD)?;
            compression = detect::compression_of(input.name(), &head, compression);
            if compression == Compression::None && self.options.on_corrupt == OnCorrupt::Raise {
                detect::check_start(&head, Compression::None, self.options.verify_crc)?;
                let largest_frame = (HEADER + self.largest_record + FOOTER) * 5 / 4;
                let bytes = match input.span.as_ref().and_then(|span| span.bytes.clone()) {
                    None if rows.start > 0 => Some(self.offset_of(rows.start, file, &frames)?..u64::MAX),
                    bytes => bytes,
                };
                if let Some(bytes) = bytes {
                    (frames.record, frames.offset, pace.max_bytes) = (rows.start, bytes.start, bytes.end);
                    file.position = bytes.start;
                }
                // Threads would fetch blocks that a few rows do not need.
                if file.is_remote() && pace.is_limited() {
                    frames.input_len = Some(file.len());
                    return Ok(Box::new(StreamChunks::new(file.clone(), frames, pace).map(Pending::Chunk)));
                }
                return Ok(Box::new(Blocks::new(file.clone(), frames, pace, largest_frame).map(Pending::Block)));
            }
        }
        let options = match self.options.on_corrupt {
            OnCorrupt::Raise => &self.options.clone().with_compression(compression),
            OnCorrupt::Skip => &self.options,
        };
        let stream = Records::open(opened, options, &frames, (pass == Pass::Last).then_some(&self.context))?;
        let chunks = StreamChunks::new(stream, frames, pace);
        Ok(Box::new(chunks.map(move |chunk| Pending::Chunk(chunk.starting_at(rows.start)))))
    }
}

/// Makes a task of each chunk. A block is read on the thread that runs its task.
pub(crate) fn tasks<T: 'static>(chunks: Chunks, work: impl Fn(Chunk) -> Task<T> + Send + Sync + 'static) -> Tasks<T> {
    let work = Arc::new(work);
    Box::new(chunks.map(move |pending| -> Task<T> {
        let work = Arc::clone(&work);
        let start = move || match pending.read() {
            Ok(Some(chunk)) => work(chunk),
            Ok(None) => Box::new(std::iter::empty()),
            Err(error) => task(|| Err(error)),
        };
        Box::new(std::iter::once_with(start).flatten())
    }))
}
