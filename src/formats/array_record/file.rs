//! Opens a file, finds its footer, and says what it means if there is none.

use std::sync::Arc;

use super::buffer::RecordBuffer;
use super::chunk::{self, BLOCK, Chunk, HEADER, SIGNATURE, SIMPLE, TRANSPOSED};
use super::codec::Codec;
use super::decoder::ChunkDecoder;
use super::footer::{self, Footer, POSTSCRIPT_RECORDS};
use super::reader::ChunkReader;
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::base::limits::Limits;
use crate::io::compression::describe;
use crate::io::input::{Input, Pass, RandomAccess};
use crate::io::source::names::has_extension;

pub(super) const EXTENSIONS: [&str; 2] = ["array_record", "arrayrecord"];
const RIEGELI_EXTENSION: &str = "riegeli";
/// This many bytes hold a whole postscript, or tell what a foreign file is.
const PROBE_BYTES: u64 = 512;
/// The codec is looked for in this many chunks, of which the first few may be the signature, metadata and padding.
const PROBED_CHUNKS: usize = 8;

/// A Riegeli file, which is an ArrayRecord file if it has a footer.
pub(super) struct ChunkFile {
    bytes: RandomAccess,
    pub name: Arc<str>,
    /// The postscript says that the footer begins here.
    pub footer_begin: Option<u64>,
    checks_hashes: bool,
    pass: Pass,
    context: Context,
}

impl ChunkFile {
    /// Opens an input. A stream is read into memory, since only its end tells which chunks hold records.
    pub fn open(input: &Input, pass: Pass, checks_hashes: bool, context: &Context) -> Result<Self> {
        let bytes = input.open(pass, context)?.into_random()?;
        let name = Arc::clone(input.name());
        let mut file = Self { bytes, name, footer_begin: None, checks_hashes, pass, context: context.clone() };
        file.footer_begin = match file.read_postscript() {
            Err(error) if error.kind() == ErrorKind::CorruptData => None,
            found => found?,
        };
        if file.footer_begin.is_none() {
            file.check_start().map_err(|error| error.at(file.place(0, 0)))?;
        }
        Ok(file)
    }

    pub fn len(&self) -> u64 {
        self.bytes.len()
    }

    /// Returns the offset at which the chunks of records end.
    pub fn data_end(&self) -> u64 {
        self.footer_begin.unwrap_or(self.len())
    }

    pub fn reader(&self, ahead_until: u64) -> ChunkReader {
        ChunkReader::new(self.bytes.clone(), self.checks_hashes, ahead_until)
    }

    pub fn decoder(&self) -> ChunkDecoder {
        ChunkDecoder::new(self.context.limits)
    }

    pub fn place(&self, record: u64, offset: u64) -> Place {
        Place { file: Some(Arc::clone(&self.name)), record: Some(record), offset: Some(offset) }
    }

    /// A sample stays quiet, since the read will warn of the same.
    pub fn warn(&self, message: String) {
        if self.pass == Pass::Last {
            self.context.warn(message);
        }
    }

    fn check_start(&self) -> Result<()> {
        let head = self.bytes.buffer(0, PROBE_BYTES as usize)?;
        // A file that is cut within its signature is reported as truncated when it is read.
        if chunk::has_signature(&head) || SIGNATURE.starts_with(&head) {
            return Ok(());
        }
        Err(Error::corrupt(match describe(&head) {
            Some(kind) => format!("not an ArrayRecord file: it looks like {kind}"),
            None => {
                let start = head[..head.len().min(16)].escape_ascii();
                format!("not an ArrayRecord file, or a damaged one: it starts with \"{start}\"")
            }
        }))
    }

    fn read_postscript(&self) -> Result<Option<u64>> {
        if self.len() < 2 * BLOCK || !self.len().is_multiple_of(BLOCK) {
            return Ok(None);
        }
        let begin = self.len() - BLOCK;
        let mut reader = self.reader(begin + PROBE_BYTES);
        let chunk = reader.chunk(begin)?;
        let header = &chunk.header;
        if (header.kind, header.records) != (SIMPLE, POSTSCRIPT_RECORDS) || header.decoded_len > PROBE_BYTES {
            return Ok(None);
        }
        let records = self.decode_trailer(&mut reader, &chunk)?;
        Ok(footer::parse_postscript(&records, 0).filter(|offset| (SIGNATURE.len() as u64..begin).contains(offset)))
    }

    /// Decodes the footer or the postscript, whose records are not the user's and so have no limit of their own.
    fn decode_trailer(&self, reader: &mut ChunkReader, chunk: &Chunk) -> Result<RecordBuffer> {
        let (limits, mut records) =
            (Limits { max_record_bytes: u64::MAX, ..self.context.limits }, RecordBuffer::default());
        ChunkDecoder::new(limits).decode(&chunk.header, reader.data(chunk)?, &mut records)?;
        Ok(records)
    }

    /// Reads the footer if there is a postscript, and checks all that follows it.
    pub fn footer(&self) -> Result<Option<Footer>> {
        let Some(begin) = self.footer_begin else { return Ok(None) };
        let place = Place { record: None, ..self.place(0, begin) };
        self.read_footer(begin).map(Some).map_err(|error| error.about("the footer").at(place))
    }

    fn read_footer(&self, begin: u64) -> Result<Footer> {
        let mut reader = self.reader(self.len());
        let chunk = reader.chunk(begin)?;
        if chunk.header.records > begin / HEADER as u64 {
            return Err(Error::corrupt("it lists more chunks than the file has room for"));
        }
        let footer = Footer::parse(&self.decode_trailer(&mut reader, &chunk)?, begin)?;
        // Files that were joined end in a postscript that may well point to the footer of the first.
        let mut offset = chunk.end;
        while offset < self.len() {
            let after = |error: Error| error.remarking(format!("in the chunk after it at byte {offset}"));
            let chunk = reader.chunk(offset).map_err(after)?;
            if chunk.header.records > 0 && offset != self.len() - BLOCK {
                return Err(Error::corrupt("more records follow it, as when files are joined"));
            }
            reader.data(&chunk).map_err(after)?;
            offset = chunk.end;
        }
        Ok(footer)
    }

    /// Judges a file that has no footer, and ends after a whole chunk.
    ///
    /// No byte tells a plain Riegeli file from an ArrayRecord file whose writer died, so the name has to.
    pub fn check_missing_footer(&self) -> Result<()> {
        if self.len() == 0 {
            return Err(Error::cut("the file is empty: its writer did not finish, or it is truncated"));
        }
        if EXTENSIONS.iter().any(|extension| has_extension(&self.name, extension)) {
            return Err(Error::cut("the file has no footer: its writer did not finish, or it is truncated"));
        }
        if !has_extension(&self.name, RIEGELI_EXTENSION) {
            return Err(Error::cut(format!(
                "the file has no footer: its writer did not finish, or it is plain Riegeli and needs the extension .{RIEGELI_EXTENSION}"
            )));
        }
        Ok(())
    }

    /// Returns the codec of the first chunk that has one.
    pub fn codec(&self) -> Result<Codec> {
        let (mut reader, mut offset) = (self.reader(PROBE_BYTES), 0);
        for _ in 0..PROBED_CHUNKS {
            if offset == self.len() {
                break;
            }
            let chunk = reader.chunk(offset)?;
            if [SIMPLE, TRANSPOSED].contains(&chunk.header.kind) {
                let after_first_byte = chunk::advance(offset, HEADER as u64 + 1);
                return Codec::take(&mut self.bytes.buffer(after_first_byte - 1, 1)?.as_slice());
            }
            offset = chunk.end;
        }
        Ok(Codec::None)
    }
}

/// Makes the error for a footer or a postscript that is met among the records.
pub(super) fn stray_trailer() -> Error {
    Error::cut(
        "the file does not end as it must after its footer: its writer did not finish, or it is truncated or damaged",
    )
}

/// Checks that a chunk ends by `end`, where the footer or the postscript says that another begins.
pub(super) fn check_ends_by(chunk: &Chunk, end: u64) -> Result<()> {
    if chunk.end > end {
        return Err(Error::corrupt(format!("the chunk reaches past byte {end}, where another must begin")));
    }
    Ok(())
}
