//! Reads rows of an indexed plan into memory, and makes batches of any that are there.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, UInt32Array};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::columns::batching::BatchSize;
use crate::columns::polars_types::Adapter;
use crate::interface::request::ReadRequest;
use crate::interface::row_reader::{RowBlock, RowBlocks, RowFile, RowReader};
use crate::io::input::Input;
use crate::jobs::scan::Plan;
use crate::jobs::scan::filter::Selected;

/// At most this many files stay open. macOS allows a process 256, and an object in a store takes none.
const OPEN_FILES: usize = 64;
const OPEN_OBJECTS: usize = 256;
/// Streams give small blocks, since many are open at once.
const STREAMED: BatchSize = BatchSize { rows: None, bytes: 8 << 20 };

/// A slot has the number of the input that was last opened in it.
type Slot = Mutex<Option<(usize, Arc<dyn RowFile>)>>;

/// One row of a block in memory.
#[derive(Clone, Copy)]
pub(super) struct Pick<'a> {
    pub input: usize,
    pub block: &'a RowBlock,
    pub position: usize,
}

pub(super) struct RowSource {
    pub plan: Plan,
    pub context: Context,
    pub is_remote: bool,
    selected: Selected,
    reader: Box<dyn RowReader>,
    adapter: Option<Adapter>,
    /// For each input, this has its first row that is read, and the number of that row in the scan.
    starts: Vec<(u64, u64)>,
    slots: Vec<Slot>,
}

impl RowSource {
    pub fn new(plan: &Plan, context: &Context) -> Result<Self> {
        let context = context.uninterrupted();
        context.suppress(&plan.warned);
        let (selected, projection) = plan.projected()?;
        let request = ReadRequest { size: STREAMED, ..ReadRequest::new(&plan.layout, &projection, &context) };
        let (reader, adapter) = (plan.format_reader()?.open_rows(&request)?, plan.adapter(&projection, &context)?);
        let starts = plan.spans().scan(plan.rows_before, |next, rows| {
            Some((rows.start, std::mem::replace(next, next.saturating_add(rows.end - rows.start))))
        });
        let slots = if plan.inputs.iter().all(Input::is_remote) { OPEN_OBJECTS } else { OPEN_FILES };
        let slots = std::iter::repeat_with(Slot::default).take(slots).collect();
        Ok(Self {
            starts: starts.collect(),
            is_remote: plan.is_remote(),
            plan: plan.clone(),
            context,
            selected,
            reader,
            adapter,
            slots,
        })
    }

    /// Reads at least these rows of a seekable input.
    pub fn read(&self, number: usize, rows: Range<u64>) -> Result<Vec<RowBlock>> {
        let name = self.plan.inputs[number].name();
        let read = || {
            let Some(file) = self.open(number)? else { return self.stream(number, rows.clone())?.take(rows) };
            let section = self.plan.indexes()[number].around(rows);
            Ok(vec![RowBlock::new(name, section.rows.start, file.read(&section)?)])
        };
        read().map_err(|error| error.in_file(name))
    }

    /// Reads ascending rows of any input, and keeps no others in memory. Each of `runs` takes one read.
    pub fn read_only(&self, number: usize, runs: &[&[u64]], context: &Context) -> Result<Vec<RowBlock>> {
        let (index, name) = (&self.plan.indexes()[number], self.plan.inputs[number].name());
        let span = |wanted: &[u64]| wanted[0]..wanted[wanted.len() - 1] + 1;
        let file = if index.is_seekable { self.open(number).map_err(|error| error.in_file(name))? } else { None };
        let Some(file) = file else {
            let streamed = runs.iter().map(|wanted| self.stream(number, span(wanted))?.take_only(wanted, context));
            return Ok(streamed.collect::<Result<Vec<_>>>()?.concat());
        };
        let sections = Vec::from_iter(runs.iter().map(|wanted| index.around(span(wanted))));
        let read = file.read_each(&sections).map_err(|error| error.in_file(name))?.into_iter().zip(&sections).zip(runs);
        read.map(|((data, section), wanted)| RowBlock::new(name, section.rows.start, data).select(wanted)).collect()
    }

    fn open(&self, number: usize) -> Result<Option<Arc<dyn RowFile>>> {
        let slot = &self.slots[number % self.slots.len()];
        if let Some((_, file)) = lock(slot).as_ref().filter(|(opened, _)| *opened == number) {
            return Ok(Some(Arc::clone(file)));
        }
        let file = self.reader.open(&self.plan.inputs[number])?.map(Arc::from);
        *lock(slot) = file.clone().map(|file| (number, file));
        Ok(file)
    }

    /// Starts reading these rows of any input in order.
    pub fn stream(&self, number: usize, rows: Range<u64>) -> Result<RowStream> {
        let mut input = self.plan.input_with_rows(number, rows.clone());
        let blocks = self.reader.stream(&input).map_err(|error| error.in_file(input.name()))?;
        let end = (input.wanted_rows(None).end == u64::MAX).then_some(rows.end);
        input.expected_rows = self.plan.inputs[number].described_rows();
        Ok(RowStream { blocks, last: None, end, input })
    }

    pub fn gather(&self, picks: &[Pick]) -> Result<RecordBatch> {
        let rows = Vec::from_iter(picks.iter().map(|pick| (pick.block, pick.position)));
        let mut data = self.reader.gather(&rows)?;
        if let Some(adapter) = &self.adapter {
            data = adapter.adapt(&data)?;
        }
        let inputs = || UInt32Array::from_iter_values(picks.iter().map(|pick| pick.input as u32));
        let numbers = picks.iter().map(|pick| {
            let (first_row, first_number) = self.starts[pick.input];
            first_number + (pick.block.row_at(pick.position) - first_row)
        });
        self.selected.build(&data, inputs, numbers)
    }
}

pub(super) struct RowStream {
    blocks: RowBlocks,
    /// The latest block may have further rows.
    last: Option<RowBlock>,
    /// The input must end after this many rows.
    end: Option<u64>,
    input: Input,
}

impl RowStream {
    /// Returns the blocks that hold `rows`, which follow the rows of the call before.
    pub fn take(&mut self, rows: Range<u64>) -> Result<Vec<RowBlock>> {
        let (mut taken, mut next_row) = (Vec::<RowBlock>::new(), rows.start);
        while next_row < rows.end {
            let block = self.next_with(next_row)?;
            next_row = block.rows().end;
            taken.push(block);
        }
        self.last = taken.last().filter(|_| next_row > rows.end).cloned();
        if self.end == Some(rows.end) {
            let all = self.blocks.by_ref().try_fold(next_row, |all, block| block.map(|it| all.max(it.rows().end)));
            match all.map_err(|error| error.in_file(self.input.name()))? {
                all if all != rows.end => return Err(self.miscounted(all)),
                _ => {}
            }
        }
        Ok(taken)
    }

    /// Returns blocks with just the ascending rows `wanted`. None of them comes before a row of the call before.
    pub fn take_only(&mut self, mut wanted: &[u64], context: &Context) -> Result<Vec<RowBlock>> {
        let mut taken = Vec::new();
        while let Some(&next_row) = wanted.first() {
            context.check_interrupt()?;
            let block = self.next_with(next_row)?;
            let (own, rest) = wanted.split_at(wanted.partition_point(|&row| row < block.rows().end));
            (wanted, self.last) = (rest, Some(block.clone()));
            taken.push(block.select(own)?);
        }
        Ok(taken)
    }

    /// Returns the next block that has `row`.
    fn next_with(&mut self, row: u64) -> Result<RowBlock> {
        loop {
            let next = self.last.take().map(Ok).or_else(|| self.blocks.next()).transpose();
            match next.map_err(|error| error.in_file(self.input.name()))? {
                Some(block) if block.rows().is_empty() || block.rows().end <= row => {}
                Some(block) if block.rows().start <= row => return Ok(block),
                _ => return Err(self.miscounted(row)),
            }
        }
    }

    fn miscounted(&self, rows: u64) -> Error {
        if self.input.size().is_none() {
            return Error::invalid("it ends before a row that was asked for").in_file(self.input.name());
        }
        self.input.check_rows(rows).err().unwrap_or_else(|| Error::file_changed().in_file(self.input.name()))
    }
}
