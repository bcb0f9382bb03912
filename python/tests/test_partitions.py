"""Partitioned writes, read back by Polars, DuckDB and our scans."""

import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from conftest import run_python
from polars.testing import assert_frame_equal
from records import numbered, parse, unframe, write

import shardframe as sf

ODD = [
    None,
    "a/b",
    "..",
    ".",
    "../../out",
    "a b",
    "é日本",
    "100%",
    "%41",
    "a=b",
    "a\\b",
    "a\nb",
    "*",
    "NULL",
    "a+b",
    "a:b",
]
KEYS = {
    "odd": ODD,
    "integers": [3, -1, None],
    "dates": [dt.date(2026, 1, 31), None],
    "flags": [True, False],
    "times": [dt.datetime(2026, 1, 31, 12, 30, 1, 5), dt.datetime(2026, 1, 31)],
    "floats": [0.5, -2.0],
}


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_every_reader_gets_the_keys_back(tmp_path, keys):
    frame, out = pl.DataFrame({"key": keys * 2}).with_row_index("n"), tmp_path / "deep/out"
    assert len(sf.write(frame, out, partition_by="key").files) == len(keys)
    assert all(name.startswith("deep/out/key=") and name.count("/") == 3 for name in files(tmp_path))
    assert sorted(sf.read(out).rows()) == frame.rows()
    assert sorted(pl.read_parquet(out).rows()) == frame.rows()
    # DuckDB infers only integers, dates and whole seconds from folder names, whoever wrote them.
    named = {pl.Boolean: "boolean", pl.Float64: "double", pl.Datetime: "timestamp"}.get(type(frame["key"].dtype))
    source = f"read_parquet('{out}/*/*.parquet'{f', hive_types={{key: {named}}}' if named else ''})"
    assert duckdb.sql(f"select n, key from {source} order by n").fetchall() == frame.rows()


def test_keys_that_names_would_change_stay_in_the_files(tmp_path):
    frame = pl.DataFrame({"n": [0, 1], "code": ["007", "8"], "day": [1, 1]})
    [first, _] = sf.write(frame, tmp_path / "a", partition_by=["code", "day"]).files
    assert pq.read_schema(first).names == ["n", "code"]
    assert sf.read(tmp_path / "a").rows() == pl.read_parquet(tmp_path / "a").rows() == frame.rows()


@pytest.mark.parametrize("format", ["tfrecord", "array_record", "npy", "npz", "ipc", "parquet"])
@pytest.mark.parametrize(
    "keys",
    [
        pl.Series(["007", "7", "abc"]),
        pl.Series(["true", "2026-01-31"]),
        pl.Series(["", None]),
        pl.Series([None], dtype=pl.Date),
        pl.Series([1, -2], dtype=pl.Int8),
        pl.Series([2**64 - 1], dtype=pl.UInt64),
        pl.Series([0.1, 2], dtype=pl.Float32),
        pl.Series([1, 2]).cast(pl.Decimal(9, 2)),
        pl.Series([1500]).cast(pl.Datetime("ms", "Asia/Tokyo")),
    ],
    ids=lambda keys: f"{keys.dtype}-{keys[0]}",
)
def test_a_key_comes_back_as_it_was(tmp_path, format, keys):
    frame = pl.DataFrame({"data": range(len(keys)), "a.key": keys})
    sf.write(frame, tmp_path / "a", format=format, partition_by="a.key")
    sf.convert(tmp_path / "a", f"{tmp_path}/b/", to="ipc")
    for folder in "ab":
        assert_frame_equal(sf.read(tmp_path / folder).sort("data"), frame)


def test_an_empty_string_is_no_null(tmp_path):
    frame = pl.DataFrame({"n": [0, 1], "key": ["", None]})
    sf.write(frame, tmp_path, partition_by="key")
    assert sorted(sf.read(tmp_path).rows()) == frame.rows()
    assert sf.scan(tmp_path).filter(pl.col("key") == "").collect().rows() == [(0, "")]


@pytest.mark.parametrize("format", ["tfrecord", "array_record", "npy", "npz", "ipc"])
def test_every_format(tmp_path, format):
    frame = pl.DataFrame({"data": range(10), "a": [0, 1] * 5, "b": ["x"] * 5 + ["y"] * 5})
    assert sf.write(frame.lazy(), tmp_path, format=format, partition_by=["a", "b"], max_rows_per_file=2).rows == 10
    assert sorted(sf.read(tmp_path).rows()) == frame.rows()
    assert len(sf.inspect(tmp_path).files) == 6


def test_rows_keep_their_order_through_a_temporary_file(tmp_path):
    labels = pl.Enum(["x", "y", "z"])

    def frames():
        for start in range(0, 4000, 100):
            n = pl.int_range(start, start + 100)
            yield pl.select(
                n=n,
                key=n * 7 % 13,
                label=n.mod(3).replace_strict({0: "x", 1: "y", 2: "z"}, return_dtype=labels),
                blob=bytes(50_000),
            )

    sf.write(frames(), tmp_path, partition_by="key")
    for key in range(13):
        found = pq.read_table(tmp_path / f"key={key}/part-00000-of-00001.parquet", columns=["n", "label"])
        expected = [n for n in range(4000) if n * 7 % 13 == key]
        assert found.to_pydict() == {"n": expected, "label": ["xyz"[n % 3] for n in expected]}


@pytest.mark.posix
def test_more_keys_than_file_descriptors(tmp_path):
    code = """
        import resource, sys, polars as pl, shardframe as sf
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        sf.write_npy(pl.select(n=pl.int_range(600), key=pl.int_range(600) % 300), sys.argv[1], partition_by="key")
    """
    assert run_python(code, tmp_path).stderr == ""
    assert np.load(tmp_path / "key=299/part-00000-of-00001.npy").tolist() == [299, 599]


def test_a_conversion(tmp_path):
    write(tmp_path / "in/day=1/a", numbered(0, 4))
    sf.convert(tmp_path / "in", tmp_path / "out", to="tfrecord", partition_by="n")
    assert list(map(parse, unframe((tmp_path / "out/n=3/part-00000-of-00001").read_bytes()))) == [({"day": [1]}, {})]
    with pytest.raises(FileExistsError):
        sf.convert(tmp_path / "in", tmp_path / "out", to="tfrecord", partition_by="n")
    with pytest.raises(ValueError, match="replace an input"):
        sf.convert(tmp_path / "out", tmp_path / "out", to="tfrecord", partition_by="n", overwrite=True)


def test_a_write_replaces_its_partitions_whole_or_not_at_all(tmp_path):
    sf.write_tfrecord(pl.DataFrame({"n": [[1], [2]], "key": [1, 2]}), tmp_path, partition_by="key")
    before = files(tmp_path)
    with pytest.raises(sf.SchemaError):
        sf.write_tfrecord(pl.DataFrame({"n": [[3], [None]], "key": [1, 3]}), tmp_path, partition_by="key")
    assert files(tmp_path) == before
    assert not (tmp_path / "key=3").exists()
    frame = pl.DataFrame({"n": [[3]], "key": [1]})
    for rows in [frame, frame.clear()]:
        sf.write_tfrecord(rows, tmp_path, partition_by="key")
        assert sf.read(tmp_path).rows() == [([3], 1), ([2], 2)]
    sf.write_tfrecord(frame, tmp_path, partition_by="key", other_partitions="delete")
    assert [path.name for path in tmp_path.iterdir()] == ["key=1"]
    (tmp_path / "_partitions.incomplete").touch()
    with pytest.raises(sf.CorruptDataError, match="partly replaced"):
        sf.read(tmp_path / "key=1")


def test_no_rows_leave_a_readable_folder(tmp_path):
    frame = pl.DataFrame({"n": [1], "key": ["a"]})
    sf.write(frame.clear(), tmp_path, partition_by="key")
    assert sf.read(tmp_path).schema == frame.schema
    sf.write(frame, tmp_path, partition_by="key")
    assert files(tmp_path) == ["key=a/part-00000-of-00001.parquet"]


def test_a_store(s3, url):
    frame = pl.DataFrame({"n": range(len(ODD)), "key": ODD})
    sf.write(frame, url, partition_by="key", storage_options=s3.options)
    assert sorted(sf.read(url, storage_options=s3.options).rows()) == frame.rows()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition_by": "kye"}, "did you mean"),
        ({"partition_by": "list"}, "cannot name a folder"),
        ({"partition_by": "key", "approximate_bytes_per_file": 5}, "max_rows_per_file"),
        ({"include_key": True}, "no partitions"),
        ({"other_partitions": "delete"}, "no partitions"),
    ],
)
def test_what_is_refused(tmp_path, options, message):
    with pytest.raises((ValueError, sf.SchemaError), match=message):
        sf.write_tfrecord(pl.DataFrame({"key": [1], "list": [[1]]}), tmp_path / "a", **options)
    assert files(tmp_path) == []


@pytest.mark.parametrize(
    "key",
    [
        pl.Series([1_700_000_000_123_456_789]).cast(pl.Datetime("ns")),
        pl.Series([1_700_000_000_000_006]).cast(pl.Datetime("us", "UTC")),
        # Polars 1 leaves the fraction of a second out of the folder's name.
        pl.Series([3_723_000_000_000 + 4_000 * (not pl.__version__.startswith("1.")), 0]).cast(pl.Time),
        pl.Series([1e-7, 1e20]),
        pl.Series([1.5, float("nan"), float("inf"), -float("inf")]),
        pl.Series([2**64 - 1, 1], dtype=pl.UInt64),
    ],
    ids=lambda key: str(key.dtype),
)
def test_the_keys_that_polars_writes_get_their_types(tmp_path, key):
    rows = pl.DataFrame({"v": range(len(key)), "k": key})
    rows.write_parquet(tmp_path, partition_by="k")
    for path in tmp_path.glob("*/*"):
        pl.read_parquet(path, hive_partitioning=False).select("v").write_parquet(path)
    assert_frame_equal(sf.read(tmp_path).sort("v"), rows)


@pytest.mark.parametrize("name", ["image/label", "_id", "a=b"])
def test_a_key_whose_name_is_escaped_reaches_polars_and_duckdb(tmp_path, name):
    rows = pl.DataFrame({name: [1, 2], "v": [3, 4]})
    sf.write(rows, tmp_path, format="parquet", partition_by=name)
    in_duckdb = duckdb.read_parquet(f"{tmp_path}/*/*.parquet").pl()
    for found in [sf.read(tmp_path), pl.read_parquet(tmp_path), in_duckdb]:
        assert_frame_equal(found.select(name, "v").sort("v"), rows)
