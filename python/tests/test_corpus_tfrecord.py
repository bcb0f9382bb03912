"""Files from public repositories, against TensorFlow's reader and Google's protobuf."""

import math

import pytest
from conftest import corpus_files
from messages import as_row, assert_same, compile_text
from records import parse, unframe

import shardframe as sf

EXAMPLES = corpus_files("example", "sequence_example")
OTHERS = corpus_files("other_proto", "events")


def tensorflow_records(tf, path, entry):
    codec = {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}[entry["compression"]]
    return list(tf.data.TFRecordDataset(str(path), codec).as_numpy_iterator())


def comparable(value):
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if isinstance(value, str):
        return value.encode()
    return "nan" if isinstance(value, float) and math.isnan(value) else value


@pytest.mark.parametrize(("path", "entry"), EXAMPLES + OTHERS)
def test_records_equal_tensorflows(tf, path, entry):
    assert sf.read_tfrecord(path, record_type="raw")["record"].to_list() == tensorflow_records(tf, path, entry)


@pytest.mark.parametrize(("path", "entry"), OTHERS)
def test_custom_protobufs_come_back_raw(path, entry):
    frame = sf.read_tfrecord(path)
    assert (frame.columns, frame.height) == (["record"], int(entry["records_or_shape"]))


@pytest.mark.parametrize("lists", ["always", "auto"])
@pytest.mark.parametrize(("path", "entry"), EXAMPLES)
def test_values_equal_protobufs(tf, path, entry, lists):
    parsed = [parse(record) for record in tensorflow_records(tf, path, entry)]
    expected = {}
    context_names = sorted({name for context, _ in parsed for name in context})

    def unwrapped(features, everywhere):
        is_scalar = lists == "auto" and all(len(values or []) <= 1 for values in everywhere)
        return [values[0] if values else None for values in features] if is_scalar else features

    for name in context_names:
        column = [context.get(name) for context, _ in parsed]
        expected[name] = unwrapped(column, column)
    for name in sorted({name for _, steps in parsed for name in steps}):
        column = [steps.get(name) for _, steps in parsed]
        everywhere = [step for row in column for step in row or []]
        suffix = "_sequence" * (name in context_names)
        expected[name + suffix] = [row and unwrapped(row, everywhere) for row in column]

    frame = sf.scan_tfrecord(path, lists=lists).collect()
    assert frame.columns == list(expected)
    for name, column in expected.items():
        assert comparable(frame[name].to_list()) == comparable(column), name


# These give the wire layout of the fields that the files have, by the folder of each file.
LAYOUTS = {
    "tensorflow__lingvo/en_fr.tfrecord": """
        message Sentence { string text = 1; string language = 2; }
        message M { Sentence source = 1; Sentence target = 2; }
    """,
    "tensorflow__model-card-toolkit/metrics": """
        import "google/protobuf/wrappers.proto";
        message Slice { string column = 1; oneof kind { bytes text = 2; float real = 3; int64 integer = 4; } }
        message Key { repeated Slice slices = 1; }
        message Metric { google.protobuf.DoubleValue value = 1; }
        message M { Key key = 1; map<string, Metric> metrics = 2; }
    """,
    "magenta__magenta/bach-one_phrase-note_sequence.tfrecord": """
        message Signature { double time = 1; int32 first = 2; int32 second = 3; }
        message Tempo { double time = 1; double qpm = 2; }
        message Note { int32 pitch = 1; int32 velocity = 2; double start = 3; double end = 4; int32 part = 10; }
        message M {
          string id = 1; string file = 2; string collection = 3; int32 ticks = 4; repeated Signature meters = 5;
          repeated Signature keys = 6; repeated Tempo tempos = 7; repeated Note notes = 8; double total = 9;
        }
    """,
}


@pytest.mark.parametrize(("path", "entry"), corpus_files("other_proto"))
def test_custom_messages_equal_protobufs(tmp_path, path, entry):
    if "elwc" in path.name:
        cls = compile_text(tmp_path, "message M { repeated bytes examples = 1; optional bytes context = 2; }", "M")
        frame = sf.read_tfrecord(path, message="ExampleListWithContext", lists="always")
        for (examples, context), record in zip(frame.rows(), unframe(path.read_bytes()), strict=True):
            theirs = cls.FromString(record)
            for ours, example in zip([*examples, context or {}], [*theirs.examples, theirs.context], strict=True):
                present = {name: comparable(values) for name, values in ours.items() if values is not None}
                assert present == parse(example)[0]
    elif layout := LAYOUTS.get(f"{path.parent.name}/{path.name}"):
        cls = compile_text(tmp_path, f'syntax = "proto3"; {layout}', "M")
        expected = [as_row(cls.FromString(record)) for record in unframe(path.read_bytes())]
        found = sf.read_tfrecord(path, message="M", descriptor=tmp_path / "m.proto", extra_columns="ignore")
        assert_same(found.to_dicts(), expected)
    else:
        assert sf.inspect(path).outline == []
