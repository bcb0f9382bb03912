//! The options that decide which columns features become.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use glob::Pattern;
use serde::{Deserialize, Serialize};

use super::{Encodings, RecordType, StoredSchema};
use crate::base::error::Result;
use crate::base::options::options;

/// When a feature becomes a list column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lists {
    /// If some sampled record has several values.
    #[default]
    Auto,
    /// Always, which keeps empty lists apart from nulls.
    Always,
}

/// The option `lists`: a rule for all features, or the names and globs of those that must be lists.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum ListChoice {
    Rule(Lists),
    Names(Vec<String>),
}

impl Default for ListChoice {
    fn default() -> Self {
        Self::Rule(Lists::Auto)
    }
}

impl<'de> Deserialize<'de> for ListChoice {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = serde_json::Value::deserialize(deserializer)?;
        let choice = match given.as_str() {
            Some(glob) if glob.contains(['*', '?', '[']) => Ok(Self::Names(vec![glob.into()])),
            Some(_) => Lists::deserialize(&given).map(Self::Rule),
            None => Vec::deserialize(&given).map(Self::Names),
        };
        choice.map_err(|_| serde::de::Error::custom(format!("{given} is not \"auto\", \"always\" or a list of names")))
    }
}

impl ListChoice {
    /// Returns a test for whether a name is `text`, or matches it as a glob.
    pub(super) fn matcher(text: &str) -> impl Fn(&str) -> bool {
        let pattern = Pattern::new(text).ok();
        move |name| name == text || pattern.as_ref().is_some_and(|pattern| pattern.matches(name))
    }
}

/// When a bytes feature becomes a string column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Strings {
    /// If every sampled value is text.
    #[default]
    Auto,
    /// Never: bytes stay binary.
    Never,
}

/// What to do with a feature that the schema lacks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExtraColumns {
    /// Fail, or widen the schema where the job can start again.
    #[default]
    Raise,
    /// Leave it out.
    Ignore,
}

options! {
    pub(crate) struct SchemaOptions {
        /// What each record holds. With `auto`, Examples and SequenceExamples are decoded, and anything else becomes one
        /// Binary column, `record`.
        pub record_type: RecordType, with_record_type(record_type: RecordType);

        /// Read just these features, as these types and in this order. Without it, a sidecar that a write left gives
        /// the types.
        #[option(flag = "", python = "SchemaLike | SchemaFile | None", python_note = "It may be a saved schema's path.")]
        pub schema: Option<SchemaRef>, with_schema(schema: impl Into<SchemaRef>) => Some(schema.into());

        /// Set the types of some features, and infer the rest.
        pub schema_overrides: Option<SchemaRef>,
            with_schema_overrides(overrides: impl Into<SchemaRef>) => Some(overrides.into());

        /// Read the bytes of these features as whole arrays: `raw`, `tensor` or `npy`. The sample gives the dtype and the
        /// shape of the last two. Raw bytes are a List of UInt8, unless `schema_overrides` has their type.
        #[option(python_note = r#"An example is `{"x": "tensor"}`."#)]
        pub encodings: Encodings, with_encodings(encodings: impl IntoIterator<Item = (impl Into<String>, Encoding)>)
            => encodings.into_iter().map(|(name, how)| (name.into(), how)).collect();

        /// When a feature becomes a List: with `auto` if it has several values, or `always`. Names or globs, such as
        /// `image/object/*`, make those features Lists. Default: auto.
        #[option(rust = "with_list_names")]
        pub lists: ListChoice, with_lists(lists: Lists) => ListChoice::Rule(lists);

        /// When bytes become a String: with `auto` if the sampled values are text, or `never`.
        pub strings: Strings, with_strings(strings: Strings);

        /// What to do with a feature or a field that the schema lacks, as when the sample did not show it.
        /// Unless it is given, `schema` and a sidecar leave other features out. Default: raise.
        #[option(python = r#"Literal["raise", "ignore"] = DEFAULT_EXTRA_COLUMNS"#)]
        pub extra_columns: Option<ExtraColumns>, with_extra_columns(extra_columns: ExtraColumns);
    }
    internal {
        /// The rows go straight into records, so a type that the user gives may change the kind of a feature.
        pub is_written_back: bool,
        /// A saved schema, which knows more of its features than their types.
        #[serde(skip)]
        pub stored: Option<StoredSchema>,
        /// That schema describes only some of the records, so the features that it lacks are inferred.
        #[serde(skip)]
        pub is_partial: bool,
    }
    setters: schema_setters
}

impl StoredSchema {
    pub fn apply(self, options: &mut SchemaOptions) -> Result<()> {
        options.schema = Some(Arc::new(Schema::new(self.fields()?)));
        if options.record_type == RecordType::Auto {
            options.record_type = self.record_type;
        }
        options.stored = Some(self);
        Ok(())
    }
}
