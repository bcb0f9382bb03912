//! npy behind the format trait.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::agreement::{self, Agreement};
use super::array_report::{ArrayReport, Column};
use super::{Format, Layout, PartReader, Planning, Reading};
use crate::batching::BatchSize;
use crate::context::Context;
use crate::dtype;
use crate::error::{Error, Result};
use crate::npy::append::Appender;
use crate::npy::file::{NpyFile, Rest};
use crate::npy::header::MAGIC;
use crate::npy::options::ArrayOptions;
use crate::npy::{ReadOptions, WriterBuilder};
use crate::parallel::task;
use crate::report::Report;
use crate::show::show_cell;
use crate::sink::{Serial, WriteSummary, Writing, write_whole};
use crate::source::{Input, Opened, Pass};

pub(super) struct Npy;

const READING: &str = "reading npy";
const WRITING: &str = "writing npy";

pub(super) fn open_bytes(input: &Input, options: ArrayOptions, pass: Pass, context: &Context) -> Result<Opened> {
    match options.memory_map {
        // SAFETY: whoever asks for a map vouches for the file; in Rust the option's setter is unsafe.
        true => unsafe { input.map(pass, context) },
        false => input.open(pass, context),
    }
}

fn open(input: &Input, options: &ReadOptions, pass: Pass, context: &Context) -> Result<NpyFile<Box<dyn Read + Send>>> {
    let rest = match open_bytes(input, options.arrays, pass, context)? {
        Opened::Random(file) => Rest::Random(file),
        Opened::Stream(stream) => Rest::Stream(stream),
    };
    NpyFile::open(rest, input.name(), options, context)
}

impl Format for Npy {
    fn name(&self) -> &str {
        "npy"
    }

    fn extensions(&self) -> Vec<String> {
        ["npy"].map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        head.starts_with(MAGIC)
    }

    fn layout(&self, planning: &Planning) -> Result<Layout> {
        let options = planning.options.parse(READING)?;
        agreement::layout(planning, |input| {
            let file = open(input, &options, Pass::Peek, planning.context)?;
            file.columns.warn_of_opaque(planning.context);
            let is_inferred = file.columns.members().iter().map(|member| member.dtype.has_objects());
            Ok(file.fields.iter().cloned().zip(is_inferred).collect())
        })
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        let (options, agreement): (ReadOptions, _) = (reading.options.parse(READING)?, Agreement::new(reading.layout)?);
        let schema = Arc::new(agreement.schema.project(reading.projection)?);
        let (projection, size, n_rows, context) =
            (reading.projection.to_vec(), reading.size, reading.n_rows, reading.context.clone());
        Ok(Box::new(move |input| {
            let mut file = open(input, &options, Pass::Last, &context)?;
            file.project(&agreement.choose(&file.fields.iter().collect::<Vec<_>>(), &projection)?);
            let rows =
                input.span.as_ref().map_or(0..usize::MAX, |span| span.rows.start as usize..span.rows.end as usize);
            if !options.arrays.row_per_file {
                file.skip(rows.start)?;
            }
            let n_rows = rows.len().min(n_rows.unwrap_or(usize::MAX));
            Ok(Box::new(file.into_work(schema.clone(), size, Some(n_rows)).map(task)))
        }))
    }

    fn heeds_spans(&self) -> bool {
        true
    }

    fn inspect(&self, planning: &Planning) -> Result<Report> {
        let (options, mut report) = (planning.options.parse(READING)?, ArrayReport::new(self.name()));
        for input in planning.inputs {
            inspect(input, &options, planning.context, &mut report).map_err(|error| error.in_file(input.name()))?;
        }
        Ok(report.report)
    }

    fn write(&self, writing: Writing) -> Result<WriteSummary> {
        let builder = WriterBuilder {
            options: writing.options.parse(WRITING)?,
            spool: writing.spool.clone(),
            context: writing.context.clone(),
        };
        let schema = writing.schema.clone();
        builder.clone().build(io::empty(), schema.clone())?;
        writing.run(Serial::of(move |file| builder.clone().build(file, schema.clone())))
    }

    fn append(&self, writing: Writing) -> Result<WriteSummary> {
        let Some(path) = writing.targets.only_path() else {
            return Err(Error::invalid("rows can be appended only to one file").with_hint("remove `append`"));
        };
        let name = |error: Error| error.in_file(path.display());
        if crate::storage::is_url(path) {
            return Err(name(Error::invalid("an object cannot be appended to").with_hint("remove `append`")));
        }
        if !path.exists() {
            let _creating = lock_folder(path).map_err(name)?;
            if !path.exists() {
                return self.write(writing);
            }
        }
        append(path, writing).map_err(name)
    }
}

fn inspect(input: &Input, options: &ReadOptions, context: &Context, report: &mut ArrayReport) -> Result<()> {
    let mut file = open(input, options, Pass::Last, context)?;
    let (columns, size) = (Arc::clone(&file.columns), BatchSize::default());
    let first = file.take(&size, 1)?.map(|row| row.decode()).transpose()?;
    let mut rows = u64::from(first.is_some());
    // Further arrays may follow the first.
    while let Some(taken) = file.take(&size, usize::MAX)? {
        context.check_interrupt()?;
        rows += taken.rows.len() as u64;
    }
    let (rows, per_row) = if options.arrays.row_per_file { (1, rows as usize) } else { (rows, 1) };
    for (index, (field, member)) in file.fields.iter().zip(columns.members()).enumerate() {
        report.add_column(Column {
            name: field.name(),
            dtype: dtype::name(field.data_type()),
            stored: &member.dtype,
            shape: &[columns.header.shape().first_chunk::<1>().map_or(&[][..], |rows| rows), columns.axes()].concat(),
            rows,
            length: per_row.saturating_mul(columns.axes().iter().product()),
            sample: first.as_ref().map(|row| show_cell(&row[index], 0)),
        });
    }
    report.add_file(input, "none".into(), rows);
    Ok(())
}

fn append(path: &Path, writing: Writing) -> Result<WriteSummary> {
    let Writing { schema, batches, options, context, on_progress, .. } = writing;
    let mut appender =
        Appender::new(open_locked(path)?, &path.to_string_lossy(), schema, options.parse(WRITING)?, context)?;
    for batch in batches {
        context.check_interrupt()?;
        appender.write(&batch?.1)?;
        on_progress();
    }
    let rows = appender.rows as u64;
    appender.finish(|content| write_whole(path, content, context).map(drop))?;
    Ok(WriteSummary { files: vec![path.into()], rows, bytes: path.metadata()?.len() })
}

/// Of two appends that each made the file, one would replace the other. Not every system can lock a folder.
fn lock_folder(path: &Path) -> Result<Option<File>> {
    let folder = std::path::absolute(path)?.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    Ok(File::open(folder).ok().filter(|folder| folder.lock().is_ok()))
}

/// Two appends at once would write over each other's rows.
fn open_locked(path: &Path) -> Result<File> {
    loop {
        let file = File::options().read(true).write(true).open(path)?;
        match file.lock() {
            Err(error) if error.kind() != io::ErrorKind::Unsupported => return Err(error.into()),
            _ => {}
        }
        // The append that we waited for may have replaced the file.
        let (held, named) = (file.metadata()?, path.metadata()?);
        if (held.len(), held.modified().ok()) == (named.len(), named.modified().ok()) {
            return Ok(file);
        }
    }
}
