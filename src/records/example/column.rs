//! Builds one column of a batch.

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::Kind;
use super::canonical::take_item;
use super::cells::{Cells, Groups};
use super::convert::Fault;
use super::grid::{FeatureRanges, Group};
use super::spec::Shape;
use super::views::Backing;
use crate::base::error::Result;

/// A column builder. Rows that lack the feature cost nothing until a later row has it, or the batch ends.
pub(super) struct Column {
    pub cells: Cells,
    /// For a feature list, this says which cells are the steps of which row.
    rows: Option<Box<Groups>>,
    /// The number of values is bounded, because a null step of two bytes takes the room of a whole Array.
    pub max_values: usize,
}

impl Column {
    pub fn new(shape: &Shape, kind: Option<Kind>, rows: usize) -> Self {
        Self {
            cells: Cells::new(shape, kind, rows),
            rows: shape.steps.map(|steps| Box::new(Groups::new(steps, rows))),
            max_values: usize::MAX,
        }
    }

    #[inline(always)]
    pub fn push_feature(&mut self, row: usize, feature: &[u8], backing: &Backing) -> Result<(), Fault> {
        if self.cells.groups.len != row {
            if self.cells.groups.len > row {
                return Err(Fault::Irregular);
            }
            self.cells.resize(row);
        }
        self.cells.push(feature, backing)
    }

    /// Adds rows from `first_row` on, and returns how many had the feature.
    pub fn push_group(
        &mut self,
        first_row: usize,
        ranges: &FeatureRanges,
        rows: usize,
        backing: &Backing,
    ) -> Option<usize> {
        if self.cells.groups.len != first_row {
            self.cells.resize(first_row);
        }
        if !self.cells.push_scalars(Group { ranges, rows, whole: backing.bytes }) {
            for (row, feature) in ranges.features(backing.bytes) {
                self.push_feature(first_row + row, feature, backing).ok()?;
            }
        }
        Some(ranges.present.count_ones() as usize)
    }

    #[inline(never)]
    pub fn push_steps(&mut self, row: usize, mut steps: &[u8], backing: &Backing) -> Result<(), Fault> {
        let Some(rows) = self.rows.as_deref_mut().filter(|rows| rows.len <= row) else {
            return Err(Fault::Irregular);
        };
        if rows.len < row {
            rows.resize(row);
            self.cells.resize(rows.items());
        }
        while !self.cells.push_short_steps(&mut steps) {
            self.cells.push(take_item(&mut steps).ok_or(Fault::Irregular)?, backing)?;
            if self.cells.values.len() > self.max_values {
                return Err(Fault::Expansion);
            }
        }
        rows.close(self.cells.groups.len).map_err(Fault::Steps)
    }

    /// Cuts rows off, with whatever a failed push left, or adds null ones.
    pub fn resize(&mut self, len: usize) {
        let cells = match &mut self.rows {
            None => len,
            Some(rows) => {
                self.cells.resize(rows.items());
                rows.resize(len);
                rows.items()
            }
        };
        self.cells.resize(cells.min(self.cells.groups.len));
        self.cells.resize(cells);
    }

    pub fn finish(self, shape: &Shape, data_type: &DataType) -> Result<ArrayRef> {
        let cells = self.cells.finish(shape)?;
        match self.rows {
            Some(rows) => rows.finish(data_type, cells),
            None => Ok(cells),
        }
    }
}
