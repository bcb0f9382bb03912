import bz2
import datetime as dt
import gzip
import io
import os
import subprocess
import sys
import tarfile
import zlib

import numpy as np
import polars as pl
import pytest
import zstandard
from conftest import run_python
from records import example, frame, numbered, write

import shardframe as sf

CODECS = {"gzip": gzip.compress, "zlib": zlib.compress, "zstd": zstandard.compress, "bzip2": bz2.compress}


def numbers(source, **options):
    return sf.scan_tfrecord(source, **options).collect()["n"].to_list()


@pytest.fixture
def shards(tmp_path):
    for shard in range(3):
        write(tmp_path / f"train-{shard:05}-of-00003", numbered(2 * shard, 2 * shard + 2))
    return tmp_path


@pytest.mark.parametrize("pattern", ["", "train@3", "train@*", "train-*", "**/train-0000[0-2]*"])
def test_ways_to_name_shards(shards, pattern):
    assert numbers(shards / pattern) == numbers(f"{shards}/{pattern}") == list(range(6))


def test_a_list_keeps_its_order(shards):
    assert numbers([shards / "train-00002-of-00003", frame(numbered(9, 10)), shards / "*00000-*"]) == [4, 5, 9, 0, 1]


def test_file_objects(shards):
    with open(shards / "train-00000-of-00003", "rb") as file:
        assert numbers(file) == [0, 1]
        file.seek(len(frame(numbered(0, 1))))
        assert numbers(file) == [1]
    assert numbers(io.BytesIO(frame(numbered(0, 3)))) == [0, 1, 2]
    with open(shards / "train-00000-of-00003") as text, pytest.raises(TypeError, match="rb"):
        numbers(text)


def test_home(shards, monkeypatch):
    monkeypatch.setenv("HOME", str(shards))
    assert numbers("~/train@3") == list(range(6))


def test_natural_order_and_subfolders(tmp_path):
    for n, name in enumerate(["a/2", "a/10", "b2/x", "b10/x"]):
        write(tmp_path / name, numbered(n, n + 1))
    assert numbers(tmp_path) == [0, 1, 2, 3]


def test_missing_shards_are_named(shards):
    (shards / "train-00001-of-00003").unlink()
    for source in [shards, shards / "train@3"]:
        with pytest.raises(FileNotFoundError, match=r"train-00001-of-00003.*allow_missing_shards"):
            numbers(source)
        assert numbers(source, allow_missing_shards=True) == [0, 1, 4, 5]
    assert numbers(shards / "train-*") == [0, 1, 4, 5]


@pytest.mark.parametrize("name", ["nothing", "*.nothing", "nothing@3", "train@4"])
def test_no_match(shards, name):
    with pytest.raises(FileNotFoundError):
        numbers(shards / name)


def test_sidecars_and_empty_shards_pass(shards):
    for name in ["_SUCCESS", ".x.crc", "a.idx", "info.json", "README.md"]:
        (shards / name).write_text("80 120")
    (shards / "empty").touch()
    (shards / "empty.gz").write_bytes(gzip.compress(b""))
    assert numbers(shards) == list(range(6))


def test_skipped_data_warns(shards):
    write(shards / "_more" / "x", numbered(9, 10))
    with pytest.warns(sf.ShardframeWarning, match=r"_more.x.*hidden_file_prefix"):
        assert numbers(shards) == list(range(6))
    assert numbers(shards, hidden_file_prefix=".") == [9, *range(6)]


def foreign_files():
    parquet, npy, tar = io.BytesIO(), io.BytesIO(), io.BytesIO()
    pl.DataFrame({"a": [1]}).write_parquet(parquet)
    np.save(npy, np.arange(3))
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("x"))
    yield from [("Parquet", parquet.getvalue()), ("npy", npy.getvalue()), ("tar", tar.getvalue())]
    yield "tar", gzip.compress(tar.getvalue())
    yield "Git LFS", b"version https://git-lfs.github.com/spec/v1\n"
    yield "HTML", b"<!DOCTYPE html><html>"


@pytest.mark.parametrize(("kind", "content"), list(foreign_files()), ids=lambda value: str(value)[:8])
def test_a_foreign_file_is_described(shards, kind, content):
    (shards / "zz-1").write_bytes(content)
    with pytest.raises((sf.CorruptDataError, sf.UnsupportedError), match=f"zz-1.*{kind}"):
        numbers(shards)


@pytest.mark.parametrize("codec", CODECS)
def test_compression_is_detected_across_members(codec):
    data = frame(numbered(0, 100))
    members = b"".join(CODECS[codec](piece) for piece in [data[:37], b"", data[37:]])
    assert numbers(members) == numbers(members, compression=codec) == list(range(100))
    assert sf.inspect(members).files[0].compression == codec


@pytest.mark.parametrize("length", [35_615, 559_903, 40_056, 376])
def test_a_plain_file_may_start_with_magic_bytes(length):
    assert sf.read_tfrecord(frame([b"\xff" * length]))["record"].to_list() == [b"\xff" * length]


def test_row_index_and_file_paths(shards, engine):
    scan = sf.scan_tfrecord(shards, include_file_paths="path", row_index_name="row", row_index_offset=10)
    assert scan.collect_schema() == {"row": pl.UInt32, "n": pl.Int64, "path": pl.String}
    rows = scan.filter(pl.col("n") == 3).select("path", "row").collect(engine=engine).rows()
    assert rows == [(str(shards / "train-00001-of-00003"), 13)]
    with pytest.raises(sf.SchemaError, match="row_index_name"):
        sf.scan_tfrecord(shards, row_index_name="n")


def test_hive_columns_equal_those_of_parquet(tmp_path):
    folders = ["day=2026-01-31/id=1/tag=a%20b/x=0.5", "day=2026-02-01/id=-2/tag=__HIVE_DEFAULT_PARTITION__/x=1.5"]
    for n, folder in enumerate(folders):
        write(tmp_path / "tf" / folder / "part", [example(n=n)])
        (tmp_path / "pq" / folder).mkdir(parents=True)
        pl.DataFrame({"n": [n]}).write_parquet(tmp_path / "pq" / folder / "part.parquet")
    ours, theirs = sf.scan_tfrecord(tmp_path / "tf").collect(), pl.scan_parquet(tmp_path / "pq").collect()
    assert (ours.schema, ours.rows()) == (theirs.schema, theirs.rows())
    assert ours["day"][0] == dt.date(2026, 1, 31)
    assert sf.read_tfrecord(tmp_path / "tf/**/part").columns == ["n"]
    assert sf.read_tfrecord(tmp_path / "tf/**/part", hive_partitioning=True).equals(ours)
    assert sf.read_tfrecord(tmp_path / "tf", hive_schema={"id": pl.String})["id"].to_list() == ["1", "-2"]
    sf.convert(tmp_path / "tf", f"{tmp_path}/out/")
    assert pl.read_parquet(tmp_path / "out").equals(theirs)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        ("007", pl.Enum(["7"])),
        ("1.1", pl.Decimal(5, 0)),
        ("2026-01-31T01:02:03.0045", pl.Datetime("ms")),
        ("2026-01-31T01:02:03", pl.Date),
    ],
)
def test_a_hive_value_is_never_changed(tmp_path, value, dtype):
    write(tmp_path / f"k={value}/a", numbered(0, 1))
    with pytest.raises(sf.SchemaError, match="does not hold"):
        sf.read_tfrecord(tmp_path, hive_schema={"k": dtype})


def test_hive_inference_merges_no_partitions(tmp_path):
    for value in ["1.1", "1.10"]:
        write(tmp_path / f"v={value}/t=2026-01-31T09:00:00/a", numbered(0, 1))
    found = sf.read_tfrecord(tmp_path, hive_schema={"t": pl.Datetime("us", "Asia/Tokyo")})
    assert (found["v"].to_list(), found["t"].dt.hour().to_list()) == (["1.1", "1.10"], [9, 9])


def test_sets_that_differ_in_suffix_are_checked_apart(tmp_path):
    for name in ["t-00000-of-00002.a", "t-00001-of-00002.a", "t-00000-of-00002.b"]:
        write(tmp_path / name, numbered(0, 1))
    with pytest.raises(FileNotFoundError, match=r"t-00001-of-00002\.b"):
        sf.read_tfrecord(tmp_path)


@pytest.mark.posix
@pytest.mark.parametrize("call", ["read_tfrecord", "read_npy", "inspect"])
def test_ctrl_c_ends_the_wait_for_a_pipe(tmp_path, call):
    os.mkfifo(tmp_path / "pipe")
    code = """
        import os, signal, sys, threading, shardframe as sf
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        getattr(sf, sys.argv[1])(sys.argv[2])
    """
    assert "KeyboardInterrupt" in run_python(code, call, tmp_path / "pipe").stderr


def test_an_empty_prefix_hides_nothing(tmp_path):
    write(tmp_path / "_a", numbered(0, 2))
    assert sf.read_tfrecord(tmp_path, hidden_file_prefix="").height == 2


def test_options_that_could_have_no_effect_are_refused(tmp_path):
    write(tmp_path / "day=1/a", numbered(0, 2))
    with pytest.raises(ValueError, match="remove `hive_schema`"):
        sf.read_tfrecord(tmp_path, hive_partitioning=False, hive_schema={"day": pl.Int8})
    with pytest.raises(ValueError, match="counting infers no schema"):
        sf.inspect(tmp_path, count=True, save_schema=tmp_path / "schema.json")
    with pytest.raises(ValueError, match="remove `feature_lists`"):
        sf.write_tfrecord(pl.Series("record", [b""]), tmp_path / "b", feature_lists=["steps"])
    command = [sys.executable, "-m", "shardframe", "index", tmp_path, "--format", "npy"]
    assert "only tfrecord is indexed" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize("first", ["a.parquet", "a.arrow"])
@pytest.mark.parametrize(
    ("content", "kind"),
    [(gzip.compress(frame(numbered(0, 9))), "tfrecord"), (b"<html>" + b" " * 99, "an HTML page")],
    ids=["gzip", "html"],
)
def test_a_foreign_file_among_tables_is_named(tmp_path, first, content, kind):
    sf.write(pl.DataFrame({"n": [1]}), tmp_path / first)
    (tmp_path / first).with_stem("b").write_bytes(content)
    with pytest.raises(sf.CorruptDataError, match=rf"b\.\w+: not a file of the format .* looks like {kind}"):
        sf.read(tmp_path)
