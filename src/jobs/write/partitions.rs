//! Divides the rows of a write among hive folders, such as `day=2026-01-31/`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Schema, SchemaRef};

use super::key_types::{Key, Keys};
use super::targets::{Kind, PART, Targets, shard_suffix};
use super::{OtherPartitions, Rows, SinkRun};
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::columns::batching::projection;
use crate::columns::dtype;
use crate::io::output::{Groups, Numbered, group, sharding};
use crate::io::source::hive;
use crate::io::source::shards::shard_name;
use crate::io::storage;

fn all_but(schema: &Schema, left_out: &[usize]) -> Vec<usize> {
    (0..schema.fields().len()).filter(|column| !left_out.contains(column)).collect()
}

impl SinkRun {
    /// Returns the columns that the files are sure to hold.
    pub(super) fn without_keys(&self, schema: &Schema) -> Result<SchemaRef> {
        let positions = self.positions(schema)?;
        let sure = all_but(schema, if self.sink.options.include_key == Some(true) { &[] } else { &positions });
        if sure.is_empty() {
            return Err(Error::schema("every column is a key, so the files would have none")
                .with_hint(format!("{} keeps the keys in them", option("include_key").flag(true))));
        }
        Ok(Arc::new(schema.project(&sure)?))
    }

    /// Reads all rows, names the files of each partition, and returns the rows in their order. It names no files if
    /// there is nothing to change.
    pub(super) fn divide_into_partitions(&self, rows: Rows, targets: &mut Targets) -> Result<Rows> {
        let (options, schema, positions) = (&self.sink.options, &rows.schema, self.positions(&rows.schema)?);
        let Groups { keys: groups, rows: counts, batches } =
            group(rows.batches, &positions, self.spool(targets), &self.context)?;
        let key = |(level, &position): (usize, &usize)| {
            Key::new(schema.field(position), groups.iter().map(|values| values[level].clone()))
        };
        let keys = Vec::from_iter(positions.iter().enumerate().map(key));
        let is_left_out = |(key, position): &(&Key, &usize)| match options.include_key {
            Some(is_included) => !is_included,
            // A file with no rows has no folder to tell of its keys.
            None if groups.is_empty() => false,
            None => {
                !targets.format.conventions().is_table || hive::gives_back(schema.field(**position), key.values.clone())
            }
        };
        let left_out = Vec::from_iter(keys.iter().zip(&positions).filter(is_left_out).map(|(_, position)| *position));
        let kept = all_but(schema, &left_out);

        // A partition that another writer has spelled in its own way keeps its folder.
        storage::forget_listings(&self.context);
        let deletes_others = options.other_partitions == OtherPartitions::Delete;
        let (tree, _) = targets.partitions(&keys, &self.context)?;
        let (mut known, mut folders) = (Keys::new(&keys, &tree, deletes_others)?, HashMap::new());
        for file in tree.partitioned() {
            let folder = file.path.ancestors().skip(1).find(|folder| hive::pair(folder).is_some());
            folders.entry(known.partition(file.pairs.iter().map(|(_, value)| value))).or_insert(folder);
        }
        let (suffix, mut ends) = (shard_suffix(&*targets.format), Vec::new());
        for (values, &rows) in groups.iter().zip(&counts) {
            let names =
                options.partition_by.iter().zip(values).map(|(name, value)| hive::folder_name(name, value.as_deref()));
            let folder = folders
                .get(values)
                .copied()
                .flatten()
                .map_or_else(|| targets.folder.join(PathBuf::from_iter(names)), Path::to_owned);
            let (each, before) = (options.max_rows_per_file.unwrap_or(rows), ends.last().copied().unwrap_or(0));
            let count = rows.div_ceil(each);
            targets.paths.extend((0..count).map(|number| folder.join(shard_name(PART, number, Some(count), &suffix))));
            ends.extend((1..=count).map(|number| before + rows.min(number.saturating_mul(each))));
        }
        // A folder that would have no files could not be read.
        if groups.is_empty() && (deletes_others || folders.is_empty()) {
            targets.paths.push(targets.first());
        }
        check_letter_case(&targets.paths)?;
        targets.kind = Kind::Partitions { keys, deletes_others };

        let schema = Arc::new(schema.project(&kept)?);
        let batches: Numbered = Box::new(batches.map(move |next| Ok((0, next?.1.project(&kept)?))));
        Ok(Rows { schema, batches: sharding::by_rows(batches, move |file| ends[file]), ..rows })
    }

    fn positions(&self, schema: &Schema) -> Result<Vec<usize>> {
        let positions = projection(schema, &self.sink.options.partition_by)
            .map_err(|error| error.with_hint(hint::check("partition_by")))?;
        for field in positions.iter().map(|&position| schema.field(position)) {
            let values = dtype::without_dictionary(field.data_type());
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
