"""What Spark and Beam leave behind."""

import bz2
import gzip
import struct
import zlib

import polars as pl
import pyarrow as pa
import pytest
import zstandard
from records import frame, numbered, write

import shardframe as sf

PLAIN = frame(numbered(0, 300))


def block(data):
    raw = pa.Codec("snappy").compress(data, asbytes=True)
    return struct.pack(">I", len(raw)) + raw


def hadoop_snappy(data):
    groups = [data[start : start + 4000] for start in range(0, len(data), 4000)]
    return b"".join(
        struct.pack(">I", len(group)) + block(group[:999]) + block(group[999:]) for group in groups
    ) + bytes(4)


CODECS = {
    "gz": gzip.compress,
    "deflate": zlib.compress,
    "bz2": bz2.compress,
    "zst": zstandard.compress,
    "snappy": hadoop_snappy,
}


@pytest.mark.parametrize("suffix", CODECS)
def test_a_spark_folder(tmp_path, suffix):
    for part, content in enumerate([b"", PLAIN, b""]):
        (tmp_path / f"part-0000{part}.tfrecord.{suffix}").write_bytes(CODECS[suffix](content))
        (tmp_path / f".part-0000{part}.tfrecord.{suffix}.crc").write_bytes(b"crc\0")
    (tmp_path / "_SUCCESS").touch()
    assert sf.read(tmp_path)["n"].to_list() == list(range(300))


def test_snappy_from_tensorflow(tf, tmp_path):
    records = [b"a" * 700_000, *numbered(0, 30_000)]
    tf.data.experimental.TFRecordWriter(str(tmp_path / "a"), "SNAPPY").write(
        tf.data.Dataset.from_tensor_slices(records)
    )
    assert sf.read(tmp_path, record_type="raw")["record"].to_list() == records


@pytest.mark.parametrize("file", [block(PLAIN), hadoop_snappy(PLAIN)[:-4]], ids=["tensorflow", "hadoop"])
def test_every_cut_in_snappy_is_an_error(file):
    for length in range(1, len(file), 13):
        with pytest.raises(sf.CorruptDataError):
            sf.read_tfrecord(file[:length])


def test_a_filter_on_hive_keys_opens_no_other_files(tmp_path, engine):
    for day in range(3):
        write(tmp_path / f"day={day}/part", numbered(3 * day, 3 * day + 3))
    (tmp_path / "day=2/part").write_bytes(PLAIN[:-1])
    scan = sf.scan_tfrecord(tmp_path)
    (tmp_path / "day=0/part").unlink()
    query = scan.filter((pl.col("day") > 0) & (pl.col("n") != 4)).filter(pl.col("day") != 2)
    assert query.collect(engine=engine).rows() == [(3, 1), (5, 1)]
    assert scan.filter(day=9).collect(engine=engine).height == 0


def test_pruning_changes_no_result(tmp_path, engine):
    for day in range(2):
        write(tmp_path / f"day={day}/part", numbered(2 * day, 2 * day + 2))
    queries = [
        sf.scan_tfrecord(tmp_path, row_index_name="row").filter(day=1).select("row"),
        sf.scan_tfrecord(tmp_path, n_rows=3).filter(day=1),
        sf.scan_tfrecord(tmp_path).head(3).filter(day=1),
        sf.scan_tfrecord(tmp_path).filter((pl.col("day") == 1) | (pl.col("n") == 0)),
    ]
    assert [query.collect(engine=engine).to_series().to_list() for query in queries] == [[2, 3], [2], [2], [0, 2, 3]]
