//! Describes an option to the command and to the generator of Python's signatures.

use clap::builder::PossibleValue;
use serde::Serialize;
use serde_json::Value;

use super::named::is_size;

/// The values that an option takes, which decide its flag and its type in Python.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    Bool,
    Count,
    Integer,
    /// A count of bytes, which may have a unit.
    Size,
    Text,
    Choice(Vec<PossibleValue>),
    /// The command takes these with commas between them.
    Names,
    /// The command takes one of these with each flag, since they may hold commas.
    Texts,
    Schema,
    Encodings,
    Settings,
    Limits,
    CountOrAll,
    RuleOrNames,
    BoolOrNames,
    /// Only Python and Rust can give such a value.
    Other,
}

/// The type of an option's field. `fronts/options/kinds.rs` implements it for each.
pub(crate) trait OptionType: Serialize {
    fn kind() -> Kind;
}

/// What the fronts know of an option.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "python"), allow(dead_code))]
pub(crate) struct Definition {
    /// Options travel and are stored under this name, so it can never change.
    pub name: &'static str,
    pub description: String,
    pub kind: Kind,
    pub default: Value,
    /// This is Python's keyword. An empty one, or an empty flag, hides the option from that front.
    pub keyword: String,
    pub flag: String,
    pub setters: Vec<&'static str>,
    /// Python's type and any default, as in `int = 0`, where the kind does not tell them.
    pub python: Option<&'static str>,
    /// Python's description ends with this.
    pub python_note: Option<&'static str>,
    /// The help of the command shows the value as this.
    pub value_name: Option<&'static str>,
}

impl Definition {
    pub fn new<T: OptionType>(name: &'static str, doc: &[&str], default: &T) -> Self {
        let definition = Self {
            name,
            description: Vec::from_iter(doc.iter().flat_map(|line| line.split_whitespace())).join(" "),
            kind: T::kind(),
            default: serde_json::to_value(default).unwrap_or_default(),
            keyword: String::new(),
            flag: String::new(),
            setters: Vec::new(),
            python: None,
            python_note: None,
            value_name: None,
        };
        definition.name(name)
    }

    /// Returns the long flags. A switch that is on by default is turned off by its flag, and one that may be either has two.
    pub fn flags(&self) -> Vec<String> {
        match (&self.kind, self.default.as_bool(), self.flag.clone()) {
            (.., flag) if flag.is_empty() => Vec::new(),
            (Kind::Bool, Some(true), flag) => vec![format!("no-{flag}")],
            (Kind::Bool, None, flag) => vec![flag.clone(), format!("no-{flag}")],
            (.., flag) => vec![flag],
        }
    }

    /// Names an option whose field serde renames.
    pub fn name(self, name: &'static str) -> Self {
        let kind = if self.kind == Kind::Count && is_size(name) { Kind::Size } else { self.kind };
        Self { name, kind, keyword: name.into(), flag: name.replace('_', "-"), ..self }
    }

    /// Makes the command take one value with each flag.
    pub fn repeats(self, repeats: bool) -> Self {
        Self { kind: if repeats { Kind::Texts } else { self.kind }, ..self }
    }

    pub fn keyword(self, keyword: &str) -> Self {
        Self { keyword: keyword.into(), ..self }
    }

    pub fn flag(self, flag: &str) -> Self {
        Self { flag: flag.into(), ..self }
    }

    /// Adds the name of a setter, for the page of options.
    pub fn rust(mut self, setter: &'static str) -> Self {
        self.setters.push(setter);
        self
    }

    pub fn python(self, annotation: &'static str) -> Self {
        Self { python: Some(annotation), ..self }
    }

    pub fn python_note(self, note: &'static str) -> Self {
        Self { python_note: Some(note), ..self }
    }

    pub fn value_name(self, name: &'static str) -> Self {
        Self { value_name: Some(name), ..self }
    }
}
