//! Fuzzes the decoder of any message, and the loader of descriptors.

use std::sync::LazyLock;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_select::concat::concat_batches;

use super::{framed, limits, records, validate};
use crate::base::context::Context;
use crate::formats::tfrecord::{Enums, ReadOptions, ReaderBuilder, Strings, TimeUnit, WriteOptions, WriterBuilder};
use crate::records::protobuf::options::MessageSource;

/// This has every kind of field, on numbers that take one byte.
const SCHEMA: &str = r#"
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    import "tensorflow/core/example/example.proto";
    enum E { A = 0; B = 1; }
    message Nothing {}
    message Inner { optional sint32 a = 1 [default = 3]; repeated double b = 2; optional M cycle = 3; repeated E c = 4; }
    message M {
      optional string a = 1 [default = "default"];
      repeated sint64 b = 2;
      optional Inner c = 3;
      repeated Inner d = 4;
      map<int32, Inner> e = 5;
      map<string, bytes> f = 6;
      repeated group G = 7 { optional fixed32 a = 1; repeated string b = 2; }
      oneof choice { bool h = 8; Inner i = 9; Nothing j = 10; E k = 11; }
      optional google.protobuf.Timestamp l = 12;
      repeated google.protobuf.FloatValue m = 13;
      repeated tensorflow.Example n = 14;
      optional Nothing o = 15;
    }
"#;

/// Loads the message `M` from the content of a file.
fn load(file_name: &str, content: &[u8]) -> Option<MessageSource> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join(file_name);
    std::fs::write(&path, content).expect("a temporary file");
    let options = ReadOptions::new().with_message("M").with_descriptor(path);
    options.payload.source.embedded(&Context::default()).ok()
}

fn read(options: &ReadOptions, file: &[u8], batch_bytes: usize) -> Option<RecordBatch> {
    let builder = ReaderBuilder::new().with_options(options.clone()).with_limits(limits());
    let reader = builder.with_batch_bytes(batch_bytes).with_warning_handler(|_| {}).build(file).ok()?;
    let schema = reader.schema();
    let batches = reader.collect::<Result<Vec<_>, _>>().ok()?;
    batches.iter().flat_map(RecordBatch::columns).for_each(|column| validate(column));
    Some(concat_batches(&schema, &batches).expect("one schema"))
}

fn write(source: &MessageSource, batch: &RecordBatch) -> Option<Vec<u8>> {
    let mut options = WriteOptions::new();
    options.payload.source = source.clone();
    let builder = WriterBuilder::new().with_options(options).with_warning_handler(|_| {});
    let mut writer = builder.build(Vec::new(), batch.schema()).ok()?;
    writer.write(batch).ok()?;
    writer.finish().ok()
}

/// Each record must give the same row whatever its neighbours are, and again after it is written back.
fn check(source: &MessageSource, choice: u8, input: &[u8]) {
    let mut options = ReadOptions::new().with_defaults(choice & 1 != 0);
    options.payload.source = source.clone();
    if choice & 2 != 0 {
        options = options.with_enums(Enums::Numbers).with_strings(Strings::Never).with_time_unit(TimeUnit::Ms);
    }
    let file = framed(records(input));
    let Some(all) = read(&options, &file, 1 << 20) else { return };
    assert_eq!(all.num_rows(), records(input).count());
    if let Some(one_by_one) = read(&options, &file, 1) {
        assert_eq!(one_by_one, all);
    }
    // The types of Examples depend on the sample, which writing may have changed.
    if let Some(again) = write(source, &all).and_then(|file| read(&options, &file, 1 << 20))
        && again.schema() == all.schema()
    {
        assert_eq!(again, all);
    }
}

/// Fuzzes the records of one message.
pub fn protobuf(input: &[u8]) {
    static SOURCE: LazyLock<MessageSource> =
        LazyLock::new(|| load("m.proto", SCHEMA.as_bytes()).expect("a valid schema"));
    if let [choice, rest @ ..] = input {
        check(&SOURCE, *choice, rest);
    }
}

/// Fuzzes a `.proto` file or a descriptor set, and reads a few records with any message that it gives.
pub fn descriptor(input: &[u8]) {
    if let [choice, content @ ..] = input
        && let Some(source) = load(if choice & 4 == 0 { "m.proto" } else { "m.pb" }, content)
    {
        check(&source, *choice, b"\x08\x01\x12\x02\x08\x01\xfe\x0a\x02\x10\x01\x1b\x08\x01\x1c\x2a\x00\xfe");
    }
}
