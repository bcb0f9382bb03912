//! The traits that every file format implements.

use std::sync::Arc;

use arrow_schema::Schema;

use super::encode::{EncodeRequest, LogName, NewAppender};
use super::folder::FolderFormat;
use super::inspection::describe_rows;
use super::report::{FileReport, Report};
use super::request::{Layout, OpenInput, PlanRequest, ReadRequest};
use super::row_index::{IndexRequest, RowIndex};
use super::row_reader::{DecodedRows, RowReader};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::options::{FormatOptions, NamedOptions};
use crate::io::input::Input;
use crate::io::output::DynEncoder;
use crate::io::storage;

/// These options let a reader pass over damage, so `verify` ignores them.
pub(crate) const LENIENT_OPTIONS: [&str; 2] = ["verify_crc", "on_corrupt"];

/// Says whether these options leave damaged rows out. Nothing that a file states of its rows holds then.
pub(crate) fn skips_damage(options: &FormatOptions) -> bool {
    options.named().get("on_corrupt").is_some_and(|action| action == "skip")
}

/// A kind of file, as the registry lists it.
pub(crate) trait Format: Send + Sync {
    fn name(&self) -> &str;

    /// Returns its extensions, without dots. Outputs get the first.
    fn extensions(&self) -> Vec<String>;

    /// Says whether a file that starts with `head` is of this format.
    fn sniff(&self, head: &[u8]) -> bool;

    fn conventions(&self) -> Conventions {
        Conventions::default()
    }

    /// Returns the hooks of a format that is recognized by its folder, and not by single files.
    fn folder(&self) -> Option<&dyn FolderFormat> {
        None
    }

    /// Checks the options for reading, and makes the reader that holds them.
    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>>;

    /// Names its options for reading, so that a call which reads several formats can give each its own.
    fn read_options(&self) -> Vec<String> {
        Vec::new()
    }

    /// Returns the options that read one split, if the files hold several splits side by side.
    fn options_for_split(
        &self,
        _split: &str,
        _: &Input,
        _: &FormatOptions,
        _: &Context,
    ) -> Result<Option<FormatOptions>> {
        Ok(None)
    }

    /// Returns the format and the options that write a file like `input`, which is read with `options`.
    fn mirror(&self, _input: &Input, _options: &FormatOptions, _: &Context) -> Result<(String, NamedOptions)> {
        Err(Error::unsupported(format!("files of the format {} cannot be written as they were", self.name())))
    }

    /// Checks the options for writing, and makes the encoder. It must refuse a schema that the format cannot hold.
    fn encoder(&self, _: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        Err(Error::unsupported(format!("the format {} cannot be written", self.name())))
    }

    /// Returns the function that begins an append, if the format's files can grow in place.
    fn appender(&self) -> Option<NewAppender> {
        None
    }

    /// Says how the files of a [log](Conventions::is_log) are named.
    fn log_name(&self, _: &Schema, _: &FormatOptions) -> Result<LogName> {
        Err(Error::unsupported(format!("the format {} is no log", self.name())))
    }

    /// Says whether its rows are records that can be copied, whatever gives them their columns.
    fn has_records(&self) -> bool {
        self.conventions().holds_records
    }

    /// Lets the format change the options of a conversion into it, so that nothing is decoded or lost. Says whether
    /// the records are copied as they are.
    fn prepare_copy(&self, _: CopyRequest) -> Result<bool> {
        Ok(false)
    }
}

/// The conventions by which the files of a format are named and stored.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Conventions {
    /// A file with no bytes is valid, and has no rows.
    pub may_be_empty: bool,
    /// A whole file may be compressed, by gzip for example.
    pub may_be_compressed: bool,
    /// The extension of a codec may follow that of the format in the name of an output, as in `x.tfrecord.gz`.
    pub takes_codec_extension: bool,
    /// The number of a shard follows the extension, as in `x.tfrecord-00000-of-00002`.
    pub numbers_follow_extension: bool,
    /// Such files often lie beside the data without being it, unless they have the format's extension.
    pub is_often_incidental: bool,
    /// Its files hold records of any payload, and it takes TFRecord's options for reading them.
    pub holds_records: bool,
    /// Other tools read its hive folders as one table, and know the type of a key only if the files hold it too.
    pub is_table: bool,
    /// Its writer never seeks, so it can write to a pipe.
    pub streams: bool,
    /// The destination is a folder of runs, and a write gives each of its runs a new file.
    pub is_log: bool,
    /// The destination is a folder with a description, and a write gives it splits.
    pub has_splits: bool,
    /// A read passes over parts of a file, so `verify` must ask the format even if the read succeeds.
    pub has_unread_parts: bool,
}

/// Describes the input of a conversion to the format of its output.
pub(crate) struct CopyRequest<'a> {
    pub source: &'a dyn Format,
    pub inputs: &'a [Input],
    /// No column is left out or added.
    pub is_whole: bool,
    /// A predicate tests the records, so the options for reading must still decode them.
    pub is_filtered: bool,
    /// The job copies the sidecars itself.
    pub copies_sidecars: bool,
    pub read_options: &'a mut FormatOptions,
    pub write_options: &'a mut FormatOptions,
    pub context: &'a Context,
}

/// A format with its options for reading. Only [`layout`](Self::layout) and [`open`](Self::open) are required.
pub(crate) trait FormatReader: Send + Sync {
    /// Joins the files that give columns of the same rows into one input.
    fn group(&self, inputs: Vec<Input>) -> Result<Vec<Input>> {
        Ok(inputs)
    }

    /// Agrees on one schema for all inputs.
    fn layout(&self, request: &PlanRequest) -> Result<Layout>;

    /// Prepares a read, and returns the function that opens each of its inputs.
    fn open(&self, request: &ReadRequest) -> Result<OpenInput>;

    /// Indexes the rows of a whole input, whatever its span. Without an index, a job counts rows by reading them.
    ///
    /// No job asks for one while damage is skipped.
    fn index(&self, _: &Input, _: &IndexRequest) -> Result<Option<RowIndex>> {
        Ok(None)
    }

    /// Prepares to read rows out of order.
    fn open_rows(&self, request: &ReadRequest) -> Result<Box<dyn RowReader>> {
        DecodedRows::boxed(self.open(request)?, request, |_| Ok(None))
    }

    /// Names the codec of a file for a report.
    fn compression(&self, _: &Input, _: &Context) -> Result<String> {
        Ok("none".into())
    }

    fn inspect(&self, request: &PlanRequest) -> Result<Report> {
        inspect_rows(self, request)
    }

    /// Checks the one input of `request`, and counts its intact rows. An error is its last fault.
    fn verify(&self, request: &PlanRequest, _fault: &mut dyn FnMut(Error)) -> Result<u64> {
        inspect_rows(self, request).map(|report| report.records)
    }
}

/// Serves as [`Format::mirror`] for a format whose option `compression` takes the names that its reader gives.
pub(crate) fn mirror_codec(
    format: &dyn Format,
    input: &Input,
    options: &FormatOptions,
    context: &Context,
) -> Result<(String, NamedOptions)> {
    let codecs = format.reader(options)?.compression(input, context)?;
    // The columns of a table may differ in their codecs.
    let codec = codecs.split(", ").find(|codec| *codec != "none").unwrap_or("none");
    Ok((format.name().into(), NamedOptions::default().with("compression", codec)))
}

/// Makes a report from the decoded rows.
pub(crate) fn inspect_rows(reader: &(impl FormatReader + ?Sized), request: &PlanRequest) -> Result<Report> {
    let layout = reader.layout(request)?;
    let projection = Vec::from_iter(0..layout.schema.fields().len());
    let read = ReadRequest { n_rows: request.n_rows, ..ReadRequest::new(&layout, &projection, request.context) };
    describe_rows(&layout.schema, reader.open(&read)?, file_reports(reader, request)?, request)
}

/// Describes the files, with no rows counted yet.
pub(crate) fn file_reports(reader: &(impl FormatReader + ?Sized), request: &PlanRequest) -> Result<Vec<FileReport>> {
    let report = |input: &Input, context: &Context| {
        Ok(FileReport::new(input, reader.compression(input, context).map_err(|error| error.in_file(input.name()))?))
    };
    storage::for_each(request.inputs, request.inputs.iter().any(Input::is_remote), request.context, report)
}

/// Names what a file looks like from its start. The registry gives this to the formats that want it.
#[derive(Clone, Copy)]
pub(crate) struct Identify(pub fn(&[u8]) -> Option<String>);

impl Identify {
    /// Replaces the error of opening `input` as `format` with a clearer one, if the file is something else.
    pub fn explain(self, error: Error, format: &dyn Format, input: &Input, context: &Context) -> Error {
        if error.kind() != ErrorKind::CorruptData {
            return error;
        }
        let head = input.head(context).ok().filter(|head| !format.sniff(head));
        match head.and_then(|head| self.0(&head)) {
            Some(kind) => Error::corrupt(format!("not a file of the format {}: it looks like {kind}", format.name())),
            None => error,
        }
    }
}
