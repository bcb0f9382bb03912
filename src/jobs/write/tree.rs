//! Finds the data that is in a destination already.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::formats::registry;
use crate::interface::format::Format;
use crate::io::input::Input;
use crate::io::source::shards::ShardName;
use crate::io::source::{Listing, ListingOptions, hive, names};
use crate::io::storage::{self, Entry};

/// A sample looks into at most this many partitions.
const SAMPLED: usize = 8;

/// Tells the formats of files by their extensions, and else by their content.
pub(super) struct Formats<'a> {
    /// One file speaks for all whose names differ from its own only in numbers and ids.
    known: HashMap<String, Option<Arc<dyn Format>>>,
    context: &'a Context,
}

/// Returns a name without the numbers and ids by which the files of one writer differ.
pub(super) fn family(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_id = |word: &str| word.bytes().all(|byte| byte.is_ascii_hexdigit()) && word.contains(char::is_numeric);
    let words = name.split(['-', '_', '.']).filter(|word| !is_id(word));
    Vec::from_iter(words.map(|word| word.replace(char::is_numeric, ""))).join("-")
}

impl<'a> Formats<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { known: HashMap::new(), context }
    }

    /// Returns `None` for what is no data.
    pub fn of(&mut self, path: &Path) -> Result<Option<Arc<dyn Format>>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(['.', '_']) && ShardName::of(path).is_none()
            || names::is_sidecar(path)
            || names::is_leftover(&name)
            || names::is_plainly_no_data(path)
        {
            return Ok(None);
        }
        let family = family(path);
        if let Some(format) = self.known.get(&family) {
            return Ok(format.clone());
        }
        let Some(Entry::File(stamp)) = storage::find(path, self.context)? else { return Ok(None) };
        let shard = ShardName::of(path);
        let named = registry::output_by_extension(path)
            .or_else(|| registry::output_by_extension(shard.as_ref()?.prefix.as_ref()));
        let format = match named {
            Some(format) => Some(format),
            None if stamp.len == 0 => {
                return Ok((shard.is_some() || names::is_part(path)).then(registry::default_for_shards));
            }
            None => {
                let input = Input::file(path, Entry::File(stamp))?;
                let head = input.head(self.context).map_err(|error| error.in_file(path.display()))?;
                let Some(format) = registry::of_input(&input, &head, self.context) else { return Ok(None) };
                Some(format)
            }
        };
        Ok(self.known.entry(family).or_insert(format).clone())
    }

    pub fn is(&mut self, path: &Path, format: &dyn Format) -> Result<bool> {
        Ok(self.of(path)?.is_some_and(|found| found.name() == format.name()))
    }
}

pub(super) struct DataFile {
    pub path: PathBuf,
    pub format: Arc<dyn Format>,
    /// These are the keys and values of the hive folders between the root and the file.
    pub pairs: Vec<(String, Option<String>)>,
}

/// The data files in a folder and in its hive folders.
pub(super) struct Tree {
    pub root: PathBuf,
    pub files: Vec<DataFile>,
    pub type_files: Vec<PathBuf>,
}

impl Tree {
    pub fn whole(root: &Path, context: &Context) -> Result<Self> {
        // A store gives the whole tree in one listing, which the context keeps.
        let children = storage::children(root, true, context)?;
        let folders = hive_folders(root, context)?;
        Self::new(root, children.into_iter().map(|child| child.path).collect(), &folders, context)
    }

    /// Looks into a few partitions, which are spread over all.
    pub fn sample(root: &Path, context: &Context) -> Result<Self> {
        // Whoever may write one partition need not be allowed to list the others.
        let context = &context.with_warning_handler(|_| {});
        let (mut open, mut leaves) = (spread(hive_folders(root, context)?), Vec::new());
        for _ in 0..context.limits.max_nesting {
            let mut below = Vec::new();
            for folder in open {
                match hive_folders(&folder, context)? {
                    none if none.is_empty() => leaves.push(folder),
                    inner => below.extend(inner),
                }
            }
            open = spread(below);
        }
        Self::new(root, storage::paths_in(root, context)?, &leaves, context)
    }

    fn new(root: &Path, mut paths: Vec<PathBuf>, folders: &[PathBuf], context: &Context) -> Result<Self> {
        let type_files = paths.extract_if(.., |path| hive::stated_type(path).is_some()).collect();
        paths.retain(|path| hive::pair(path).is_none());
        let (options, real_root) =
            (ListingOptions { is_lenient: true, ..Default::default() }, storage::absolute(root)?);
        for folder in folders {
            let inputs = match Listing::new(&[folder.into()], &options, &context.with_warning_handler(|_| {})) {
                // Other writers come and go.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                listing => listing?.inputs,
            };
            let below = inputs.iter().filter_map(|input| input.path()?.strip_prefix(&real_root).ok());
            let is_data = |path: &&Path| !path.iter().any(|name| names::is_leftover(&name.to_string_lossy()));
            paths.extend(below.filter(is_data).map(|path| root.join(path)));
        }
        let (mut formats, mut files) = (Formats::new(context), Vec::new());
        for path in paths {
            let pairs = path.strip_prefix(root).ok().and_then(Path::parent).map(hive::pairs).unwrap_or_default();
            match formats.of(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                format => files.extend(format?.map(|format| DataFile { path, format, pairs })),
            }
        }
        Ok(Self { root: root.into(), files, type_files })
    }

    pub fn partitioned(&self) -> impl Iterator<Item = &DataFile> {
        self.files.iter().filter(|file| !file.pairs.is_empty())
    }

    /// Keeps the files of `format`. Fails unless they can be read with new ones that have these `keys`.
    pub fn check(&mut self, keys: &[&str], format: &dyn Format, inputs: &[PathBuf]) -> Result<()> {
        let (root, is_ours) =
            (storage::or_current(&self.root).display(), |file: &DataFile| file.format.name() == format.name());
        // A conversion may put its outputs beside its inputs.
        let real_root = storage::absolute(&self.root)?;
        if let Some(other) = self.partitioned().next()
            && !self.partitioned().any(is_ours)
            && !inputs.iter().any(|input| input.starts_with(&real_root))
        {
            let message =
                format!("its partitions are {}, and would not be read with {}", other.format.name(), format.name());
            return Err(Error::invalid(message).in_file(root).with_hint("write that format, or to another folder"));
        }
        self.files.retain(is_ours);
        let keys_of = |file: &DataFile| Vec::from_iter(file.pairs.iter().map(|(key, _)| key.clone()));
        match self.files.iter().find(|file| keys_of(file) != keys) {
            Some(file) => {
                let message = format!(
                    "it has the hive keys {:?}, and would not be read with files that have {keys:?}",
                    keys_of(file)
                );
                Err(Error::invalid(message)
                    .in_file(file.path.display())
                    .with_hint("give the keys of the folder, or write to another"))
            }
            None => Ok(()),
        }
    }
}

fn hive_folders(folder: &Path, context: &Context) -> Result<Vec<PathBuf>> {
    let is_visible = |path: &Path| !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_']));
    let mut children = storage::children(folder, false, context)?;
    children.retain(|child| hive::pair(&child.path).is_some() && is_visible(&child.path) && child.may_be_folder());
    let mut folders = Vec::from_iter(children.into_iter().map(|child| child.path));
    folders.sort();
    Ok(folders)
}

/// Keeps a few folders at even steps, with the first and the last among them.
fn spread(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let (count, last) = (folders.len().min(SAMPLED), folders.len().saturating_sub(1));
    (0..count).map(|step| folders[step * last / (count - 1).max(1)].clone()).collect()
}
