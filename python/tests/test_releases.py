"""What was released keeps working, and what a release stored keeps opening. See scripts/record_release.py."""

import datetime as dt
import importlib.util
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
import surface

import shardframe as sf

ROOT = Path(__file__).parents[2]
ROWS = [("a", dt.date(2024, 2, 29), 0.1, [[1, 2], []]), (None, dt.date(1970, 1, 2), None, None)]
ROWS += [("b", None, -2.5, [[255]])]
SCHEMA = {"kind": pl.Enum(["b", "a"]), "day": pl.Date, "score": pl.Float64, "steps": pl.List(pl.List(pl.UInt8))}


@pytest.fixture(params=sorted((ROOT / "tests/data/releases").iterdir()), ids=lambda path: path.name)
def release(request):
    return request.param


def surface_of(path):
    """CHANGELOG.md has the step for the default of float64. Only `open_batches` can make Batches."""
    changed = r"float64\)? defaults to '?warn|Batches\.__init__"
    return {line for line in path.read_text().splitlines() if not re.search(changed, line)}


def test_python_names_arguments_and_defaults_stay(release):
    released = surface_of(release / "python.txt")
    if not importlib.util.find_spec("ray"):
        released = {line for line in released if not line.startswith("shardframe.ray")}
    assert sorted(released - set(surface.python_surface())) == []


def test_verbs_flags_and_their_defaults_stay(release):
    assert sorted(surface_of(release / "cli.txt") - set(surface.cli_surface())) == []


@pytest.mark.parametrize(
    ("flag", "values"),
    {
        "--kind": "scalars histograms images text hparams tensors",
        "--input-compression": "auto none gzip zlib zstd bzip2 snappy",
        "--record-type": "auto raw example sequence_example sequence-example",
        "--on-corrupt": "raise skip",
        "--infer-schema-length": "5 all",
        "--lists": "auto always",
        "--strings": "auto never",
        "--extra-columns": "raise ignore",
        "--dtype": "bfloat16",
        "--float64": "warn bytes raise",
        "--order": "C F",
        "--enums": "names numbers",
        "--time-unit": "ns us ms",
        "--encodings": "x=raw x=tensor x=npy",
    }.items(),
)
def test_values_of_flags_stay(tmp_path, flag, values):
    for value in values.split():
        command = [sys.executable, "-m", "shardframe", "convert", "missing", "out.parquet", flag, value]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 1, "2 is for bad usage"


def test_a_sidecar_gives_its_types(release):
    frame = sf.read_tfrecord(release / "typed/typed@2")
    assert (frame.rows(), frame.schema) == (ROWS, pl.Schema(SCHEMA))


def test_a_schema_file_gives_its_types(release):
    shards = [path.read_bytes() for path in sorted(release.glob("typed/typed-*-of-00002"))]
    frame = sf.read_tfrecord(shards, schema=release / "typed/saved.json")
    assert (frame.rows(), frame.schema) == (ROWS, pl.Schema(SCHEMA))


def test_an_index_is_used_and_written_the_same(release, tmp_path):
    """One that is not understood would be called stale, and a warning fails the test."""
    folder = shutil.copytree(release / "typed", tmp_path / "typed")
    assert sf.take(folder / "typed@2", [2, 0]).rows() == [ROWS[2], ROWS[0]]
    for path in map(Path, sf.index(folder / "typed@2").files):
        assert path.read_bytes() == (release / "typed" / path.name).read_bytes()


def test_pickled_plans_run(release):
    batches = pickle.loads((release / "typed/batches.pickle").read_bytes())
    assert pl.concat(batches).rows() == [(number, *row) for number, row in enumerate(ROWS)]
    events = pickle.loads((release / "typed/events.pickle").read_bytes())
    assert pl.concat(events).equals(sf.read(ROOT / "examples/data/logs/adam"))


def test_pickled_reads_of_files_give_their_batches(release, tmp_path):
    folder = shutil.copytree(release / "plans", tmp_path / "plans")
    for path in folder.rglob("*"):
        os.utime(path, (surface.MODIFIED, surface.MODIFIED))
    spelled = json.dumps(str(folder.resolve()))[1:-1].encode("raw_unicode_escape")
    stored = pickle.loads((folder / "reads.pickle").read_bytes().replace(b"$FOLDER", spelled))
    assert len(stored) >= 7
    for name, (batches, rows) in stored.items():
        assert [batch.rows() for batch in batches] == rows, name
        assert [batch.rows() for batch in pickle.loads(pickle.dumps(batches))] == rows, name


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/data/releases/*/training")), ids=lambda path: path.parent.name
)
def test_encodings_epochs_datasets_and_messages_come_back(folder):
    assert sf.read(folder / "tensors@1")["x"].to_list()[2] == [[8, 9], [10, 11]]
    stored = pickle.loads((folder / "stored.pickle").read_bytes())
    assert [batch["n"].to_list() for batch in stored["batches"]] == stored["order"]
    assert (len(stored["dataset"]), stored["dataset"][[39, 2]]["n"].tolist()) == (40, [39, 2])
    assert pl.concat(stored["songs"])["title", "mode"].row(1) == ("Jig", "MAJOR")


def test_a_killed_job_goes_on_where_it_stopped(release, tmp_path):
    folder = shutil.copytree(release / "job", tmp_path / "job")
    job = folder / "out/.shardframe-resume/job.json"
    job.write_text(job.read_text().replace("$FOLDER", json.dumps(str(folder.resolve()))[1:-1]))
    for name, modified in json.loads((folder / "modified.json").read_text()).items():
        os.utime(folder / name, ns=(modified, modified))
    finished = [folder / f"out/in-0000{path.stem}-of-00008.parquet" for path in job.parent.glob("[0-9].json")]
    before = [path.stat().st_ino for path in finished]
    assert 0 < len(finished) < 8

    subprocess.run([sys.executable, "-m", "shardframe", *surface.KILLED_JOB], cwd=folder, check=True)
    assert [path.stat().st_ino for path in finished] == before
    assert len(list((folder / "out").iterdir())) == 8
    assert pq.read_table(folder / "out").to_pylist() == [{"n": n, "text": ["x"], "row": n} for n in range(24)]
    last = pq.read_metadata(folder / "out/in-00007-of-00008.parquet")
    assert (last.num_row_groups, last.row_group(0).column(0).compression) == (2, "SNAPPY")
