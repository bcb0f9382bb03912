//! Sums up rows that are read together: each column, and some rows that are spread over all.

use arrow_array::{ArrayRef, RecordBatch};
use indicatif::HumanCount;
use serde_json::{Value, json};

use super::column::Column;
use super::pictures::Pictures;
use crate::base::error::Result;
use crate::base::rng::Rng;
use crate::columns::arrays::as_bytes;
use crate::columns::show::Detail;
use crate::columns::structs;
use crate::fronts::display::rows::ON_A_LINE;

/// So many rows give their pictures, and every fourth of them is shown whole.
const PICKED_ROWS: u64 = 12;
const WHOLE_EVERY: usize = 4;
const WHOLE: Detail = Detail { items: 100, nested_items: 8, characters: 20_000, ..ON_A_LINE };

pub(super) struct Table {
    rows: u64,
    /// The numbers of the rows that are picked, ascending.
    picked: Vec<u64>,
    columns: Vec<Column>,
    pictures: Pictures,
    records: Vec<Value>,
}

impl Table {
    pub fn new(expected_rows: u64, image_bytes: usize) -> Self {
        // A fixed step could meet the same class each time, so each row lies anywhere in its stretch.
        let (count, random) = (PICKED_ROWS.min(expected_rows), Rng::new(&[expected_rows]));
        let edge = |number: u64| (u128::from(expected_rows) * u128::from(number) / u128::from(count)) as u64;
        let picked = (0..count).map(|it| edge(it) + random.at(it) % (edge(it + 1) - edge(it))).collect();
        Self { rows: 0, picked, columns: Vec::new(), pictures: Pictures::new(image_bytes), records: Vec::new() }
    }

    pub fn image_bytes_left(&self) -> usize {
        self.pictures.bytes_left
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut flat = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            match structs::leaves(field) {
                Ok(leaves) => flat.extend(leaves.into_iter().zip(structs::split(array)?)),
                Err(_) => flat.push((field.as_ref().clone(), array.clone())),
            }
        }
        if self.columns.is_empty() {
            self.columns.extend(flat.iter().map(|(field, _)| Column::new(field)));
        }
        self.columns.iter_mut().zip(&flat).for_each(|(column, (_, array))| column.add(array));

        let rows = self.rows..self.rows + batch.num_rows() as u64;
        for (number, row) in self.picked.iter().enumerate().filter(|(_, row)| rows.contains(row)) {
            let at = (row - rows.start) as usize;
            let cells = Vec::from_iter(flat.iter().map(|(field, array)| (field.name().as_str(), array.slice(at, 1))));
            self.pictures.add(*row, &cells);
            if number % WHOLE_EVERY == 0 || self.picked.len() < WHOLE_EVERY {
                let cells = Vec::from_iter(cells.iter().map(|(name, cell)| (name, whole(cell))));
                self.records.push(json!({"row": HumanCount(*row).to_string(), "cells": cells}));
            }
        }
        self.rows = rows.end;
        Ok(())
    }

    pub fn view(self) -> Value {
        json!({
            "rows": crate::fronts::display::text::count(self.rows, "row"),
            "columns": Vec::from_iter(self.columns.into_iter().map(Column::view)),
            "galleries": self.pictures.view(),
            "records": self.records,
        })
    }
}

/// Text by itself keeps its lines, and needs no quotes.
fn whole(cell: &ArrayRef) -> String {
    let text = as_bytes(cell).ok().filter(|_| cell.data_type().is_string() && cell.is_valid(0));
    let Some(text) = text.as_ref().map(|bytes| String::from_utf8_lossy(bytes.value(0))) else {
        return WHOLE.show_cell(cell, 0);
    };
    console::truncate_str(&text, WHOLE.characters, "…").into_owned()
}
