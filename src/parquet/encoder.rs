//! Encodes row groups, each on a thread of its own.

use std::fs::File;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, IntervalUnit, Schema, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};

use super::columns::Columns;
use super::{Compression as Codec, WriteOptions, write_error};
use crate::dtype;
use crate::error::{Error, Result};
use crate::parallel::Weigh;
use crate::sink::{Encoder, FileFeed, Piece, PieceSize};

/// Bounds the rows of a page by their size in memory. The writer counts encoded bytes, and would
/// hold eight million values of a mask for one page.
const PAGE_BYTES: usize = 8 << 20;

pub(crate) struct RowGroups {
    schema: SchemaRef,
    parquet_schema: TypePtr,
    properties: Arc<WriterProperties>,
    compression: Compression,
    size: PieceSize,
}

pub(crate) struct RowGroup(Vec<ArrowColumnChunk>);

impl Weigh for RowGroup {
    fn weight(&self) -> usize {
        self.0.iter().map(|chunk| chunk.close().bytes_written as usize).sum()
    }
}

impl RowGroups {
    pub fn new(schema: &SchemaRef, options: &WriteOptions) -> Result<Self> {
        if options.row_group_size == 0 || options.row_group_bytes == 0 {
            return Err(
                Error::invalid("a row group cannot be empty").with_hint("check `row_group_size` and `row_group_bytes`")
            );
        }
        let compression = compression(options)?;
        let mut properties = WriterProperties::builder().set_compression(compression).build();
        let portable: Vec<_> = schema.fields().iter().map(|field| without_views(field)).collect();
        add_encoded_arrow_schema_to_metadata(
            &Schema::new_with_metadata(portable, schema.metadata().clone()),
            &mut properties,
        );
        let properties = Arc::new(properties);
        // The converter panics on some types, and the writers refuse others only at the first row.
        for field in schema.fields() {
            check_type(field.data_type()).map_err(|error| error.about(format!("column {:?}", field.name())))?;
        }
        let parquet_schema = ArrowSchemaConverter::new().convert(schema).map_err(write_error)?.root_schema_ptr();
        Ok(Self {
            schema: schema.clone(),
            parquet_schema,
            properties,
            compression,
            size: PieceSize { rows: options.row_group_size, bytes: options.row_group_bytes, row_overhead: 0 },
        })
    }

    /// `arrays` are the rows of one field, and give a chunk for each of its leaves.
    fn encode_column(
        &self,
        index: usize,
        arrays: Vec<ArrayRef>,
        properties: &Arc<WriterProperties>,
    ) -> Result<Vec<ArrowColumnChunk>, ParquetError> {
        let (field, stored) = (&self.schema.fields()[index], &self.parquet_schema.get_fields()[index]);
        let alone = Type::group_type_builder(self.parquet_schema.name()).with_fields(vec![stored.clone()]).build()?;
        // The factory takes only the schema and the properties from its file.
        let no_file = SerializedFileWriter::new(std::io::sink(), Arc::new(alone), properties.clone())?;
        let factory = ArrowRowGroupWriterFactory::try_new(&no_file, Arc::new(Schema::new([field.clone()])))?;
        let mut writers = factory.create_column_writers(0)?;
        // Each array goes as soon as it is encoded.
        for array in arrays {
            for (leaf, writer) in compute_leaves(field, &array)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
        writers.into_iter().map(|writer| writer.close()).collect()
    }
}

impl Encoder for RowGroups {
    type Gathered = Columns;
    type Encoded = RowGroup;

    fn piece_size(&self) -> PieceSize {
        self.size
    }

    fn encode(&self, piece: Piece<Columns>) -> Result<RowGroup> {
        let page_rows =
            (PAGE_BYTES / piece.bytes.div_ceil(piece.rows)).clamp(1, self.properties.data_page_row_count_limit());
        let properties =
            WriterProperties::builder().set_compression(self.compression).set_data_page_row_count_limit(page_rows);
        let (properties, mut chunks) = (Arc::new(properties.build()), Vec::new());
        // One column at a time: a writer's dictionary then stays in the cache, and its codec's memory is freed.
        for (index, arrays) in piece.batches.into_arrays()?.enumerate() {
            chunks.extend(self.encode_column(index, arrays?, &properties).map_err(write_error)?);
        }
        Ok(RowGroup(chunks))
    }

    fn write(&self, file: File, groups: FileFeed<Self>) -> Result<()> {
        let mut writer = SerializedFileWriter::new(file, self.parquet_schema.clone(), self.properties.clone())
            .map_err(write_error)?;
        for chunks in groups {
            let (RowGroup(chunks), mut group) = (chunks?, writer.next_row_group().map_err(write_error)?);
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group)).map_err(write_error)?;
            group.close().map_err(write_error)?;
        }
        writer.close().map(drop).map_err(write_error)
    }
}

fn check_type(data_type: &DataType) -> Result<()> {
    use DataType::*;
    match data_type {
        Struct(fields) if !fields.is_empty() => fields.iter().try_for_each(|field| check_type(field.data_type())),
        List(item) | LargeList(item) | FixedSizeList(item, 1..) | Map(item, _) => check_type(item.data_type()),
        Struct(_) | FixedSizeList(..) | FixedSizeBinary(0) | Union(..) | Interval(IntervalUnit::MonthDayNano) => {
            Err(Error::schema(format!("Parquet cannot hold {}", dtype::name(data_type))))
        }
        _ => Ok(()),
    }
}

fn compression(options: &WriteOptions) -> Result<Compression> {
    let refuse =
        |levels: &str| Error::invalid(format!("the codec has {levels}")).with_hint("check `compression_level`");
    Ok(match (options.compression, options.compression_level) {
        (Codec::Zstd, level) => {
            let level =
                Some(level.unwrap_or(1)).filter(|&level| level > 0).and_then(|level| ZstdLevel::try_new(level).ok());
            Compression::ZSTD(level.ok_or_else(|| refuse("levels 1 to 22"))?)
        }
        (Codec::Gzip, level) => {
            let level = u32::try_from(level.unwrap_or(6)).ok().and_then(|level| GzipLevel::try_new(level).ok());
            Compression::GZIP(level.ok_or_else(|| refuse("levels 0 to 9"))?)
        }
        (_, Some(_)) => return Err(refuse("no levels")),
        (Codec::None, None) => Compression::UNCOMPRESSED,
        (Codec::Snappy, None) => Compression::SNAPPY,
        (Codec::Lz4, None) => Compression::LZ4_RAW,
    })
}

/// Readers take the embedded schema for the types to give, and many cannot work on views.
fn without_views(field: &Field) -> Field {
    fn plain(data_type: &DataType) -> DataType {
        match data_type {
            DataType::Utf8View => DataType::LargeUtf8,
            DataType::BinaryView => DataType::LargeBinary,
            DataType::Dictionary(key, value) => DataType::Dictionary(key.clone(), Box::new(plain(value))),
            nested => dtype::map_children(nested, without_views),
        }
    }
    field.clone().with_data_type(plain(field.data_type()))
}
