//! Tells the data in a folder from the files that lie beside it.
//!
//! Opening every file would make a scan of many shards slow to start. So files are grouped by the pattern of
//! their names, and one that holds data speaks for its whole group: a foreign file in it is then an error of
//! the read, as a failed download should be.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::option;
use crate::formats::registry;
use crate::interface::format::Format;
use crate::io::input::Input;
use crate::io::source::names::{NamePattern, is_plainly_no_data};
use crate::io::storage;

/// After the first file of a group, this many are looked into at once.
const PROBES: usize = 64;

/// Files that a folder or a glob gave, and that are named alike.
struct Group<'a> {
    pattern: NamePattern,
    is_plainly_no_data: bool,
    inputs: Vec<&'a Input>,
}

/// Leaves out the files that are neither of one format nor named like those that are. Without `named`, that is the
/// only format that the data has. Returns the format, if it is settled.
pub(crate) fn keep_one_format(
    inputs: &mut Vec<Input>,
    named: Option<Arc<dyn Format>>,
    context: &Context,
) -> Result<Option<Arc<dyn Format>>> {
    let groups = groups(inputs);
    let names_files = inputs.iter().any(|input| !input.is_found);
    if groups.len() + usize::from(names_files) < 2 {
        return Ok(named);
    }
    let named = match named {
        None if names_files => {
            let given: Vec<_> = inputs.iter().filter(|input| !input.is_found).cloned().collect();
            Some(registry::of_inputs(&given, true, context)?)
        }
        named => named,
    };
    let formats = groups.iter().map(|group| group.format(named.as_ref(), context)).collect::<Result<Vec<_>>>()?;
    let format = if named.is_some() { named } else { only_format(&groups, &formats)? };
    let is_exactly = |found: &Arc<dyn Format>| format.as_ref().is_some_and(|format| format.name() == found.name());
    // Event files can be read as TFRecord, but are not meant to be if there are shards beside them.
    let has_exact = formats.iter().flatten().any(is_exactly);
    let is_chosen = |found: &Arc<dyn Format>| !has_exact || is_exactly(found);
    let holds_data: Vec<_> = formats.iter().map(|found| found.as_ref().is_some_and(is_chosen)).collect();
    let foreign = foreign_files(&groups, &holds_data, format.as_slice(), context);
    inputs.retain(|input| !(input.is_found && foreign.contains(input.name())));
    Ok(format)
}

/// Leaves out files as [`keep_one_format`] does, but keeps those of every format.
pub(crate) fn keep_any_format(inputs: &mut Vec<Input>, context: &Context) -> Result<()> {
    let groups = groups(inputs);
    let formats = groups.iter().map(|group| group.format(None, context)).collect::<Result<Vec<_>>>()?;
    let holds_data: Vec<_> = formats.iter().map(Option::is_some).collect();
    let foreign = foreign_files(&groups, &holds_data, &registry::all(), context);
    inputs.retain(|input| !(input.is_found && foreign.contains(input.name())));
    Ok(())
}

fn groups(inputs: &[Input]) -> Vec<Group<'_>> {
    let (mut groups, mut numbers) = (Vec::new(), HashMap::new());
    for (input, path) in inputs.iter().filter(|input| input.is_found).filter_map(|input| Some((input, input.path()?))) {
        let (pattern, is_plainly_no_data) = (NamePattern::of(path), is_plainly_no_data(path));
        let number = *numbers.entry((pattern.clone(), is_plainly_no_data)).or_insert(groups.len());
        if number == groups.len() {
            groups.push(Group { pattern, is_plainly_no_data, inputs: Vec::new() });
        }
        groups[number].inputs.push(input);
    }
    groups
}

impl Group<'_> {
    /// Returns the format of the first file that can be read as `wanted`, or as any format if none is wanted.
    fn format(&self, wanted: Option<&Arc<dyn Format>>, context: &Context) -> Result<Option<Arc<dyn Format>>> {
        let probe = |input: &&Input, context: &Context| {
            let head = match input.head(context) {
                Err(_) if self.is_plainly_no_data => return Ok(None),
                head => head.map_err(|error| error.in_file(input.name()))?,
            };
            let found = registry::of_input(input, &head, context);
            Ok(found.filter(|found| {
                wanted.is_none_or(|wanted| found.name() == wanted.name() || (found.sniff(&head) && wanted.sniff(&head)))
            }))
        };
        let filled: Vec<_> = self.inputs.iter().copied().filter(|input| input.size() != Some(0)).collect();
        let (first, others) = filled.split_at(filled.len().min(1));
        for inputs in [first].into_iter().chain(others.chunks(PROBES)) {
            let is_remote = inputs.iter().any(|input| input.is_remote());
            if let Some(format) = storage::for_each(inputs, is_remote, context, probe)?.into_iter().flatten().next() {
                return Ok(Some(format));
            }
            context.check_interrupt()?;
        }
        Ok(None)
    }

    fn has_extension_of(&self, format: &dyn Format) -> bool {
        matches!(&self.pattern, NamePattern::Extension(extension) if format.extensions().contains(extension))
    }

    fn sets(&self) -> impl Iterator<Item = NamePattern> {
        self.inputs.iter().filter_map(|input| NamePattern::of_set(input.path()?))
    }
}

/// Returns the format of the data, and fails if there are several. Files that are likely just to lie beside the data
/// count only if there are no others, and then by their bytes.
fn only_format(groups: &[Group], formats: &[Option<Arc<dyn Format>>]) -> Result<Option<Arc<dyn Format>>> {
    let mut weights = HashMap::<_, (u64, u64)>::new();
    for (group, format) in groups.iter().zip(formats) {
        let Some(format) = format else { continue };
        let (sure, doubtful) = weights.entry(format.name()).or_default();
        let is_incidental = format.conventions().is_often_incidental && !group.has_extension_of(&**format);
        let is_doubtful = group.is_plainly_no_data || is_incidental;
        *if is_doubtful { doubtful } else { sure } += group.inputs.iter().filter_map(|input| input.size()).sum::<u64>();
    }
    // A small table of anchors or means is not what a folder of shards is read for.
    let least = weights.values().map(|(sure, _)| sure / 10).max().unwrap_or(0);
    let sure = BTreeSet::from_iter(weights.iter().filter(|(_, (sure, _))| *sure > least).map(|(name, _)| *name));
    if sure.len() > 1 {
        let error = Error::invalid(format!("the files are of the formats {}", list_some(&sure, sure.len())));
        return Err(error.with_hint(format!("choose one with {}, or name the files with a glob", option("format"))));
    }
    Ok(formats.iter().rev().flatten().max_by_key(|format| weights[format.name()]).cloned())
}

/// Returns the names of the files to leave out, and warns of those that could have been meant as data.
fn foreign_files(
    groups: &[Group],
    holds_data: &[bool],
    formats: &[Arc<dyn Format>],
    context: &Context,
) -> HashSet<Arc<str>> {
    let with_data = || groups.iter().zip(holds_data).filter(|(_, holds_data)| **holds_data).map(|(group, _)| group);
    let has_extension = |group: &Group| formats.iter().any(|format| group.has_extension_of(&**format));
    let has_data = with_data().next().is_some() || groups.iter().any(has_extension);
    let has_candidates = groups.iter().any(|group| !group.is_plainly_no_data);
    let sets: HashSet<_> = with_data().flat_map(Group::sets).collect();
    let takes_empty_files = formats.iter().any(|format| format.conventions().may_be_empty);
    let (mut left_out, mut listed) = (HashSet::new(), Vec::new());
    for (group, _) in
        groups.iter().zip(holds_data).filter(|(group, holds_data)| !(**holds_data || has_extension(group)))
    {
        let names = group.inputs.iter().map(|input| Arc::clone(input.name()));
        if group.is_plainly_no_data {
            if has_data || has_candidates {
                left_out.extend(names);
            }
            continue;
        }
        let are_empty_shards = takes_empty_files && group.inputs.iter().all(|input| input.size() == Some(0));
        // With no data in sight, the read should say what is wrong with these.
        if has_data && !are_empty_shards && !group.sets().any(|set| sets.contains(&set)) {
            listed.extend(names);
        }
    }
    if !listed.is_empty() {
        let what = if let [only] = formats { format!("no {} data", only.name()) } else { "no data".into() };
        context.warn(format!("files that hold {what} were passed over: {}", list_some(&listed, listed.len())));
    }
    left_out.extend(listed);
    left_out
}
