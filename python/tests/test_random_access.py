import gzip
import os

import polars as pl
import pytest
from records import example, frame, numbered, write

import shardframe as sf


@pytest.fixture
def shards(tmp_path):
    write(tmp_path / "a", numbered(0, 200))
    write(tmp_path / "b", [])
    write(tmp_path / "c", numbered(200, 300))
    return tmp_path


def test_an_index_has_a_line_for_each_record(shards):
    assert sf.index(shards).rows == 300
    records = numbered(0, 200)
    assert (shards / "a.idx").read_text() == "".join(
        f"{len(frame(records[:n]))} {len(records[n]) + 16}\n" for n in range(200)
    )


@pytest.mark.parametrize("form", ["plain", "indexed", "compressed"])
def test_take(shards, form):
    if form == "indexed":
        sf.index(shards)
    elif form == "compressed":
        (shards / "a").write_bytes(gzip.compress((shards / "a").read_bytes()))
    rows = [299, 0, 200, 199, 0]
    found = sf.take(shards, rows, row_index_name="row", include_file_paths="path")
    assert found.rows() == [(row, row, str(shards / ("a" if row < 200 else "c"))) for row in rows]
    assert sf.take(shards, []).schema == {"n": pl.Int64}
    with pytest.raises(ValueError, match="no row 300: the files have 300"):
        sf.take(shards, [0, 300])
    assert [file.records for file in sf.inspect(shards, count=True).files] == [200, 0, 100]


def test_an_index_saves_reading_other_headers(tmp_path):
    file = bytearray(write(tmp_path / "a", numbered(0, 100)).read_bytes())
    sf.index(tmp_path)
    file[len(frame(numbered(0, 52)))] ^= 1
    (tmp_path / "a").write_bytes(file)
    os.utime(tmp_path / "a", (0, 0))
    assert sf.take(tmp_path, [99], infer_schema_length=1).item() == 99
    with pytest.raises(sf.CorruptDataError, match="record 52"):
        sf.take(tmp_path, [52], infer_schema_length=1)


@pytest.mark.parametrize("age", [0, 2**32])
@pytest.mark.parametrize("values", [["", "a", "aaa"], ["aaa", "a", ""], ["a"]])
def test_a_stale_index_is_noticed(tmp_path, values, age):
    write(tmp_path / "a", [example(s=value) for value in ["a", "aa", "a"]])
    sf.index(tmp_path)
    os.utime(write(tmp_path / "a", [example(s=value) for value in values]), (age, age))
    with pytest.warns(sf.ShardframeWarning, match="stale"):
        assert sf.take(tmp_path, [len(values) - 1]).item() == values[-1]


def test_refusals(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(frame(numbered(0, 1))))
    with pytest.raises(sf.UnsupportedError, match="only a plain file"):
        sf.index(tmp_path)
    with pytest.raises(sf.CorruptDataError, match="truncated"):
        sf.inspect(frame(numbered(0, 2))[:-1], count=True)


def test_a_mask_is_no_list_of_rows(shards):
    with pytest.raises(TypeError, match="mask"):
        sf.take(shards, pl.Series([False, True]))
