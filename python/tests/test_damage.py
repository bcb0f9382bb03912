"""`verify`, and `on_corrupt="skip"`."""

import gzip
import json
import os
import random
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from arrays import npy, npz
from conftest import run_python
from records import example, frame, numbered, unframe, write

import shardframe as sf

# Payloads that hold records, which must never become rows.
NESTING = [frame([b"inner", b"x"]), b"", example(blob=frame([b"deep"] * 3), z=1), b"last" + frame([b"y"])]


def salvage(file):
    with pytest.warns(sf.ShardframeWarning, match="skipped") as caught:
        records = sf.read(file, record_type="raw", on_corrupt="skip")["record"].to_list()
    return records, [str(warning.message) for warning in caught]


def flip(file, position, bits=0x10):
    return file[:position] + bytes([file[position] ^ bits]) + file[position + 1 :]


def test_one_damaged_byte_costs_one_record():
    file, rng = frame(NESTING), random.Random(0)
    for number, record in enumerate(NESTING):
        start = len(frame(NESTING[:number]))
        for position in range(start, start + len(record) + 16):
            damaged = flip(file, position, rng.randrange(1, 256))
            records, (warning,) = salvage(damaged)
            assert records == NESTING[:number] + NESTING[number + 1 :]
            assert f"1 damaged place of {len(record) + 16} bytes" in warning
            assert [(fault.record, fault.offset) for fault in sf.verify(damaged, record_type="raw").faults] == [
                (number, start)
            ]


@pytest.mark.parametrize("number", range(len(NESTING)))
def test_a_lost_header_gives_no_nested_rows(number):
    start, file = len(frame(NESTING[:number])), frame(NESTING)
    assert salvage(file[:start] + b"\x01" * 12 + file[start + 12 :])[0] == NESTING[:number] + NESTING[number + 1 :]


def test_runs_of_garbage_and_a_cut_end():
    records = numbered(0, 3000)
    file = b"".join(bytes(50) + frame(records[start : start + 3]) for start in range(0, 3000, 3))[:-1]
    found, warnings = salvage(file)
    assert (found, "1001 damaged places" in warnings[-1]) == (records[:-1], True)


def test_a_damaged_stream_gives_what_came_before():
    records = [random.Random(seed).randbytes(99) for seed in range(99)]
    found, (warning,) = salvage(gzip.compress(frame(records))[:6000])
    assert (found == records[: len(found)], len(found) > 40, "rest of the file is lost" in warning) == (True,) * 3


def test_a_row_limit_does_not_lose_the_warning():
    with pytest.warns(sf.ShardframeWarning, match="skipped"):
        assert sf.scan_tfrecord(flip(frame(numbered(0, 9)), 0), on_corrupt="skip").head(1).collect().item() == 1


def test_the_commands_find_and_repair(tmp_path):
    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "shardframe", *arguments], capture_output=True, text=True)

    (tmp_path / "bad").write_bytes(flip(frame(numbered(0, 3)), 14))
    found = run("verify", tmp_path / "bad", "--json")
    assert (found.returncode, [fault["record"] for fault in json.loads(found.stdout)["faults"]]) == (1, [0])
    assert (
        "with 1 warning" in run("convert", tmp_path / "bad", tmp_path / "good.tfrecord", "--on-corrupt", "skip").stderr
    )
    assert unframe((tmp_path / "good.tfrecord").read_bytes()) == numbered(1, 3)
    assert run("verify", tmp_path / "good.tfrecord").returncode == 0


def test_verify_lists_every_fault_of_every_format(tmp_path):
    x, y = np.arange(3), np.arange(5) + 9
    write(tmp_path / "t-00000-of-00002", [*numbered(0, 3), b"\xff"])
    (tmp_path / "a.npy").write_bytes(npy(x)[:-1])
    (tmp_path / "b.npz").write_bytes(npz(x=x, y=y).replace(x.tobytes(), bytes(24)).replace(y.tobytes(), bytes(40)))
    (tmp_path / "c.npz").write_bytes(npz(x=x, y=y))
    result = sf.verify(tmp_path)
    assert (result.ok, result.files) == (False, 4)
    causes = ["t-00001-of-00002", "truncated", 'member "x": its CRC', 'member "y": its CRC', "record 3"]
    assert [cause in fault.message for cause, fault in zip(causes, result.faults, strict=True)] == [True] * 5


def test_verify_splits_a_file_and_still_finds_odd_payloads():
    records = [example(blob=bytes(2**20), n=n) for n in range(12)]
    records[5], records[11] = records[5][:-1], example({"\x01": 1})
    result = sf.verify(frame(records), n_threads=3)
    assert (result.records, [fault.record for fault in result.faults]) == (12, [5, 11])


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
@pytest.mark.parametrize("kind", ["parquet", "file", "stream"])
def test_no_byte_of_parquet_or_ipc_ends_the_process(tmp_path, kind, codec):
    table = pa.table({"n": [1, None, 3], "s": [["a"], [], ["bc"]]})
    if kind == "parquet":
        pq.write_table(table, tmp_path / "a", compression=codec, store_schema=False)
    else:
        options = pa.ipc.IpcWriteOptions(compression=None if codec == "none" else codec)
        with getattr(pa.ipc, f"new_{kind}")(tmp_path / "a", table.schema, options=options) as writer:
            writer.write(table)
    code = """
        import sys, warnings, shardframe as sf
        warnings.simplefilter("ignore")
        file, refused = open(sys.argv[1], "rb").read(), 0
        for at in range(len(file)):
            for byte in [0x7F, 0xFF]:
                try:
                    sf.read(file[:at] + bytes([byte]) + file[at + 1 :], n_threads=1)
                except sf.ShardframeError:
                    refused += 1
        print(refused)
    """
    result = run_python(code, tmp_path / "a")
    assert (result.returncode, result.stderr) == (0, "")
    assert int(result.stdout) > 100


@pytest.mark.parametrize("position", [5, 300_000, 4 * 2**20 - 1, 4 * 2**20 + 600, 5 * 2**20, -1])
def test_a_flipped_bit_is_found_wherever_blocks_and_pieces_end(position):
    record = frame([b"inner"] * 50)
    data = bytearray(frame([record]) * 6000)
    data[position] ^= 4
    with pytest.raises(sf.CorruptDataError) as error:
        sf.read_tfrecord(data, record_type="raw", infer_schema_length=1)
    assert error.value.record == position % len(data) // (len(record) + 16)


def test_verify_is_not_ok_with_what_a_read_refuses(tmp_path):
    kinds = [example(a=1), example(a="x")]
    sources = [frame(kinds), [frame(kinds[:1]), frame(kinds[1:])], npy(np.array([1, "a"], dtype=object))]
    for source in sources:
        with pytest.raises(sf.SchemaError) as refusal:
            sf.read(source)
        assert [fault.message for fault in sf.verify(source).faults] == [str(refusal.value)]
    command = [sys.executable, "-m", "shardframe", "verify", "-"]
    assert subprocess.run(command, input=frame(kinds), capture_output=True).returncode == 1


def test_verify_warns_of_intact_arrays_that_make_no_table():
    for source in [npz(x=np.arange(2), y=np.arange(3)), [npy(np.arange(2)), npy(np.ones(2))]]:
        with pytest.warns(sf.ShardframeWarning, match="intact, but no table"):
            assert sf.verify(source).ok


def test_a_parquet_file_that_changes_during_a_read_is_not_called_damaged(tmp_path):
    pq.write_table(pa.table({"n": np.arange(3_000_000)}), tmp_path / "a.parquet", row_group_size=10_000)
    batches = iter(sf.open_batches([tmp_path / "a.parquet"] * 20))
    next(batches)
    os.truncate(tmp_path / "a.parquet", 100)
    with pytest.raises(OSError, match="changed"):
        list(batches)
