//! Encodes a table as an event file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::time::SystemTime;

use arrow_array::{RecordBatch, RecordBatchWriter};
use arrow_schema::{ArrowError, Schema};

use super::summaries::{EventEncoder, first_event};
use super::{KINDS, Kind, WriteOptions, columns};
use crate::base::error::{Error, Result, with_closest};
use crate::base::hint;
use crate::base::options::FormatOptions;
use crate::formats::tfrecord::RecordWriter;
use crate::interface::encode::{EncodeRequest, LogName};
use crate::io::output::{DynEncoder, Serial};

pub(super) fn encoder(request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
    let kind = kind_of(&request.schema, request.options)?;
    check_columns(&request.schema, kind)?;
    let (now, context) = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(), request.context.clone());
    Ok(Arc::new(Serial(move |file| {
        let mut records = RecordWriter::new(BufWriter::new(file));
        records.write(&first_event(now))?;
        Ok(EventFile { records, encoder: EventEncoder::new(kind, now, context.clone()) })
    })))
}

/// TensorBoard reads the files of a run in the order of their names, which start with a time.
pub(super) fn log_name(schema: &Schema, options: &FormatOptions) -> Result<LogName> {
    let suffix = format!(".shardframe.{}", KINDS[kind_of(schema, options)? as usize]);
    Ok(LogName { run_column: "run", prefix: "events.out.tfevents.", suffix })
}

fn kind_of(schema: &Schema, options: &FormatOptions) -> Result<Kind> {
    let options: WriteOptions = options.resolve("events", "writing event files")?;
    Ok(options.kind.unwrap_or_else(|| match schema.field_with_name("value").map(|field| field.data_type()) {
        Ok(bytes) if bytes.is_binary() => Kind::Images,
        Ok(text) if text.is_string() => Kind::Text,
        Err(_) if schema.index_of("count").is_ok() => Kind::Histograms,
        _ => Kind::Scalars,
    }))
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
