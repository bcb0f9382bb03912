//! Rewrites any valid Example or SequenceExample in the encoding that `canonical` reads.
//!
//! The rules are protobuf's: the last duplicate key wins, repeated messages merge, runs of values
//! concatenate, and a later kind replaces an earlier one. Unknown fields are dropped and noted.

use std::collections::BTreeMap;

use super::canonical::{FIRST, SECOND};
use super::{RecordType, Section};
use crate::base::error::Error;
use crate::base::hint::option;
use crate::base::limits::Limits;
use crate::base::wire::{Value, delimited_tag, put_delimited, put_varint, take_field, take_varint};

pub(super) struct Normalized {
    pub bytes: Vec<u8>,
    pub had_unknown_fields: bool,
}

/// Returns `None` if the record is not such a message. If `asked` is Example, the feature lists are left out.
pub(super) fn normalize(record: &[u8], asked: RecordType, limits: &Limits) -> Option<Normalized> {
    let mut parser = Parser { max_nesting: limits.max_nesting, had_unknown_fields: false };
    let mut maps = [BTreeMap::new(), BTreeMap::new()];
    parser.fields(record, |parser, number, value| {
        let (section, entries) = match (number, value) {
            (1, Value::Delimited(entries)) => (Section::Context, entries),
            (2, Value::Delimited(entries)) if asked != RecordType::Example => (Section::FeatureLists, entries),
            _ => return parser.unknown(),
        };
        parser.items(entries, |parser, entry| {
            let (key, value) = parser.entry(entry, section)?;
            maps[section as usize].insert(key, value);
            Some(())
        })
    })?;

    let mut bytes = Vec::with_capacity(record.len());
    let (mut entries, mut entry) = (Vec::new(), Vec::new());
    for (tag, map) in [FIRST, SECOND].into_iter().zip(maps) {
        entries.clear();
        for (key, value) in map {
            entry.clear();
            put_delimited(&mut entry, FIRST, key);
            put_delimited(&mut entry, SECOND, &value);
            put_delimited(&mut entries, FIRST, &entry);
        }
        put_delimited(&mut bytes, tag, &entries);
    }
    Some(Normalized { bytes, had_unknown_fields: parser.had_unknown_fields })
}

/// Returns the error for a record that `normalize` refuses.
pub(super) fn malformed(asked: RecordType) -> Error {
    let message = match asked {
        RecordType::SequenceExample => "the record is not a valid SequenceExample",
        _ => "the record is not a valid Example",
    };
    Error::corrupt(message).with_hint(format!("{} reads records undecoded", option("record_type").variant("raw")))
}

struct Parser {
    max_nesting: usize,
    had_unknown_fields: bool,
}

/// A `Feature` as merged so far.
#[derive(Default)]
struct Feature {
    /// This is zero until a kind is seen.
    kind: u8,
    values: Vec<u8>,
}

impl Feature {
    fn encode(&self) -> Vec<u8> {
        let (mut list, mut feature) = (Vec::new(), Vec::new());
        match self.kind {
            0 => {}
            1 => put_delimited(&mut feature, FIRST, &self.values),
            kind => {
                put_delimited(&mut list, FIRST, &self.values);
                put_delimited(&mut feature, delimited_tag(kind), &list);
            }
        }
        feature
    }
}

impl Parser {
    fn unknown(&mut self) -> Option<()> {
        self.had_unknown_fields = true;
        Some(())
    }

    fn fields<'a>(
        &mut self,
        mut message: &'a [u8],
        mut visit: impl FnMut(&mut Self, u32, Value<'a>) -> Option<()>,
    ) -> Option<()> {
        while !message.is_empty() {
            let (number, value) = take_field(&mut message, self.max_nesting)?;
            visit(self, number, value)?;
        }
        Some(())
    }

    /// Visits a message whose only known field is the first, repeated.
    fn items<'a>(&mut self, message: &'a [u8], mut visit: impl FnMut(&mut Self, &'a [u8]) -> Option<()>) -> Option<()> {
        self.fields(message, |parser, number, value| match (number, value) {
            (1, Value::Delimited(item)) => visit(parser, item),
            _ => parser.unknown(),
        })
    }

    fn entry<'a>(&mut self, entry: &'a [u8], section: Section) -> Option<(&'a [u8], Vec<u8>)> {
        let (mut key, mut feature, mut steps) = (&[][..], Feature::default(), Vec::new());
        self.fields(entry, |parser, number, value| match (number, value, section) {
            (1, Value::Delimited(name), _) => str::from_utf8(name).ok().map(|_| key = name),
            (2, Value::Delimited(value), Section::Context) => parser.merge(&mut feature, value),
            (2, Value::Delimited(value), Section::FeatureLists) => parser.items(value, |parser, step| {
                let mut feature = Feature::default();
                parser.merge(&mut feature, step)?;
                put_delimited(&mut steps, FIRST, &feature.encode());
                Some(())
            }),
            _ => parser.unknown(),
        })?;
        Some(match section {
            Section::Context => (key, feature.encode()),
            Section::FeatureLists => (key, steps),
        })
    }

    fn merge(&mut self, feature: &mut Feature, message: &[u8]) -> Option<()> {
        self.fields(message, |parser, kind, value| {
            let (1..=3, Value::Delimited(list)) = (kind, value) else {
                return parser.unknown();
            };
            if u32::from(feature.kind) != kind {
                feature.kind = kind as u8;
                feature.values.clear();
            }
            let values = &mut feature.values;
            parser.fields(list, |parser, number, value| {
                match (kind, number, value) {
                    (1, 1, Value::Delimited(bytes)) => put_delimited(values, FIRST, bytes),
                    (2, 1, Value::Fixed32(float)) => values.extend(float),
                    (2, 1, Value::Delimited(run)) if run.len() % 4 != 0 => return None,
                    (2, 1, Value::Delimited(run)) => values.extend(run),
                    (3, 1, Value::Varint(int)) => put_varint(values, int),
                    (3, 1, Value::Delimited(mut run)) => {
                        while !run.is_empty() {
                            put_varint(values, take_varint(&mut run)?);
                        }
                    }
                    _ => return parser.unknown(),
                }
                Some(())
            })
        })
    }
}
