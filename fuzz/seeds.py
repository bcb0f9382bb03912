"""Writes small valid inputs to `fuzz/corpus`, with NumPy, SciPy and TensorFlow, for the fuzzer to start from."""

import base64
import bz2
import datetime
import gzip
import io
import pickle
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import scipy.sparse
import tensorflow as tf
import zstandard
from array_record.python.array_record_module import ArrayRecordWriter
from google.protobuf import descriptor_pb2
from tensorboard.plugins.hparams import summary_v2 as hparams

SEPARATOR = b"\xfe"
OBJECTS = [["a", None], [b"a", b""], [1, 2.5], [np.arange(2), np.arange(3)], [{"a": [1]}, {"b": np.float32(2)}]]
DTYPES = ["?", ">i2", "u8", "f2", "c8", "U2", "S3", "M8[D]", "m8[ps]", "V2", "g", [("a", "i1", (2,)), ("b", "U1,f4")]]


def saved(save: Callable[..., None], *arrays: object, **members: object) -> bytes:
    file = io.BytesIO()
    save(file, *arrays, **members)
    return file.getvalue()


def objects(items: list[object]) -> np.ndarray:
    return np.fromiter(items, object, len(items))


def framing() -> Iterator[bytes]:
    with tempfile.NamedTemporaryFile() as file:
        with tf.io.TFRecordWriter(file.name) as writer:
            for record in [b"first", b"", bytes(40)]:
                writer.write(record)
        plain = file.read()
    for compress in [bytes, gzip.compress, zlib.compress, bz2.compress, zstandard.compress]:
        yield b"\x09\x00\x01" + compress(plain)


def array_record() -> Iterator[bytes]:
    def chunks(records: list[bytes], options: str) -> Iterator[tuple[bytes, bytes]]:
        """Yields the first two chunks of a file, each as it is stored and as the fuzz function takes it."""
        with tempfile.NamedTemporaryFile() as file:
            writer = ArrayRecordWriter(file.name, f"group_size:{len(records)},{options}")
            for record in records:
                writer.write(record)
            writer.close()
            rest = Path(file.name).read_bytes()[64:]
        for _ in range(2):
            end = 40 + int.from_bytes(rest[8:16], "little")
            yield rest[:end], rest[24:26] + rest[32:34] + rest[40:end]
            rest = rest[end:]

    # These have varints of both kinds, both fixed widths, bytes, nested messages, a group, and no message at all.
    records = [
        b"\x08\x01\x10\xac\x02\x1d1234\x2112345678",
        b"\x0a\x07\x0a\x02\x08\x05\x12\x01\xff",
        b"\x0b\x08\x01\x0c",
    ]
    records = [*records, b"", b"no message", *records]
    for codec in ["uncompressed", "zstd", "snappy", "brotli"]:
        for transpose in ["false", "true"]:
            (stored, fuzzed), _ = chunks(records, f"{codec},transpose:{transpose}")
            yield from [b"\x00" + fuzzed, b"\x01" + fuzzed, b"\x03\0\0\0\0" + stored * 2]
    _, (_, footer) = chunks([b"abc"], "uncompressed")
    yield b"\x02" + footer


def example() -> Iterator[bytes]:
    kinds = [{"int64_list": {"value": v}} for v in [[1], [-1, 300] * 9]] + [{"float_list": {"value": [0.5]}}, {}]
    wide = tf.train.Example(features={"feature": {name: kinds[0] for name in "abcd"} | {"e": kinds[2]}})
    yield b"\0" + SEPARATOR.join([wide.SerializeToString()] * 3)
    for feature in [*kinds, {"bytes_list": {"value": [b"text"]}}, {"bytes_list": {"value": [b"x" * 20, b"\0"]}}]:
        context, steps = {"feature": {"a": feature, "b" * 17: kinds[0]}}, {"a": {"feature": [feature] * 2}}
        messages = [tf.train.SequenceExample(context=context, feature_lists={"feature_list": steps})]
        for message in [*messages, tf.train.Example(features=context)]:
            for choice in range(4):
                yield bytes([choice]) + SEPARATOR.join([message.SerializeToString()] * 2)


def protobuf() -> Iterator[bytes]:
    bodies = [b"", b"\x08\x01", b"\x08\x01\x12\x02\x08\x02", b"\x0a\x01a\x12\x01b", b"\x0d\0\0\x80\x3f"]
    bodies.append(tf.train.Example(features={"feature": {"a": {"int64_list": {"value": [1]}}}}).SerializeToString())
    yield b"\0\x3b\x0d\0\0\0\0\x3c\x40\x01\x58\x01"
    for number in range(1, 16):
        yield from (bytes([0, number << 3 | 2, len(body)]) + body for body in bodies)


def descriptor() -> Iterator[bytes]:
    old = b"""package p; import "google/protobuf/duration.proto"; enum E { option allow_alias = true; A = 0; B = 0; }
        message M { required sint32 a = 1 [default = -1]; map<string, M> b = 2;
        repeated group G = 3 { optional E e = 1; }
        oneof o { bytes c = 4 [default = "\\0"]; google.protobuf.Duration d = 5; } extensions 9 to max; reserved 7; }
        extend M { repeated double x = 9 [packed = true]; } /* a comment */ service S { rpc F (M) returns (M); }"""
    new = b'syntax = "proto3"; message M { message N {} optional float a = 1; repeated N b = 2; N c = 5; }'
    yield from (b"\0" + text for text in [old, new])
    for module in [tf.train.Feature, tf.compat.v1.HistogramProto]:
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.file.serialized_pb)
        file.message_type[-1].name = "M"
        yield b"\x04" + descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()


def tensor() -> Iterator[bytes]:
    for dtype in [tf.bool, tf.int8, tf.uint64, tf.half, tf.bfloat16, tf.float64, tf.complex64, tf.string]:
        values = tf.zeros((2, 3), dtype)
        yield tf.io.serialize_tensor(values).numpy()
        yield tf.make_tensor_proto(values.numpy()[0, 0], dtype, (2, 3)).SerializeToString()


def event() -> Iterator[bytes]:
    values = [{"simple_value": 1}, {"histo": {"bucket": [1], "bucket_limit": [2]}}, {"image": {"height": 1}}]
    tensors = {"scalars": 1.0, "histograms": np.ones((2, 3)), "images": ["1", "1", "png"], "text": [["a"]], "x": [1]}
    for name, items in tensors.items():
        values.append({"metadata": {"plugin_data": {"plugin_name": name}}, "tensor": tf.make_tensor_proto(items)})
    summaries = [{"value": [{"tag": "t", **value}]} for value in values]
    for summary in [*summaries, hparams.hparams_pb({"a": 1, "b": "c", "d": True}).SerializeToString()]:
        parsed = tf.compat.v1.Summary.FromString(summary) if isinstance(summary, bytes) else summary
        for choice in range(6):
            yield bytes([choice]) + tf.compat.v1.Event(step=1, wall_time=2, summary=parsed).SerializeToString()


def arrays() -> Iterator[np.ndarray]:
    yield from (np.zeros(shape, dtype, order) for dtype in DTYPES for shape, order in [((), "C"), ((2, 2), "F")])
    yield from map(objects, OBJECTS)


def npy() -> Iterator[bytes]:
    return (b"\0" + saved(np.save, array) for array in arrays())


def pickled() -> Iterator[bytes]:
    tables = [{"a": items} for items in OBJECTS] + [[{"a": datetime.date.min}], {"a": np.zeros(2, "U1,f4")}]
    for value in [*tables, *map(objects, OBJECTS)]:
        yield from (pickle.dumps(value, protocol) for protocol in [0, 2, 5])
    yield base64.b64encode(pickle.dumps(tables[0]))


def npz() -> Iterator[bytes]:
    for array in arrays():
        yield from (saved(save, a=array, b=np.arange(2)) for save in [np.savez, np.savez_compressed])
    for layout in ["csr", "csc", "coo", "dia", "bsr"]:
        yield saved(lambda file, matrix: scipy.sparse.save_npz(file, matrix, False), scipy.sparse.eye(2, format=layout))


if __name__ == "__main__":
    makers = [framing, array_record, example, protobuf, descriptor, tensor, event, npy, pickled, npz]
    for name, seeds in {make.__name__: make for make in makers}.items():
        folder = Path(__file__).parent / "corpus" / name.replace("pickled", "pickle")
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / f"seed-{number}").write_bytes(seed)
