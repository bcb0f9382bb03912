//! Cuts a plan into splits. Public plans, `shard`, Ray and resumable conversions all divide their work here.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Plan, ReadMode, ScanReader};
use crate::base::checks::crc32c;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::rng::Rng;
use crate::interface::row_index::{Effort, IndexRequest};
use crate::io::input::{Input, Position, Span};
use crate::io::storage;

/// A cut moves to the edge of a file if that changes a share by no more than one part in this many.
const EDGE_TOLERANCE: u64 = 32;
/// The marks of plans start here, above the size of any file. A double still holds them, for JSON's sake.
const LEAST_MARK: u64 = 1 << 52;

/// Consecutive rows of a [`Plan`], which can be read apart from all others.
///
/// It is small, and any plan but the one that made it refuses it. It has nothing to do with the splits of a
/// dataset, such as `train`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    start: Cut,
    end: Cut,
    /// This is counted only as far as a row index or a row limit needs it.
    rows_before: u64,
    num_rows: Option<u64>,
    stored_bytes: u64,
}

/// A place between two rows of a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Cut {
    input: usize,
    /// This is the number of the row that follows, or `None` for a cut before the input.
    row: Option<u64>,
    /// This is the offset of that row, if the format can tell.
    offset: Option<u64>,
    /// About this many stored bytes of the input come before the cut.
    bytes_before: u64,
}

/// The rule for where a plan may be cut.
#[derive(Clone, Copy, PartialEq)]
enum Cuts {
    /// Any file is cut, even if both sides must then read it from its start.
    Anywhere,
    /// Only a file of more than so many bytes is cut, and only if a read can start in its middle.
    WhereCheap(u64),
}

impl Cut {
    fn before(input: usize) -> Self {
        Self { input, row: None, offset: None, bytes_before: 0 }
    }
}

impl Split {
    /// Returns its count of rows, if headers, footers, indexes or the dataset's description state it.
    pub fn num_rows(&self) -> Option<u64> {
        self.num_rows
    }

    /// Returns about how many bytes it takes in its files, for a scheduler to weigh it by.
    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    /// Returns what it has of these rows of an input.
    pub(super) fn narrow_rows(&self, input: usize, rows: Range<u64>) -> Range<u64> {
        let at = |cut: Cut| match cut.input.cmp(&input) {
            Ordering::Less => rows.start,
            Ordering::Equal => cut.row.unwrap_or(0).clamp(rows.start, rows.end),
            Ordering::Greater => rows.end,
        };
        at(self.start)..at(self.end)
    }

    fn inputs(&self) -> Range<usize> {
        self.start.input..self.end.input.saturating_add(self.end.row.is_some().into())
    }
}

impl Plan {
    /// Divides the rows into at most `count` splits that are about equal in stored bytes.
    ///
    /// A file is cut only where a read can start in its middle, so a compressed file stays in one split. To find
    /// such places, this may pass over the record headers of a local file that has no index. If the scan has a row
    /// index or a row limit, the rows before each split are counted too.
    ///
    /// # Errors
    ///
    /// Fails if a file that it must look into has changed, is damaged or cannot be read.
    pub fn splits(&self, count: usize) -> Result<Vec<Split>> {
        let mut splits = self.divide(if self.filtered_limit.is_some() { 1 } else { count }, 0, &self.context()?)?;
        splits.iter_mut().for_each(|split| split.start.bytes_before = self.mark());
        Ok(splits)
    }

    /// Reads one split. The reader does all its work on the thread that advances it, and starts no other.
    ///
    /// # Errors
    ///
    /// Fails if the split is of a plan with other files, rows or limits. Damage, a file that has changed since it was
    /// planned, and a row that does not fit the schema are errors of the batch that reaches them.
    pub fn read(&self, split: &Split) -> Result<ScanReader> {
        if split.start.bytes_before >= LEAST_MARK && split.start.bytes_before != self.mark() {
            return Err(other_plan());
        }
        self.of_split(split)?.reader(ReadMode::Inline, &self.context()?)
    }

    /// Returns a digest of all that the splits depend on, which columns and predicates do not change.
    ///
    /// A split stores it in the `bytes_before` of its start, which nothing reads once the split is made. A new field
    /// would make the splits of earlier releases unreadable in formats that do not describe themselves, such as bincode.
    fn mark(&self) -> u64 {
        let of_input = |input: &Input| {
            let rows = input.wanted_rows(None);
            [crc32c(input.name().as_bytes()).into(), input.size().unwrap_or(0), rows.start, rows.end]
        };
        let of_all = || Rng::new(&Vec::from_iter(self.inputs.iter().flat_map(of_input))).at(0) as u32;
        let [n_rows, limit] = [self.rows.n_rows, self.filtered_limit].map(|rows| rows.map_or(u64::MAX, |it| it as u64));
        let has_row_index = self.virtual_columns.row_index.is_some();
        let keys = [(*self.inputs_digest.get_or_init(of_all)).into(), n_rows, limit, has_row_index.into()];
        LEAST_MARK + Rng::new(&keys).at(0) % LEAST_MARK
    }

    /// Divides the plan into at most `count` splits. No file of up to `least_bytes` is cut.
    pub(crate) fn divide(&self, count: usize, least_bytes: u64, context: &Context) -> Result<Vec<Split>> {
        let (Some(mut sizes), count) = (self.sizes(), count.max(1)) else { return Ok(vec![self.undivided()]) };
        // A file that the predicates leave out takes no work, and must not be looked into.
        (!&self.prune()?.1).set_indices().for_each(|number| sizes[number] = 0);
        // More splits than that would be empty.
        let total: u64 = sizes.iter().sum();
        let count = count.min(sizes.len().max((total / least_bytes.max(1 << 10)) as usize)).max(1);
        let least_bytes = least_bytes.max(total / count as u64);
        let edges: Vec<_> = (0..=count).map(|number| edge(&sizes, number, count)).collect();
        let mut cuts = self.cuts(&edges, &sizes, Cuts::WhereCheap(least_bytes), context)?;
        if count >= sizes.len() && cuts.iter().all(|cut| cut.row.is_none()) {
            cuts = (0..=sizes.len()).map(Cut::before).collect();
        }
        cuts.dedup_by_key(|cut| (cut.input, cut.row));
        let mut splits: Vec<_> = cuts.windows(2).map(|pair| self.between(pair[0], pair[1])).collect();
        let stated = if self.predicates.is_empty() { self.stated_rows(context)? } else { vec![None; sizes.len()] };
        for split in &mut splits {
            let inputs = self.of_split(split)?.inputs;
            split.num_rows = inputs.iter().zip(&stated[split.inputs()]).map(|(input, &all)| rows_in(input, all)).sum();
        }
        let mut splits = self.count_rows_before(splits, context)?;
        if !self.predicates.is_empty() {
            splits.iter_mut().for_each(|split| split.num_rows = None);
        }
        Ok(splits)
    }

    /// Makes one split of all rows, without a look at any file.
    pub(crate) fn undivided(&self) -> Split {
        self.between(Cut::before(0), Cut::before(self.inputs.len()))
    }

    /// Makes a split of each input.
    pub(crate) fn split_by_input(&self, context: &Context) -> Result<Vec<Split>> {
        let splits = (0..self.inputs.len()).map(|input| self.between(Cut::before(input), Cut::before(input + 1)));
        self.count_rows_before(splits.collect(), context)
    }

    /// Returns share `index` of `count`. Each of its edges depends only on its number, so neighbours agree on it.
    pub(super) fn share(&self, index: usize, count: usize, context: &Context) -> Result<Split> {
        let refuse = |message: &str| Error::invalid(message).with_hint(hint::check("shard"));
        check_shard(index, count)?;
        if self.virtual_columns.row_index.is_some() {
            return Err(refuse("a shard does not know how many rows come before it, so it has no row index"));
        }
        let sizes = self.sizes().ok_or_else(|| refuse("a stream cannot be shared out"))?;
        let edges = [index, index + 1].map(|number| edge(&sizes, number, count));
        let cuts = self.cuts(&edges, &sizes, Cuts::Anywhere, context)?;
        Ok(self.between(cuts[0], cuts[1]))
    }

    /// Returns the plan that reads just one split.
    pub(crate) fn of_split(&self, split: &Split) -> Result<Self> {
        let (Split { start, end, rows_before, .. }, range) = (split, split.inputs());
        self.inputs.get(range.clone()).ok_or_else(other_plan)?;
        let mut plan = self.of_inputs(range.clone());
        for (number, input) in range.zip(Arc::make_mut(&mut plan.inputs)) {
            let [from, to] = [start, end].map(|cut| (cut.input == number && cut.row.is_some()).then_some(cut));
            if from.is_none() && to.is_none() {
                continue;
            }
            // The last split reads to the end of a file, so that it sees what is wrong there.
            let (all, known) = (input.wanted_rows(None), input.span.as_ref().and_then(|span| span.bytes.clone()));
            let rows = from.and_then(|cut| cut.row).unwrap_or(all.start)..to.and_then(|cut| cut.row).unwrap_or(all.end);
            let all_bytes = known.unwrap_or(0..u64::MAX);
            let offsets = [(from, all_bytes.start), (to, all_bytes.end)]
                .map(|(cut, edge)| cut.map_or(Some(edge), |cut| cut.offset));
            let bytes = offsets[0].zip(offsets[1]).map(|(start, end)| start..end);
            (input.span, input.expected_rows) = (Some(Span { rows, bytes, ..Span::default() }), None);
        }
        plan.rows.n_rows = plan.rows.n_rows.map(|rows| rows.saturating_sub(*rows_before as usize));
        if let Some((_, offset)) = &mut plan.virtual_columns.row_index {
            let moved = u32::try_from(*rows_before).ok().and_then(|before| offset.checked_add(before));
            *offset = moved.ok_or_else(|| Error::unsupported("the row index does not fit UInt32"))?;
        }
        Ok(plan)
    }

    fn count_split(&self, split: &Split, context: &Context) -> Result<u64> {
        let mut alone = self.of_split(split)?;
        (alone.rows.n_rows, alone.predicates) = (None, Vec::new());
        alone.num_rows(context)
    }

    /// Returns the stored bytes of each input, unless one is a stream.
    fn sizes(&self) -> Option<Vec<u64>> {
        self.inputs.iter().map(bytes_to_read).collect()
    }

    /// Returns the rows of each whole input, where something states them.
    fn stated_rows(&self, context: &Context) -> Result<Vec<Option<u64>>> {
        let stated = |&number: &usize, context: &Context| match self.inputs[number].expected_rows {
            Some(rows) => Ok(Some(rows)),
            None => Ok(self.index(number, &IndexRequest::new(Effort::Stated, context))?.map(|index| index.rows)),
        };
        storage::for_each(&Vec::from_iter(0..self.inputs.len()), self.is_remote(), context, stated)
    }

    fn between(&self, start: Cut, end: Cut) -> Split {
        let whole_inputs: u64 = self.inputs[start.input..end.input].iter().filter_map(bytes_to_read).sum();
        let stored_bytes = (whole_inputs + end.bytes_before).saturating_sub(start.bytes_before);
        Split { start, end, rows_before: 0, num_rows: None, stored_bytes }
    }

    /// Turns ascending edges, each an input and a byte in it, into cuts between rows.
    fn cuts(&self, edges: &[(usize, u64)], sizes: &[u64], allowed: Cuts, context: &Context) -> Result<Vec<Cut>> {
        let mut cuts = Vec::new();
        for group in edges.chunk_by(|a, b| a.0 == b.0 && a.1 > 0) {
            let (input, bytes) = (group[0].0, Vec::from_iter(group.iter().map(|&(_, byte)| byte)));
            if bytes == [0] {
                cuts.push(Cut::before(input));
                continue;
            }
            let inside = self.cuts_inside(input, &bytes, sizes[input], allowed, context);
            match inside.map_err(|error| error.in_file(self.inputs[input].name()))? {
                Some(inside) => cuts.extend(inside),
                None => {
                    cuts.extend(bytes.iter().map(|&byte| Cut::before(input + usize::from(byte > sizes[input] / 2))))
                }
            }
        }
        Ok(cuts)
    }

    /// Cuts one input of `size` bytes near each of `bytes`, if that is allowed.
    fn cuts_inside(
        &self,
        number: usize,
        bytes: &[u64],
        size: u64,
        allowed: Cuts,
        context: &Context,
    ) -> Result<Option<Vec<Cut>>> {
        let input = &self.inputs[number];
        if matches!(allowed, Cuts::WhereCheap(least_bytes) if size <= least_bytes) {
            return Ok(None);
        }
        let mut index = self.index(number, &IndexRequest::new(Effort::Stated, context))?;
        let stated = index.as_ref().map(|index| index.rows);
        // Without an index file, finding a record in a store means downloading all that comes before it.
        if index.is_none() && input.span.is_none() && (allowed == Cuts::Anywhere || !input.is_remote()) {
            let until = Position { byte: bytes[bytes.len() - 1], ..Position::END };
            index = self.index(number, &IndexRequest { until, ..IndexRequest::new(Effort::Locate, context) })?;
        }
        let at_offset = |&byte: &u64| {
            let at = index.as_ref().filter(|_| input.span.is_none())?.position_after(byte)?;
            Some(Cut { input: number, row: Some(at.row), offset: Some(at.byte), bytes_before: at.byte })
        };
        if let Some(cuts) = bytes.iter().map(at_offset).collect() {
            return Ok(Some(cuts));
        }
        if allowed != Cuts::Anywhere && stated.is_none() {
            return Ok(None);
        }
        let rows = rows_in(input, stated).map_or_else(|| self.count_wanted(number, context), Ok)?;
        let cut = |&byte: &u64| {
            let share = (u128::from(rows) * u128::from(byte) + u128::from(size / 2)) / u128::from(size);
            Cut {
                input: number,
                row: Some(input.wanted_rows(None).start + share as u64),
                offset: None,
                bytes_before: byte,
            }
        };
        Ok(Some(bytes.iter().map(cut).collect()))
    }

    /// Notes in each split how many rows come before it, as far as a row index or a row limit needs that.
    fn count_rows_before(&self, mut splits: Vec<Split>, context: &Context) -> Result<Vec<Split>> {
        let limit = self.rows.n_rows.map(|rows| rows as u64);
        let needed = limit.unwrap_or(if self.virtual_columns.row_index.is_some() { u64::MAX } else { 0 });
        let (mut before, last) = (0, splits.len().saturating_sub(1));
        for (number, split) in splits.iter_mut().enumerate() {
            if before < needed && number < last && split.num_rows.is_none() {
                split.num_rows = Some(self.count_split(split, context)?);
            }
            if let Some(left) = limit.map(|limit| limit - before) {
                split.num_rows = if left == 0 { Some(0) } else { split.num_rows.map(|rows| rows.min(left)) };
            }
            split.rows_before = before;
            before = needed.min(before.saturating_add(split.num_rows.unwrap_or(0)));
        }
        Ok(splits)
    }
}

fn other_plan() -> Error {
    Error::invalid("the split is of another plan").with_hint("ask this plan for its splits")
}

pub(super) fn check_shard(index: usize, count: usize) -> Result<()> {
    if index >= count {
        let error = Error::invalid(format!("there is no shard {index} of {count}, as they count from zero"));
        return Err(error.with_hint(hint::check("shard")));
    }
    Ok(())
}

/// Returns the rows that are read of an input, if its span or the count of `all` its rows tells.
fn rows_in(input: &Input, all: Option<u64>) -> Option<u64> {
    let rows = input.wanted_rows(None);
    let end = all.map_or(rows.end, |all| all.min(rows.end));
    (end != u64::MAX).then(|| end.saturating_sub(rows.start))
}

/// Returns the size of an input. For a span of one, that is the share of its rows.
fn bytes_to_read(input: &Input) -> Option<u64> {
    let size = input.size()?;
    Some(match &input.span {
        Some(Span { rows, of_rows: Some(all @ 1..), .. }) => {
            (u128::from(size) * u128::from(rows.end - rows.start)).div_ceil(u128::from(*all)) as u64
        }
        _ => size,
    })
}

/// Returns the input and the byte in it at which share `number` of `count` starts.
fn edge(sizes: &[u64], number: usize, count: usize) -> (usize, u64) {
    if number == count {
        return (sizes.len(), 0);
    }
    let total: u64 = sizes.iter().sum();
    let (mut byte, slack) =
        ((u128::from(total) * number as u128 / count as u128) as u64, total / count as u64 / EDGE_TOLERANCE);
    for (input, &size) in sizes.iter().enumerate() {
        if byte <= slack {
            return (input, 0);
        }
        if byte + slack < size {
            return (input, byte);
        }
        byte = byte.saturating_sub(size);
    }
    (sizes.len(), 0)
}
