"""Records of many short features, which are decoded a group at a time, against Google's protobuf."""

import random
import struct

import polars as pl
import pytest
from records import example, frame, parse

import shardframe as sf

NAMES = ["", "a", "thirteen_long", "fourteen_bytes", "a name of more than sixteen bytes", "名", "\t\n"]
MAKERS = {
    "i": lambda rng: rng.getrandbits(rng.randrange(1, 64)) * rng.choice([1, 1, -1]),
    "f": lambda rng: struct.unpack("f", struct.pack("f", rng.uniform(-9, 9)))[0],
    "s": lambda rng: "x" * rng.choice([0, 1, 11, 12] * 40 + [13, 130]) + "é" * (rng.random() < 0.002),
    "b": lambda rng: b"\xff" + rng.randbytes(rng.randrange(12)),
}


def entries(**features):
    """Those of an Example, without the field around them."""
    whole = example(features)
    return whole[3 if whole[1] > 0x7F else 2 :]


def record(rng):
    pairs = [(kind + name, make(rng)) for kind, make in MAKERS.items() for name in NAMES if rng.random() < 0.8]
    if rng.random() < 0.01:
        pairs += [("i", 7), ("i", 8), ("fa", None)]
    rng.shuffle(pairs)
    body = b"".join(entries(**{name: value}) for name, value in pairs)
    return bytes([0x0A, len(body) & 0x7F | 0x80, len(body) >> 7]) + body


@pytest.mark.parametrize("columns", [None, ["sa", "i", "ffourteen_bytes"]])
@pytest.mark.parametrize("seed", range(3))
def test_values_equal_those_of_protobuf(seed, columns):
    rng = random.Random(seed)
    records = [record(rng) for _ in range(700)]
    found = sf.read_tfrecord(frame(records), columns=columns).cast({pl.String: pl.Binary})
    expected = [parse(each)[0] for each in records]
    for name in found.columns:
        assert found[name].to_list() == [(row.get(name) or [None])[0] for row in expected]
    assert found.width == len(columns or MAKERS) * (1 if columns else len(NAMES))


def test_what_is_written_parses_to_the_same(tmp_path):
    rng = random.Random(0)
    records = [record(rng) for _ in range(300)]
    sf.write_tfrecord(sf.read_tfrecord(frame(records)), tmp_path / "a")
    written = sf.read_tfrecord(tmp_path / "a", record_type="raw")["record"]
    assert [parse(each)[0] for each in written] == [{k: v for k, v in parse(each)[0].items() if v} for each in records]


@pytest.mark.parametrize("odd", [{"a": 0.5}, {"a": [1, 2]}, {"s": b"\xff"}, {"new": 1}])
def test_a_misfit_within_a_group_is_reported_with_its_record(odd):
    usual = {"a": 1, "b": 2, "c": 0.5, "s": "x"}
    batches = iter(
        sf.open_batches(frame(example(usual | (odd if n == 70 else {})) for n in range(99)), infer_schema_length=9)
    )
    assert next(batches).height == 70
    with pytest.raises(sf.SchemaError, match="record 70"):
        next(batches)
