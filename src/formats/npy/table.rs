//! Lays the columns of a table out as the rows of one array.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_schema::SchemaRef;

use super::WriteOptions;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::columns::arrays::check_schema;
use crate::numpy::dtype::Form;
use crate::numpy::encode::{encode, plain, records};
use crate::numpy::measure::{Measure, check_names};
use crate::numpy::{Dtype, Header};

/// This many bytes are encoded at a time. Fortran order seeks once for each strip in them.
const STEP_BYTES: usize = 8 << 20;

/// Measures the columns of a table and encodes them as the rows of an array.
pub(super) struct RowEncoder {
    pub schema: SchemaRef,
    measures: Vec<Measure>,
    pub options: WriteOptions,
}

impl RowEncoder {
    pub fn new(schema: SchemaRef, options: WriteOptions, context: &Context) -> Result<Self> {
        let measures = schema.fields().iter().map(|field| Measure::new(field, context)).collect::<Result<_>>()?;
        let encoder = Self { schema, measures, options };
        match encoder.schema.fields().as_ref() {
            [] => return Err(Error::schema("there are no columns to write")),
            [first, rest @ ..] if encoder.options.stack => {
                let plain_type = |field: &arrow_schema::Field| {
                    plain(&arrow_array::new_empty_array(field.data_type()))
                        .map(|empty| crate::columns::dtype::name(empty.data_type()))
                };
                let wanted = plain_type(first)?;
                if let Some(other) = rest.iter().find(|field| plain_type(field).is_ok_and(|found| found != wanted)) {
                    let message = format!(
                        "column {:?} is {}, but {:?} is {wanted}",
                        other.name(),
                        plain_type(other)?,
                        first.name()
                    );
                    return Err(Error::schema(message)
                        .with_hint(format!("{} needs columns of one type", option("stack").flag(true))));
                }
            }
            [_] => {}
            all => check_names(all.iter().map(|field| field.name()))?,
        }
        Ok(encoder)
    }

    pub fn measure(&mut self, columns: &[ArrayRef]) {
        let fill = self.options.nulls.fill_null.as_deref().unwrap_or_default();
        for (index, column) in columns.iter().enumerate() {
            self.measures[if self.options.stack { 0 } else { index }].add(column, fill);
        }
    }

    pub fn is_settled(&self) -> bool {
        self.measures.iter().take(if self.options.stack { 1 } else { usize::MAX }).all(Measure::is_settled)
    }

    /// Returns the header for the rows measured so far.
    pub fn header(&self, rows: usize) -> Result<Header> {
        let row = match self.measures.as_slice() {
            [first, ..] if self.options.stack => first.dtype()?.repeated(&[self.measures.len()])?,
            [only] => only.dtype()?,
            all => {
                let fields = self
                    .schema
                    .fields()
                    .iter()
                    .zip(all)
                    .map(|(field, measure)| Ok((field.name().clone(), measure.dtype()?)));
                Dtype::packed(fields.collect::<Result<Vec<_>>>()?)?
            }
        };
        let (dtype, row_shape) = row.split_shape();
        Header::new(dtype.clone(), &[&[rows], row_shape].concat(), self.options.order)
    }

    /// Describes a row of `header` as a record with a member for each column. Returns `None` if the columns do not fit
    /// it.
    pub fn record(&self, header: &Header) -> Option<Dtype> {
        let numbered = |dtypes: Vec<Dtype>| {
            Dtype::packed(dtypes.into_iter().enumerate().map(|(index, dtype)| (index.to_string(), dtype)))
        };
        let names = self.schema.fields().iter().map(|field| field.name());
        let record = match (&header.dtype().form, header.row_shape()) {
            (_, [width, axes @ ..]) if self.options.stack && *width == self.measures.len() => {
                numbered(vec![header.dtype().repeated(axes).ok()?; *width]).ok()?
            }
            _ if self.options.stack => return None,
            (Form::Record(members), [])
                if members.iter().map(|member| &member.name).eq(names) && self.suits(header.dtype()) =>
            {
                header.dtype().clone()
            }
            (_, axes) => numbered(vec![header.dtype().repeated(axes).ok()?]).ok()?,
        };
        if self.suits(&record) { Some(record) } else { None }
    }

    fn suits(&self, record: &Dtype) -> bool {
        matches!(&record.form, Form::Record(members) if members.len() == self.measures.len()
            && members.iter().zip(&self.measures).all(|(member, measure)| measure.suits(&member.dtype)))
    }

    /// Gives `write` the bytes of the rows, a few at a time, with their count.
    pub fn encode(
        &self,
        record: &Dtype,
        columns: &[ArrayRef],
        first_row: usize,
        mut write: impl FnMut(Buffer, usize) -> Result<()>,
    ) -> Result<()> {
        let Form::Record(members) = &record.form else { return Ok(()) };
        let (rows, step) = (columns[0].len(), (STEP_BYTES / record.item_size().max(1)).max(1));
        for start in (0..rows).step_by(step) {
            let count = step.min(rows - start);
            let buffers =
                columns.iter().zip(members.iter()).zip(self.schema.fields()).map(|((column, member), field)| {
                    let buffer =
                        encode(&column.slice(start, count), &member.dtype, self.options.nulls.fill_null.as_deref());
                    buffer.map_err(|bad| bad.in_column(field.name(), first_row + start))
                });
            write(records(record, &buffers.collect::<Result<Vec<_>>>()?, count), count)?;
        }
        Ok(())
    }

    pub fn plain_columns(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        check_schema(&self.schema, batch)?;
        batch.columns().iter().map(plain).collect()
    }

    pub fn own_record(&self, header: &Header) -> Result<Dtype> {
        self.record(header).ok_or_else(|| Error::schema(format!("the columns do not fit {header}")))
    }
}
