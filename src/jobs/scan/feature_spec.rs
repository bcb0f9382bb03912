//! Makes the spec with which TensorFlow parses the records of a scan.

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::{ReadMode, Scan, ScanRun};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::formats::tfrecord::WriteOptions;
use crate::records::example::{FeatureSpec, StoredSchema};

impl Scan {
    /// Reads all rows, and returns the features that the files hold. For files of another format than records, or for a
    /// schema file, those are the features that a write with `options` makes.
    ///
    /// # Errors
    ///
    /// Fails as [`collect`](Self::collect) does, and if the records are no Examples.
    pub fn feature_spec(&self, options: &WriteOptions) -> Result<Vec<FeatureSpec>> {
        let mut run = ScanRun { keeps_splits_apart: true, ..self.start() };
        if let Some(schema) = self.saved_columns()? {
            return spec_of_rows(&schema, std::iter::empty(), options, &run.context);
        }
        let found = run.find()?;
        if found.format.has_records() {
            run.scan.options.hive_partitioning = Some(false);
        }
        run.widening(&found, |plan| {
            if plan.layout.is_closed {
                return Err(Error::schema("the records are no Examples, so they have no features"));
            }
            let batches = plan.batches(ReadMode::STREAM, &run.context)?;
            spec_of_rows(&batches.schema.clone(), batches.map(|next| Ok(next?.1)), options, &run.context)
        })
    }

    /// Returns the columns with their stored form, if the only source is a schema file.
    pub(crate) fn saved_columns(&self) -> Result<Option<SchemaRef>> {
        let path = self
            .patterns()
            .next()
            .filter(|path| self.sources.len() == 1 && path.extension().is_some_and(|it| it == "json"));
        path.map(|path| StoredSchema::load_columns(&path, &Context::new(&self.settings))).transpose()
    }
}

/// Returns the features that a write makes of these rows.
pub(crate) fn spec_of_rows(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    options: &WriteOptions,
    context: &Context,
) -> Result<Vec<FeatureSpec>> {
    let encoder = options.payload.clone().into_example_encoder(schema, context)?;
    let (mut specs, mut rows) = (encoder.feature_specs(), 0);
    for batch in batches {
        let batch = batch?;
        crate::columns::arrays::check_schema(schema, &batch)?;
        encoder.note_nulls(&batch, rows, &mut specs)?;
        rows += batch.num_rows();
    }
    Ok(specs)
}
