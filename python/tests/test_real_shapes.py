"""Long names and large records take paths of their own, which must give what protobuf wrote."""

import random
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from records import SequenceExample, example, frame, parse, unframe, write

import shardframe as sf


def random_rows(rng, count, largest):
    """Rows with names of any length that differ in one place, and one feature that is mostly large."""
    longest = rng.choice([13, 21, 29, 45, 77, 200])
    makers = [
        lambda: rng.randrange(-5, 1 << rng.randrange(1, 63)),
        lambda: float(rng.randrange(1000)),
        lambda: "é" * rng.randrange(2) + "x" * rng.randrange(rng.choice([10, 60, 600])),
        lambda: [rng.randrange(1 << rng.randrange(1, 63)) for _ in range(rng.randrange(2, 12))],
    ]
    features = {}
    for letter in "ABCDEFGHIJKL":
        name = ["n"] * rng.choice([longest, rng.randrange(1, longest)])
        name[rng.randrange(len(name))] = letter
        features["".join(name)] = rng.choice(makers)
    features["big"] = lambda: (
        b"\xff" + rng.randbytes(rng.choice([0, largest, largest, largest, rng.randrange(largest)]))
    )
    rows = [{name: make() for name, make in features.items() if row == 0 or rng.random() < 0.9} for row in range(count)]
    rows[0]["big"] = b"\xff" * largest
    return rows


def serialize(rng, row, is_shuffled):
    """Messages that follow each other are merged, so this chooses the order of the entries."""
    entries = [example({name: value}) for name, value in row.items()]
    if is_shuffled:
        rng.shuffle(entries)
    if rng.random() < 0.02:
        return example(dict.fromkeys(row, b"replaced")) + b"".join(entries)
    body = b"".join(SequenceExample.FromString(entry).context.SerializeToString() for entry in entries)
    return b"\x0a" + varint(len(body)) + body


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


@pytest.mark.parametrize("seed", range(12))
def test_every_way_to_read_and_write_gives_the_rows(tmp_path, seed):
    rng = random.Random(seed)
    count, largest = [(1500, 100), (300, 40_000), (30, 900_000)][seed % 3]
    rows = random_rows(rng, count, largest)
    records = [serialize(rng, row, seed % 2) for row in rows]
    path = tmp_path / "a.tfrecord"
    write(path, records)
    for options in [{}, {"verify_crc": False}, {"memory_map": True}, {"verify_crc": False, "memory_map": True}]:
        scan = sf.scan_tfrecord(path, n_threads=rng.choice([1, 3]), **options)
        for names in [list(rows[0]), rng.sample(list(rows[0])[:-1], 2), ["big"]]:
            start, length = rng.choice([(0, count), (rng.randrange(count), rng.randrange(count))])
            expected = [{name: row.get(name) for name in names} for row in rows[start : start + length]]
            assert scan.select(names).slice(start, length).collect().to_dicts() == expected
    sf.write_tfrecord(sf.read_tfrecord(path), tmp_path / "b.tfrecord")
    assert list(map(parse, unframe((tmp_path / "b.tfrecord").read_bytes()))) == list(map(parse, records))


def episodes(count):
    return [example(action=[row, 1], images=[b"\xff" * 20_000] * 10, reward=1.0) for row in range(count)]


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="counts bytes as Linux does")
def test_only_a_read_without_checksums_hops_over_long_values(tmp_path):
    path = tmp_path / "a.tfrecord"
    write(path, episodes(100))
    for verify_crc in [True, False]:
        query = sf.scan_tfrecord(path, verify_crc=verify_crc).select("action")
        before = bytes_read()
        assert query.collect()["action"].to_list() == [[row, 1] for row in range(100)]
        share = (bytes_read() - before) / path.stat().st_size
        assert share >= 1 if verify_crc else share < 0.2


@pytest.mark.parametrize("options", [{}, {"memory_map": True}, {"verify_crc": False}])
def test_faults_in_large_records_are_found(tmp_path, options):
    path, records = tmp_path / "a.tfrecord", episodes(60)
    faults = {"truncated": frame(records[:51])[:-100_000], "action": frame([*records[:50], example(action=b"text")])}
    if "verify_crc" not in options:
        faults["checksum"] = faults["truncated"] + bytes(100_000)
    for word, content in faults.items():
        path.write_bytes(content)
        with pytest.raises(sf.ShardframeError, match=f"record 50.*{word}"):
            sf.scan_tfrecord(path, infer_schema_length=4, **options).select("action").collect()


@pytest.mark.skipif(sys.platform != "linux", reason="a change shows through a map on Linux")
def test_long_values_are_views_of_a_mapped_file_only_on_request(tmp_path):
    path = tmp_path / "a.tfrecord"
    write(path, [example(image=b"\xff" * 5000)] * 3)
    owned, mapped = sf.read_tfrecord(path), sf.read_tfrecord(path, memory_map=True)
    with open(path, "r+b") as file:
        file.seek(1000)
        file.write(b"\0")
    assert [b"\0" in table["image"][0] for table in [owned, mapped]] == [False, True]


def test_parquet_leaves_out_what_does_not_help_a_column(tmp_path):
    rng = np.random.default_rng(0)
    noise = [rng.bytes(500) for _ in range(40_000)]
    columns = {"noise": noise, "twice": [noise[row // 2] for row in range(40_000)], "id": range(40_000)}
    table = pl.DataFrame(columns).with_columns(label=pl.col("id") % 1000)

    def chunks(**options):
        sf.write(table, tmp_path / "a.parquet", **options)
        assert pl.from_arrow(pq.read_table(tmp_path / "a.parquet")).equals(table)
        group = pq.read_metadata(tmp_path / "a.parquet").row_group(0)
        return [(group.column(n).compression, group.column(n).has_dictionary_page) for n in range(4)]

    assert chunks() == [("UNCOMPRESSED", False), ("ZSTD", True), ("ZSTD", False), ("ZSTD", True)]
    pq.write_table(pa.table(table), tmp_path / "b.parquet", compression="zstd", compression_level=1)
    assert (tmp_path / "a.parquet").stat().st_size < 1.03 * (tmp_path / "b.parquet").stat().st_size
    assert chunks(compression_level=1)[0] == ("ZSTD", False)


def test_the_threads_change_no_byte_of_a_conversion(tmp_path):
    for shard in range(6):
        write(tmp_path / f"{shard}.tfrecord", [example(row) for row in random_rows(random.Random(1), 300, 2000)])
    contents = []
    for threads in [1, 2, 16]:
        out, resume = tmp_path / f"out{threads}", threads > 1
        sf.convert(tmp_path / "*.tfrecord", f"{out}/", n_threads=threads, row_group_size=70, resume=resume)
        contents.append([path.read_bytes() for path in sorted(out.glob("*.parquet"))])
    assert len(contents[0]) == 6
    assert contents[0] == contents[1] == contents[2]
