import pickle

import numpy as np
import polars as pl
import pytest
from arrays import NUMBERS, npy, objects
from records import example, parse

import shardframe as sf


def evaluate(values, expr, engine="in-memory"):
    query = pl.LazyFrame({"x": values}, {"x": pl.Binary}).select(expr)
    result = query.collect(engine=engine)
    assert result.schema == query.collect_schema()
    return result["x"]


def test_parse_example(engine):
    records = [example(a=1, other=2.0)] * 40 + [None, example({"tags": ["x"], "u/id": 3}, {"steps": [[1, 2], [3]]})]
    schema = {
        "a": pl.Boolean,
        "tags": pl.List(pl.Enum(["w", "x"])),
        "steps": pl.List(pl.List(pl.Int8)),
        "u": pl.Struct({"id": pl.Int8}),
    }
    found = evaluate(records, pickle.loads(pickle.dumps(sf.parse_example("x", schema))), engine)
    assert found.dtype == pl.Struct(schema)
    assert found[39:].to_list() == [
        {"a": True, "tags": None, "steps": None, "u": None},
        None,
        {"a": None, "tags": ["x"], "steps": [[1, 2], [3]], "u": {"id": 3}},
    ]


def test_a_feature_list_of_single_values_beyond_the_first_rows():
    records = [example(a=1)] * 40 + [example({}, {"s": [1, 2]})]
    assert evaluate(records, sf.parse_example("x", {"s": pl.List(pl.Int64)}))[-1] == {"s": [1, 2]}


def test_examples_nested_in_examples():
    inner = sf.parse_example(pl.element(), {"n": pl.Int64})
    outer = sf.parse_example("x", {"items": pl.List(pl.Binary)}).struct.field("items").list.eval(inner).alias("x")
    assert evaluate([example(items=[example(n=1), example(n=2)])], outer).to_list() == [[{"n": 1}, {"n": 2}]]


def test_to_example(engine):
    frame = pl.LazyFrame({"x": [{"record": b"a"}, None, {"record": None}], "s": [[[1]], None, []]})
    first, second = frame.select(sf.to_example("x"), sf.to_example(pl.struct("s"))).collect(engine=engine)
    assert first.to_list() == [example(record=b"a"), None, b"\n\0"]
    assert list(map(parse, second)) == [({}, {"s": [[1]]}), ({}, {}), ({}, {"s": []})]
    with pytest.raises(pl.exceptions.ComputeError, match="float64"):
        pl.select(sf.to_example(pl.struct(f=1 / 3)))


@pytest.mark.parametrize("name", ["bool", "bfloat16", *(np.dtype(code).name for code in NUMBERS)])
def test_parse_tensor(tf, name):
    tensor = tf.cast(tf.constant([[0, 1, 1], [1, 0, 100]]) * (-1 if name.startswith("int") else 1), name)
    dtype = pl.Float32 if name == "bfloat16" else pl.Series(tensor.numpy()[0]).dtype
    # One value is listed in a typed field, and stands for all.
    repeated = tf.make_tensor_proto(tensor.numpy()[1, 2], shape=[2, 3]).SerializeToString()
    found = evaluate(
        [tf.io.serialize_tensor(tensor).numpy(), None, repeated], sf.parse_tensor("x", pl.Array(dtype, (2, 3)))
    )
    assert found.to_list() == [tensor.numpy().tolist(), None, tf.io.parse_tensor(repeated, name).numpy().tolist()]


def test_tensors_of_strings_and_of_any_length(tf):
    def serialized(*values):
        return [tf.io.serialize_tensor(tf.constant(value)).numpy() for value in values]

    assert evaluate(serialized("é", ""), sf.parse_tensor("x", pl.String)).to_list() == ["é", ""]
    ragged = [[[1, 2]], [[3], [4]], np.zeros((2, 0), "i4")]
    assert evaluate(serialized(*ragged), sf.parse_tensor("x", pl.List(pl.List(pl.Int8)))).to_list() == [
        *ragged[:2],
        [[], []],
    ]
    assert evaluate(serialized(*ragged, 5), sf.parse_tensor("x", pl.List(pl.Int64))).to_list() == [
        [1, 2],
        [3, 4],
        [],
        [5],
    ]
    complex_type = pl.Struct({"real": pl.Float64, "imag": pl.Float64})
    assert evaluate(serialized(1 + 2j), sf.parse_tensor("x", complex_type)).to_list() == [{"real": 1, "imag": 2}]
    huge = tf.make_tensor_proto(1.0, shape=[2**20, 2**20]).SerializeToString()
    with pytest.raises(pl.exceptions.ComputeError, match="max_expansion_bytes"):
        evaluate([huge], sf.parse_tensor("x", pl.List(pl.Float32)))


def test_parse_npy(engine):
    matrix = np.arange(6, dtype=">i2").reshape(3, 2)
    files = [npy(matrix), None, npy(np.asfortranarray(matrix[:2])), npy(matrix[:0])]
    found = evaluate(files, sf.parse_npy("x", pl.List(pl.Array(pl.Int32, 2))), engine)
    assert found.to_list() == [matrix.tolist(), None, matrix[:2].tolist(), []]
    assert evaluate([npy(objects("a", None))], sf.parse_npy("x", pl.List(pl.String))).to_list() == [["a", None]]
    assert evaluate([], sf.parse_npy("x", pl.Int8)).to_list() == []


def test_nulls_beside_a_long_array_take_no_room():
    """At the length of the array, they would take terabytes."""
    found = evaluate([None, npy(np.arange(1e6)), *[None] * 500_000], sf.parse_npy("x", pl.List(pl.Float64)))
    assert found.is_not_null().arg_true().to_list() == [1]
    np.testing.assert_array_equal(found[1].to_numpy(), np.arange(1e6))


@pytest.mark.parametrize(
    ("value", "expr", "message"),
    [
        (b"\xff", sf.parse_example("x", {"a": pl.Int64}), "not a valid"),
        (example(a=300), sf.parse_example("x", {"a": pl.Int8}), "300"),
        (b"\x08\x01\x22\x03abc", sf.parse_tensor("x", pl.Float32), "do not fit"),
        (npy(np.array(0.1)), sf.parse_npy("x", pl.Float32), "not exact"),
        (npy(np.array(-1)), sf.parse_npy("x", pl.UInt64), "not exact"),
        (npy(np.zeros(3)), sf.parse_npy("x", pl.Array(pl.Float64, 2)), r"shape \[3\]"),
        (npy(np.array(1))[:-1], sf.parse_npy("x", pl.Int64), "truncated"),
        (npy(np.array(1)) * 2, sf.parse_npy("x", pl.Int64), "followed by"),
        (b"\x08\x04\x38\xac\x02", sf.parse_tensor("x", pl.UInt8), "too large"),
        (b"\x08\x09\x38\x05", sf.parse_tensor("x", pl.Int64), "another dtype"),
        (b"", sf.parse_example("x", {"a": pl.Array(pl.Int8, 9999)}, limits=sf.Limits(max_expansion_bytes=1)), "expand"),
        (b"", sf.to_example("x"), "not a Struct"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_column_and_the_cause(value, expr, message):
    with pytest.raises(pl.exceptions.ComputeError, match=f'column "x": .*{message}'):
        evaluate([value], expr)


def test_a_name_means_the_same_in_every_chunk():
    steps, context, ints = example({}, {"a": [3, 4]}), example(a=[1, 2]), pl.List(pl.Int64)
    both = sf.parse_example("x", {"a": ints, "a_sequence": ints})
    assert evaluate([steps], both)[0] == evaluate([steps, context], both)[0] == {"a": None, "a_sequence": [3, 4]}
    with pytest.raises(pl.exceptions.ComputeError, match="a_sequence"):
        evaluate([steps + context], sf.parse_example("x", {"a": ints}))
