//! Defines the trait for the ways in which files hold records.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_buffer::Buffer;
use serde::{Deserialize, Serialize};

use super::block::{BlockLimits, RecordBlock};
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::hint;
use crate::base::parallel::{Task, Tasks, task};
use crate::interface::format::cannot_index;
use crate::interface::random::{Purpose, RowFile};
use crate::interface::request::Counted;
use crate::interface::row_map::RowMap;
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

    fn skips_damage(&self) -> bool {
        false
    }

    fn count(&self, input: &Input, context: &Context) -> Result<u64> {
        self.fetch(input, &[u64::MAX], context, &mut |_, _| Ok(()))
    }

    /// Visits the records with the ascending numbers `wanted`. If any lies past the end, it returns the count of all.
    fn fetch(&self, input: &Input, wanted: &[u64], context: &Context, visit: Visit) -> Result<u64> {
        fetch_by_reading(|limits| self.blocks(input, Pass::Last, limits, context), wanted, context, visit)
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

    /// See [`FormatReader::stated_rows`](crate::interface::format::FormatReader::stated_rows).
    fn stated_rows(&self, _: &Input, _: &Context) -> Result<Option<u64>> {
        Ok(None)
    }

    /// See [`FormatReader::count_rows`](crate::interface::format::FormatReader::count_rows).
    fn count_rows(&self, input: &Input, _enough: u64, context: &Context) -> Result<Option<Counted>> {
        Ok(self.stated_rows(input, context)?.map(Counted::from))
    }

    /// See [`FormatReader::locate`](crate::interface::format::FormatReader::locate).
    fn locate(&self, _: &Input, _offsets: &[u64], _: &Context) -> Result<Option<Vec<Position>>> {
        Ok(None)
    }

    /// See [`FormatReader::map_rows`](crate::interface::format::FormatReader::map_rows).
    fn map_rows(&self, input: &Input, purpose: Purpose, context: &Context) -> Result<Option<RowMap>> {
        map_by_reading(self, input, purpose, context)
    }

    /// See [`FormatReader::open_rows`](crate::interface::format::FormatReader::open_rows).
    fn open_rows(&self, _: &Input, _: &Context) -> Result<Option<Box<dyn RowFile>>> {
        Ok(None)
    }

    /// Opens a cursor before the record at `start`, if the records lie uncompressed in the file.
    fn cursor(&self, _: &Input, _start: Position, _: &Context) -> Result<Option<Box<dyn RecordCursor>>> {
        Ok(None)
    }

    /// Returns the path and the content of an index for `input`, and its count of records.
    fn index(&self, _: &Input, _: &Context) -> Result<(PathBuf, Vec<u8>, u64)> {
        Err(cannot_index())
    }
}

/// Moves from record to record without reading them, so that a sample can look at parts of large ones.
pub(crate) trait RecordCursor {
    fn file(&self) -> &RandomAccess;

    /// Moves to the next record, and returns where its bytes lie. It returns `None` at the end, and at any damage.
    fn advance(&mut self) -> Option<(Range<u64>, Place)>;

    /// Reads and checks the whole record that [`advance`](Self::advance) returned last.
    fn read(&self) -> Result<Buffer>;
}

/// Does what [`Container::fetch`] does, by reading from the start the blocks that `open` gives.
pub(crate) fn fetch_by_reading(
    open: impl FnOnce(BlockLimits) -> Result<Blocks>,
    wanted: &[u64],
    context: &Context,
    visit: Visit,
) -> Result<u64> {
    let (most, mut count) = (wanted.last().map_or(0, |last| last.saturating_add(1)), 0);
    for block in in_order(open(BlockLimits::first(Some(most)))?) {
        context.check_interrupt()?;
        let block = block?;
        let [from, to] = [0, block.len()].map(|index| wanted.partition_point(|&row| row < block.number(index)));
        for index in wanted[from..to].iter().map(|row| (row - block.number(0)) as usize) {
            visit(block.record(index), block.place(index))?;
        }
        count = block.number(block.len());
        match block.error {
            _ if count >= most => break,
            Some(error) => return Err(error),
            None => {}
        }
    }
    Ok(count)
}

/// Does what [`Container::map_rows`] does, for an input that can be read only from its start.
pub(crate) fn map_by_reading(
    container: &(impl Container + ?Sized),
    input: &Input,
    purpose: Purpose,
    context: &Context,
) -> Result<Option<RowMap>> {
    if purpose == Purpose::Dataset || input.described_rows().is_some() {
        return Ok(None);
    }
    let (mut rows, mut bytes) = (0, 0);
    for block in in_order(container.blocks(&input.whole(), Pass::Last, BlockLimits::default(), context)?) {
        context.check_interrupt()?;
        let block = block?;
        (rows, bytes) = (rows + block.len() as u64, bytes + block.bytes(0..block.len()) as u64);
        if let Some(error) = block.error {
            return Err(error);
        }
    }
    Ok(Some(RowMap::streamed(rows, bytes)))
}

/// Makes the error for counting or fetching records while damage is skipped.
pub(crate) fn unnumbered() -> Error {
    Error::invalid("records have no numbers once some are skipped").with_hint(hint::remove("on_corrupt"))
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
