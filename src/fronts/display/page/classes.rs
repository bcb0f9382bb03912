//! Counts each distinct value of a column, for as long as there are few.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_schema::DataType;
use foldhash::HashMap;
use foldhash::quality::FixedState;
use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::base::error::Result;
use crate::columns::show::{BRIEF, Detail, show_cell};

/// Up to so many classes are all shown. Text is counted further, to show its commonest values.
const ALL_SHOWN: usize = 100;
const MOST_TEXTS: usize = 1000;
const COMMONEST: usize = 10;
const LABEL: Detail = Detail { characters: 120, ..BRIEF };
const SHORT_LABEL_BYTES: usize = 40;

#[derive(Default)]
pub(super) struct Classes {
    /// The key is a number itself, or the hash of a whole text. With it come the start of the value, and its count.
    counts: HashMap<i128, (String, u64)>,
    is_text: bool,
    has_too_many: bool,
}

impl Classes {
    fn add(&mut self, key: i128, most: usize, spell: impl FnOnce() -> String) -> Option<()> {
        if !self.has_too_many {
            self.counts.entry(key).or_insert_with(|| (spell(), 0)).1 += 1;
            if self.counts.len() > most {
                (self.counts, self.has_too_many) = (HashMap::default(), true);
            }
        }
        (!self.has_too_many).then_some(())
    }

    /// Takes integers or Booleans.
    pub fn add_numbers(&mut self, values: &ArrayRef) -> Result<()> {
        if !self.has_too_many {
            let is_boolean = *values.data_type() == DataType::Boolean;
            let keys = if is_boolean { arrow_cast::cast(values, &DataType::UInt8)? } else { values.clone() };
            let keys = arrow_cast::cast(&keys, &DataType::Decimal128(38, 0))?;
            let mut keys = keys.as_primitive::<Decimal128Type>().values().iter().enumerate();
            keys.try_for_each(|(row, &key)| self.add(key, ALL_SHOWN, || show_cell(values, row)));
        }
        Ok(())
    }

    pub fn add_text<'a>(&mut self, mut values: impl Iterator<Item = &'a str>) {
        self.is_text = true;
        values.try_for_each(|text| {
            self.add(FixedState::default().hash_one(text).into(), MOST_TEXTS, || LABEL.show_text(text))
        });
    }

    /// Returns the count of classes, if there are some and all are shown.
    pub fn len(&self) -> Option<usize> {
        Some(self.counts.len()).filter(|len| (1..=ALL_SHOWN).contains(len))
    }

    pub fn are_short_labels(&self) -> bool {
        self.len().is_some() && self.counts.values().all(|(label, _)| label.len() <= SHORT_LABEL_BYTES)
    }

    pub fn fact(&self) -> Option<String> {
        match self.counts.len() {
            _ if self.has_too_many && self.is_text => Some(format!("over {} distinct", HumanCount(MOST_TEXTS as u64))),
            0 => None,
            len @ ..=ALL_SHOWN => Some(format!("{len} distinct")),
            len => Some(format!("{} distinct, of which the {COMMONEST} commonest are shown", HumanCount(len as u64))),
        }
    }

    /// Lists numbers in their order, and text by its count.
    pub fn view(&self) -> Vec<Value> {
        let mut all = Vec::from_iter(&self.counts);
        all.sort_by_key(|&(&key, (label, count))| (self.is_text.then_some((Reverse(*count), label)), key));
        let counts = || all.iter().map(|(_, (_, count))| *count);
        let (total, most) = (counts().sum::<u64>() as f64, counts().max().unwrap_or(1));
        let class = |(_, (label, count)): &(_, &(String, u64))| {
            let share = format!("{:.1}%", 100.0 * *count as f64 / total);
            json!({"label": label, "count": HumanCount(*count).to_string(), "share": share, "width": (100 * count).div_ceil(most)})
        };
        all.iter().take(self.len().unwrap_or(COMMONEST)).map(class).collect()
    }
}
