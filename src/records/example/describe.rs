//! Turns a survey into a report on each feature.

use super::survey::FeatureStats;
use super::{RecordLayout, RecordType, Section, Survey};
use crate::columns::dtype;
use crate::interface::report::FeatureReport;

pub(crate) fn describe_features(layout: &RecordLayout, survey: &Survey) -> Vec<FeatureReport> {
    let unseen = FeatureStats::default();
    let describe = |spec: &super::spec::ColumnSpec| {
        let stats = match layout.found {
            RecordType::Raw => &survey.raw,
            _ => survey.feature(spec.section, &spec.feature).unwrap_or(&unseen),
        };
        let lengths = if spec.section == Section::FeatureLists { stats.steps } else { stats.values };
        let mut feature = FeatureReport {
            name: spec.field.name().clone(),
            dtype: dtype::name(spec.field.data_type()),
            kinds: stats.kinds.iter().map(|(kind, _)| kind.to_string()).collect(),
            present: stats.present,
            min_length: lengths.0.map(|(least, _)| least),
            max_length: lengths.0.map(|(_, greatest)| greatest),
            sample: stats.sample.clone(),
            ..FeatureReport::default()
        };
        stats.bytes.contents.add_to(&mut feature);
        feature
    };
    layout.columns.iter().map(describe).collect()
}
