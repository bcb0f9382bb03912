"""ArrayRecord files, against the `array-record` package and against TFDS."""

import importlib.util
import json
import logging
import pickle
import random
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
import zstandard
from conftest import corpus_files
from records import example, frame, numbered, parse, unframe

import shardframe as sf

reference = pytest.importorskip("array_record.python.array_record_module", reason="array-record is not installed")

BLOCK = 1 << 16
CODECS = {"none": "uncompressed", "zstd": "zstd", "snappy": "snappy", "brotli": "brotli"}
SIGNATURE = bytes.fromhex(
    "83af70d10d884a3f 0000000000000000 4000000000000000 91bac23c9287e1a9"
    "0000000000000000 e19f13c0e9b1c372 7300000000000000 0000000000000000"
)


def write_elsewhere(path, records, options="group_size:1"):
    writer = reference.ArrayRecordWriter(str(path), options)
    for record in records:
        writer.write(record)
    writer.close()
    return path


def read_elsewhere(path):
    """All records, after a check that random access finds the same."""
    reader = reference.ArrayRecordReader(str(path))
    records = reader.read_all()
    assert reader.num_records() == len(records)
    rows = random.Random(0).sample(range(len(records)), min(len(records), 50))
    assert not rows or reader.read(rows) == [records[row] for row in rows]
    return records


def raw(source, **options):
    return sf.read_array_record(source, record_type="raw", **options)["record"].to_list()


def as_frame(records):
    return pl.DataFrame({"record": records}, {"record": pl.Binary})


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(rng, depth=0):
    """A protobuf with every wire type, and with so many fields that transitions need idle states."""
    fields = []
    for _ in range(rng.randrange(6)):
        number, kind = rng.randrange(1, 200) << 3, rng.randrange(6 if depth < 3 else 4)
        body = rng.randbytes(rng.randrange(20)) if kind < 4 else message(rng, depth + 1)
        fields.append(
            [
                varint(number) + varint(rng.getrandbits(rng.choice([1, 7, 14, 64]))),
                varint(number | 1) + rng.randbytes(8),
                varint(number | 5) + rng.randbytes(4),
                varint(number | 2) + varint(len(body)) + body,
                varint(number | 2) + varint(len(body)) + body,
                varint(number | 3) + body + varint(number | 4),
            ][kind]
        )
    return b"".join(fields)


def mixed_records():
    rng = random.Random(1)
    records = [message(rng) for _ in range(300)] + numbered(0, 40) + [b"", b"\xff", bytes(70_000)]
    records += [rng.randbytes(size) for size in [255, 256, 1000, 3 * BLOCK]]
    rng.shuffle(records)
    return records


MIXED = mixed_records()


def footer_offset(content):
    postscript = content[-BLOCK + 24 + 40 + 6 :]
    length = next(at for at, byte in enumerate(postscript) if byte < 128) + 1
    return sum((byte & 127) << 7 * at for at, byte in enumerate(postscript[:length]))


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    "options",
    [
        "group_size:1",
        "group_size:7",
        "group_size:1,transpose:true",
        "group_size:1000,transpose:true",
        "group_size:100,transpose:true,transpose_bucket_size:1",
        "group_size:100,pad_to_block_boundary:true",
    ],
)
def test_we_read_what_the_reference_writes(tmp_path, codec, options):
    path = write_elsewhere(tmp_path / "nameless", MIXED, f"{options},{CODECS[codec]}")
    assert sf.detect_format(path).name == "array_record"
    assert raw(path) == MIXED
    rows = random.Random(2).choices(range(len(MIXED)), k=30)
    assert sf.take(path, rows, record_type="raw")["record"].to_list() == [MIXED[row] for row in rows]
    report = sf.inspect(path, count=True)
    assert (report.records, report.files[0].compression) == (len(MIXED), codec)


@pytest.mark.parametrize("codec", ["none", "zstd", "snappy"])
@pytest.mark.parametrize("group_size", [1, 7, 1000])
def test_the_reference_reads_what_we_write(tmp_path, codec, group_size):
    path = tmp_path / "a.array_record"
    assert sf.write_array_record(as_frame(MIXED), path, group_size=group_size, compression=codec).rows == len(MIXED)
    assert read_elsewhere(path) == MIXED
    theirs = write_elsewhere(tmp_path / "theirs", MIXED, f"group_size:{group_size},{CODECS[codec]}")
    assert len({reference.ArrayRecordReader(str(each)).writer_options_string() for each in [path, theirs]}) == 1
    assert codec != "none" or path.read_bytes() == theirs.read_bytes()


def test_chunks_and_footers_at_the_edges_of_blocks_are_those_of_the_reference(tmp_path):
    for size in range(BLOCK - 330, BLOCK - 70, 3):
        records = [bytes(size), b"next"]
        theirs = write_elsewhere(tmp_path / "theirs", records, "group_size:1,uncompressed")
        sf.write_array_record(as_frame(records), tmp_path / "ours", compression="none")
        assert (tmp_path / "ours").read_bytes() == theirs.read_bytes(), size
        assert raw(theirs) == records


@pytest.mark.parametrize("count", [0, 5000, BLOCK - 64 + 10, 100_000])
def test_no_records_and_chunks_with_more_records_than_bytes(tmp_path, count):
    records = [b""] * count + [b"last"] * (count > 0)
    assert raw(write_elsewhere(tmp_path / "theirs", records, f"group_size:{count or 1}")) == records
    sf.write_array_record(as_frame(records), tmp_path / "ours", group_size=count or 1)
    assert read_elsewhere(tmp_path / "ours") == raw(tmp_path / "ours") == records
    assert count == 0 or len({footer_offset((tmp_path / name).read_bytes()) for name in ["ours", "theirs"]}) == 1


def test_the_data_source_of_grain_takes_our_defaults(tmp_path, caplog):
    source = pytest.importorskip("array_record.python.array_record_data_source")
    files = sf.write_array_record(pl.DataFrame({"n": range(100)}), tmp_path / "a.array_record@3").files
    with caplog.at_level(logging.ERROR):
        records = source.ArrayRecordDataSource(files)
        assert [parse(records[row])[0] for row in [99, 0, 40]] == [{"n": [99]}, {"n": [0]}, {"n": [40]}]
    assert caplog.records == []


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("a.array_record", {}, 1),
        ("a.array_record@3", {}, 3),
        ("a.array_record", {"max_rows_per_file": 4001}, 2),
        ("a.array_record", {"approximate_bytes_per_file": 2_500_000}, 3),
    ],
)
def test_groups_are_even_across_pieces_and_shards(tmp_path, name, options, count):
    records = [b"%d" % n + bytes(n % 2000) for n in range(7000)]
    batches = pa.table({"record": records}).to_reader(max_chunksize=333)
    files = sf.write_array_record(batches, tmp_path / name, group_size=13, compression="none", **options).files
    assert len(files) == count
    assert count == 1 or Path(files[1]).name == f"a.array_record-00001-of-0000{count}"
    assert [record for file in files for record in read_elsewhere(file)] == records
    for file in files:
        theirs = write_elsewhere(tmp_path / "theirs", read_elsewhere(file), "group_size:13,uncompressed")
        assert Path(file).read_bytes() == theirs.read_bytes()


def test_examples_become_columns_and_sidecars_restore_types(tmp_path, engine):
    records = [example({"n": n, "text": "é" * n}, {"steps": [[0.5]] * n}) for n in range(1, 4)]
    path = write_elsewhere(tmp_path / "theirs", records, "group_size:2,transpose:true")
    assert sf.read(path).equals(sf.read_tfrecord(frame(records)))
    assert sf.scan_array_record(path).filter(pl.col("n") > 1).select("text").collect(engine=engine).height == 2

    typed = pl.DataFrame({"z": [1, None, 3], "a": [True, False, None]}, {"z": pl.UInt8, "a": pl.Boolean})
    sf.write(typed, tmp_path / "set/a.array_record@2")
    found = sf.read(tmp_path / "set")
    assert found.equals(typed) and found.schema == typed.schema
    sf.convert(tmp_path / "set", tmp_path / "a.tfrecord")
    assert sf.read(tmp_path / "a.tfrecord").schema == typed.schema


def command(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "shardframe", *map(str, arguments)], capture_output=True, **options)


def test_the_command_converts_both_ways_without_touching_payloads(tmp_path):
    first, middle, last = (tmp_path / name for name in ["a.tfrecord", "b.array_record", "c.tfrecord"])
    records = [example(b=n) + example(a=[0.5]) for n in range(20)]
    first.write_bytes(frame(records))
    assert command("convert", first, middle, "--group-size", 4, "--compression", "snappy").returncode == 0
    assert read_elsewhere(middle) == records
    assert reference.ArrayRecordReader(str(middle)).writer_options_string().startswith("group_size:4,")
    assert command("convert", "-", last, input=middle.read_bytes()).returncode == 0
    assert unframe(last.read_bytes()) == records


def test_bytes_streams_and_wrong_options(tmp_path):
    path = write_elsewhere(tmp_path / "a", numbered(0, 5))
    with open(path, "rb") as file:
        assert sf.read(file)["n"].to_list() == sf.read(path.read_bytes())["n"].to_list() == list(range(5))
    with pytest.raises(ValueError, match="names its own codec; remove `compression`"):
        sf.read(path, compression="gzip")
    with pytest.raises(sf.CorruptDataError, match="not a TFRecord file: it looks like an ArrayRecord"):
        sf.read_tfrecord(path)
    with pytest.raises(sf.CorruptDataError, match="not an ArrayRecord file"):
        sf.read_array_record(frame(numbered(0, 5)))
    with pytest.raises(ValueError, match="no row 5"):
        sf.take(path, [5])
    for options in [{"group_size": 0}, {"compression": "brotli"}, {"compression_level": 23}]:
        with pytest.raises(ValueError, match=next(iter(options))):
            sf.write_array_record(as_frame([b""]), tmp_path / "b", **options)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.parametrize("on_corrupt", ["raise", "skip"])
def test_threads_shards_and_slices_give_each_row_once(tmp_path, is_plain, on_corrupt):
    content = write_elsewhere(tmp_path / "whole", numbered(0, 3000), "group_size:7").read_bytes()
    path = tmp_path / ("train.riegeli" if is_plain else "train.array_record")
    path.write_bytes(content[: footer_offset(content)] if is_plain else content)

    def numbers(source=path, **options):
        batches = sf.open_batches(source, on_corrupt=on_corrupt, batch_bytes=1 << 14, n_threads=3, **options)
        return pl.DataFrame(batches)["n"].to_list()

    assert numbers() == list(range(3000))
    assert [n for index in range(7) for n in numbers(shard=(index, 7))] == list(range(3000))
    assert numbers(n_rows=10) == list(range(10))
    assert numbers(split="all[100:205]") == list(range(100, 205))
    if on_corrupt == "raise":
        assert sf.take(path, [2999, 8])["n"].to_list() == [2999, 8]
        assert sf.inspect(path, count=True).records == sf.verify(path).records == 3000


def test_a_store_is_asked_for_little(tmp_path):
    class Counting(servers.Web):
        def answer(self, request):
            if request.command == "GET":
                first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
                sizes.append(last + 1 - first)
            super().answer(request)

    rng, sizes = random.Random(3), []
    records = [rng.randbytes(2000) for _ in range(6000)]
    with Counting({"/a": write_elsewhere(tmp_path / "a", records).read_bytes()}) as server:
        assert sf.inspect(f"{server.url}/a", count=True).records == 6000
        assert len(sizes) <= 6 and sum(sizes) < 400_000, sizes
        sizes.clear()
        rows = [5999, 3000, 3001, 1000]
        assert sf.take(f"{server.url}/a", rows, record_type="raw")["record"].to_list() == [records[n] for n in rows]
        assert len(sizes) <= 16 and sum(sizes) < 2_000_000, sizes
        sizes.clear()
        assert raw(f"{server.url}/a") == records
        assert len(sizes) <= 20 and sum(sizes) < 14_500_000, sizes


@pytest.mark.parametrize(("path", "row"), corpus_files("array_record"))
def test_public_files(path, row):
    assert raw(path) == read_elsewhere(path)


# Damage


@pytest.fixture
def small(tmp_path):
    """A file whose chunks begin at the bytes 64, 113 and 162, and whose footer begins at 211."""
    records = [b"aa", b"bbb"] * 3
    return write_elsewhere(tmp_path / "a.array_record", records, "group_size:2,uncompressed"), records


def salvaged(path):
    with pytest.warns(sf.ShardframeWarning):
        return raw(path, on_corrupt="skip")


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 4]) + content[offset + 1 :]


def test_any_changed_byte_is_noticed_and_costs_at_most_its_chunk(small):
    path, records = small
    content = path.read_bytes()
    for offset in [*range(0, 420, 3), BLOCK - 1, *range(BLOCK, BLOCK + 160, 7), 2 * BLOCK - 1]:
        path.write_bytes(flipped(content, offset))
        with pytest.raises(sf.CorruptDataError, match=r"a\.array_record"):
            raw(path)
        kept = 4 if 64 <= offset < 211 else 6
        assert salvaged(path) == records[:kept], offset
        verified = sf.verify(path)
        assert (verified.records, verified.ok) == (kept, False), offset


def test_damage_has_its_place_and_hashes_can_be_ignored(small):
    path, records = small
    path.write_bytes(flipped(path.read_bytes(), 161))
    with pytest.raises(sf.CorruptDataError, match="record 2, byte offset 113: the hash of the chunk's data"):
        raw(path)
    assert [(fault.record, fault.offset) for fault in sf.verify(path).faults] == [(2, 113)]
    assert raw(path, n_rows=2) == records[:2]
    assert raw(path, verify_crc=False)[3] == b"bbf"
    assert sf.take(path, [5], infer_schema_length=1)["record"].to_list() == records[5:]
    with pytest.raises(sf.CorruptDataError, match="record 2, byte offset 113"):
        sf.take(path, [3], infer_schema_length=1)


def test_a_file_whose_writer_died_is_never_read_short(small):
    path, records = small
    content = path.read_bytes()
    for size in [0, 1, 8, 63, 64, 65, 113, 140, 211, 250, 400, BLOCK, BLOCK + 30, BLOCK + 108, 2 * BLOCK - 1]:
        path.write_bytes(content[:size])
        for read in [sf.read, lambda path: sf.inspect(path, count=True)] if size != 1 else [raw]:
            with pytest.raises(sf.CorruptDataError, match="writer did not finish"):
                read(path)
        kept = min(max(size - 64, 0) // 49 * 2, 6)
        assert salvaged(path) == records[:kept], size
        assert len(sf.verify(path).faults) == 1, size
    path.with_name("b.array_record-00000-of-00001").touch()
    with pytest.raises(sf.CorruptDataError, match="empty"):
        sf.read(path.with_name("b.array_record@1"))


def test_a_file_with_no_footer_and_no_telling_name_is_refused(small):
    path, records = small
    with pytest.raises(sf.CorruptDataError, match=r"no footer.*riegeli"):
        raw(path.read_bytes()[:211])
    with pytest.warns(sf.ShardframeWarning, match="no footer"):
        assert raw(path.read_bytes()[:211], on_corrupt="skip") == records


def test_joined_files_are_refused(small):
    with pytest.raises(sf.CorruptDataError, match="as when files are joined"):
        raw(small[0].read_bytes() * 2)


def test_block_headers_lead_past_damage_where_there_is_no_footer(tmp_path):
    records = [b"%04d" % n * 250 for n in range(200)]
    content = write_elsewhere(tmp_path / "a", records, "group_size:1,uncompressed").read_bytes()
    (tmp_path / "a.riegeli").write_bytes(flipped(content[: footer_offset(content)], 64 + 10 * 1044))
    assert salvaged(tmp_path / "a.riegeli") == records[:10] + records[(BLOCK - 64) // 1044 :]


# These files have no valid hashes, and are read without checking them.


def chunk(kind, data, records, decoded, size=None):
    return struct.pack("<5Q", 0, size or len(data), 0, records << 8 | ord(kind), decoded) + data


def transposed(tags, successors, rest=b"", transitions=b"", buffer=b""):
    lists = b"".join(map(varint, [1, 1, len(buffer), len(buffer), len(tags), *tags, *successors])) + rest + b"\0"
    return b"\0" + varint(len(lists)) + lists + buffer + transitions


def compressed(codec, size, stream):
    """A simple chunk of one record, whose size is stored intact."""
    plain = varint(size)
    sizes = varint(len(plain)) + pa.compress(plain, codec, asbytes=True)
    return chunk("r", codec[0].encode() + varint(len(sizes)) + sizes + plain + stream, 1, size)


ZEROS = bytes(1 << 24)
LIES = {
    "data size": (chunk("r", b"\0\x01\x01a", 1, 1, size=2**64 - 1), "truncated"),
    "many records": (chunk("r", b"\0\x01\x01a", 2**56 - 1, 1), "truncated"),
    "count": (chunk("r", b"\0\x01\x01a", 2, 1), "does not hold the 2 records"),
    "decoded size": (chunk("r", b"\0\x01\x01a", 1, 2**63), "does not hold"),
    "record size": (chunk("r", b"\0\x01\x02a", 1, 1), "does not hold"),
    "sizes": (chunk("r", b"\0\x7f\x01a", 1, 1), "past the end"),
    "codec": (chunk("r", b"x\x01\x01a", 1, 1), "unknown codec"),
    "type": (chunk("p", b"", 1, 1), "declares records"),
    **{
        f"{codec} {name}": (compressed(codec, size, pa.compress(plain, codec, asbytes=True)), f"{codec} stream")
        for codec in ["zstd", "snappy", "brotli"]
        for name, size, plain in [("bomb", 10, ZEROS[: 1 << 20]), ("boast", 1 << 29, b"abc")]
    },
    "cycle": (chunk("t", transposed([0, 0], [3, 2]), 1, 1 << 29), "cycle"),
    "idling": (chunk("t", transposed([0], [0], transitions=b"\x03" * 100), 1, 1), "idle"),
    "successor": (chunk("t", transposed([3], [2]), 1, 0), "state is out of range"),
    "transition": (chunk("t", transposed([3], [0], transitions=b"\x04"), 2, 0), "transition is out of range"),
    "buffer": (chunk("t", transposed([13], [0], b"\x01"), 1, 5), "buffer is out of range"),
    "short buffer": (chunk("t", transposed([13], [0], b"\0", buffer=b"abc"), 1, 5), "ends too soon"),
    "nesting": (chunk("t", transposed([14], [0], transitions=b"\x03" * 100), 1, 1000), "nests too deeply"),
    "open message": (chunk("t", transposed([14, 3], [3, 0]), 1, 2), "has no start"),
    "extra records": (chunk("t", transposed([3], [0], transitions=b"\x03"), 2, 0), "does not hold"),
}


@pytest.mark.parametrize("lie", LIES)
def test_chunks_that_lie(lie):
    with pytest.raises(sf.CorruptDataError, match=f"record 0, byte offset 64: .*{LIES[lie][1]}"):
        raw(SIGNATURE + LIES[lie][0], verify_crc=False)


def test_metadata_and_unknown_chunks_without_records_are_passed_over(tmp_path):
    metadata = chunk("m", transposed([10, 3], [3, 0], b"\0", buffer=b"\x02hi"), 0, 4)
    (tmp_path / "a.riegeli").write_bytes(
        SIGNATURE + metadata + chunk("?", b"new", 0, 0) + chunk("r", b"\0\x01\x01a", 1, 1)
    )
    assert raw(tmp_path / "a.riegeli", verify_crc=False) == [b"a"]


def test_limits_bound_what_a_chunk_expands_to():
    file = SIGNATURE + compressed("zstd", len(ZEROS), zstandard.compress(ZEROS))
    for limit in ["max_record_bytes", "max_expansion_bytes"]:
        with pytest.raises(sf.UnsupportedError, match=f"byte offset 64: .*{limit}"):
            raw(file, verify_crc=False, limits=sf.Limits(**{limit: 1 << 20}))


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (b"\x10\x03\x18\x06", b"\x10\x03\x18\x07", "declares 7 records in 3 chunks, but lists 6"),
        (b"\x08\x71\x10\x05", b"\x08\x41\x10\x05", "no room"),
        (b"\x08\x71\x10\x05", b"\x08\x72\x10\x05", "not as the footer lists it"),
        (b"\x08\x71\x10\x05", b"\x08\x71\x10\x06", "not as the footer lists it"),
        (b"\x08\x01\x10\x03", b"\x08\x02\x10\x03", "version 2"),
    ],
)
def test_footers_that_lie(small, old, new, error):
    content = small[0].read_bytes()
    assert content.count(old) == 1
    with pytest.raises(sf.ShardframeError, match=error):
        raw(content.replace(old, new), verify_crc=False)


# TFDS


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not importlib.util.find_spec("tensorflow_datasets"):
        pytest.skip("tensorflow-datasets is not installed")
    folder = tmp_path_factory.mktemp("tfds")
    script = Path(__file__).with_name("tfds_builder.py")
    result = subprocess.run([sys.executable, script, folder, "file-formats"], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return folder


@pytest.mark.parametrize("file_format", ["array_record", "parquet"])
def test_tfds_folders_have_the_same_columns_in_each_file_format(built, tmp_path, file_format):
    folder, expected = built / file_format / "everything", sf.read(built / "tfrecord/everything", split="train")
    sf.convert(folder, tmp_path / "out.parquet", split="train")
    scans = [scan(folder, split="train").collect() for scan in [sf.scan_tfds, sf.scan]]
    for found in [*scans, pl.read_parquet(tmp_path / "out.parquet")]:
        assert found.schema == expected.schema and found.equals(expected)
    assert sf.take(folder, [4, 0], split="train").equals(expected[[4, 0]])
    assert sf.inspect(folder, split="train", count=True).records == 6
    assert (sf.verify(folder).ok, sf.verify(folder).records) == (True, 8)

    sliced = built / file_format / "sliced"
    for split, ids in pickle.loads((built / "ids.pickle").read_bytes()).items():
        assert sf.read(sliced, split=split)["id"].to_list() == ids
        shards = [pl.DataFrame(sf.open_batches(sliced, split=split, shard=(index, 3))) for index in range(3)]
        assert pl.concat(shards)["id"].to_list() == ids


@pytest.mark.parametrize("file_format", ["array_record", "parquet"])
def test_tfds_shards_without_an_extension_go_by_their_content(built, tmp_path, file_format):
    folder = shutil.copytree(built / file_format / "sliced/1.0.0", tmp_path / "copy")
    expected, info = sf.read(folder, split="train"), json.loads((folder / "dataset_info.json").read_text())
    for split in info["splits"]:
        split["filepathTemplate"] = "{DATASET}-{SPLIT}-{SHARD_X_OF_Y}"
    (folder / "dataset_info.json").write_text(json.dumps(info))
    for shard in folder.glob("*-of-*"):
        shard.rename(shard.with_name(shard.name.replace(f".{file_format}", "")))
    assert sf.read(folder, split="train").equals(expected)


def test_tfds_parquet_of_many_row_groups_and_of_bad_records(tmp_path):
    info = {"name": "d", "fileFormat": "parquet", "splits": [{"name": "train", "shardLengths": ["1000"]}]}
    (tmp_path / "dataset_info.json").write_text(json.dumps(info))
    shard = tmp_path / "d-train.parquet-00000-of-00001"
    pq.write_table(pa.table({"data": numbered(0, 1000)}), shard, row_group_size=100)
    assert sf.read(tmp_path, split="train[150:777]")["n"].to_list() == list(range(150, 777))
    assert sf.take(tmp_path, [999, 100, 99])["n"].to_list() == [999, 100, 99]
    assert sf.read(tmp_path, format="parquet").columns == ["data"]
    pq.write_table(pa.table({"data": [*numbered(0, 999), None]}), shard)
    with pytest.raises(sf.CorruptDataError, match="record 999: the record is null"):
        sf.read(tmp_path)
    pq.write_table(pa.table({"n": range(1000)}), shard)
    with pytest.raises(sf.SchemaError, match='no Binary column "data"'):
        sf.read(tmp_path)
