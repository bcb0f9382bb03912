//! Runs requests for threads that block.

use std::collections::HashMap;
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};

use object_store::ObjectStore;
use object_store::path::Path as Key;
use tokio::runtime::{Handle, Runtime};
use tokio::task::AbortHandle;

use super::answers::Exchange;
use super::config::Config;
use super::connection::Connection;
use super::credentials;
use super::failure::{translate, was_cut};
use super::fence::Fence;
use crate::base::context::{Context, INTERRUPT_POLL};
use crate::base::error::{Error, Result};
use crate::base::fork::Global;
use crate::base::hint::option;
use crate::base::sync::lock;

const MAX_STORES: usize = 64;
/// A request whose answer was cut short is repeated this many times, beyond the crate's own retries.
const EXTRA_TRIES: usize = 5;

struct Process {
    id: u32,
    runtime: Runtime,
    stores: HashMap<Config, Arc<Connection>>,
}

#[derive(Default)]
struct OfRun {
    connections: Mutex<HashMap<(u32, Config), Arc<Connection>>>,
    fence: Fence,
}

static PROCESS: Global<Option<Process>> = Global::new(None);

/// A forked process has none of its parent's threads, and must not touch its connections.
fn with_process<T>(threads: usize, work: impl FnOnce(&mut Process) -> T) -> Result<T> {
    PROCESS.with(|slot| {
        let id = std::process::id();
        std::mem::forget(slot.take_if(|process| process.id != id));
        let process = match slot {
            Some(process) => process,
            none => {
                let mut builder = tokio::runtime::Builder::new_multi_thread();
                let runtime =
                    builder.worker_threads(threads.min(8)).thread_name("shardframe-io").enable_all().build()?;
                none.insert(Process { id, runtime, stores: HashMap::new() })
            }
        };
        Ok(work(process))
    })
}

/// Returns the run's connection. Runs share one, unless its identity was looked up, since the user may have changed that.
fn connect(config: &Config, context: &Context) -> Result<Arc<Connection>> {
    let (mut of_run, key) = (lock(&context.connections::<OfRun>().connections), (std::process::id(), config.clone()));
    if let Some(connection) = of_run.get(&key) {
        return Ok(Arc::clone(connection));
    }
    let mut options = config.store_options()?;
    let provider = credentials::find(&config.url, &mut options)?;
    // A connection to the Hub keeps the commit that it has resolved, and a later run wants the latest.
    let is_shared = (provider.is_none() || options.has_given_provider()) && options.kind != super::options::Kind::Hub;
    let shared = with_process(context.threads(), |process| process.stores.get(config).filter(|_| is_shared).cloned())?;
    let connection = shared.map_or_else(|| Connection::new(config, options, provider).map(Arc::new), Ok)?;
    if is_shared {
        with_process(context.threads(), |process| {
            if process.stores.len() >= MAX_STORES {
                process.stores.clear();
            }
            process.stores.insert(config.clone(), Arc::clone(&connection));
        })?;
    }
    // Each signed link has a store of its own, and a run may have any number of links.
    if !config.url.starts_with("http") {
        of_run.insert(key, Arc::clone(&connection));
    }
    Ok(connection)
}

/// A client addresses one key in one store.
#[derive(Clone)]
pub(super) struct Client {
    pub connection: Arc<Connection>,
    pub key: Key,
    pub fence: Fence,
    config: Arc<Config>,
    runtime: Handle,
}

impl Client {
    pub fn new(path: &Path, context: &Context) -> Result<Self> {
        let (config, key) = Config::new(path, &context.storage_options)?;
        let runtime = with_process(context.threads(), |process| process.runtime.handle().clone())?;
        let connection = match context.object_stores.get(&config.url) {
            Some(own) => Arc::new(Connection::of(Arc::clone(own))),
            None => connect(&config, context)?,
        };
        let fence = context.connections::<OfRun>().fence.clone();
        Ok(Self { connection, key, fence, config: Arc::new(config), runtime })
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Request<T> {
        let ((done, answer), config) = (channel(), Arc::clone(&self.config));
        let work = self.fence.clone().around(work);
        let task = self.runtime.spawn(async move {
            let (result, exchange) = Exchange::recording(work).await;
            let _ = done.send(result.map_err(|error| translate(&error, &exchange, &config)));
        });
        Request { answer: Mutex::new(answer), task: task.abort_handle() }
    }

    /// Starts a request that may be repeated.
    pub fn request<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send>(
        &self,
        work: impl Fn(Arc<dyn ObjectStore>, Key) -> F + Send + 'static,
    ) -> Request<T> {
        let (connection, key) = (Arc::clone(&self.connection), self.key.clone());
        self.spawn(async move {
            for _ in 0..EXTRA_TRIES {
                let store = connection.store();
                match work(Arc::clone(&store), key.clone()).await {
                    // There is another store if the answer has named the region of the bucket.
                    Err(error) if was_cut(&error) || !Arc::ptr_eq(&store, &connection.store()) => {}
                    result => return result,
                }
            }
            work(connection.store(), key).await
        })
    }
}

/// This is a handle to a running request. Dropping it cancels the request.
pub(super) struct Request<T> {
    answer: Mutex<Receiver<Result<T>>>,
    task: AbortHandle,
}

impl<T> Request<T> {
    pub fn wait(self, context: &Context) -> Result<T> {
        loop {
            match lock(&self.answer).recv_timeout(INTERRUPT_POLL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => context.check_interrupt()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::invalid("the store's client gave up on the request")
                        .with_hint(format!("check the endpoint in {}", option("storage_options"))));
                }
            }
        }
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
