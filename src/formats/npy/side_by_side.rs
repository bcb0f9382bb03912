//! Reads npy files that each hold one column of the same rows, for `column_per_file`.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::ReadOptions;
use super::opening::{OpenFile, column_name, open};
use super::options::SplitColumns;
use super::rows::TakenRows;
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::{self, option};
use crate::base::parallel::{Tasks, task};
use crate::columns::batching::BatchSize;
use crate::columns::unify;
use crate::interface::request::Decoded;
use crate::io::input::{Input, Pass};

/// Groups all files into one input. If a file name occurs in several folders, each folder becomes an input.
pub(crate) fn group(inputs: Vec<Input>, options: &ReadOptions) -> Result<Vec<Input>> {
    if !options.column_per_file {
        return Ok(inputs);
    }
    let refuse = |reason: &str| Error::invalid(reason).with_hint(hint::remove("column_per_file"));
    if options.column_name.is_some() || options.split_columns != SplitColumns::Flag(false) {
        return Err(refuse("columns that are named by their files can be neither renamed nor split"));
    }
    let names = inputs.iter().map(|input| column_name(input, options)).collect::<Option<HashSet<_>>>();
    let are_distinct = names.ok_or_else(|| refuse("only a file has a name for its column"))?.len() == inputs.len();
    let folder = |input: &Input| input.path().and_then(Path::parent).map(Path::to_owned);
    let (mut groups, mut numbers) = (Vec::<Input>::new(), BTreeMap::new());
    for input in inputs {
        let number = *numbers.entry(if are_distinct { None } else { folder(&input) }).or_insert(groups.len());
        match groups.get_mut(number) {
            Some(first) => first.beside.push(input),
            None => groups.push(input),
        }
    }
    Ok(groups)
}

/// Opens an input and the files beside it, which must be equally long.
pub(crate) fn open_all(input: &Input, options: &ReadOptions, pass: Pass, context: &Context) -> Result<Vec<OpenFile>> {
    let open = |file: &Input| open(file, options, pass, context).map_err(|error| error.in_file(file.name()));
    let files = input.files().map(open).collect::<Result<Vec<_>>>()?;
    let mut by_length = BTreeMap::<_, Vec<_>>::new();
    for (file, input) in files.iter().zip(input.files()) {
        by_length.entry(file.columns.header.rows()).or_default().push(input.name());
    }
    if by_length.len() > 1 && !options.arrays.row_per_file {
        let groups =
            by_length.iter().rev().map(|(rows, names)| format!("{rows} rows ({})", list_some(names, names.len())));
        return Err(Error::disagreement(format!("the files differ in length: {}", list_some(groups, by_length.len())))
            .with_hint(format!(
                "name those of one length, or read them as one row with {}",
                option("row_per_file").flag(true)
            )));
    }
    Ok(files)
}

/// Returns the tasks that read `rows` of the `chosen` files in step.
pub(crate) fn tasks(
    input: &Input,
    files: Vec<OpenFile>,
    chosen: &[usize],
    schema: SchemaRef,
    rows: Range<usize>,
    size: BatchSize,
    options: &ReadOptions,
) -> Result<Tasks<Decoded>> {
    let total = if options.arrays.row_per_file { 1 } else { files[0].columns.header.rows() };
    let rows = rows.start..rows.end.min(total);
    let mut all: Vec<_> = input.files().map(|file| Arc::clone(file.name())).zip(files).map(Some).collect();
    let mut files: Vec<_> = chosen.iter().filter_map(|&position| all[position].take()).collect();
    if options.arrays.row_per_file {
        let row = move || {
            let column =
                |(name, file): &mut (Arc<str>, OpenFile)| file.take_as_row().map_err(|error| error.in_file(name));
            let columns = files.iter_mut().map(column).collect::<Result<Vec<_>>>()?.concat();
            Ok(Decoded::new(unify::batch(schema, columns, 1)?, 0))
        };
        return Ok(Box::new(std::iter::once(row).take(rows.len()).map(task)));
    }
    for (name, file) in &mut files {
        file.skip(rows.start).map_err(|error| error.in_file(name))?;
    }
    let weight = files.iter().fold(1, |sum: usize, (_, file)| sum.saturating_add(file.columns.row_weight()));
    let step = (size.block_bytes() / weight).max(1);
    Ok(Box::new(rows.clone().step_by(step).map(move |start| {
        let (schema, count) = (schema.clone(), step.min(rows.end - start));
        let taken = files.iter_mut().map(|(name, file)| match take(file, count, start + count == total, &size) {
            Ok(taken) => Ok((Arc::clone(name), taken)),
            Err(error) => Err(error.in_file(name)),
        });
        let taken = taken.collect::<Result<Vec<_>>>();
        task(move || {
            let columns = taken?.into_iter().map(|(name, taken)| taken.finish().map_err(|error| error.in_file(name)));
            let batch = unify::batch(schema, columns.collect::<Result<Vec<_>>>()?.concat(), count)?;
            Ok(Decoded::new(batch, start as u64))
        })
    })))
}

fn take(file: &mut OpenFile, count: usize, is_last: bool, size: &BatchSize) -> Result<TakenRows> {
    let taken = file.take(size, count)?.filter(|taken| taken.rows.len() == count);
    match taken {
        Some(taken) if !is_last || file.take(size, 1)?.is_none() => Ok(taken),
        _ => Err(Error::schema("it holds several arrays, and so is not one column")
            .with_hint(hint::remove("column_per_file"))),
    }
}
