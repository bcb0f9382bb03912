//! Samples records for what the descriptor cannot tell: whether it fits them, and which features their Examples have.

use std::collections::BTreeMap;

use super::decode::{Level, Pass, UnknownFields, merged};
use super::shape::{Column, Content, Message};
use crate::base::error::{Error, ErrorKind, Result, list_some};
use crate::base::hint;
use crate::base::limits::Limits;
use crate::base::wire;
use crate::records::block::RecordBlock;
use crate::records::example::{RecordType, Survey};

#[derive(Default)]
pub(super) struct MessageSurvey {
    pub records: u64,
    pub bytes: u64,
    pub largest_record: usize,
    /// The memory that the columns of these records take, apart from their strings and lists of numbers.
    pub reserved_bytes: u64,
    pub unknown: UnknownFields,
    /// The features of the Examples at each path.
    pub examples: BTreeMap<String, Survey>,
    has_known_field: bool,
    /// The first record of each block, taken as an Example.
    as_examples: Option<Survey>,
    first_malformed: Option<Error>,
}

impl MessageSurvey {
    /// Adds up to `most` records of a block. A malformed one is left for the read to report.
    pub fn add_block(&mut self, root: &Message, block: &RecordBlock, most: u64, limits: &Limits) -> Result<()> {
        self.as_examples.get_or_insert_with(|| Survey::new(RecordType::Auto, *limits)).add_block(block, 1)?;
        for index in (0..block.len()).take(usize::try_from(most).unwrap_or(usize::MAX)) {
            let (record, (mut pass, parts)) = (block.record(index), Pass::new(block, index..index + 1, limits)?);
            pass.reserve(1, root.row_bytes)?;
            match self.visit(&mut pass, root, Level { parts: &parts, rows: 1, nulls: None }, limits) {
                Ok(unknown) => {
                    self.has_known_field =
                        self.has_known_field || wire::fields(record, limits.max_nesting).count() as u64 > unknown;
                    self.reserved_bytes += pass.reserved_bytes as u64;
                    pass.unknown.0.into_iter().for_each(|(path, count)| self.unknown.add(path, count));
                }
                Err(error) if error.kind() == ErrorKind::CorruptData => drop(self.first_malformed.get_or_insert(error)),
                Err(error) => return Err(error.at(block.place(index))),
            }
            self.records += 1;
            self.bytes += record.len() as u64;
            self.largest_record = self.largest_record.max(record.len());
        }
        Ok(())
    }

    /// Walks a level and those below it, and returns the count of its own unknown fields.
    fn visit(&mut self, pass: &mut Pass, message: &Message, level: Level, limits: &Limits) -> Result<u64> {
        let (slots, unknown) = pass.scatter(message, level.parts, level.rows)?;
        for (column, mut slot) in message.columns.iter().zip(slots) {
            if slot.parts.is_empty() || column.declared.kind.scalar().is_some() {
                continue;
            }
            let mut rows = level.rows;
            if column.is_list() {
                slot.parts.iter_mut().zip(0..).for_each(|(part, item)| part.row = item);
                rows = slot.parts.len();
                pass.reserve(rows, column.value_bytes())?;
            }
            let inner = Level { parts: &slot.parts, rows, nulls: None };
            if let Some(message) = column.content.message() {
                self.visit(pass, message, inner, limits)?;
            } else if let Content::Example(example) = &column.content {
                let survey = self.examples.entry(column.path.clone());
                let survey = survey.or_insert_with(|| Survey::new(example.record_type, *limits));
                for (bytes, part) in merged(pass.data(), inner) {
                    if let Some(part) = part {
                        survey.add(&bytes, &bytes, || pass.place(part))?;
                    }
                }
            }
        }
        Ok(unknown)
    }

    /// Adds the survey of later records.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        self.records += later.records;
        self.bytes += later.bytes;
        self.reserved_bytes += later.reserved_bytes;
        self.largest_record = self.largest_record.max(later.largest_record);
        self.as_examples = self.as_examples.take().or(later.as_examples);
        self.has_known_field |= later.has_known_field;
        self.first_malformed = self.first_malformed.take().or(later.first_malformed);
        later.unknown.0.into_iter().for_each(|(path, count)| self.unknown.add(path, count));
        for (path, survey) in later.examples {
            match self.examples.get_mut(&path) {
                Some(known) => known.merge(survey)?,
                None => drop(self.examples.insert(path, survey)),
            }
        }
        Ok(())
    }

    /// Refuses Examples whose features would come out as the text or bytes of the message's first field.
    pub fn check_not_examples(&self, root: &Message) -> Result<()> {
        let is_opaque = |column: &&Column| column.declared.number == 1 && column.declared.kind.scalar().is_some();
        match root.columns.iter().find(is_opaque) {
            Some(column) if self.as_examples.as_ref().is_some_and(Survey::has_only_examples) => {
                let message = format!(
                    "the records are Examples, and as {} all their features would be its {:?}",
                    root.name, column.path
                );
                let ignore = hint::option("extra_columns").variant("ignore");
                Err(Error::schema(message).with_hint(format!("{}, or insist with {ignore}", hint::remove("message"))))
            }
            _ => Ok(()),
        }
    }

    /// Refuses records that are plainly of another message.
    pub fn check_fit(&mut self, name: &str) -> Result<()> {
        if self.has_known_field || self.bytes == 0 {
            return Ok(());
        }
        Err(self.first_malformed.take().unwrap_or_else(|| {
            let numbers: Vec<_> = self.unknown.0.keys().collect();
            let found = if numbers.is_empty() {
                String::new()
            } else {
                format!(", only {}", list_some(&numbers, numbers.len()))
            };
            Error::schema(format!(
                "the records are not {name}: none of the {} sampled has any of its fields{found}",
                self.records
            ))
            .with_hint(hint::check("message"))
        }))
    }
}
