//! Lets detection and inference look at the start of a stream without losing it.

use std::fmt;
use std::io::{self, Read};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};

use crate::base::context::{Context, INTERRUPT_POLL};
use crate::base::error::{Error, Result};
use crate::base::sync::lock;

const FETCH_BYTES: usize = 256 << 10;

/// A pass says whether another read will follow, for which a stream must keep its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Peek,
    Last,
}

#[derive(Clone)]
pub(crate) struct Replay(Arc<Mutex<Option<Recorded>>>);

struct Recorded {
    seen: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

struct Peek {
    replay: Replay,
    position: usize,
    context: Context,
}

impl Replay {
    pub fn new(rest: Box<dyn Read + Send>) -> Self {
        let seen = Vec::new();
        Self(Arc::new(Mutex::new(Some(Recorded { seen, rest }))))
    }

    pub fn reader(&self, pass: Pass, context: &Context) -> Result<Box<dyn Read + Send>> {
        Ok(match pass {
            Pass::Peek => Box::new(Peek { replay: self.clone(), position: 0, context: context.clone() }),
            Pass::Last => {
                let Recorded { seen, rest } = lock(&self.0).take().ok_or_else(used_up)?;
                Box::new(io::Cursor::new(seen).chain(rest))
            }
        })
    }

    /// Records up to `len` more bytes, unless some lie past `position`. The wait can be interrupted.
    fn fetch(&self, position: usize, len: usize, context: &Context) -> Result<()> {
        let (replay, (done, outcome)) = (self.clone(), channel());
        let read = move || -> Result<()> {
            let mut recorded = lock(&replay.0);
            let Recorded { seen, rest } = recorded.as_mut().ok_or_else(used_up)?;
            if position == seen.len() {
                let mut more = vec![0; len.min(FETCH_BYTES)];
                let len = loop {
                    match rest.read(&mut more) {
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        result => break result?,
                    }
                };
                seen.extend_from_slice(&more[..len]);
            }
            Ok(())
        };
        std::thread::Builder::new().name("shardframe".into()).spawn(move || done.send(read()))?;
        loop {
            match outcome.recv_timeout(INTERRUPT_POLL) {
                Err(RecvTimeoutError::Timeout) => context.check_interrupt()?,
                result => return result.unwrap_or_else(|_| Err(used_up())),
            }
        }
    }
}

fn used_up() -> Error {
    Error::unsupported("this stream was already read, and cannot be read twice")
}

impl Read for Peek {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.replay.fetch(self.position, out.len(), &self.context)?;
        let len = (&lock(&self.replay.0).as_ref().ok_or_else(used_up)?.seen[self.position..]).read(out)?;
        self.position += len;
        Ok(len)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Replay")
    }
}
