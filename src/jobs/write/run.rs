//! Runs a write of any kind, in any format: it divides the rows, encodes them, and commits the files.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;

use super::Sink;
use super::replacing::check_described;
use super::targets::{Kind, Sharding, Targets};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::FormatOptions;
use crate::columns::arrays::{check_schema, new_batch};
use crate::columns::media::SemanticTypes;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::Format;
use crate::io::output::{
    Changes, DynEncoder, Numbered, PerFile, SpoolOptions, Staging, WriteSummary, Written, sharding, shuffle, sync,
};
use crate::io::storage::{self, Fingerprint, RandomAccess};
use crate::jobs::commit::{self, Commit};

/// A copy of a sink that a job may adjust, with the state of its run.
pub(crate) struct SinkRun {
    pub sink: Sink,
    pub context: Context,
    /// If the destination names no format, it gets that of the partitions which are there.
    pub adopted_format: OnceLock<Option<Arc<dyn Format>>>,
}

/// The rows of a write.
pub(crate) struct Rows {
    pub schema: SchemaRef,
    pub batches: Numbered,
    /// The batches have this many rows, if that is known.
    pub count: Option<usize>,
    /// The source of a conversion may know what its flat columns stand for.
    pub semantic_types: SemanticTypes,
    /// If this is false, other processes write the rows, and there are no batches.
    pub are_here: bool,
}

impl Rows {
    pub fn new(schema: SchemaRef, batches: Numbered) -> Self {
        Self { schema, batches, count: None, semantic_types: SemanticTypes::new(), are_here: true }
    }

    /// Takes the batches of `reader`, each of which must have the columns of `schema`.
    pub(super) fn of_reader(schema: SchemaRef, reader: impl RecordBatchReader + Send + 'static) -> Self {
        let expected = schema.clone();
        let batches = reader.map(move |batch| {
            let batch = batch?;
            check_schema(&expected, &batch).map(|()| (0, batch))
        });
        Self::new(schema, Box::new(batches))
    }

    pub fn elsewhere(schema: SchemaRef) -> Self {
        Self { are_here: false, ..Self::new(schema, Box::new(std::iter::empty())) }
    }

    /// Returns the first row, or a batch with none.
    pub(super) fn peek(&mut self) -> Result<RecordBatch> {
        let first = self.batches.find(|next| !matches!(next, Ok((_, batch)) if batch.num_rows() == 0)).transpose()?;
        let row = match &first {
            // Only the schema has the stored form that `like` gave.
            Some((_, batch)) => new_batch(self.schema.clone(), batch.slice(0, 1).columns().to_vec(), 1)?,
            None => RecordBatch::new_empty(self.schema.clone()),
        };
        let rest = std::mem::replace(&mut self.batches, Box::new(std::iter::empty()));
        self.batches = match first {
            Some(first) => Box::new(std::iter::once(Ok(first)).chain(rest)),
            None => Box::new(std::iter::empty()),
        };
        Ok(row)
    }
}

/// Files that are complete, and wait for their commit.
pub(crate) struct StagedFiles {
    pub targets: Targets,
    pub encoder: Arc<dyn DynEncoder>,
    /// This is empty if the files have their names already.
    pub staging: Staging,
    pub written: Vec<Written>,
}

impl Sink {
    /// Writes all batches of `reader`, in bounded memory.
    ///
    /// # Errors
    ///
    /// Fails if an output exists and may not be replaced, if the format cannot hold a column or a value, or if
    /// `reader` fails. No output appears then, and an old one stays as it was.
    pub fn write(&self, reader: impl RecordBatchReader + Send + 'static) -> Result<WriteSummary> {
        let run = self.start();
        if run.is_per_input()? {
            return Err(Error::invalid(
                "the destination is a folder; name a file in it, or a set of shards such as part@1",
            )
            .in_file(self.dest.display()));
        }
        run.write(Rows::of_reader(reader.schema(), reader), &run.targets(None, std::iter::empty())?, &|| {})
    }

    pub(crate) fn start(&self) -> SinkRun {
        let context = Context::new(&self.settings).with_thread_budget();
        SinkRun { sink: self.clone(), context, adopted_format: Default::default() }
    }
}

impl SinkRun {
    /// Mends what an interrupted write has left, and refuses this one before it reads any rows if it can tell that it
    /// would fail. Returns the files that it would remove.
    pub fn prepare(&self, targets: &Targets) -> Result<Vec<PathBuf>> {
        let first = [targets.first()];
        let look = |context: &Context| {
            commit::recover(&targets.folder, if targets.paths.is_empty() { &first } else { &targets.paths }, context)?;
            Ok(targets.replaced(false, context)?.stale)
        };
        // The first look may have fallen in the middle of another write's commit, which the second waits for.
        look(&self.context).or_else(|_: Error| look(&self.context.without_listings()))
    }

    pub fn write(&self, mut rows: Rows, targets: &Targets, on_progress: &dyn Fn()) -> Result<WriteSummary> {
        if targets.format.conventions().has_splits {
            return self.write_splits(std::slice::from_ref(&targets.split), vec![rows], targets, on_progress);
        }
        let (options, mut targets) = (&self.sink.options, targets.clone());
        rows = self.with_form(rows)?;
        let is_log = matches!(targets.kind, Kind::Runs { .. });
        // The format must refuse a column now, and not after all rows have been read.
        if self.sink.is_partitioned() {
            self.check(self.without_keys(&rows.schema)?, &targets)?;
        } else if options.shuffle || is_log {
            self.check(rows.schema.clone(), &targets)?;
        }
        if self.sink.reorders() || is_log {
            self.prepare(&targets)?;
        }
        rows = self.shuffled(rows, &targets)?;
        match targets.kind {
            Kind::StandardOutput => return self.stream(rows, &targets, on_progress),
            Kind::Partitions { .. } => rows = self.divide_into_partitions(rows, &mut targets)?,
            Kind::Runs { .. } => rows = self.divide_into_runs(rows, &mut targets)?,
            _ if options.append => return self.append(rows, targets, on_progress),
            _ => return self.replace(rows, targets, on_progress),
        }
        if targets.paths.is_empty() { Ok(WriteSummary::default()) } else { self.replace(rows, targets, on_progress) }
    }

    pub(super) fn shuffled(&self, mut rows: Rows, targets: &Targets) -> Result<Rows> {
        if self.sink.options.shuffle {
            let (seed, spool) = (self.sink.options.seed.unwrap_or(0), self.spool(targets));
            let (batches, count) = shuffle(rows.batches, rows.schema.clone(), seed, spool, &self.context)?;
            (rows.batches, rows.count) = (batches, Some(count));
        }
        Ok(rows)
    }

    /// Writes every target, also those that get no rows. None appears before all are complete.
    pub(super) fn replace(&self, rows: Rows, targets: Targets, on_progress: &dyn Fn()) -> Result<WriteSummary> {
        self.commit(&targets.folder.clone(), vec![self.stage(rows, targets, on_progress)?], &|_| Ok(()))
    }

    /// Writes every target under a hidden name.
    pub fn stage(&self, rows: Rows, mut targets: Targets, on_progress: &dyn Fn()) -> Result<StagedFiles> {
        targets.is_partition = self.is_described_partition(&targets)?;
        let mut rows = self.fit_in(rows, &targets, &self.prepare(&targets)?)?;
        self.stage_with(&self.encoder(&mut rows, &targets)?, rows, targets, on_progress)
    }

    pub(super) fn stage_with(
        &self,
        encoder: &Arc<dyn DynEncoder>,
        rows: Rows,
        mut targets: Targets,
        on_progress: &dyn Fn(),
    ) -> Result<StagedFiles> {
        let mut file_bytes = None;
        let batches = match targets.kind {
            Kind::Set { sharding: Sharding::Count(shards), .. } => {
                let (batches, count) = match rows.count {
                    Some(count) => (rows.batches, count),
                    None => sharding::counted(rows.batches, rows.schema, self.spool(&targets), &self.context)?,
                };
                sharding::evenly(batches, count, shards)
            }
            Kind::Set { sharding: Sharding::Rows(each), .. } => {
                sharding::by_rows(rows.batches, move |shard| each.saturating_mul(shard + 1))
            }
            Kind::Set { sharding: Sharding::Bytes(bytes), .. } => {
                file_bytes = Some(bytes);
                rows.batches
            }
            _ => rows.batches,
        };
        let mut staging = Staging::new(&self.context);
        staging.has_final_names = targets.count().is_some();
        let (mut encoded, mut written) = (Arc::clone(encoder).start(batches, file_bytes, &self.context), Vec::new());
        while targets.count().map_or(written.is_empty() || encoded.has_more(), |count| written.len() < count) {
            let path = targets.path(written.len(), None);
            let mut write_file = || {
                let file = staging.create(&path)?;
                let rows = encoded.write_file(written.len(), file.try_clone()?, on_progress)?;
                sync(&file, &path)?;
                Ok((rows, Fingerprint::of(&RandomAccess::file(file)?)?))
            };
            let (rows, fingerprint) = write_file().map_err(|error: Error| error.in_file(path.display()))?;
            written.push(Written { path, rows, fingerprint });
        }
        drop(encoded);
        if targets.count().is_none() {
            targets.paths = (0..written.len()).map(|number| targets.path(number, Some(written.len()))).collect();
            written.iter_mut().zip(&targets.paths).for_each(|(file, path)| file.path = path.clone());
            staging.rename(targets.paths.iter().cloned())?;
        }
        encoder.warn();
        Ok(StagedFiles { targets, encoder: Arc::clone(encoder), staging, written })
    }

    /// Gives the staged files their names, with their companions, and removes what they replace. All lie in or below
    /// `folder`. `verify` runs under the lock, and may refuse the commit.
    pub fn commit(
        &self,
        folder: &Path,
        mut sets: Vec<StagedFiles>,
        verify: &dyn Fn(&Context) -> Result<()>,
    ) -> Result<WriteSummary> {
        let mut staging = Staging::new(&self.context);
        sets.iter_mut()
            .for_each(|set| staging.extend(std::mem::replace(&mut set.staging, Staging::new(&self.context))));
        let (are_placed, written) =
            (staging.len() == 0, Vec::from_iter(sets.iter().flat_map(|set| set.written.clone())));
        let look = |context: &Context| {
            verify(context)?;
            let mut changes = Changes::default();
            for StagedFiles { targets, encoder, written, .. } in &sets {
                let mut own = targets.replaced(are_placed, context)?;
                if !targets.restates_rows {
                    check_described(written, &own.stale, context)?;
                }
                own.companions.extend(encoder.companions(written, &own.stale, context)?);
                changes.extend(own);
            }
            for (targets, describe) in
                sets.iter().filter_map(|set| Some((&set.targets, set.targets.describe.as_ref()?)))
            {
                let described = describe(&written, context)?;
                let inputs = targets.inputs.iter().map(PathBuf::as_path);
                storage::check_replaceable(&described.stale, inputs, targets.mode, context)?;
                changes.extend(described);
            }
            Ok(changes)
        };
        let (files, first) = (Vec::from_iter(sets.iter().flat_map(|set| set.targets.paths.clone())), &sets[0].targets);
        let is_one_file = matches!(first.kind, Kind::File);
        Commit { folder, files: &files, is_one_file, mode: first.mode, look: &look, context: &self.context }
            .run(staging)?;
        Ok(WriteSummary {
            files: written.iter().map(|file| storage::with_slashes(&file.path)).collect(),
            rows: written.iter().map(|file| file.rows).sum(),
            bytes: written.iter().map(|file| file.fingerprint.bytes).sum(),
            rows_left_out: 0,
        })
    }

    /// Writes to standard output, each piece as soon as it is encoded.
    fn stream(&self, mut rows: Rows, targets: &Targets, on_progress: &dyn Fn()) -> Result<WriteSummary> {
        #[cfg(unix)]
        let out = std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned();
        #[cfg(windows)]
        let out = std::os::windows::io::AsHandle::as_handle(&std::io::stdout()).try_clone_to_owned();
        let encoder = self.encoder(&mut rows, targets)?;
        let mut encoded = Arc::clone(&encoder).start(rows.batches, None, &self.context);
        let written = out.map_err(Error::from).and_then(|out| encoded.write_file(0, File::from(out), on_progress));
        let rows = written.map_err(|error| error.in_file(targets.first().display()))?;
        encoder.warn();
        Ok(WriteSummary { rows, ..WriteSummary::default() })
    }

    pub fn encoder(&self, rows: &mut Rows, targets: &Targets) -> Result<Arc<dyn DynEncoder>> {
        let mut make = |options: &FormatOptions, path: &Path| {
            let (request, batches) =
                (self.request(rows.schema.clone(), targets, path), rows.are_here.then_some(&mut rows.batches));
            targets.format.encoder(EncodeRequest {
                options,
                batches,
                semantic_types: rows.semantic_types.clone(),
                ..request
            })
        };
        let (mut distinct, mut each) = (Vec::<(&FormatOptions, Arc<dyn DynEncoder>)>::new(), Vec::new());
        for (options, path) in targets.file_options.iter().zip(&targets.paths) {
            if !distinct.iter().any(|(known, _)| known.named() == options.named()) {
                distinct.push((options, make(options, path).map_err(|error| error.in_file(path.display()))?));
            }
            each.extend(
                distinct.iter().filter(|(known, _)| known.named() == options.named()).map(|(_, it)| Arc::clone(it)),
            );
        }
        let encoder =
            if each.is_empty() { make(&self.sink.format_options, &targets.first())? } else { Arc::new(PerFile(each)) };
        if rows.schema.fields().is_empty() { Err(Error::schema("there are no columns to write")) } else { Ok(encoder) }
    }

    fn check(&self, schema: SchemaRef, targets: &Targets) -> Result<()> {
        self.encoder(&mut Rows::new(schema, Box::new(std::iter::empty())), targets).map(drop)
    }

    pub(super) fn request<'a>(&'a self, schema: SchemaRef, targets: &Targets, path: &'a Path) -> EncodeRequest<'a> {
        let is_stream = matches!(targets.kind, Kind::StandardOutput);
        EncodeRequest {
            schema,
            options: &self.sink.format_options,
            path,
            is_stream,
            is_dataset: !is_stream && (!matches!(targets.kind, Kind::File) || targets.is_partition),
            batches: None,
            semantic_types: SemanticTypes::new(),
            spool: self.spool(targets),
            context: &self.context,
        }
    }

    pub(super) fn spool(&self, targets: &Targets) -> SpoolOptions {
        let near =
            if self.sink.is_standard_output { SpoolOptions::default() } else { SpoolOptions::near(&targets.folder) };
        SpoolOptions { is_in_memory: self.sink.is_in_memory, ..near }
    }
}
