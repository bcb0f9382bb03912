"""Files from public repositories, against TensorFlow's reader and Google's protobuf."""

import math

import pytest
from conftest import corpus_files
from records import parse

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
