//! Finds the stored form that the option `like` names.

use std::path::PathBuf;

use arrow_schema::SchemaRef;

use super::{Rows, SinkRun};
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::settings::Settings;
use crate::columns::structs;
use crate::jobs::scan::Scan;
use crate::records::example::{sidecar, store_like};

pub(crate) struct Model {
    pub schema: SchemaRef,
    /// The source has a description in this folder.
    pub folder: Option<PathBuf>,
}

impl SinkRun {
    /// Looks at the source of `like`, as far as it takes to know the columns of `schema`.
    pub(crate) fn model(&self, schema: &SchemaRef) -> Result<Option<Model>> {
        if self.sink.options.like.is_empty() {
            return Ok(None);
        }
        let mut scan = Scan::new("").with_hive_partitioning(false);
        scan.settings = Settings { meter: None, ..self.quiet() };
        let scan = scan.with_sources(&self.sink.options.like);
        let find = || {
            if let Some(schema) = scan.saved_columns()? {
                return Ok(Model { schema, folder: None });
            }
            let leaves = Vec::from_iter(schema.fields().iter().flat_map(|it| structs::leaves(it).unwrap_or_default()));
            let mut run = scan.start();
            run.keeps_splits_apart = true;
            let found = run.find()?;
            if found.format.conventions().holds_records {
                // The kinds of other features may conflict.
                run.scan.rows.columns = Some(leaves.iter().map(|leaf| leaf.name().clone()).collect());
            }
            let mut layout = run.plan(&found, false)?.layout;
            let known =
                Vec::from_iter(layout.schema.fields().iter().flat_map(|it| structs::leaves(it).unwrap_or_default()));
            let typed: std::collections::HashSet<_> =
                known.iter().filter(|leaf| !leaf.data_type().is_null()).map(|leaf| leaf.name()).collect();
            // A column may be new, or so rare that the sample missed it.
            if layout.is_guess && found.dataset.is_none() && leaves.iter().any(|leaf| !typed.contains(leaf.name())) {
                let described = sidecar::find(&found.listing.inputs, Some(&[]), &run.context)?;
                if described.is_none_or(|described| !described.others.is_empty()) {
                    layout = run.plan(&found, true)?.layout;
                }
            }
            let first = found.listing.inputs.first().and_then(|input| input.path()?.parent());
            let folder = if scan.patterns().count() == 1 { found.listing.root.as_deref() } else { first };
            Ok(Model { schema: layout.schema, folder: folder.filter(|_| found.dataset.is_some()).map(Into::into) })
        };
        find().map(Some).map_err(|error: Error| error.remarking(format!("it is the source of {}", option("like"))))
    }

    /// Gives the rows the stored form of `like`.
    pub(crate) fn with_form(&self, rows: Rows) -> Result<Rows> {
        let Some(model) = self.model(&rows.schema)? else { return Ok(rows) };
        Ok(Rows { schema: store_like(&rows.schema, &model.schema)?, ..rows })
    }
}
