//! Describes the files of a scan: their columns, their splits and their partitions.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::finding::FoundFiles;
use super::{Scan, ScanRun};
use crate::base::context::Context;
use crate::base::error::{Error, Result, with_closest};
use crate::base::{hint, parallel};
use crate::columns::batching::is_within;
use crate::columns::dtype;
use crate::columns::show::{show_cell, show_list};
use crate::formats::registry::FormatInfo;
use crate::interface::format::{file_reports, inspect_rows, skips_damage};
use crate::interface::report::{FeatureReport, FileReport, PartitionReport, Report, SchemaFile, SplitReport};
use crate::interface::row_index::{Effort, IndexRequest};
use crate::io::input::Input;
use crate::io::source::{Listing, hive};

impl Scan {
    /// Describes the files and their columns, from every record or from the headers of arrays. With a
    /// [row limit](Self::with_n_rows) it stops once it has seen about that many records, and with
    /// [columns](Self::with_columns) it describes only those.
    ///
    /// # Errors
    ///
    /// Fails at the first damage, and for a slice of a split such as `train[:80%]`.
    pub fn inspect(&self) -> Result<Report> {
        let run = ScanRun { keeps_splits_apart: true, ..self.start() };
        let found = run.find()?.of_whole_files()?;
        let split_of = found.split_of_each_file();
        let mut report = found.complete(found.reader.inspect(&run.request(&found))?)?;
        let partitions = partitions(&found.listing, &run.context);
        if let Some(mut columns) = self.rows.columns.clone() {
            let is_stored = |column: &String| report.features.iter().any(|feature| feature.name == *column);
            columns.retain(|column| is_stored(column) || partitions.iter().all(|key| key.name != *column));
            keep_columns(&mut report.features, &columns)?;
        }
        let mut splits = BTreeMap::<_, SplitReport>::new();
        for (name, file) in report.files.iter().filter_map(|file| Some((split_of.get(file.path.as_str())?, file))) {
            let split =
                splits.entry(name).or_insert_with(|| SplitReport { name: name.clone(), ..SplitReport::default() });
            (split.files, split.records) = (split.files + 1, split.records + file.records);
        }
        Ok(Report {
            splits: splits.into_values().collect(),
            partitions,
            storage_options: Arc::clone(&self.settings.storage_options),
            ..report
        })
    }

    /// Counts the rows of each file, and describes no columns. It reads no more than a header, a footer, an index or the
    /// lengths of the records, if the format allows.
    ///
    /// # Errors
    ///
    /// Fails if what it reads is damaged, or if a file has other rows than its dataset states.
    pub fn count(&self) -> Result<Report> {
        let run = self.start();
        let found = run.find()?;
        let report = match run.count_files(&found)? {
            Some(files) => Report { files, ..Report::default() },
            // The full report on a log takes a second pass, for its tags.
            None if found.format.conventions().is_log => inspect_rows(&*found.reader, &run.request(&found))?,
            None => found.reader.inspect(&run.request(&found))?,
        };
        let mut report = found.complete(Report { features: Vec::new(), outline: Vec::new(), ..report })?;
        for (file, input) in report.files.iter_mut().zip(&found.listing.inputs) {
            if let Some(span) = &input.span {
                file.records = span.rows.end - span.rows.start;
            }
        }
        let schema_file = if found.format.has_records() { SchemaFile::NotInferred } else { SchemaFile::NotNeeded };
        Ok(Report { records: report.files.iter().map(|file| file.records).sum(), schema_file, ..report })
    }

    /// Returns the format of the files: the one that was named, or the one that their content shows.
    ///
    /// # Errors
    ///
    /// Fails if the sources match nothing, or if their content is of no known format.
    pub fn format(&self) -> Result<FormatInfo> {
        // No file is read, so there is no need to warn of any that is left out.
        let run = self.clone().with_warning_handler(|_| {}).start();
        Ok(FormatInfo::of(&*run.list_one_format()?.1))
    }
}

impl ScanRun {
    /// Describes the whole files with their counts of rows, unless one must be decoded for that.
    fn count_files(&self, found: &FoundFiles) -> Result<Option<Vec<FileReport>>> {
        if skips_damage(&self.scan.format_options) {
            return Ok(None);
        }
        let (inputs, mut files) = (&found.listing.inputs, file_reports(&*found.reader, &self.request(found))?);
        let threads = self.context.for_waiting(inputs.iter().any(Input::is_remote)).threads();
        let count = |input: &Input, context: &Context| {
            // The files share the threads out between them.
            let context = context.with_max_threads(threads.div_ceil(inputs.len()));
            let index = found.reader.index(input, &IndexRequest::new(Effort::Count, &context));
            Ok(index.map_err(|error| error.in_file(input.name())).map(|index| index.map(|index| index.rows)))
        };
        // The errors wait, so that the first in reading order is reported.
        for (file, rows) in files.iter_mut().zip(parallel::map(inputs, threads, &self.context, count)?) {
            let Some(rows) = rows? else { return Ok(None) };
            file.records = rows;
        }
        Ok(Some(files))
    }
}

fn keep_columns(features: &mut Vec<FeatureReport>, columns: &[String]) -> Result<()> {
    let is_of = |feature: &FeatureReport, column: &String| is_within(column, &feature.name);
    if let Some(unknown) = columns.iter().find(|column| !features.iter().any(|feature| is_of(feature, column))) {
        let name = with_closest(unknown, features.iter().map(|feature| feature.name.as_str()));
        return Err(Error::schema(format!("there is no column {name}")).with_hint(hint::check("columns")));
    }
    features.retain(|feature| columns.iter().any(|column| is_of(feature, column)));
    Ok(())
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
