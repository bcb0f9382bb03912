"""`convert(resume=True)`, stopped at every step."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from records import example, frame, numbered, write

import shardframe as sf

SAMPLE = {"infer_schema_length": 3}


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def source(tmp_path):
    for shard in range(3):
        write(tmp_path / f"in/a-0000{shard}-of-00003", numbered(20 * shard, 20 * shard + 20))
    return tmp_path / "in"


def stop_at_the_last_input(source, dest, **options):
    """Damages it for one run, behind the back of its size and time."""
    last = max(source.glob("a-*3"))
    content, times = last.read_bytes(), last.stat()
    for each in [content[:-1] + bytes([content[-1] ^ 1]), content]:
        last.write_bytes(each)
        os.utime(last, ns=(times.st_atime_ns, times.st_mtime_ns))
        if each != content:
            with pytest.raises(sf.CorruptDataError):
                sf.convert(source / "a@3", dest, resume=True, **SAMPLE, **options)


@pytest.mark.posix
@pytest.mark.parametrize("calls", ["/^rename", "/^unlink|rmdir", "fsync"])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_kill_at_every_change_of_the_folder(tmp_path, source, calls, threads):
    if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("strace is absent, or may not trace")
    with open(source / "a-00001-of-00003", "ab") as file:
        file.write(frame([example(n=-1, late="x")]))
    sf.convert(source, f"{tmp_path}/expected/", **SAMPLE)
    # The native module alone, as Polars takes long to import.
    code = "import sys; sys.path[0] = sys.argv.pop(1); import _native; sys.exit(_native.main(sys.argv, None))"
    command = [sys.executable, "-S", "-c", code, Path(sf.__file__).parent, "convert", source, f"{tmp_path}/out/"]
    command += ["--resume", "--infer-schema-length=3", f"--n-threads={threads}"]
    # strace counts the calls of each thread.
    for step in range(1, 99):
        killer = ["strace", "-fqq", "-o", os.devnull, f"--trace={calls}", f"--inject={calls}:signal=KILL:when={step}"]
        code = subprocess.run(killer + command).returncode
        assert sf.convert(source, f"{tmp_path}/out/", resume=True, **SAMPLE).rows == 61
        assert tree(tmp_path / "out") == tree(tmp_path / "expected")
        shutil.rmtree(tmp_path / "out")
        if code != -signal.SIGKILL:
            break
    assert (code, step > (3 if threads == 1 else 2)) == (0, True)


def test_a_kill_at_every_change_of_a_store(s3, url, proxy, source):
    flags = [f"--storage-options={name}={value}" for name, value in proxy.options.items()]
    for step in range(1, 99, 2):
        dest, changes = f"{url}/{step}/", []

        def fault(request, step=step, changes=changes):
            changes.extend([request] * (request.command not in ("GET", "HEAD")))
            if len(changes) >= step:
                process.kill()  # noqa: B023

        proxy.fault = fault
        process = subprocess.Popen([sys.executable, "-m", "shardframe", "convert", source, dest, "--resume", *flags])
        code = process.wait()
        assert sf.convert(source, dest, resume=True, storage_options=s3.options).rows == 60
        assert s3.names(dest) == [f"a-0000{shard}-of-00003.parquet" for shard in range(3)]
        assert pq.read_table(dest[5:-1], filesystem=s3.fs)["n"].to_pylist() == [*range(60)]
        if code == 0:
            break
    assert step > 9


def test_a_job_among_its_inputs_goes_on_after_a_stop_in_its_last_step(source):
    stop_at_the_last_input(source, source)
    (source / "_a.incomplete").touch()
    assert sf.convert(source / "a@3", source, resume=True, **SAMPLE).rows == 60
    assert len(os.listdir(source)) == 6


def test_finished_outputs_are_kept_and_an_unfinished_set_is_refused(tmp_path, source):
    dest = f"{tmp_path}/out/"
    stop_at_the_last_input(source, dest)
    first, second = sorted(Path(dest).glob("*.parquet"))
    kept = first.stat().st_ino
    other = sf.convert(write(tmp_path / "other/a-00000-of-00001", []), dest, to="tfrecord").files
    os.remove(*other)
    with pytest.raises(sf.CorruptDataError, match="not finished"):
        sf.read(dest)
    second.write_bytes(second.read_bytes())
    os.utime(second, (0, 0))
    summary = sf.convert(source / "a@3", dest, resume=True, n_threads=1, **SAMPLE)
    assert (summary.rows, len(summary.files), first.stat().st_ino) == (60, 3, kept)
    assert second.stat().st_mtime > 0
    assert pl.read_parquet(dest)["n"].to_list() == [*range(60)]
    assert len(os.listdir(dest)) == 3


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda source: {"compression": "snappy"}, "option compression has changed"),
        (lambda source: {"to": "npy"}, "option to has changed"),
        (lambda source: write(source / "a-00000-of-00003", numbered(0, 9)) and {}, "00000-of-00003 has changed"),
        (lambda source: write(source / "b", numbered(0, 9)) and {}, "b is new"),
        (lambda source: os.remove(source / "a-00000-of-00003") or {"allow_missing_shards": True}, "is gone"),
    ],
)
def test_changes_are_noticed(tmp_path, source, change, reason):
    dest = f"{tmp_path}/out/"
    stop_at_the_last_input(source, dest)
    options = change(source) | SAMPLE
    with pytest.raises(ValueError, match=reason):
        sf.convert(source, dest, resume=True, **options)
    sf.convert(source, dest, resume=True, overwrite=True, **options)
    sf.convert(source, f"{tmp_path}/expected/", **options)
    assert tree(Path(dest)) == tree(tmp_path / "expected")


def test_an_output_of_another_job_is_not_taken_for_ours(tmp_path, source):
    sf.convert(source, f"{tmp_path}/out/", n_rows=30)
    before = tree(tmp_path / "out")
    with pytest.raises(FileExistsError):
        sf.convert(source, f"{tmp_path}/out/", resume=True)
    assert tree(tmp_path / "out") == before


def test_a_plain_conversion_clears_what_it_replaces(tmp_path, source):
    stop_at_the_last_input(source, f"{tmp_path}/out/")
    sf.convert(source, f"{tmp_path}/out/", overwrite=True)
    assert len(os.listdir(tmp_path / "out")) == 3


@pytest.mark.posix
@pytest.mark.parametrize(
    ("read", "dest"),
    [("{source}", "to_source/new/deeper/"), ("to_source", "{source}/new/"), ("{source}", "{source}/to_elsewhere/new/")],
)
def test_a_link_does_not_hide_that_outputs_lie_in_the_source(tmp_path, monkeypatch, source, read, dest):
    monkeypatch.chdir(tmp_path)
    os.mkdir("elsewhere")
    os.symlink(source, "to_source")
    os.symlink(tmp_path / "elsewhere", source / "to_elsewhere")
    with pytest.raises(ValueError, match="in a source folder"):
        sf.convert(read.format(source=source), dest.format(source=source), resume=True)
    with pytest.raises(ValueError, match="in a source folder"):
        sf.convert(source, "missing/../to_source/new/", resume=True)
    assert sf.convert(source, f"{source}/../beside/", resume=True).rows == 60
    assert sf.convert(source, f"{source}/missing/../../further/", resume=True).rows == 60


def test_outputs_beside_their_inputs(source):
    for dest in [source, f"{source}/out/"]:
        with pytest.raises(ValueError, match="in a source folder"):
            sf.convert(source, dest, resume=True)
    stop_at_the_last_input(source, source)
    assert sf.convert(source / "a@3", source, resume=True, **SAMPLE).rows == 60
    assert len(os.listdir(source)) == 6


@pytest.mark.parametrize("options", [{"row_index_name": "i"}, {"n_rows": 25}, {"to": "tfrecord", "columns": ["n"]}])
def test_the_same_files_as_without_it(tmp_path, source, options):
    sf.convert(source, f"{tmp_path}/expected/", **options)
    sf.convert(source, f"{tmp_path}/out/", resume=True, **options)
    assert tree(tmp_path / "out") == tree(tmp_path / "expected")


def test_warnings_of_the_first_run_are_not_lost(tmp_path, source):
    options = {"to": "tfrecord", "schema_overrides": {"x": pl.Float64}, "float64": "warn"}
    write(source / "a-00000-of-00003", [example(n=0, x=2**40 + 1)])
    with pytest.warns(sf.ShardframeWarning):
        stop_at_the_last_input(source, f"{tmp_path}/out/", **options)
    with pytest.warns(sf.ShardframeWarning) as caught:
        sf.convert(source, f"{tmp_path}/out/", resume=True, **SAMPLE, **options)
    assert any("rounded" in str(warning.message) for warning in caught)


def test_state_of_version_1_and_of_a_later_one(tmp_path, source):
    """Spelled out as it is stored."""
    stamps = [(path, path.stat()) for path in sorted(source.iterdir())]
    times = [dict(zip(["secs", "nanos"], divmod(stat.st_mtime_ns, 10**9), strict=True)) for _, stat in stamps]
    job = {
        "version": 1,
        "id": "1",
        "options": {"write.to": "parquet"},
        "inputs": [
            [str(path), {"len": stat.st_size, "modified": time, "e_tag": None}]
            for (path, stat), time in zip(stamps, times, strict=True)
        ],
        "outputs": [f"{path.name}.parquet" for path, _ in stamps],
        "is_widened": False,
        "columns": [{"name": "n", "type": "Int64"}],
    }
    state = tmp_path / "out/.shardframe-resume"
    state.mkdir(parents=True)
    (tmp_path / "out" / job["outputs"][0]).touch()
    os.utime(tmp_path / "out" / job["outputs"][0], (5, 5))
    receipt = {"job": "1", "number": 0, "rows": 7, "fingerprint": {"bytes": 0, "ends_crc32c": 0}, "warnings": []}
    receipt["stamp"] = {"len": 0, "modified": {"secs": 5, "nanos": 0}, "e_tag": None}
    (state / "0.json").write_text(json.dumps(receipt))
    (state / "job.json").write_text(json.dumps(job | {"version": 99}))
    with pytest.raises(sf.UnsupportedError, match="newer"):
        sf.convert(source, tmp_path / "out", resume=True)
    (state / "job.json").write_text(json.dumps(job))
    assert sf.convert(source, tmp_path / "out", resume=True).rows == 47


@pytest.mark.parametrize("dest", ["out.parquet", "out@2"])
def test_it_needs_an_output_for_each_input(tmp_path, source, dest):
    with pytest.raises(ValueError, match="each input"):
        sf.convert(source, tmp_path / dest, resume=True)
