//! Finds the files of a dataset's split, and the rows that a slice such as `train[:80%]` means.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use super::shards::{ShardName, ShardSet};
use super::{Listing, names};
use crate::base::error::{Error, Result, list_some, with_closest};
use crate::io::input::{Input, Span};

/// This name stands for every split.
pub(crate) const ALL: &str = "all";
/// These are the usual names of splits, grouped by meaning.
const USUAL: [&[&str]; 3] =
    [&["train", "training"], &["validation", "val", "valid", "dev", "eval", "evaluation"], &["test", "testing"]];

/// A term is one operand of an expression such as `train[:80%]+test`.
#[derive(Debug, PartialEq)]
pub(crate) struct Term<'a> {
    pub name: &'a str,
    pub slice: Option<Slice>,
}

/// As in Python, a bound may be left out or count from the end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Slice {
    from: Option<f64>,
    to: Option<f64>,
    unit: Unit,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Unit {
    Rows,
    Percent,
    Shards,
}

/// Parses the spelling of TensorFlow Datasets.
pub(crate) fn parse(expression: &str) -> Result<Vec<Term<'_>>> {
    let terms = expression.split('+').map(str::trim).map(|term| match term.split_once('[') {
        None => Some(Term { name: term, slice: None }),
        Some((name, rest)) => Some(Term { name, slice: Some(Slice::parse(rest.strip_suffix(']')?)?) }),
    });
    terms.collect::<Option<_>>().ok_or_else(|| {
        Error::invalid(format!(
            "{expression:?} is no split; splits are spelled like train, all, train+test, train[:80%] or train[100:200]"
        ))
    })
}

impl Slice {
    fn parse(text: &str) -> Option<Self> {
        let bound = |text: &str| {
            let text = text.trim().replace('_', "");
            let (number, unit) = match (text.strip_suffix('%'), text.strip_suffix("shard")) {
                (Some(number), _) => (number, Some(Unit::Percent)),
                (_, Some(number)) => (number, Some(Unit::Shards)),
                _ if text.is_empty() => return Some((None, None)),
                _ => (text.as_str(), None),
            };
            Some((Some(number.parse::<f64>().ok().filter(|number| number.is_finite())?), unit))
        };
        let slice = match text.split_once(':') {
            Some((from, to)) => match (bound(from)?, bound(to)?) {
                ((_, Some(first)), (_, Some(second))) if first != second => return None,
                ((from, first), (to, second)) => Self { from, to, unit: first.or(second).unwrap_or(Unit::Rows) },
            },
            None => match bound(text)? {
                (Some(-1.0), Some(unit @ Unit::Shards)) => Self { from: Some(-1.0), to: None, unit },
                (Some(shard), Some(unit @ Unit::Shards)) => Self { from: Some(shard), to: Some(shard + 1.0), unit },
                _ => return None,
            },
        };
        let are_whole = slice.from.iter().chain(&slice.to).all(|bound| bound.fract() == 0.0);
        (are_whole || slice.unit == Unit::Percent).then_some(slice)
    }

    /// Returns the rows that the slice covers, in files with these `counts` of rows.
    fn rows(&self, counts: &[u64]) -> Result<Range<u64>> {
        let sum = |counts: &[u64]| counts.iter().fold(0, |sum: u64, &count| sum.saturating_add(count));
        let total = sum(counts);
        let (len, noun) = if self.unit == Unit::Shards { (counts.len() as u64, "shards") } else { (total, "rows") };
        let resolve = |bound: f64| {
            // TFDS rounds as Python does, to the even number on a tie.
            let whole = if self.unit == Unit::Percent { (bound * len as f64 / 100.0).round_ties_even() } else { bound };
            let distance = whole.abs() as u64;
            if distance > len {
                return Err(Error::invalid(format!("the slice reaches past the split, which has {len} {noun}")));
            }
            let position = if bound < 0.0 { len - distance } else { distance };
            Ok(if self.unit == Unit::Shards { sum(&counts[..position as usize]) } else { position })
        };
        Ok(self.from.map_or(Ok(0), resolve)?..self.to.map_or(Ok(total), resolve)?)
    }

    /// Returns the inputs that hold the slice's rows, with a span on each that is only partly covered. If the slice
    /// has no rows, one input stays so that the columns are known.
    pub fn cut(&self, inputs: &[Input], counts: &[u64]) -> Result<Vec<Input>> {
        let wanted = self.rows(counts)?;
        let cut = |input: &Input, rows: Range<u64>, count: u64| {
            let mut input = input.clone();
            if rows != (0..count) {
                (input.span, input.expected_rows) =
                    (Some(Span { rows, of_rows: Some(count), ..Span::default() }), None);
            }
            input
        };
        let (mut kept, mut before) = (Vec::new(), 0_u64);
        for (input, &count) in inputs.iter().zip(counts) {
            let [from, to] = [wanted.start, wanted.end].map(|row| row.saturating_sub(before).min(count));
            if from < to {
                kept.push(cut(input, from..to, count));
            }
            before = before.saturating_add(count);
        }
        if kept.is_empty() {
            kept.extend(inputs.first().map(|first| cut(first, 0..0, counts[0])));
        }
        Ok(kept)
    }
}

/// Returns the words of a name, each also without the number that it ends in.
fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['-', '_', '.', ' ', '='])
        .flat_map(|word| [word, word.trim_end_matches(|last: char| last.is_ascii_digit())])
}

/// Returns the position of a word in [`USUAL`].
fn meaning(word: &str) -> Option<usize> {
    USUAL.iter().position(|same| same.iter().any(|usual| usual.eq_ignore_ascii_case(word)))
}

/// Returns the names by which a file belongs to a split, the surest first: that of the first level below the root,
/// that of the file or its set, and then any folder or word, as in `coco_train.record` and `train00`.
fn names_of(input: &Input, root: Option<&Path>) -> [Vec<String>; 3] {
    let Some(path) = input.path() else { return Default::default() };
    let below = root.and_then(|root| path.strip_prefix(root).ok()).and_then(Path::parent).unwrap_or(Path::new(""));
    let folders: Vec<String> = below.iter().map(|folder| folder.to_string_lossy().into()).collect();
    let stem = names::stem(path);
    let mut own = vec![stem.clone()];
    own.extend(ShardName::of(path).map(|shard| shard.prefix.to_owned()));
    let words = folders.iter().chain([&stem]).flat_map(|name| words(name));
    // TFDS names a shard after its dataset and its split, which may have several words.
    let loose = words.chain(stem.split_once('-').map(|(_, split)| split)).map(String::from).chain(folders.clone());
    [folders.first().map_or(own.clone(), |first| vec![first.clone()]), own, loose.collect()]
}

/// Returns the files of the split `name`, if there is one. A set may be named with its count, as in `train@4`.
pub(crate) fn files_of(listing: &Listing, name: &str) -> Option<Vec<Input>> {
    let (name, count) = ShardSet::of(Path::new(name)).map_or((name, None), |set| (set.prefix, set.total));
    let total = |input: &Input| Some(ShardName::of(input.path()?)?.total);
    let inputs: Vec<_> = listing.inputs.iter().filter(|input| count.is_none() || total(input) == count).collect();
    let names: Vec<_> = inputs.iter().map(|input| names_of(input, listing.root.as_deref())).collect();
    let has_name = |names: &Vec<String>| names.iter().any(|known| known == name);
    // An expression is looked up as a name first, and a word in a name must not hide its meaning.
    let ranks = if name == ALL { 2 } else { 3 };
    let rank = (0..ranks).find(|&rank| names.iter().any(|names| has_name(&names[rank])))?;
    let chosen = inputs.into_iter().zip(&names).filter(|(_, names)| has_name(&names[rank]));
    Some(chosen.map(|(input, _)| input.clone()).collect())
}

/// Returns the surest name of each split.
pub(crate) fn all_names(listing: &Listing) -> Vec<String> {
    let first = |input| names_of(input, listing.root.as_deref())[0].first().cloned();
    listing.inputs.iter().filter_map(first).collect::<BTreeSet<_>>().into_iter().collect()
}

pub(crate) fn no_such_split(name: &str, known: &[String]) -> Error {
    let name = with_closest(name, known.iter().map(String::as_str));
    let known = list_some(known.iter().map(|name| format!("{name:?}")), known.len());
    Error::invalid(format!("there is no split {name}; the splits are {known}"))
}

/// Returns the usual name of a split that a file has.
pub(crate) fn usual_name(input: &Input, root: Option<&Path>) -> Option<String> {
    let names = names_of(input, root);
    let name = names.iter().flatten().find(|name| meaning(name).is_some())?;
    // A hive key tells the rows of each split apart.
    let is_hive_value = names[2]
        .iter()
        .any(|folder| folder.split_once('=').is_some_and(|(_, value)| words(value).any(|word| word == name)));
    (!is_hive_value).then(|| name.clone())
}

/// Lists the splits of `files`, if they have several that are plainly meant to be kept apart. With `has_keys`, hive
/// folders become columns, which tell the rows apart.
pub(crate) fn mixture<'a>(
    files: impl Iterator<Item = &'a Input>,
    root: Option<&Path>,
    has_keys: bool,
) -> Option<String> {
    let usual_words = |path: &Path| {
        let folders = root.and_then(|root| path.strip_prefix(root).ok()).and_then(Path::parent).into_iter().flatten();
        let folders = folders.map(|name| name.to_string_lossy()).filter(|name| !(has_keys && name.contains('=')));
        let names = Vec::from_iter(folders.chain([names::stem(path).into()]));
        let words = names.iter().flat_map(|name| words(name));
        BTreeSet::from_iter(words.filter_map(|word| Some((meaning(word)?, word.to_owned()))))
    };
    let each = BTreeSet::from_iter(files.filter_map(Input::path).map(usual_words).filter(|words| !words.is_empty()));
    let meanings = BTreeSet::from_iter(each.iter().map(|words| BTreeSet::from_iter(words.iter().map(|(it, _)| it))));
    // A word that all files have, as in `ab_test_train`, names no split.
    let telling = each.iter().flatten().filter(|word| !each.iter().all(|words| words.contains(word)));
    let names = Vec::from_iter(BTreeSet::from_iter(telling).into_iter().map(|(_, name)| format!("{name:?}")));
    (meanings.len() > 1).then(|| list_some(&names, names.len()))
}
