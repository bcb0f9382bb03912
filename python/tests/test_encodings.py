"""Arrays as values of bytes, checked by TensorFlow and NumPy."""

import io
import json

import numpy as np
import polars as pl
import pytest
from arrays import npy
from records import Empty, example, parse, unframe, write
from test_cli import run

import shardframe as sf

DTYPES = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def features(path, name):
    return [parse(record)[0].get(name) for record in unframe(path.read_bytes())]


def cubes(dtype):
    return (np.arange(24).reshape(4, 2, 3) % 5).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_written_bytes_are_those_of_numpy_and_tensorflow(tf, tmp_path, dtype):
    arrays = cubes(dtype)
    encodings = {"raw": "raw", "tensor": "tensor", "npy": "npy"}
    sf.write_tfrecord(dict.fromkeys(encodings, arrays), tmp_path / "a", encodings=encodings, write_schema=True)
    assert features(tmp_path / "a", "raw") == [[array.tobytes()] for array in arrays]
    assert features(tmp_path / "a", "tensor") == [[tf.io.serialize_tensor(array).numpy()] for array in arrays]
    assert features(tmp_path / "a", "npy") == [[npy(array)] for array in arrays]
    for column in sf.read(tmp_path / "a"):
        assert column.to_numpy().dtype == dtype
        assert np.array_equal(column.to_numpy(), arrays)


@pytest.mark.parametrize(
    "values",
    [[1.5, None], [[1, 2], []], [[[1], [2]], None, []], [["a", "é"], []], [b"\xff", b""], [[[True, False]]]],
    ids=str,
)
def test_expressions_are_the_inverses_of_parsing(tf, values):
    frame = pl.DataFrame({"x": values})
    tensors, files = frame.select(sf.to_tensor("x"))["x"], frame.select(sf.to_npy("x"))["x"]
    for value, tensor, file in zip(values, tensors, files, strict=True):
        if value is None:
            assert tensor is file is None
            continue
        assert np.load(io.BytesIO(file)).tolist() == value
        dtype = tf.as_dtype(tensor[1])
        expected = tf.constant(value, dtype).numpy()
        assert np.array_equal(np.ravel(tf.io.parse_tensor(tensor, dtype).numpy()), np.ravel(expected))
    for there, back in [(sf.to_tensor, sf.parse_tensor), (sf.to_npy, sf.parse_npy)]:
        assert frame.select(back(there("x"), frame["x"].dtype))["x"].to_list() == values


@pytest.mark.parametrize("encoding", ["raw", "tensor", "npy"])
@pytest.mark.parametrize(("bad", "reason"), [([[1], [2, 3]], "differ in length"), ([[1, None]], "has a null")])
def test_what_is_no_array_is_refused(tmp_path, encoding, bad, reason):
    with pytest.raises(sf.SchemaError, match=f'"x", row 2: .*{reason}'):
        sf.write_tfrecord(pl.DataFrame({"x": [None, [[1]], bad]}), tmp_path / "a", encodings={"x": encoding})


def test_names_and_types_are_checked(tmp_path):
    frame = pl.DataFrame({"pixels": [[1]], "text": ["a"]})
    with pytest.raises(sf.SchemaError, match=r'"pixel" \(did you mean'):
        sf.write_tfrecord(frame, tmp_path / "a", encodings={"pixel": "raw"})
    with pytest.raises(sf.SchemaError, match="String cannot be written as raw"):
        sf.write_tfrecord(frame, tmp_path / "a", encodings={"text": "raw"})
    sf.write_tfrecord(frame, tmp_path / "a")
    for encodings, message in [({"pixels": "npy"}, "holds int64"), ({"text": "tensor"}, "no sampled value")]:
        with pytest.raises(sf.SchemaError, match=message):
            sf.read(tmp_path / "a", encodings=encodings)


def test_reading_infers_dtype_and_shape(tf, tmp_path):
    def tensor(*shape):
        return tf.io.serialize_tensor(np.ones(shape, "f4")).numpy()

    records = [
        example(
            {"t": tensor(n, 3), "n": npy(np.full((2, 2), n, ">i2")), "r": bytes([n]), "many": [tensor(2)] * 2},
            {"s": [tensor()]},
        )
        for n in [1, 2]
    ]
    path = write(tmp_path / "a", records)
    encodings = {"t": "tensor", "n": "npy", "r": "raw", "many": "tensor", "s": "tensor"}
    found = sf.read(path, encodings=encodings)
    assert found.schema == {
        "many": pl.List(pl.Array(pl.Float32, 2)),
        "n": pl.Array(pl.Int16, (2, 2)),
        "r": pl.List(pl.UInt8),
        "t": pl.List(pl.Array(pl.Float32, 3)),
        "s": pl.List(pl.Float32),
    }
    assert found.row(1) == ([[1, 1], [1, 1]], [[2, 2], [2, 2]], [2], [[1, 1, 1]] * 2, [1])
    sf.convert(path, tmp_path / "b.tfrecord", encodings=encodings | {"n": "raw"})
    assert list(map(parse, unframe((tmp_path / "b.tfrecord").read_bytes()))) == list(map(parse, records))


def test_a_shape_that_the_sample_lacked(tmp_path):
    path = write(tmp_path / "a", [example(x=npy(np.arange(size))) for size in [2, 2, 3]])
    options = {"encodings": {"x": "npy"}, "infer_schema_length": 2}
    with pytest.raises((sf.SchemaError, pl.exceptions.ComputeError), match=r"record 2.*infer_schema_length=None"):
        sf.scan(path, **options).collect()
    assert sf.read(path, **options)["x"].to_list() == [[0, 1], [0, 1], [0, 1, 2]]


def test_a_sidecar_has_the_oldest_version_that_suffices(tmp_path):
    for encoding, version in [("raw", 1), ("tensor", 2)]:
        sf.write_tfrecord({"x": cubes("u1")}, tmp_path / "a@1", encodings={"x": encoding})
        assert json.loads((tmp_path / "_a.schema.json").read_text())["version"] == version
    assert sf.read(tmp_path, schema_overrides={"x": pl.Binary})["x"][0][:2] == b"\x08\x04"
    assert sf.feature_spec({"x": pl.List(pl.UInt8)}, encodings={"x": "raw"})["x"].dtype == "string"


def test_a_conversion_between_records_keeps_each_kind_or_warns(tmp_path):
    path = write(tmp_path / "a", [example(pixels=b"\x01\xff", n=1)])
    sf.convert(path, tmp_path / "b.tfrecord", schema_overrides={"pixels": pl.List(pl.UInt8)})
    assert features(tmp_path / "b.tfrecord", "pixels") == [[b"\x01\xff"]]
    with pytest.warns(sf.ShardframeWarning, match='"n" holds int64, but .* written as float'):
        sf.convert(path, tmp_path / "c.tfrecord", schema_overrides={"n": pl.Float32})


def test_a_detection_shard_comes_back_for_its_original_spec(tf, tmp_path):
    def record(n):
        boxes = {"xmin": [0.25] * n or Empty(float), "text": ["cat"] * n or Empty(str)}
        return example({f"object/{name}": values for name, values in boxes.items()}, id=n, mask=bytes([n, 255]))

    write(tmp_path / "a", map(record, range(4)))
    assert run("convert", tmp_path / "a", tmp_path / "a.parquet", "--encodings", "mask=raw")[0] == 0
    sf.write_tfrecord(
        pl.scan_parquet(tmp_path / "a.parquet").filter(pl.col("id") != 1), tmp_path / "b", encodings={"mask": "raw"}
    )
    written = unframe((tmp_path / "b").read_bytes())
    assert list(map(parse, written)) == [parse(record(n)) for n in [0, 2, 3]]
    spec = {"id": tf.io.FixedLenFeature([], tf.int64), "mask": tf.io.FixedLenFeature([], tf.string)}
    spec |= {"object/xmin": tf.io.RaggedFeature(tf.float32), "object/text": tf.io.RaggedFeature(tf.string)}
    assert tf.io.parse_example(written, spec)["object/xmin"].to_list() == [[], [0.25] * 2, [0.25] * 3]
    assert run("convert", tmp_path / "a.parquet", tmp_path / "c.tfrecord", "--encodings", "mask=raw")[0] == 0
    assert features(tmp_path / "c.tfrecord", "mask")[1] == [b"\x01\xff"]


def test_a_list_of_matrices_is_a_column_of_tensors(tmp_path, tf):
    matrices = [np.arange(6, dtype="f4").reshape(2, 3), np.ones((4, 3), "f4")]
    sf.write_tfrecord({"x": matrices}, tmp_path / "a.tfrecord", encodings={"x": "tensor"})
    for record, matrix in zip(tf.data.TFRecordDataset(str(tmp_path / "a.tfrecord")), matrices, strict=True):
        stored = tf.io.parse_single_example(record, {"x": tf.io.FixedLenFeature([], tf.string)})["x"]
        assert tf.io.parse_tensor(stored, tf.float32).numpy().tolist() == matrix.tolist()
