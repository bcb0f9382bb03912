//! Encodes rows as the events that TensorBoard's plugins read.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow_schema::DataType;

use super::{Kind, columns};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::wire::{delimited_tag, put_delimited, put_varint};
use crate::columns::arrays::{as_bytes, list_parts, with_items};
use crate::columns::dtype::{self, list_item};
use crate::numpy::serialized::parse::exactly;
use crate::numpy::serialized::tensor;

const DOUBLE: u64 = 2;
const STATISTICS: [&str; 5] = ["min", "max", "num", "sum", "sum_squares"];

type Put<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// What all summaries have.
#[derive(PartialEq)]
struct Point {
    tag: String,
    step: i64,
    wall_time: f64,
}

/// The images or strings of one summary, which come in consecutive rows.
struct Pending {
    point: Point,
    /// The summary of images starts with their width and height.
    strings: Vec<Vec<u8>>,
    shape: Option<Vec<usize>>,
}

pub(super) struct EventEncoder {
    kind: Kind,
    /// Rows with no time get this one.
    now: f64,
    pending: Option<Pending>,
    context: Context,
}

/// The columns of a batch, with the types that a scan gives them. One that the batch lacks is all null.
struct Rows(RecordBatch);

impl Rows {
    fn new(batch: &RecordBatch, kind: Kind) -> Result<Self> {
        let schema = columns::schema(kind);
        let column =
            |field: &arrow_schema::FieldRef| match batch.column_by_name(field.name()).filter(|_| field.name() != "run")
            {
                Some(column) => conform(column, field.data_type())
                    .map_err(|error| error.about(format!("column {:?}", field.name()))),
                None => Ok(new_null_array(field.data_type(), batch.num_rows())),
            };
        Ok(Self(RecordBatch::try_new(schema.clone(), schema.fields().iter().map(column).collect::<Result<_>>()?)?))
    }

    fn valid(&self, name: &str, row: usize) -> Option<&ArrayRef> {
        self.0.column_by_name(name).filter(|column| column.is_valid(row))
    }

    fn needed(&self, name: &str, row: usize) -> Result<&ArrayRef> {
        self.valid(name, row)
            .ok_or_else(|| Error::schema(format!("column {name:?} has a null, which an event cannot hold")))
    }

    fn int(&self, name: &str, row: usize) -> Option<i64> {
        self.valid(name, row).map(|column| column.as_primitive::<Int64Type>().value(row))
    }

    fn float(&self, name: &str, row: usize) -> Option<f64> {
        self.valid(name, row).map(|column| column.as_primitive::<Float64Type>().value(row))
    }

    fn floats(&self, name: &str, row: usize) -> Result<Vec<f64>> {
        let items = self.needed(name, row)?.as_list::<i64>().value(row);
        let floats = items.as_primitive::<Float64Type>().iter().collect::<Option<_>>();
        floats.ok_or_else(|| Error::schema(format!("a list of {name:?} has a null")))
    }
}

fn conform(column: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    match (list_parts(column), list_item(target)) {
        (Some((items, _)), Some(item)) => Ok(arrow_cast::cast(
            &with_items(column, dtype::item(item.data_type().clone()), conform(&items, item.data_type())?)?,
            target,
        )?),
        _ if matches!(column.data_type(), DataType::Dictionary(..)) => {
            exactly(&(std::sync::Arc::new(as_bytes(column)?) as _), target)
        }
        _ => exactly(column, target),
    }
}

impl EventEncoder {
    pub fn new(kind: Kind, now: f64, context: Context) -> Self {
        Self { kind, now, pending: None, context }
    }

    pub fn encode(&mut self, batch: &RecordBatch, put: Put) -> Result<()> {
        let rows = Rows::new(batch, self.kind)?;
        for row in 0..batch.num_rows() {
            let point = Point {
                tag: rows.needed("tag", row)?.as_string_view().value(row).into(),
                step: rows.needed("step", row)?.as_primitive::<Int64Type>().value(row),
                wall_time: rows.float("wall_time", row).unwrap_or(self.now),
            };
            let place = format!("tag {:?}, step {}", point.tag, point.step);
            let encoded = match self.kind {
                Kind::Scalars => self.scalar(&rows, row).and_then(|value| put(&event(&point, &value))),
                Kind::Histograms => self.histogram(&rows, row).and_then(|value| put(&event(&point, &value))),
                _ => self.add_string(point, &rows, row, put),
            };
            encoded.map_err(|error| error.about(place))?;
        }
        Ok(())
    }

    fn scalar(&self, rows: &Rows, row: usize) -> Result<Vec<u8>> {
        let value = rows.needed("value", row)?.as_primitive::<Float64Type>().value(row);
        if f64::from(value as f32) != value && !value.is_nan() {
            self.context.warn("scalars were rounded to Float32, which is all that TensorBoard keeps");
        }
        Ok([[0x15].as_slice(), &(value as f32).to_le_bytes()].concat())
    }

    /// TensorFlow 1's message alone has statistics, and TensorFlow 2's tensor alone has left edges.
    fn histogram(&self, rows: &Rows, row: usize) -> Result<Vec<u8>> {
        let [left, right, count] = [rows.floats("left", row)?, rows.floats("right", row)?, rows.floats("count", row)?];
        if left.len() != count.len() || right.len() != count.len() {
            return Err(Error::schema("left, right and count differ in length"));
        }
        let packed = |values: &[f64]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        let statistics: Vec<_> = STATISTICS.iter().filter_map(|name| rows.float(name, row)).collect();
        let is_seamless = |min, max| {
            let ends_are_filled = count.first().into_iter().chain(count.last()).all(|&count| count != 0.0);
            count.is_empty() || (ends_are_filled && [&[min], &right[..]].concat() == [&left[..], &[max]].concat())
        };
        let (mut body, mut value) = (Vec::new(), Vec::new());
        match statistics[..] {
            [min, max, _, _, _] if is_seamless(min, max) => {
                statistics.iter().zip(1..).for_each(|(&statistic, number)| put_double(&mut body, number, statistic));
                put_delimited(&mut body, delimited_tag(6), &packed(&right));
                put_delimited(&mut body, delimited_tag(7), &packed(&count));
                put_delimited(&mut value, delimited_tag(5), &body);
                return Ok(value);
            }
            [] => {}
            _ => {
                let message = "a histogram keeps its statistics only if all five are given, and its buckets reach from min to max";
                return Err(Error::schema(message).with_hint(format!("leave out {}", STATISTICS.join(", "))));
            }
        }
        let buckets: Vec<_> =
            (0..count.len()).flat_map(|bucket| [left[bucket], right[bucket], count[bucket]]).collect();
        tensor::put_start(&mut body, DOUBLE, &[count.len(), 3]);
        tensor::put_content(&mut body, &packed(&buckets));
        Ok(tensor_value("histograms", &body))
    }

    fn add_string(&mut self, point: Point, rows: &Rows, row: usize, put: Put) -> Result<()> {
        let value = as_bytes(&rows.needed("value", row)?.slice(row, 1))?.value(0).to_vec();
        // Without an index, the rows of one step belong together.
        let starts_anew = rows.int("index", row) == Some(0);
        if let Some(pending) = self.pending.as_mut().filter(|pending| !starts_anew && pending.point == point) {
            pending.strings.push(value);
            return Ok(());
        }
        self.finish(put)?;
        let mut strings = Vec::new();
        if self.kind == Kind::Images {
            let given = rows.int("width", row).zip(rows.int("height", row));
            let (width, height) = given.map_or_else(|| image_sides(&value), Ok)?;
            strings.extend([width, height].map(|side| side.to_string().into_bytes()));
        }
        strings.push(value);
        let lengths = |shapes: &ArrayRef| {
            shapes
                .as_list::<i64>()
                .value(row)
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .map(|&len| len as usize)
                .collect()
        };
        self.pending = Some(Pending { point, strings, shape: rows.valid("shape", row).map(lengths) });
        Ok(())
    }

    /// Writes the summary whose rows were still being gathered.
    pub fn finish(&mut self, put: Put) -> Result<()> {
        let Some(Pending { point, strings, shape }) = self.pending.take() else { return Ok(()) };
        let shape = shape.unwrap_or_else(|| if strings.len() == 1 { Vec::new() } else { vec![strings.len()] });
        if crate::numpy::dtype::checked_product(&shape) != Some(strings.len()) {
            let message =
                format!("{} rows of the tag {:?} do not fill their shape {shape:?}", strings.len(), point.tag);
            return Err(Error::schema(message).with_hint("leave out the column shape"));
        }
        let mut body = Vec::new();
        tensor::put_start(&mut body, tensor::STRING, &shape);
        strings.iter().for_each(|string| tensor::put_string(&mut body, string));
        put(&event(&point, &tensor_value(super::KINDS[self.kind as usize], &body)))
    }
}

fn put_double(out: &mut Vec<u8>, number: u8, value: f64) {
    out.push(number << 3 | 1);
    out.extend(value.to_le_bytes());
}

fn field(number: u8, body: &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    put_delimited(&mut field, delimited_tag(number), body);
    field
}

/// Returns the fields of a `Summary.Value` that hold a tensor and name its plugin.
fn tensor_value(plugin: &str, tensor: &[u8]) -> Vec<u8> {
    [field(8, tensor), field(9, &field(1, &field(1, plugin.as_bytes())))].concat()
}

fn event(point: &Point, value: &[u8]) -> Vec<u8> {
    let mut event = Vec::new();
    put_double(&mut event, 1, point.wall_time);
    event.push(2 << 3);
    put_varint(&mut event, point.step as u64);
    event.extend(field(5, &field(1, &[&field(1, point.tag.as_bytes()), value].concat())));
    event
}

pub(super) fn first_event(wall_time: f64) -> Vec<u8> {
    let mut event = Vec::new();
    put_double(&mut event, 1, wall_time);
    [event, field(3, b"brain.Event:2")].concat()
}

#[cfg(feature = "imagesize")]
fn image_sides(file: &[u8]) -> Result<(i64, i64)> {
    let size = imagesize::blob_size(file).map_err(|_| Error::schema("the value is no image file"))?;
    Ok((size.width as i64, size.height as i64))
}

#[cfg(not(feature = "imagesize"))]
fn image_sides(_: &[u8]) -> Result<(i64, i64)> {
    Err(Error::left_out("measuring an image that has no width and height", "imagesize"))
}
