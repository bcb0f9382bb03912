"""Looking at data: `head`, `inspect`, its page, and streams to standard output."""

import base64
import json
import subprocess

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from arrays import npy
from records import Empty, example, frame, numbered, write
from test_cli import COMMAND, run

import shardframe as sf

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
HOSTILE = '<script>alert("x")</script><img src=x onerror=y>'


@pytest.fixture
def detection(tmp_path):
    def record(n):
        boxes = {
            f"image/object/bbox/{side}": [0.123456] * 20 * n or Empty(float)
            for side in ["xmin", "xmax", "ymin", "ymax"]
        }
        return example({**boxes, "image/encoded": PNG, "image/filename": f"日本語{n}" * 30, "image/source_id": n})

    for split in ["train", "test"]:
        write(tmp_path / "set" / split / "a.record", map(record, range(3)))
    return tmp_path / "set"


@pytest.mark.parametrize("columns", [40, 80, 160])
@pytest.mark.parametrize("verb", ["head", "inspect"])
def test_a_detection_record_fits(detection, monkeypatch, columns, verb):
    monkeypatch.setenv("COLUMNS", str(max(columns, 80 * (verb == "inspect"))))
    code, out, _ = run(verb, detection, "--split", "train")
    wide = out.translate({ord(letter): "xx" for letter in "日本語"})
    assert code == 0 and max(map(len, wide.splitlines())) <= max(columns, 80 * (verb == "inspect"))
    assert columns < 80 or ("image/object/bbox/xmin" in out and "PNG" in out)


def test_one_whole_record(detection, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    _, out, _ = run("head", detection / "train", "--offset", 2, "--full")
    assert "row 2" in out and "…" not in out and out.count("0.123456") == 160
    _, out, _ = run("head", detection / "train", "--offset", -1, "--json")
    row = json.loads(out)
    assert (base64.b64decode(row["image/encoded"]), row["image/source_id"]) == (PNG, 2)


@pytest.mark.parametrize("verb", ["convert", "head", "inspect", "verify", "index"])
def test_short_help_fits_one_screen(monkeypatch, verb):
    monkeypatch.setenv("COLUMNS", "80")
    short = run(verb, "-h")[1]
    assert len(short.splitlines()) <= 24 and "--max-nesting" not in short
    assert "--max-nesting" in run(verb, "--help")[1]


def test_json_lines_lose_nothing(tmp_path):
    data = {
        "f": [float("nan"), -np.inf, None],
        "n": pl.Series([2**64 - 1, 0, 1], dtype=pl.UInt64),
        "b": [b"\xff", b"", None],
    }
    data |= {"s": [{"a": ["\x9b\n"]}, None, {"a": []}], "e": pl.Series(["x", None, "x"], dtype=pl.Categorical)}
    sf.write(data, tmp_path / "a.jsonl")
    text = (tmp_path / "a.jsonl").read_text()
    assert text.isascii() and list(map(json.loads, text.splitlines())) == [
        {"f": "NaN", "n": 2**64 - 1, "b": "/w==", "s": {"a": ["\x9b\n"]}, "e": "x"},
        {"f": "-Infinity", "n": 0, "b": "", "s": None, "e": None},
        {"f": None, "n": 1, "b": None, "s": {"a": []}, "e": "x"},
    ]


def test_streams_to_standard_output(tmp_path):
    path = write(tmp_path / "a", numbered(0, 3))

    def stream(*flags):
        result = subprocess.run([*COMMAND, "convert", path, "-", *flags], capture_output=True, cwd=tmp_path)
        return result.stdout or result.stderr

    assert stream() == b'{"n":0}\n{"n":1}\n{"n":2}\n'
    assert pa.ipc.open_stream(stream("--to", "ipc")).read_all()["n"].to_pylist() == [0, 1, 2]
    assert stream("--to", "tfrecord") == path.read_bytes()
    assert b"ndjson, ipc or tfrecord" in stream("--to", "parquet")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("format", ["ndjson", "ipc", "tfrecord"])
def test_a_reader_that_has_seen_enough(tmp_path, format):
    (tmp_path / "a").write_bytes(frame(numbered(0, 1000)) * 200)
    command = [*COMMAND, "convert", tmp_path / "a", "-", "--to", format]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_splits_partitions_and_contents(detection, tmp_path):
    report = sf.inspect(detection)
    assert [(split.name, split.files, split.records) for split in report.splits] == [("test", 1, 3), ("train", 1, 3)]
    assert (report.features[0].content, report.features[0].max_bytes) == ("PNG", len(PNG))
    assert f"{report}\n" == run("inspect", detection)[1]
    for day in [1, 2]:
        write(tmp_path / f"days/day={day}/a", [example(x=npy(np.zeros((day, 3), "f4")))])
    report = sf.inspect(tmp_path / "days")
    assert [(key.name, key.dtype, key.values) for key in report.partitions] == [("day", "Int64", 2)]
    assert report.features[0].content == "npy Float32 (?, 3)"


@pytest.mark.parametrize("codec", ["zstd", "lz4", "none"])
def test_the_codec_of_parquet_and_ipc(tmp_path, codec):
    table, options = pa.table({"n": [1]}), pa.ipc.IpcWriteOptions(compression=None if codec == "none" else codec)
    pq.write_table(table, tmp_path / "a.parquet", compression=codec)
    for name, new in [("a.arrow", pa.ipc.new_file), ("a.stream", pa.ipc.new_stream)]:
        with new(tmp_path / name, table.schema, options=options) as writer:
            writer.write_table(table)
    assert [sf.inspect(path).files[0].compression for path in tmp_path.iterdir()] == [codec] * 3


def test_a_row_limit_stops_before_damage(tmp_path):
    (tmp_path / "a").write_bytes(frame(numbered(0, 1000)) + b"damaged" * 9)
    report = sf.inspect(tmp_path / "a", n_rows=10)
    assert (report.records, report.is_partial) == (10, True)
