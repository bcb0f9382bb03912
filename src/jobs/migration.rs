//! Brings what earlier releases stored up to today's form, which is the only one that other modules know.
//!
//! | Stored | Version | Written by |
//! |-|-|-|
//! | Serialized plans, and pickled scans, batches and datasets | 1 | 91aea25, and 73691b3 with more fields |
//! | The journal of a conversion | 1 | The same two |
//! | The checkpoint of an epoch | 1 | Today's code |
//!
//! To change a stored struct, raise its version here and add a step. `tests/data/releases/` has files of each release.

use serde_json::{Value, json};

use crate::base::error::{Error, Result};

pub(crate) const PLAN_VERSION: u32 = 2;
pub(crate) const JOURNAL_VERSION: u64 = 2;
pub(crate) const CHECKPOINT_VERSION: u64 = 1;

fn too_new(what: &str, version: u64) -> Error {
    Error::unsupported(format!("the {what} has version {version}, which needs a newer shardframe"))
}

/// Upgrades the JSON of a plan, and of the dataset or the loader that has it.
pub(crate) fn plan(version: u32, json: String) -> Result<String> {
    match version {
        PLAN_VERSION => Ok(json),
        1 => {
            let upgraded = serde_json::from_str(&json).ok().and_then(plan_from_version_1);
            upgraded.map(|content| content.to_string()).ok_or_else(|| Error::invalid("the plan is damaged"))
        }
        _ => Err(too_new("plan", version.into())),
    }
}

/// Upgrades `job.json`. One that is damaged is left for its parser to refuse.
pub(crate) fn journal(mut job: Value) -> Result<Value> {
    match job["version"].as_u64() {
        Some(1) => {
            // Such a job replaced any file that had no receipt.
            fill(&mut job, json!({"mode": "Replace"}));
            job.get_mut("options").and_then(Value::as_object_mut).map(|options| options.remove("read.memory_map"));
            for column in each(&mut job, "/columns") {
                column.get_mut("metadata").and_then(|metadata| take(metadata, "shardframe:encodings"));
            }
            job["version"] = JOURNAL_VERSION.into();
            Ok(job)
        }
        Some(version) if version != JOURNAL_VERSION => Err(too_new("resume state", version)),
        _ => Ok(job),
    }
}

/// Upgrades the checkpoint of an epoch. One that is damaged is left for its parser to refuse.
pub(crate) fn checkpoint(stored: Value) -> Result<Value> {
    match stored["version"].as_u64() {
        Some(version) if version != CHECKPOINT_VERSION => Err(too_new("checkpoint", version)),
        _ => Ok(stored),
    }
}

/// Upgrades the options of a loader in a pickle of version 1, whose shards were balanced by rows only in a shuffle.
pub(crate) fn loader_options_from_version_1(mut options: Value) -> Value {
    let is_by_bytes = options["shuffle"] != true && options["balance"].is_null();
    if let Some(options) = options.as_object_mut().filter(|_| is_by_bytes) {
        options.insert("balance".into(), "bytes".into());
    }
    options
}

/// Gives an object the fields of `defaults` that it lacks.
fn fill(object: &mut Value, defaults: Value) {
    if let (Value::Object(object), Value::Object(defaults)) = (object, defaults) {
        defaults.into_iter().for_each(|(name, value)| _ = object.entry(name).or_insert(value));
    }
}

fn take(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.remove(name)
}

/// Returns the items of an array or the values of an object, if `pointer` leads to one.
fn each<'a>(value: &'a mut Value, pointer: &str) -> Vec<&'a mut Value> {
    match value.pointer_mut(pointer) {
        Some(Value::Array(items)) => items.iter_mut().collect(),
        Some(Value::Object(fields)) => fields.values_mut().collect(),
        _ => Vec::new(),
    }
}

/// Version 1 had a shape for each holder of a plan, with the settings and the row indexes beside the plan.
fn plan_from_version_1(mut old: Value) -> Option<Value> {
    let (mut holder, state, mut settings) = match old.as_array_mut().map(Vec::as_mut_slice) {
        None => (json!({"plan": take(&mut old, "plan")?}), Value::Null, take(&mut old, "settings")?),
        Some([dataset, padding, settings]) => (dataset.take(), padding.take(), settings.take()),
        Some([loader, settings]) if loader.get("mapped").is_some() => {
            let options = loader_options_from_version_1(take(loader, "options")?);
            (take(loader, "mapped")?, json!({"options": options, "progress": {}}), settings.take())
        }
        Some([plan, settings]) => (json!({"plan": plan.take()}), Value::Null, settings.take()),
        Some(_) => return None,
    };
    fill(&mut settings, json!({"memory_map": false}));
    let mut plan = take(&mut holder, "plan")?;
    let (inputs, mut virtual_columns) = (take(&mut plan, "parts")?, take(&mut plan, "added")?);
    fill(&mut virtual_columns, json!({"stored_keys": []}));
    let indexes = take(&mut holder, "maps");
    fill(&mut plan, json!({"inputs": inputs, "indexes": indexes, "virtual_columns": virtual_columns}));
    fill(&mut plan, json!({"settings": settings, "rows_before": 0}));
    each(&mut plan, "/inputs").into_iter().for_each(input_from_version_1);
    details_from_version_1(plan.pointer_mut("/layout/details")?);
    Some(json!({"plan": plan, "state": state}))
}

fn input_from_version_1(input: &mut Value) {
    fill(input, json!({"beside": []}));
    input.get_mut("span").into_iter().for_each(|span| fill(span, json!({"is_slice": false})));
    each(input, "/beside").into_iter().for_each(input_from_version_1);
}

/// Upgrades what a format keeps in a layout. A field that no other format has tells which it is.
fn details_from_version_1(details: &mut Value) {
    if let Some(records) = details.get_mut("records") {
        examples_from_version_1(records);
    } else if let Some(stored) = details.pointer_mut("/stored/details") {
        details_from_version_1(stored);
        for leaf in each(details, "/columns").into_iter().flat_map(|column| each(column, "/0/leaves")) {
            fill(leaf, json!({"is_bfloat16": false}));
        }
    } else if details.get("types").is_some() {
        fill(details, json!({"refuses_unknown": false}));
        each(details, "/examples").into_iter().for_each(examples_from_version_1);
    } else if details.get("first_file").is_some() {
        fill(details, json!({"shaped": [], "is_union": false}));
    } else if details.is_object() {
        each(details, "/files").into_iter().for_each(input_from_version_1);
    } else {
        // Event files had only the root of their logdir.
        *details = json!({"root": details.take(), "files": []});
    }
}

fn examples_from_version_1(layout: &mut Value) {
    fill(layout, json!({"sampled_records": 0, "sampled_bytes": 0, "required": []}));
    each(layout, "/columns").into_iter().for_each(|column| fill(column, json!({"has_invalid_utf8": false})));
}
