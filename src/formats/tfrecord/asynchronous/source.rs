//! Runs the blocking codecs over an `AsyncRead`, whose `Pending` passes through them as `WouldBlock`.

use std::io::{self, Cursor, Read};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use futures_util::io::AsyncRead;

use crate::base::error::{Error, Result};
use crate::formats::tfrecord::detect::{self, Rewound};
use crate::formats::tfrecord::frame::HEADER;
use crate::io::compression::{Compression, Decompressor};

struct Bridge<R> {
    reader: R,
    waker: Waker,
}

impl<R: AsyncRead + Unpin> Read for Bridge<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match Pin::new(&mut self.reader).poll_read(&mut Context::from_waker(&self.waker), out) {
            Poll::Pending => Err(io::ErrorKind::WouldBlock.into()),
            // The reader's own `WouldBlock` must not pass for `Pending`, because nothing would wake the task.
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => Err(io::Error::other(error)),
            Poll::Ready(result) => result,
        }
    }
}

pub(super) struct Source<R> {
    /// This is the requested compression until the stream is open, and the detected one afterwards.
    pub compression: Compression,
    unopened: Option<(Vec<u8>, Bridge<R>)>,
    stream: Option<Decompressor<Rewound<Bridge<R>>>>,
}

fn polled(result: io::Result<usize>) -> Poll<Result<usize>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Poll::Pending,
        result => Poll::Ready(result.map_err(Error::from)),
    }
}

impl<R: AsyncRead + Unpin> Source<R> {
    pub fn new(reader: R) -> Self {
        Self {
            compression: Compression::Auto,
            unopened: Some((Vec::new(), Bridge { reader, waker: Waker::noop().clone() })),
            stream: None,
        }
    }

    pub fn poll_read(&mut self, cx: &mut Context, out: &mut [u8]) -> Poll<Result<usize>> {
        if let Some((head, bridge)) = &mut self.unopened {
            bridge.waker.clone_from(cx.waker());
            // What arrived before a `WouldBlock` stays in `head`.
            ready!(polled(bridge.take((HEADER - head.len()) as u64).read_to_end(head)))?;
        }
        if let Some((head, bridge)) = self.unopened.take() {
            self.compression = detect::compression(&head, self.compression);
            self.stream = Some(Decompressor::new(Cursor::new(head).chain(bridge), self.compression)?);
        }
        let Some(stream) = &mut self.stream else { return Poll::Ready(Ok(0)) };
        stream.get_mut().get_mut().1.waker.clone_from(cx.waker());
        polled(stream.read(out))
    }
}
