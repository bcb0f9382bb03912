//! Options by name. Which of them apply is known only once the format is.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::error::{Error, Result};

/// The options that were given, under the names of Python's keywords.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Options(Map<String, Value>);

/// The formats whose typed options were given. They share names, so those of one would pass for another's.
#[derive(Debug, Clone, Default)]
pub(crate) struct MeantFor(Vec<&'static str>);

impl MeantFor {
    pub fn add(&mut self, format: &'static str) {
        self.0.push(format);
    }

    pub fn check(&self, format: &str) -> Result<()> {
        match self.0.iter().find(|&&meant| meant != format && (meant, format) != ("tfrecord", "tfds")) {
            Some(other) => Err(Error::invalid(format!("options for {other} were given, but the format is {format}"))),
            None => Ok(()),
        }
    }
}

/// A struct whose fields are options, all with a default.
pub(crate) trait Group: Default + Serialize + DeserializeOwned {}

impl<T: Default + Serialize + DeserializeOwned> Group for T {}

fn fields(group: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(group) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

impl IntoIterator for Options {
    type Item = (String, Value);
    type IntoIter = serde_json::map::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Options {
    /// Takes over a group. What it leaves at the default counts as not given.
    pub fn set<T: Default + Serialize>(&mut self, group: &T) {
        let defaults = fields(&T::default());
        for (name, value) in fields(group) {
            if defaults.get(&name) == Some(&value) {
                self.0.remove(&name);
            } else {
                self.0.insert(name, value);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Removes the options of one group.
    pub fn take<T: Group>(&mut self) -> Result<T> {
        let mut given = Map::new();
        for (name, value) in fields(&T::default()).keys().filter_map(|name| self.0.remove_entry(name)) {
            // One at a time, as serde does not say which field it refused.
            let alone = Value::Object(Map::from_iter([(name.clone(), value.clone())]));
            T::deserialize(&alone).map_err(|error| {
                Error::invalid(error.to_string().replace('`', "\"")).with_hint(format!("check `{name}`"))
            })?;
            given.insert(name, value);
        }
        T::deserialize(Value::Object(given)).map_err(|error| Error::invalid(error.to_string()))
    }

    /// Reads all options as one group. `job` ends the sentence "it does not apply to".
    pub fn parse<T: Group>(&self, job: &str) -> Result<T> {
        let mut rest = self.clone();
        let group = rest.take()?;
        match rest.0.keys().next() {
            Some(name) => {
                Err(Error::invalid(format!("an option does not apply to {job}")).with_hint(format!("remove `{name}`")))
            }
            None => Ok(group),
        }
    }
}
