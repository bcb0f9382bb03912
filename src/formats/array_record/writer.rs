//! Lays chunks out in a file, and ends it with the footer and the postscript.

use std::io::Write;

use super::buffer::RecordBuffer;
use super::chunk::{BLOCK, BLOCK_HEADER, Chunk, HEADER, Header, PADDING, SIGNATURE};
use super::codec::Compressor;
use super::footer::{self, Footer};
use super::simple::SimpleEncoder;
use crate::base::error::Result;

pub(crate) struct ChunkWriter<W> {
    out: W,
    offset: u64,
    footer: Footer,
}

impl<W: Write> ChunkWriter<W> {
    pub fn new(mut out: W) -> Result<Self> {
        out.write_all(SIGNATURE)?;
        Ok(Self { out, offset: SIGNATURE.len() as u64, footer: Footer::default() })
    }

    /// Writes a chunk of records, which is given as its header and its data, and lists it for the footer.
    pub fn write(&mut self, chunk: &[u8]) -> Result<()> {
        let header = Header::parse(chunk);
        self.footer.push(self.offset, header.records, header.decoded_len);
        self.put(chunk)
    }

    /// Ends the file. The footer is compressed as the chunks were.
    pub fn finish(self, compressor: Compressor, group_size: usize) -> Result<W> {
        let codec = compressor.options();
        let options =
            format!("group_size:{group_size},transpose:false,pad_to_block_boundary:false,{codec},max_parallelism:1");
        let footer = simple_chunk(&self.footer.to_records(&options), compressor)?;
        self.finish_with(&footer)
    }

    /// Ends the file with this chunk as its footer.
    pub fn finish_with(mut self, footer: &[u8]) -> Result<W> {
        let postscript = simple_chunk(&footer::postscript(self.offset), Compressor::None)?;
        for chunk in [footer, &postscript] {
            self.put(chunk)?;
            self.pad_to_block()?;
        }
        self.out.flush()?;
        Ok(self.out)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        let chunk = Chunk::new(Header::parse(bytes), self.offset);
        self.splice(&chunk, bytes)?;
        let block_headers = chunk.blocks().filter(|&block| block >= self.offset).count();
        let zeros = (chunk.end - self.offset) as usize - block_headers * BLOCK_HEADER;
        self.splice(&chunk, &vec![0; zeros])
    }

    /// Writes bytes of `chunk`, with a block header wherever a block starts.
    fn splice(&mut self, chunk: &Chunk, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.offset.is_multiple_of(BLOCK) {
                self.out.write_all(&chunk.block_header(self.offset))?;
                self.offset += BLOCK_HEADER as u64;
            }
            let (part, rest) = bytes.split_at(bytes.len().min((BLOCK - self.offset % BLOCK) as usize));
            self.out.write_all(part)?;
            (self.offset, bytes) = (self.offset + part.len() as u64, rest);
        }
        Ok(())
    }

    fn pad_to_block(&mut self) -> Result<()> {
        let len = match (self.offset.next_multiple_of(BLOCK) - self.offset) as usize {
            0 => return Ok(()),
            // Not even a header fits, so the padding fills the next block too.
            gap @ ..HEADER => gap + BLOCK as usize - BLOCK_HEADER,
            gap => gap,
        };
        let mut chunk = vec![0; len];
        let header = Header::new(PADDING, &chunk[HEADER..], 0, 0);
        chunk[..HEADER].copy_from_slice(&header.to_bytes());
        self.put(&chunk)
    }
}

fn simple_chunk(records: &RecordBuffer, compressor: Compressor) -> Result<Vec<u8>> {
    let mut chunk = Vec::new();
    SimpleEncoder::new(compressor).encode(&records.data, &records.ranges, &mut chunk)?;
    Ok(chunk)
}
