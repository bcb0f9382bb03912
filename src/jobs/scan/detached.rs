//! A plan that the user runs on an engine of their own.

use std::fmt;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::saved::SavedSettings;
use super::splitting::Split;
use super::{Query, Scan, ScanPlan, ScanReader};
use crate::base::context::Context;
use crate::base::error::{Result, Warning};
use crate::base::settings::Settings;

const VERSION: u32 = 1;

/// A scan whose files are listed and whose schema is settled, for a pipeline that runs it on its own engine.
///
/// Divide it with [`splits`](Self::splits), and [`read`](Self::read) each split wherever you like. The splits
/// together give the rows of [`Scan::reader`], in order.
///
/// ```
/// use shardframe::Scan;
///
/// let plan = Scan::new("examples/data/clicks@2").plan()?;
/// let mut rows = 0;
/// for split in plan.splits(4)? {
///     for batch in plan.read(&split)? {
///         rows += batch?.num_rows();
///     }
/// }
/// assert_eq!(rows, 200);
/// # Ok::<(), shardframe::Error>(())
/// ```
///
/// # Other processes
///
/// A plan and its splits serialize with any serde format, and later releases can read them. A plan over a
/// [stream](crate::Source::reader), or with a predicate, cannot be serialized. Secrets among the storage options are left out, so
/// another process needs them in its environment or from [`with_storage_options`](Self::with_storage_options).
/// A deserialized plan maps no files, and has no warning handler and no store of your own.
#[derive(Clone)]
pub struct Plan {
    plan: ScanPlan,
    schema: SchemaRef,
    settings: SavedSettings,
    /// This holds what cannot be serialized: the warning handler, and the caller's own stores.
    handlers: Settings,
}

/// The content is one string, so that formats which do not describe themselves can hold it too.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    json: String,
}

impl Scan {
    /// Lists the files and infers the schema, without reading the rows.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does before its first batch.
    pub fn plan(&self) -> Result<Plan> {
        let run = self.start();
        let mut plan = Plan::new(run.plan(&run.find()?, false)?, SavedSettings::of(&self.settings))?;
        plan.handlers = Settings { should_stop: None, should_not_commit: None, ..self.settings.clone() };
        Ok(plan)
    }
}

impl Plan {
    fn new(plan: ScanPlan, settings: SavedSettings) -> Result<Self> {
        Ok(Self { schema: plan.select(&Query::default())?.0, plan, settings, handlers: Settings::default() })
    }

    fn start(&self) -> Result<Context> {
        Ok(Context::new(&self.settings.restore(self.handlers.clone())?))
    }

    /// Returns the schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Divides the rows into at most `count` splits that are about equal in stored bytes.
    ///
    /// A file is cut only where a read can start in its middle, so a compressed file stays in one split. To find
    /// such places, this may pass over the record headers of a local file that has no index. If the scan has a row
    /// index or a row limit, the rows before each split are counted too.
    ///
    /// # Errors
    ///
    /// Fails if a file that it must look into has changed, is damaged or cannot be read.
    pub fn splits(&self, count: usize) -> Result<Vec<Split>> {
        self.plan.splits(count, 0, &self.start()?)
    }

    /// Reads one split. The reader does all its work on the thread that advances it, and starts no other.
    ///
    /// # Errors
    ///
    /// Fails if the split names files that this plan lacks. Damage, a file that has changed since it was planned,
    /// and a row that does not fit the schema are errors of the batch that reaches them.
    pub fn read(&self, split: &Split) -> Result<ScanReader> {
        self.plan.narrow(split)?.reader(&Query { on_calling_thread: true, ..Query::default() }, &self.start()?)
    }

    /// Adds settings for object stores, such as the secrets that serializing left out.
    pub fn with_storage_options(
        mut self,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Arc::make_mut(&mut self.settings.storage_options).extend(options);
        self.settings.withheld = None;
        self
    }

    /// Passes the warnings of each read to `handler`, in place of the scan's.
    pub fn with_warning_handler(mut self, handler: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        self.handlers.on_warning = Some(Arc::new(handler));
        self
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.plan.predicates.is_empty() {
            return Err(ser::Error::custom("a plan with a predicate cannot be serialized"));
        }
        let json = serde_json::to_string(&(&self.plan, self.settings.without_secrets())).map_err(ser::Error::custom)?;
        Stored { version: VERSION, json }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { version, json } = Stored::deserialize(deserializer)?;
        if version != VERSION {
            return Err(de::Error::custom(format!("the plan has version {version}, which needs a newer shardframe")));
        }
        let (plan, mut settings): (_, SavedSettings) = serde_json::from_str(&json).map_err(de::Error::custom)?;
        // Mapping is unsafe, and deserializing is not.
        settings.memory_map = false;
        Self::new(plan, settings).map_err(de::Error::custom)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("schema", &self.schema)
            .field("files", &self.plan.inputs.len())
            .finish_non_exhaustive()
    }
}
