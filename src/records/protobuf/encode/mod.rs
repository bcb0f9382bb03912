//! Encodes columns as any protobuf message. Each column is encoded whole, and the rows of a message are then joined
//! from those of its columns.

mod fields;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Fields, SchemaRef};

use super::options::MessageSource;
use super::shape::join;
use super::types::{Label, MessageType, Types};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some, with_closest};
use crate::base::hint;
use crate::io::output::{Companion, Written};
use crate::records::example::{Float64, sidecar};
use crate::records::payload::{PayloadEncoder, PutRecord};

/// Encodes rows as records. All threads of a write share it.
pub(crate) struct MessageEncoder {
    types: Arc<Types>,
    /// This applies to the Examples within the message.
    float64: Float64,
    context: Context,
}

/// The bytes of some rows, one after another.
#[derive(Default)]
struct Encoded {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Encoded {
    fn end_row(&mut self) {
        self.ends.push(self.bytes.len());
    }

    fn row(&self, row: usize) -> &[u8] {
        &self.bytes[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}

/// The reason why a column cannot be written.
struct Refusal {
    path: String,
    /// The position of the value among those being encoded, unless it is the type that does not fit.
    index: Option<usize>,
    error: Error,
}

impl Refusal {
    fn of_column(path: &str, error: Error) -> Self {
        Self { path: path.into(), index: None, error }
    }

    fn of_value(path: &str, index: usize, reason: impl Into<String>) -> Self {
        Self { path: path.into(), index: Some(index), error: Error::schema(reason) }
    }

    /// Turns the position into that of the level above.
    fn map_index(self, outer: impl FnOnce(usize) -> usize) -> Self {
        Self { index: self.index.map(outer), ..self }
    }

    fn into_error(self, first_row: usize) -> Error {
        match self.index {
            Some(index) => self.error.about(format!("column {:?}, row {}", self.path, first_row + index)),
            None => self.error.about(format!("column {:?}", self.path)),
        }
    }
}

impl MessageEncoder {
    /// Refuses a schema that the message cannot hold.
    pub fn new(source: &MessageSource, float64: Float64, schema: &SchemaRef, context: &Context) -> Result<Self> {
        let encoder = Self { types: source.load(context)?, float64, context: context.clone() };
        encoder.encode(&RecordBatch::new_empty(schema.clone()), 0, &mut |_, _| {})?;
        Ok(encoder)
    }

    /// Encodes a message for each row of `columns`.
    fn messages(
        &self,
        message: &MessageType,
        path: &str,
        (names, columns): (&Fields, &[ArrayRef]),
        rows: usize,
    ) -> Result<Encoded, Refusal> {
        let declared: foldhash::HashMap<_, _> = message.fields.iter().map(|field| (&field.name, field)).collect();
        let mut fields = Vec::new();
        for (name, column) in names.iter().map(|field| field.name()).zip(columns) {
            let path = join(path, name);
            let Some(&field) = declared.get(name) else {
                let known = || message.fields.iter().map(|field| field.name.as_str());
                let (name, all) = (with_closest(name, known()), known().map(|name| format!("{name:?}")));
                let reason = format!("{} has no field {name}; it has {}", message.name, list_some(all, declared.len()));
                return Err(Refusal::of_column(&path, Error::schema(reason)));
            };
            fields.push((field, self.field(field, message.is_map_entry, &path, column)?, path));
        }
        fields.sort_by_key(|(field, ..)| field.number);
        if let Some([_, (.., path)]) = fields.array_windows().find(|[a, b]| a.0.number == b.0.number) {
            return Err(Refusal::of_column(path, Error::schema("there are two columns of this name")));
        }
        let is_given = |number: u32| fields.binary_search_by_key(&number, |(field, ..)| field.number).is_ok();
        let mut required = message.fields.iter().filter(|field| field.label == Label::Required || message.is_map_entry);
        if let Some(field) = required.find(|field| !is_given(field.number)) {
            let error = Error::schema(format!("{} requires it, but there is no such column", message.name));
            return Err(Refusal::of_column(&join(path, &field.name), error));
        }

        let bytes = Vec::with_capacity(fields.iter().map(|(_, encoded, _)| encoded.bytes.len()).sum());
        let (mut joined, mut chosen) = (Encoded { bytes, ends: Vec::with_capacity(rows) }, Vec::new());
        for row in 0..rows {
            chosen.clear();
            for (field, encoded, path) in &fields {
                let bytes = encoded.row(row);
                if let Some(oneof) = field.oneof.filter(|_| !bytes.is_empty()) {
                    if let Some((_, other)) = chosen.iter().find(|(other, _)| *other == oneof) {
                        let reason = format!("{other:?} has a value too, but a oneof holds only one of its members");
                        return Err(Refusal::of_value(path, row, reason));
                    }
                    chosen.push((oneof, path));
                }
                joined.bytes.extend_from_slice(bytes);
            }
            joined.end_row();
        }
        Ok(joined)
    }
}

impl PayloadEncoder for MessageEncoder {
    fn encode(&self, batch: &RecordBatch, first_row: usize, put: PutRecord) -> Result<()> {
        let columns = (batch.schema_ref().fields(), batch.columns());
        let records = self.messages(self.types.root(), "", columns, batch.num_rows());
        let records = records.map_err(|refusal| refusal.into_error(first_row))?;
        let max_bytes = self.context.limits.max_record_bytes;
        for row in 0..batch.num_rows() {
            let record = records.row(row);
            if record.len() as u64 > max_bytes {
                let (row, len) = (first_row + row, record.len());
                let message = format!("row {row}: its record would take {len} bytes, over the limit of {max_bytes}");
                return Err(Error::unsupported(message).with_hint(hint::limit("max_record_bytes")));
            }
            put(record.len(), &mut |out| out.extend_from_slice(record));
        }
        Ok(())
    }

    fn row_overhead(&self) -> usize {
        24
    }

    /// A sidecar that an earlier write left must stop describing these shards.
    fn companions(&self, files: &[Written], stale: &[PathBuf], context: &Context) -> Result<Vec<Companion>> {
        sidecar::companions(None, false, files, stale, context)
    }
}
