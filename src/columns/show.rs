//! Formats values briefly, for reports and `head`. An ellipsis marks every cut.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;

use super::text::is_text;

/// How much of a value is shown.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub items: usize,
    /// Several items at each of several levels would fill the screen, so nested ones have a bound of their own.
    pub nested_items: usize,
    pub characters: usize,
    pub bytes: usize,
    pub has_field_names: bool,
    /// This may say what some bytes are, which is shown in their place.
    pub describe: fn(&[u8]) -> Option<String>,
}

pub(crate) const BRIEF: Detail =
    Detail { items: 4, nested_items: 1, characters: 32, bytes: 8, has_field_names: false, describe: |_| None };

pub(crate) fn show_bytes(bytes: &[u8]) -> String {
    BRIEF.show_bytes(bytes)
}

pub(crate) fn show_text(text: &str) -> String {
    BRIEF.show_text(text)
}

pub(crate) fn show_list(items: impl Iterator<Item = String>) -> String {
    bracket(items, BRIEF.items)
}

pub(crate) fn show_cell(array: &dyn Array, row: usize) -> String {
    BRIEF.show_cell(array, row)
}

fn bracket(mut items: impl Iterator<Item = String>, most: usize) -> String {
    let mut shown: Vec<_> = items.by_ref().take(most).collect();
    shown.extend(items.next().map(|_| "…".into()));
    format!("[{}]", shown.join(", "))
}

/// Says whether a character is shown as it is. Rust's `Debug` also escapes vowel signs, accents and the joiners of emoji.
fn is_part_of_writing(letter: char) -> bool {
    // After another character, it escapes only what is invisible.
    let is_visible = || String::from_iter(['a', letter]).escape_debug().count() == 2;
    let is_joiner_or_space =
        matches!(letter, '\u{200c}' | '\u{200d}' | '\u{e0020}'..='\u{e007f}' | '\u{a0}' | '\u{3000}');
    letter == '\'' || is_joiner_or_space || (!letter.is_ascii() && is_visible())
}

impl Detail {
    fn show_bytes(&self, bytes: &[u8]) -> String {
        if let Some(description) = (self.describe)(bytes) {
            return format!("<{description}>");
        }
        if is_text(bytes)
            && let Ok(text) = str::from_utf8(bytes)
        {
            return self.show_text(text);
        }
        let start = &bytes[..bytes.len().min(self.bytes)];
        format!("b\"{}\"{}", start.escape_ascii(), if start.len() < bytes.len() { "…" } else { "" })
    }

    pub fn show_text(&self, text: &str) -> String {
        let (mut letters, mut shown) = (text.chars(), String::from('"'));
        for letter in letters.by_ref().take(self.characters) {
            if is_part_of_writing(letter) { shown.push(letter) } else { shown.extend(letter.escape_debug()) }
        }
        shown + if letters.next().is_some() { "\"…" } else { "\"" }
    }

    pub fn show_cell(&self, array: &dyn Array, row: usize) -> String {
        let list = |items: &dyn Array| {
            let most = if items.data_type().is_nested() { self.nested_items } else { self.items };
            // The item after the last only marks the cut, so it is not spelled.
            bracket(
                (0..items.len()).map(|item| if item < most { self.show_cell(items, item) } else { String::new() }),
                most,
            )
        };
        match array.data_type() {
            DataType::Null => "null".into(),
            _ if array.is_null(row) => "null".into(),
            DataType::Utf8 => self.show_text(array.as_string::<i32>().value(row)),
            DataType::LargeUtf8 => self.show_text(array.as_string::<i64>().value(row)),
            DataType::Utf8View => self.show_text(array.as_string_view().value(row)),
            DataType::Binary => self.show_bytes(array.as_binary::<i32>().value(row)),
            DataType::LargeBinary => self.show_bytes(array.as_binary::<i64>().value(row)),
            DataType::BinaryView => self.show_bytes(array.as_binary_view().value(row)),
            DataType::List(_) => list(&array.as_list::<i32>().value(row)),
            DataType::LargeList(_) => list(&array.as_list::<i64>().value(row)),
            DataType::FixedSizeList(..) => list(&array.as_fixed_size_list().value(row)),
            DataType::Struct(fields) => {
                let show = |(field, column): (&arrow_schema::FieldRef, _)| match self.show_cell(column, row) {
                    value if self.has_field_names => format!("{}: {value}", field.name()),
                    value => value,
                };
                let columns = array.as_struct().columns().iter().map(AsRef::as_ref);
                format!("{{{}}}", fields.iter().zip(columns).map(show).collect::<Vec<_>>().join(", "))
            }
            _ => array_value_to_string(array, row).unwrap_or_else(|error| error.to_string()),
        }
    }
}
