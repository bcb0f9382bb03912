//! Lets detection and inference look at the start of a stream without losing it.

use std::fmt;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use super::input::Pass;
use crate::context::lock;
use crate::error::{Error, Result};

#[derive(Clone)]
pub(super) struct Replay(Arc<Mutex<Option<Recorded>>>);

struct Recorded {
    seen: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

pub(super) enum Reader {
    Peek { replay: Replay, position: usize },
    Last(io::Chain<io::Cursor<Vec<u8>>, Box<dyn Read + Send>>),
}

impl Replay {
    pub fn new(rest: Box<dyn Read + Send>) -> Self {
        let seen = Vec::new();
        Self(Arc::new(Mutex::new(Some(Recorded { seen, rest }))))
    }

    pub fn reader(&self, pass: Pass) -> Result<Reader> {
        Ok(match pass {
            Pass::Peek => Reader::Peek { replay: self.clone(), position: 0 },
            Pass::Last => {
                let Recorded { seen, rest } = lock(&self.0).take().ok_or_else(used_up)?;
                Reader::Last(io::Cursor::new(seen).chain(rest))
            }
        })
    }
}

fn used_up() -> Error {
    Error::unsupported("this stream was already read, and cannot be read twice")
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (replay, position) = match self {
            Self::Last(reader) => return reader.read(out),
            Self::Peek { replay, position } => (replay, position),
        };
        let mut recorded = lock(&replay.0);
        let Recorded { seen, rest } = recorded.as_mut().ok_or_else(used_up)?;
        let len = if *position < seen.len() {
            (&seen[*position..]).read(out)?
        } else {
            let len = rest.read(out)?;
            seen.extend_from_slice(&out[..len]);
            len
        };
        *position += len;
        Ok(len)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Replay")
    }
}
