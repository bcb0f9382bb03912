//! Carries the options of a format from a front to the format.
//!
//! Python and the command give options by name, and which names apply is known only once the format is. The
//! format then turns them into its own struct, once. Rust gives that struct directly.

use std::any::Any;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::error::{Error, Result};
use crate::base::hint;

/// This holds the given options under the names of Python's keywords. Plans and resume state store this form.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct NamedOptions(Map<String, Value>);

/// This holds the options for a format that is not yet known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct FormatOptions {
    named: NamedOptions,
    /// These are the structs that Rust gave, each with the name of its format. `named` mirrors them for storing.
    #[serde(skip)]
    typed: Vec<(&'static str, Arc<dyn Any + Send + Sync>)>,
}

/// A format that has no options uses this struct.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct NoOptions {}

impl From<NamedOptions> for FormatOptions {
    fn from(named: NamedOptions) -> Self {
        Self { named, typed: Vec::new() }
    }
}

impl FormatOptions {
    pub fn set<T: Group + Send + Sync + 'static>(&mut self, format: &'static str, options: T) {
        self.named.set(&options);
        self.typed.retain(|(_, earlier)| !earlier.is::<T>());
        self.typed.push((format, Arc::new(options)));
    }

    pub fn named(&self) -> &NamedOptions {
        &self.named
    }

    /// Gives access to the options that came by name. A struct that Rust gave is not changed by it.
    pub fn named_mut(&mut self) -> &mut NamedOptions {
        &mut self.named
    }

    /// Returns the options as the struct of `format`. Any option that the struct lacks is an error.
    ///
    /// `job` ends the sentence "an option does not apply to".
    pub fn resolve<T: Group + Clone + 'static>(&self, format: &str, job: &str) -> Result<T> {
        if let Some((other, _)) = self.typed.iter().find(|(_, options)| !options.is::<T>()) {
            return Err(Error::invalid(format!("options for {other} were given, but the format is {format}")));
        }
        match self.typed.first().and_then(|(_, options)| options.downcast_ref::<T>()) {
            Some(options) => Ok(options.clone()),
            None => self.named.parse(job),
        }
    }
}

/// A group is a struct whose fields are options, all with a default.
pub(crate) trait Group: Default + Serialize + DeserializeOwned {}

impl<T: Default + Serialize + DeserializeOwned> Group for T {}

fn fields(group: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(group) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

/// Returns the names of the options of a group.
pub(crate) fn names_of<T: Group>() -> Vec<String> {
    fields(&T::default()).into_iter().map(|(name, _)| name).collect()
}

/// Says whether an option is a count of bytes.
#[cfg(feature = "cli")]
pub(super) fn is_size(name: &str) -> bool {
    name.split('_').any(|word| word == "bytes")
}

/// Lets a codec have any letter case, and a size a unit.
fn respell(name: &str, value: Value) -> Result<Value> {
    Ok(match value {
        Value::String(codec) if name == "compression" => codec.to_ascii_lowercase().into(),
        #[cfg(feature = "cli")]
        Value::String(size) if is_size(name) => {
            parse_size(&size).map_err(|reason| Error::invalid(reason).with_hint(hint::check(name)))?.into()
        }
        Value::Object(limits) if name == "limits" => {
            let each = limits.into_iter().map(|(name, value)| respell(&name, value).map(|value| (name, value)));
            Value::Object(each.collect::<Result<_>>()?)
        }
        other => other,
    })
}

#[cfg(feature = "cli")]
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text).map_err(|_| format!("{text:?} is no size such as 5000, 5MB or 1.5GiB"))
}

impl IntoIterator for NamedOptions {
    type Item = (String, Value);
    type IntoIter = serde_json::map::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl NamedOptions {
    /// Sets the options of a group. An option that has its default value counts as not given.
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

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn insert(&mut self, name: &str, value: Value) {
        self.0.insert(name.into(), value);
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.insert(name, value.into());
        self
    }

    /// Returns the options that have one of these names.
    pub fn only(&self, names: &[String]) -> Self {
        Self(self.0.clone().into_iter().filter(|(name, _)| names.contains(name)).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Hands an option over, unless `other` has its own.
    pub fn move_to(&mut self, name: &str, other: &mut Self) {
        if !other.0.contains_key(name) {
            other.0.extend(self.0.remove_entry(name));
        }
    }

    /// Removes the options of one group, and returns them as its struct.
    pub fn take<T: Group>(&mut self) -> Result<T> {
        let mut given = Map::new();
        for (name, value) in fields(&T::default()).keys().filter_map(|name| self.0.remove_entry(name)) {
            let value = respell(&name, value)?;
            // Each option is tried alone, because serde does not say which field it refused.
            let alone = Value::Object(Map::from_iter([(name.clone(), value.clone())]));
            let reword = |error: String| error.replace('`', "\"").replace("a nonzero usize", "a number above zero");
            T::deserialize(&alone)
                .map_err(|error| Error::invalid(reword(error.to_string())).with_hint(hint::check(&name)))?;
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
                Err(Error::invalid(format!("an option does not apply to {job}")).with_hint(hint::remove(name)))
            }
            None => Ok(group),
        }
    }
}
