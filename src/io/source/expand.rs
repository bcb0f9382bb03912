//! Turns sources into the list of files to read.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::shards::{self, ShardName, ShardSet};
use super::{Origin, Source, names};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::option;
use crate::base::options::options;
use crate::base::url::expand_home;
use crate::io::input::Input;
use crate::io::storage::{self, Child, Entry};

/// The name of every output that is still being written starts with this.
pub(crate) const TEMPORARY_PREFIX: &str = ".shardframe-";
/// The search for data to warn of stops after this many entries of a hidden folder, which may be as large as
/// `.git`.
const HIDDEN_FOLDER_ENTRIES: usize = 256;

options! {
    pub(crate) struct ListingOptions {
        /// Folders and globs skip the names that start with any of these. Default: . and _.
        #[option(repeats = true, value_name = "PREFIX")]
        pub hidden_file_prefix: Vec<String> = vec![".".into(), "_".into()],
            with_hidden_file_prefix(prefixes: impl IntoIterator<Item = impl Into<String>>) => collect(prefixes);

        /// Read a set of shards that has gaps.
        pub allow_missing_shards: bool, with_allow_missing_shards(allow: bool);
    }
    internal {
        /// A lenient listing passes over dangling links and special files too, as a logdir may hold anything.
        #[serde(skip)]
        pub is_lenient: bool,
        /// A conversion that is resumed may have marked the folder of its own inputs.
        #[serde(skip)]
        pub ignores_jobs: bool,
    }
    setters: listing_setters
}

/// A listing holds the inputs that some sources name.
#[derive(Debug, Clone, Default)]
pub(crate) struct Listing {
    pub inputs: Vec<Input>,
    /// These files were passed over because of their names.
    pub skipped: Vec<Input>,
    /// This is the absolute path of the deepest folder that holds all the sources.
    pub root: Option<PathBuf>,
    pub is_one_folder: bool,
    /// Some file may be among the inputs under several names.
    pub has_links: bool,
    /// Folders were passed over as backups, which a lenient listing would have entered.
    pub has_leftover_folders: bool,
    /// Some source is a glob or one file, and so may mean only a part of a set of shards.
    pub has_partial_sets: bool,
    /// Only these files come from such sources.
    pub of_partial_sets: HashSet<PathBuf>,
    /// This source has matched these sets, and should mean one.
    pub several_sets: Option<(PathBuf, String)>,
}

impl Listing {
    /// Returns every file that will be read.
    pub fn files(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().flat_map(Input::files)
    }

    pub fn new(sources: &[Source], options: &ListingOptions, context: &Context) -> Result<Self> {
        let mut listing = Self::default();
        // Asking for all at once leaves the answers with the context.
        let urls: Vec<_> = sources.iter().filter_map(Source::pattern).filter(|path| storage::is_url(path)).collect();
        if urls.len() > 1 {
            storage::find_files(&urls, context)?;
        }
        for source in sources {
            match &source.0 {
                Origin::Ready(input) => listing.inputs.push(input.clone()),
                Origin::Pattern(pattern) => {
                    let pattern = expand_home(pattern);
                    listing.add(&pattern, options, context).map_err(|error| error.in_file(pattern.display()))?;
                    listing.is_one_folder = sources.len() == 1 && storage::is_folder(&pattern, context)?;
                }
            }
        }
        if listing.inputs.is_empty() {
            return Err(Error::invalid("the list of sources is empty"));
        }
        Ok(listing)
    }

    /// Fails if a source that stands for whole sets has a gap in one, or if `name@*` has matched several.
    pub fn check_sets(&self, allow_missing: bool) -> Result<()> {
        if let Some((pattern, sets)) = &self.several_sets {
            return Err(
                Error::invalid(format!("several shard sets match; name one of {sets}")).in_file(pattern.display())
            );
        }
        let whole =
            self.inputs.iter().filter(|input| input.path().is_some_and(|path| !self.of_partial_sets.contains(path)));
        let names = BTreeSet::from_iter(whole.map(|input| Path::new(&**input.name())));
        if allow_missing { Ok(()) } else { shards::check_complete(names.into_iter()) }
    }

    fn add(&mut self, pattern: &Path, options: &ListingOptions, context: &Context) -> Result<()> {
        let mut search = Search::new(options, context);
        let (root, has_whole_sets) = search.run(pattern)?;
        search.found.sort_by(|(a, _), (b, _)| natural_order(a, b));
        search.found.dedup_by(|(a, _), (b, _)| a == b);
        self.has_links |= search.has_links;
        if !search.dangling.is_empty() {
            let links = list_some(search.dangling.iter().map(|link| link.display()), search.dangling.len());
            context.warn(format!("links that lead to nothing were passed over: {links}"));
        }
        self.has_leftover_folders |= search.has_leftover_folders;
        let Search { found, skipped, has_walked, several_sets, .. } = search;
        self.several_sets = self.several_sets.take().or(several_sets.map(|sets| (pattern.into(), sets)));
        self.has_partial_sets |= !has_whole_sets;
        if found.is_empty() {
            let error = Error::not_found("no files match");
            return Err(match skipped.as_slice() {
                [] => error,
                all => error.with_hint(format!(
                    "skipped as sidecars or by {}: {}",
                    option("hidden_file_prefix"),
                    list_some(all.iter().map(Input::name), all.len())
                )),
            });
        }
        for (path, entry) in found {
            let mut input = Input::file(&path, entry)?;
            input.is_found = has_walked;
            self.of_partial_sets.extend(input.path().filter(|_| !has_whole_sets).map(Path::to_owned));
            self.inputs.push(input);
        }
        self.skipped.extend(skipped);
        self.add_root(root)
    }

    /// Widens the root so that it holds this folder too.
    pub fn add_root(&mut self, root: &Path) -> Result<()> {
        let root = storage::absolute(root)?;
        self.root = match &self.root {
            Some(earlier) => earlier.ancestors().find(|folder| root.starts_with(folder)).map(Path::to_owned),
            None => Some(root),
        };
        Ok(())
    }
}

struct Search<'a> {
    options: &'a ListingOptions,
    context: &'a Context,
    found: Vec<(PathBuf, Entry)>,
    skipped: Vec<Input>,
    /// These are the resolved folders being walked, so that a link back to one is not followed.
    ancestors: Vec<PathBuf>,
    has_walked: bool,
    has_links: bool,
    has_leftover_folders: bool,
    several_sets: Option<String>,
    /// These links lead to nothing, and are in a logdir or named like files that are not wanted.
    dangling: BTreeSet<PathBuf>,
}

impl<'a> Search<'a> {
    fn new(options: &'a ListingOptions, context: &'a Context) -> Self {
        Self {
            options,
            context,
            found: Vec::new(),
            skipped: Vec::new(),
            ancestors: Vec::new(),
            has_walked: false,
            has_links: false,
            has_leftover_folders: false,
            several_sets: None,
            dangling: BTreeSet::new(),
        }
    }

    /// Finds the files of one source. Gives the folder that their names are relative to, and whether the
    /// source stands for whole sets of shards.
    fn run<'p>(&mut self, pattern: &'p Path) -> Result<(&'p Path, bool)> {
        let parent = pattern.parent().unwrap_or(Path::new(""));
        let missing = match storage::stat(pattern, self.context) {
            Ok(Entry::Folder) => {
                self.walk(pattern, &[Step::AnyDepth])?;
                return Ok((pattern, true));
            }
            Ok(entry) => {
                self.found.push((pattern.to_owned(), entry));
                return Ok((parent, false));
            }
            Err(error) if storage::is_absent(pattern, &error) => error,
            Err(error) => return Err(error),
        };
        let context = self.context;
        let is_folder = |folder: &Path| Ok::<_, Error>(storage::is_web(folder) || storage::is_folder(folder, context)?);
        if let Some(set) = ShardSet::of(pattern)
            && is_folder(parent)?
        {
            match set.total {
                Some(total) if storage::is_web(parent) && total <= shards::MAX_SHARDS => {
                    self.ask_for_shards(parent, &set, total as usize)?
                }
                _ => self.find_shards(parent, &set)?,
            }
            return Ok((parent, true));
        }
        // The part that exists is literal, even with `[` in it.
        let is_glob = pattern.to_string_lossy().contains(['*', '?', '[']);
        for root in pattern.ancestors().skip(1) {
            // Above its bucket a URL would name a local folder.
            if is_glob && storage::is_url(root) == storage::is_url(pattern) && is_folder(root)? {
                let steps = pattern.iter().skip(root.iter().count());
                let steps: Vec<_> = steps.map(|step| Step::new(&step.to_string_lossy())).collect();
                self.walk(root, &steps)?;
                return Ok((root, false));
            }
        }
        Err(missing)
    }

    /// Asks for each shard by name, because a web server cannot be listed.
    fn ask_for_shards(&mut self, folder: &Path, set: &ShardSet, total: usize) -> Result<()> {
        let path = |index| folder.join(shards::shard_name(set.prefix, index, Some(total), set.suffix));
        let paths: Vec<_> = (0..total).map(path).collect();
        let stamps = storage::find_files(&paths, self.context)?;
        self.found.extend(paths.into_iter().zip(stamps).filter_map(|(path, stamp)| Some((path, Entry::File(stamp?)))));
        Ok(())
    }

    fn find_shards(&mut self, folder: &Path, set: &ShardSet) -> Result<()> {
        let (mut totals, mut similar) = (HashSet::new(), BTreeSet::new());
        for child in storage::list(folder, false, self.context)? {
            let Some(name) = ShardName::of(&child.path).filter(|name| set.resembles(name)) else {
                continue;
            };
            similar.insert(format!("{}@{}{}", name.prefix, name.total, name.suffix));
            if set.contains(&name) {
                totals.insert(name.total);
                self.found.push((child.path.clone(), child.entry(self.context)?));
            }
        }
        let sets = list_some(&similar, similar.len());
        if totals.is_empty() && !similar.is_empty() {
            return Err(Error::not_found(format!("no shards match; the folder has {sets}")));
        }
        self.several_sets = (totals.len() > 1).then_some(sets);
        Ok(())
    }

    fn walk(&mut self, folder: &Path, steps: &[Step]) -> Result<()> {
        let resolved = storage::resolve(folder)?;
        if self.ancestors.contains(&resolved) {
            return Ok(());
        }
        self.ancestors.push(resolved);
        self.has_walked = true;
        for child in storage::list(folder, matches!(steps, [Step::AnyDepth, ..]), self.context)? {
            self.visit(&child, steps)?;
        }
        self.ancestors.pop();
        Ok(())
    }

    /// Matches one entry of a folder against the steps that are left.
    fn visit(&mut self, child: &Child, steps: &[Step]) -> Result<()> {
        let path = &child.path;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let prefixes = &self.options.hidden_file_prefix;
        let hidden = |name: &str| prefixes.iter().any(|prefix| !prefix.is_empty() && name.starts_with(prefix));
        // A run of a logdir may have any name.
        let is_leftover = names::is_leftover(&name) && !(self.options.is_lenient && child.may_be_folder());
        self.has_leftover_folders |= is_leftover && child.may_be_folder();
        // A pattern that spells out the prefix asks for hidden names.
        let (is_hidden, below, is_match) = match steps {
            _ if name.starts_with(TEMPORARY_PREFIX) => return Ok(()),
            // A pattern that spells out such a name asks for it.
            [Step::Name(pattern), ..] if is_leftover && !names::is_leftover(pattern.as_str()) => return Ok(()),
            [Step::AnyDepth] if is_leftover => return Ok(()),
            [Step::AnyDepth, rest @ ..] if is_leftover => return self.visit(child, rest),
            [Step::AnyDepth] => (hidden(&name), steps, true),
            [Step::AnyDepth, rest @ ..] => {
                self.visit(child, rest)?;
                (hidden(&name), steps, false)
            }
            [Step::Name(pattern), rest @ ..] if pattern.matches(&name) => {
                let below = if rest.is_empty() { &[Step::AnyDepth] } else { rest };
                (hidden(&name) && !hidden(pattern.as_str()), below, rest.is_empty())
            }
            _ => return Ok(()),
        };
        let entry = child.entry(self.context);
        let is_folder = matches!(entry, Ok(Entry::Folder));
        if is_hidden || (names::is_sidecar(path) && !is_folder) {
            if is_match || is_folder {
                self.skip(child.clone());
            }
            return Ok(());
        }
        self.has_links |= child.is_link;
        let must_be_data = is_match && !self.options.is_lenient && !names::is_plainly_no_data(path);
        let entry = match entry {
            // A store's listing tells what each name is, so only a local one can fail here.
            Err(error) if !must_be_data && (storage::is_absent(path, &error) || names::is_plainly_no_data(path)) => {
                if child.is_link && !names::is_plainly_no_data(path) {
                    if !self.options.is_lenient && path.extension().is_none() {
                        let error = Error::not_found("the link leads to nothing, and may stand for a folder of data");
                        return Err(error.in_file(path.display()).with_hint("mend it, or remove it"));
                    }
                    self.dangling.insert(path.clone());
                }
                return Ok(());
            }
            entry => entry?,
        };
        match entry {
            Entry::File(_) if !is_match => {}
            Entry::Special if !must_be_data => {}
            Entry::Folder => self.walk(path, below)?,
            file @ Entry::File(_) => self.found.push((path.clone(), file)),
            // Opening a pipe that nobody writes to would hang.
            Entry::Special => return Err(Error::unsupported("not a regular file").in_file(path.display())),
        }
        Ok(())
    }

    fn skip(&mut self, child: Child) {
        let mut pending = vec![child];
        for _ in 0..HIDDEN_FOLDER_ENTRIES {
            let Some(child) = pending.pop() else { break };
            match child.entry(self.context) {
                Ok(Entry::Folder) => {
                    pending.extend(storage::list(&child.path, false, self.context).unwrap_or_default())
                }
                Ok(Entry::File(stamp)) if stamp.len > 0 => {
                    self.skipped.extend(Input::file(&child.path, Entry::File(stamp)))
                }
                _ => {}
            }
        }
    }
}

/// A step is one component of a glob.
enum Step {
    AnyDepth,
    Name(Pattern),
}

impl Step {
    fn new(text: &str) -> Self {
        if text == "**" {
            return Self::AnyDepth;
        }
        // Text that is not a valid pattern, such as an unclosed `[`, stands for itself.
        Self::Name(Pattern::new(text).or_else(|_| Pattern::new(&Pattern::escape(text))).unwrap_or_default())
    }
}

/// Compares runs of digits as numbers, folder by folder.
fn natural_order(a: &Path, b: &Path) -> std::cmp::Ordering {
    fn runs(path: &Path) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let both_digits = |a: &u8, b: &u8| a.is_ascii_digit() && b.is_ascii_digit();
        path.as_os_str().as_encoded_bytes().chunk_by(both_digits).map(|run| match run[0] {
            b'0'..=b'9' => {
                let number = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
                (b'0', number.len(), number)
            }
            byte if std::path::is_separator(byte.into()) => (0, 0, run),
            byte => (byte, 0, run),
        })
    }
    runs(a).cmp(runs(b)).then_with(|| a.cmp(b))
}
