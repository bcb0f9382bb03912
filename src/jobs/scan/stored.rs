//! The form in which a plan is pickled or serialized. `jobs/migration.rs` brings older forms up to it.

use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::Plan;
use super::filter::Predicate;
use super::saved_settings::SavedSettings;
use super::virtual_columns::VirtualColumns;
use crate::base::error::{Error, Result};
use crate::base::options::FormatOptions;
use crate::base::settings::Settings;
use crate::columns::batching::RowOptions;
use crate::interface::format::FormatReader;
use crate::interface::request::Layout;
use crate::interface::row_index::RowIndex;
use crate::io::input::Input;
use crate::jobs::migration::{self, PLAN_VERSION};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Plan")]
pub(crate) struct PlanFields {
    format: String,
    options: FormatOptions,
    inputs: Arc<[Input]>,
    indexes: Option<Arc<[RowIndex]>>,
    layout: Layout,
    virtual_columns: VirtualColumns,
    rows: RowOptions,
    rows_before: u64,
    warned: Vec<String>,
    settings: SavedSettings,
    #[serde(skip)]
    reader: OnceLock<Arc<dyn FormatReader>>,
    #[serde(skip)]
    dropped_rows: u64,
    #[serde(skip)]
    predicates: Vec<Predicate>,
    #[serde(skip)]
    filtered_limit: Option<usize>,
    #[serde(skip)]
    inputs_digest: OnceLock<u32>,
    #[serde(skip)]
    has_query_columns: bool,
    #[serde(skip)]
    is_for_polars: bool,
    #[serde(skip)]
    handlers: Settings,
}

/// A plan, and the state of the dataset or the loader that has it.
#[derive(Serialize, Deserialize)]
struct Content<T> {
    #[serde(with = "PlanFields")]
    plan: Plan,
    state: T,
}

/// The content is one string, so that formats which do not describe themselves can hold it too.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredPlan {
    pub version: u32,
    pub json: String,
}

impl StoredPlan {
    /// Stores a plan without the secrets among its storage options.
    pub fn new(plan: &Plan, state: impl Serialize) -> Result<Self> {
        Self::with_secrets(Plan { settings: plan.settings.without_secrets(), ..plan.clone() }, state)
    }

    /// Stores a plan for a task on a cluster, which has no other way to the secrets.
    pub fn with_secrets(plan: Plan, state: impl Serialize) -> Result<Self> {
        if !plan.predicates.is_empty() {
            return Err(Error::unsupported("a plan with a predicate cannot be serialized"));
        }
        let json = serde_json::to_string(&Content { plan, state });
        let json = json.map_err(|error| Error::unsupported(format!("this scan cannot be stored: {error}")))?;
        Ok(Self { version: PLAN_VERSION, json })
    }

    pub fn load<T: DeserializeOwned>(self) -> Result<(Plan, T)> {
        let damaged = |error: serde_json::Error| Error::invalid(format!("the plan is damaged: {error}"));
        let Content { plan, state } =
            serde_json::from_str(&migration::plan(self.version, self.json)?).map_err(damaged)?;
        let indexes = plan.indexes.as_deref().unwrap_or_default();
        if indexes.len() > plan.inputs.len() || !indexes.iter().all(RowIndex::is_valid) {
            return Err(Error::invalid("the plan is damaged"));
        }
        plan.selected().map(|_| (plan, state))
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredPlan::new(self, ()).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mut plan, ()) = StoredPlan::deserialize(deserializer)?.load().map_err(de::Error::custom)?;
        // Mapping is unsafe, and deserializing is not.
        plan.settings.memory_map = false;
        Ok(plan)
    }
}
