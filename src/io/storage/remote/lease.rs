//! A lock in a store. It is an object that is written on a condition, and that its holder keeps rewriting.
//!
//! A store cannot tell that a process has died, so an object that stays the same for a while may be taken over. Only
//! the waiting process measures that time, so no two clocks need to agree.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::{ObjectStoreExt, PutMode, UpdateVersion};

use super::client::Client;
use super::conditional::{self, Outcome};
use super::fence::{LOST, Validity};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::parallel::thread;
use crate::base::sync::lock;

const TERM: Duration = if cfg!(test) { Duration::from_millis(500) } else { Duration::from_secs(15) };
const RENEWAL: Duration = TERM.checked_div(5).unwrap();
const POLL: Duration = TERM.checked_div(60).unwrap();
/// No lock has more content than this.
const MAX_BYTES: u64 = 64;

/// This is `None` for a writer that may not replace a lock which was left behind. It goes on without one, since the
/// store would not let it replace data either.
pub(crate) struct Lease(Option<Renewal>);

struct Renewal {
    object: Arc<Mutex<LockObject>>,
    /// Dropping the sender ends the thread that renews the lease.
    renewing: (Sender<()>, JoinHandle<()>),
}

struct LockObject {
    client: Client,
    /// The content starts with this for as long as the lock is ours.
    owner: String,
    writes: u64,
    validity: Arc<Validity>,
}

impl Lease {
    pub fn acquire(path: &Path, context: &Context) -> Result<Self> {
        let (owner, now) = (format!("{:016x}", RandomState::new().hash_one(())), Instant::now());
        let mut object = LockObject { client: Client::new(path, context)?, owner, writes: 0, validity: Arc::default() };
        // The requests that renew a lock must not wait for that.
        let fence = std::mem::take(&mut object.client.fence);
        let (mut seen, mut since) = (None, now);
        while !object.write(PutMode::Create, context).or_else(|error| object.unless_present(error, context))? {
            let (version, content) = object.look(context)?.unzip();
            if content != seen {
                (seen, since) = (content, Instant::now());
            }
            // A holder that may not delete the object empties it.
            if seen.as_ref().is_some_and(Bytes::is_empty) || since.elapsed() > TERM {
                match object.write(version.map_or(PutMode::Overwrite, PutMode::Update), context) {
                    Ok(true) => break,
                    Err(error) if error.is_denied() => return Ok(Self(None)),
                    taken => drop(taken?),
                }
            }
            context.check_interrupt()?;
            std::thread::sleep(POLL);
        }
        fence.add(&object.validity);
        let (object, (stop, stopped)) = (Arc::new(Mutex::new(object)), channel());
        let shared = Arc::clone(&object);
        let renew = move || {
            while stopped.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                // The holder learns of a failure from `check`.
                let _ = lock(&shared).renew();
            }
        };
        Ok(Self(Some(Renewal { object, renewing: (stop, thread().spawn(renew)?) })))
    }

    pub fn check(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |held| lock(&held.object).check())
    }
}

impl LockObject {
    /// Returns the version and the content, if there is an object.
    fn read(&self, context: &Context) -> Result<Option<(UpdateVersion, Bytes)>> {
        let request = self.client.request(|store, key| async move {
            let found = match store.get(&key).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(None),
                found => found?,
            };
            let version = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: found.meta.version.clone() };
            let content = if found.meta.size > MAX_BYTES { Bytes::new() } else { found.bytes().await? };
            Ok(Some((version, content)))
        });
        request.wait(context)
    }

    /// Works as `read`, but takes an object that the store hides for none.
    fn look(&self, context: &Context) -> Result<Option<(UpdateVersion, Bytes)>> {
        self.read(context).or_else(|error| if error.is_denied() { Ok(None) } else { Err(error) })
    }

    /// Google denies a write to an object that exists, before it tests the condition, unless the writer may delete.
    fn unless_present(&self, error: Error, context: &Context) -> Result<bool> {
        if error.is_denied() && self.look(context)?.is_some() { Ok(false) } else { Err(error) }
    }

    /// Writes the object on a condition, and says whether the lock is then ours.
    fn write(&mut self, mode: PutMode, context: &Context) -> Result<bool> {
        self.writes += 1;
        let (content, start) = (Bytes::from(format!("{} {}", self.owner, self.writes)), Instant::now());
        let is_ours = |this: &Self| Ok::<_, Error>(this.look(context)?.is_some_and(|(_, found)| found == content));
        let is_written = match self.put(content.clone(), mode.clone(), context)? {
            Outcome::Created => true,
            Outcome::Exists => false,
            Outcome::ExistsAfterRetry => is_ours(self)?,
            // A store without conditions leaves a moment for a race.
            Outcome::NotImplemented if mode == PutMode::Create && self.look(context)?.is_some() => false,
            Outcome::NotImplemented => {
                self.put(content.clone(), PutMode::Overwrite, context)?;
                self.look(context)?.is_none_or(|(_, found)| found == content)
            }
        };
        if is_written {
            self.extend(start);
        }
        Ok(is_written)
    }

    /// The other half of the term is for requests that are under way.
    fn extend(&self, renewed: Instant) {
        *lock(&self.validity) = Some(renewed + TERM / 2);
    }

    fn put(&self, content: Bytes, mode: PutMode, context: &Context) -> Result<Outcome> {
        let request = self.client.request(move |store, key| {
            let (content, mode) = (content.clone(), mode.clone());
            conditional::create(async move { store.put_opts(&key, content.into(), mode.into()).await })
        });
        request.wait(context)
    }

    fn renew(&mut self) -> Result<()> {
        let (context, start) = (within_term(), Instant::now());
        let renewed = match self.read(&context) {
            Ok(Some((version, content))) if content.starts_with(self.owner.as_bytes()) => {
                self.write(PutMode::Update(version), &context)
            }
            found => found.map(|_| false),
        };
        match renewed {
            Ok(true) => return Ok(()),
            // A writer that may not read or replace the object holds the lock as well as it can.
            Err(error) if error.is_denied() => {
                self.extend(start);
                return Ok(());
            }
            Ok(false) => *lock(&self.validity) = None,
            Err(_) => {}
        }
        Err(std::io::Error::other(LOST).into())
    }

    fn check(&mut self) -> Result<()> {
        let is_valid = lock(&self.validity).is_some_and(|end| Instant::now() < end);
        if is_valid { Ok(()) } else { self.renew() }
    }

    fn release(&self) {
        let context = within_term();
        let deleted = self.client.request(|store, key| async move { store.delete(&key).await }).wait(&context);
        if deleted.is_err_and(|error| error.is_denied()) {
            let _ = self.put(Bytes::new(), PutMode::Overwrite, &context);
        }
    }
}

/// Returns a context that gives up once the lease would have run out anyway.
fn within_term() -> Context {
    let start = Instant::now();
    Context::default().with_interrupt(move || start.elapsed() > TERM)
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(Renewal { object, renewing: (stop, thread) }) = self.0.take() else { return };
        drop(stop);
        let _ = thread.join();
        let mut object = lock(&object);
        if object.check().is_ok() {
            object.release();
        }
    }
}
