//! Cuts a plan into runs of rows, for processes that share the work.

use std::ops::Range;

use super::{Plan, Query};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::formats::registry;
use crate::io::input::{Input, Span};

/// A cut moves to the edge of a file if that changes a share by no more than one part in this many.
const SNAP: u64 = 32;

impl Plan {
    /// The same read of these parts alone.
    fn slice(&self, parts: Range<usize>) -> Self {
        Self {
            format: self.format.clone(),
            options: self.options.clone(),
            layout: self.layout.clone(),
            added: self.added.slice(&parts),
            rows: self.rows.clone(),
            warned: self.warned.clone(),
            parts: self.parts[parts].into(),
        }
    }

    /// Decodes no column.
    pub(super) fn count(&self, part: usize, context: &Context) -> Result<u64> {
        let mut alone = self.slice(part..part + 1);
        alone.rows.n_rows = None;
        let batches = alone.batches(&Query { columns: Some(Vec::new()), ..Query::default() }, context)?;
        batches.map(|next| Ok(next?.1.num_rows() as u64)).sum()
    }

    /// Run number `index` of `count`. Each edge depends only on its number, so neighbours agree on it.
    pub(super) fn shard(&self, index: usize, count: usize, context: &Context) -> Result<Self> {
        let refuse = |message: &str| Error::invalid(message).with_hint("check `shard`");
        if index >= count {
            return Err(refuse(&format!("there is no shard {index} of {count}, as they count from zero")));
        }
        if self.added.row_index.is_some() {
            return Err(refuse("a shard does not know how many rows come before it, so it has no row index"));
        }
        let sizes = self.parts.iter().map(bytes_to_read).collect::<Option<Vec<_>>>();
        let sizes = sizes.ok_or_else(|| refuse("a stream cannot be shared out"))?;
        let [(first, from), (last, to)] = [index, index + 1].map(|number| edge(&sizes, number, count));
        let mut plan = self.slice(first..last + usize::from(to > 0));
        let mut parts = plan.parts.to_vec();
        for (part, input) in (first..).zip(&mut parts) {
            let bytes = (if part == first { from } else { 0 })..(if part == last { to } else { sizes[part] });
            if bytes != (0..sizes[part]) {
                let span = self.span(part, bytes, sizes[part], context).map_err(|error| error.in_file(input.name()))?;
                (input.span, input.expected_rows) = (Some(span), None);
            }
        }
        plan.parts = parts.into();
        Ok(plan)
    }

    fn span(&self, part: usize, bytes: Range<u64>, size: u64, context: &Context) -> Result<Span> {
        let input = &self.parts[part];
        if input.span.is_none()
            && let Some(span) = registry::by_name(&self.format)?.span(input, bytes.clone(), &self.options, context)?
        {
            return Ok(span);
        }
        let sliced = input.span.as_ref().map(|span| span.rows.clone());
        let rows =
            u128::from(sliced.as_ref().map_or_else(|| self.count(part, context), |rows| Ok(rows.end - rows.start))?);
        let row = |byte: u64| ((rows * u128::from(byte) + u128::from(size / 2)) / u128::from(size)) as u64;
        if let Some(Range { start, .. }) = sliced {
            return Ok(Span { rows: start + row(bytes.start)..start + row(bytes.end), bytes: None, of_rows: None });
        }
        // The last run reads to the end, so that it sees what is wrong there.
        let is_last = bytes.end == size && u128::from(row(bytes.start)) < rows;
        Ok(Span { rows: row(bytes.start)..if is_last { u64::MAX } else { row(bytes.end) }, bytes: None, of_rows: None })
    }

    /// At most `count` runs of whole parts, about equal in bytes.
    #[cfg(feature = "python")]
    pub fn runs(&self, count: usize) -> Vec<Range<usize>> {
        let sizes: Vec<_> = self.parts.iter().map(|input| u128::from(input.size().unwrap_or(0).max(1))).collect();
        let (total, mut before) = (sizes.iter().sum::<u128>(), 0);
        let mut runs: Vec<(u128, Range<usize>)> = Vec::new();
        for (part, size) in sizes.into_iter().enumerate() {
            let owner = (2 * before + size) * count as u128 / (2 * total);
            match runs.last_mut().filter(|(last, _)| *last == owner && count < self.parts.len()) {
                Some((_, run)) => run.end += 1,
                None => runs.push((owner, part..part + 1)),
            }
            before += size;
        }
        runs.into_iter().map(|(_, run)| run).collect()
    }

    /// For each part, the rows before it, as far as a row index or a row limit needs them.
    pub fn rows_before(&self, context: &Context) -> Result<Vec<u64>> {
        let needed =
            self.rows.n_rows.map_or(if self.added.row_index.is_some() { u64::MAX } else { 0 }, |rows| rows as u64);
        let mut before = vec![0];
        for part in 1..self.parts.len() {
            let rows = if before[part - 1] < needed { self.count(part - 1, context)? } else { 0 };
            before.push(needed.min(before[part - 1] + rows));
        }
        Ok(before)
    }

    /// What the whole plan reads from these parts, after `before` rows.
    pub fn run(&self, parts: Range<usize>, before: u64) -> Result<Self> {
        let mut plan = self.slice(parts);
        plan.rows.n_rows = plan.rows.n_rows.map(|rows| rows.saturating_sub(before as usize));
        if let Some((_, offset)) = &mut plan.added.row_index {
            let moved = u32::try_from(before).ok().and_then(|before| offset.checked_add(before));
            *offset = moved.ok_or_else(|| Error::unsupported("the row index does not fit UInt32"))?;
        }
        Ok(plan)
    }
}

/// The size of an input; for a slice of one, the share of its rows.
fn bytes_to_read(input: &Input) -> Option<u64> {
    let size = input.size()?;
    Some(match &input.span {
        Some(Span { rows, of_rows: Some(all @ 1..), .. }) => {
            (u128::from(size) * u128::from(rows.end - rows.start)).div_ceil(u128::from(*all)) as u64
        }
        _ => size,
    })
}

/// Where run `number` of `count` starts: a part, and a byte in it.
fn edge(sizes: &[u64], number: usize, count: usize) -> (usize, u64) {
    let total: u64 = sizes.iter().sum();
    let (mut byte, slack) = ((u128::from(total) * number as u128 / count as u128) as u64, total / count as u64 / SNAP);
    for (part, &size) in sizes.iter().enumerate().filter(|_| number < count) {
        match byte {
            _ if byte <= slack => return (part, 0),
            _ if byte + slack < size => return (part, byte),
            _ => byte = byte.saturating_sub(size),
        }
    }
    (sizes.len(), 0)
}
