//! Turns the events of one file into rows, in order.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, BinaryViewArray};
use arrow_schema::DataType;
use foldhash::HashMap;

use super::Kind;
use super::columns::{Builder, Cell, schema};
use super::messages::{Payload, Summary, doubles, each, fields, last, malformed, text, varint};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::wire::Value;
use crate::columns::arrays::array_bytes;
use crate::columns::unify::conform;
use crate::numpy::serialized::tensor::{self, Tensor};

/// A summary with this `data_class` is a scalar, whatever its plugin is called.
const SCALAR_CLASS: i64 = 1;
/// A row takes about this many bytes beside its text.
const ROW_BYTES: usize = 64;

/// Maps each tag to its plugin. TensorFlow 1 names the plugin only with the tag's first value.
pub(crate) type Plugins = HashMap<Box<[u8]>, Box<[u8]>>;

/// Finds the plugin of a tag in the earlier files of a run.
pub(crate) type Earlier = Box<dyn Fn(&[u8]) -> Option<Box<[u8]>> + Send>;

/// Adds the plugins that an event names.
pub(crate) fn note_plugins(event: &[u8], plugins: &mut Plugins) -> Result<()> {
    for summaries in each(event, 5) {
        each(summaries?, 1).try_for_each(|summary| note_plugin(&Summary::parse(summary?)?, plugins).map(drop))?;
    }
    Ok(())
}

/// Adds the plugin that a summary names, and returns the summary's `plugin_data`.
fn note_plugin<'a>(summary: &Summary<'a>, plugins: &mut Plugins) -> Result<&'a [u8]> {
    let plugin_data = summary.metadata.map(|metadata| last(metadata, 1)).transpose()?.unwrap_or_default();
    let named = match summary.metadata {
        Some(metadata) if varint(metadata, 4)? == SCALAR_CLASS => b"scalars",
        _ => last(plugin_data, 1)?,
    };
    if !named.is_empty() && plugins.get(summary.tag).is_none_or(|known| **known != *named) {
        plugins.insert(summary.tag.into(), named.into());
    }
    Ok(plugin_data)
}

pub(crate) struct Decoder {
    kind: Kind,
    plugins: Plugins,
    pub earlier: Option<Earlier>,
    rows: Rows,
    /// These count the input bytes of this batch, and estimate the memory of the rows that its tensors gave.
    bytes_read: usize,
    bytes_made: usize,
    context: Context,
}

struct Rows {
    run: String,
    step: i64,
    wall_time: f64,
    /// A column that is not read has no builder.
    builders: Vec<Option<Builder>>,
    len: usize,
}

impl Rows {
    #[inline]
    fn push(&mut self, tag: &str, own: &[Cell]) {
        let common = [Cell::Text(&self.run), Cell::Int(self.step), Cell::Float(self.wall_time), Cell::Text(tag)];
        for (builder, &cell) in self.builders.iter_mut().zip(common.iter().chain(own)) {
            if let Some(builder) = builder {
                builder.push(cell);
            }
        }
        self.len += 1;
    }
}

impl Decoder {
    pub fn new(kind: Kind, run: String, projection: &[usize], context: Context) -> Self {
        let builders = schema(kind)
            .fields()
            .iter()
            .enumerate()
            .map(|(column, field)| projection.contains(&column).then(|| Builder::new(field.data_type())))
            .collect();
        Self {
            kind,
            plugins: Plugins::default(),
            earlier: None,
            rows: Rows { run, step: 0, wall_time: 0.0, builders, len: 0 },
            bytes_read: 0,
            bytes_made: 0,
            context,
        }
    }

    /// Returns the projected columns of the rows since the last call, and the count of those rows.
    pub fn finish(&mut self, projection: &[usize]) -> (Vec<ArrayRef>, usize) {
        let columns =
            projection.iter().filter_map(|&column| self.rows.builders[column].as_mut().map(Builder::finish)).collect();
        (self.bytes_read, self.bytes_made) = (0, 0);
        (columns, std::mem::take(&mut self.rows.len))
    }

    pub fn push(&mut self, event: &[u8]) -> Result<()> {
        (self.rows.step, self.rows.wall_time) = (0, 0.0);
        self.bytes_read += event.len();
        for field in fields(event) {
            match field? {
                (1, Value::Fixed64(bytes)) => self.rows.wall_time = f64::from_le_bytes(bytes),
                (2, Value::Varint(step)) => self.rows.step = step as i64,
                (1 | 2, _) => return Err(malformed()),
                _ => {}
            }
        }
        for summaries in each(event, 5) {
            for summary in each(summaries?, 1) {
                let summary = Summary::parse(summary?)?;
                self.push_summary(&summary)
                    .map_err(|error| error.about(format!("tag {:?}", String::from_utf8_lossy(summary.tag))))?;
            }
        }
        Ok(())
    }

    /// Calls `found` with the kind and the tag of each summary in an event, and decodes none.
    pub fn survey(&mut self, event: &[u8], mut found: impl FnMut(Kind, &[u8])) -> Result<()> {
        for summaries in each(event, 5) {
            for summary in each(summaries?, 1) {
                let summary = Summary::parse(summary?)?;
                match self.classify(&summary)? {
                    // A read gives each hyperparameter a row, with its name as the tag.
                    (Kind::Hparams, plugin_data) => {
                        for entry in each(session_start(plugin_data)?, 1) {
                            found(Kind::Hparams, last(entry?, 1)?);
                        }
                    }
                    (kind, _) => found(kind, summary.tag),
                }
            }
        }
        Ok(())
    }

    /// Returns the kind of a summary, and its `plugin_data`.
    #[inline]
    fn classify<'a>(&mut self, summary: &Summary<'a>) -> Result<(Kind, &'a [u8])> {
        let plugin_data = note_plugin(summary, &mut self.plugins)?;
        if let (Payload::Tensor(_) | Payload::None, Some(earlier)) = (&summary.payload, &self.earlier)
            && !self.plugins.contains_key(summary.tag)
        {
            self.plugins.insert(summary.tag.into(), earlier(summary.tag).unwrap_or_default());
        }
        let plugin = || self.plugins.get(summary.tag).map_or(&[][..], |plugin| plugin);
        let kind = match summary.payload {
            Payload::Simple(_) => Kind::Scalars,
            Payload::Image(_) => Kind::Images,
            Payload::Histogram(_) => Kind::Histograms,
            _ if plugin() == b"hparams" => Kind::Hparams,
            Payload::Tensor(_) => match plugin() {
                b"scalars" => Kind::Scalars,
                b"histograms" => Kind::Histograms,
                b"images" => Kind::Images,
                b"text" => Kind::Text,
                _ => Kind::Tensors,
            },
            Payload::Audio(_) | Payload::None => Kind::Tensors,
        };
        Ok((kind, plugin_data))
    }

    fn push_summary(&mut self, summary: &Summary) -> Result<()> {
        let (kind, plugin_data) = self.classify(summary)?;
        if kind != self.kind {
            return Ok(());
        }
        let plugin = || self.plugins.get(summary.tag).map_or(&[][..], |plugin| plugin);
        let (rows, tag) = (&mut self.rows, text(summary.tag)?);
        match (kind, &summary.payload) {
            (_, &Payload::Simple(value)) => rows.push(tag, &[Cell::Float(value.into())]),
            (_, Payload::Image(image)) => {
                rows.push(
                    tag,
                    &[
                        Cell::Int(0),
                        Cell::Int(varint(image, 2)?),
                        Cell::Int(varint(image, 1)?),
                        Cell::Bytes(last(image, 4)?),
                    ],
                );
            }
            (_, Payload::Histogram(histogram)) => push_histogram(rows, tag, histogram)?,
            (Kind::Hparams, _) => push_hparams(rows, session_start(plugin_data)?, &self.context)?,
            (Kind::Tensors, payload) => {
                let (plugin, value) = match payload {
                    Payload::Tensor(tensor) => (text(plugin())?, Cell::Bytes(tensor)),
                    Payload::Audio(audio) => ("audio", Cell::Bytes(audio)),
                    _ => (text(plugin())?, Cell::Null),
                };
                rows.push(tag, &[Cell::Text(plugin), Cell::Bytes(last(plugin_data, 2)?), value]);
            }
            (_, Payload::Tensor(tensor)) => {
                let tensor = tensor::parse(tensor, &self.context.limits)?;
                // Each string is a row, which repeats the run, the tag and the shape.
                let strings = if tensor.items.data_type().is_binary() { tensor.items.len() } else { 0 };
                let row_bytes = ROW_BYTES + rows.run.len() + tag.len() + size_of_val(&*tensor.shape);
                self.bytes_made = self
                    .bytes_made
                    .saturating_add(strings.saturating_mul(row_bytes))
                    .saturating_add(array_bytes(&tensor.items));
                self.context.limits.check_expansion(self.bytes_made, self.bytes_read, "a batch of tensors")?;
                push_tensor(rows, kind, tag, &tensor)?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Only the right edges are stored, and the last is the greatest float. As in TensorBoard, the empty buckets at both
/// ends are left out, and the others reach from the least value to the greatest.
fn push_histogram(rows: &mut Rows, tag: &str, histogram: &[u8]) -> Result<()> {
    let (edges, count) = (doubles(histogram, 6)?, doubles(histogram, 7)?);
    let statistics =
        (1..=5).map(|number| Ok(doubles(histogram, number)?.pop().unwrap_or(0.0))).collect::<Result<Vec<_>>>()?;
    let is_filled = |count: &f64| *count != 0.0;
    let (left, right, count) = match count.iter().position(is_filled).zip(count.iter().rposition(is_filled)) {
        Some((first, last)) => {
            let inner = edges.get(first..last).ok_or_else(malformed)?;
            ([&statistics[..1], inner].concat(), [inner, &statistics[1..2]].concat(), count[first..=last].to_vec())
        }
        None => Default::default(),
    };
    let cells = [&left, &right, &count]
        .map(|list| Cell::Floats(list))
        .into_iter()
        .chain(statistics.into_iter().map(Cell::Float));
    rows.push(tag, &cells.collect::<Vec<_>>());
    Ok(())
}

fn session_start(plugin_data: &[u8]) -> Result<&[u8]> {
    last(last(plugin_data, 2)?, 3)
}

fn push_hparams(rows: &mut Rows, session_start: &[u8], context: &Context) -> Result<()> {
    for entry in each(session_start, 1) {
        let (entry, mut cells) = (entry?, [Cell::Null; 3]);
        let name = text(last(entry, 1)?)?;
        let (value, mut json) = (last(entry, 2)?, None);
        for field in fields(value) {
            match field? {
                (2, Value::Fixed64(bytes)) => cells[0] = Cell::Float(f64::from_le_bytes(bytes)),
                (3, Value::Delimited(bytes)) => cells[1] = Cell::Text(text(bytes)?),
                (4, Value::Varint(flag)) => cells[2] = Cell::Flag(flag != 0),
                (5 | 6, _) => json = Some(to_json(value, context.limits.max_nesting)?.to_string()),
                _ => {}
            }
        }
        if let Some(json) = &json {
            cells[1] = Cell::Text(json);
        }
        rows.push(name, &cells);
    }
    Ok(())
}

/// Converts a `google.protobuf.Value` that nests at most `depth` deep.
fn to_json(value: &[u8], depth: usize) -> Result<serde_json::Value> {
    let inner = |value| to_json(value, depth.checked_sub(1).ok_or_else(malformed)?);
    let member = |entry| Ok((text(last(entry, 1)?)?.to_owned(), inner(last(entry, 2)?)?));
    Ok(match fields(value).last().transpose()? {
        Some((2, Value::Fixed64(bytes))) => f64::from_le_bytes(bytes).into(),
        Some((3, Value::Delimited(bytes))) => text(bytes)?.into(),
        Some((4, Value::Varint(flag))) => (flag != 0).into(),
        Some((5, Value::Delimited(dict))) => {
            serde_json::Value::Object(each(dict, 1).map(|entry| member(entry?)).collect::<Result<_>>()?)
        }
        Some((6, Value::Delimited(list))) => each(list, 1).map(|item| inner(item?)).collect::<Result<_>>()?,
        _ => serde_json::Value::Null,
    })
}

fn push_tensor(rows: &mut Rows, kind: Kind, tag: &str, Tensor { shape, items }: &Tensor) -> Result<()> {
    let mismatch = || {
        Error::schema(format!(
            "a tensor of {} in the shape {shape:?} is not what its plugin writes",
            crate::columns::dtype::name(items.data_type())
        ))
    };
    let floats = || match items.data_type() {
        number if number.is_numeric() || *number == DataType::Boolean => conform(items, &DataType::Float64),
        _ => Err(mismatch()),
    };
    let strings = || -> Result<&BinaryViewArray> { items.as_binary_view_opt().ok_or_else(mismatch) };
    match (kind, &shape[..]) {
        (Kind::Scalars, _) if items.len() == 1 => {
            rows.push(tag, &[Cell::Float(floats()?.as_primitive::<Float64Type>().value(0))])
        }
        (Kind::Histograms, [_, 3]) => {
            let buckets = floats()?;
            let columns = [0, 1, 2].map(|column| {
                buckets
                    .as_primitive::<Float64Type>()
                    .values()
                    .iter()
                    .skip(column)
                    .step_by(3)
                    .copied()
                    .collect::<Vec<_>>()
            });
            rows.push(tag, &[&columns.each_ref().map(|column| Cell::Floats(column))[..], &[Cell::Null; 5]].concat());
        }
        (Kind::Images, [_]) if items.len() >= 2 => {
            let strings = strings()?;
            let side = |index| text(strings.value(index))?.parse().map(Cell::Int).map_err(|_| mismatch());
            let (width, height) = (side(0)?, side(1)?);
            strings
                .bytes_iter()
                .skip(2)
                .zip(0..)
                .for_each(|(image, index)| rows.push(tag, &[Cell::Int(index), width, height, Cell::Bytes(image)]));
        }
        (Kind::Text, _) => {
            for (value, index) in strings()?.bytes_iter().zip(0..) {
                rows.push(tag, &[Cell::Int(index), Cell::Shape(shape), Cell::Text(text(value)?)]);
            }
        }
        _ => return Err(mismatch()),
    }
    Ok(())
}
