//! Writes and removes objects.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::{MultipartUpload, ObjectStoreExt, PutMode};

use super::client::{Client, Request};
use super::conditional::{self, Outcome};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::io::storage::{Fingerprint, RandomAccess, forget_listings, read_up_to};
use crate::io::storage::{Mode, check_writable, find_file};

/// S3 and Google take 10,000 parts of at least 5 MiB, and R2 wants all but the last of one size.
const LEAST_PART: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;
const BEGIN_TIMEOUT: Duration = Duration::from_secs(2);
const ABORT_TIMEOUT: Duration = Duration::from_secs(10);

fn writer(path: &Path, context: &Context) -> Result<Client> {
    check_writable(path)?;
    forget_listings(context);
    Client::new(path, context)
}

pub(crate) fn put(path: &Path, content: Vec<u8>, mode: Mode, context: &Context) -> Result<()> {
    let (client, content) = (writer(path, context)?, Bytes::from(content));
    if mode == Mode::Create {
        check_absent(path, context)?;
        let (store, key, payload) = (client.connection.store(), client.key.clone(), content.clone().into());
        let write = async move { store.put_opts(&key, payload, PutMode::Create.into()).await };
        let outcome = client.spawn(conditional::create(write)).wait(context);
        let fingerprint = Fingerprint::of(&RandomAccess::memory(content.clone().into()))?;
        if is_created(outcome, path, fingerprint, context)? {
            return Ok(());
        }
    }
    let request = client.request(move |store, key| {
        let content = content.clone();
        async move { store.put(&key, content.into()).await.map(drop) }
    });
    request.wait(context)
}

pub(crate) fn put_file(path: &Path, mut file: File, mode: Mode, context: &Context) -> Result<()> {
    if file.metadata()?.len() > LEAST_PART {
        return Upload::start(path, file, context)?.complete(mode, context);
    }
    file.rewind()?;
    put(path, read_up_to(&mut file, usize::MAX)?, mode, context)
}

/// Checks once more that the object is absent, since some stores lack conditional writes or ignore the condition.
fn check_absent(path: &Path, context: &Context) -> Result<()> {
    match find_file(path, &context.without_listings())? {
        Some(_) => Err(Error::output_exists()),
        None => Ok(()),
    }
}

/// Returns false if the write must be made again without its condition.
fn is_created(outcome: Result<Outcome>, path: &Path, ours: Fingerprint, context: &Context) -> Result<bool> {
    forget_listings(context);
    match outcome {
        Ok(Outcome::Created) => Ok(true),
        Ok(Outcome::NotImplemented) => Ok(false),
        Ok(Outcome::Exists) => Err(Error::output_exists()),
        Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
        // The store may have done it, and only its answer was lost.
        _ if has_arrived(path, ours, context) => Ok(true),
        Ok(Outcome::ExistsAfterRetry) => Err(Error::output_exists()),
        Err(error) => Err(error),
    }
}

fn has_arrived(path: &Path, ours: Fingerprint, context: &Context) -> bool {
    let found = RandomAccess::open(path, context).and_then(|object| Fingerprint::of(&object));
    found.is_ok_and(|found| found == ours)
}

/// Copies an object within one bucket.
pub(crate) fn copy(from: &Path, to: &Path, context: &Context) -> Result<()> {
    let from = Client::new(from, context)?.key;
    let request = writer(to, context)?.request(move |store, to| {
        let from = from.clone();
        async move { store.copy(&from, &to).await }
    });
    request.wait(context)
}

pub(crate) fn delete(path: &Path, context: &Context) -> Result<()> {
    writer(path, context)?.request(|store, key| async move { store.delete(&key).await }).wait(context)
}

/// The object of a multipart upload appears when the upload is completed. Dropping it before that aborts it.
pub(crate) struct Upload {
    client: Client,
    path: Box<Path>,
    fingerprint: Fingerprint,
    upload: Option<Arc<tokio::sync::Mutex<Box<dyn MultipartUpload>>>>,
    parts: VecDeque<Request<()>>,
}

impl Upload {
    /// Starts the upload, and returns while the last few parts are still under way.
    pub fn start(path: &Path, file: File, context: &Context) -> Result<Self> {
        let (client, file) = (writer(path, context)?, RandomAccess::file(file)?);
        let fingerprint = Fingerprint::of(&file)?;
        // Stopping at once would leave an upload that nobody knows of.
        let (start, outer) = (Instant::now(), context.clone());
        let should_stop = move || start.elapsed() > BEGIN_TIMEOUT && outer.check_interrupt().is_err();
        let begin = client.request(|store, key| async move { store.put_multipart(&key).await });
        let upload = Arc::new(tokio::sync::Mutex::new(begin.wait(&Context::default().with_interrupt(should_stop))?));
        let mut this =
            Self { client, path: path.into(), fingerprint, upload: Some(Arc::clone(&upload)), parts: VecDeque::new() };
        let part_bytes = file.len().div_ceil(MAX_PARTS).max(LEAST_PART) as usize;
        for offset in (0..file.len()).step_by(part_bytes) {
            this.wait_until(PARTS_AT_ONCE - 1, context)?;
            let mut part = Vec::new();
            file.append_to(&mut part, offset, part_bytes)?;
            let mut upload = upload.try_lock().map_err(std::io::Error::other)?;
            this.parts.push_back(this.client.spawn(upload.put_part(part.into())));
        }
        Ok(this)
    }

    fn wait_until(&mut self, left: usize, context: &Context) -> Result<()> {
        self.parts.drain(..self.parts.len().saturating_sub(left)).try_for_each(|part| part.wait(context))
    }

    /// Waits for all parts.
    pub fn settle(&mut self, context: &Context) -> Result<()> {
        self.wait_until(0, context)
    }

    pub fn complete(mut self, mode: Mode, context: &Context) -> Result<()> {
        self.settle(context)?;
        let Some(upload) = self.upload.clone() else { return Ok(()) };
        let complete = async move { upload.lock().await.complete().await };
        let outcome = match mode {
            Mode::Replace => self.client.spawn(complete).wait(context).map(|_| Outcome::Created),
            Mode::Create => {
                check_absent(&self.path, context)?;
                self.client.spawn(conditional::create(complete)).wait(context)
            }
        };
        if !is_created(outcome, &self.path, self.fingerprint, context)? {
            return Err(Error::unsupported("the store does not complete uploads"));
        }
        self.upload = None;
        Ok(())
    }

    /// Aborts the upload. This fails only if the store does not answer in time.
    pub fn abort(&mut self) -> Result<()> {
        self.parts.clear();
        let Some(upload) = self.upload.take() else { return Ok(()) };
        let start = Instant::now();
        let deadline = Context::default().with_interrupt(move || start.elapsed() > ABORT_TIMEOUT);
        let _ = self.client.spawn(async move { upload.lock().await.abort().await }).wait(&deadline);
        deadline.check_interrupt()
    }

    /// Leaves the parts to the store's own rules.
    pub fn abandon(mut self) {
        self.upload = None;
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let _ = self.abort();
    }
}
