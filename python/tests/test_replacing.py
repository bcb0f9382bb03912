"""What a write replaces and what it leaves, and folders of days that are kept for long."""

import datetime as dt
import json
import os
import shutil
from pathlib import Path

import polars as pl
import pyarrow.dataset as ds
import pytest
from polars.testing import assert_frame_equal
from records import example, numbered, write

import shardframe as sf

ROWS = pl.DataFrame({"n": [0, 1, 2]})
FORMATS = ["tfrecord", "array_record", "parquet", "ipc"]


def day(number, **columns):
    date = dt.date(2026, 1, number)
    return pl.select(at=pl.lit(date).cast(pl.Datetime("ms")), ok=True, **columns, day=date)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("t@3", "t@2.gz"),
        ("t@3.gz", "t@3"),
        ("t.tfrecord@3", "t@3"),
        ("t@3.tfrecord", "t.tfrecord.gz@2"),
        ("t@3.pq", "t@3.parquet"),
    ],
)
def test_a_set_replaces_its_earlier_generation_and_two_are_refused(tmp_path, old, new):
    sf.write(ROWS + 9, tmp_path / "old" / old)
    shutil.copytree(tmp_path / "old", tmp_path / "out")
    sf.write(ROWS, tmp_path / "out" / new)
    sf.write(ROWS, tmp_path / "fresh" / new)
    assert sorted(os.listdir(tmp_path / "out")) == sorted(os.listdir(tmp_path / "fresh"))
    with pytest.raises(FileExistsError):
        sf.convert(tmp_path / "fresh", tmp_path / "old" / new)
    shutil.copytree(tmp_path / "old", tmp_path / "out", dirs_exist_ok=True, ignore=shutil.ignore_patterns("_*"))
    if not new.endswith("parquet"):
        for source in ["out", "out/t*"]:
            with pytest.raises(ValueError, match="two generations"):
                sf.read(tmp_path / source)
    assert_frame_equal(sf.read(tmp_path / "out" / new), ROWS)


@pytest.mark.parametrize("other", ["t@3.parquet", "t@3.array_record", "t2@3", "t@3.labels.tfrecord", "t.tfrecord"])
def test_a_set_leaves_other_data_of_a_like_name(tmp_path, other):
    files = sf.write(ROWS, tmp_path / other).files
    sf.write(ROWS, tmp_path / "t@2")
    assert_frame_equal(sf.read(files), ROWS)


def test_shards_replace_the_file_that_their_destination_names(tmp_path):
    sf.write(ROWS, tmp_path / "t.parquet")
    sf.write(ROWS, tmp_path / "t.parquet", max_rows_per_file=2)
    assert_frame_equal(sf.read(tmp_path), ROWS)
    # This may well be a merge of the shards, which stay.
    sf.write(ROWS, tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="two generations"):
        sf.read(tmp_path)


@pytest.mark.parametrize("dest", ["t.tfrecord", "t@2"])
def test_indexes_and_checksums_go_with_their_files(tmp_path, dest):
    for file in map(Path, sf.write(ROWS, tmp_path / dest).files):
        file.with_name(f".{file.name}.crc").touch()
    sf.index(tmp_path)
    sf.write(ROWS, tmp_path / dest)
    assert not [name for name in os.listdir(tmp_path) if name.endswith((".idx", ".crc"))]


def test_backups_and_what_beam_leaves_are_no_data(tmp_path):
    for name in ["t-00000-of-00001", "t-00000-of-00001.tmp", "t-00000-of-00001.BAK", "beam-temp-t-1a2b/3c4d.t"]:
        write(tmp_path / name, numbered(0, 3))
    for source in ["", "*", "**/*t*", "*.tmp", "t-00000-of-00001.BAK"]:
        assert_frame_equal(sf.read(tmp_path / source), ROWS)


def test_the_shards_of_tfds_keep_the_rows_that_it_states(tmp_path):
    sf.write(ROWS, tmp_path / "d-train.tfrecord@2", write_schema=False)
    info = {"name": "d", "splits": [{"name": "train", "shardLengths": ["2", "1"]}]}
    (tmp_path / "dataset_info.json").write_text(json.dumps(info))
    for rows, count in [(ROWS.head(2), 2), (ROWS, 3)]:
        with pytest.raises(ValueError, match="description"):
            sf.write(rows, tmp_path / f"d-train.tfrecord@{count}")
    sf.write(ROWS + 1, tmp_path / "d-train.tfrecord@2")
    assert_frame_equal(sf.read(tmp_path), ROWS + 1)


def test_a_write_into_a_set_keeps_its_types(tmp_path):
    _, second = sf.write(pl.concat([day(1), day(2)]), tmp_path / "t@2").files
    sf.write_tfrecord(day(3, extra=1), second)
    assert_frame_equal(sf.read(tmp_path), pl.concat([day(1), day(3, extra=1)], how="diagonal"))
    with pytest.raises(sf.SchemaError, match=r"Datetime\(ms\).*Datetime\(us\)"):
        sf.write_tfrecord(day(3).cast({"at": pl.Datetime("us")}), second)


@pytest.mark.parametrize("format", FORMATS)
def test_a_folder_of_days_is_kept(tmp_path, format):
    logs, days = tmp_path / "logs", {}

    def check():
        expected = pl.concat([days[number] for number in sorted(days)], how="diagonal_relaxed")
        sf.convert(logs, f"{tmp_path}/compact/", overwrite=True)
        for folder in ["logs", "compact"]:
            for found in [sf.read(tmp_path / folder), sf.scan(tmp_path / folder).collect()]:
                assert_frame_equal(found, expected, check_column_order=False)
        assert ds.dataset(tmp_path / "compact").count_rows() == expected.height

    days |= {1: day(1), 2: pl.concat([day(2)] * 3)}
    sf.write(pl.concat(days.values()), logs, format=format, partition_by="day", max_rows_per_file=1)
    check()
    days[3] = day(3, small=pl.lit(1, pl.Int32))
    sf.write(days[3], logs, partition_by="day")
    check()
    days[4] = day(4, small=pl.lit(2**40))
    sf.write(days[4], logs / "day=2026-01-04/part@1")
    check()
    days[2] = day(2, point=pl.struct(x=1))
    sf.write(days[2].drop("day"), logs / "day=2026-01-02/part@1")
    check()
    days[5] = day(5, point=pl.struct(x=2, y=pl.lit("a")))
    sf.write(days[5], logs, partition_by="day")
    check()


@pytest.mark.parametrize("format", ["tfrecord", "npy", "npz"])
def test_times_get_the_unit_of_the_folder(tmp_path, format):
    sf.write(day(1), tmp_path, format=format, partition_by="day")
    finer = day(2).cast({"at": pl.Datetime("us")})
    with pytest.raises(sf.SchemaError, match="not exact"):
        sf.write(finer.with_columns(pl.col("at") + dt.timedelta(microseconds=1)), tmp_path, partition_by="day")
    sf.write(finer, tmp_path, partition_by="day")
    assert_frame_equal(sf.read(tmp_path), pl.concat([day(1), day(2)]))


@pytest.mark.parametrize("format", [*FORMATS, "npz"])
@pytest.mark.parametrize(
    ("rows", "dest", "options", "message"),
    [
        (day(2).with_columns(ok=pl.lit("yes")), "", {"partition_by": "day"}, '"ok" is String here and Boolean there'),
        (day(2).with_columns(at=1).drop("day"), "day=2026-01-02/part@1", {}, '"at" is Int32 here'),
        (day(2), "", {"partition_by": "ok"}, "hive keys"),
        (day(2), "", {"partition_by": ["day", "ok"]}, "hive keys"),
        (day(2), "shop=1/part@1", {}, "hive keys"),
        (day(2), "", {"partition_by": "day", "format": "npy"}, "its partitions are"),
        (day(2), "day=2026-01-03/part@1", {}, "name of its folder"),
    ],
)
def test_what_would_make_a_folder_unreadable_is_refused(tmp_path, format, rows, dest, options, message):
    sf.write(day(1), tmp_path, format=format, partition_by="day")
    with pytest.raises((ValueError, sf.SchemaError), match=message):
        sf.write(rows, tmp_path / dest, **options)
    assert_frame_equal(sf.read(tmp_path), day(1))
    assert os.listdir(tmp_path) == ["day=2026-01-01"]


def test_folders_of_experiments_are_no_dataset(tmp_path):
    for width in [2, 3]:
        sf.write(pl.select(data=pl.lit([0] * width).cast(pl.Array(pl.Int8, width))), tmp_path / f"dim={width}/e.npy")
    assert sf.read(tmp_path / "dim=3").rows() == [([0, 0, 0],)]


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        (pl.Series(["a"], dtype=pl.Enum(["a"])), pl.Series(["b"], dtype=pl.Enum(["b", "a"])), pl.Enum(["a", "b"])),
        (pl.Series([-1], dtype=pl.Int8), pl.Series([255], dtype=pl.UInt8), pl.Int64),
        (pl.Series([None]), pl.Series([[[1], [2, 3]]]), pl.List(pl.List(pl.Int64))),
        (pl.Series([[1]], dtype=pl.Array(pl.Int8, 1)), pl.Series([[1, 2]], dtype=pl.List(pl.Int8)), pl.List(pl.Int8)),
        (pl.Series(["a"]), pl.Series([b"\xff"]), pl.Binary),
        (pl.Series([-1]), pl.Series([2**62], dtype=pl.UInt64), pl.Int64),
        (pl.Series([1]).cast(pl.Datetime("ms")), pl.Series([1]).cast(pl.Datetime("us")), None),
        (pl.Series([1]).cast(pl.Date), pl.Series([1]), None),
        (pl.Series([[1]]), pl.Series([[[1]]]), None),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_sidecars_merge_by_name(tmp_path, first, second, merged):
    for name, values in [("a", first), ("b", second)]:
        sf.write(pl.DataFrame({"x": values, "ok": True}), tmp_path / f"{name}@1")
    if merged is None:
        with pytest.raises(sf.SchemaError, match='column "x" is'):
            sf.read(tmp_path)
        assert sf.read(tmp_path, columns=["ok"]).rows() == [(True,), (True,)]
    else:
        assert_frame_equal(
            sf.read(tmp_path), pl.DataFrame({"x": first.cast(merged).append(second.cast(merged)), "ok": True})
        )


def test_shards_without_a_sidecar_beside_ours(tmp_path):
    write(tmp_path / "day=2026-01-01/part-r-00000", [example(n=1)] * 20_000 + [example(n=1, late="x")])
    sf.write(day(2, n=pl.lit(2, pl.Int64)), tmp_path, partition_by="day")
    found = sf.read(tmp_path)
    assert_frame_equal(found.tail(1).drop("late"), day(2, n=pl.lit(2, pl.Int64)), check_column_order=False)
    assert found["late"].drop_nulls().to_list() == ["x"]
    write(tmp_path / "day=2026-01-03/part-r-00000", [example(at=5)])
    with pytest.raises(sf.SchemaError, match="no stated type"):
        sf.read(tmp_path)


def test_a_partition_of_another_writer_is_replaced_whole(tmp_path):
    for name in ["month=01/part-r-00000", "month=01/late/x.tfrecord", "month=02/part-r-00000"]:
        write(tmp_path / name, numbered(5, 6))
    (tmp_path / "month=01/README.md").write_text("notes")
    with pytest.raises(FileExistsError, match="older copy"):
        sf.write(ROWS, tmp_path / "month=01/part@1")
    sf.write(ROWS.with_columns(month=1), tmp_path, partition_by="month")
    assert sf.read(tmp_path).rows() == [(0, 1), (1, 1), (2, 1), (5, 2)]
    assert sorted(os.listdir(tmp_path / "month=01")) == ["README.md", "_part.schema.json", "part-00000-of-00001"]


@pytest.mark.posix
def test_no_files_behind_a_link_are_removed(tmp_path):
    archived = write(tmp_path / "archive/a.tfrecord", numbered(0, 1))
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/k=0").symlink_to(tmp_path / "archive")
    with pytest.raises(ValueError, match="link"):
        sf.write(ROWS.with_columns(k=1), tmp_path / "logs", partition_by="k", other_partitions="delete")
    assert archived.exists()


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "is_replaced"),
    [
        (["k=1/part-0", "k=1/part-1"], ["k=1/part-0"], True),
        (["k=1/part-0-a1b2c3"], ["k=1/part-0-d4e5f6"], False),
        (["k=1/part-0", "k=1/part-manual"], ["k=1/part-0"], False),
        (["part-0", "part-1"], ["part-0"], True),
        (["t-00000-of-00002", "t-00001-of-00002"], ["t-00000-of-00001"], True),
        (["k=1/a", "k=1/b"], ["k=1/a"], False),
        (["shard_0", "shard_1"], ["shard_0"], False),
        (["part-0-a1b2c3"], ["part-0-d4e5f6"], False),
    ],
)
def test_a_folder_that_is_converted_again_has_no_stale_rows(tmp_path, old, new, is_replaced, resume):
    for source, names in [("old", old), ("new", new)]:
        for name in names:
            write(tmp_path / source / name, [example(source=source)])
    sf.convert(tmp_path / "old", f"{tmp_path}/out/")
    if is_replaced:
        sf.convert(tmp_path / "new", f"{tmp_path}/out/", overwrite=True, resume=resume)
    else:
        with pytest.raises(FileExistsError, match="older copy"):
            sf.convert(tmp_path / "new", f"{tmp_path}/out/", overwrite=True, resume=resume)
    expected = ["new"] * len(new) if is_replaced else ["old"] * len(old)
    assert ds.dataset(tmp_path / "out").to_table()["source"].to_pylist() == expected


def test_conversions_of_other_sources_add_to_a_folder(tmp_path):
    for month in ["01", "02"]:
        sf.convert(write(tmp_path / month / f"log-{month}", numbered(0, 1)).parent, f"{tmp_path}/out/", overwrite=True)
    assert sf.read(tmp_path / "out").height == 2


def test_a_column_that_few_of_many_parquet_files_have(tmp_path):
    for name, frame in [("a", ROWS), ("b", ROWS.with_columns(rare=True)), ("c", ROWS)]:
        sf.write(frame, tmp_path / f"k=1/{name}.parquet")
    assert sf.read(tmp_path)["rare"].to_list() == [None] * 3 + [True] * 3 + [None] * 3
    assert sf.scan(tmp_path).select("k").collect().height == 9
    with pytest.raises((sf.SchemaError, pl.exceptions.ComputeError), match="rare"):
        sf.scan(tmp_path).collect()


def test_the_newest_partition_is_in_the_sample_of_columns(tmp_path):
    sf.write(pl.DataFrame({"k": range(1100), "n": 0}), tmp_path, partition_by="k", format="ipc")
    sf.write(pl.DataFrame({"k": [498], "n": 1, "rare": True}), tmp_path, partition_by="k")
    assert sf.scan(tmp_path).collect()["rare"].sum() == 1


def test_a_file_gets_no_sidecar_beside_partitions_that_have_none(tmp_path):
    for name in ["data.tfrecord", "part-0.tfrecord"]:
        logs = tmp_path / name[:4]
        sf.write(day(1).drop("day"), logs / "k=1" / name, write_schema=False)
        sf.write(day(2).drop("day"), logs / "k=2" / name)
        assert sf.read(logs)["at"].to_list() == pl.concat([day(1), day(2)])["at"].cast(pl.Int64).to_list()


@pytest.mark.parametrize("name", ["00000000.parquet", "3f2a77c0e1-0.parquet", "data_0.parquet"])
def test_a_part_is_refused_beside_the_files_of_other_tools(tmp_path, name):
    ROWS.write_parquet(tmp_path / "k=1" / name, mkdir=True)
    (tmp_path / "_metadata").write_text("a list of the old files")
    with pytest.raises(FileExistsError, match="older copy"):
        sf.write(ROWS, tmp_path / "k=1/part@1")
    sf.write(ROWS.with_columns(k=1), tmp_path, partition_by="k")
    assert sf.read(tmp_path).height == 3
    assert not (tmp_path / "_metadata").exists()


def test_a_run_may_be_named_like_a_backup(tmp_path):
    runs = ["a", "exp.bak", "x.tmp"]
    sf.write_events(pl.DataFrame({"run": runs, "tag": "loss", "step": 1, "value": 0.5}), tmp_path)
    assert sf.read_events(tmp_path)["run"].to_list() == sf.read(tmp_path)["run"].to_list() == runs
