//! Turns records into batches, for a selection of columns.

use std::sync::atomic::Ordering;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;

use super::column::Column;
use super::convert::Fault;
use super::grid::Grid;
use super::infer::odd_record;
use super::normalize::{malformed, normalize};
use super::selection::{MISPLACED, Refusal, SKIPPED, Selected, Selection};
use super::spec::Count;
use super::values::Values;
use super::views::Backing;
use super::{RecordType, Section, canonical};
use crate::base::error::{Error, Place, Result};
use crate::base::hint::option;
use crate::columns::{dtype, structs};

/// Builds one batch.
pub(crate) struct Decoder<'s> {
    selection: &'s Selection,
    columns: Vec<Column>,
    rows: usize,
    input_bytes: usize,
    grid: Option<Grid>,
}

impl<'s> Decoder<'s> {
    /// Makes room for `rows` records of `input_bytes` in all.
    pub fn new(selection: &'s Selection, rows: usize, input_bytes: usize) -> Self {
        let column = |selected: &Selected| {
            let mut column = Column::new(&selected.shape, selected.spec.kind.as_ref().map(|(kind, _)| *kind), rows);
            let density = f32::from_bits(selected.density.load(Ordering::Relaxed)).min(1.0);
            column.cells.values.reserve(match (selected.shape.steps, selected.shape.values) {
                (None, Count::Exactly(count)) => rows * count,
                _ => (density * input_bytes as f32 * 1.125) as usize,
            });
            column.max_values = selection.context.limits.allowed_expansion(input_bytes) / selected.shape.value_bytes();
            column
        };
        let width = selection.columns.len();
        // A grid costs a little for each cell, also for the absent ones of sparse data.
        let is_dense = rows * width <= input_bytes / 4;
        let grid = selection.shortcuts.as_ref().filter(|_| is_dense).map(|shortcuts| Grid::new(width, shortcuts));
        Self { selection, columns: selection.columns.iter().map(column).collect(), rows: 0, input_bytes, grid }
    }

    /// Adds up to [`GROUP_ROWS`](super::GROUP_ROWS) records that lie in `backing`, or adds none and returns false. The
    /// caller then uses [`push`](Self::push), which handles every record and explains any fault.
    pub fn push_group<'a>(&mut self, records: impl Iterator<Item = &'a [u8]>, backing: &Backing) -> bool {
        if self.grid.is_none() || u32::try_from(backing.bytes.len()).is_err() {
            return false;
        }
        let pushed = self.try_push_group(records, backing);
        match pushed {
            Some(rows) => self.rows += rows,
            None => self.end_columns(),
        }
        pushed.is_some()
    }

    fn try_push_group<'a>(&mut self, records: impl Iterator<Item = &'a [u8]>, backing: &Backing) -> Option<usize> {
        let Selection { routes: [(keys, targets), _], shortcuts, asked, .. } = self.selection;
        let ignore_extra = self.selection.ignores_extra();
        let (grid, unread, mut rows) = (self.grid.as_mut()?, self.columns.len(), 0);
        let shortcuts = shortcuts.as_ref()?;
        let route = |key: &[u8]| match keys.get(key, backing.bytes).map(|number| targets[number]) {
            Some(MISPLACED) => None,
            Some(target) => Some(target.min(unread)),
            None => ignore_extra.then_some(unread),
        };
        grid.clear();
        for record in records {
            let [context, lists] = canonical::sections(record)?;
            if !lists.is_empty() && *asked != RecordType::Example {
                return None;
            }
            if !context.is_empty() {
                grid.place(rows, context, backing.bytes, shortcuts, &route)?;
            }
            rows += 1;
        }
        let found = self
            .columns
            .iter_mut()
            .zip(&grid.columns)
            .map(|(column, ranges)| column.push_group(self.rows, ranges, rows, backing));
        (found.sum::<Option<usize>>()? == grid.placed).then_some(rows)
    }

    /// Adds a row. After an error the earlier rows stand.
    #[inline]
    pub fn push(&mut self, record: &[u8], backing: &Backing, place: impl Fn() -> Place) -> Result<()> {
        if self.try_push(record, backing).is_err() {
            let place = place();
            self.push_normalized(record, &place).map_err(|error| error.at(place))?;
        }
        self.rows += 1;
        Ok(())
    }

    fn try_push<'a>(&mut self, record: &'a [u8], backing: &Backing) -> Result<(), Refusal<'a>> {
        let selection = self.selection;
        let [context, feature_lists] = canonical::sections(record).ok_or(Refusal::Irregular)?;
        self.push_section::<false>(context, backing)?;
        match selection.found {
            _ if feature_lists.is_empty() || selection.asked == RecordType::Example => Ok(()),
            RecordType::SequenceExample => self.push_section::<true>(feature_lists, backing),
            _ if selection.is_lenient => self.push_section::<true>(feature_lists, backing),
            _ => Err(Refusal::FeatureLists),
        }
    }

    #[inline(always)]
    fn push_section<'a, const STEPS: bool>(
        &mut self,
        mut entries: &'a [u8],
        backing: &Backing,
    ) -> Result<(), Refusal<'a>> {
        let section = Section::BOTH[usize::from(STEPS)];
        let (keys, targets) = &self.selection.routes[section as usize];
        let (columns, row) = (self.columns.as_mut_slice(), self.rows);
        while !entries.is_empty() {
            let (key, value) = canonical::take_entry(&mut entries).ok_or(Refusal::Irregular)?;
            let target = match keys.get(key, backing.bytes) {
                Some(number) => targets[number],
                // A feature with no kind holds nothing that could be lost.
                None if self.selection.ignores_extra() || (!STEPS && value.is_empty()) => continue,
                None => return Err(Refusal::Unexpected(section, key)),
            };
            let pushed = match columns.get_mut(target) {
                Some(column) if STEPS => column.push_steps(row, value, backing),
                Some(column) => column.push_feature(row, value, backing),
                None if target == SKIPPED => continue,
                None => return Err(Refusal::Unexpected(section, key)),
            };
            pushed.map_err(|fault| Refusal::Column(target, fault))?;
        }
        Ok(())
    }

    /// Normalizes a record and adds it. Only now does a refusal count, since a later duplicate key may replace a value
    /// that does not fit.
    #[cold]
    fn push_normalized(&mut self, record: &[u8], place: &Place) -> Result<()> {
        let selection = self.selection;
        let normalized =
            normalize(record, selection.asked, &selection.context.limits).ok_or_else(|| malformed(selection.found))?;
        if normalized.had_unknown_fields && selection.asked == RecordType::Auto {
            return Err(odd_record("unlike those sampled"));
        }
        let (record, backing) = (normalized.bytes.as_slice(), Backing::transient(&normalized.bytes));
        loop {
            self.end_columns();
            match self.try_push(record, &backing) {
                Ok(()) => return Ok(()),
                Err(Refusal::Column(index, Fault::Kind(kind))) => {
                    selection.columns[index].admit(kind, place).map_err(|error| selection.with_sample(error))?;
                    if !self.columns[index].cells.admit(kind) {
                        return Err(selection.explain(Refusal::Column(index, Fault::Kind(kind))));
                    }
                }
                Err(Refusal::Unexpected(section, key)) if selection.pass_over(section, key, place) => {}
                Err(refusal) => return Err(selection.explain(refusal)),
            }
        }
    }

    /// Makes every column as long as the batch.
    fn end_columns(&mut self) {
        for column in &mut self.columns {
            column.resize(self.rows);
        }
    }

    pub fn finish(mut self) -> Result<RecordBatch> {
        self.end_columns();
        let mut arrays = Vec::with_capacity(self.columns.len());
        let markers = self.columns.split_off(self.selection.widths.iter().sum());
        let mut marks = markers.iter().map(|marker| {
            let mut rows = marker.cells.kindless.clone();
            rows.sort_unstable();
            BooleanBuffer::collect_bool(self.rows, |row| rows.binary_search(&row).is_ok())
        });
        for (column, Selected { spec, shape, density, .. }) in self.columns.into_iter().zip(&self.selection.columns) {
            let values = &column.cells.values;
            density.store((values.len() as f32 / self.input_bytes.max(1) as f32).to_bits(), Ordering::Relaxed);
            if matches!(values, Values::Converted(values, _) if values.rounded()) {
                let leaf = dtype::name(shape.leaf.data_type());
                self.selection.context.warn(format!("values of {} were rounded to {leaf}", spec.label()));
            }
            let stored = column.finish(shape, spec.stored_field().data_type())?;
            arrays.push(spec.parse_arrays(stored, &self.selection.context.limits)?);
        }
        let (mut flat, fields) = (arrays.as_slice(), self.selection.schema.fields().iter().zip(&self.selection.widths));
        let arrays = fields.map(|(field, &width)| {
            structs::assemble_marked(field, flat.split_off(..width).unwrap_or_default(), &mut marks)
        });
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        for (field, array) in self.selection.schema.fields().iter().zip(&arrays) {
            if self.selection.required.contains(field.name()) && array.logical_null_count() > 0 {
                let error = Error::schema(format!(
                    "column {:?} is not nullable, but the record has no value for it",
                    field.name()
                ));
                return Err(error.with_hint(format!("make it nullable in {}", option("schema"))));
            }
        }
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        Ok(RecordBatch::try_new_with_options(self.selection.schema.clone(), arrays, &options)?)
    }
}
