//! Writes the splits of a dataset that has a description, as a TFDS folder does.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, Schema};

use super::targets::{Kind, Targets};
use super::{Rows, Sink, SinkRun};
use crate::base::error::{Error, Result};
use crate::formats::registry;
use crate::interface::folder::DatasetWriter;
use crate::io::output::WriteSummary;
use crate::records::example::store_like;

impl Sink {
    /// Writes a folder that TensorFlow Datasets opens, with a split for each reader. All must have the same columns.
    ///
    /// The other splits of a dataset that is there stay. With [`with_like`](Self::with_like), the features of that dataset
    /// keep their classes.
    ///
    /// ```
    /// use shardframe::{Scan, Sink};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("robot/2.0.0");
    /// let source = "examples/data/robot/1.0.0";
    /// let episodes = Scan::new(source).with_split("train[:6]").reader()?;
    /// assert_eq!(Sink::new(path).with_like(source).write_splits([("train", episodes)])?.rows, 6);
    /// # Ok::<(), shardframe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails as [`write`](Self::write) does, and if a split has no rows or the splits that stay have other features.
    pub fn write_splits(
        &self,
        splits: impl IntoIterator<Item = (impl Into<String>, impl RecordBatchReader + Send + 'static)>,
    ) -> Result<WriteSummary> {
        let (names, readers): (Vec<String>, Vec<_>) = splits.into_iter().map(|(name, it)| (name.into(), it)).unzip();
        let schema = readers.first().ok_or_else(|| Error::invalid("there are no splits to write"))?.schema();
        let mut run = self.start();
        run.sink.options.to.get_or_insert_with(|| registry::default_for_splits().name().into());
        let rows_of = |reader| {
            let wanted = schema.clone();
            let batches =
                Iterator::map(reader, move |batch: Result<RecordBatch, ArrowError>| in_order_of(&wanted, batch?));
            Rows::of_reader(schema.clone(), RecordBatchIterator::new(batches, schema.clone()))
        };
        let rows = readers.into_iter().map(rows_of).collect();
        run.write_splits(&names, rows, &run.targets(None, std::iter::empty())?, &|| {})
    }
}

/// Gives the columns of a batch the order of `schema`, if it has just those.
fn in_order_of(schema: &Schema, batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    let positions = schema.fields().iter().map(|field| batch.schema_ref().index_of(field.name()).ok());
    match positions.collect::<Option<Vec<_>>>().filter(|positions| positions.len() == batch.num_columns()) {
        Some(positions) => batch.project(&positions),
        None => Ok(batch),
    }
}

impl SinkRun {
    /// `splits` has the rows of each of `names`, and is not empty.
    pub(crate) fn write_splits(
        &self,
        names: &[String],
        splits: Vec<Rows>,
        targets: &Targets,
        on_progress: &dyn Fn(),
    ) -> Result<WriteSummary> {
        let (Some(hooks), &Kind::Set { sharding, .. }) = (targets.format.folder(), &targets.kind) else {
            return Err(Error::invalid(format!("the format {} has no splits", targets.format.name())));
        };
        if let Some(name) = names.iter().enumerate().find_map(|(number, it)| names[..number].contains(it).then_some(it))
        {
            return Err(Error::invalid(format!("there are two splits named {name:?}")));
        }
        let (mut schema, mut model_folder) = (splits[0].schema.clone(), None);
        if schema.fields().is_empty() {
            return Err(Error::schema("there are no columns to write"));
        }
        if let Some(model) = self.model(&schema)? {
            (schema, model_folder) = (store_like(&schema, &model.schema)?, model.folder);
        }
        let request = self.request(schema, targets, &targets.folder);
        let DatasetWriter { format, encoder, prefixes, describe } =
            hooks.dataset_writer(request, names, model_folder.as_deref())?;
        let mut staged = Vec::new();
        for ((rows, prefix), name) in splits.into_iter().zip(prefixes).zip(names) {
            let targets = Targets {
                format: registry::output_by_name(format)?,
                kind: Kind::Set { prefix, suffix: String::new(), sharding, unsharded: None },
                describe: staged.is_empty().then(|| Arc::clone(&describe)),
                restates_rows: true,
                ..targets.clone()
            };
            self.prepare(&targets)?;
            let files =
                self.shuffled(rows, &targets).and_then(|rows| self.stage_with(&encoder, rows, targets, on_progress));
            staged.push(files.map_err(|error| {
                if names.len() > 1 { error.remarking(format!("in the split {name:?}")) } else { error }
            })?);
        }
        self.commit(&targets.folder, staged, &|_| Ok(()))
    }
}
