"""Real kills and races in the commit of a write. src/jobs/write/tests.rs makes each of its steps fail."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import shardframe as sf

# The native module alone, as Polars takes long to import.
MAIN = "import sys; sys.path[0] = sys.argv.pop(1); import _native; sys.exit(_native.main(sys.argv, None))"
CONVERT = [sys.executable, "-S", "-c", MAIN, Path(sf.__file__).parent, "convert", "--quiet"]


def rows(generation):
    return pl.select(v=pl.repeat(generation, 6, dtype=pl.UInt8), k=pl.int_range(6) % (generation + 1))


def generations(source, **options):
    frame = sf.read(source, **options)
    assert frame.schema["v"] == pl.UInt8
    return dict(frame["v"].value_counts().rows())


def names(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def killed(calls, step, *arguments):
    if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("strace is absent, or may not trace")
    killer = ["strace", "-fqq", "-o", os.devnull, f"--trace={calls}", f"--inject={calls}:signal=KILL:when={step}"]
    code = subprocess.run([*killer, *CONVERT, *arguments]).returncode
    assert code in (0, -signal.SIGKILL)
    return code != 0


@pytest.mark.posix
@pytest.mark.parametrize("calls", ["/^rename", "/^unlink"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["t@3"], ["t@3"]),
        (["t@3"], ["t@2.gz"]),
        (["", "--partition-by=k"], ["", "--partition-by=k", "--other-partitions=delete"]),
    ],
    ids=["same names", "other names", "partitions"],
)
def test_a_kill_at_every_step(tmp_path, calls, old, new):
    out, seen = tmp_path / "out", []
    for generation in [2, 1]:
        sf.write(rows(generation), tmp_path / f"{generation}.arrow")
    for step in itertools.count(1):
        subprocess.run([*CONVERT, tmp_path / "2.arrow", out / old[0], "--to=tfrecord", *old[1:]], check=True)
        arguments = [tmp_path / "1.arrow", out / new[0], "--to=tfrecord", "--overwrite", *new[1:]]
        was_killed = killed(calls, step, *arguments)
        # The reader and the next writer must each cope with what is left.
        seen.append(generations(shutil.copytree(out, tmp_path / f"copy{step}")))
        subprocess.run([*CONVERT, *arguments], check=True)
        assert generations(out) == {1: 6}
        assert not [name for name in names(out) if name.endswith((".incomplete", ".lock"))]
        shutil.rmtree(out)
        if not was_killed:
            break
    assert step > 2
    assert all(found in ({1: 6}, {2: 6}) for found in seen)


@pytest.mark.posix
def test_a_killed_first_write_shows_no_rows_and_can_be_run_again(tmp_path):
    sf.write(rows(1), tmp_path / "a.arrow")
    sf.write(rows(2), tmp_path / "out/old@1")
    assert killed("/^rename", 3, tmp_path / "a.arrow", tmp_path / "out/t@3")
    assert (tmp_path / "out/t-00000-of-00003").exists()
    assert generations(tmp_path / "out") == {2: 6}
    with pytest.raises(FileNotFoundError, match="not finished"):
        sf.read(tmp_path / "out/t@3")
    sf.convert(tmp_path / "a.arrow", tmp_path / "out/t@2")
    assert generations(tmp_path / "out") == {1: 6, 2: 6}
    assert len(names(tmp_path / "out")) == 5


@pytest.mark.posix
@pytest.mark.parametrize("harm", ["lose the staged files", "restore a shard"])
def test_a_commit_that_cannot_be_finished_is_refused_until_it_is_written_again(tmp_path, harm):
    sf.write(rows(1), tmp_path / "a.arrow")
    first, *_ = map(Path, sf.write(rows(2), tmp_path / "out/t@3").files)
    backup = first.read_bytes()
    assert killed("/^rename", 3, tmp_path / "a.arrow", tmp_path / "out/t@3", "--overwrite")
    if harm == "restore a shard":
        first.write_bytes(backup)
    else:
        for path in tmp_path.glob("out/.shardframe-*"):
            path.unlink()
    with pytest.raises(sf.CorruptDataError, match="partly replaced"):
        sf.read(tmp_path / "out")
    with pytest.raises(sf.CorruptDataError, match="cannot be finished"):
        sf.write(rows(3), first, format="tfrecord")
    sf.write(rows(3), tmp_path / "out/t@2")
    assert (generations(tmp_path / "out"), len(names(tmp_path / "out"))) == ({3: 6}, 3)


@pytest.mark.posix
@pytest.mark.parametrize("path", ["../other/file", "link/file", "{tmp_path}/other/file"])
def test_a_marker_that_came_with_the_data_removes_nothing_outside(tmp_path, path):
    sf.write(rows(1), tmp_path / "data/t@1")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/file").touch()
    os.utime(tmp_path / "other/file", (5, 5))
    (tmp_path / "data/link").symlink_to(tmp_path / "other")
    stamp = {"len": 0, "modified": {"secs": 5, "nanos": 0}, "e_tag": None}
    removals = [{"path": name, "old": stamp} for name in [path.format(tmp_path=tmp_path), "absent"]]
    log = {"files": [], "companions": [], "removals": removals, "markers": [], "is_repair": False}
    (tmp_path / "data/_t.incomplete").write_text(json.dumps({"log_v1": log}))
    with pytest.raises(sf.CorruptDataError, match="partly replaced"):
        sf.read(tmp_path / "data/t@1")
    sf.write(rows(2), tmp_path / "data/t@1")
    assert (tmp_path / "other/file").exists()


def test_a_log_of_version_1_is_finished(tmp_path):
    """Spelled out as it is stored."""
    for generation, name in [(2, "t-00000-of-00002"), (2, "t-00001-of-00002"), (1, ".shardframe-1")]:
        sf.write(rows(generation), tmp_path / name, format="ipc")
        os.utime(tmp_path / name, (5, 5))
    stamp = {"len": (tmp_path / ".shardframe-1").stat().st_size, "modified": {"secs": 5, "nanos": 0}, "e_tag": None}
    put = {"path": "t-00000-of-00001", "staged": {"file": {"name": ".shardframe-1", "stamp": stamp}}, "old": None}
    removals = [{"path": f"t-0000{shard}-of-00002", "old": stamp} for shard in range(2)]
    log = {"files": [put], "companions": [], "removals": removals, "markers": [], "is_repair": False}
    (tmp_path / "_t.incomplete").write_text(json.dumps({"log_v1": log}))
    assert (generations(tmp_path / "t@*"), names(tmp_path)) == ({1: 6}, ["t-00000-of-00001"])


def test_a_store_finishes_the_uploads_of_a_killed_writer(s3, url, proxy, tmp_path):
    """The reader must wait for the lock to run out."""
    sf.write(rows(1), tmp_path / "a.arrow")
    sf.write(rows(2), f"{url}/t@4", storage_options=s3.options)
    completions = itertools.count()

    def fault(request):
        if request.command == "POST" and "uploadId" in request.path and next(completions) > 0:
            process.kill()
            return "drop"

    proxy.fault = fault
    flags = [f"--storage-options={name}={value}" for name, value in proxy.options.items()]
    process = subprocess.Popen([*CONVERT, tmp_path / "a.arrow", f"{url}/t@4", "--overwrite", *flags])
    assert process.wait() != 0
    assert "_t.incomplete" in s3.names(url)
    assert generations(url, storage_options=s3.options) == {1: 6}
    assert s3.names(url) == ["_t.schema.json", *(f"t-0000{shard}-of-00004" for shard in range(4))]


@pytest.mark.parametrize("place", ["disk", "store"])
def test_racing_writers_leave_the_rows_of_one(request, tmp_path, place):
    folder, options = str(tmp_path), {}
    if place == "store":
        folder, options = request.getfixturevalue("url"), {"storage_options": request.getfixturevalue("s3").options}
    start = threading.Barrier(4, timeout=60)

    def write(generation):
        def frames():
            yield rows(generation)
            start.wait()

        sf.write(frames(), f"{folder}/t@{2 + generation // 3}", **options)

    for _ in range(3):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(1, 5)))
        assert list(generations(folder, **options).values()) == [6]


def test_a_throttled_writer_harms_nothing_of_the_next(s3, proxy, url):
    sf.write(rows(1), f"{url}/t@2", storage_options=s3.options)
    is_throttled, is_over = threading.Event(), threading.Event()

    def fault(request):
        if (request.command == "DELETE" and "-of-00002" in request.path) or "?delete" in request.path:
            is_throttled.set()
        return 503 if is_throttled.is_set() and not is_over.is_set() else None

    proxy.fault = fault
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(sf.write, rows(2), f"{url}/t@3", storage_options=proxy.options)
        assert is_throttled.wait(60)
        sf.write(rows(3), f"{url}/t@2", storage_options=s3.options)
        is_over.set()
        assert "lock is lost" in str(slow.exception())
    assert generations(url, storage_options=s3.options) == {3: 6}


def test_a_resumable_job_stops_when_another_has_taken_its_place(tmp_path):
    class Meanwhile:
        name, extensions = "meanwhile", ("arrow",)

        def sniff(self, head):
            return False

        def write(self, frames, file):
            list(frames)
            sf.convert(tmp_path / "2", f"{tmp_path}/out/", to="ipc", resume=True, overwrite=True)

    for generation in [1, 2]:
        sf.write(rows(generation), tmp_path / f"{generation}/t@2")
    sf.register_format(Meanwhile())
    with pytest.raises(FileExistsError, match="taken the place"):
        sf.convert(tmp_path / "1", f"{tmp_path}/out/", to="meanwhile", resume=True, overwrite=True, n_threads=1)
    assert generations(tmp_path / "out") == {2: 6}


@pytest.mark.posix
def test_links_to_partitions_lead_to_their_marker(tmp_path):
    out, view = tmp_path / "out", tmp_path / "view"
    sf.write(rows(1).with_columns(v=pl.lit(2, pl.UInt8)), out, partition_by="k")
    sf.write(rows(1), tmp_path / "1.arrow")
    view.mkdir()
    for name in ["k=0", "k=1"]:
        (view / name).symlink_to(out / name)
    assert killed("/^rename", 2, tmp_path / "1.arrow", out, "--partition-by=k", "--overwrite")
    assert generations(view) == {1: 6}


def test_a_reader_gets_no_part_of_a_commit_that_falls_within_its_listing(tmp_path):
    def add(day, shops):
        sf.write(
            pl.DataFrame({"shop": shops, "day": day, "v": 1}), tmp_path, partition_by=["shop", "day"], format="npy"
        )

    add(0, range(300))
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(lambda: [add(day, [0, 75, 150, 299]) for day in range(1, 25)])
        while not writer.done():
            assert sf.scan(tmp_path).select(pl.len()).collect().item() % 4 == 0
        writer.result()
