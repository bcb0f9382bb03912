//! Writes and removes objects.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::multipart::{MultipartStore, PartId};
use object_store::{MultipartUpload, ObjectStoreExt, PutMode};

use super::client::{Client, Request};
use super::conditional::{self, Outcome};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::io::storage::{Fingerprint, RandomAccess, forget_listings, read_up_to};
use crate::io::storage::{Mode, UploadId, check_writable, find_file, has_arrived};

/// S3 and Google take 10,000 parts of at least 5 MiB, and R2 wants all but the last of one size.
const LEAST_PART: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
/// This many parts are under way at once, or one for each thread.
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
        if is_created(outcome, || has_arrived(path, fingerprint, None, context).unwrap_or(false), context)? {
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
fn is_created(outcome: Result<Outcome>, has_arrived: impl Fn() -> bool, context: &Context) -> Result<bool> {
    forget_listings(context);
    match outcome {
        Ok(Outcome::Created) => Ok(true),
        Ok(Outcome::NotImplemented) => Ok(false),
        Ok(Outcome::Exists) => Err(Error::output_exists()),
        Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
        // The store may have done it, and only its answer was lost.
        _ if has_arrived() => Ok(true),
        Ok(Outcome::ExistsAfterRetry) => Err(Error::output_exists()),
        Err(error) => Err(error),
    }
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

/// Says whether another process can complete an upload to `path`. A store of the caller's own hides its ids.
pub(crate) fn has_upload_ids(path: &Path, context: &Context) -> Result<bool> {
    Ok(Client::new(path, context)?.connection.uploads().is_some())
}

#[derive(Clone)]
enum Handle {
    Named(Arc<dyn MultipartStore>, String),
    Nameless(Arc<tokio::sync::Mutex<Box<dyn MultipartUpload>>>),
}

/// The object of a multipart upload appears when the upload is completed. Dropping it before that aborts it.
pub(crate) struct Upload {
    client: Client,
    path: Box<Path>,
    fingerprint: Fingerprint,
    upload: Option<Handle>,
    /// The store has given these ids to the parts that have arrived.
    arrived: Vec<String>,
    parts: VecDeque<Request<String>>,
}

impl Upload {
    /// Starts the upload, and returns while the last few parts are still under way.
    pub fn start(path: &Path, file: File, context: &Context) -> Result<Self> {
        let (client, file) = (writer(path, context)?, RandomAccess::file(file)?);
        let (fingerprint, connection) = (Fingerprint::of(&file)?, Arc::clone(&client.connection));
        let begin = client.request(move |store, key| {
            let uploads = connection.uploads();
            async move {
                Ok(match uploads {
                    Some(uploads) => Handle::Named(Arc::clone(&uploads), uploads.create_multipart(&key).await?),
                    None => Handle::Nameless(Arc::new(store.put_multipart(&key).await?.into())),
                })
            }
        });
        // Stopping at once would leave an upload that nobody knows of.
        let handle = begin.wait(&context.with_grace(BEGIN_TIMEOUT))?;
        let mut this = Self::new(client, path, fingerprint, handle.clone(), Vec::new());
        let part_bytes = file.len().div_ceil(MAX_PARTS).max(LEAST_PART) as usize;
        for (number, offset) in (0..file.len()).step_by(part_bytes).enumerate() {
            this.wait_until(PARTS_AT_ONCE.max(context.threads()) - 1, context)?;
            let (mut part, key) = (Vec::new(), this.client.key.clone());
            file.append_to(&mut part, offset, part_bytes)?;
            this.parts.push_back(match handle.clone() {
                Handle::Named(store, id) => this
                    .client
                    .spawn(async move { Ok(store.put_part(&key, &id, number, part.into()).await?.content_id) }),
                Handle::Nameless(upload) => {
                    let sent = upload.try_lock().map_err(std::io::Error::other)?.put_part(part.into());
                    this.client.spawn(async move { sent.await.map(|()| String::new()) })
                }
            });
        }
        Ok(this)
    }

    /// Takes up an upload whose parts have all arrived. `fingerprint` is that of its content.
    pub fn resume(path: &Path, id: &UploadId, fingerprint: Fingerprint, context: &Context) -> Result<Self> {
        let client = writer(path, context)?;
        let store = client.connection.uploads().ok_or_else(|| Error::not_found("the store has no such upload"))?;
        Ok(Self::new(client, path, fingerprint, Handle::Named(store, id.id.clone()), id.parts.clone()))
    }

    fn new(client: Client, path: &Path, fingerprint: Fingerprint, handle: Handle, arrived: Vec<String>) -> Self {
        Self { client, path: path.into(), fingerprint, upload: Some(handle), arrived, parts: VecDeque::new() }
    }

    fn wait_until(&mut self, left: usize, context: &Context) -> Result<()> {
        for part in self.parts.drain(..self.parts.len().saturating_sub(left)) {
            self.arrived.push(part.wait(context)?);
        }
        Ok(())
    }

    /// Waits for all parts. Returns what [`resume`](Self::resume) needs, if the store tells it.
    pub fn settle(&mut self, context: &Context) -> Result<Option<UploadId>> {
        self.wait_until(0, context)?;
        let Some(Handle::Named(_, id)) = &self.upload else { return Ok(None) };
        Ok(Some(UploadId { id: id.clone(), parts: self.arrived.clone() }))
    }

    pub fn complete(&mut self, mode: Mode, context: &Context) -> Result<()> {
        self.settle(context)?;
        let Some(handle) = self.upload.clone() else { return Ok(()) };
        let parts = self.arrived.iter().map(|id| PartId { content_id: id.clone() }).collect();
        let key = self.client.key.clone();
        let complete = async move {
            match handle {
                Handle::Named(store, id) => store.complete_multipart(&key, &id, parts).await,
                Handle::Nameless(upload) => upload.lock().await.complete().await,
            }
        };
        // The old object may have the same fingerprint, so only another stamp shows that ours has replaced it.
        let old = find_file(&self.path, &context.without_listings())?;
        let outcome = match mode {
            Mode::Replace => self.client.spawn(complete).wait(context).map(|_| Outcome::Created),
            Mode::Create if old.is_some() => return Err(Error::output_exists()),
            Mode::Create => self.client.spawn(conditional::create(complete)).wait(context),
        };
        let has_arrived = || has_arrived(&self.path, self.fingerprint, old.as_ref(), context).unwrap_or(false);
        if !is_created(outcome, has_arrived, context)? {
            return Err(Error::unsupported("the store does not complete uploads"));
        }
        self.upload = None;
        Ok(())
    }

    /// Aborts the upload. This fails only if the store does not answer in time.
    pub fn abort(&mut self) -> Result<()> {
        self.parts.clear();
        let Some(handle) = self.upload.take() else { return Ok(()) };
        let (start, key) = (Instant::now(), self.client.key.clone());
        let deadline = Context::default().with_interrupt(move || start.elapsed() > ABORT_TIMEOUT);
        let abort = async move {
            match handle {
                Handle::Named(store, id) => store.abort_multipart(&key, &id).await,
                Handle::Nameless(upload) => upload.lock().await.abort().await,
            }
        };
        let _ = self.client.spawn(abort).wait(&deadline);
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
