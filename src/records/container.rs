//! Defines the trait for the ways in which files hold records.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;
use serde::{Deserialize, Serialize};

use super::block::{BlockLimits, RecordBlock};
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::options::options;
use crate::base::parallel::{Task, Tasks, task};
use crate::interface::row_index::{Effort, IndexRequest, RowIndex};
use crate::interface::row_reader::RowFile;
use crate::io::input::{Input, Pass, Position, RandomAccess};

/// What to do with damaged records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnCorrupt {
    /// Fail.
    #[default]
    Raise,
    /// Go on with the next intact record, with a warning.
    Skip,
}

options! {
    /// The options for damage, which all files of records take.
    #[derive(Copy)]
    pub(crate) struct DamageOptions {
        /// Check checksums.
        pub verify_crc: bool = true, with_verify_crc(verify_crc: bool);

        /// What to do with damage. Skipping goes on with the next intact record or chunk, warns of what it passed over,
        /// and checks every checksum.
        pub on_corrupt: OnCorrupt, with_on_corrupt(on_corrupt: OnCorrupt);
    }
    setters: damage_setters
}

/// The work of reading and checking a block, which gives `None` if no wanted record starts in it.
///
/// It may wait for the blocks before it, so they must each run on a thread of their own, or else in order.
pub(crate) type PendingBlock = Box<dyn FnOnce() -> Result<Option<RecordBlock>> + Send>;

/// The blocks of an input. Advancing this is serial work, so it should do no more than find the next block.
pub(crate) type Blocks = Box<dyn Iterator<Item = PendingBlock> + Send>;

/// Takes an intact record and its place.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&[u8], Place) -> Result<()>;

/// A way to hold records in a file, with its options. Only [`blocks`](Self::blocks) is required: the other methods
/// are for containers that can do better than reading every block.
pub(crate) trait Container: Send + Sync {
    /// Divides an input into blocks. It may leave out the records before the input's span and past `limits`.
    ///
    /// Make each with [`RecordBlock::new`], and number its records from the start of the file. Put damage into
    /// [`RecordBlock::error`], after the intact records before it. Check sizes against the limits of `context` before
    /// allocating, and give `pass` to [`Input::open`].
    fn blocks(&self, input: &Input, pass: Pass, limits: BlockLimits, context: &Context) -> Result<Blocks>;

    /// Names the codec of an input, for reports.
    fn compression(&self, _: &Input, _: &Context) -> Result<String> {
        Ok("none".into())
    }

    /// Does what [`FormatReader::index`](crate::interface::format::FormatReader::index) does, with a row for each record.
    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        index_by_reading(self, input, request)
    }

    /// Opens an input whose index is seekable.
    fn open_rows(&self, _: &Input, _: &Context) -> Result<Option<Box<dyn RowFile>>> {
        Ok(None)
    }

    /// Visits every intact record, and reports each damaged place. It goes on past damage as far as it can.
    fn walk(&self, input: &Input, context: &Context, visit: Visit, fault: &mut dyn FnMut(Error)) -> Result<()> {
        for block in in_order(self.blocks(input, Pass::Last, BlockLimits::default(), context)?) {
            let block = block?;
            for index in 0..block.len() {
                visit(block.record(index), block.place(index))?;
            }
            if let Some(error) = block.error {
                fault(error);
                break;
            }
        }
        Ok(())
    }

    /// Opens a cursor before the record at `start`, if the records lie uncompressed in the file.
    fn cursor(&self, _: &Input, _start: Position, _: &Context) -> Result<Option<Box<dyn RecordCursor>>> {
        Ok(None)
    }
}

/// Moves from record to record without reading them, so that a sample can look at parts of large ones.
pub(crate) trait RecordCursor {
    fn file(&self) -> &RandomAccess;

    /// Moves to the next record, and returns where its bytes lie. It returns `None` at the end, and at any damage.
    fn advance(&mut self) -> Option<(Range<u64>, Place)>;

    /// Returns the position after the record that [`advance`](Self::advance) returned last.
    fn next_position(&self) -> Position;

    /// Reads and checks the whole record that [`advance`](Self::advance) returned last.
    fn read(&self) -> Result<Buffer>;
}

/// Indexes an input that can be read only from its start, if the effort allows a pass.
pub(crate) fn index_by_reading(
    container: &(impl Container + ?Sized),
    input: &Input,
    request: &IndexRequest,
) -> Result<Option<RowIndex>> {
    count_blocks(input, request, |input, limits, context| {
        let blocks = in_order(container.blocks(input, Pass::Last, limits, context)?);
        Ok(blocks.map(|block| block.map(|block| (block.len(), block.bytes(0..block.len()), block.error))))
    })
}

/// Does what [`index_by_reading`] does. `open` gives for each block its records, their bytes, and the damage after them.
pub(crate) fn count_blocks<I: Iterator<Item = Result<(usize, usize, Option<Error>)>>>(
    input: &Input,
    &IndexRequest { effort, until, context, .. }: &IndexRequest,
    open: impl FnOnce(&Input, BlockLimits, &Context) -> Result<I>,
) -> Result<Option<RowIndex>> {
    // An epoch takes the rows that a dataset states, which saves it the pass.
    if effort != Effort::Count && (effort != Effort::Measure || input.described_rows().is_some()) {
        return Ok(None);
    }
    let (limits, mut rows, mut bytes) = (BlockLimits::first((until.row < u64::MAX).then_some(until.row)), 0, 0);
    for block in open(&input.whole(), limits, &context.uninterrupted())? {
        context.check_interrupt()?;
        let (records, size, damage) = block?;
        (rows, bytes) = (rows + records as u64, bytes + size as u64);
        match damage {
            _ if rows >= until.row => break,
            Some(error) => return Err(error),
            None => {}
        }
    }
    Ok(Some(RowIndex::streamed(rows, bytes)))
}

/// Reads blocks on the calling thread.
pub(crate) fn in_order(blocks: Blocks) -> impl Iterator<Item = Result<RecordBlock>> + Send {
    blocks.filter_map(|read| read().transpose())
}

/// Makes a task of each block. The thread that runs the task reads the block, while it is still in its cache.
pub(crate) fn tasks<T: 'static>(
    blocks: Blocks,
    work: impl Fn(RecordBlock) -> Task<T> + Send + Sync + 'static,
) -> Tasks<T> {
    let work = Arc::new(work);
    Box::new(blocks.map(move |read| -> Task<T> {
        let work = Arc::clone(&work);
        let start = move || match read() {
            Ok(Some(block)) => work(block),
            Ok(None) => Box::new(std::iter::empty()),
            Err(error) => task(|| Err(error)),
        };
        Box::new(std::iter::once_with(start).flatten())
    }))
}
