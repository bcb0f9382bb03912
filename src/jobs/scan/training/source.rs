//! Reads rows of a mapped plan into memory, and makes batches of any that are there.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, UInt32Array};

use super::Mapped;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::columns::batching::BatchSize;
use crate::interface::random::{Gatherer, Held, HeldStream, RowFile};
use crate::interface::request::ReadRequest;
use crate::io::input::{Input, Span};
use crate::jobs::scan::filter::Selected;

/// At most this many files stay open. macOS allows a process 256, and an object in a store takes none.
const OPEN_FILES: usize = 64;
const OPEN_OBJECTS: usize = 256;
/// Streams give small blocks, since many are open at once.
const STREAMED: BatchSize = BatchSize { rows: None, bytes: 8 << 20 };

/// A slot has the number of the input that was last opened in it.
type Slot = Mutex<Option<(usize, Arc<dyn RowFile>)>>;

/// One row among those that are held.
#[derive(Clone, Copy)]
pub(super) struct Pick<'a> {
    pub input: usize,
    pub held: &'a Held,
    /// This is the number of the row in its input.
    pub row: u64,
}

pub(super) struct RowSource {
    pub mapped: Mapped,
    pub context: Context,
    selected: Selected,
    projection: Vec<usize>,
    gatherer: Box<dyn Gatherer>,
    /// For each input, this has its first row that is read, and the number of that row in the scan.
    starts: Vec<(u64, u64)>,
    slots: Vec<Slot>,
}

impl RowSource {
    pub fn new(mapped: &Mapped, context: &Context) -> Result<Self> {
        let (plan, context) = (&mapped.plan, context.uninterrupted());
        context.suppress(&plan.warned);
        let (selected, projection) = plan.projected()?;
        let request = ReadRequest { size: STREAMED, ..ReadRequest::new(&plan.layout, &projection, &context) };
        let gatherer = plan.format_reader()?.gatherer(&request)?;
        let starts = mapped.spans().scan(plan.rows_before, |next, rows| {
            Some((rows.start, std::mem::replace(next, next.saturating_add(rows.end - rows.start))))
        });
        let slots = if plan.inputs.iter().all(Input::is_remote) { OPEN_OBJECTS } else { OPEN_FILES };
        let slots = std::iter::repeat_with(Slot::default).take(slots).collect();
        Ok(Self { starts: starts.collect(), mapped: mapped.clone(), context, selected, projection, gatherer, slots })
    }

    pub fn is_remote(&self) -> bool {
        self.mapped.plan.inputs.iter().any(Input::is_remote)
    }

    /// Reads at least these rows of a seekable input.
    pub fn read(&self, number: usize, rows: Range<u64>) -> Result<Vec<Held>> {
        let name = self.mapped.plan.inputs[number].name();
        let read = || {
            let Some(file) = self.open(number)? else { return self.stream(number, rows.clone())?.take(rows) };
            let section = self.mapped.maps[number].around(rows);
            Ok(vec![Held { file: Arc::clone(name), first_row: section.rows.start, data: file.read(&section)? }])
        };
        read().map_err(|error| error.in_file(name))
    }

    fn open(&self, number: usize) -> Result<Option<Arc<dyn RowFile>>> {
        let (plan, slot) = (&self.mapped.plan, &self.slots[number % self.slots.len()]);
        if let Some((_, file)) = lock(slot).as_ref().filter(|(opened, _)| *opened == number) {
            return Ok(Some(Arc::clone(file)));
        }
        let request = ReadRequest::new(&plan.layout, &self.projection, &self.context);
        let file = plan.format_reader()?.open_rows(&plan.inputs[number], &request)?.map(Arc::from);
        *lock(slot) = file.clone().map(|file| (number, file));
        Ok(file)
    }

    /// Starts reading these rows of any input in order.
    pub fn stream(&self, number: usize, rows: Range<u64>) -> Result<RowStream> {
        let (mut input, all_rows) = (self.mapped.plan.inputs[number].clone(), self.mapped.maps[number].rows);
        // A read of the last rows goes on to the end of the file, so that it sees what is wrong there.
        let is_whole = input.span.is_none() || input.described_rows().is_some();
        let end = (rows.end == all_rows && is_whole && !input.may_grow).then_some(all_rows);
        input.span =
            Some(Span { rows: rows.start..if end.is_some() { u64::MAX } else { rows.end }, ..Span::default() });
        let blocks = self.gatherer.stream(&input).map_err(|error| error.in_file(input.name()))?;
        Ok(RowStream { blocks, last: None, end, input })
    }

    pub fn gather(&self, picks: &[Pick]) -> Result<RecordBatch> {
        let held = Vec::from_iter(picks.iter().map(|pick| (pick.held, (pick.row - pick.held.first_row) as usize)));
        let inputs = || UInt32Array::from_iter_values(picks.iter().map(|pick| pick.input as u32));
        let numbers = picks.iter().map(|pick| {
            let (first_row, first_number) = self.starts[pick.input];
            first_number + (pick.row - first_row)
        });
        self.selected.build(&self.gatherer.gather(&held)?, inputs, numbers)
    }
}

pub(super) struct RowStream {
    blocks: HeldStream,
    /// The latest block may have further rows.
    last: Option<Held>,
    /// The input must end after this many rows.
    end: Option<u64>,
    input: Input,
}

impl RowStream {
    /// Returns the blocks that hold `rows`, which follow the rows of the call before.
    pub fn take(&mut self, rows: Range<u64>) -> Result<Vec<Held>> {
        self.try_take(rows).map_err(|error| error.in_file(self.input.name()))
    }

    fn try_take(&mut self, rows: Range<u64>) -> Result<Vec<Held>> {
        let (mut taken, mut next_row) = (Vec::new(), rows.start);
        while next_row < rows.end {
            match self.last.take().map(Ok).or_else(|| self.blocks.next()).transpose()? {
                Some(held) if held.rows().is_empty() || held.rows().end <= next_row => {}
                Some(held) if held.first_row <= next_row => {
                    next_row = held.rows().end;
                    taken.push(held);
                }
                _ => return Err(self.miscounted(next_row)),
            }
        }
        self.last = taken.last().filter(|_| next_row > rows.end).cloned();
        if self.end == Some(rows.end) {
            let all = self.blocks.by_ref().try_fold(next_row, |all, held| held.map(|held| all.max(held.rows().end)))?;
            if all != rows.end {
                return Err(self.miscounted(all));
            }
        }
        Ok(taken)
    }

    fn miscounted(&self, rows: u64) -> Error {
        let mut described = self.input.clone();
        described.expected_rows = self.input.described_rows();
        described.check_rows(rows).err().unwrap_or_else(Error::file_changed)
    }
}
