import gzip
import os
import pickle
import zlib

import pytest
from records import example, frame, header, numbered, write

import shardframe as sf

RECORDS = numbered(1, 4)
DATA = frame(RECORDS)
SIZE = len(DATA) // 3


@pytest.mark.parametrize("cut", [cut for cut in range(len(DATA)) if cut % SIZE])
def test_every_truncation_is_an_error_with_its_place(tmp_path, cut):
    (tmp_path / "cut").write_bytes(DATA[:cut])
    with pytest.raises(sf.CorruptDataError) as caught:
        sf.read_tfrecord(tmp_path / "cut")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.record, error.offset) == (str(tmp_path / "cut"), cut // SIZE, cut // SIZE * SIZE)


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_every_truncation_of_a_compressed_file_is_an_error(compress):
    data = compress(DATA)
    for cut in range(1, len(data)):
        with pytest.raises(sf.CorruptDataError):
            sf.read_tfrecord(data[:cut])
    with pytest.raises(sf.CorruptDataError):
        sf.read_tfrecord(data + b"\0\0")


def test_every_flipped_byte_is_an_error():
    for at in range(len(DATA)):
        with pytest.raises(sf.CorruptDataError, match=f"record {at // SIZE}, byte offset {at // SIZE * SIZE}"):
            sf.read_tfrecord(DATA[:at] + bytes([DATA[at] ^ 4]) + DATA[at + 1 :])


def test_checksums_can_be_turned_off():
    unchecked = b"".join(header(len(record))[:8] + bytes(4) + record + bytes(4) for record in RECORDS)
    assert sf.read_tfrecord(unchecked, verify_crc=False)["n"].to_list() == [1, 2, 3]
    assert sf.inspect(unchecked, verify_crc=False).records == 3


def test_a_row_limit_stops_short_of_damage():
    assert sf.read_tfrecord(DATA[:-1], n_rows=2)["n"].to_list() == [1, 2]


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize("length", [2**30 - 1, 2**40, 2**64 - 1])
def test_a_huge_length_is_refused(wrap, length):
    with pytest.raises(sf.ShardframeError, match="record 3"):
        sf.read_tfrecord(wrap(DATA + header(length) + b"abc"))


def test_limits():
    data = frame([example(a=1, b=2, c=3)])
    size = len(data) - 16
    assert sf.read_tfrecord(data, limits=sf.Limits(max_record_bytes=size, max_features=3)).width == 3
    for name, bound in [("max_record_bytes", size - 1), ("max_features", 2)]:
        with pytest.raises(sf.UnsupportedError, match=name):
            sf.read_tfrecord(data, limits=sf.Limits(**{name: bound}))


def test_a_named_type_refuses_other_bytes():
    with pytest.raises(sf.CorruptDataError, match=r"record 1.*not a valid Example"):
        sf.read_tfrecord(frame([example(a=1), b"\x0a\x05x"]), record_type="example")


def test_a_failed_conversion_leaves_nothing_new(tmp_path):
    write(tmp_path / "in" / "a", RECORDS)
    (tmp_path / "in" / "b").write_bytes(DATA[:-1])
    (tmp_path / "old.parquet").write_text("old")
    for dest in ["old.parquet", "new/deep/", "new/one.parquet"]:
        with pytest.raises(sf.CorruptDataError, match="b, record 2"):
            sf.convert(tmp_path / "in", f"{tmp_path}/{dest}", overwrite=True, infer_schema_length=1)
        assert sorted(os.listdir(tmp_path)) == ["in", "old.parquet"]
    assert (tmp_path / "old.parquet").read_text() == "old"


def test_a_file_that_changes_after_planning_is_an_error(tmp_path):
    batches = sf.open_batches(write(tmp_path / "a", RECORDS))
    write(tmp_path / "a", RECORDS[:1])
    with pytest.raises(OSError, match="changed"):
        list(batches)
