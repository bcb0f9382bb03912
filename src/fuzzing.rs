//! The functions that the targets in `fuzz/` run. Each takes any bytes, and panics only on a fault of ours.

mod array_record;
mod protobuf;

use std::io::Cursor;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Field, Schema};

use crate::base::context::Context;
use crate::base::limits::Limits;
use crate::columns::dtype;
use crate::formats::events::{self, Kind};
use crate::formats::tfrecord::frame::{FOOTER, FrameDecoder, HEADER, put_frame};
use crate::formats::tfrecord::ranges::FileRanges;
use crate::formats::tfrecord::stream::{StreamBlocks, UncheckedBlock};
use crate::formats::tfrecord::walker::Step;
use crate::formats::tfrecord::{self, Compression, Lists, ReadOptions, RecordType, Strings, salvage};
use crate::formats::{npy, npz};
use crate::io::input::RandomAccess;
use crate::records::block::BlockLimits;

pub use array_record::array_record;
pub use protobuf::{descriptor, protobuf};

/// This byte separates the records of an input.
const SEPARATOR: u8 = 0xfe;
const TYPES: [&str; 8] =
    ["UInt8", "Float16", "Boolean", "String", "List(Float64)", "Array(Int16, 2)", "List(List(Binary))", "Date"];

/// Returns limits so low that the fuzzer's own bound on memory catches what escapes them.
fn limits() -> Limits {
    Limits::default().with_max_record_bytes(1 << 20).with_max_expansion_bytes(1 << 20).with_max_features(1000)
}

fn framed<'a>(records: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut file = Vec::new();
    records.into_iter().for_each(|record| put_frame(&mut file, record.len(), &mut |out| out.extend(record)));
    file
}

fn records(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|&byte| byte == SEPARATOR)
}

/// Checks only the first batches, because a header can declare any number of rows that take no bytes.
fn drain(batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>) -> Option<Vec<RecordBatch>> {
    let check = |batch: &RecordBatch| batch.columns().iter().for_each(|column| validate(column));
    batches.take(8).map(|batch| batch.inspect(check).ok()).collect()
}

fn validate(array: &dyn arrow_array::Array) {
    array.to_data().validate_full().expect("an array is valid");
}

/// Returns the records before the first fault, and whether there was a fault.
fn intact(blocks: impl Iterator<Item = UncheckedBlock>) -> (Vec<Vec<u8>>, bool) {
    let mut found = Vec::new();
    for block in blocks {
        let all = (0..block.len()).try_for_each(|index| block.record(index).map(|record| found.push(record.to_vec())));
        if all.is_err() || block.error.is_some() {
            return (found, true);
        }
    }
    (found, false)
}

fn salvaged(file: &[u8], compression: Compression) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    if let Ok(mut walker) = salvage::walk(file, compression, FrameDecoder::new(true, &limits(), None)) {
        while let Ok(Some(step)) = walker.next() {
            if let Step::Frame(frame, _) = step {
                found.push(frame[HEADER..frame.len() - FOOTER].to_vec());
            }
        }
    }
    found
}

/// Fuzzes frames and codecs. Blocks must agree with a stream, and one changed byte must be noticed and cost one record.
pub fn framing(input: &[u8]) {
    let [block, position, change, ref file @ ..] = *input else { return };
    let (frames, mut sizes) =
        (FrameDecoder::new(block & 1 == 1, &limits(), None), BlockLimits::new(usize::from(block) + 1, None));
    // Frames that are thought to be large are located first.
    sizes.largest_record = usize::from(block & 2) << 20;
    let blocks = FileRanges::new(RandomAccess::memory(file.to_vec().into()), frames.clone(), sizes.clone(), 8);
    let streamed = intact(StreamBlocks::new(file, frames, sizes.clone()));
    assert_eq!(intact(blocks.filter_map(|block| block().expect("memory can be read"))), streamed);
    if let Ok(reader) = tfrecord::ReaderBuilder::new().with_limits(limits()).build(file) {
        drain(reader);
    }
    salvaged(file, Compression::Auto);

    let mut expected: Vec<_> = records(file).collect();
    let mut damaged = framed(expected.iter().copied());
    let position = usize::from(position) % damaged.len();
    damaged[position] ^= change.max(1);
    let (before, has_fault) = intact(StreamBlocks::new(&*damaged, FrameDecoder::new(true, &limits(), None), sizes));
    assert!(has_fault && before == expected[..before.len()]);
    expected.remove(before.len());
    assert_eq!(salvaged(&damaged, Compression::None), expected);
}

/// Fuzzes Examples. Each record must give a row, and the same one whatever its neighbours are.
pub fn example(input: &[u8]) {
    let [choice, ref rest @ ..] = *input else { return };
    let file = framed(records(rest));
    let read = |options: ReadOptions, batch_bytes: usize| {
        let builder = tfrecord::ReaderBuilder::new().with_options(options).with_limits(limits());
        let reader = builder.with_batch_bytes(batch_bytes).with_warning_handler(|_| {}).build(&*file).ok()?;
        let batches = reader.collect::<Result<Vec<_>, _>>().ok()?;
        let all = arrow_select::concat::concat_batches(batches[0].schema_ref(), &batches).expect("one schema");
        all.columns().iter().for_each(|column| validate(column));
        assert_eq!(all.num_rows(), records(rest).count());
        Some(all)
    };
    let named = ReadOptions::new().with_record_type(RecordType::SequenceExample);
    let options = match choice % 4 {
        0 => ReadOptions::new(),
        1 => ReadOptions::new().with_infer_schema_length(Some(1)),
        2 => named.with_lists(Lists::Always).with_strings(Strings::Never),
        _ => {
            let data_type = dtype::parse(TYPES[usize::from(choice / 4) % TYPES.len()]).expect("a known type");
            named.with_schema(Schema::new(vec![Field::new("a", data_type, true)]))
        }
    };
    assert_eq!(read(options.clone(), 1 << 20), read(options, 1));
}

/// Fuzzes a TensorProto, whose items must fill its shape.
pub fn tensor(input: &[u8]) {
    if let Ok(tensor) = crate::numpy::serialized::tensor::parse(input, &limits()) {
        validate(&tensor.items);
        assert_eq!(tensor.shape.iter().fold(1, |items: usize, &axis| items.saturating_mul(axis)), tensor.items.len());
    }
}

/// Fuzzes events of each kind. All columns must have the same length.
pub fn event(input: &[u8]) {
    let [choice, ref rest @ ..] = *input else { return };
    let kinds = [Kind::Scalars, Kind::Histograms, Kind::Images, Kind::Text, Kind::Hparams, Kind::Tensors];
    let kind = kinds[usize::from(choice) % kinds.len()];
    let projection = Vec::from_iter(0..events::columns::schema(kind).fields().len());
    let context = Context::default().with_settings(|settings| settings.limits = limits()).with_warning_handler(|_| {});
    let mut decoder = events::decoder::Decoder::new(kind, ".".into(), &projection, context);
    events::messages::is_first_event(rest);
    if records(rest).try_for_each(|event| decoder.push(event)).is_ok() {
        let (columns, rows) = decoder.finish(&projection);
        columns.iter().for_each(|column| validate(column));
        assert!(columns.iter().all(|column| column.len() == rows));
    }
}

/// Fuzzes an npy file. A header that is accepted must read the same after it is written again.
pub fn npy(input: &[u8]) {
    let [choice, ref file @ ..] = *input else { return };
    if let Ok(header) = npy::Header::read_with_limits(file, &limits()) {
        let again = npy::Header::read_with_limits(&*header.to_bytes(), &limits()).expect("our own header");
        assert_eq!((again.dtype(), again.shape()), (header.dtype(), header.shape()));
    }
    let options = npy::ReadOptions::new().with_row_per_file(choice & 1 != 0).with_split_columns(choice & 2 != 0);
    let builder = npy::ReaderBuilder::new().with_options(options).with_limits(limits()).with_batch_bytes(1 << 16);
    if let Ok(reader) = builder.with_warning_handler(|_| {}).build(file) {
        drain(reader);
    }
}

/// Fuzzes a pickle, both as a table and as the data of an object array.
pub fn pickle(input: &[u8]) {
    if let Ok((batch, _)) = crate::formats::pickle::table::read(input, &limits()) {
        drain([Ok(batch)].into_iter());
    }
    let header = b"{'descr':'|O','fortran_order':False,'shape':(2,)}\n";
    npy(&[b"\0\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header, input].concat());
}

/// Fuzzes an npz archive, both as a table and member by member.
pub fn npz(input: &[u8]) {
    let builder = npz::ReaderBuilder::new().with_limits(limits()).with_batch_bytes(1 << 16);
    if let Ok(reader) = builder.with_warning_handler(|_| {}).build(Cursor::new(input.to_vec())) {
        drain(reader);
    }
    if let Ok(archive) = npz::Archive::new(Cursor::new(input.to_vec())) {
        archive.names().for_each(|name| drop(archive.read(name)));
    }
}

/// Replays the inputs with which the fuzzer reached new code, one on each line, and every prefix of them.
#[test]
fn kept_inputs() -> std::io::Result<()> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let targets: [fn(&[u8]); 7] = [framing, example, tensor, event, npy, pickle, npz];
    for (name, target) in ["framing", "example", "tensor", "event", "npy", "pickle", "npz"].into_iter().zip(targets) {
        let lines = std::fs::read_to_string(format!("{}/tests/data/fuzz/{name}.base64", env!("CARGO_MANIFEST_DIR")))?;
        assert!(!lines.is_empty());
        for line in lines.lines() {
            let input = BASE64_STANDARD.decode(line).map_err(std::io::Error::other)?;
            (0..=input.len()).for_each(|len| target(&input[..len]));
        }
    }
    Ok(())
}
