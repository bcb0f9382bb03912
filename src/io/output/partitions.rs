//! Divides the rows of a write among hive folders, such as `day=2026-01-31/`.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Schema};

use super::grouping::{Groups, group};
use super::{Numbered, Targets, WriteRequest, WriteSummary, sharding};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::{self, option};
use crate::columns::batching::projection;
use crate::columns::dtype;
use crate::io::source::hive;
use crate::io::source::shards::{ShardName, shard_name};
use crate::io::storage::{self, Entry};

const PREFIX: &str = "part";

pub(crate) struct Partitioning<'a> {
    pub folder: &'a Path,
    pub keys: &'a [String],
    /// Whether the files hold the keys too. By default they hold those that the names of folders cannot give back.
    pub include_key: Option<bool>,
    /// One more column does not change what kind of file the format writes.
    pub takes_any_columns: bool,
    pub max_rows_per_file: Option<usize>,
    pub suffix: String,
}

impl Partitioning<'_> {
    /// Lists the files that an earlier write with these keys has left.
    pub fn old_files(&self, context: &Context) -> Result<Vec<PathBuf>> {
        let is_ours = |path: &PathBuf| {
            ShardName::of(path).is_some_and(|name| (name.prefix, name.suffix) == (PREFIX, &*self.suffix))
        };
        // A write with no rows leaves its one file at the top.
        let mut paths = storage::paths_in(self.folder, true, context)?;
        let mut old: Vec<_> = paths.iter().filter(|path| is_ours(path)).cloned().collect();
        for key in self.keys {
            let start = hive::folder_name(key, Some(""));
            let mut below = Vec::new();
            for path in paths
                .iter()
                .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&start)))
            {
                if storage::find(path, context)? == Some(Entry::Folder) {
                    below.extend(storage::paths_in(path, true, context)?);
                }
            }
            paths = below;
        }
        old.extend(paths.into_iter().filter(is_ours));
        Ok(old)
    }

    /// Reads all rows of `request`, and has `write` write them folder by folder.
    pub fn run(
        &self,
        request: WriteRequest,
        write: impl Fn(WriteRequest) -> Result<WriteSummary>,
    ) -> Result<WriteSummary> {
        let (schema, context) = (request.schema.clone(), request.context);
        let positions = self.positions(&schema)?;
        let without =
            |left_out: &[usize]| Vec::from_iter((0..schema.fields().len()).filter(|column| !left_out.contains(column)));
        let sure = if self.include_key == Some(true) { without(&[]) } else { without(&positions) };
        if sure.is_empty() {
            return Err(Error::schema("every column is a key, so the files would have none")
                .with_hint(format!("{} keeps the keys in them", option("include_key").flag(true))));
        }
        // The format must refuse a column now, and not after all rows have been read.
        write(request.to_check(Arc::new(schema.project(&sure)?)))?;

        let Groups { keys, rows, batches } = group(request.batches, &positions, request.spool.clone(), context)?;
        let is_left_out = |&(number, position): &(usize, usize)| {
            let field = schema.field(position);
            let is_clear = || hive::gives_back(field, keys.iter().map(|key| key[number].clone()).collect());
            match self.include_key {
                Some(is_included) => !is_included,
                None if keys.is_empty() => false,
                None if is_clear() => true,
                None if self.takes_any_columns => false,
                None => {
                    context.warn(format!(
                        "the names of the folders do not give the key {:?} back as {}; {} keeps it in the files",
                        field.name(),
                        dtype::name(field.data_type()),
                        option("include_key").flag(true)
                    ));
                    true
                }
            }
        };
        let left_out: Vec<_> =
            positions.iter().copied().enumerate().filter(is_left_out).map(|(_, position)| position).collect();
        let kept = without(&left_out);

        let (mut paths, mut ends) = (Vec::new(), Vec::new());
        for (key, &rows) in keys.iter().zip(&rows) {
            let names = self.keys.iter().zip(key).map(|(name, value)| hive::folder_name(name, value.as_deref()));
            let (folder, before) = (self.folder.join(PathBuf::from_iter(names)), ends.last().copied().unwrap_or(0));
            let each = self.max_rows_per_file.unwrap_or(rows);
            let count = rows.div_ceil(each);
            paths.extend((0..count).map(|number| folder.join(shard_name(PREFIX, number, Some(count), &self.suffix))));
            ends.extend((1..=count).map(|number| before + rows.min(number.saturating_mul(each))));
        }
        if paths.is_empty() {
            paths.push(self.folder.join(shard_name(PREFIX, 0, Some(1), &self.suffix)));
        }
        check_letter_case(&paths)?;
        let targets = request.targets.with_files(paths.clone(), context)?;
        let gone = warn_of_removed(&targets, &paths, context);
        let schema = Arc::new(schema.project(&kept)?);
        let batches: Numbered = Box::new(batches.map(move |next| Ok((0, next?.1.project(&kept)?))));
        let batches = sharding::by_rows(batches, move |file| ends[file]);
        let summary = write(WriteRequest { schema, batches, targets: &targets, is_sharded: true, ..request })?;
        for folder in gone.iter().flat_map(|folder| folder.ancestors().take_while(|folder| *folder != self.folder)) {
            storage::remove_folder(folder, context);
        }
        Ok(summary)
    }

    fn positions(&self, schema: &Schema) -> Result<Vec<usize>> {
        let positions = projection(schema, self.keys).map_err(|error| error.with_hint(hint::check("partition_by")))?;
        for field in positions.iter().map(|&position| schema.field(position)) {
            let values =
                if let DataType::Dictionary(_, values) = field.data_type() { values } else { field.data_type() };
            let is_spelled = values.is_numeric()
                || values.is_string()
                || matches!(values, DataType::Boolean | DataType::Null | DataType::Date32 | DataType::Timestamp(..));
            if !is_spelled || field.name().is_empty() {
                let message = format!("column {:?}, of {}, cannot name a folder", field.name(), dtype::name(values));
                return Err(Error::schema(message).with_hint(hint::check("partition_by")));
            }
        }
        Ok(positions)
    }
}

/// Refuses keys that the usual file systems of Windows and macOS would put into one folder.
fn check_letter_case(paths: &[PathBuf]) -> Result<()> {
    let mut seen = HashSet::new();
    let ignores_case = |path: &&PathBuf| cfg!(any(windows, target_os = "macos")) && !storage::is_url(path);
    match paths.iter().filter(ignores_case).find(|path| !seen.insert(path.to_string_lossy().to_lowercase())) {
        Some(path) => {
            Err(Error::schema("another key differs from this one only in letter case").in_file(path.display()))
        }
        None => Ok(()),
    }
}

/// Returns the old folders that get no new file. Other tools would leave them, so their removal gets a warning.
fn warn_of_removed(targets: &Targets, paths: &[PathBuf], context: &Context) -> BTreeSet<PathBuf> {
    let written: HashSet<_> = paths.iter().flat_map(|path| path.ancestors()).collect();
    let stale = targets.stale(paths);
    let gone: BTreeSet<_> = stale
        .iter()
        .filter_map(|path| path.parent())
        .filter(|folder| !written.contains(folder))
        .map(Path::to_owned)
        .collect();
    if !gone.is_empty() {
        let names = list_some(gone.iter().map(|folder| folder.display()), gone.len());
        context.warn(format!(
            "the write replaces the whole dataset, and removes the partitions that it has no rows for: {names}"
        ));
    }
    gone
}
