//! Implements the format trait for npz.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::member::Member;
use super::table::{Selection, select};
use super::{Archive, ReadOptions, WriteOptions, Writer};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::options::FormatOptions;
use crate::base::options::{NamedOptions, names_of};
use crate::columns::dtype;
use crate::columns::show::show_cell;
use crate::formats::npy::report::{ArrayReport, Column};
use crate::formats::npy::seekable::SeekableArrays;
use crate::interface::agreement::{self, Agreement};
use crate::interface::encode::EncodeRequest;
use crate::interface::format::{Conventions, Format, FormatReader};
use crate::interface::report::Report;
use crate::interface::request::{Layout, OpenInput, PlanRequest, ReadRequest};
use crate::interface::row_index::{IndexRequest, RowIndex};
use crate::interface::row_reader::{DecodedRows, RowReader};
use crate::io::input::{Input, Pass};
use crate::io::output::{DynEncoder, Serial};

pub(crate) struct Npz;

struct NpzReader(ReadOptions);

/// The largest row that `inspect` reads for a sample.
const SAMPLE_BYTES: usize = 16 << 20;

fn open(input: &Input, pass: Pass, context: &Context) -> Result<Archive> {
    Archive::from_file(input.open(pass, context)?.into_random()?, &context.limits)
}

impl Format for Npz {
    fn name(&self) -> &str {
        "npz"
    }

    fn extensions(&self) -> Vec<String> {
        ["npz"].map(String::from).into()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
    }

    /// Any zip archive looks like an npz file, so a match is often incidental. A read skips the members that are not
    /// part of the table.
    fn conventions(&self) -> Conventions {
        Conventions { is_often_incidental: true, has_unread_parts: true, ..Conventions::default() }
    }

    fn read_options(&self) -> Vec<String> {
        names_of::<ReadOptions>()
    }

    /// Keras names the members of a split as in `x_train` and `y_train`.
    fn options_for_split(
        &self,
        split: &str,
        input: &Input,
        options: &FormatOptions,
        context: &Context,
    ) -> Result<Option<FormatOptions>> {
        let options: ReadOptions = options.resolve(self.name(), "reading npz")?;
        let mut members = select(&open(input, Pass::Peek, context)?, options.members.as_deref())?;
        members.retain(|name| name.split(['_', '-', '.', '/']).any(|word| word == split));
        let (is_found, mut chosen) = (!members.is_empty(), FormatOptions::default());
        chosen.set("npz", options.with_members(members));
        Ok(is_found.then_some(chosen))
    }

    fn mirror(&self, input: &Input, options: &FormatOptions, context: &Context) -> Result<(String, NamedOptions)> {
        let (options, archive): (ReadOptions, _) =
            (options.resolve(self.name(), "reading npz")?, open(input, Pass::Peek, context)?);
        let is_compressed = archive.entries.iter().any(|entry| entry.codec() != "none");
        let selection = Selection::new(archive, input.name(), &options, None, context)?;
        let has_rows = |name: &String| selection.member(name).is_ok_and(|member| !member.header().shape().is_empty());
        if selection.is_sparse || options.arrays.changes_arrays() || !selection.names.iter().all(has_rows) {
            return Err(Error::unsupported("only members that are read row by row can be written as they are stored"));
        }
        Ok((self.name().into(), NamedOptions::default().with("compressed", is_compressed)))
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        Ok(Arc::new(NpzReader(options.resolve(self.name(), "reading npz")?)))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        let options: WriteOptions = request.options.resolve(self.name(), "writing npz")?;
        let (schema, spool, context) = (request.schema.clone(), request.spool.clone(), request.context.clone());
        Writer::new(io::sink(), schema.clone(), options.clone(), spool.clone(), context.clone())?;
        Ok(Arc::new(Serial(move |file| {
            Writer::new(file, schema.clone(), options.clone(), spool.clone(), context.clone())
        })))
    }
}

/// Returns the only columns that a plan will ever read, if it has chosen some.
fn wanted_columns(agreement: &Agreement) -> Option<Vec<String>> {
    agreement.is_narrowed.then(|| agreement.schema.fields().iter().map(|field| field.name().clone()).collect())
}

/// Opens the members that a read needs.
struct Members {
    options: ReadOptions,
    agreement: Agreement,
    schema: SchemaRef,
    context: Context,
}

impl Members {
    fn new(options: &ReadOptions, request: &ReadRequest) -> Result<Self> {
        let (agreement, schema) = (Agreement::new(request.layout)?, request.schema()?);
        Ok(Self { options: options.clone(), agreement, schema, context: request.context.clone() })
    }

    /// Returns the members and their count of rows, unless the archive is a sparse matrix.
    fn of(&self, archive: Archive, name: &str) -> Result<Option<(Vec<Member>, usize)>> {
        let Self { options, agreement, schema, context } = self;
        let selection = Selection::new(archive, name, options, wanted_columns(agreement).as_deref(), context)?;
        if selection.is_sparse {
            return Ok(None);
        }
        let members = agreement
            .locate(selection.names.iter())
            .and_then(|_| selection.members(schema, |field, typing| agreement.check(field, typing)));
        match members {
            Err(error) if error.is_disagreement() && selection.has_no_rows() => Ok(Some((Vec::new(), 0))),
            members => members.map(Some),
        }
    }
}

impl FormatReader for NpzReader {
    /// Whether rows can be read one by one depends on the members that are read. A read of none counts just as quickly.
    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        let Some(read) = request.read else { return Ok(None) };
        if self.0.arrays.row_per_file {
            return Ok(Some(RowIndex::computed(1, input.size().unwrap_or(0))));
        }
        let archive = open(input, Pass::Peek, request.context)?;
        let bytes = archive.entries.iter().map(|entry| entry.size).fold(0, u64::saturating_add);
        let Some((members, rows)) = Members::new(&self.0, read)?.of(archive, input.name())? else { return Ok(None) };
        let index = if members.iter().all(Member::is_seekable) { RowIndex::computed } else { RowIndex::streamed };
        Ok(Some(index(rows as u64, bytes)))
    }

    fn open_rows(&self, request: &ReadRequest) -> Result<Box<dyn RowReader>> {
        let read = Members::new(&self.0, request)?;
        DecodedRows::boxed(self.open(request)?, request, move |input| {
            if read.options.arrays.row_per_file {
                return Ok(None);
            }
            let archive = open(input, Pass::Last, &read.context)?;
            let Some((members, _)) = read.of(archive, input.name())? else { return Ok(None) };
            let arrays = members.into_iter().map(|member| member.into_seekable(&read.context));
            let (arrays, schema) = (arrays.collect::<Result<Option<_>>>()?, read.schema.clone());
            Ok(arrays.map(|arrays| Box::new(SeekableArrays { arrays, schema }) as _))
        })
    }

    fn layout(&self, request: &PlanRequest) -> Result<Layout> {
        agreement::layout(request, |input, context| {
            Selection::new(open(input, Pass::Peek, context)?, input.name(), &self.0, request.columns, context)?.fields()
        })
    }

    fn open(&self, request: &ReadRequest) -> Result<OpenInput> {
        let Members { options, agreement, schema, context } = Members::new(&self.0, request)?;
        let (wanted, size, n_rows) = (wanted_columns(&agreement), request.size, request.n_rows);
        Ok(Box::new(move |input| {
            let rows = (input.wanted_rows(n_rows), input.span.as_ref().is_some_and(|span| span.is_slice));
            let archive = open(input, Pass::Last, &context)?;
            let selection = || Selection::new(archive.clone(), input.name(), &options, wanted.as_deref(), &context);
            let tasks = selection().and_then(|selection| {
                agreement.locate(selection.names.iter())?;
                selection.read(schema.clone(), size, rows, |field, typing| agreement.check(field, typing))
            });
            match tasks {
                Err(error) if error.is_disagreement() && selection().is_ok_and(|all| all.has_no_rows()) => {
                    Ok(Box::new(std::iter::empty()))
                }
                tasks => tasks,
            }
        }))
    }

    fn inspect(&self, request: &PlanRequest) -> Result<Report> {
        let mut report = ArrayReport::default();
        for input in request.inputs {
            inspect(input, &self.0, request.context, &mut report).map_err(|error| error.in_file(input.name()))?;
        }
        Ok(report.report)
    }

    /// Checks each member separately, so that damage in one hides none in another, and lengths need not agree.
    fn verify(&self, request: &PlanRequest, fault: &mut dyn FnMut(Error)) -> Result<u64> {
        let (input, options, context) = (&request.inputs[0], &self.0, request.context);
        let (archive, mut most_rows) = (open(input, Pass::Last, context)?, 0);
        archive.check_holds_arrays()?;
        for name in select(&archive, options.members.as_deref())? {
            let entry = archive.entry(&name)?;
            let member =
                archive.check(entry).and_then(|()| Member::new(&archive, entry, input.name(), options.arrays, context));
            match member {
                Ok(member) => most_rows = most_rows.max(member.header().rows() as u64),
                Err(error) => fault(error),
            }
        }
        Ok(most_rows)
    }
}

/// Lists the members as they are stored, even if they do not form a table, so that a user can choose some.
fn inspect(input: &Input, options: &ReadOptions, context: &Context, report: &mut ArrayReport) -> Result<()> {
    let archive = open(input, Pass::Last, context)?;
    archive.check_holds_arrays()?;
    let (mut codecs, mut most_rows) = (BTreeSet::new(), 0);
    for name in select(&archive, options.members.as_deref())? {
        context.check_interrupt()?;
        let entry = archive.entry(&name)?;
        codecs.insert(entry.codec());
        let (header, dtype, sample) = match Member::new(&archive, entry, input.name(), options.arrays, context) {
            Ok(member) => {
                let (header, dtype) = (member.header().clone(), dtype::name(member.field()?.data_type()));
                let is_quick = header.order() == crate::numpy::Order::C || header.data_bytes() <= SAMPLE_BYTES;
                let has_sample = header.rows() > 0 && header.row_bytes() <= SAMPLE_BYTES && is_quick;
                let first = if has_sample { Some(member.open(context)?.next_rows(1)?) } else { None };
                (header, dtype, first.map(|row| show_cell(&row, 0)))
            }
            Err(error) if matches!(error.kind(), ErrorKind::Schema | ErrorKind::Unsupported) => {
                let Ok(header) = archive.header(&name) else { return Err(error) };
                context.warn(error.in_file(input.name()).to_string());
                (header, "unreadable".into(), None)
            }
            Err(error) => return Err(error),
        };
        let (rows, axes) =
            if options.arrays.row_per_file { (1, header.shape()) } else { (header.rows() as u64, header.row_shape()) };
        most_rows = most_rows.max(rows);
        report.add_column(Column {
            name: &name,
            dtype,
            stored: header.dtype(),
            shape: header.shape(),
            rows,
            length: axes.iter().product(),
            sample,
        });
    }
    let codecs = Vec::from_iter(codecs).join(", ");
    report.add_file(input, if codecs.is_empty() { "none".into() } else { codecs }, most_rows);
    Ok(())
}
