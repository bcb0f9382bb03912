//! Encodes row groups, each on a thread of its own or, with threads to spare, on several.

use std::fs::File;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::columns::Columns;
use super::{Compression as Codec, WriteOptions, statistics, tuning, types, write_error};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::limits::Limits;
use crate::base::parallel::{self, MemorySize};
use crate::columns::dtype;
use crate::columns::retype;
use crate::io::output::{Encoder, FileWriter, Piece, PieceSize};

/// Bounds the rows of a page by their size in memory. The writer counts encoded bytes, and would
/// hold eight million values of a mask for one page.
const PAGE_BYTES: usize = 8 << 20;

/// The Arrow schema in the footer is a flatbuffer, and readers bound how deep one may be.
const READABLE_DEPTH: usize = 60;

pub(crate) struct RowGroups {
    schema: SchemaRef,
    parquet_schema: TypePtr,
    properties: Arc<WriterProperties>,
    compression: Compression,
    /// A user who names a level wants small files at any cost.
    may_skip_codec: bool,
    size: PieceSize,
    limits: Limits,
}

pub(crate) struct RowGroup(Vec<ArrowColumnChunk>);

impl MemorySize for RowGroup {
    fn memory_size(&self) -> usize {
        self.0.iter().map(|chunk| chunk.close().bytes_written as usize).sum()
    }
}

impl RowGroups {
    pub fn new(schema: &Schema, options: &WriteOptions, context: &Context) -> Result<Self> {
        if options.row_group_size == 0 || options.row_group_bytes == 0 {
            return Err(Error::invalid("a row group cannot be empty").with_hint(format!(
                "check {} and {}",
                option("row_group_size"),
                option("row_group_bytes")
            )));
        }
        if let Some(field) = schema.fields().iter().find(|field| dtype::depth(field.data_type()) > READABLE_DEPTH) {
            context.warn(format!(
                "column {:?} nests more than {READABLE_DEPTH} deep, which Parquet readers may refuse; {} chooses others",
                field.name(),
                option("columns")
            ));
        }
        let compression = compression(options)?;
        let mut properties = WriterProperties::builder().set_compression(compression).build();
        let schema = types::to_write(schema)?;
        add_encoded_arrow_schema_to_metadata(&*types::to_embed(&schema)?, &mut properties);
        // Coercing gives the parts of lists and maps the names that Parquet's specification has for them.
        let converted = ArrowSchemaConverter::new().with_coerce_types(true).convert(&schema).map_err(write_error)?;
        Ok(Self {
            schema,
            parquet_schema: converted.root_schema_ptr(),
            properties: Arc::new(properties),
            limits: context.limits,
            compression,
            may_skip_codec: options.compression_level.is_none() && compression != Compression::UNCOMPRESSED,
            size: PieceSize { rows: options.row_group_size, bytes: options.row_group_bytes, row_overhead: 0 },
        })
    }

    /// Encodes `arrays`, which are the rows of one field, as a column chunk for each of its leaves.
    fn encode_column(&self, index: usize, arrays: Vec<ArrayRef>, page_rows: usize) -> Result<Vec<ArrowColumnChunk>> {
        let field = self.schema.field(index);
        let arrays = arrays.into_iter().map(|array| retype::array(&array, field.data_type(), &self.limits));
        self.encode_leaves(index, arrays.collect::<Result<_>>()?, page_rows).map_err(write_error)
    }

    /// Returns the settings for one column, whose schema is `alone`.
    fn properties(&self, alone: &TypePtr, arrays: &[ArrayRef], page_rows: usize) -> WriterProperties {
        let mut properties =
            WriterProperties::builder().set_compression(self.compression).set_data_page_row_count_limit(page_rows);
        let (stored, leaves) = (SchemaDescriptor::new(alone.clone()), tuning::leaves(arrays));
        // A map has more leaves than the tuning finds.
        for (column, leaf) in stored.columns().iter().zip(&leaves).filter(|_| stored.num_columns() == leaves.len()) {
            if leaf.is_distinct() {
                properties = properties.set_column_dictionary_enabled(column.path().clone(), false);
            }
            if self.may_skip_codec && leaf.is_incompressible() {
                properties = properties.set_column_compression(column.path().clone(), Compression::UNCOMPRESSED);
            }
        }
        properties.build()
    }

    fn encode_leaves(
        &self,
        index: usize,
        arrays: Vec<ArrayRef>,
        page_rows: usize,
    ) -> Result<Vec<ArrowColumnChunk>, ParquetError> {
        let (field, stored) = (&self.schema.fields()[index], &self.parquet_schema.get_fields()[index]);
        let alone = Type::group_type_builder(self.parquet_schema.name()).with_fields(vec![stored.clone()]);
        let alone = Arc::new(alone.build()?);
        let properties = Arc::new(self.properties(&alone, &arrays, page_rows));
        // The factory takes only the schema and the properties from its file.
        let no_file = SerializedFileWriter::new(std::io::sink(), alone, properties)?;
        let factory = ArrowRowGroupWriterFactory::try_new(&no_file, Arc::new(Schema::new([field.clone()])))?;
        let mut writers = factory.create_column_writers(0)?;
        // Each array is freed as soon as it is encoded.
        for array in arrays {
            for (leaf, writer) in compute_leaves(field, &array)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
        let mut chunks = writers.into_iter().map(|writer| writer.close()).collect::<Result<Vec<_>, _>>()?;
        chunks.iter_mut().try_for_each(|chunk| statistics::make_portable(chunk.close_mut()))?;
        Ok(chunks)
    }
}

impl Encoder for RowGroups {
    type Gathered = Columns;
    type Encoded = RowGroup;

    fn piece_size(&self) -> PieceSize {
        self.size
    }

    fn encode(&self, piece: Piece<Columns>, context: &Context) -> Result<RowGroup> {
        let page_rows =
            (PAGE_BYTES / piece.bytes.div_ceil(piece.rows)).clamp(1, self.properties.data_page_row_count_limit());
        // A thread encodes one column at a time, so a writer's dictionary stays in the cache and its codec's memory is
        // freed.
        let encoded =
            parallel::with_spare_threads(piece.batches.into_arrays()?.enumerate(), context, |(index, arrays)| {
                let chunks = self.encode_column(index, arrays?, page_rows);
                chunks.map_err(|error| error.about(format!("column {:?}", self.schema.field(index).name())))
            });
        Ok(RowGroup(encoded?.into_iter().flatten().collect()))
    }

    fn open(&self, file: File) -> Result<Box<dyn FileWriter<RowGroup>>> {
        let writer = SerializedFileWriter::new(file, self.parquet_schema.clone(), self.properties.clone());
        Ok(Box::new(writer.map_err(write_error)?))
    }
}

impl FileWriter<RowGroup> for SerializedFileWriter<File> {
    fn write(&mut self, RowGroup(chunks): RowGroup) -> Result<()> {
        let mut group = self.next_row_group().map_err(write_error)?;
        for chunk in chunks {
            chunk.append_to_row_group(&mut group).map_err(write_error)?;
        }
        group.close().map(drop).map_err(write_error)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let file = self.inner().try_clone()?;
        let footer = self.close().map_err(write_error)?;
        let leaves = footer.file_metadata().schema_descr().columns();
        if leaves.iter().any(|leaf| statistics::is_float(leaf)) {
            statistics::declare_type_order(&file, leaves.len())?;
        }
        Ok(())
    }
}

fn compression(options: &WriteOptions) -> Result<Compression> {
    Ok(match (options.compression, options.compression_level) {
        (Codec::Zstd, level) => {
            let level = level.unwrap_or(1);
            let level = if level > 0 { ZstdLevel::try_new(level).ok() } else { None };
            Compression::ZSTD(level.ok_or_else(|| Error::bad_level("levels 1 to 22"))?)
        }
        (Codec::Gzip, level) => {
            let level = u32::try_from(level.unwrap_or(6)).ok().and_then(|level| GzipLevel::try_new(level).ok());
            Compression::GZIP(level.ok_or_else(|| Error::bad_level("levels 0 to 9"))?)
        }
        (_, Some(_)) => return Err(Error::bad_level("no levels")),
        (Codec::None, None) => Compression::UNCOMPRESSED,
        (Codec::Snappy, None) => Compression::SNAPPY,
        (Codec::Lz4, None) => Compression::LZ4_RAW,
    })
}
