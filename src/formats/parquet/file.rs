//! Reads a Parquet file, row group by row group.

use std::io::{self, BufReader, Read};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{ColumnChunkMetaData, FooterTail, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::nesting::schema_depth;
use crate::base::context::Context;
use crate::base::error::{Error, Result, parsing};
use crate::base::sync::lock;
use crate::columns::dtype;
use crate::interface::row_index::RowIndex;
use crate::io::input::RandomAccess;

const MAX_BATCH_ROWS: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct ParquetFile {
    file: RandomAccess,
    metadata: ArrowReaderMetadata,
}

#[derive(Clone)]
struct Positional {
    file: RandomAccess,
    /// This keeps the error of a failed read. The parquet crate keeps only its text, which would pass for damage.
    failure: Arc<Mutex<Option<Error>>>,
}

impl Positional {
    fn new(file: RandomAccess) -> Self {
        Self { file, failure: Arc::default() }
    }

    fn note(&self, error: Error) -> io::Error {
        let message = error.to_string();
        lock(&self.failure).get_or_insert(error);
        io::Error::other(message)
    }

    fn footer(&self) -> Result<Bytes, ParquetError> {
        let too_short = || ParquetError::EOF("the file is too short for its footer".into());
        let end = self.len().checked_sub(FOOTER_SIZE as u64).ok_or_else(too_short)?;
        let tail = FooterTail::try_from(&self.get_bytes(end, FOOTER_SIZE)?[..])?;
        if tail.is_encrypted_footer() {
            return Err(ParquetError::General("its footer is encrypted".into()));
        }
        self.get_bytes(end.checked_sub(tail.metadata_length() as u64).ok_or_else(too_short)?, tail.metadata_length())
    }

    /// Runs the crate's parser on these bytes.
    fn parse<T, E: std::fmt::Display>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
        parsing(|| work().map_err(damaged)).map_err(|damage| lock(&self.failure).take().unwrap_or(damage))
    }
}

impl Read for Positional {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.file.read(out) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(self.note(error.into())),
            result => result,
        }
    }
}

impl Length for Positional {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for Positional {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(
            1024,
            Self { file: self.file.section(start..u64::MAX), failure: Arc::clone(&self.failure) },
        ))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        let mut bytes = Vec::new();
        self.file.append_to(&mut bytes, start, len).map_err(|error| self.note(error))?;
        if bytes.len() == len { Ok(bytes.into()) } else { Err(ParquetError::EOF("the file is truncated".into())) }
    }
}

fn damaged(error: impl std::fmt::Display) -> Error {
    match error.to_string() {
        reason if reason.contains("Disabled feature") => {
            Error::unsupported(format!("its codec cannot be read: {reason}"))
        }
        reason => Error::corrupt(format!("not a Parquet file that can be read, or a damaged one: {reason}")),
    }
}

fn in_microseconds(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
        other => dtype::map_children(other, in_microseconds),
    })
}

/// Estimates the bytes of a column chunk in memory, which its encodings may have made a thousand times smaller.
///
/// The order of a shuffled epoch depends on this, so it must stay.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> i64 {
    let values = chunk.unencoded_byte_array_data_bytes().unwrap_or(0).max(chunk.uncompressed_size());
    values.max(chunk.num_values().saturating_mul(8))
}

impl ParquetFile {
    /// Names the codecs of the columns in the first row group.
    pub fn compression(&self) -> String {
        let columns = self.metadata.metadata().row_groups().iter().take(1).flat_map(|group| group.columns());
        let name = |codec: String| codec.split(['(', '_']).next().unwrap_or_default().replace("uncompressed", "none");
        let codecs: std::collections::BTreeSet<_> =
            columns.map(|column| name(column.compression().to_string().to_lowercase())).collect();
        if codecs.is_empty() { "none".into() } else { Vec::from_iter(codecs).join(", ") }
    }

    pub fn open(file: RandomAccess, context: &Context) -> Result<Self> {
        let bytes = Positional::new(file.clone());
        let stored = bytes.parse(|| bytes.footer())?;
        let depth = schema_depth(&stored).ok_or_else(|| damaged("its footer is malformed"))?;
        // A list takes two levels there.
        context.limits.check_nesting(depth / 2)?;
        let footer = Arc::new(bytes.parse(|| ParquetMetaDataReader::decode_metadata(&stored))?);
        let mut metadata =
            bytes.parse(|| ArrowReaderMetadata::try_new(Arc::clone(&footer), ArrowReaderOptions::new()))?;
        for field in metadata.schema().fields() {
            context.limits.check_nesting(dtype::depth(field.data_type()))?;
        }
        if footer.row_groups().iter().try_fold(0_i64, |rows, group| rows.checked_add_unsigned(group.num_rows() as u64))
            != Some(footer.file_metadata().num_rows())
        {
            return Err(damaged("its row groups do not have the rows that it declares"));
        }
        // As nanoseconds, an INT96 before 1677 or after 2262 would wrap around.
        let leaves = footer.file_metadata().schema_descr();
        let mut fields: Vec<_> = metadata.schema().fields().iter().map(|field| Field::clone(field)).collect();
        for leaf in (0..leaves.num_columns()).filter(|&leaf| leaves.column(leaf).physical_type() == Type::INT96) {
            if let Some(field) = fields.get_mut(leaves.get_column_root_idx(leaf)) {
                context.warn(format!("column {:?} is INT96, which is read to the microsecond", field.name()));
                *field = in_microseconds(field);
            }
        }
        if !fields.iter().eq(metadata.schema().fields().iter().map(AsRef::as_ref)) {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
            metadata = bytes.parse(|| ArrowReaderMetadata::try_new(footer, options))?;
        }
        Ok(Self { file, metadata })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    /// Returns the rows of each row group.
    pub fn row_groups(&self) -> Vec<std::ops::Range<u64>> {
        let (mut groups, mut end) = (Vec::new(), 0);
        for group in self.metadata.metadata().row_groups() {
            groups.push(end..end + group.num_rows() as u64);
            end += group.num_rows() as u64;
        }
        groups
    }

    /// Makes a group of each row group, and estimates the bytes of all rows in memory.
    pub fn index(&self) -> RowIndex {
        let chunks = self.metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
        let bytes = chunks.map(|chunk| decoded_bytes(chunk).max(0) as u64).fold(0, u64::saturating_add);
        let groups = self.row_groups();
        let (first_rows, rows) = (groups.iter().map(|rows| rows.start), groups.last().map_or(0, |rows| rows.end));
        RowIndex::streamed_from(first_rows.collect(), rows, bytes)
    }

    /// Reads the columns at `positions` of one row group, in the file's order and in batches of about `batch_bytes`.
    pub fn read(
        &self,
        group: usize,
        positions: &[usize],
        batch_bytes: usize,
        n_rows: Option<usize>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), positions.iter().copied());
        let row_group = self.metadata.metadata().row_group(group);
        let chunks = row_group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf));
        let decoded = chunks.map(|(_, chunk)| decoded_bytes(chunk));
        let row_bytes =
            usize::try_from(decoded.fold(0, i64::saturating_add) / row_group.num_rows().max(1)).unwrap_or(0);
        let rows = (batch_bytes / row_bytes.max(1)).min(n_rows.unwrap_or(usize::MAX)).clamp(1, MAX_BATCH_ROWS);
        let bytes = Positional::new(self.file.clone());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), self.metadata.clone());
        let builder = builder.with_row_groups(vec![group]).with_projection(mask).with_batch_size(rows);
        let (mut reader, declared, mut done) = (bytes.parse(|| builder.build())?, row_group.num_rows(), 0);
        let mut next = move || {
            let batch = bytes.parse(|| reader.next().transpose())?;
            done += batch.as_ref().map_or(0, |batch| batch.num_rows() as i64);
            if done > declared || (batch.is_none() && done < declared) {
                return Err(damaged(format!("row group {group} does not have the {declared} rows that it declares")));
            }
            Ok(batch)
        };
        Ok(std::iter::from_fn(move || next().transpose())
            .take(n_rows.map_or(usize::MAX, |wanted| wanted.div_ceil(rows))))
    }
}
