//! Hands encoded pieces to one file after another.

use std::sync::{Arc, Mutex};

use super::Encoder;
use crate::base::context::lock;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::parallel::{Ordered, Weigh};

/// Called after each piece.
pub(crate) type Progress = Arc<dyn Fn() + Send + Sync>;

pub(super) struct Ready<T> {
    pub file: usize,
    pub rows: usize,
    pub encoded: T,
}

impl<T: Weigh> Weigh for Ready<T> {
    fn weight(&self) -> usize {
        self.encoded.weight()
    }
}

pub(super) struct Feed<E: Encoder> {
    ready: Ordered<Ready<E::Encoded>>,
    peeked: Option<Ready<E::Encoded>>,
    /// The file that is being written, and the bytes that it may still take, if they are bounded.
    file: usize,
    room: Option<usize>,
    /// Kept here, so that a writer cannot swallow it.
    error: Option<Error>,
    pub rows: u64,
    on_progress: Progress,
}

/// The pieces of one file.
pub(crate) struct FileFeed<E: Encoder> {
    feed: Arc<Mutex<Feed<E>>>,
    file: usize,
}

impl<E: Encoder> Feed<E> {
    pub fn new(ready: Ordered<Ready<E::Encoded>>, on_progress: Progress) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self { ready, peeked: None, file: 0, room: None, error: None, rows: 0, on_progress }))
    }

    /// With `bytes`, the file ends once it has that many, and not where the numbers of the pieces say.
    pub fn begin(feed: &Arc<Mutex<Self>>, file: usize, bytes: Option<usize>) -> FileFeed<E> {
        let mut state = lock(feed);
        (state.file, state.room) = (file, bytes);
        FileFeed { feed: Arc::clone(feed), file }
    }

    /// Fails if the input did, or if the writer left pieces of its file. Says whether more follow.
    pub fn end(&mut self, written: Result<()>) -> Result<bool> {
        let is_unfinished = written.is_ok() && self.has_more();
        self.error.take().map_or(written, Err)?;
        if is_unfinished {
            return Err(rows_left());
        }
        Ok(self.peeked.is_some())
    }

    fn has_more(&mut self) -> bool {
        if self.peeked.is_none() && self.error.is_none() {
            match self.ready.next().transpose() {
                Ok(next) => self.peeked = next.map(|(_, ready)| ready),
                Err(error) => self.error = Some(error),
            }
        }
        self.peeked.as_ref().is_some_and(|next| self.room.map_or(next.file == self.file, |room| room > 0))
    }

    fn take(&mut self) -> Option<E::Encoded> {
        let mut piece = self.has_more().then(|| self.peeked.take()).flatten()?;
        if let Some(room) = &mut self.room {
            if let Some((encoded, rows)) = E::split_off(&mut piece.encoded, *room) {
                self.peeked = Some(Ready { file: piece.file, rows: piece.rows - rows, encoded });
                piece.rows = rows;
            }
            *room = room.saturating_sub(piece.weight());
        }
        self.rows += piece.rows as u64;
        (self.on_progress)();
        Some(piece.encoded)
    }
}

impl<E: Encoder> Iterator for FileFeed<E> {
    type Item = Result<E::Encoded>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut feed = Some(lock(&self.feed)).filter(|feed| feed.file == self.file)?;
        feed.take()
            .map(Ok)
            .or_else(|| feed.error.as_ref().map(|error| Err(Error::new(error.kind(), error.to_string()))))
    }
}

pub(super) fn rows_left() -> Error {
    Error::new(ErrorKind::Handler, "the format's writer did not take all the rows")
}
