"""Seeded random schemas and null patterns, against Google's protobuf and through the sidecar."""

import datetime as dt
import decimal
import random
import struct
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from records import parse, unframe

import shardframe as sf

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)


def integers(low, high):
    return lambda rng: (value := rng.choice([low, high, 0, 1, rng.randint(low, high)]), value)


def text(rng):
    value = rng.choice(["", "a", "é\0", "b" * 120, "c" * 20_000 if rng.random() < 0.1 else "d" * 13])
    return value, value.encode()


def floats(rng):
    value = rng.choice([0.0, -1.5, float("inf"), rng.randint(-2000, 2000) / 4])
    return value / 4, value / 4


def ticks(make):
    return lambda rng: (make(count := rng.randint(0, 10**6)), count)


# Each maker gives a value for Polars, and what its feature must hold.
LEAVES = [
    (pl.Int8, integers(-128, 127)),
    (pl.UInt16, integers(0, 2**16 - 1)),
    (pl.Int64, integers(-(2**63), 2**63 - 1)),
    (pl.UInt64, integers(0, 2**63 - 1)),
    (pl.Boolean, lambda rng: (value := rng.random() < 0.5, int(value))),
    (pl.Float16, floats),
    (pl.Float32, floats),
    (pl.Float64, floats),
    (pl.String, text),
    (pl.Categorical, text),
    (pl.Enum(["z", "y", "unused"]), lambda rng: (value := rng.choice("yz"), value.encode())),
    (pl.Binary, lambda rng: (value := rng.randbytes(rng.randrange(200)), value)),
    (pl.Decimal(12, 2), lambda rng: (value := decimal.Decimal(rng.randint(-999, 999)).scaleb(-2), str(value).encode())),
    (pl.Date, ticks(lambda days: EPOCH.date() + dt.timedelta(days))),
    (pl.Datetime("ms", "UTC"), ticks(lambda ms: EPOCH + dt.timedelta(milliseconds=ms))),
    (pl.Duration("us"), ticks(lambda us: dt.timedelta(microseconds=us))),
    (pl.Time, lambda rng: (dt.time(second := rng.randrange(24)), second * 3600 * 10**9)),
]


def column(rng, name, lists=2, depth=3):
    """Gives a type, and a maker of a value with its features as nested lists."""
    choice = rng.choice(["leaf", "leaf", "list", "list", "array", "struct"]) if depth else "leaf"
    if choice == "struct":
        fields = {field: column(rng, f"{name}/{field}", lists, depth - 1) for field in "ba"}

        def record(rng):
            made = {field: make(rng) for field, (_, make) in fields.items()}
            return {field: pair[0] for field, pair in made.items()}, {
                k: v for _, each in made.values() for k, v in each.items()
            }

        return pl.Struct({field: dtype for field, (dtype, _) in fields.items()}), record
    if choice == "array" or (choice == "list" and lists):
        dtype, make = column(rng, name, lists - 1 if choice == "list" and lists == 2 else 0, depth - 1)
        names = list(make(rng)[1])

        def several(rng):
            items = [make(rng) for _ in range(2 if choice == "array" else rng.randrange(4))]
            return [value for value, _ in items], {key: [each[key] for _, each in items] for key in names}

        return (pl.Array(dtype, 2) if choice == "array" else pl.List(dtype)), several
    dtype, make = rng.choice(LEAVES)
    return dtype, lambda rng: ((pair := make(rng))[0], {name: pair[1]})


def flat(value):
    return [leaf for item in value for leaf in flat(item)] if isinstance(value, list) else [value]


@pytest.mark.parametrize("seed", range(60))
def test_random_frames(tmp_path, seed):
    rng = random.Random(seed)
    rows = rng.choice([1, 9, 9, 40, 1500 if seed % 10 == 0 else 3])
    series, expected = [], [{} for _ in range(rows)]
    for name in rng.sample(["é", "b", "a", "long" * 40], rng.randint(1, 4)):
        dtype, make = column(rng, name)
        made, share = [make(rng) for _ in range(rows)], rng.choice([0, 0.3, 1])
        is_kept = [rng.random() >= share for _ in range(rows)]
        # The values stay in memory under the nulls.
        values = pl.Series(name, [value for value, _ in made], dtype)
        series.append(pl.select(pl.when(pl.Series(is_kept)).then(values).alias(name)).to_series())
        for features, (_, own), keep in zip(expected, made, is_kept, strict=True):
            features.update(own if keep else {})
    whole, cut = pl.DataFrame(series), rng.randrange(rows)
    frame = pl.concat([whole[:cut], whole[cut:]], rechunk=False)

    summary = sf.write_tfrecord(frame.lazy() if seed % 2 else frame, tmp_path / "out@3")
    records = [record for file in summary.files for record in unframe(Path(file).read_bytes())]
    specs = sf.feature_spec(frame.schema)
    for record, features in zip(records, expected, strict=True):
        context = {name: flat(value) for name, value in features.items() if not specs[name].is_feature_list}
        steps = {name: list(map(flat, value)) for name, value in features.items() if specs[name].is_feature_list}
        assert parse(record) == (context, steps)
    # Not assert_frame_equal, which on Polars 1.44 also compares what lies under a null Array.
    for found in [sf.read_tfrecord(tmp_path), sf.scan(tmp_path / "out@3", infer_schema_length=1).collect()]:
        assert (found.schema, found.to_dicts()) == (frame.schema, frame.to_dicts())


def test_float64_as_bytes(tmp_path):
    frame = pl.DataFrame({"x": [0.1, None], "list": [[0.1, 1e300], []], "steps": [[[0.1], []], None]})
    (file,) = sf.write_tfrecord(frame, tmp_path / "out@1", float64="bytes").files
    one, two = struct.pack("<d", 0.1), struct.pack("<2d", 0.1, 1e300)
    assert list(map(parse, unframe(Path(file).read_bytes()))) == [
        ({"x": [one], "list": [two]}, {"steps": [[one], [b""]]}),
        ({"list": [b""]}, {}),
    ]
    assert_frame_equal(sf.read_tfrecord(file), frame, check_exact=True)
