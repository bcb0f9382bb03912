//! How a [`Sink`](crate::Sink) writes Arrow IPC files.

pub(crate) mod format;

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, DictionaryArray, RecordBatch, StringViewArray, UInt32Array};
use arrow_cast::{cast, cast_with_options};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use arrow_schema::{DataType, Field, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::columns::arrays::{STRICT, compact, map_children};
use crate::columns::dtype::enum_labels;
use crate::columns::retype;
use crate::io::output::{Spool, SpoolOptions};

/// The codec and the types of an Arrow IPC file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    compression: Compression,
    view_types: bool,
}

/// How the buffers of an Arrow IPC file are compressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[default]
    #[serde(alias = "uncompressed")]
    None,
    /// LZ4 frames.
    Lz4,
    /// Zstandard.
    Zstd,
}

impl WriteOptions {
    /// No compression, and no view types.
    pub fn new() -> Self {
        Self::default()
    }

    /// The codec.
    pub fn with_compression(mut self, codec: Compression) -> Self {
        self.compression = codec;
        self
    }

    /// Keeps Arrow's view types, which Polars reads without a copy. By default they become the large string,
    /// binary and list types, since older readers lack them and pyarrow cannot filter them.
    pub fn with_view_types(mut self, enabled: bool) -> Self {
        self.view_types = enabled;
        self
    }

    /// The schema of a file for batches of `schema`.
    pub(crate) fn file_schema(&self, schema: &SchemaRef) -> Result<SchemaRef> {
        if self.view_types {
            Ok(schema.clone())
        } else {
            retype::schema(schema, &|field| Ok(retype::without_views(field)))
        }
    }

    pub(crate) fn to_arrow(&self) -> Result<IpcWriteOptions> {
        Ok(IpcWriteOptions::default().try_with_compression(match self.compression {
            Compression::None => None,
            Compression::Lz4 => Some(CompressionType::LZ4_FRAME),
            Compression::Zstd => Some(CompressionType::ZSTD),
        })?)
    }
}

/// A file has one dictionary for each column, so rows with labels are spooled until all are known.
pub(crate) fn write(
    file: File,
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    options: IpcWriteOptions,
    spool: SpoolOptions,
) -> Result<()> {
    let mut writer = FileWriter::try_new_with_options(std::io::BufWriter::new(file), schema, options)?;
    let mut put = |columns: Vec<ArrayRef>| -> Result<()> {
        let columns = columns.iter().map(compact).collect::<Result<_>>()?;
        Ok(writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?)
    };
    if schema.flattened_fields().iter().any(|field| has_labels(field.data_type())) {
        let (mut spool, mut all) = (Spool::new(spool), Vec::<Labels>::new());
        for batch in batches {
            let batch = batch?;
            each_dictionary(schema, batch.columns(), |number, field, array| {
                if number == all.len() {
                    all.push(Labels::new(field));
                }
                all[number].keys(array).map(|_| array.clone())
            })?;
            spool.push(batch.columns().to_vec())?;
        }
        let values: Vec<ArrayRef> =
            all.iter().map(|labels| Arc::new(StringViewArray::from_iter_values(&labels.in_order)) as _).collect();
        for columns in spool.finish()?.into_chunks() {
            put(each_dictionary(schema, &columns?, |number, _, array| {
                let shared = DictionaryArray::try_new(all[number].keys(array)?, values[number].clone())?;
                Ok(cast_with_options(&shared, array.data_type(), &STRICT)?)
            })?)?;
        }
    } else {
        batches.into_iter().try_for_each(|batch| put(batch?.columns().to_vec()))?;
    }
    Ok(writer.finish()?)
}

fn has_labels(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(_, values) if values.is_string())
}

/// Changes each dictionary of text among `columns`, at any depth. They are numbered as they are met.
fn each_dictionary(
    schema: &SchemaRef,
    columns: &[ArrayRef],
    mut change: impl FnMut(usize, &Field, &ArrayRef) -> Result<ArrayRef>,
) -> Result<Vec<ArrayRef>> {
    fn walk(
        field: &Field,
        array: &ArrayRef,
        change: &mut dyn FnMut(&Field, &ArrayRef) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        if has_labels(field.data_type()) {
            change(field, array)
        } else {
            map_children(array, |field, child| walk(field, child, change))
        }
    }
    let mut numbers = 0..;
    let mut numbered = |field: &Field, array: &ArrayRef| change(numbers.next().unwrap_or(0), field, array);
    schema.fields().iter().zip(columns).map(|(field, column)| walk(field, column, &mut numbered)).collect()
}

#[derive(Default)]
struct Labels {
    in_order: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Labels {
    fn new(field: &Field) -> Self {
        let mut labels = Self::default();
        enum_labels(field).into_iter().flatten().for_each(|label| _ = labels.number(label));
        labels
    }

    fn number(&mut self, label: &str) -> u32 {
        self.numbers.get(label).copied().unwrap_or_else(|| {
            self.numbers.insert(label.into(), self.in_order.len() as u32);
            self.in_order.push(label.into());
            self.in_order.len() as u32 - 1
        })
    }

    /// Takes in the labels of a dictionary array, and gives its keys among all labels.
    fn keys(&mut self, array: &ArrayRef) -> Result<UInt32Array> {
        let own = array.as_any_dictionary();
        let labels = cast(own.values(), &DataType::Utf8View)?;
        let numbers: UInt32Array =
            labels.as_string_view().iter().map(|label| label.map(|label| self.number(label))).collect();
        Ok(arrow_select::take::take(&numbers, own.keys(), None)?.as_primitive().clone())
    }
}
