//! Reads one version of an object, by ranges.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::{GetOptions, GetResult};

use super::answers::UNKNOWN_LEN;
use super::client::{Client, Request};
use super::listing::stamp;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::io::storage::Stamp;
use crate::io::storage::positional::read_exact_at;

/// Small reads share blocks of this size. An object of only a few blocks is fetched as one.
const BLOCK: u64 = 32 << 10;
const KEPT_BLOCKS: usize = 32;
/// One request asks for about this many bytes, and one read runs this many requests at once.
const REQUEST_BYTES: u64 = 4 << 20;
const REQUESTS_AT_ONCE: usize = 8;
/// The readers of one object may hold this many bytes together, and each has this many requests under way.
const WINDOW_BYTES: u64 = 96 << 20;
const AHEAD: usize = 2;

pub(crate) struct Object {
    client: Client,
    stamp: Stamp,
    blocks: Mutex<VecDeque<(u64, Bytes)>>,
    /// This holds the whole object, if the server does not serve ranges. Requests wait on it while one downloads.
    copy: Arc<tokio::sync::Mutex<Option<Arc<File>>>>,
    context: Context,
}

/// A window holds the bytes around one reader's position. It grows while the reader goes on in order.
#[derive(Default)]
pub(crate) struct Window {
    start: u64,
    bytes: Bytes,
    step: u64,
    ahead: VecDeque<(Range<u64>, Request<Bytes>)>,
}

impl Clone for Window {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Not every server honours `If-Match`, so the answer is checked too.
fn check_version(answer: GetResult, planned: &Stamp) -> object_store::Result<GetResult> {
    let found = stamp(&answer.meta);
    let tag = |tag: &str| tag.trim_start_matches("W/").trim_matches('"').to_owned();
    // The crate gives the start of 1970 for an answer without a time.
    let time = |stamp: &Stamp| stamp.modified.filter(|time| !time.is_zero());
    let is_same = match (&found.e_tag, &planned.e_tag) {
        (Some(found), Some(planned)) => tag(found) == tag(planned),
        _ => time(&found).zip(time(planned)).is_none_or(|(found, planned)| found == planned),
    };
    let changed = || object_store::Error::Precondition { path: String::new(), source: "another version".into() };
    if is_same && [planned.len, UNKNOWN_LEN].contains(&found.len) { Ok(answer) } else { Err(changed()) }
}

impl Object {
    pub fn open(path: &Path, stamp: &Stamp, context: &Context) -> Result<Arc<Self>> {
        let (client, blocks, copy) = (Client::new(path, context)?, Mutex::default(), Arc::default());
        Ok(Arc::new(Self { client, stamp: stamp.clone(), blocks, copy, context: context.clone() }))
    }

    /// Requests a range. The crate resumes a body that was cut, if the ETag is still the same.
    fn request(&self, range: Range<u64>) -> (Range<u64>, Request<Bytes>) {
        let (asked, planned, copy) = (range.clone(), self.stamp.clone(), Arc::clone(&self.copy));
        let request = self.client.request(move |store, key| {
            let (planned, copy, range) = (planned.clone(), Arc::clone(&copy), range.clone());
            let local = |error: io::Error| object_store::Error::Generic { store: "HTTP", source: error.into() };
            async move {
                let strong_tag = planned.e_tag.as_deref().filter(|tag| !tag.starts_with("W/"));
                let whole = GetOptions::new().with_if_match(strong_tag);
                if planned.copy.get().is_none() && copy.lock().await.is_none() {
                    match store.get_opts(&key, whole.clone().with_range(Some(range.clone()))).await {
                        Err(object_store::Error::NotSupported { .. }) => {}
                        answer => return check_version(answer?, &planned)?.bytes().await,
                    }
                }
                let mut copy = copy.lock().await;
                let file = match copy.as_ref().or(planned.copy.get()) {
                    Some(file) => file,
                    None => {
                        let mut body = check_version(store.get_opts(&key, whole).await?, &planned)?.into_stream();
                        let mut file = tempfile::tempfile().map_err(local)?;
                        while let Some(bytes) = body.try_next().await? {
                            file.write_all(&bytes).map_err(local)?;
                        }
                        let file = copy.insert(Arc::new(file));
                        planned.copy.offer(file);
                        file
                    }
                };
                let mut bytes = vec![0; (range.end - range.start) as usize];
                read_exact_at(file, &mut bytes, range.start).map_err(local)?;
                Ok(bytes.into())
            }
        });
        (asked, request)
    }

    fn receive(&self, (range, request): (Range<u64>, Request<Bytes>)) -> Result<(u64, Bytes)> {
        let bytes = request.wait(&self.context)?;
        if bytes.len() as u64 == range.end - range.start {
            Ok((range.start, bytes))
        } else {
            Err(Error::file_changed())
        }
    }

    fn block_around(&self, offset: u64) -> Range<u64> {
        let start = offset - offset % BLOCK;
        if self.stamp.len <= 8 * BLOCK { 0..self.stamp.len } else { start..(start + BLOCK).min(self.stamp.len) }
    }

    fn block(&self, range: Range<u64>) -> Result<(u64, Bytes)> {
        if let Some(block) = lock(&self.blocks).iter().find(|(start, _)| *start == range.start) {
            return Ok(block.clone());
        }
        let block = self.receive(self.request(range))?;
        let mut blocks = lock(&self.blocks);
        blocks.truncate(KEPT_BLOCKS - 1);
        blocks.push_front(block.clone());
        Ok(block)
    }

    /// Appends each range in turn. They lie within the object.
    pub fn append(&self, out: &mut Vec<u8>, ranges: impl Iterator<Item = Range<u64>>) -> Result<()> {
        let divide = |range: Range<u64>| {
            // A small rest is not worth a request of its own.
            let len = range.end - range.start;
            let step = len.div_ceil((len / REQUEST_BYTES).max(1)).max(1);
            range.clone().step_by(step as usize).map(move |at| at..range.end.min(at + step))
        };
        let mut ranges = ranges.flat_map(divide).peekable();
        let mut running = VecDeque::new();
        while let Some(range) = ranges.next() {
            let (block, is_last) = (self.block_around(range.start), ranges.peek().is_none());
            if running.is_empty() && range.end <= block.end && (is_last || block == (0..self.stamp.len)) {
                let (start, bytes) = self.block(block)?;
                out.extend_from_slice(&bytes[(range.start - start) as usize..(range.end - start) as usize]);
                continue;
            }
            running.push_back(self.request(range));
            let done = if is_last { running.len() } else { running.len() / REQUESTS_AT_ONCE };
            for request in running.drain(..done) {
                let (_, bytes) = self.receive(request)?;
                out.try_reserve(bytes.len()).map_err(io::Error::from)?;
                out.extend_from_slice(&bytes);
            }
        }
        Ok(())
    }

    /// Reads from the start of `left`, which is not empty, and is all that this reader may ever want.
    pub fn read(self: &Arc<Self>, window: &mut Window, out: &mut [u8], left: Range<u64>) -> Result<usize> {
        if !(window.start..window.start + window.bytes.len() as u64).contains(&left.start) {
            self.move_window(window, out.len() as u64, left.clone())?;
        }
        Ok((&window.bytes[(left.start - window.start) as usize..]).read(out)?)
    }

    fn move_window(self: &Arc<Self>, window: &mut Window, wanted: u64, left: Range<u64>) -> Result<()> {
        let gap = left.start.checked_sub(window.start + window.bytes.len() as u64);
        // A short hop costs less than a request.
        let goes_on = window.step > 0 && gap.is_some_and(|gap| gap <= REQUEST_BYTES / 8);
        let share = WINDOW_BYTES / (Arc::strong_count(self) * (1 + AHEAD)) as u64;
        let largest = share.clamp(BLOCK, REQUEST_BYTES);
        window.step = if goes_on { (2 * window.step).min(largest) } else { BLOCK };
        window.ahead.retain(|(range, _)| goes_on && range.end > left.start);
        let block = self.block_around(left.start);
        (window.start, window.bytes) = match window.ahead.pop_front() {
            Some(request) => self.receive(request)?,
            None if (!goes_on && wanted <= BLOCK) || block == (0..self.stamp.len) => self.block(block)?,
            None => self.receive(
                self.request(left.start..left.end.min(left.start + wanted.clamp(window.step, REQUEST_BYTES))),
            )?,
        };
        let mut next = window.ahead.back().map_or(window.start + window.bytes.len() as u64, |(range, _)| range.end);
        while goes_on && window.step == largest && window.ahead.len() < AHEAD && next < left.end {
            window.ahead.push_back(self.request(next..left.end.min(next + largest)));
            next += largest;
        }
        Ok(())
    }
}
