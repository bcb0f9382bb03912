//! Formats values briefly, for reports and `head`. An ellipsis marks every cut.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;

use super::text::is_text;

const SHOWN_ITEMS: usize = 4;
const SHOWN_CHARACTERS: usize = 32;
const SHOWN_BYTES: usize = 8;

pub(crate) fn show_bytes(bytes: &[u8]) -> String {
    if is_text(bytes)
        && let Ok(text) = str::from_utf8(bytes)
    {
        return show_text(text);
    }
    let start = &bytes[..bytes.len().min(SHOWN_BYTES)];
    format!("b\"{}\"{}", start.escape_ascii(), if start.len() < bytes.len() { "…" } else { "" })
}

pub(crate) fn show_text(text: &str) -> String {
    let start: String = text.chars().take(SHOWN_CHARACTERS).collect();
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

pub(crate) fn show_list(items: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<_> = items.take(SHOWN_ITEMS + 1).collect();
    if let Some(last) = shown.get_mut(SHOWN_ITEMS) {
        *last = "…".into();
    }
    format!("[{}]", shown.join(", "))
}

pub(crate) fn show_cell(array: &dyn Array, row: usize) -> String {
    let list = |items: &dyn Array| match items.data_type() {
        // Four items at each of several levels would fill the screen.
        nested if nested.is_nested() && items.len() > 1 => format!("[{}, …]", show_cell(items, 0)),
        _ => show_list((0..items.len()).map(|item| show_cell(items, item))),
    };
    match array.data_type() {
        DataType::Null => "null".into(),
        _ if array.is_null(row) => "null".into(),
        DataType::Utf8 => show_text(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => show_text(array.as_string::<i64>().value(row)),
        DataType::Utf8View => show_text(array.as_string_view().value(row)),
        DataType::Binary => show_bytes(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => show_bytes(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => show_bytes(array.as_binary_view().value(row)),
        DataType::List(_) => list(&array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => list(&array.as_list::<i64>().value(row)),
        DataType::FixedSizeList(..) => list(&array.as_fixed_size_list().value(row)),
        DataType::Struct(_) => {
            let fields: Vec<_> = array.as_struct().columns().iter().map(|column| show_cell(column, row)).collect();
            format!("{{{}}}", fields.join(", "))
        }
        _ => array_value_to_string(array, row).unwrap_or_else(|error| error.to_string()),
    }
}
