//! Finds the stored form of the columns that a survey has given.

use super::form::{Storage, StoredForm};
use super::spec::{ColumnSpec, RecordLayout};
use super::{Kind, RecordType, SchemaOptions, Section, Survey};
use crate::columns::dtype::{self, axes, innermost};

impl RecordLayout {
    pub fn stored_form(&self, survey: &Survey, options: &SchemaOptions) -> StoredForm {
        let mut form = StoredForm::default();
        for spec in self.columns.iter().filter(|_| self.found != RecordType::Raw) {
            let (stats, has_steps) =
                (survey.feature(spec.section, &spec.feature), spec.section == Section::FeatureLists);
            let encoding = spec.encoding();
            let is_retyped = |kind: &Kind| {
                let is_single = stats.is_none_or(|stats| stats.kinds.len() < 2);
                let is_kept = !options.is_written_back || spec.has_positions();
                encoding.is_none() && is_single && is_kept && Kind::of_column(&spec.field) != Some(*kind)
            };
            // A step that is a List can be empty by itself.
            let has_fixed_steps = has_steps && axes(spec.field.data_type()).0.iter().skip(1).all(Option::is_some);
            let storage = Storage {
                key: Some(spec.feature.clone()),
                section: spec.section,
                kind: spec.kind.as_ref().map(|(kind, _)| *kind).filter(is_retyped),
                encoding,
                has_several: spec.serialized.is_some_and(|serialized| serialized.lists > usize::from(has_steps)),
                has_empty_steps: has_fixed_steps && stats.is_some_and(|it| matches!(it.values.0, Some((0, _)))),
                ..Storage::default()
            };
            form.set(spec.field.name(), storage);
        }
        form
    }
}

impl ColumnSpec {
    /// Says whether the column is an Enum whose feature holds the positions of its labels.
    pub(super) fn has_positions(&self) -> bool {
        matches!(self.kind, Some((Kind::Int64, _))) && dtype::enum_labels(innermost(&self.field)).is_some()
    }
}
