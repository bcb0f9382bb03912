//! Escapes, cuts and aligns text for a terminal.

use console::{Alignment, measure_text_width, pad_str, truncate_str};

use crate::columns::text::is_hazard;

const GAP: usize = 2;

/// Spells out control characters, and those that reorder the text around them.
pub(crate) fn escape(text: &str) -> String {
    escape_with(text, |hazard| hazard.escape_default().to_string())
}

pub(crate) fn escape_with(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_hazard(letter) {
            safe.push_str(&spell(letter));
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// Spells a count, as in "1 file" and "12,000 rows".
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// Rows of escaped cells, and the width of each column.
pub(super) struct Table {
    rows: Vec<Vec<String>>,
    widths: Vec<usize>,
}

impl Table {
    pub fn new(rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(|cell| escape(cell)).collect()).collect();
        let width =
            |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max();
        Self { widths: (0..).map_while(width).collect(), rows }
    }

    pub fn width(&self) -> usize {
        self.widths.iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    }

    /// Narrows columns until the table fits. Each step names a column, and the least width that it may get.
    pub fn narrowed(mut self, width: Option<usize>, steps: &[(usize, usize)]) -> Self {
        for &(column, least) in steps {
            let excess = self.width().saturating_sub(width.unwrap_or(usize::MAX));
            if let Some(own) = self.widths.get_mut(column) {
                *own = own.saturating_sub(excess).max(least.min(*own));
            }
        }
        self
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.rows.iter().map(|row| {
            let fit = |(cell, &width): (&String, _)| {
                let cut = if measure_text_width(cell) > width { truncate_str(cell, width, "…") } else { cell.into() };
                pad_str(&cut, width + GAP, Alignment::Left, None).into_owned()
            };
            row.iter().zip(&self.widths).map(fit).collect::<String>().trim_end().to_owned()
        })
    }

    pub fn render(&self) -> String {
        Vec::from_iter(self.lines()).join("\n")
    }
}
