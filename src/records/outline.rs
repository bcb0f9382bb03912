//! Outlines a protobuf message without its descriptor, from the field numbers and wire types of a few records.

use std::collections::BTreeMap;

use super::block::{BlockLimits, RecordBlock};
use super::container::{Container, in_order};
use crate::base::wire::{self, Value};
use crate::columns::text::is_text;
use crate::interface::report::FieldOutline;
use crate::interface::request::PlanRequest;
use crate::io::input::Pass;

const SAMPLED_RECORDS: u64 = 1_000;
const SAMPLED_SHARDS: usize = 16;
const MAX_DEPTH: usize = 4;
const MAX_FIELDS: usize = 200;
const SHOWN_CHARACTERS: usize = 40;

/// Returns the first block of records. A fault is left for the full pass to report.
pub(super) fn sample(container: &dyn Container, request: &PlanRequest) -> Option<RecordBlock> {
    let (limits, context) = (BlockLimits::first(Some(SAMPLED_RECORDS)), request.context.with_warning_handler(|_| {}));
    request.inputs.iter().filter(|input| input.size() != Some(0)).take(SAMPLED_SHARDS).find_map(|input| {
        let block = in_order(container.blocks(input, Pass::Peek, limits.clone(), &context).ok()?).next()?.ok()?;
        (block.len() > 0).then_some(block)
    })
}

/// Lists the fields depth first. The list is empty unless every record is a well-formed message.
pub(super) fn describe(block: &RecordBlock) -> Vec<FieldOutline> {
    let mut outline = Vec::new();
    if let Some(fields) = gather((0..block.len()).map(|index| block.record(index))) {
        add_fields(fields, "", 1, &mut outline);
    }
    outline
}

/// The values of each field, by its number and the name of its wire type.
type Fields<'a> = BTreeMap<(u32, &'static str), Occurrences<'a>>;

#[derive(Default)]
struct Occurrences<'a> {
    values: Vec<Value<'a>>,
    last_message: Option<usize>,
    is_repeated: bool,
}

fn gather<'a>(messages: impl Iterator<Item = &'a [u8]>) -> Option<Fields<'a>> {
    let mut fields = Fields::new();
    for (position, message) in messages.enumerate() {
        for field in wire::fields(message, MAX_DEPTH) {
            let (number, value) = field?;
            let wire_type = match value {
                Value::Varint(_) => "varint",
                Value::Fixed64(_) => "fixed64",
                Value::Delimited(_) => "delimited",
                Value::Group => "group",
                Value::Fixed32(_) => "fixed32",
            };
            let found = fields.entry((number, wire_type)).or_default();
            found.is_repeated |= found.last_message.replace(position) == Some(position);
            found.values.push(value);
        }
        // Bytes that only happen to parse have another set of numbers each time.
        if fields.len() > MAX_FIELDS {
            return None;
        }
    }
    Some(fields)
}

fn add_fields(fields: Fields, parent: &str, depth: usize, outline: &mut Vec<FieldOutline>) {
    for ((number, wire_type), Occurrences { values, is_repeated, .. }) in fields {
        let bodies =
            || values.iter().filter_map(|value| if let Value::Delimited(body) = value { Some(*body) } else { None });
        let longest = bodies().max_by_key(|body| body.len()).unwrap_or_default();
        let is_all_text = bodies().all(is_text);
        let inner = if is_all_text { None } else { gather(bodies()) };
        let sample = match values[0] {
            Value::Varint(value) => (value as i64).to_string(),
            Value::Fixed64(bytes) => format!("{:?} as double", f64::from_le_bytes(bytes)),
            Value::Fixed32(bytes) => format!("{:?} as float", f32::from_le_bytes(bytes)),
            Value::Group => "a message".into(),
            Value::Delimited(_) if inner.is_some() => "a message".into(),
            Value::Delimited(_) if is_all_text => {
                format!("{:?}", String::from_iter(String::from_utf8_lossy(longest).chars().take(SHOWN_CHARACTERS)))
            }
            Value::Delimited(_) => format!("up to {} bytes", longest.len()),
        };
        let path = format!("{parent}{number}");
        outline.push(FieldOutline { path: path.clone(), wire_type: wire_type.into(), is_repeated, sample });
        if let Some(inner) = inner
            && depth < MAX_DEPTH
            && outline.len() < MAX_FIELDS
        {
            add_fields(inner, &format!("{path}."), depth + 1, outline);
        }
    }
}
