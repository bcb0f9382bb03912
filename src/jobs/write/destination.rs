//! Settles the format and the files that a destination stands for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::key_types::Key;
use super::targets::{Kind, Mirror, PART, Sharding, Targets, shard_suffix};
use super::tree::Tree;
use super::{OtherPartitions, SinkRun};
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::formats::registry;
use crate::interface::format::Format;
use crate::io::compression::Compression;
use crate::io::source::shards::{MAX_SHARDS, ShardSet};
use crate::io::source::{hive, names};
use crate::io::storage::{self, Mode};

/// The shards of a dataset's split have about this size, unless another is asked for.
const SPLIT_SHARD_BYTES: usize = 256 << 20;

impl SinkRun {
    fn is_folder(&self) -> Result<bool> {
        storage::check_writable(&self.sink.dest)?;
        let dest = &self.sink.dest;
        Ok(!self.sink.is_standard_output
            && (storage::ends_in_separator(dest) || storage::is_folder(dest, &self.context)?))
    }

    /// Says whether each input of a conversion gets a file of its own.
    pub fn is_per_input(&self) -> Result<bool> {
        let options = &self.sink.options;
        if options.seed.is_some() && !options.shuffle {
            let error = Error::invalid(format!("{} applies only to a shuffle", option("seed")));
            return Err(error.with_hint(format!("give {}", option("shuffle").flag(true))));
        }
        let is_per_input = self.is_folder()?
            && !self.sink.is_partitioned()
            && options.max_rows_per_file.or(options.approximate_bytes_per_file).is_none()
            && !self.format()?.conventions().is_log
            && !self.format()?.conventions().has_splits;
        if is_per_input && options.shuffle {
            return Err(Error::invalid("a shuffle mixes the rows of all inputs, so they have no outputs of their own")
                .in_file(self.sink.dest.display())
                .with_hint(format!("name a file or a set such as train@16, or give {}", option("max_rows_per_file"))));
        }
        Ok(is_per_input)
    }

    /// Returns the shard set that the destination names. A file that exists is no set, even with `@` in its name.
    fn named_set(&self) -> Result<Option<ShardSet<'_>>> {
        let Some(set) = ShardSet::of(&self.sink.dest) else { return Ok(None) };
        Ok((!self.is_folder()? && storage::find(&self.sink.dest, &self.context)?.is_none()).then_some(set))
    }

    pub fn format(&self) -> Result<Arc<dyn Format>> {
        let set = self.named_set()?;
        let name =
            set.as_ref().map_or_else(|| self.sink.dest.clone(), |set| format!("{}{}", set.prefix, set.suffix).into());
        match (&self.sink.options.to, registry::output_by_extension(&name)) {
            _ if self.sink.mirrors() => Err(Error::invalid("only a conversion has a source whose format it can keep")),
            (Some(name), _) => registry::output_by_name(name),
            _ if self.sink.is_standard_output => Ok(registry::default_for_standard_output()),
            (None, Some(format)) if self.sink.is_partitioned() => Ok(format),
            _ if self.is_folder()? || self.sink.is_partitioned() => {
                self.format_of_partitions()?.map_or_else(registry::default_for_folders, Ok)
            }
            (None, Some(format)) => Ok(format),
            _ if set.as_ref().is_some_and(|set| set.suffix.is_empty()) => {
                Ok(self.format_of_partitions()?.unwrap_or_else(registry::default_for_shards))
            }
            _ if set.is_some() && Compression::from_extension(&name).is_some() => Ok(registry::default_for_shards()),
            _ => Err(Error::invalid(format!("its extension is none of {}", registry::output_extensions().join(", ")))
                .in_file(self.sink.dest.display())
                .with_hint(format!(
                    "name the format, or in a conversion give {} or end it in / for one file per input",
                    option("to")
                ))),
        }
    }

    /// Returns the format of the partitions that the write adds to, if it does.
    fn format_of_partitions(&self) -> Result<Option<Arc<dyn Format>>> {
        if let Some(format) = self.adopted_format.get() {
            return Ok(format.clone());
        }
        let dest = storage::absolute(&self.sink.dest)?;
        let root = match self.sink.is_partitioned() {
            true => Some(&*dest),
            false => hive::root_of(&dest).filter(|_| names::is_part(&dest) && ShardSet::of(&dest).is_some()),
        };
        let tree = root.map(|root| Tree::sample(root, &self.context)).transpose()?;
        let format = tree.and_then(|tree| tree.partitioned().map(|file| Arc::clone(&file.format)).next());
        Ok(self.adopted_format.get_or_init(|| format.filter(|format| !format.conventions().is_log)).clone())
    }

    /// Names the outputs. `per_input` has their paths if [`is_per_input`](Self::is_per_input) is true.
    pub fn targets<'a>(
        &self,
        per_input: Option<(Vec<PathBuf>, Mirror)>,
        inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<Targets> {
        let (dest, options, format) = (&self.sink.dest, &self.sink.options, self.format()?);
        let (set, parent) =
            (self.named_set()?.filter(|_| !format.conventions().has_splits), dest.parent().unwrap_or(Path::new("")));
        let sharding = self.sharding(set.as_ref())?;
        self.check_options(&*format, sharding)?;
        let as_set = |prefix: &str, suffix: &str, sharding, unsharded| Kind::Set {
            prefix: prefix.into(),
            suffix: suffix.into(),
            sharding,
            unsharded,
        };
        let (folder, kind, paths) = match (sharding, set, per_input) {
            _ if self.sink.is_standard_output => (parent, Kind::StandardOutput, vec!["<stdout>".into()]),
            _ if self.sink.is_partitioned() => {
                let keys = options.partition_by.iter().map(|name| Key::unknown(name)).collect();
                let deletes_others = options.other_partitions == OtherPartitions::Delete;
                (&**dest, Kind::Partitions { keys, deletes_others }, Vec::new())
            }
            _ if format.conventions().has_splits => {
                let sharding = sharding.unwrap_or(Sharding::Bytes(SPLIT_SHARD_BYTES));
                (&**dest, as_set(PART, "", sharding, None), Vec::new())
            }
            _ if format.conventions().is_log => (&**dest, Kind::Runs { replaced: None }, Vec::new()),
            (_, _, Some((paths, mirror))) => (&**dest, Kind::PerInput(mirror), paths),
            (None, ..) => (parent, Kind::File, vec![dest.clone()]),
            (Some(sharding), Some(set), _) => {
                let is_adopted = self.adopted_format.get().is_some_and(Option::is_some);
                let suffix = if is_adopted { shard_suffix(&*format) } else { set.suffix.into() };
                (parent, as_set(set.prefix, &suffix, sharding, None), Vec::new())
            }
            (Some(sharding), ..) if self.is_folder()? => {
                (&**dest, as_set(PART, &shard_suffix(&*format), sharding, None), Vec::new())
            }
            (Some(sharding), ..) => {
                let name = dest.file_name().and_then(|name| name.to_str());
                let name = name.ok_or_else(|| Error::invalid("shards need a name in UTF-8").in_file(dest.display()))?;
                // Most extensions must stay last to be recognized.
                let keeps_extension = Compression::from_extension(dest).is_some()
                    || registry::output_by_extension(dest)
                        .is_some_and(|named| !named.conventions().numbers_follow_extension);
                let (prefix, suffix) = name.split_at(name.rfind('.').filter(|_| keeps_extension).unwrap_or(name.len()));
                (parent, as_set(prefix, suffix, sharding, Some(dest.clone())), Vec::new())
            }
        };
        let mode = if options.overwrite || options.append { Mode::Replace } else { Mode::Create };
        let inputs = inputs.map(Path::to_owned).collect();
        let mut targets = Targets {
            format,
            folder: folder.into(),
            kind,
            paths,
            mode,
            inputs,
            abandoned: HashSet::new(),
            is_partition: false,
            file_options: Vec::new(),
            describe: None,
            restates_rows: false,
            split: "train".into(),
        };
        if let Kind::Set { sharding: Sharding::Count(count), .. } = targets.kind {
            targets.paths = (0..count).map(|number| targets.path(number, Some(count))).collect();
        }
        Ok(targets)
    }

    fn sharding(&self, set: Option<&ShardSet>) -> Result<Option<Sharding>> {
        let options = &self.sink.options;
        match (set.and_then(|set| set.total), options.max_rows_per_file, options.approximate_bytes_per_file) {
            (None, None, None) if set.is_none() => Ok(None),
            (Some(count @ 1..=MAX_SHARDS), None, None) => Ok(Some(Sharding::Count(count as usize))),
            (None, Some(rows @ 1..), None) => Ok(Some(Sharding::Rows(rows))),
            (None, None, Some(bytes @ 1..)) => Ok(Some(Sharding::Bytes(bytes))),
            _ => Err(Error::invalid("shards need one size above zero").in_file(self.sink.dest.display()).with_hint(
                format!(
                    "give one of @N (up to 99999), {} and {}",
                    option("max_rows_per_file"),
                    option("approximate_bytes_per_file")
                ),
            )),
        }
    }

    /// Refuses options that do not go together.
    fn check_options(&self, format: &dyn Format, sharding: Option<Sharding>) -> Result<()> {
        let (options, conventions, is_partitioned) =
            (&self.sink.options, format.conventions(), self.sink.is_partitioned());
        let for_partitions = [
            ("include_key", options.include_key.is_some()),
            ("other_partitions", options.other_partitions != OtherPartitions::Keep),
        ];
        if let Some((name, _)) = for_partitions.into_iter().find(|(_, is_given)| *is_given && !is_partitioned) {
            return Err(Error::invalid("there are no partitions").with_hint(hint::remove(name)));
        }
        if self.sink.is_standard_output
            && (!conventions.streams || sharding.is_some() || is_partitioned || options.append)
        {
            return Err(Error::invalid("standard output takes one stream of ndjson, ipc or tfrecord"));
        }
        if conventions.has_splits && (is_partitioned || options.append) {
            let name = if is_partitioned { "partition_by" } else { "append" };
            return Err(Error::invalid("the folder gets whole splits").with_hint(hint::remove(name)));
        }
        let keeps_form = conventions.holds_records || conventions.is_table || conventions.has_splits;
        if !(keeps_form || options.like.is_empty()) {
            return Err(Error::invalid("the format keeps no stored form").with_hint(hint::remove("like")));
        }
        let is_misfit = match is_partitioned {
            true => options.append || conventions.is_log || !matches!(sharding, None | Some(Sharding::Rows(_))),
            false => conventions.is_log && sharding.is_some(),
        };
        if is_misfit {
            let message = "this write makes a file for each partition or run, so it cannot be sharded or appended to";
            return Err(Error::invalid(message).in_file(self.sink.dest.display()).with_hint(format!(
                "name a folder, with no @N; only {} limits the size of a partition's files",
                option("max_rows_per_file")
            )));
        }
        Ok(())
    }
}
