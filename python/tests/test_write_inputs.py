"""What writers take as data, as destinations and as options, and what they show meanwhile."""

import gzip
import inspect
import io
import sys
import time

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from records import parse, unframe

import shardframe as sf
from shardframe import _progress

ARRAYS = [
    np.arange(6, dtype="f4").reshape(3, 2),
    np.asfortranarray(np.arange(6).reshape(3, 2)),
    np.arange(3, dtype="f2"),
    np.array([1 + 2j]),
    np.array(["a", "éé"]),
    np.array(["2026-01-31"], "M8[D]"),
    np.array([(1, 2.5)], [("a", "i4"), ("b", "f8")]),
    np.zeros((0, 3)),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype}{array.shape}")
def test_arrays_and_dicts_of_them(tmp_path, array):
    sf.write_npy(array, tmp_path / "a.npy")
    sf.write_npz({"x": array, "n": list(range(len(array))) or np.arange(0)}, tmp_path / "a.npz")
    for found in [np.load(tmp_path / "a.npy"), np.load(tmp_path / "a.npz")["x"]]:
        assert (found.dtype, found.shape, found.tolist()) == (array.dtype, array.shape, array.tolist())


def test_an_iterator_of_frames(tmp_path):
    sf.write((pl.DataFrame({"n": [n]}) for n in range(3)), tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["n"].to_pylist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no frames"),
        ([{"n": [1]}, {"n": ["a"]}], "where the schema has"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
    ],
)
def test_data_that_makes_no_table(tmp_path, data, message):
    with pytest.raises(sf.SchemaError, match=message):
        sf.write(data, tmp_path / "a.parquet")
    assert list(tmp_path.iterdir()) == []


def test_a_file_object(tmp_path):
    data, file = {"n": [1, 2]}, io.BytesIO()
    assert sf.write_npy(data, file).bytes == file.tell()
    assert np.load(io.BytesIO(file.getvalue())).tolist() == [1, 2]
    with gzip.open(tmp_path / "a.tfrecord.gz", "wb") as zipped:
        sf.write(data, zipped)
    assert parse(unframe(gzip.decompress((tmp_path / "a.tfrecord.gz").read_bytes()))[1])[0] == {"n": [2]}
    with pytest.raises(ValueError, match="needs `format`"):
        sf.write(data, file)
    with pytest.raises(ValueError, match="max_rows_per_file"):
        sf.write_npy(data, file, max_rows_per_file=1)


def test_spellings(tmp_path):
    data = {"n": np.arange(1000)}
    sf.write(data, tmp_path / "a.record", compression="GZIP")
    assert len(unframe(gzip.decompress((tmp_path / "a.record").read_bytes()))) == 1000
    assert len(sf.read(tmp_path / "a.record", compression="Gzip", limits=sf.Limits(max_record_bytes="1 kB"))) == 1000
    [first, *_] = sf.write_tfrecord(data, tmp_path / "b", approximate_bytes_per_file="5kB").files
    assert 5000 <= (tmp_path / first).stat().st_size < 5100
    with pytest.raises(ValueError, match="no size"):
        sf.write_tfrecord(data, tmp_path / "b", approximate_bytes_per_file="much")
    with pytest.raises(ValueError, match=r"none of .*\.npz, \.parquet.*\.jsonl"):
        sf.write(data, tmp_path / "a.csv")


@pytest.mark.parametrize(
    "name", [name for name in sf.__all__ if name.startswith(("read", "scan", "write", "open_", "convert"))]
)
def test_help_shows_every_option(name):
    function = getattr(sf, name)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert f" {parameter.name}: " in function.__doc__


@pytest.mark.parametrize(("is_terminal", "is_enabled"), [(True, True), (True, False), (False, True)])
def test_progress(tmp_path, monkeypatch, is_terminal, is_enabled):
    def frames():
        for _ in range(3):
            time.sleep(0.3)
            yield {"n": [1]}

    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    monkeypatch.setattr(screen, "isatty", lambda: is_terminal)
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(_progress, "_is_enabled", None)
    sf.set_progress(is_enabled)
    sf.write_npy(frames(), tmp_path / "a.npy")
    shown = screen.getvalue()
    assert ("Writing 2 rows" in shown and shown.endswith(" \r")) if is_terminal and is_enabled else shown == ""
