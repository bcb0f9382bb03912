//! Fetches records by their numbers, from the chunks that the footer points to.

use std::ops::Range;

use super::buffer::RecordBuffer;
use super::decoder::ChunkDecoder;
use super::file::{ChunkFile, check_ends_by};
use super::footer::{Entry, Footer, check_listed};
use super::reader::ChunkReader;
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::limits::Limits;
use crate::interface::random::{HeldData, RowFile};
use crate::interface::row_map::{RowMap, Section};
use crate::io::input::RandomAccess;
use crate::io::storage;
use crate::records::container::Visit;

/// Chunks that lie at most this far apart are read together, since the gap costs less than another read.
const LOCAL_GAP: u64 = 4 << 10;
const REMOTE_GAP: u64 = 256 << 10;
const MAX_READ_BYTES: u64 = 4 << 20;

/// A chunk, and the records that are wanted of it.
struct Wanted<'a> {
    entry: Entry,
    /// The next chunk of records, or the footer, begins here.
    end: u64,
    records: &'a [u64],
}

/// Visits those of the ascending numbers `wanted` that the file has.
pub(super) fn fetch(
    file: &ChunkFile,
    footer: &Footer,
    mut wanted: &[u64],
    context: &Context,
    visit: Visit,
) -> Result<()> {
    let max_gap = if file.is_remote() { REMOTE_GAP } else { LOCAL_GAP };
    let mut reads: Vec<(Range<u64>, Vec<Wanted>)> = Vec::new();
    while let Some(&record) = wanted.first()
        && let [entry, after @ ..] = &footer.entries[footer.position(record)..]
    {
        let end = after.first().map_or(file.data_end(), |next| next.begin);
        let (records, rest) =
            wanted.split_at(wanted.partition_point(|&record| record < entry.first_record + entry.records));
        let chunk = Wanted { entry: *entry, end, records };
        match reads.last_mut() {
            Some((bytes, chunks)) if entry.begin - bytes.end <= max_gap && end - bytes.start <= MAX_READ_BYTES => {
                bytes.end = end;
                chunks.push(chunk);
            }
            _ => reads.push((entry.begin..end, vec![chunk])),
        }
        wanted = rest;
    }
    let fetched = storage::for_each(&reads, file.is_remote(), context, |(bytes, chunks), context| {
        context.check_interrupt()?;
        read(file, bytes.end, chunks)
    })?;
    fetched.into_iter().flatten().try_for_each(|(record, place)| visit(&record, place))
}

fn read(file: &ChunkFile, end: u64, chunks: &[Wanted]) -> Result<Vec<(Vec<u8>, Place)>> {
    let (mut reader, mut decoder) = (file.reader(end), file.decoder());
    let (mut decoded, mut found) = (RecordBuffer::default(), Vec::new());
    for &Wanted { entry, end, records } in chunks {
        decoded.truncate(0);
        let mut decode = || {
            let chunk = reader.chunk(entry.begin)?;
            check_ends_by(&chunk, end)?;
            check_listed(&[entry], &chunk)?;
            decoder.decode(&chunk.header, reader.data(&chunk)?, &mut decoded)
        };
        decode().map_err(|error| error.at(file.place(records[0], entry.begin)))?;
        for &record in records {
            found
                .push((decoded.record((record - entry.first_record) as usize).into(), file.place(record, entry.begin)));
        }
    }
    Ok(found)
}

/// Makes a group of each chunk of records. They end at `data_end`.
pub(super) fn map(footer: &Footer, data_end: u64) -> RowMap {
    let chunks = || footer.entries.iter().filter(|entry| entry.records > 0);
    let first_rows = chunks().map(|entry| entry.first_record).collect();
    let offsets = chunks().map(|entry| entry.begin).chain([data_end]).collect();
    let bytes = chunks().map(|entry| entry.decoded_len).fold(0, u64::saturating_add);
    RowMap::of_groups(first_rows, offsets, footer.records(), bytes)
}

/// A file whose footer has been read into a map, so that opening it costs no read.
pub(super) struct MappedFile {
    pub bytes: RandomAccess,
    pub checks_hashes: bool,
    pub limits: Limits,
}

impl RowFile for MappedFile {
    fn read(&self, Section { rows, bytes }: &Section) -> Result<HeldData> {
        let mut reader = ChunkReader::new(self.bytes.clone(), self.checks_hashes, bytes.end);
        let (mut decoder, mut records) = (ChunkDecoder::new(self.limits), RecordBuffer::default());
        let (mut offset, mut record) = (bytes.start, rows.start);
        while record < rows.end {
            let mut decode = || {
                let chunk = reader.chunk(offset)?;
                check_ends_by(&chunk, bytes.end)?;
                if chunk.header.records > rows.end - record {
                    return Err(Error::corrupt("the chunk has more records than the footer lists"));
                }
                decoder.decode(&chunk.header, reader.data(&chunk)?, &mut records).map(|()| chunk.end)
            };
            offset =
                decode().map_err(|error| error.at(Place { file: None, record: Some(record), offset: Some(offset) }))?;
            record = rows.start + records.len() as u64;
        }
        records.data.shrink_to_fit();
        Ok(HeldData::Records(records.data.into(), records.ranges.into()))
    }
}
