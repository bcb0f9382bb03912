//! Makes a page of a report, from one pass over the rows. It has no scripts, and needs no network.

mod classes;
mod column;
mod curves;
mod numbers;
mod pictures;
mod pixels;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use minijinja::value::Serde;
use minijinja::{Environment, Value, escape_formatter};
use serde_json::json;

use super::report;
use super::text::{count, escape_with};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::option;
use crate::base::sync::lock;
use crate::interface::report::{FeatureReport, Report};
use crate::io::source::Source;
use crate::io::storage;
use crate::jobs::scan::Scan;
use curves::Curves;
use table::Table;

/// A browser takes seconds for a page with so many columns.
const MOST_COLUMNS: usize = 3000;
const RUN: &str = "run";
const MOST_NOTICES: usize = 20;
/// Each search for a column that fails a read halves the others, and takes a pass.
const MOST_PASSES: usize = 32;

/// What the rows have shown.
#[derive(Default)]
struct Findings {
    tables: Vec<Table>,
    curves: Option<Curves>,
    /// The columns that could not be read, each with the reason.
    failures: Vec<(String, String)>,
    notices: Vec<String>,
}

/// Returns a whole page, or for a notebook one element whose styles touch nothing around it.
pub(crate) fn render(report: &Report, scan: &Scan, is_page: bool) -> Result<String> {
    let mut report = report.clone();
    let left_out = report.features.drain(MOST_COLUMNS.min(report.features.len())..).len();
    let runs = short_runs(&report, scan);
    let Findings { tables, curves, failures, mut notices } =
        Findings::of(&report, scan, left_out > 0, !runs.is_empty())?;
    if let Some(more @ 1..) = notices.len().checked_sub(MOST_NOTICES) {
        notices.splice(MOST_NOTICES.., [format!("There were {} besides.", count(more as u64, "warning"))]);
    }
    if left_out > 0 {
        notices.push(format!(
            "{} are left out; {} chooses others.",
            count(left_out as u64, "column"),
            option("columns")
        ));
    }
    if report.is_partial || scan.rows.n_rows.is_some_and(|rows| (rows as u64) < report.records) {
        notices.push(format!("All figures are of the first rows only, as {} asks.", option("n_rows")));
    }
    let hide = without_folders(&report);
    let run_name = |run: &str| runs.get(run).map_or(run, String::as_str).to_owned();
    report.logs.iter_mut().for_each(|log| log.run = run_name(&log.run));
    report.features.iter_mut().filter(|it| it.name == RUN && !runs.is_empty()).for_each(|it| it.sample = None);
    let content = json!({
        "is_page": is_page,
        "style": include_str!("page.css"),
        "title": title(&report, scan),
        "facts": report::overview(&report),
        "notices": Vec::from_iter(notices.iter().map(|notice| hide(notice))),
        "lists": Vec::from_iter(report::groups(&report).chain([report::outline(&report)])),
        "features": report::features(&report),
        "failures": Vec::from_iter(failures.iter().map(|(name, reason)| (name, hide(reason)))),
        "curves": curves.map(|curves| curves.view(&run_name)),
        "tables": Vec::from_iter(tables.into_iter().map(Table::view)),
    });

    let mut templates = Environment::new();
    // The template escapes markup. This also spells out the characters that would reorder the text around them.
    templates.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => {
            let spell = |it: char| if matches!(it, '\n' | '\t') { it.into() } else { it.escape_default().to_string() };
            escape_formatter(out, state, &Value::from(escape_with(text, spell)))
        }
        None => escape_formatter(out, state, value),
    });
    let page = templates.render_named_str("page.html", include_str!("page.html"), Serde(content));
    page.map_err(|error| Error::new(ErrorKind::Internal, format!("the page could not be made: {error}")))
}

impl Findings {
    fn of(report: &Report, scan: &Scan, is_cut: bool, hides_runs: bool) -> Result<Self> {
        let mut found = Self::default();
        if scan.sources.iter().any(Source::is_stream) {
            found.notices.push("There are no charts, since a pipe can be read only once.".into());
            return Ok(found);
        }
        let warnings = Arc::new(Mutex::new(BTreeSet::new()));
        let noted = Arc::clone(&warnings);
        let scan = scan.clone().with_warning_handler(move |warning| _ = lock(&noted).insert(warning.to_string()));
        if Curves::suit(report) {
            found.curves = Some(scan.fold(Curves::default, Curves::add)?);
        } else {
            found.read_tables(report, &scan, is_cut, hides_runs)?;
        }
        found.notices.extend(std::mem::take(&mut *lock(&warnings)));
        Ok(found)
    }

    /// Reads all columns together if that works, and otherwise as many as do.
    fn read_tables(&mut self, report: &Report, scan: &Scan, is_cut: bool, hides_runs: bool) -> Result<()> {
        // The arrays of an archive may differ in length, as those for training and for testing do. Features whose kinds
        // conflict are likely to fail, so they are kept apart too.
        let mut groups = BTreeMap::<_, Vec<&FeatureReport>>::new();
        for feature in report.features.iter().filter(|it| !(hides_runs && it.name == RUN)) {
            let (is_sound, rows) = match feature.shape.as_deref() {
                Some([]) => continue,
                Some(_) => (true, feature.present),
                None => (feature.kinds.len() < 2, report.records),
            };
            groups.entry((is_sound, rows)).or_default().push(feature);
        }
        let parts = || groups.iter().map(|(&(_, rows), features)| (rows, Some(&features[..])));
        let mut waiting = if is_cut || hides_runs { Vec::from_iter(parts()) } else { vec![(report.records, None)] };
        let (mut failed_passes, mut image_bytes) = (0, pictures::PAGE_BYTES);
        while let Some((rows, features)) = waiting.pop() {
            let names = || features.into_iter().flatten().map(|feature| feature.name.clone());
            let scan = if features.is_some() { scan.clone().with_columns(names()) } else { scan.clone() };
            let rows = rows.min(scan.rows.n_rows.map_or(u64::MAX, |rows| rows as u64));
            match scan.fold(|| Table::new(rows, image_bytes), Table::add) {
                Ok(table) => {
                    image_bytes = table.image_bytes_left();
                    self.tables.push(table);
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::Schema | ErrorKind::Unsupported | ErrorKind::CorruptData) =>
                {
                    failed_passes += 1;
                    match features {
                        None => waiting.extend(parts()),
                        Some(all @ [_, _, ..]) if failed_passes <= MOST_PASSES => {
                            waiting.extend(all.chunks(all.len().div_ceil(2)).rev().map(|half| (rows, Some(half))));
                        }
                        Some(_) => self.failures.extend(names().map(|name| (name, error.to_string()))),
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Names the dataset by the end of its source.
fn title(report: &Report, scan: &Scan) -> String {
    let source = scan.patterns().next().map(|path| storage::absolute(&path).unwrap_or(path));
    let steps = source.iter().flat_map(|path| path.iter().rev().take(2)).map(|step| step.to_string_lossy());
    let says_little =
        |name: &str| name.contains(['*', '?', '[']) || name.chars().all(|it| it.is_ascii_digit() || it == '.');
    let name = match &Vec::from_iter(steps)[..] {
        [name, folder] if says_little(name) => format!("{folder}/{name}"),
        [name, ..] => name.to_string(),
        [] => report.format.clone(),
    };
    match scan.sources.len() {
        0 | 1 => name,
        sources => format!("{name} and {} more", sources - 1),
    }
}

/// The runs of several logdirs are named from the folder that holds them all, which may be the root. This keeps only
/// as many steps as tell them apart.
fn short_runs(report: &Report, scan: &Scan) -> BTreeMap<String, String> {
    let runs = BTreeSet::from_iter(report.logs.iter().filter(|_| scan.sources.len() > 1).map(|log| log.run.as_str()));
    let end = |run: &str, steps: usize| run[run.rmatch_indices('/').nth(steps).map_or(0, |it| it.0 + 1)..].to_owned();
    let are_distinct = |steps: &usize| BTreeSet::from_iter(runs.iter().map(|run| end(run, *steps))).len() == runs.len();
    let steps = (0..usize::MAX).find(are_distinct).unwrap_or_default();
    runs.iter().map(|run| ((*run).into(), end(run, steps))).collect()
}

/// Returns a function that takes the folders of the files out of a message, since a page may be sent to others.
fn without_folders(report: &Report) -> impl Fn(&str) -> String + use<> {
    let folders = report.files.iter().flat_map(|file| Path::new(&file.path).ancestors().skip(1));
    let folders = folders.filter_map(Path::to_str).filter(|folder| folder.contains(['/', '\\']));
    let folders = BTreeSet::from_iter(folders.map(String::from));
    // A folder sorts before those within it, which must go first.
    move |message| {
        let without = |text: String, folder: &String| text.replace(&format!("{folder}/"), "").replace(folder, "…");
        folders.iter().rev().filter(|folder| folder.len() > 1).fold(message.to_owned(), without)
    }
}
