//! Describes the files of a scan: their columns, their splits and their partitions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::finding::Listed;
use super::{Scan, ScanRun};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::columns::dtype;
use crate::columns::show::{show_cell, show_list};
use crate::interface::report::{PartitionReport, Report, SplitReport};
use crate::io::source::{Listing, hive, splits};

impl Scan {
    /// Describes the files and their columns, from every record or from the headers of arrays. With a
    /// [row limit](Self::with_n_rows) it stops once it has seen about that many records.
    ///
    /// # Errors
    ///
    /// Fails at the first damage, and for a slice of a split such as `train[:80%]`.
    pub fn inspect(&self) -> Result<Report> {
        let run = ScanRun { keeps_splits_apart: true, ..self.start() };
        let (listed, format) = run.list_one_format()?;
        let split_of = run.split_of_each_file(&listed)?;
        let found = run.open(listed, format)?.of_whole_files()?;
        let report = found.complete(found.reader.inspect(&run.request(&found))?)?;
        let mut splits = BTreeMap::<_, SplitReport>::new();
        for (name, file) in report.files.iter().filter_map(|file| Some((split_of.get(file.path.as_str())?, file))) {
            let split =
                splits.entry(name).or_insert_with(|| SplitReport { name: name.clone(), ..SplitReport::default() });
            (split.files, split.records) = (split.files + 1, split.records + file.records);
        }
        Ok(Report {
            splits: splits.into_values().collect(),
            partitions: partitions(&found.listing, &run.context),
            storage_options: Arc::clone(&self.settings.storage_options),
            ..report
        })
    }
}

impl ScanRun {
    /// Returns the splits that a dataset describes, or those that the names of a folder's files show.
    fn split_of_each_file(&self, Listed { listing, dataset, .. }: &Listed) -> Result<HashMap<Arc<str>, String>> {
        let Some(dataset) = dataset else {
            let named = listing.inputs.iter().filter_map(|input| {
                Some((Arc::clone(input.name()), splits::usual_name(input, listing.root.as_deref())?))
            });
            return Ok(if listing.is_one_folder { named.collect() } else { HashMap::new() });
        };
        let mut split_of = HashMap::new();
        for name in dataset.split_names() {
            // A split that was not asked for may be incomplete.
            let shards = dataset.shards(Some(&name), listing, true).unwrap_or_default();
            split_of.extend(shards.iter().map(|shard| (Arc::clone(shard.name()), name.clone())));
        }
        Ok(split_of)
    }
}

/// Folders that disagree on their keys are an error of a scan, but here they just are no partitions.
fn partitions(listing: &Listing, context: &Context) -> Vec<PartitionReport> {
    let columns =
        listing.is_one_folder.then(|| hive::columns(&listing.inputs, listing.root.as_deref(), None, context).ok());
    let describe = |column: hive::HiveColumn| {
        let (values, mut seen) = (column.to_array().ok()?, HashSet::new());
        let distinct: Vec<_> = (0..values.len()).filter(|&row| seen.insert(column.spelling(row))).collect();
        Some(PartitionReport {
            name: column.field.name().clone(),
            dtype: dtype::name(values.data_type()),
            values: distinct.len() as u64,
            sample: show_list(distinct.into_iter().map(|row| show_cell(&values, row))),
        })
    };
    columns.flatten().into_iter().flatten().filter_map(describe).collect()
}
