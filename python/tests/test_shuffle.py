"""`convert(shuffle=True)`."""

import os
import subprocess
import sys

import polars as pl
import pyarrow.parquet as pq
import pytest
from records import example, frame, numbered, unframe, write
from scipy.stats import chisquare

import shardframe as sf


def splitmix64(state, position):
    """Follows Vigna's reference implementation."""
    z = (state + 0x9E3779B97F4A7C15 * (position + 1)) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def expected_order(rows, seed):
    return sorted(range(rows), key=lambda row: splitmix64(splitmix64(seed, 0), row))


def test_records_are_reordered_and_untouched(tmp_path):
    # No encoder of Examples would write the keys in this order, or keep the unknown field.
    records = [example(z=n) + example(a=n) + b"\x78\x01" for n in range(3000)]
    write(tmp_path / "in/a", records[:100])
    write(tmp_path / "in/b", records[100:])
    summary = sf.convert(tmp_path / "in", tmp_path / "out/train.tfrecord@4", shuffle=True, seed=5)
    shards = [unframe(path.read_bytes()) for path in sorted(tmp_path.glob("out/train*-of-00004"))]
    assert summary.rows == 3000 and list(map(len, shards)) == [750] * 4
    assert [record for shard in shards for record in shard] == [records[row] for row in expected_order(3000, 5)]


def test_the_command_gives_the_same_order(tmp_path):
    source = write(tmp_path / "a", numbered(0, 500))
    command = [sys.executable, "-m", "shardframe", "convert", source, tmp_path / "a.parquet", "--shuffle", "--seed=9"]
    subprocess.run(command, check=True, capture_output=True)
    assert pq.read_table(tmp_path / "a.parquet")["n"].to_pylist() == expected_order(500, 9)


def test_every_order_is_as_likely():
    orders = pl.Series([str(expected_order(4, seed)) for seed in range(4800)]).value_counts()
    assert len(orders) == 24 and chisquare(orders["count"]).pvalue > 0.001


def test_rows_are_shuffled_within_partitions(tmp_path):
    source = write(tmp_path / "a", [example(n=n, key=n % 2) for n in range(100)])
    sf.convert(source, f"{tmp_path}/out/", shuffle=True, partition_by="key")
    assert pl.read_parquet(tmp_path / "out/key=1")["n"].to_list() == [n for n in expected_order(100, 0) if n % 2]


@pytest.mark.parametrize("is_cut", [False, True])
def test_more_than_memory_holds_leaves_no_temporary_file(tmp_path, is_cut):
    records = [bytes([n]) * 2**20 for n in range(150)]
    (tmp_path / "a").write_bytes(frame(records)[: -1 if is_cut else None])
    options = {"record_type": "raw", "shuffle": True}
    if is_cut:
        with pytest.raises(sf.CorruptDataError):
            sf.convert(tmp_path / "a", tmp_path / "b.tfrecord", **options)
    else:
        sf.convert(tmp_path / "a", tmp_path / "b.tfrecord", **options)
        assert unframe((tmp_path / "b.tfrecord").read_bytes()) == [records[row] for row in expected_order(150, 0)]
    assert sorted(os.listdir(tmp_path)) == (["a"] if is_cut else ["a", "b.tfrecord"])


@pytest.mark.parametrize(
    ("dest", "options", "message"),
    [
        ("out/", {"shuffle": True}, "train@16"),
        ("out/", {"shuffle": True, "resume": True}, "shuffle"),
        ("out.parquet", {"seed": 1}, "shuffle=True"),
    ],
)
def test_impossible_requests(tmp_path, dest, options, message):
    with pytest.raises(ValueError, match=message):
        sf.convert(write(tmp_path / "a", numbered(0, 3)), f"{tmp_path}/{dest}", **options)
