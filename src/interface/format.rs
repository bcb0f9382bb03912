//! The traits that every file format implements.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::encode::{EncodeRequest, LogName, NewAppender};
use super::folder::FolderFormat;
use super::inspection::describe_rows;
use super::random::{Gatherer, Interleaver, Purpose, RowFile};
use super::report::{FileReport, Report};
use super::request::{Counted, Layout, OpenInput, PlanRequest, ReadRequest};
use super::row_map::RowMap;
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint;
use crate::base::options::FormatOptions;
use crate::columns::media::Meanings;
use crate::io::input::{Input, Position};
use crate::io::output::{DynEncoder, WriteSummary};
use crate::io::storage;

/// These options let a reader pass over damage, so `verify` ignores them.
pub(crate) const LENIENT_OPTIONS: [&str; 2] = ["verify_crc", "on_corrupt"];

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

    /// Lets the format change the options of a conversion into it, so that nothing is decoded or lost.
    fn prepare_copy(&self, _: CopyRequest) -> Result<()> {
        Ok(())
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
}

/// Describes the input of a conversion to the format of its output.
pub(crate) struct CopyRequest<'a> {
    pub source: &'a dyn Format,
    pub inputs: &'a [Input],
    /// No column is left out or added.
    pub is_whole: bool,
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

    /// Returns what the dataset's description says that columns stand for.
    fn meanings(&self, _: &Layout) -> Result<Meanings> {
        Ok(Meanings::new())
    }

    /// Names the codec of a file for a report.
    fn compression(&self, _: &Input, _: &Context) -> Result<String> {
        Ok("none".into())
    }

    /// Says whether damaged rows are left out, so that an input may have fewer than its dataset states.
    fn skips_damage(&self) -> bool {
        false
    }

    /// Returns the count of rows, if a header, a footer or an index states it and a read can start at any row.
    fn stated_rows(&self, _: &Input, _: &Context) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Counts the rows of a whole file, if that needs no decoding. It may stop once it has `enough`.
    fn count_rows(&self, input: &Input, _enough: u64, context: &Context) -> Result<Option<Counted>> {
        Ok(self.stated_rows(input, context)?.map(Counted::from))
    }

    /// Finds the first row at or after each of the ascending `offsets`, if the format can tell where rows lie.
    fn locate(&self, _: &Input, _offsets: &[u64], _: &Context) -> Result<Option<Vec<Position>>> {
        Ok(None)
    }

    fn inspect(&self, request: &PlanRequest) -> Result<Report> {
        self.inspect_rows(request)
    }

    /// Makes a report from the decoded rows.
    fn inspect_rows(&self, request: &PlanRequest) -> Result<Report> {
        let layout = self.layout(request)?;
        let projection = Vec::from_iter(0..layout.schema.fields().len());
        let read = ReadRequest { n_rows: request.n_rows, ..ReadRequest::new(&layout, &projection, request.context) };
        describe_rows(&layout.schema, self.open(&read)?, self.file_reports(request)?, request)
    }

    /// Describes the files, with no rows counted yet.
    fn file_reports(&self, request: &PlanRequest) -> Result<Vec<FileReport>> {
        let report = |input: &Input, context: &Context| {
            Ok(FileReport::new(input, self.compression(input, context).map_err(|error| error.in_file(input.name()))?))
        };
        storage::for_each(request.inputs, request.inputs.iter().any(Input::is_remote), request.context, report)
    }

    /// Returns a report with no features, after as little decoding as the format allows.
    fn count(&self, request: &PlanRequest) -> Result<Report> {
        Ok(Report { features: Vec::new(), ..self.inspect(request)? })
    }

    /// Says whether a read of all columns checks everything, and gives a row for each record.
    fn is_verified_by_reading(&self) -> bool {
        true
    }

    /// Checks the one input of `request`, and counts its intact rows. An error is its last fault.
    fn verify(&self, request: &PlanRequest, _fault: &mut dyn FnMut(Error)) -> Result<u64> {
        self.inspect_rows(request).map(|report| report.records)
    }

    /// Finds where the rows of an input lie, whatever its span. Without a map, they are counted by reading them.
    fn map_rows(&self, _: &Input, _: Purpose, _: &ReadRequest) -> Result<Option<RowMap>> {
        Ok(None)
    }

    /// Returns the bytes of each row without compression, for an input that has no map but states them.
    fn row_bytes(&self, _: &Input, _: &Context) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Opens an input that has a seekable map. If this gives nothing, each read opens a span of the input anew.
    fn open_rows(&self, _: &Input, _: &ReadRequest) -> Result<Option<Box<dyn RowFile>>> {
        Ok(None)
    }

    fn gatherer(&self, request: &ReadRequest) -> Result<Box<dyn Gatherer>> {
        Interleaver::boxed(self.open(request)?, request)
    }

    /// Reads a few rows, counted over all inputs, in this order, if that is quicker than mapping all. It also returns the
    /// number of the input of each.
    fn take(&self, _: &ReadRequest, _: &[Input], _rows: &[u64]) -> Result<Option<(RecordBatch, Vec<u32>)>> {
        Ok(None)
    }

    /// Writes an index beside each input.
    fn index(&self, _: &[Input], _: &Context) -> Result<WriteSummary> {
        Err(cannot_index())
    }
}

pub(crate) fn cannot_index() -> Error {
    Error::invalid("files of this format have no index").with_hint(hint::remove("format"))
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
