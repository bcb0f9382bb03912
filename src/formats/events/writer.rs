//! Writes a table as a logdir, with one event file for each run.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use arrow_array::{RecordBatch, RecordBatchWriter};
use arrow_schema::{ArrowError, Schema};

use super::summaries::{EventEncoder, first_event};
use super::{KINDS, Kind, WriteOptions, columns};
use crate::base::error::{Error, Result, with_closest};
use crate::base::hint;
use crate::formats::tfrecord::RecordWriter;
use crate::io::output::{Groups, Serial, WriteRequest, WriteSummary, group};
use crate::io::storage;

pub(super) fn write(options: WriteOptions, request: WriteRequest) -> Result<WriteSummary> {
    let kind = options.kind.unwrap_or_else(|| kind_of(&request.schema));
    check_columns(&request.schema, kind)?;
    let (logdir, context) = (request.targets.path(0, None), request.context);
    let run = Vec::from_iter(request.schema.index_of("run").ok());
    let Groups { mut keys, batches, .. } = group(request.batches, &run, request.spool.clone(), context)?;
    if keys.is_empty() {
        keys.push(Vec::new());
    }
    // TensorBoard reads the files of a run in the order of their names. A second write of one kind replaces the first.
    let name = format!("events.out.tfevents.0.shardframe.{}", KINDS[kind as usize]);
    let path = |key: &Vec<Option<String>>| match key.first().map(Option::as_deref) {
        None | Some(Some(".")) => Ok(logdir.join(&name)),
        Some(Some(run)) if is_plain_path(run) => Ok(logdir.join(PathBuf::from_iter(run.split('/'))).join(&name)),
        Some(run) => Err(Error::schema(format!("the run {:?} is no folder inside the logdir", run.unwrap_or("null")))),
    };
    let targets = request.targets.with_files(keys.iter().map(path).collect::<Result<_>>()?, context)?;
    let (now, context) = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(), context.clone());
    WriteRequest { batches: Box::new(batches), targets: &targets, ..request }.run(Serial(move |file| {
        let mut records = RecordWriter::new(BufWriter::new(file));
        records.write(&first_event(now))?;
        Ok(EventFile { records, encoder: EventEncoder::new(kind, now, context.clone()) })
    }))
}

/// Says whether a run is spelled as a scan spells one, so that no two runs share a folder.
fn is_plain_path(run: &str) -> bool {
    storage::stays_inside(run) && run.split('/').all(|step| !matches!(step, "" | "." | ".."))
}

fn kind_of(schema: &Schema) -> Kind {
    match schema.field_with_name("value").map(|field| field.data_type()) {
        Ok(bytes) if bytes.is_binary() => Kind::Images,
        Ok(text) if text.is_string() => Kind::Text,
        Err(_) if schema.index_of("count").is_ok() => Kind::Histograms,
        _ => Kind::Scalars,
    }
}

fn check_columns(schema: &Schema, kind: Kind) -> Result<()> {
    let (name, known) = (KINDS[kind as usize], columns::schema(kind));
    let needed: &[_] = match kind {
        Kind::Histograms => &["step", "tag", "left", "right", "count"],
        Kind::Scalars | Kind::Images | Kind::Text => &["step", "tag", "value"],
        Kind::Hparams | Kind::Tensors => {
            return Err(Error::invalid(format!("{name} cannot be written")).with_hint(hint::check("kind")));
        }
    };
    let names = || known.fields().iter().map(|field| field.name().as_str());
    let hint = || format!("{name} have the columns {}", Vec::from_iter(names()).join(", "));
    if let Some(field) = schema.fields().iter().find(|field| known.index_of(field.name()).is_err()) {
        return Err(Error::schema(format!(
            "an event has no place for the column {}",
            with_closest(field.name(), names())
        ))
        .with_hint(hint()));
    }
    match needed.iter().find(|name| schema.index_of(name).is_err()) {
        Some(name) => Err(Error::schema(format!("there is no column {name:?}")).with_hint(hint())),
        None => Ok(()),
    }
}

struct EventFile {
    records: RecordWriter<BufWriter<File>>,
    encoder: EventEncoder,
}

impl RecordBatchWriter for EventFile {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        Ok(self.encoder.encode(batch, &mut |event| self.records.write(event))?)
    }

    fn close(mut self) -> Result<(), ArrowError> {
        self.encoder.finish(&mut |event| self.records.write(event))?;
        Ok(self.records.into_inner()?.flush()?)
    }
}
