//! Warns of names and types in the options that the sample contradicts.

use super::spec::RecordLayout;
use super::text::Content;
use super::{Kind, ListChoice, SchemaOptions, Section, Survey};
use crate::base::context::Context;
use crate::base::error::{list_some, with_closest};
use crate::base::hint::option;
use crate::numpy::serialized::Encoding;

/// More names than this get no suggestion, as each is compared with every feature.
const SUGGESTED_NAMES: usize = 10;

impl RecordLayout {
    pub fn warn(&self, survey: &Survey, options: &SchemaOptions, context: &Context) {
        if self.has_records {
            self.warn_of_unseen(survey, options, context);
        }
        self.warn_of_raw_numbers(survey, context);
        if options.is_written_back {
            self.warn_of_new_kinds(context);
        }
    }

    /// Warns of features whose new type makes them another kind of feature when they are written again.
    fn warn_of_new_kinds(&self, context: &Context) {
        for spec in self.columns.iter().filter(|spec| spec.encoding().is_none() && !spec.has_positions()) {
            let written = spec.shape().ok().and_then(|shape| Kind::of(shape.leaf.data_type()));
            if let Some(((stored, _), written)) =
                spec.kind.as_ref().zip(written).filter(|((stored, _), new)| stored != new)
            {
                context
                    .warn(format!("{} holds {stored}, but with its new type it is written as {written}", spec.label()));
            }
        }
    }

    /// Warns of names that no record has. A mistyped name would give a column of nulls, or leave a feature as it is.
    fn warn_of_unseen(&self, survey: &Survey, options: &SchemaOptions, context: &Context) {
        let known = || Section::BOTH.iter().flat_map(|&section| survey.features(section)).map(|stats| &*stats.name);
        let records = if self.is_complete { "record" } else { "sampled record" };
        let warn = |names: Vec<&String>, option: &str| {
            if !names.is_empty() {
                let shown = names.iter().take(SUGGESTED_NAMES).map(|name| with_closest(name, known()));
                context
                    .warn(format!("no {records} has {}; check the names in {option}", list_some(shown, names.len())));
            }
        };
        let unseen = self.columns.iter().filter(|spec| !spec.seen).map(|spec| spec.field.name());
        warn(unseen.collect(), &format!("{} and {}", option("schema"), option("schema_overrides")));
        if let ListChoice::Names(names) = &options.lists {
            let columns = || known().chain(self.columns.iter().map(|spec| spec.field.name().as_str()));
            warn(
                names.iter().filter(|name| !columns().any(ListChoice::matcher(name))).collect(),
                &option("lists").to_string(),
            );
        }
    }

    pub fn warn_of_raw_numbers(&self, survey: &Survey, context: &Context) {
        for spec in self.columns.iter().filter(|spec| spec.declared && !spec.is_raw && spec.serialized.is_none()) {
            let Some(content) = survey.feature(spec.section, &spec.feature).and_then(|stats| stats.bytes.content())
            else {
                continue;
            };
            let decode = |encoding: &str, expression: &str| {
                format!(
                    "give it the encoding {encoding} in {}, or decode its bytes with {expression}",
                    option("encodings")
                )
            };
            let (what, right_way) = match content {
                Content::Text => ("text", "read it as String, and cast that".into()),
                Content::Arrays(Encoding::Npy) => ("an npy file", decode("npy", "parse_npy")),
                Content::Arrays(_) => ("a TensorProto", decode("tensor", "parse_tensor")),
            };
            if spec.shape().is_ok_and(|shape| shape.raw_item_bytes().is_some()) {
                let label = spec.label();
                context
                    .warn(format!("the bytes of {label} are read as raw numbers, but look like {what}; {right_way}"));
            }
        }
    }
}
