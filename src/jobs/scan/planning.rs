//! Makes a plan of the files that a scan has found.

use std::sync::Arc;

use arrow_schema::Schema;

use super::finding::FoundFiles;
use super::saved_settings::SavedSettings;
use super::virtual_columns::VirtualColumns;
use super::{Plan, Scan, ScanRun};
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::columns::batching::{is_within, outer_names};
use crate::interface::request::PlanRequest;
use crate::io::source::{Listing, splits};

impl Scan {
    /// Lists the files and infers the schema, without reading the rows.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does before its first batch.
    pub fn plan(&self) -> Result<Plan> {
        let mut plan = self.start().plan_from_sample()?;
        (plan.handlers.should_stop, plan.handlers.should_not_commit) = (None, None);
        Ok(plan)
    }
}

impl ScanRun {
    /// Finds the files and plans a read that cannot start again. A column that the sample lacks is an error now.
    pub fn plan_from_sample(&self) -> Result<Plan> {
        let plan = self.plan(&self.find()?, false)?;
        plan.selected().map(|_| plan)
    }

    /// Settles the schema, from a sample or with `is_thorough` from all rows.
    pub fn plan(&self, found: &FoundFiles, is_thorough: bool) -> Result<Plan> {
        let (Scan { options, rows, predicates, .. }, listing) = (&self.scan, &found.listing);
        let mut virtual_columns = VirtualColumns::new(options, listing, &self.context)?;
        // Whoever lists several sources has named the splits. The rows of a log tell their runs.
        if options.split.is_none() && self.scan.sources.len() == 1 && !found.format.conventions().is_log {
            self.check_splits(listing, virtual_columns.has_hive_keys())?;
        }
        let mut stored_columns = if self.gives_records { Some(Vec::new()) } else { rows.columns.clone() };
        if let Some(names) = &mut stored_columns {
            for name in predicates.iter().flat_map(|predicate| &predicate.columns) {
                if !names.iter().any(|path| is_within(path, name)) {
                    names.push(name.clone());
                }
            }
            names.retain(|name| !virtual_columns.contains(name));
        }
        let layout = found.reader.layout(&PlanRequest {
            may_prune: virtual_columns.has_hive_keys(),
            columns: stored_columns.as_deref(),
            is_thorough,
            with_records: self.gives_records,
            ..self.request(found)
        })?;
        virtual_columns.settle_names(&layout.schema, options.hive_schema.as_deref())?;
        let mut rows = rows.clone();
        if layout.has_nested_paths {
            rows.columns = rows.columns.map(|paths| outer_names(&paths, &layout.schema));
        }
        if self.gives_records {
            rows.columns = layout.schema.fields().last().map(|records| vec![records.name().clone()]);
        } else if self.hides_keys {
            rows.columns = Some(virtual_columns.names_without_keys(&layout.schema));
        }
        let len = rows.n_rows.take_if(|_| options.offset != 0);
        let mut plan = Plan {
            format: found.format.name().into(),
            options: found.options.clone(),
            reader: Arc::clone(&found.reader).into(),
            inputs: listing.inputs.as_slice().into(),
            layout,
            virtual_columns,
            rows,
            warned: self.context.warnings(),
            rows_before: 0,
            dropped_rows: 0,
            predicates: predicates.clone(),
            filtered_limit: None,
            inputs_digest: Default::default(),
            indexes: None,
            has_query_columns: false,
            is_for_polars: self.scan.is_for_polars,
            settings: SavedSettings::of(&self.scan.settings),
            handlers: self.scan.settings.clone(),
        };
        if options.offset != 0 {
            if options.shard.is_some() {
                return Err(Error::invalid("a shard has no offset").with_hint(hint::remove("shard")));
            }
            plan = plan.slice(options.offset, len, &self.context)?;
        }
        match options.shard {
            Some((index, count)) => plan.of_split(&plan.share(index, count, &self.context)?),
            None => Ok(plan),
        }
    }

    /// Keeps the splits of a folder or a glob from being mixed unasked.
    pub(super) fn check_splits(&self, listing: &Listing, has_keys: bool) -> Result<()> {
        let (root, split) = (listing.root.as_deref(), option("split"));
        if self.keeps_splits_apart {
            let joined = listing.inputs.iter().filter(|input| !input.beside.is_empty());
            if let Some(names) = joined.filter_map(|input| splits::mixture(input.files(), root, true)).next() {
                let error = Error::invalid(format!("files of the splits {names} would be set side by side"));
                return Err(error.with_hint(format!("convert one at a time with {split}")));
            }
        } else if let Some(names) = splits::mixture(listing.files(), root, has_keys) {
            let error = Error::invalid(format!("the files are of the splits {names}, whose rows would be mixed"));
            let error = root.into_iter().fold(error, |error, root| error.in_file(root.display()));
            return Err(error.with_hint(format!("{split} chooses one, and {} takes all", split.text("all"))));
        }
        Ok(())
    }

    /// Runs `job`, and once more on a schema from all rows if that of the sample does not hold.
    pub fn widening<T>(&self, found: &FoundFiles, job: impl Fn(&Plan) -> Result<T>) -> Result<T> {
        let plan = self.plan(found, false)?;
        let can_reread = found.listing.inputs.iter().all(|input| input.size().is_some());
        match job(&plan) {
            Err(error) if error.is_drift() && plan.layout.is_guess && can_reread => {
                plan.warn_of_mistyped(&self.context);
                self.context.check_interrupt()?;
                job(&self.plan(found, true)?)
            }
            result => result,
        }
    }

    /// Makes a request for a thorough look at all columns.
    pub(super) fn request<'a>(&'a self, found: &'a FoundFiles) -> PlanRequest<'a> {
        PlanRequest {
            inputs: &found.listing.inputs,
            every_split: if found.every_split.is_empty() { &found.listing.inputs } else { &found.every_split },
            root: found.listing.root.as_deref(),
            may_prune: false,
            columns: None,
            n_rows: self.scan.rows.n_rows.and_then(|rows| rows.checked_add(self.scan.options.offset.try_into().ok()?)),
            is_thorough: true,
            with_records: false,
            context: &self.context,
        }
    }

    /// Turns off the hive keys that nobody has asked for, if the records are no Examples and so have no place for them.
    pub fn leave_out_keys_of_payloads(&mut self, found: &FoundFiles) -> Result<()> {
        let Scan { options, rows, .. } = &self.scan;
        let is_asked = options.hive_partitioning.is_some() || options.hive_schema.is_some() || rows.columns.is_some();
        let virtual_columns = VirtualColumns::new(options, &found.listing, &self.context)?;
        if is_asked || self.hides_keys || !virtual_columns.has_hive_keys() {
            return Ok(());
        }
        let layout = found.reader.layout(&PlanRequest { is_thorough: false, ..self.request(found) })?;
        if layout.is_closed && !layout.schema.fields().iter().any(|field| virtual_columns.contains(field.name())) {
            let hint = "a destination that ends in /, with no size for its files, keeps the folders";
            self.context.warn(format!("the records are copied as they are, without their hive keys; {hint}"));
            self.leave_out_keys();
        }
        Ok(())
    }

    /// Keeps the hive keys out of the rows.
    pub fn leave_out_keys(&mut self) {
        match self.scan.predicates.is_empty() {
            true => self.scan.options.hive_partitioning = Some(false),
            false => self.hides_keys = true,
        }
    }

    /// Says whether the scan leaves out no column and adds none.
    pub fn gives_all_and_only_data(&self, found: &FoundFiles) -> Result<bool> {
        let added = VirtualColumns::new(&self.scan.options, &found.listing, &self.context)?;
        let adds_none =
            if self.hides_keys { added.names_without_keys(&Schema::empty()).is_empty() } else { added.is_empty() };
        Ok(self.scan.rows.columns.is_none() && adds_none)
    }
}
