//! Fetches records by their numbers, from the chunks that the footer points to.

use std::ops::Range;

use super::buffer::RecordBuffer;
use super::file::{ChunkFile, check_ends_by};
use super::footer::{Entry, Footer, check_listed};
use crate::base::context::Context;
use crate::base::error::{Place, Result};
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
