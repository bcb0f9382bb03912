//! Reads records by their numbers, from the chunks that the footer points to.

use super::buffer::RecordBuffer;
use super::decoder::ChunkDecoder;
use super::file::check_ends_by;
use super::footer::Footer;
use super::reader::ChunkReader;
use crate::base::error::{Error, Place, Result};
use crate::base::limits::Limits;
use crate::interface::row_index::{RowIndex, Section};
use crate::interface::row_reader::{RowData, RowFile};
use crate::io::input::RandomAccess;

/// Makes a group of each chunk of records. They end at `data_end`.
pub(super) fn index(footer: &Footer, data_end: u64) -> RowIndex {
    let chunks = || footer.entries.iter().filter(|entry| entry.records > 0);
    let first_rows = chunks().map(|entry| entry.first_record).collect();
    let offsets = chunks().map(|entry| entry.begin).chain([data_end]).collect();
    let bytes = chunks().map(|entry| entry.decoded_len).fold(0, u64::saturating_add);
    RowIndex::of_groups(first_rows, offsets, footer.records(), bytes)
}

/// A file whose footer has been read into an index, so that opening it costs no read.
pub(super) struct IndexedFile {
    pub bytes: RandomAccess,
    pub checks_hashes: bool,
    pub limits: Limits,
}

impl RowFile for IndexedFile {
    fn read(&self, Section { rows, bytes }: &Section) -> Result<RowData> {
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
        Ok(RowData::Records(records.data.into(), records.ranges.into()))
    }
}
