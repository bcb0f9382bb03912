//! Counts the rows of a plan, and finds where they lie.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::{hint, parallel};
use crate::interface::random::Purpose;
use crate::interface::request::ReadRequest;
use crate::interface::row_map::{LEAST_ROW_BYTES, RowMap};
use crate::io::input::{Input, Span};
use crate::jobs::scan::ScanPlan;

/// A training loop may open its files anew for each epoch, so the process keeps its latest maps of blocks.
static RECENT: Mutex<VecDeque<(String, Arc<[RowMap]>)>> = Mutex::new(VecDeque::new());
const RECENT_PLANS: usize = 4;

/// A plan with a map of each input. Pickles store this, so its serde names must stay.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mapped {
    pub plan: ScanPlan,
    /// The inputs past a row limit have none.
    pub(super) maps: Arc<[RowMap]>,
}

impl Mapped {
    /// Maps every row.
    pub fn for_dataset(plan: ScanPlan, context: &Context) -> Result<Self> {
        let maps = plan.maps(Purpose::Dataset, plan.rows.n_rows, |map| map, context)?;
        Ok(Self { plan, maps })
    }

    /// Maps blocks of rows, until the inputs have `n_rows`.
    pub(super) fn in_blocks(
        plan: ScanPlan,
        block_bytes: u64,
        n_rows: Option<usize>,
        context: &Context,
    ) -> Result<Self> {
        plan.check_numbered()?;
        let is_settled = plan.inputs.iter().all(|input| input.stamp().is_some() && !input.may_grow);
        let key =
            (&plan.format, &plan.options, &plan.inputs, &plan.layout.schema, &plan.rows.columns, block_bytes, n_rows);
        let key = is_settled.then(|| serde_json::to_string(&key).ok()).flatten();
        // A fork may have copied the lock while another thread held it, so nothing waits for it.
        let find =
            |key: &String| RECENT.try_lock().ok()?.iter().find(|(other, _)| other == key).map(|(_, maps)| maps.clone());
        if let Some(maps) = key.as_ref().and_then(find) {
            return Ok(Self { plan, maps });
        }
        let maps = plan.maps(Purpose::Epoch, n_rows, |map| map.into_blocks(block_bytes), context)?;
        if let (Some(key), Ok(mut recent)) = (key, RECENT.try_lock()) {
            recent.truncate(RECENT_PLANS - 1);
            recent.push_front((key, Arc::clone(&maps)));
        }
        Ok(Self { plan, maps })
    }

    /// Checks a plan that was deserialized.
    #[cfg(feature = "python")]
    pub fn check(&self) -> Result<()> {
        if self.maps.len() > self.plan.inputs.len() {
            return Err(Error::invalid("the plan is damaged"));
        }
        self.maps.iter().try_for_each(RowMap::check)
    }

    /// Returns the rows that the plan's spans select of each input.
    pub(super) fn spans(&self) -> impl Iterator<Item = Range<u64>> {
        self.plan.inputs.iter().zip(self.maps.iter()).map(|(input, map)| wanted_rows(input, map))
    }

    /// Keeps as many of these rows of each input as the plan's row limit allows.
    pub(super) fn limited(&self, spans: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
        let mut left = self.plan.rows.n_rows.map_or(u64::MAX, |rows| rows as u64);
        let limit = |rows: Range<u64>| {
            let len = rows.end.saturating_sub(rows.start).min(left);
            left -= len;
            rows.start..rows.start + len
        };
        spans.map(limit).collect()
    }
}

fn wanted_rows(input: &Input, map: &RowMap) -> Range<u64> {
    let wanted = input.wanted_rows(None);
    wanted.start.min(map.rows)..wanted.end.min(map.rows)
}

impl ScanPlan {
    /// Refuses a plan whose rows cannot be counted before they are read.
    fn check_numbered(&self) -> Result<()> {
        if let Some(stream) = self.inputs.iter().find(|input| input.size().is_none()) {
            let error = Error::invalid("a stream can be read only once, in order, so it cannot be counted or shuffled");
            return Err(error.in_file(stream.name()).with_hint("convert it to files first, which can shuffle it too"));
        }
        if !self.predicates.is_empty() {
            return Err(Error::invalid("rows have no numbers once a predicate leaves some out")
                .with_hint("convert the rows that pass to files first"));
        }
        if self.format_reader()?.skips_damage() {
            return Err(Error::invalid("rows have no numbers once some are skipped")
                .with_hint(format!("convert the intact rows to files first, and {}", hint::remove("on_corrupt"))));
        }
        Ok(())
    }

    fn maps(
        &self,
        purpose: Purpose,
        n_rows: Option<usize>,
        thin: impl Fn(RowMap) -> RowMap + Sync,
        context: &Context,
    ) -> Result<Arc<[RowMap]>> {
        self.check_numbered()?;
        context.suppress(&self.warned);
        let (_, projection) = self.projected()?;
        let map = |&number: &usize, context: &Context| {
            let request = ReadRequest::new(&self.layout, &projection, context);
            self.map(number, purpose, &request).map(&thin).map_err(|error| error.in_file(self.inputs[number].name()))
        };
        let threads = context.for_waiting(self.inputs.iter().any(Input::is_remote)).threads();
        let (numbers, mut maps, mut rows) = (Vec::from_iter(0..self.inputs.len()), Vec::new(), 0_u64);
        for numbers in numbers.chunks(if n_rows.is_some() { threads } else { usize::MAX }) {
            for map in parallel::map(numbers, threads, context, map)? {
                let wanted = wanted_rows(&self.inputs[maps.len()], &map);
                rows = rows
                    .checked_add(wanted.end - wanted.start)
                    .filter(|&rows| rows <= u64::MAX / LEAST_ROW_BYTES)
                    .ok_or_else(|| Error::unsupported("the files state more rows than can be numbered"))?;
                maps.push(map);
                if n_rows.is_some_and(|enough| rows >= enough as u64) {
                    return Ok(maps.into());
                }
            }
        }
        Ok(maps.into())
    }

    fn map(&self, number: usize, purpose: Purpose, request: &ReadRequest) -> Result<RowMap> {
        let (input, context) = (&self.inputs[number], request.context);
        let size: u64 = input.files().filter_map(Input::size).sum();
        match self.format_reader()?.map_rows(input, purpose, request)? {
            Some(map) if map.is_seekable => {
                input.check_rows(map.rows)?;
                let least = map.rows.saturating_mul(LEAST_ROW_BYTES).try_into().unwrap_or(usize::MAX);
                context.limits.check_expansion(least, size as usize, "numbering its rows").map(|()| map)
            }
            _ if purpose == Purpose::Dataset => Err(Error::unsupported(
                "its rows cannot be read one by one, as when a file is compressed or of a columnar format",
            )
            .with_hint("convert it to plain TFRecord, ArrayRecord, npy or stored npz, or shuffle it in batches")),
            Some(map) => Ok(map),
            None => {
                let count = || {
                    let mut whole = input.clone();
                    whole.span = input.span.as_ref().map(|span| Span { rows: 0..span.rows.end, ..Span::default() });
                    self.with_inputs([whole].into(), self.added.slice(&(number..number + 1))).count_input(0, context)
                };
                let rows = input.described_rows().map_or_else(count, Ok)?;
                let row_bytes = self.format_reader()?.row_bytes(input, context)?.unwrap_or(0);
                Ok(RowMap::streamed(rows, size.max(rows.saturating_mul(row_bytes))))
            }
        }
    }
}
