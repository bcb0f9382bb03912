import gzip
import os

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from records import example, frame, numbered, write

import shardframe as sf


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_one_file_as_pyarrow_reads_it(tmp_path):
    records = [example({"n": 1, "s": "é", "b": b"\0", "l": [0.5, 1.5], "x": None}, {"q": [["a", "b"]]}), example(n=2)]
    summary = sf.convert(frame(records), tmp_path / "new" / "out.parquet")
    path = tmp_path / "new" / "out.parquet"
    assert summary == sf.WriteSummary(files=[str(path)], rows=2, bytes=path.stat().st_size)
    table = pq.read_table(path)
    assert table.to_pylist() == [
        {"b": b"\0", "l": [0.5, 1.5], "n": 1, "s": "é", "x": None, "q": [["a", "b"]]},
        {"b": None, "l": None, "n": 2, "s": None, "x": None, "q": None},
    ]
    assert table.schema.field("s").type == pa.large_string()
    column = pq.read_metadata(path).row_group(0).column(2)
    assert (column.compression, column.statistics.min, column.statistics.max) == ("ZSTD", 1, 2)
    (tmp_path / "usual").touch()
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_one_file_per_input_with_one_schema(tmp_path):
    write(tmp_path / "in/a.v1.tfrecord", numbered(0, 2))
    write(tmp_path / "in/b.tfrecord-00000-of-00001", [])
    (tmp_path / "in/sub").mkdir()
    (tmp_path / "in/sub/c.tfrecord.gz").write_bytes(gzip.compress(frame([example(n=2), example(late=1)])))
    summary = sf.convert(tmp_path / "in", f"{tmp_path}/out/", infer_schema_length=1)
    assert listing(tmp_path / "out") == ["a.v1.parquet", "b.tfrecord-00000-of-00001.parquet", "sub/c.parquet"]
    assert [pq.read_metadata(path).num_rows for path in summary.files] == [2, 0, 2]
    assert pl.scan_parquet(tmp_path / "out").collect().rows() == [(None, 0), (None, 1), (None, 2), (1, None)]


def test_colliding_names_are_refused(tmp_path):
    for name in ["a.tfrecord", "a.tfrec"]:
        write(tmp_path / "in" / name, numbered(0, 1))
    with pytest.raises(ValueError, match=r"a\.tfrec and .*a\.tfrecord"):
        sf.convert(tmp_path / "in", f"{tmp_path}/out/")
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.posix
def test_overwriting(tmp_path):
    source, dest = write(tmp_path / "a.parquet", numbered(0, 1)), tmp_path / "out.parquet"
    dest.write_text("old")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        sf.convert(source, dest)
    assert sf.convert(source, dest, overwrite=True).rows == pl.read_parquet(dest).height == 1
    (tmp_path / "link.parquet").symlink_to(source)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        sf.convert(source, tmp_path / "missing/../out.parquet")
    detours = [tmp_path / name for name in ["missing/../a.parquet", "x/y/../../link.parquet", "missing/.."]]
    for same in [source, tmp_path / "link.parquet", tmp_path, *detours]:
        with pytest.raises(ValueError, match="replace an input"):
            sf.convert(source, same, overwrite=True)


def test_only_stale_shards_of_the_same_name_go(tmp_path):
    write(tmp_path / "in/x-00000-of-00001", numbered(0, 1))
    for name in ["x-00001-of-00002.parquet", "y-00001-of-00002.parquet"]:
        write(tmp_path / "out" / name, [])
    with pytest.raises(FileExistsError, match="x-00001-of-00002"):
        sf.convert(tmp_path / "in", tmp_path / "out")
    sf.convert(tmp_path / "in", tmp_path / "out", overwrite=True)
    assert listing(tmp_path / "out") == ["x-00000-of-00001.parquet", "y-00001-of-00002.parquet"]


@pytest.mark.parametrize(
    ("codec", "level", "stored"),
    [("none", None, "UNCOMPRESSED"), ("snappy", None, "SNAPPY"), ("gzip", 9, "GZIP"), ("lz4", None, "LZ4")],
)
def test_codecs(tmp_path, codec, level, stored):
    sf.convert(frame(numbered(0, 9)), tmp_path / "out", to="parquet", compression=codec, compression_level=level)
    assert pq.read_metadata(tmp_path / "out").row_group(0).column(0).compression.startswith(stored)
    assert pq.read_table(tmp_path / "out")["n"].to_pylist() == list(range(9))


@pytest.mark.parametrize(
    ("options", "sizes"), [({"row_group_size": 4}, [4, 4, 2]), ({"row_group_bytes": 3_500}, [3, 3, 3, 1])]
)
def test_row_groups(tmp_path, options, sizes):
    sf.convert(frame([bytes([n]) * 1000 for n in range(10)]), tmp_path / "out.parquet", **options)
    metadata = pq.read_metadata(tmp_path / "out.parquet")
    assert [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)] == sizes


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "rar"},
        {"compression_level": 99},
        {"compression": "snappy", "compression_level": 1},
        {"row_group_size": 0},
        {"to": "excel"},
        {"n_threads": -1},
    ],
)
def test_bad_options(tmp_path, options):
    with pytest.raises(ValueError):
        sf.convert(frame(numbered(0, 1)), tmp_path / "out.parquet", **options)
    assert os.listdir(tmp_path) == []
