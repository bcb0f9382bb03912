//! Adds rows to an npy file.
//!
//! The rows go after the data and are synced, and only then does the header count them. Until then
//! every reader sees the old array.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::WriteOptions;
use super::table::RowEncoder;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::interface::encode::Appender;
use crate::io::input::read_up_to;
use crate::io::storage::sync_file;
use crate::numpy::header::MAGIC;
use crate::numpy::{Dtype, Header, Order};

pub(crate) struct NpyAppender {
    file: File,
    encoder: RowEncoder,
    record: Dtype,
    header: Header,
    old_header: Vec<u8>,
    limits: Limits,
    /// The file is truncated to this length if the appender is dropped unfinished.
    old_end: Option<u64>,
    rows: usize,
}

impl NpyAppender {
    pub fn new(
        mut file: File,
        name: &str,
        schema: SchemaRef,
        options: WriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let header = Header::read_with_limits(&mut file, &context.limits)?;
        if header.shape().is_empty() || header.order() == Order::Fortran || options.order == Order::Fortran {
            return Err(Error::unsupported(format!(
                "rows can be appended only to an array in C order with an axis; the file holds {header}"
            )));
        }
        let encoder = RowEncoder::new(schema, options, context)?;
        let Some(record) = encoder.record(&header) else {
            let columns = encoder
                .schema
                .fields()
                .iter()
                .map(|field| format!("{:?}: {}", field.name(), crate::columns::dtype::name(field.data_type())));
            let columns = crate::base::error::list_some(columns, encoder.schema.fields().len());
            return Err(Error::schema(format!("the file holds {header}, which does not take rows of {columns}")));
        };
        let (header_len, len) = (file.stream_position()?, file.metadata()?.len());
        file.rewind()?;
        let old_header = read_up_to(&mut file, header_len as usize)?;
        let old_end = header_len + header.data_bytes() as u64;
        if len < old_end {
            return Err(header.short_data(len - header_len));
        }
        file.seek(SeekFrom::Start(old_end))?;
        if read_up_to(&mut file, MAGIC.len())? == MAGIC {
            return Err(Error::unsupported("the file holds several arrays, and appending would overwrite the second"));
        }
        if len > old_end {
            context.warn(format!(
                "{name}: {} bytes after the array, as an interrupted append leaves, are overwritten",
                len - old_end
            ));
            file.set_len(old_end)?;
        }
        file.seek(SeekFrom::Start(old_end))?;
        Ok(Self { file, encoder, record, header, old_header, limits: context.limits, old_end: Some(old_end), rows: 0 })
    }
}

impl Appender for NpyAppender {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = self.encoder.plain_columns(batch)?;
        self.encoder.encode(&self.record, &columns, self.rows, |bytes, _| Ok(self.file.write_all(&bytes)?))?;
        self.rows += batch.num_rows();
        Ok(())
    }

    /// Writes the new row count. The file is replaced if the old header has no room for it.
    fn finish(mut self: Box<Self>, replace: &dyn Fn(&mut dyn Read) -> Result<()>) -> Result<()> {
        let header = self.header.with_rows(self.header.rows().saturating_add(self.rows))?;
        match header.patch(&self.old_header, &self.limits) {
            bytes if bytes.len() == self.old_header.len() => {
                sync_file(&self.file)?;
                self.file.rewind()?;
                self.old_end = None;
                self.file.write_all(&bytes)?;
                Ok(sync_file(&self.file)?)
            }
            bytes => {
                self.file.seek(SeekFrom::Start(self.old_header.len() as u64))?;
                replace(&mut io::Cursor::new(bytes).chain(&self.file))
            }
        }
    }
}

impl Drop for NpyAppender {
    fn drop(&mut self) {
        if let Some(end) = self.old_end {
            // If this fails, only trailing bytes remain, which harm no reader.
            let _ = self.file.set_len(end);
        }
    }
}
