//! Compares two datasets row by row.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch};
use arrow_schema::Field;

use super::finding::FoundFiles;
use super::pairing::find_each;
use super::{Batches, How, Plan, ReadMode, Scan, ScanRun};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::columns::equality::differing_rows;
use crate::columns::show::show_cell;
use crate::columns::structs;
use crate::formats::registry::strip_extensions;
use crate::interface::report::{Fault, Verification};
use crate::io::input::Input;
use crate::io::source::{Source, splits};
use crate::io::storage;
use crate::records::example::{Section, Storage, StoredForm, lower};

/// This many differences become faults, and the others are only counted.
const LISTED: usize = 20;
const READ_AHEAD: usize = 16 << 20;

impl Scan {
    /// Reads these files and those of `other`, and checks that each row gives TensorFlow the same tensors in both.
    ///
    /// The two may be of any formats, and each takes the options of this scan that it has. Columns are matched by name. An
    /// absent, a null and an empty value count as one, and so do numbers of different widths. If both are folders whose
    /// files have the same names, those are paired whatever their order.
    ///
    /// ```
    /// use shardframe::{Convert, Scan};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let table = folder.path().join("clicks.parquet");
    /// Convert::new(Scan::new("examples/data/clicks@2"), &table).run()?;
    /// assert!(Scan::new(&table).verify_against(["examples/data/clicks@2"])?.faults.is_empty());
    /// # Ok::<(), shardframe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Differences and damage are no errors, but faults. This fails if either matches nothing, if an option is wrong, or if
    /// it is interrupted.
    pub fn verify_against(&self, other: impl IntoIterator<Item = impl Into<Source>>) -> Result<Verification> {
        let mut own = ScanRun { keeps_splits_apart: true, ..self.start() };
        (own.scan.format_options, own.scan.predicates) = (self.strict_options().into(), Vec::new());
        own.scan.rows.size.bytes = own.scan.rows.size.bytes.min(READ_AHEAD);
        let against = own.scan.with_sources(other);
        let mut against = ScanRun {
            context: own.context.with_settings(|it| *it = against.settings.clone()),
            scan: against,
            ..own.clone()
        };
        (against.scan.options.format, against.context) =
            (None, against.context.counting_apart().with_settings(|it| it.meter = None));
        let mut runs = vec![own, against];
        let is_table = |run: &ScanRun| {
            Ok::<_, Error>(
                run.scan.sources.len() == 1
                    && match run.scan.patterns().next() {
                        Some(path) => storage::find_file(&path, &run.context)?.is_some(),
                        None => true,
                    },
            )
        };
        runs.iter_mut().filter(|run| run.scan.sources.len() < 2).for_each(|run| run.scan.options.how = How::Vertical);
        // One file has the split that was taken from the other dataset, whatever its name.
        if let [is_own_table, is_other_table] = [is_table(&runs[0])?, is_table(&runs[1])?]
            && is_own_table != is_other_table
        {
            runs[usize::from(is_other_table)].scan.options.split = None;
        }
        let mut sides = find_each(runs, &self.strict_options())?;
        read_records_alike(&mut sides)?;
        pair_by_name(&mut sides);
        let splits = order_by_split(&mut sides);
        let compare = |is_thorough| {
            let plans = [sides[0].0.plan(&sides[0].1, is_thorough)?, sides[1].0.plan(&sides[1].1, is_thorough)?];
            let side = |own: usize| Side::new(&sides[own], &plans[own], (&sides[1 - own].1, &plans[1 - own]));
            compare([side(0)?, side(1)?], &splits, &sides[0].0.context)
        };
        let can_reread = sides.iter().all(|(_, found)| found.listing.inputs.iter().all(|input| input.size().is_some()));
        let result =
            compare(false).or_else(|error| if error.is_drift() && can_reread { compare(true) } else { Err(error) });
        let files = sides[0].1.listing.files().count() as u64;
        match result {
            Err(error) if matches!(error.kind(), ErrorKind::CorruptData | ErrorKind::Schema) => {
                Ok(Verification { files, faults: vec![Fault::of(&error)], ..Verification::default() })
            }
            result => Ok(Verification { files, ..result? }),
        }
    }
}

/// Reads a described folder by its stored features, if the other dataset has plain records.
fn read_records_alike(sides: &mut [(ScanRun, FoundFiles)]) -> Result<()> {
    for own in 0..2 {
        let is_other_plain = sides[1 - own].1.format.conventions().holds_records;
        let (run, found) = &mut sides[own];
        if let Some(first) =
            found.listing.inputs.first().filter(|_| is_other_plain && found.format.conventions().has_splits)
            && let Ok((container, _)) = found.format.mirror(first, &found.options, &run.context)
        {
            run.scan.options.format = Some(container);
            *found = run.find()?;
        }
    }
    Ok(())
}

/// Gives the files of the second dataset the order of those of the first, if they have the same names. A description may
/// list its splits in another order than their names have.
fn pair_by_name(sides: &mut [(ScanRun, FoundFiles)]) {
    let names = |found: &FoundFiles| {
        let name =
            |input: &Input| Some(strip_extensions(input.path()?.strip_prefix(found.listing.root.as_ref()?).ok()?));
        found.listing.inputs.iter().map(name).collect::<Option<Vec<PathBuf>>>()
    };
    let has_terms = sides[0].0.scan.options.split.as_deref().is_some_and(|split| split != splits::ALL);
    let Some((first, second)) = names(&sides[0].1).zip(names(&sides[1].1)).filter(|_| !has_terms) else { return };
    let mut by_name: HashMap<_, _> = second.iter().zip(&sides[1].1.listing.inputs).collect();
    let ordered = first.iter().map(|name| by_name.remove(name).cloned()).collect::<Option<Vec<_>>>();
    if let Some(ordered) = ordered.filter(|ordered| ordered.len() == second.len()) {
        sides[1].1.listing.inputs = ordered;
    }
}

/// The split of each file, for either dataset.
type Splits = [HashMap<Arc<str>, String>; 2];

/// Gives the splits of both datasets one order, if each file has a split and none was chosen. Returns those of the files.
fn order_by_split(sides: &mut [(ScanRun, FoundFiles)]) -> Splits {
    let splits = [0, 1].map(|side| sides[side].1.split_of_each_file());
    let is_divided = |((run, found), splits): (&(ScanRun, FoundFiles), &HashMap<_, _>)| {
        run.scan.options.split.as_deref().is_none_or(|split| split == splits::ALL)
            && found.listing.inputs.iter().all(|input| splits.contains_key(input.name()))
    };
    let has_several = splits.iter().any(|splits| BTreeSet::from_iter(splits.values()).len() > 1);
    if !(has_several && sides.iter().zip(&splits).all(is_divided)) {
        return Splits::default();
    }
    for ((_, found), splits) in sides.iter_mut().zip(&splits) {
        found.listing.inputs.sort_by_key(|input| &splits[input.name()]);
    }
    splits
}

/// One of the two datasets, while it is read.
struct Side<'a> {
    batches: Batches,
    inputs: &'a [Input],
    /// Each column has its flat columns here, with the part of their storage that the comparison applies.
    columns: Vec<Vec<(Field, Storage)>>,
    /// These flat columns are feature lists here, and context features in the records of the other side.
    moved: BTreeSet<String>,
    rest: Option<(usize, RecordBatch)>,
    rows: u64,
}

impl<'a> Side<'a> {
    fn new(
        (run, _): &(ScanRun, FoundFiles),
        plan: &'a Plan,
        (other, other_plan): (&FoundFiles, &Plan),
    ) -> Result<Self> {
        let batches = plan.batches(ReadMode::Ahead(READ_AHEAD), &run.context)?;
        let form = StoredForm::of_fields(batches.schema.fields())?;
        let other_form = StoredForm::of_fields(other_plan.layout.schema.fields())?;
        let (has_plain_records, mut moved) = (other.format.conventions().holds_records, BTreeSet::new());
        let other_leaves =
            other_plan.layout.schema.fields().iter().flat_map(|it| structs::leaves(it).unwrap_or_default());
        let other_names: BTreeSet<_> = other_leaves.map(|leaf| leaf.name().clone()).collect();
        let mut with_storage = |leaf: Field| {
            let (own, theirs) = (form.get(leaf.name()), other_form.get(leaf.name()));
            let is_context_there = other.format.has_records() && theirs.section == Section::Context;
            if own.section == Section::FeatureLists && is_context_there && other_names.contains(leaf.name()) {
                moved.insert(leaf.name().clone());
            }
            // Records that were read without the encoding or the type of a column have what it is stored as.
            let is_decoded_alike =
                (own.encoding, own.kind, &own.tensor) == (theirs.encoding, theirs.kind, &theirs.tensor);
            let is_lowered = has_plain_records && !is_decoded_alike && theirs.encoding.is_none();
            (leaf, if is_lowered { own } else { Storage::default() })
        };
        let leaves =
            |field: &arrow_schema::FieldRef| structs::leaves(field).unwrap_or_else(|_| vec![Field::clone(field)]);
        let columns = batches.schema.fields().iter().map(|it| leaves(it).into_iter().map(&mut with_storage).collect());
        Ok(Self { columns: columns.collect(), moved, batches, inputs: &plan.inputs, rest: None, rows: 0 })
    }

    /// Returns how many rows are at hand, which is zero at the end.
    fn fill(&mut self) -> Result<usize> {
        while self.rest.as_ref().is_none_or(|(_, batch)| batch.num_rows() == 0) {
            let Some(next) = self.batches.next().transpose()? else { return Ok(0) };
            self.rest = Some(next);
        }
        Ok(self.rest.as_ref().map_or(0, |(_, batch)| batch.num_rows()))
    }

    /// Takes some of the rows at hand, and returns the name of their file with them.
    fn take(&mut self, rows: usize) -> Option<(&'a str, RecordBatch)> {
        let (input, batch) = self.rest.take()?;
        (self.rest, self.rows) = (Some((input, batch.slice(rows, batch.num_rows() - rows))), self.rows + rows as u64);
        Some((self.inputs[input].name(), batch.slice(0, rows)))
    }

    fn flatten(&self, batch: &RecordBatch, context: &Context) -> Result<BTreeMap<String, ArrayRef>> {
        let (mut flat, first_row) = (BTreeMap::new(), self.rows as usize - batch.num_rows());
        for (column, leaves) in batch.columns().iter().zip(&self.columns) {
            let is_whole = structs::has_struct(leaves[0].0.data_type());
            for ((leaf, storage), values) in
                leaves.iter().zip(if is_whole { vec![column.clone()] } else { structs::split(column)? })
            {
                for (name, values) in
                    lower(leaf, storage, &values, context).map_err(|bad| bad.in_column(leaf.name(), first_row))?
                {
                    let mut name = if self.moved.contains(&name) { format!("{name} (a feature list)") } else { name };
                    // A column `a/b` may stand beside a Struct `a`.
                    while flat.contains_key(&name) {
                        name.push('_');
                    }
                    flat.insert(name, values);
                }
            }
        }
        Ok(flat)
    }
}

fn compare(mut sides: [Side; 2], splits: &Splits, context: &Context) -> Result<Verification> {
    let (mut faults, mut differing) = (Vec::new(), 0);
    while let rows @ 1.. = sides[0].fill()?.min(sides[1].fill()?) {
        context.check_interrupt()?;
        let first_row = sides[0].rows;
        let [Some((file, own)), Some((other_file, other))] = sides.each_mut().map(|side| side.take(rows)) else {
            break;
        };
        let (own, other) = (sides[0].flatten(&own, context)?, sides[1].flatten(&other, context)?);
        let (absent, mut places): (ArrayRef, _) = (Arc::new(NullArray::new(rows)), Vec::new());
        let of_files = splits[0].get(file).zip(splits[1].get(other_file)).filter(|(here, there)| here != there);
        if let Some((here, there)) = of_files.filter(|_| faults.len() < LISTED) {
            let message =
                format!("row {first_row}: it is of the split {here:?} in {file}, but of {there:?} in {other_file}");
            faults.push(Fault { file: Some(file.into()), record: Some(first_row), message, ..Fault::default() });
        }
        let mut differs = vec![of_files.is_some(); rows];
        for name in BTreeSet::from_iter(own.keys().chain(other.keys())) {
            let columns = [&own, &other].map(|side| side.get(name).unwrap_or(&absent));
            let found = differing_rows(columns, &context.limits)?;
            found.iter().for_each(|&row| differs[row] = true);
            places.extend(found.into_iter().take(LISTED).map(|row| (row, name, columns)));
        }
        differing += differs.into_iter().filter(|&differs| differs).count() as u64;
        places.sort_by_key(|&(row, ..)| row);
        for (row, name, columns) in places.into_iter().take(LISTED - faults.len()) {
            let [here, there] =
                columns.map(|it| if std::ptr::eq(it, &absent) { "absent".into() } else { show_cell(it, row) });
            let record = first_row + row as u64;
            let message = format!("row {record}: column {name:?} is {here} in {file}, but {there} in {other_file}");
            faults.push(Fault {
                file: Some(file.into()),
                record: Some(record),
                offset: None,
                column: Some(name.clone()),
                message,
            });
        }
    }
    for side in &mut sides {
        while let rows @ 1.. = side.fill()? {
            side.take(rows);
        }
    }
    let [records, against] = sides.map(|side| side.rows);
    if records != against {
        let message = format!("there are {records} rows, but {against} in the other dataset");
        faults.insert(0, Fault { message, ..Fault::default() });
    }
    Ok(Verification { records, faults, against_records: Some(against), differing_records: Some(differing), files: 0 })
}
