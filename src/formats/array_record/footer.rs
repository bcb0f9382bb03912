//! Encodes and parses the records that make a Riegeli file an ArrayRecord file, with no I/O.
//!
//! The footer is a chunk whose first record is a summary, and whose others each list a chunk of records. The
//! postscript is a chunk at the start of the last block, which says three times where the footer begins.

use super::buffer::RecordBuffer;
use super::chunk::{Chunk, HEADER, SIGNATURE};
use crate::base::error::{Error, Result};
use crate::base::wire::{self, Value, delimited_tag, put_delimited, put_varint};

const VERSION: u64 = 1;
const MAGIC: u64 = 0x7193_0e70_4fda_e05e;
pub(super) const POSTSCRIPT_RECORDS: u64 = 3;

/// A chunk of records, as the footer lists it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub begin: u64,
    pub decoded_len: u64,
    pub records: u64,
    pub first_record: u64,
}

#[derive(Debug, Default)]
pub(super) struct Footer {
    /// The entries ascend by offset.
    pub entries: Vec<Entry>,
}

impl Footer {
    /// Parses the records of the footer that begins at `begin`.
    pub fn parse(records: &RecordBuffer, begin: u64) -> Result<Self> {
        let malformed = || Error::corrupt("its records are malformed");
        let Some([Some(version), chunks, total]) = summary(records, 0) else { return Err(malformed()) };
        if version != VERSION {
            return Err(Error::unsupported(format!("it has version {version}, and only {VERSION} can be read")));
        }
        let mut footer = Self { entries: Vec::with_capacity(records.len() - 1) };
        let mut free = SIGNATURE.len() as u64;
        for index in 1..records.len() {
            let fields = varints(records.record(index)).ok_or_else(malformed)?;
            let [offset, decoded_len, count] = fields.map(Option::unwrap_or_default);
            // A chunk takes a byte for each record, so no count can exceed the size of the file.
            let least_end = offset.saturating_add(count.max(HEADER as u64));
            if offset < free || least_end > begin {
                return Err(Error::corrupt(format!("it lists a chunk at byte {offset}, which has no room there")));
            }
            free = least_end;
            footer.push(offset, count, decoded_len);
        }
        let (chunks, total) = (chunks.unwrap_or(0), total.unwrap_or(0));
        if (chunks, total) != (footer.entries.len() as u64, footer.records()) {
            let listed = format!("{} in {}", footer.records(), footer.entries.len());
            return Err(Error::corrupt(format!("it declares {total} records in {chunks} chunks, but lists {listed}")));
        }
        Ok(footer)
    }

    pub fn push(&mut self, begin: u64, records: u64, decoded_len: u64) {
        self.entries.push(Entry { begin, decoded_len, records, first_record: self.records() });
    }

    pub fn records(&self) -> u64 {
        self.entries.last().map_or(0, |last| last.first_record + last.records)
    }

    /// Returns the position of the entry that holds a record, or for a record past the last the count of entries.
    pub fn position(&self, record: u64) -> usize {
        self.entries.partition_point(|entry| entry.first_record + entry.records <= record)
    }

    /// `options` is the text in which the reference reader looks for the group size.
    pub fn to_records(&self, options: &str) -> RecordBuffer {
        let (mut records, mut summary) = (RecordBuffer::default(), Vec::new());
        put_varints(&mut summary, &[VERSION, self.entries.len() as u64, self.records()]);
        put_delimited(&mut summary, delimited_tag(4), options.as_bytes());
        records.push(|out| put_delimited(out, delimited_tag(1), &summary));
        for entry in &self.entries {
            records.push(|out| put_varints(out, &[entry.begin, entry.decoded_len, entry.records]));
        }
        records
    }
}

/// Checks that `entries` lists a chunk as its header describes it. A chunk with no records need not be listed.
pub(super) fn check_listed(entries: &[Entry], chunk: &Chunk) -> Result<()> {
    let agrees = match entries.binary_search_by_key(&chunk.begin, |entry| entry.begin).map(|found| entries[found]) {
        Ok(entry) => (entry.records, entry.decoded_len) == (chunk.header.records, chunk.header.decoded_len),
        Err(_) => chunk.header.records == 0,
    };
    if agrees { Ok(()) } else { Err(Error::corrupt("the chunk is not as the footer lists it")) }
}

/// Checks that the chunks up to some offset held as many records as the footer lists there.
pub(super) fn check_count(found: u64, listed: u64) -> Result<()> {
    if found == listed {
        return Ok(());
    }
    Err(Error::corrupt(format!("the chunks up to here hold {found} records, but the footer lists {listed}")))
}

pub(super) fn postscript(footer_begin: u64) -> RecordBuffer {
    let mut records = RecordBuffer::default();
    for _ in 0..POSTSCRIPT_RECORDS {
        records.push(|out| put_varints(out, &[footer_begin, MAGIC]));
    }
    records
}

/// Returns where the footer begins, if the records from `first` on are a postscript.
pub(super) fn parse_postscript(records: &RecordBuffer, first: usize) -> Option<u64> {
    let copies = first..records.len();
    if copies.len() as u64 != POSTSCRIPT_RECORDS
        || copies.into_iter().any(|copy| records.record(copy) != records.record(first))
    {
        return None;
    }
    match varints(records.record(first))? {
        [footer_begin, Some(MAGIC), _] => footer_begin,
        _ => None,
    }
}

/// Says whether the records from `first` on, which are those of one chunk, are a footer or a postscript.
pub(super) fn is_trailer(records: &RecordBuffer, first: usize) -> bool {
    match summary(records, first) {
        Some([Some(VERSION), Some(chunks), Some(total)]) => {
            let listed = |index| match varints(records.record(index))? {
                [Some(_), _, count] => count.map(u128::from),
                _ => None,
            };
            let entries = first + 1..records.len();
            entries.len() as u64 == chunks && entries.map(listed).sum::<Option<u128>>() == Some(total.into())
        }
        _ => parse_postscript(records, first).is_some(),
    }
}

/// Returns the version, the count of chunks and the count of records, if the record at `index` is a summary.
fn summary(records: &RecordBuffer, index: usize) -> Option<[Option<u64>; 3]> {
    if index >= records.len() {
        return None;
    }
    varints(wire::take_delimited(&mut records.record(index), delimited_tag(1))?)
}

/// Returns the varint fields 1 to 3 of a message, unless it is malformed.
fn varints(mut message: &[u8]) -> Option<[Option<u64>; 3]> {
    let mut values = [None; 3];
    while !message.is_empty() {
        match wire::take_field(&mut message, 0)? {
            (number @ 1..=3, Value::Varint(value)) => values[number as usize - 1] = Some(value),
            (1..=3, _) => return None,
            _ => {}
        }
    }
    Some(values)
}

/// Appends varint fields that are numbered from 1.
fn put_varints(out: &mut Vec<u8>, values: &[u64]) {
    for (&value, number) in values.iter().zip(1..) {
        out.push(number << 3);
        put_varint(out, value);
    }
}
