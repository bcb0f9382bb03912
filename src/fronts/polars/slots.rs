//! The batches of a scan in a number of slots that is known before anything is read.
//!
//! A slot has the same rows whenever and in whatever order it is asked for, so a frame can be run
//! twice, or twice at once. Asked for in about their order, slots cost one pass over the input for each choice of columns.

use std::collections::BTreeMap;
use std::sync::Mutex;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::base::error::Result;
use crate::base::sync::lock;
use crate::columns::arrays::logical_bytes;
use crate::jobs::scan::{Plan, ReadMode, Scan, ScanReader};

const LEAST_SLOT_BYTES: u64 = 16 << 20;
/// A batch of a few small columns counts as this large, or a query that stops early would read far for its first slot.
const LEAST_BATCH_BYTES: usize = 1 << 20;
/// A table is expected to be this many times larger than its input.
const EXPANSION: u64 = 8;
/// Polars plans slowly with many more inputs.
const MAX_EVEN_SLOTS: u64 = 900;
/// These slots serve a table that is larger still. Each is a tenth larger than the one before.
const GROWING_SLOTS: usize = 100;
/// A run keeps a slot that it passes only if that is fewer than this many before the one that is asked for.
const WINDOW: usize = 256;
/// Runs that stopped early never say so, and the oldest are dropped.
const MAX_RUNS: usize = 8;
const READ_AHEAD: usize = 16 << 20;

pub(super) struct Slots {
    plan: Plan,
    even_slots: usize,
    slot_bytes: u64,
    runs: Mutex<Vec<Run>>,
}

/// One pass over the input.
struct Run {
    columns: Vec<String>,
    reader: ScanReader,
    next_slot: usize,
    /// These slots were passed on the way to a later one.
    waiting: BTreeMap<usize, Vec<RecordBatch>>,
}

impl Slots {
    pub fn new(mut scan: Scan) -> Result<Self> {
        // Polars has no use for a batch size, and small batches would use up the slots.
        scan.rows.size = Default::default();
        let plan = scan.for_polars().start().plan_from_sample()?;
        let input_bytes = plan.inputs.iter().map(|input| input.size()).sum::<Option<u64>>();
        let expected = input_bytes.map_or(MAX_EVEN_SLOTS * LEAST_SLOT_BYTES, |bytes| bytes.saturating_mul(EXPANSION));
        Ok(Self {
            plan,
            even_slots: expected.div_ceil(LEAST_SLOT_BYTES).min(MAX_EVEN_SLOTS) as usize,
            slot_bytes: LEAST_SLOT_BYTES.max(expected / MAX_EVEN_SLOTS),
            runs: Mutex::default(),
        })
    }

    pub fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    pub fn count(&self) -> usize {
        self.even_slots + GROWING_SLOTS
    }

    /// Returns the size of a slot. The last slot takes all that is left.
    fn bytes_of(&self, slot: usize) -> usize {
        if slot + 1 == self.count() {
            return usize::MAX;
        }
        (self.slot_bytes as f64 * 1.1_f64.powi(slot.saturating_sub(self.even_slots) as i32)) as usize
    }

    /// Returns some columns of the rows of these slots.
    pub fn take(&self, slots: &[usize], columns: &[String]) -> Result<Vec<RecordBatch>> {
        // The in-memory engine asks for all at once, and must take no lock: while its thread runs a filter of the scan,
        // that thread may take over the other side of a join, which would wait for the same lock.
        if slots.iter().copied().eq(0..self.count()) {
            return self.reader(columns, ReadMode::Collect)?.batches.collect();
        }
        Ok(slots.iter().map(|&slot| self.take_one(slot, columns)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn reader(&self, columns: &[String], mode: ReadMode) -> Result<ScanReader> {
        let is_all = self.schema().fields().iter().map(|field| field.name()).eq(columns);
        let plan = if is_all { self.plan.clone() } else { self.plan.clone().with_columns(columns)? };
        plan.reader(mode, &plan.context()?)
    }

    fn take_one(&self, slot: usize, columns: &[String]) -> Result<Vec<RecordBatch>> {
        let mut runs = lock(&self.runs);
        let has_it = |run: &Run| run.columns == columns && (run.waiting.contains_key(&slot) || run.next_slot <= slot);
        let nearest = (0..runs.len()).filter(|&index| has_it(&runs[index])).max_by_key(|&index| runs[index].next_slot);
        let mut run = match nearest {
            Some(index) => runs.remove(index),
            None => {
                let reader = self.reader(columns, ReadMode::Ahead(READ_AHEAD))?;
                Run { columns: columns.to_vec(), reader, next_slot: 0, waiting: BTreeMap::new() }
            }
        };
        // An error drops the run, so that no later slot can pass for the end of the data.
        while run.next_slot <= slot {
            let (mut batches, mut bytes) = (Vec::new(), 0);
            while bytes < self.bytes_of(run.next_slot) {
                let Some(batch) = run.reader.batches.next() else { break };
                let batch = batch?;
                bytes += logical_bytes(&batch).max(LEAST_BATCH_BYTES);
                batches.push(batch);
            }
            if run.next_slot + WINDOW > slot {
                run.waiting.insert(run.next_slot, batches);
            }
            run.next_slot += 1;
        }
        let batches = run.waiting.remove(&slot).unwrap_or_default();
        if run.next_slot < self.count() || !run.waiting.is_empty() {
            runs.push(run);
        }
        if runs.len() > MAX_RUNS {
            runs.remove(0);
        }
        Ok(batches)
    }
}
