//! The traits that every file format implements.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};

use super::folder::FolderFormat;
use super::report::{FeatureReport, FileReport, Report};
use super::request::{Counted, Decoded, Layout, OpenInput, PlanRequest, ReadRequest, name_errors};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint;
use crate::base::options::FormatOptions;
use crate::base::parallel::Ordered;
use crate::columns::dtype;
use crate::columns::show::show_cell;
use crate::io::input::{Input, Position};
use crate::io::output::{WriteRequest, WriteSummary};

const REPORT_BUDGET: usize = 64 << 20;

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

    /// Runs a write. It must refuse a schema that the format cannot hold before it creates a file.
    fn write(&self, _: WriteRequest) -> Result<WriteSummary> {
        Err(Error::unsupported(format!("the format {} cannot be written", self.name())))
    }

    fn append(&self, _: WriteRequest) -> Result<WriteSummary> {
        Err(Error::invalid(format!("{} files cannot be appended to", self.name())).with_hint(hint::remove("append")))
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
        inspect_by_reading(self, request)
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
        inspect_by_reading(self, request).map(|report| report.records)
    }

    /// Reads these rows, counted over all inputs, in this order. It also returns the number of the input of each.
    fn take(&self, _: &ReadRequest, _: &[Input], _rows: &[u64]) -> Result<(RecordBatch, Vec<u32>)> {
        Err(cannot_take())
    }

    /// Writes an index beside each input.
    fn index(&self, _: &[Input], _: &Context) -> Result<WriteSummary> {
        Err(cannot_index())
    }
}

pub(crate) fn cannot_take() -> Error {
    Error::unsupported("rows can be taken only from files that have a record for each row")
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

/// Makes a report from every row.
pub(crate) fn inspect_by_reading(reader: &(impl FormatReader + ?Sized), request: &PlanRequest) -> Result<Report> {
    let layout = reader.layout(request)?;
    let projection = Vec::from_iter(0..layout.schema.fields().len());
    let open = reader.open(&ReadRequest::new(&layout, &projection, request.context))?;
    let feature = |field: &arrow_schema::FieldRef| FeatureReport {
        name: field.name().clone(),
        dtype: dtype::name_of(field),
        ..FeatureReport::default()
    };
    let mut report = Report {
        files: request.inputs.iter().map(|input| FileReport::new(input, "none".into())).collect(),
        features: layout.schema.fields().iter().map(feature).collect(),
        ..Report::default()
    };
    // A report is about whole files.
    let inputs: Vec<_> = request.inputs.iter().map(Input::whole).collect();
    let open = move |number: usize| name_errors(&inputs[number], open(&inputs[number]));
    for next in Ordered::new(request.inputs.len(), REPORT_BUDGET, request.context, open) {
        let (number, Decoded { batch, .. }) = next?;
        report.records += batch.num_rows() as u64;
        report.files[number].records += batch.num_rows() as u64;
        for (feature, column) in report.features.iter_mut().zip(batch.columns()) {
            feature.present += (column.len() - column.logical_null_count()) as u64;
            if feature.sample.is_none() && feature.present > 0 {
                let first_valid = column.logical_nulls().and_then(|nulls| nulls.valid_indices().next());
                feature.sample = Some(show_cell(column, first_valid.unwrap_or(0)));
            }
        }
    }
    Ok(report)
}
