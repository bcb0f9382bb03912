"""Counts, slices and filters: their results against eager Polars, and the work that they spare."""

import gzip
import random
import struct

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from records import example, frame, numbered, write
from test_cli import run

import shardframe as sf
from shardframe import _plugin

HAS_SLICES = _plugin.has_external_readers()
needs_slices = pytest.mark.skipif(not HAS_SLICES, reason="this Polars tells a source of no slices")
SIZES = [700, 0, 1, 1500, 300]


@pytest.fixture(params=["io-plugin", "external-reader"])
def route(request, monkeypatch):
    if request.param == "io-plugin":
        monkeypatch.setattr(_plugin, "has_external_readers", lambda: False)
    elif not HAS_SLICES:
        pytest.skip("this Polars has no external readers")


@pytest.fixture(
    scope="module", params=["plain", "indexed", "gzip", "array_record", "npy", "npz", "deflated", "parquet"]
)
def dataset(request, tmp_path_factory):
    """A hive folder, and its rows as they were given."""
    kind, folder, parts = request.param, tmp_path_factory.mktemp(request.param), []
    for day, size in enumerate(SIZES):
        n = np.arange(size) + sum(SIZES[:day])
        columns = {"k": n * 7919 % 100, "n": n, "s": np.array([f"{i:04}" * (i % 900) for i in n], "U3600")}
        part, path = pl.DataFrame(columns, schema_overrides={"s": pl.String}), folder / f"day={day}/part"
        path.parent.mkdir()
        if kind in ("plain", "indexed", "gzip"):
            data = frame(example(row) for row in part.to_dicts())
            path.write_bytes(gzip.compress(data, 1) if kind == "gzip" else data)
        elif kind == "npy":
            part = part.with_columns(pl.col("s").str.head(50))
            np.save(path, np.rec.fromarrays([columns["k"], n, columns["s"].astype("U50")], names=list(columns)))
        elif kind in ("npz", "deflated"):
            part, columns["s"] = part.with_columns(pl.col("s").str.head(400)), columns["s"].astype("U400")
            (np.savez if kind == "npz" else np.savez_compressed)(path, **columns)
        elif kind == "parquet":
            part.write_parquet(path, row_group_size=200)
        else:
            sf.write_array_record(part, path.with_suffix(".array_record"), group_size=7)
        parts.append(part.with_columns(day=pl.lit(day, pl.Int64)))
    if kind == "indexed":
        sf.index(folder)
    return folder, pl.concat(parts)


def random_step(rng, names):
    total, index = sum(SIZES), pl.col(rng.choice([name for name in names if name.startswith("i")] or ["n"]))
    a, b = (rng.choice([0, 1, 699, 700, 701, total - 1, total + 5, rng.randrange(total)]) for _ in range(2))
    tests = [pl.col("k") < rng.choice([0, 1, 5, 90]), pl.col("day") != 3, pl.col("day") + pl.col("k") > 100]
    tests += [index < a, index >= a, index == a, a > index, index.is_between(a, b, rng.choice(["both", "none"]))]
    tests += [pl.col("s").str.len_bytes() < 20, pl.lit(None, pl.Boolean), (index > a) | (pl.col("day") == 0)]
    test, other, name = rng.choice(tests), rng.choice(tests), f"i{len(names)}"
    return rng.choice(
        [
            lambda rows: rows.filter(test),
            lambda rows: rows.filter(test, other),
            lambda rows: rows.slice(a, b),
            lambda rows: rows.slice(-a - 1, b),
            lambda rows: rows.slice(a),
            lambda rows: rows.tail(b),
            lambda rows: rows.head(b),
            lambda rows: rows.with_row_index(name, b % 3),
            lambda rows: rows.sort("n", descending=True).head(b),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_queries_equal_eager_ones(dataset, route, engine, seed):
    (folder, rows), rng = dataset, random.Random(seed)
    options = [{}, {"row_index_name": "index", "row_index_offset": 4}, {"n_rows": 2000}][seed]
    scan = sf.scan(folder, **options)
    rows = rows.with_row_index("index", 4) if seed == 1 else rows.head(options.get("n_rows", rows.height))
    for _ in range(20):
        lazy, eager = scan, rows
        for _ in range(rng.randint(1, 3)):
            step = random_step(rng, eager.columns)
            lazy, eager = step(lazy), step(eager)
        last = rng.choice([pl.all(), pl.len(), "day", rng.sample(eager.columns, 2)])
        assert_frame_equal(lazy.select(last).collect(engine=engine), eager.select(last))


def with_damage(tmp_path):
    """Ten records, of which the fourth has a wrong checksum."""
    data = bytearray(frame(numbered(1, 11)))
    data[len(data) // 10 * 4 - 1] ^= 1
    (tmp_path / "a").write_bytes(data)
    return sf.scan_tfrecord(tmp_path / "a", infer_schema_length=1)


@needs_slices
def test_counts_and_slices_decode_no_other_rows(tmp_path, engine):
    scan = with_damage(tmp_path)
    assert scan.select(pl.len()).collect(engine=engine).item() == 10
    for query in [scan.tail(2), scan.slice(8), scan.with_row_index().filter(pl.col("index") > 8).drop("index").tail(2)]:
        assert query.collect(engine=engine)["n"][-1] == 10
    with pytest.raises(sf.CorruptDataError, match="record 3"):
        scan.slice(2, 5).collect(engine=engine)


def test_a_range_of_the_row_index_is_a_slice(tmp_path, route):
    with_damage(tmp_path)
    scan = sf.scan_tfrecord(tmp_path / "a", infer_schema_length=1, row_index_name="i", row_index_offset=100)
    assert scan.filter(pl.col("i").is_between(106, 107)).collect()["n"].to_list() == [7, 8]
    assert scan.filter(pl.col("i") >= 108).collect()["n"].to_list() == [9, 10]
    assert scan.filter(pl.col("i") < 102).collect()["n"].to_list() == [1, 2]


def test_other_columns_are_decoded_only_for_rows_that_pass(tmp_path, route, engine):
    records = [example(n=n, small=1000 * (n % 50 == 7)) for n in range(100_000)]
    scan = sf.scan_tfrecord(write(tmp_path / "a", records), schema={"n": pl.Int64, "small": pl.Int8})
    for test, count in [(pl.col("n") % 1000 == 0, 100), (pl.col("n") % 50 != 7, 98_000)]:
        assert scan.filter(test).collect(engine=engine).shape == (count, 2)
    with pytest.raises((sf.SchemaError, pl.exceptions.ComputeError), match="record 57"):
        scan.filter(pl.col("n") > 7).collect(engine=engine)
    assert duckdb.sql("select sum(small), count(*) from scan where n < 5").fetchall() == [(0, 5)]


@needs_slices
def test_frames_within_payloads_are_not_counted(tmp_path):
    inner = frame([b"x" * 100] * 9000)
    path = write(tmp_path / "a", [inner + struct.pack("<i", n) for n in range(12)])
    scan = sf.scan_tfrecord(path, record_type="raw")
    assert scan.select(pl.len()).collect().item() == 12
    assert [record[-4] for record in scan.slice(-3, 2).collect()["record"]] == [9, 10]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(sf.CorruptDataError, match=r"record 11.*truncated"):
        sf.scan_tfrecord(path, record_type="raw").select(pl.len()).collect()


def test_a_scan_that_is_used_twice_is_read_once(tmp_path, route, engine, monkeypatch):
    scan, runs, start = sf.scan_tfrecord(write(tmp_path / "a", numbered(0, 5))), [], _plugin._pushdown.start
    monkeypatch.setattr(_plugin._pushdown, "start", lambda *given, **named: runs.append(1) or start(*given, **named))
    assert scan.join(scan, on="n").collect(engine=engine).height == 5
    # Polars' streaming engine shares no IO plugin.
    assert len(runs) == 1 or (engine == "streaming" and "PYTHON" in scan.explain())


def test_explain_names_the_format_and_the_source(tmp_path, route):
    text = sf.scan(write(tmp_path / "clicks\x1b", numbered(0, 5))).explain()
    if int(pl.__version__.split(".")[0]) >= 2:
        assert "tfrecord" in text and "clicks\\x1b" in text
    assert "\x1b" not in text


def test_the_command_takes_an_offset(tmp_path):
    data = frame(numbered(0, 9))
    (tmp_path / "a").write_bytes(data)
    flags = ["-n", 2, "--row-index-name", "i", "--offset"]
    for source, offset in [("-", 6), (tmp_path / "a", 6), (tmp_path / "a", -3)]:
        assert run("head", source, *flags, offset, stdin=data)[1].split()[4:] == ["6", "6", "7", "7"]
    assert "stream" in run("head", "-", *flags, -3, stdin=data)[2]
    assert run("convert", tmp_path / "a", tmp_path / "b.parquet", "--offset", 7)[0] == 0
    assert pl.read_parquet(tmp_path / "b.parquet")["n"].to_list() == [7, 8]


def test_a_random_filter_runs_once(tmp_path, engine):
    sf.write_tfrecord(pl.DataFrame({"coin": [[0, 1]] * 20_000}), tmp_path / "a")
    heads = sf.scan(tmp_path / "a").filter(pl.col("coin").list.sample(1).list.first() == 1)
    # Tossing twice would keep a quarter. These bounds are 28 standard deviations from a half.
    assert 8_000 < heads.collect(engine=engine).height < 12_000
