//! The Example decoder against prost, on every spelling that protobuf allows.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use proptest::collection::vec;
use proptest::prelude::*;
use prost::Message;
use prost::encoding::encode_varint;
use shardframe::tfrecord::{Lists, ReadOptions, ReaderBuilder, RecordType, Strings};

use crate::proto::*;

type Bytes = Vec<u8>;

fn varint(value: u64) -> Bytes {
    let mut bytes = Vec::new();
    encode_varint(value, &mut bytes);
    bytes
}

fn delimited(number: u8, body: &[u8]) -> Bytes {
    [&[number << 3 | 2][..], &varint(body.len() as u64), body].concat()
}

/// A message of `usual` fields or, if `is_odd`, of any few with unknown ones among them.
fn message(field: BoxedStrategy<Bytes>, usual: std::ops::Range<usize>, is_odd: bool) -> BoxedStrategy<Bytes> {
    let unknown = prop::sample::select(vec![vec![0x48, 1], vec![0x4b, 0x08, 1, 0x4c], delimited(9, b"x")]);
    match is_odd {
        true => vec(prop_oneof![6 => field, 1 => unknown], 0..4).prop_map(|fields| fields.concat()).boxed(),
        false => vec(field, usual).prop_map(|fields| fields.concat()).boxed(),
    }
}

fn feature(kind: u8, is_odd: bool) -> BoxedStrategy<Bytes> {
    let int = (any::<u64>(), 0..64_u32).prop_map(|(bits, shift)| varint(bits >> shift));
    let float = (-1e6_f32..1e6).prop_map(|float| float.to_le_bytes().to_vec());
    let numbers = |value: BoxedStrategy<Bytes>, tag: u8| {
        let packed = prop_oneof![vec(value.clone(), 0..2), vec(value.clone(), 0..40)];
        let packed = packed.prop_map(|values| delimited(1, &values.concat()));
        let single = value.prop_map(move |value| [&[tag][..], &value].concat());
        message(if is_odd { prop_oneof![packed, single].boxed() } else { packed.boxed() }, 1..2, is_odd)
    };
    let bytes = prop_oneof![8 => vec(any::<u8>(), 0..20), 1 => vec(any::<u8>(), 120..600)];
    let list = match kind {
        1 => message(bytes.prop_map(|value| delimited(1, &value)).boxed(), 0..3, is_odd),
        2 => numbers(float.boxed(), 0x0d),
        _ => numbers(int.boxed(), 0x08),
    };
    // A later kind replaces an earlier one.
    let replaced = if is_odd {
        prop_oneof![Just(vec![]), Just(delimited(kind % 3 + 1, b""))].boxed()
    } else {
        Just(vec![]).boxed()
    };
    message(
        (replaced, list).prop_map(move |(replaced, list)| [replaced, delimited(kind, &list)].concat()).boxed(),
        0..2,
        is_odd,
    )
}

fn record(is_odd: bool) -> impl Strategy<Value = Bytes> {
    let section = |number: u8, names: [&'static str; 3]| {
        let entries = (1..).zip(names).map(|(kind, name)| {
            let value = match number {
                1 => feature(kind, is_odd),
                _ => message(feature(kind, is_odd).prop_map(|step| delimited(1, &step)).boxed(), 0..4, is_odd),
            };
            let values = message(value.prop_map(|value| delimited(2, &value)).boxed(), 1..2, is_odd);
            (values, any::<bool>()).prop_map(move |(values, swap)| {
                let key = delimited(1, name.as_bytes());
                delimited(1, &if swap && is_odd { [values, key] } else { [key, values] }.concat())
            })
        });
        let entries = message(prop::strategy::Union::new(entries).boxed(), 0..4, is_odd);
        message(entries.prop_map(move |entries| delimited(number, &entries)).boxed(), 1..2, is_odd)
    };
    (section(1, ["b", "a name of more than sixteen bytes", "i"]), section(2, ["bs", "fs", "is"]))
        .prop_map(|(context, feature_lists)| [context, feature_lists].concat())
}

fn cell(column: &dyn Array, row: usize) -> Feature {
    let values = column.as_list_opt::<i64>().filter(|lists| lists.is_valid(row)).map(|lists| lists.value(row));
    let kind = values.map(|values| match values.data_type() {
        DataType::Int64 => Kind::Int64(Int64List { value: values.as_primitive::<Int64Type>().values().to_vec() }),
        DataType::Float32 => Kind::Float(FloatList { value: values.as_primitive::<Float32Type>().values().to_vec() }),
        _ => Kind::Bytes(BytesList {
            value: values.as_binary_view().iter().map(|value| value.unwrap().to_vec()).collect(),
        }),
    });
    Feature { kind }
}

fn row_as_message(batch: &RecordBatch, row: usize) -> (Features, FeatureLists) {
    let (mut context, mut lists) = (Features::default(), FeatureLists::default());
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        if field.name().len() != 2 {
            context.feature.insert(field.name().clone(), cell(column, row));
        } else if column.is_valid(row) {
            let steps = column.as_list::<i64>().value(row);
            let feature = (0..steps.len()).map(|step| cell(&steps, step)).collect();
            lists.feature_list.insert(field.name().clone(), FeatureList { feature });
        }
    }
    context.feature.retain(|_, feature| feature.kind.is_some());
    (context, lists)
}

fn read(records: &[Bytes], options: ReadOptions) -> shardframe::Result<Vec<RecordBatch>> {
    let data = framed(records);
    Ok(ReaderBuilder::new().with_options(options).build(data.as_slice())?.collect::<Result<_, _>>()?)
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn values_equal_those_of_prost(records in vec(prop_oneof![record(false), record(true)], 1..8)) {
        let options = ReadOptions::new()
            .with_record_type(RecordType::SequenceExample)
            .with_lists(Lists::Always)
            .with_strings(Strings::Never);
        let batches = read(&records, options).unwrap();
        let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|row| row_as_message(batch, row)));
        let expected = records.iter().map(|record| {
            let message = SequenceExample::decode(record.as_slice()).unwrap();
            let mut context = message.context.unwrap_or_default();
            context.feature.retain(|_, feature| feature.kind.is_some());
            (context, message.feature_lists.unwrap_or_default())
        });
        prop_assert_eq!(rows.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }

    #[test]
    fn a_damaged_payload_never_panics_or_loses_a_row(
        mut records in vec(record(false), 2..5),
        at in any::<prop::sample::Index>(),
        byte in any::<u8>(),
        sample in 1..5_usize,
    ) {
        *at.get_mut(records.last_mut().unwrap()) = byte;
        if let Ok(batches) = read(&records, ReadOptions::new().with_infer_schema_length(Some(sample))) {
            prop_assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), records.len());
        }
    }
}
