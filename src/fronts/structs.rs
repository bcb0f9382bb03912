//! Reads rows into the user's own structs, and writes them from those.

use arrow_array::RecordBatchIterator;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};

use crate::base::error::{Error, Result};
use crate::base::options::FormatOptions;
use crate::columns::retype;
use crate::formats::tfrecord::ReadOptions;
use crate::io::output::WriteSummary;
use crate::jobs::scan::{ReadMode, Scan};
use crate::jobs::write::Sink;

/// Structs are taken this many at a time, which is few enough for rows that hold images.
const WRITTEN_ROWS: usize = 1024;
/// With any of these options, the user has said what the features of records are.
const OPTIONS_FOR_TYPES: [&str; 6] =
    ["schema", "schema_file", "schema_overrides", "encodings", "message", "record_type"];

impl Scan {
    /// Streams the rows as structs, through serde_arrow. Only the columns that the struct names are read.
    ///
    /// The fields give Examples their types, unless the scan has a schema or a message of its own. A `Vec<u8>` is one
    /// bytes value, any other `Vec` is a list, and a field that may be absent needs an `Option`.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Click {
    ///     user: u32,
    ///     price: Option<f32>,
    /// }
    ///
    /// let clicks: Vec<Click> = shardframe::Scan::new("examples/data/clicks@2").deserialize()?.collect::<Result<_, _>>()?;
    /// assert_eq!(clicks[150].user, 3);
    /// # Ok::<(), shardframe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does, or if `T` is no struct that Arrow can hold. A row that does not fit `T`
    /// is an error of the iterator.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
        let (schema, mut run) = (schema_of::<T>()?, self.start());
        let found =
            run.find_with(|holds_records, options| if holds_records { give(&schema, options) } else { Ok(()) })?;
        let plan = run.plan(&found, false)?;
        // A field that the files lack is left to serde, which knows whether it has a default.
        let present = plan.selected()?.schema;
        let names = schema.fields().iter().map(|field| field.name()).filter(|name| present.index_of(name).is_ok());
        let batches = plan.with_columns(names)?.reader(ReadMode::STREAM, &run.context)?.batches;
        Ok(batches.flat_map(|batch| {
            match batch.and_then(|batch| serde_arrow::from_record_batch::<Vec<T>>(&batch).map_err(misfit)) {
                Ok(rows) => Vec::from_iter(rows.into_iter().map(Ok)),
                Err(error) => vec![Err(error)],
            }
        }))
    }
}

impl Sink {
    /// Writes structs as rows, through serde_arrow. A `Vec<u8>` becomes one bytes value, and `None` an absent feature.
    ///
    /// `T` must derive `Deserialize` too, since that is how serde tells the types of its fields.
    ///
    /// # Errors
    ///
    /// Fails as [`write`](Self::write) does, or if `T` is no struct that Arrow can hold.
    pub fn serialize<T: Serialize + DeserializeOwned>(&self, rows: &[T]) -> Result<WriteSummary> {
        let schema = schema_of::<T>()?;
        let batch = |rows| serde_arrow::to_record_batch(schema.fields(), &rows).map_err(misfit);
        let batches = rows.chunks(WRITTEN_ROWS).map(batch).collect::<Result<Vec<_>>>()?;
        let mut sink = self.clone();
        sink.is_in_memory = true;
        sink.write(RecordBatchIterator::new(batches.into_iter().map(Ok), schema))
    }
}

fn schema_of<T: DeserializeOwned>() -> Result<SchemaRef> {
    let fields = Vec::<FieldRef>::from_type::<T>(TracingOptions::new().enums_without_data_as_strings(true));
    retype::schema(&Schema::new(fields.map_err(misfit)?), &|field: Field| {
        Ok(match field.data_type() {
            // Serde does not tell bytes from a list of small numbers.
            DataType::LargeList(item) if *item.data_type() == DataType::UInt8 && !item.is_nullable() => {
                field.with_data_type(DataType::LargeBinary)
            }
            _ => field,
        })
    })
}

/// Makes the struct the schema of Examples. Inference would take lists that all have one value for single values.
fn give(schema: &SchemaRef, options: &mut FormatOptions) -> Result<()> {
    if OPTIONS_FOR_TYPES.iter().all(|name| options.named().get(name).is_none()) {
        let given: ReadOptions = options.resolve("tfrecord", "reading records")?;
        // An absent list is an empty one, and serde refuses any other null that the struct cannot hold.
        options.set("tfrecord", given.with_schema(retype::schema(schema, &|field| Ok(field.with_nullable(true)))?));
    }
    Ok(())
}

fn misfit(error: serde_arrow::Error) -> Error {
    Error::schema(format!("the struct does not fit the columns: {error}"))
}
