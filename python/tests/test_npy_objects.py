"""Object arrays, which are pickles."""

import collections
import datetime as dt
import decimal
import io
import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from arrays import npy, npz, objects

import shardframe as sf


def pickled(array, protocol):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": array.shape})
    return file.getvalue() + pickle.dumps(array, protocol)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize(
    ("items", "dtype", "expected"),
    [
        (
            ["é", np.float64("nan"), float("nan"), pd.NA, np.str_("b" * 300)],
            pl.String,
            ["é", None, None, None, "b" * 300],
        ),
        ([b"", b"\xff\0", bytearray(b"a")], pl.Binary, [b"", b"\xff\0", b"a"]),
        ([1, -(2**63), None, np.int8(3), 70000], pl.Int64, [1, -(2**63), None, 3, 70000]),
        ([1, 2**64 - 1], pl.UInt64, None),
        ([1, 0.5], pl.Float64, None),
        ([True, None, np.False_], pl.Boolean, None),
        ([None], pl.Null, None),
        ([1j], pl.Struct({"real": pl.Float64, "imag": pl.Float64}), [{"real": 0, "imag": 1}]),
        ([[1], (2, 3), [], None, {4}], pl.List(pl.Int64), [[1], [2, 3], [], None, [4]]),
        ([np.arange(2, dtype=">i2"), np.array([])], pl.List(pl.Int16), [[0, 1], []]),
        ([np.asfortranarray([[1, 2], [3, 4]])], pl.List(pl.Array(pl.Int64, 2)), [[[1, 2], [3, 4]]]),
        (
            [{"a": 1}, collections.OrderedDict(b=["x"])],
            pl.Struct({"a": pl.Int64, "b": pl.List(pl.String)}),
            [{"a": 1, "b": None}, {"a": None, "b": ["x"]}],
        ),
        ([dt.date(1, 1, 1), dt.date(2024, 2, 29)], pl.Date, None),
        ([dt.datetime(1969, 12, 31, 23, 59, 59, 999999)], pl.Datetime("us"), None),
        ([dt.time(1, 2, 3, 4)], pl.Time, None),
        ([dt.timedelta(-1, 2, 3)], pl.Duration("us"), None),
        ([decimal.Decimal("1.25"), decimal.Decimal("-3E+2")], pl.Decimal(38, 2), None),
    ],
)
def test_values(protocol, items, dtype, expected):
    column = sf.read_npy(pickled(objects(*items), protocol))["data"]
    assert (column.dtype, column.to_list()) == (dtype, expected or items)


def test_what_pandas_polars_and_numpy_save():
    table = pd.DataFrame({"name": ["a", None], "n": [1, 2], "day": pd.to_datetime(["2026-01-31", None])})
    assert sf.read_npy(npy(table.to_records(index=False))).rows() == [
        ("a", 1, dt.datetime(2026, 1, 31)),
        (None, 2, None),
    ]
    assert sf.read_npz(npz(s=pl.Series(["a", None]).to_numpy()))["s"].to_list() == ["a", None]
    with pytest.warns(UserWarning, match="pickle"):
        file = npy(np.array(["a", "bc"], np.dtypes.StringDType()))
    assert sf.read_npy(file)["data"].to_list() == ["a", "bc"]
    grid = np.asfortranarray(np.array([["a", "b"], ["c", "d"]], object))
    assert sf.read_npy(npy(grid))["data"].to_list() == grid.tolist()
    assert sf.read_npy(npy(grid), split_columns=True).rows() == [("a", "b"), ("c", "d")]


def test_files_widen_to_one_type():
    assert sf.read_npy(npy(objects("a"), objects(None)))["data"].to_list() == ["a", None]
    files = [npy(objects(None)), npy(objects(1)), npy(objects(0.5))]
    assert sf.scan_npy(files).collect()["data"].to_list() == [None, 1.0, 0.5]
    assert sf.scan_npy([npy(objects("a")), files[0]]).collect()["data"].to_list() == ["a", None]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([1, "a"], "row 1: the objects mix Int64 with String"),
        ([True, 2], "mix"),
        ([2**53 + 1, 0.5], "not exact"),
        ([-1, 2**63], "not exact"),
        ([2**64], "more than 64 bits"),
        (["\ud800"], "not valid Unicode"),
        ([{1: 2, "a": 3}], "mix"),
        ([{"a": 1, b"a": 2}], "both as text and as bytes"),
        ([dt.datetime(2026, 1, 1, tzinfo=dt.timezone.utc)], "datetime.timezone"),
    ],
)
def test_what_no_column_holds(items, message):
    with pytest.raises(sf.ShardframeError, match=message):
        sf.read_npy(npy(objects(*items)))


def test_nothing_is_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(sf.UnsupportedError, match="mkdir"):
        sf.read_npy(npy(objects(MakesFolder())))
    assert os.listdir(tmp_path) == []


def test_cycles_and_expansion_are_refused():
    cycle, doubled = [], [0]
    cycle.append(cycle)
    for _ in range(50):
        doubled = [doubled, doubled]
    with pytest.raises(sf.UnsupportedError, match="holds itself"):
        sf.read_npy(npy(objects(cycle)))
    with pytest.raises(sf.UnsupportedError, match="max_expansion_bytes"):
        sf.read_npy(npy(objects(doubled)), limits=sf.Limits(max_expansion_bytes=2**20))


@pytest.mark.filterwarnings("ignore::shardframe.ShardframeWarning")
def test_damage_never_panics():
    record = {"a": np.arange(3), "b": [dt.date(2026, 1, 1)], "c": np.zeros(1, "i2,O"), "d": decimal.Decimal(1)}
    file, rng, refused = npy(objects(record, None)), np.random.default_rng(0), 0
    for position in range(128, len(file)):
        for byte in [0, 0xFF, *rng.integers(256, size=2)]:
            try:
                sf.read_npy(file[:position] + bytes([byte]) + file[position + 1 :])
            except sf.ShardframeError as error:
                assert "panicked" not in str(error)
                refused += 1
    assert refused > len(file)
