//! Inflates concatenated gzip or zlib streams. flate2's own zlib reader stops after the first.

use std::io::{self, BufRead, Read};

use flate2::{Decompress, FlushDecompress, Status};

pub(super) struct Inflate<R> {
    pub input: R,
    /// This function starts the next stream, if there may be several.
    begin: Option<fn() -> Decompress>,
    /// This is `None` between streams, the only place where the input may end.
    stream: Option<Decompress>,
    /// An error is held back until the bytes inflated before the damage are handed out.
    error: Option<io::Error>,
}

impl<R> Inflate<R> {
    /// Inflates one stream with no header. What follows it is not read.
    pub fn raw(input: R) -> Self {
        Self { input, begin: None, stream: Some(Decompress::new(false)), error: None }
    }

    pub fn new(input: R, begin: fn() -> Decompress) -> Self {
        Self { input, begin: Some(begin), stream: None, error: None }
    }
}

impl<R: BufRead> Read for Inflate<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() {
            if let Some(error) = self.error.take() {
                return Err(error);
            }
            let input = self.input.fill_buf()?;
            if self.stream.is_none() && !input.is_empty() {
                self.stream = self.begin.map(|begin| begin());
            }
            let Some(stream) = &mut self.stream else { break };
            let before = (stream.total_in(), stream.total_out());
            let status = stream.decompress(input, out, FlushDecompress::None);
            let used = (stream.total_in() - before.0) as usize;
            let made = (stream.total_out() - before.1) as usize;
            self.input.consume(used);
            match status {
                Ok(Status::StreamEnd) => self.stream = None,
                Ok(_) if used == 0 && made == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) => {}
                Err(error) => self.error = Some(io::Error::new(io::ErrorKind::InvalidData, error)),
            }
            if made > 0 {
                return Ok(made);
            }
        }
        Ok(0)
    }
}
