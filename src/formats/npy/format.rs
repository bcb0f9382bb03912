//! Implements the format trait for npy.

use std::io;
use std::sync::Arc;

use super::append::NpyAppender;
use super::opening::{OpenFile, compression, open};
use super::report::{ArrayReport, Column};
use super::seekable::SeekableArrays;
use super::{Header, ReadOptions, WriteOptions, Writer, side_by_side};
use crate::base::context::Context;
use crate::base::error::Error;
use crate::base::error::Result;
use crate::base::options::FormatOptions;
use crate::base::options::{NamedOptions, names_of};
use crate::base::parallel::task;
use crate::columns::batching::BatchSize;
use crate::columns::dtype;
use crate::columns::show::show_cell;
use crate::columns::unify::Typing;
use crate::interface::agreement::{self, Agreement};
use crate::interface::encode::{EncodeRequest, NewAppender};
use crate::interface::format::{Conventions, Format, FormatReader};
use crate::interface::report::Report;
use crate::interface::request::{Layout, OpenInput, PlanRequest, ReadRequest};
use crate::interface::row_index::{Effort, IndexRequest, RowIndex};
use crate::interface::row_reader::{DecodedRows, RowReader};
use crate::io::compression::{Compression, Decompressor};
use crate::io::input::{Input, Opened, Pass, read_up_to};
use crate::io::output::{DynEncoder, Serial};
use crate::numpy::dtype::Form;
use crate::numpy::header::MAGIC;

pub(crate) struct Npy;

const WRITING: &str = "writing npy";

impl Format for Npy {
    fn name(&self) -> &str {
        "npy"
    }

    fn extensions(&self) -> Vec<String> {
        ["npy"].map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        let start =
            Decompressor::new(head, compression(head)).and_then(|mut start| read_up_to(&mut start, MAGIC.len()));
        start.is_ok_and(|start| start == MAGIC)
    }

    fn conventions(&self) -> Conventions {
        Conventions { may_be_compressed: true, ..Conventions::default() }
    }

    fn read_options(&self) -> Vec<String> {
        names_of::<ReadOptions>()
    }

    fn mirror(&self, input: &Input, options: &FormatOptions, context: &Context) -> Result<(String, NamedOptions)> {
        let options: ReadOptions = options.resolve(self.name(), "reading npy")?;
        let (is_compressed, file) =
            (!input.head(context)?.starts_with(MAGIC), open(input, &options, Pass::Peek, context)?);
        let has_one_field = matches!(&file.columns.header.dtype().form, Form::Record(members) if members.len() == 1);
        let is_reshaped = options.column_per_file || options.split_columns != Default::default();
        if is_compressed || has_one_field || is_reshaped || options.arrays.changes_arrays() {
            return Err(Error::unsupported("the array could not be written as it is stored, when it is read so"));
        }
        Ok((self.name().into(), NamedOptions::default().with("order", serde_json::json!(file.columns.header.order()))))
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        Ok(Arc::new(NpyReader(options.resolve(self.name(), "reading npy")?)))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        let options: WriteOptions = request.options.resolve(self.name(), WRITING)?;
        let (schema, spool, context) = (request.schema.clone(), request.spool.clone(), request.context.clone());
        Writer::new(io::empty(), schema.clone(), options.clone(), spool.clone(), &context)?;
        Ok(Arc::new(Serial(move |file| Writer::new(file, schema.clone(), options.clone(), spool.clone(), &context))))
    }

    fn appender(&self) -> Option<NewAppender> {
        Some(|file, EncodeRequest { schema, options, path, context, .. }| {
            let options = options.resolve(Npy.name(), WRITING)?;
            Ok(Box::new(NpyAppender::new(file, &path.to_string_lossy(), schema, options, context)?))
        })
    }
}

struct NpyReader(ReadOptions);

impl FormatReader for NpyReader {
    fn group(&self, inputs: Vec<Input>) -> Result<Vec<Input>> {
        side_by_side::group(inputs, &self.0)
    }

    fn layout(&self, request: &PlanRequest) -> Result<Layout> {
        agreement::layout(request, |input, context| {
            let files = side_by_side::open_all(input, &self.0, Pass::Peek, context)?;
            for file in &files {
                file.columns.warn_of_opaque(context);
            }
            Ok(files.iter().flat_map(OpenFile::typed_fields).map(|(field, typing)| (field.clone(), typing)).collect())
        })
    }

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        let (context, size) = (request.context, input.files().filter_map(Input::size).sum());
        let stated = input.files().map(|file| stated_rows(file, &self.0, context)).collect::<Result<Vec<_>>>()?;
        if let Some(rows) = stated[0].filter(|_| stated.iter().all(|rows| *rows == stated[0])) {
            return Ok(Some(RowIndex::computed(rows, size)));
        }
        if request.effort != Effort::Measure {
            return Ok(None);
        }
        let mut files = side_by_side::open_all(input, &self.0, Pass::Last, context)?;
        let row_bytes = files.iter().map(|file| file.columns.header.row_bytes() as u64).fold(0, u64::saturating_add);
        let rows = input.described_rows().map_or_else(|| count_rest(&mut files[0], context), Ok)?;
        Ok(Some(RowIndex::streamed(rows, size.max(rows.saturating_mul(row_bytes)))))
    }

    fn open_rows(&self, request: &ReadRequest) -> Result<Box<dyn RowReader>> {
        let (options, agreement, schema) = (self.0.clone(), Agreement::new(request.layout)?, request.schema()?);
        let (projection, context) = (request.projection.to_vec(), request.context.clone());
        DecodedRows::boxed(self.open(request)?, request, move |input| {
            if options.arrays.row_per_file {
                return Ok(None);
            }
            let mut files = side_by_side::open_all(input, &options, Pass::Last, &context)?;
            let fields: Vec<_> = files.iter().flat_map(OpenFile::typed_fields).collect();
            let chosen = agreement.choose(&fields, &projection)?;
            let arrays: Option<Vec<_>> = if options.column_per_file {
                chosen.iter().map(|&position| files[position].seekable()).collect()
            } else {
                files[0].project(&chosen);
                files[0].seekable().map(|array| vec![array])
            };
            Ok(arrays.map(|arrays| Box::new(SeekableArrays { arrays, schema: schema.clone() }) as _))
        })
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        let codec = if input.size().is_some() { compression(&input.head(context)?) } else { Compression::None };
        Ok(codec.to_string())
    }

    fn open(&self, request: &ReadRequest) -> Result<OpenInput> {
        let (options, agreement, schema) = (self.0.clone(), Agreement::new(request.layout)?, request.schema()?);
        let (projection, size, n_rows, context) =
            (request.projection.to_vec(), request.size, request.n_rows, request.context.clone());
        Ok(Box::new(move |input| {
            let mut files = side_by_side::open_all(input, &options, Pass::Last, &context)?;
            let fields: Vec<_> = files.iter().flat_map(OpenFile::typed_fields).collect();
            let has_no_rows = fields.iter().any(|(_, typing)| *typing == Typing::NoRows);
            let chosen = match agreement.choose(&fields, &projection) {
                Err(error) if has_no_rows && error.is_disagreement() => {
                    return match files[0].take(&size, 1)? {
                        Some(_) => Err(error),
                        None => Ok(Box::new(std::iter::empty())),
                    };
                }
                chosen => chosen?,
            };
            let rows = input.wanted_rows(n_rows);
            let rows = rows.start as usize..rows.end as usize;
            if options.column_per_file {
                return side_by_side::tasks(input, files, &chosen, schema.clone(), rows, size, &options);
            }
            let mut file = files.remove(0);
            file.project(&chosen);
            if !options.arrays.row_per_file {
                file.skip(rows.start)?;
            }
            Ok(Box::new(file.into_work(schema.clone(), size, rows).map(task)))
        }))
    }

    fn inspect(&self, request: &PlanRequest) -> Result<Report> {
        let mut report = ArrayReport::default();
        for input in request.inputs {
            let mut rows = 0;
            for file in input.files() {
                let found = inspect(file, &self.0, request.context, &mut report);
                rows = rows.max(found.map_err(|error| error.in_file(file.name()))?);
            }
            report.add_file(input, self.compression(input, request.context)?, rows);
        }
        Ok(report.report)
    }
}

/// Returns the rows that the header states, if the file is that one uncompressed array and nothing else.
fn stated_rows(input: &Input, options: &ReadOptions, context: &Context) -> Result<Option<u64>> {
    if options.arrays.row_per_file {
        return Ok(Some(1));
    }
    let Opened::Random(mut file) = input.open(Pass::Peek, context)? else { return Ok(None) };
    if !file.buffer(0, MAGIC.len())?.starts_with(MAGIC) {
        return Ok(None);
    }
    let header = Header::read_with_limits(&mut file, &context.limits)?;
    // Objects have no fixed size.
    let is_all = !header.dtype().has_objects() && file.len() - file.position == header.data_bytes() as u64;
    Ok(is_all.then(|| header.rows() as u64))
}

/// Counts the rows that are left, with those of any further arrays in the file.
fn count_rest(file: &mut OpenFile, context: &Context) -> Result<u64> {
    let mut rows = 0;
    while let Some(taken) = file.take(&BatchSize::default(), usize::MAX)? {
        context.check_interrupt()?;
        rows += taken.rows.len() as u64;
    }
    Ok(rows)
}

/// Adds the columns of one file to the report, and returns its row count.
fn inspect(input: &Input, options: &ReadOptions, context: &Context, report: &mut ArrayReport) -> Result<u64> {
    let mut file = open(input, options, Pass::Last, context)?;
    let (columns, size) = (Arc::clone(&file.columns), BatchSize::default());
    let first = file.take(&size, 1)?.map(|row| row.decode()).transpose()?;
    let rows = u64::from(first.is_some()) + count_rest(&mut file, context)?;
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
    Ok(rows)
}
