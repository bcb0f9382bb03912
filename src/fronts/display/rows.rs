//! Shows rows as a table or, where that would not fit, one below the other.

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use indicatif::HumanBytes;

use super::text::Table;
use crate::columns::dtype;
use crate::columns::media::Media;
use crate::columns::show::{BRIEF, Detail};
use crate::numpy::serialized::ArrayType;

const IN_TABLE: Detail = Detail { describe, ..BRIEF };
/// This is more than a line holds, so the width of the terminal makes the cut.
pub(super) const ON_A_LINE: Detail =
    Detail { items: 48, nested_items: 3, characters: 200, bytes: 48, has_field_names: true, describe };
const ALL: usize = usize::MAX;
const FULL: Detail =
    Detail { items: ALL, nested_items: ALL, characters: ALL, bytes: ALL, has_field_names: true, describe: |_| None };

pub(crate) struct Layout {
    /// This is the width of the terminal, if there is one.
    pub width: Option<usize>,
    pub is_vertical: bool,
    pub is_full: bool,
    /// The first row has this number. A negative one counts from the end.
    pub first_row: i64,
}

fn describe(value: &[u8]) -> Option<String> {
    let content = match Media::of(value) {
        Some(media) => match imagesize::blob_size(value) {
            Ok(size) => format!("{} {}×{}", media.name(), size.width, size.height),
            Err(_) => media.name().into(),
        },
        None => return ArrayType::of(value).map(|array| array.to_string()),
    };
    Some(format!("{content}, {}", HumanBytes(value.len() as u64)))
}

pub(crate) fn show(schema: &Schema, batches: &[RecordBatch], layout: &Layout) -> String {
    let rows = || batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
    let cells = |(batch, row): (&RecordBatch, usize), detail: Detail| {
        let detail = if layout.is_full { FULL } else { detail };
        Vec::from_iter(batch.columns().iter().map(|column| detail.show_cell(column, row)))
    };
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let types: Vec<_> = schema.fields().iter().map(|field| dtype::name_of(field)).collect();
    if !layout.is_vertical {
        let table =
            Table::new([names.clone(), types.clone()].into_iter().chain(rows().map(|row| cells(row, IN_TABLE))));
        // With no terminal, one long value would pad every other line to its length.
        if table.width() <= layout.width.unwrap_or(if layout.is_full { 200 } else { usize::MAX }) {
            return table.render();
        }
    }

    let mut records: Vec<_> = rows().map(|row| cells(row, ON_A_LINE)).collect();
    let has_rows = !records.is_empty();
    if !has_rows {
        records.push(vec![String::new(); names.len()]);
    }
    let width = layout.width.filter(|_| !layout.is_full);
    let record = |(values, number): (Vec<String>, i64)| {
        let lines =
            names.iter().zip(&types).zip(values).map(|((name, dtype), value)| vec![name.clone(), dtype.clone(), value]);
        let steps = [(1, 24), (2, 40), (1, 13), (2, 24), (0, 12), (1, 4), (2, 4), (0, 4)];
        let heading = if has_rows { format!("row {number}") } else { "no rows".into() };
        format!("── {heading}\n{}", Table::new(lines).narrowed(width, &steps).render())
    };
    records.into_iter().zip(layout.first_row..).map(record).collect::<Vec<_>>().join("\n\n")
}
