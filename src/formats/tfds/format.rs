//! Implements [`Format`] for the folders of TensorFlow Datasets.

use std::path::Path;
use std::sync::Arc;

use super::folders::{self, Folders};
use super::info::Description;
use super::payload::Features;
use super::shards::{Shards, format_by_name};
use super::writer;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::{FormatOptions, NamedOptions, names_of};
use crate::formats::ARRAY_RECORD;
use crate::formats::tfrecord::ReadOptions;
use crate::formats::tfrecord::format::TfRecord;
use crate::interface::encode::EncodeRequest;
use crate::interface::folder::{Dataset, DatasetWriter, FolderFormat};
use crate::interface::format::{Conventions, Format, FormatReader};
use crate::io::input::Input;
use crate::io::source::Listing;
use crate::records::example::RecordType;
use crate::records::example::payload::Examples;
use crate::records::reader::Records;

pub(crate) struct Tfds;

impl FolderFormat for Tfds {
    fn dataset_at(&self, folder: &Path, context: &Context) -> Result<Option<Arc<dyn Dataset>>> {
        Ok(Description::open(folder, context)?.map(|found| Arc::new(Folders(vec![found])) as _))
    }

    fn dataset_among(&self, listing: &Listing, context: &Context) -> Result<Option<Arc<dyn Dataset>>> {
        Ok(Folders::among(listing, context)?.map(|found| Arc::new(found) as _))
    }

    fn choose_files(&self, listing: &mut Listing, context: &Context) -> Result<()> {
        folders::describe_shards(listing, context)
    }

    fn dataset_writer(&self, request: EncodeRequest, splits: &[String], model: Option<&Path>) -> Result<DatasetWriter> {
        writer::begin(request, splits, model)
    }
}

impl Format for Tfds {
    fn name(&self) -> &str {
        "tfds"
    }

    fn extensions(&self) -> Vec<String> {
        Vec::new()
    }

    /// No single file tells that it belongs to a TFDS folder.
    fn sniff(&self, _: &[u8]) -> bool {
        false
    }

    fn conventions(&self) -> Conventions {
        Conventions { has_splits: true, ..Conventions::default() }
    }

    fn read_options(&self) -> Vec<String> {
        names_of::<ReadOptions>()
    }

    fn has_records(&self) -> bool {
        true
    }

    fn folder(&self) -> Option<&dyn FolderFormat> {
        Some(self)
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let ReadOptions { framing, payload, .. } = options.resolve(self.name(), "reading TFDS")?;
        let examples = Examples(payload.into_examples("a TFDS folder")?);
        let is_raw = examples.0.columns.record_type == RecordType::Raw;
        Ok(Records::reader(Shards(framing), if is_raw { Arc::new(examples) } else { Arc::new(Features(examples)) }))
    }

    fn mirror(&self, input: &Input, options: &FormatOptions, context: &Context) -> Result<(String, NamedOptions)> {
        match format_by_name(input).unwrap_or(if ARRAY_RECORD.sniff(&input.head(context)?) {
            "array_record"
        } else {
            ""
        }) {
            "array_record" => ARRAY_RECORD.mirror(input, options, context),
            "parquet" => Err(Error::unsupported("the Parquet shards of a TFDS folder cannot be written")),
            _ => TfRecord.mirror(input, options, context),
        }
    }
}
