//! Reads a Parquet file, row group by row group.

use std::io::BufReader;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::error::{Error, Result};
use crate::source::RandomAccess;

const MAX_BATCH_ROWS: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct ParquetFile {
    bytes: Positional,
    metadata: ArrowReaderMetadata,
}

#[derive(Clone)]
struct Positional(RandomAccess);

impl Length for Positional {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Positional {
    type T = BufReader<RandomAccess>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1024, self.0.section(start..u64::MAX)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        let mut bytes = Vec::new();
        self.0.append_to(&mut bytes, start, len).map_err(|error| ParquetError::External(Box::new(error)))?;
        if bytes.len() == len { Ok(bytes.into()) } else { Err(ParquetError::EOF("the file is truncated".into())) }
    }
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("not a Parquet file that can be read, or a damaged one: {error}"))
}

impl ParquetFile {
    pub fn open(bytes: RandomAccess) -> Result<Self> {
        let bytes = Positional(bytes);
        Ok(Self { metadata: ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new()).map_err(damaged)?, bytes })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    pub fn row_groups(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    /// The columns at `positions`, in the file's order, in batches of about `batch_bytes`.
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
        let decoded = chunks.map(|(_, chunk)| {
            let values = chunk.unencoded_byte_array_data_bytes().unwrap_or(0).max(chunk.uncompressed_size());
            values.max(chunk.num_values().saturating_mul(8))
        });
        let row_bytes =
            usize::try_from(decoded.fold(0, i64::saturating_add) / row_group.num_rows().max(1)).unwrap_or(0);
        let rows = (batch_bytes / row_bytes.max(1)).min(n_rows.unwrap_or(usize::MAX)).clamp(1, MAX_BATCH_ROWS);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes.clone(), self.metadata.clone());
        let reader = builder
            .with_row_groups(vec![group])
            .with_projection(mask)
            .with_batch_size(rows)
            .build()
            .map_err(damaged)?;
        Ok(reader
            .take(n_rows.map_or(usize::MAX, |wanted| wanted.div_ceil(rows)))
            .map(|batch| batch.map_err(|error: ArrowError| damaged(error))))
    }
}
