"""`open_batches(shard=(i, n))`."""

import gzip

import numpy as np
import polars as pl
import pytest
from records import example, frame, numbered, write

import shardframe as sf

ROWS = 3000
WRITERS = {
    "plain": lambda path, rows: path.write_bytes(frame(example(n=n) for n in rows)),
    "nested": lambda path, rows: path.write_bytes(frame(example(n=n, inner=frame(numbered(0, 2))) for n in rows)),
    "gzip": lambda path, rows: path.write_bytes(gzip.compress(frame(example(n=n) for n in rows), 0)),
    "npy": lambda path, rows: np.save(path, np.array([(n,) for n in rows], [("n", "i8")])),
    "npz": lambda path, rows: np.savez(path, n=np.array(rows, "i8")),
    "parquet": lambda path, rows: pl.Series("n", rows, pl.Int64).to_frame().write_parquet(path, row_group_size=99),
}


def shards(source, count, **options):
    runs = [sf.open_batches(source, shard=(index, count), **options) for index in range(count)]
    assert all(run.schema == runs[0].schema for run in runs)
    return [[n for batch in run for n in batch["n"]] for run in runs]


@pytest.mark.parametrize("edges", [[0, ROWS], [0, 700, 700, 701, ROWS]])
@pytest.mark.parametrize("kind", WRITERS)
def test_shards_are_disjoint_complete_and_balanced(tmp_path, kind, edges):
    for number, start in enumerate(edges[:-1]):
        WRITERS[kind](tmp_path / f"part{number}", range(start, edges[number + 1]))
    for count in [1, 2, 7]:
        runs = shards(tmp_path, count, batch_bytes=2**16)
        assert [n for run in runs for n in run] == [*range(ROWS)]
        assert max(map(len, runs)) <= 1.3 * ROWS / count
        assert shards(tmp_path, count, n_rows=5) == [run[:5] for run in runs]


def test_more_shards_than_rows(tmp_path):
    write(tmp_path / "records/a", numbered(0, 3))
    for n in range(3):
        np.save(tmp_path / f"{n}.npy", np.array(n))
    for runs in [shards(tmp_path / "records", 9), shards(tmp_path / "*.npy", 9, row_per_file=True, column_name="n")]:
        assert [n for run in runs for n in run] == [0, 1, 2]


def test_an_index_gives_the_same_shards(tmp_path):
    path = write(tmp_path / "a", numbered(0, 500))
    before = shards(path, 4)
    sf.index(path)
    assert shards(path, 4) == before


def test_added_columns_follow_their_rows(tmp_path):
    for key in range(3):
        write(tmp_path / f"k={key}/a", numbered(10 * key, 10 * key + 10))
    runs = [pl.concat(sf.open_batches(tmp_path, shard=(index, 2), include_file_paths="path")) for index in range(2)]
    assert pl.concat(runs).equals(sf.read(tmp_path, include_file_paths="path"))


def test_damage_is_reported_with_its_place_in_the_file(tmp_path):
    (tmp_path / "a").write_bytes(frame(numbered(0, 100))[:-1])
    options = {"schema": {"n": pl.Int64}, "record_type": "example", "infer_schema_length": 5}
    assert list(sf.open_batches(tmp_path, shard=(0, 2), **options))
    with pytest.raises(sf.CorruptDataError, match="record 99"):
        list(sf.open_batches(tmp_path, shard=(1, 2), **options))


@pytest.mark.parametrize("options", [{"shard": (2, 2)}, {"shard": (0, 0)}, {"shard": (-1, 2)}, {"row_index_name": "i"}])
def test_impossible_shards(options):
    with pytest.raises(ValueError, match="shard"):
        sf.open_batches(frame(numbered(0, 3)), **{"shard": (0, 2), **options})


def test_shards_of_an_object(s3, url):
    s3.put(f"{url}/a", frame(numbered(0, 20_000)))
    assert [n for run in shards(url, 3, storage_options=s3.options) for n in run] == [*range(20_000)]
    assert [run[0] for run in shards(url, 2, storage_options=s3.options, n_rows=1)] == [0, pytest.approx(10_000, 0.1)]
