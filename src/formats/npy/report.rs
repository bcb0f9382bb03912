//! Builds the report on npy and npz files.

use std::collections::HashMap;

use crate::interface::report::{FeatureReport, FileReport, Report};
use crate::io::input::Input;
use crate::numpy::Dtype;

/// One column of one file.
pub(crate) struct Column<'a> {
    pub name: &'a str,
    /// The type is spelled as Polars spells it.
    pub dtype: String,
    pub stored: &'a Dtype,
    pub shape: &'a [usize],
    pub rows: u64,
    /// This is the number of values in a row.
    pub length: usize,
    pub sample: Option<String>,
}

#[derive(Default)]
pub(crate) struct ArrayReport {
    pub report: Report,
    positions: HashMap<String, usize>,
}

impl ArrayReport {
    pub fn add_file(&mut self, input: &Input, compression: String, records: u64) {
        self.report.records += records;
        self.report.files.push(FileReport {
            path: input.name().to_string(),
            compression,
            bytes: input.files().map(Input::size).sum(),
            records,
        });
    }

    pub fn add_column(&mut self, column: Column) {
        let features = &mut self.report.features;
        let position = *self.positions.entry(column.name.into()).or_insert(features.len());
        if position == features.len() {
            features.push(FeatureReport {
                name: column.name.into(),
                dtype: column.dtype.clone(),
                kinds: vec![column.stored.to_string()],
                shape: Some(column.shape.to_vec()),
                ..FeatureReport::default()
            });
        }
        let feature = &mut features[position];
        if feature.dtype != column.dtype && !feature.kinds.contains(&column.dtype) {
            feature.kinds[0] = feature.dtype.clone();
            feature.kinds.push(column.dtype);
        }
        feature.present += column.rows;
        feature.min_length = Some(feature.min_length.map_or(column.length, |least| least.min(column.length)));
        feature.max_length = feature.max_length.max(Some(column.length));
        feature.sample = feature.sample.take().or(column.sample);
    }
}
