//! Keeps a folder of partitions readable when a write adds to it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::Serialize;

use super::targets::{Kind, Targets};
use super::tree::Tree;
use super::{Rows, Sink, SinkRun};
use crate::base::error::{Error, ErrorKind, Result, list_some};
use crate::base::settings::Settings;
use crate::columns::{dtype, unify};
use crate::io::source::{hive, names};
use crate::io::storage;
use crate::jobs::scan::Scan;
use crate::records::example::sidecar;

/// The types of records that have no sidecar are inferred from this many.
const SAMPLED_RECORDS: usize = 256;

impl SinkRun {
    /// Says whether a single file of records lies in a hive folder whose other partitions have sidecars, if there are
    /// any. A time that one states could not be read with the plain integers of those that have none.
    pub(super) fn is_described_partition(&self, targets: &Targets) -> Result<bool> {
        let (path, context) = (storage::absolute(&targets.first())?, &self.context);
        let is_one_file = matches!(targets.kind, Kind::File) && targets.format.conventions().holds_records;
        let Some(root) = hive::root_of(&path).filter(|_| is_one_file) else { return Ok(false) };
        let tree = Tree::sample(root, context)?;
        let others = tree.partitioned().filter(|file| file.path != path && file.format.name() == targets.format.name());
        let mut sidecars = Vec::from_iter(others.map(|file| sidecar::path_of(&file.path)));
        sidecars.dedup();
        Ok(sidecars.is_empty() || storage::find_files(&sidecars, context)?.iter().any(Option::is_some))
    }

    /// Returns the rows as they can be read with a sample of the other partitions, or fails if they cannot.
    ///
    /// Folders may be named like partitions by chance, as those of experiments are. So a write counts as one into a
    /// dataset only if it makes such folders itself, or names its files `part`.
    pub(crate) fn fit_in(&self, rows: Rows, targets: &Targets, stale: &[PathBuf]) -> Result<Rows> {
        let (first, folder) = (storage::absolute(&targets.first())?, storage::absolute(&targets.folder)?);
        let is_dataset =
            |root: &&Path| names::is_part(&first) || first.parent() != Some(&folder) && root.starts_with(&folder);
        let Some(root) = hive::root_of(&first).filter(is_dataset).filter(|_| !targets.format.conventions().is_log)
        else {
            return Ok(rows);
        };
        let pairs_of = |folder: &Path| folder.strip_prefix(root).map(hive::pairs).unwrap_or_default();
        let rows = if matches!(targets.kind, Kind::PerInput(_)) { rows } else { check_keys(rows, pairs_of(&folder)) };

        let going = stale.iter().chain(&targets.paths).map(|path| storage::absolute(path));
        let (going, mut tree) = (going.collect::<Result<HashSet<_>, _>>()?, Tree::sample(root, &self.context)?);
        // Other data may lie beside the partitions.
        tree.files.retain(|file| !going.contains(&file.path) && (!file.pairs.is_empty() || names::is_part(&file.path)));
        let own = pairs_of(first.parent().unwrap_or(root));
        tree.check(&Vec::from_iter(own.iter().map(|(key, _)| &**key)), &*targets.format, &targets.inputs)?;
        tree.files.dedup_by(|next, kept| next.path.parent() == kept.path.parent());
        let others = Vec::from_iter(tree.files.into_iter().map(|file| file.path));
        if others.is_empty() { Ok(rows) } else { self.conform(rows, &others, targets) }
    }

    /// Writes the first row to a temporary folder and reads it with `others`, so that only the reader knows the rules.
    fn conform(&self, mut rows: Rows, others: &[PathBuf], targets: &Targets) -> Result<Rows> {
        let (folder, first_row) = (tempfile::tempdir()?, rows.peek()?);
        let is_bare = matches!(targets.kind, Kind::File) && !targets.is_partition;
        let trial = folder
            .path()
            .join(if is_bare && targets.format.conventions().holds_records { "" } else { "key=value" })
            .join(targets.first().file_name().unwrap_or_default());
        let (alone, all) = (std::slice::from_ref(&trial), [std::slice::from_ref(&trial), others].concat());
        let fits = |row: RecordBatch| {
            let sink =
                Sink { format_options: self.sink.format_options.clone(), ..Sink::with_settings(&trial, self.quiet()) };
            let (sink, schema) = (sink.with_format(targets.format.name()).with_overwrite(true), row.schema());
            // The write itself reports a row that cannot be written.
            sink.write(RecordBatchIterator::new([Ok(row)], schema)).is_err()
                || !self.read(&all, targets).is_err_and(|error| error.kind() == ErrorKind::Schema)
        };
        if fits(first_row.clone()) {
            return Ok(rows);
        }
        // What cannot be read without the new rows either is no fault of this write.
        let (Ok(old), Ok(new)) = (self.read(others, targets), self.read(alone, targets)) else { return Ok(rows) };
        let fields = rows.schema.fields().iter().map(|field| match old.field_with_name(field.name()) {
            Ok(old) if is_castable(field.data_type(), old.data_type()) => old.clone(),
            _ => Field::clone(field),
        });
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let cast = {
            let (schema, dest) = (schema.clone(), self.sink.dest.clone());
            move |batch: &RecordBatch| {
                unify::batch(schema.clone(), batch.columns().to_vec(), batch.num_rows()).map_err(|error| {
                    error.in_file(dest.display()).with_hint("round it, or give all partitions the new type")
                })
            }
        };
        // Rows that other processes write cannot be cast here.
        if !(rows.are_here && fits(cast(&first_row)?)) {
            return Err(misfit(&new, &old, &others[0]).in_file(self.sink.dest.display()));
        }
        let batches = rows.batches.map(move |next| next.and_then(|(file, batch)| Ok((file, cast(&batch)?))));
        Ok(Rows { schema, batches: Box::new(batches), ..rows })
    }

    pub(super) fn quiet(&self) -> Settings {
        Settings { on_warning: Some(Arc::new(|_| {})), ..Settings::clone(&self.context) }
    }

    /// Reads the first two rows of some files, and returns their schema.
    fn read(&self, paths: &[PathBuf], targets: &Targets) -> Result<SchemaRef> {
        #[derive(Default, Serialize)]
        struct Sample {
            infer_schema_length: Option<usize>,
        }
        let mut scan = Scan::from_sources(paths).with_format(targets.format.name()).with_n_rows(2);
        scan.settings = self.quiet();
        if targets.format.conventions().holds_records {
            scan.format_options.named_mut().set(&Sample { infer_schema_length: Some(SAMPLED_RECORDS) });
        }
        Ok(scan.collect()?.0)
    }
}

/// Says whether values of one type mean the same in the other, if it holds them.
fn is_castable(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Timestamp(_, from), Timestamp(_, to)) => from.is_some() == to.is_some(),
        (Duration(_), Duration(_)) | (Decimal128(..), Decimal128(..)) | (Float32, Float64) => true,
        _ => from.is_integer() && to.is_integer(),
    }
}

fn misfit(new: &Schema, old: &Schema, other: &Path) -> Error {
    let type_in = |schema: &Schema, name: &str| schema.field_with_name(name).map_or("absent".into(), dtype::name_of);
    let only_old = old.fields().iter().filter(|field| new.index_of(field.name()).is_err());
    let types =
        new.fields().iter().chain(only_old).map(|it| (it.name(), type_in(new, it.name()), type_in(old, it.name())));
    let (absent, retyped): (Vec<_>, Vec<_>) =
        types.filter(|(_, new, old)| new != old).partition(|(_, new, old)| new == "absent" || old == "absent");
    let differences = if retyped.is_empty() { absent } else { retyped };
    let differences =
        Vec::from_iter(differences.iter().map(|(name, new, old)| format!("{name:?} is {new} here and {old} there")));
    let reason = match differences.len() {
        0 => "the columns are stored in another way".into(),
        count => list_some(differences, count),
    };
    Error::schema(format!("the rows could not be read with those of {}: {reason}", other.display()))
        .with_hint("give them the columns of the other partitions, or write to another folder")
}

/// Fails for a row whose column contradicts the hive folder that it is written to.
fn check_keys(rows: Rows, pairs: Vec<(String, Option<String>)>) -> Rows {
    let expected = |(key, value): (String, Option<String>)| {
        let (position, field) = rows.schema.column_with_name(&key)?;
        let spelled = hive::respell(std::slice::from_ref(&value), field.data_type()).and_then(|mut all| all.remove(0));
        Some((position, key, spelled.or(value).unwrap_or_default()))
    };
    let expected = Vec::from_iter(pairs.into_iter().filter_map(expected));
    let check = move |(file, batch): (usize, RecordBatch)| {
        for (position, key, value) in &expected {
            if let Some(other) = hive::spell(batch.column(*position))?.iter().flatten().find(|own| own != value) {
                let message =
                    format!("column {key:?} has the value {other:?}, but the name of its folder says {value:?}");
                return Err(Error::schema(message).with_hint("write these rows to their own partition"));
            }
        }
        Ok((file, batch))
    };
    Rows { batches: Box::new(rows.batches.map(move |next| next.and_then(&check))), ..rows }
}
