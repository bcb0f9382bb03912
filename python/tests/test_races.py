"""Without `overwrite`, an output that appears while a conversion runs is never replaced."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from records import frame, numbered, write

import shardframe as sf


class Waiting:
    """A format whose writer calls `meanwhile`, which is after the outputs were checked and before they appear."""

    name, extensions = "waiting", ("waiting",)

    def __init__(self, meanwhile):
        self.meanwhile = meanwhile

    def sniff(self, head):
        return False

    def write(self, frames, file):
        file.write(repr(pl.concat(frames).rows()).encode())
        self.meanwhile()


@pytest.mark.parametrize(
    ("dest", "taken", "options"),
    [
        ("a.waiting", "a.waiting", {}),
        ("a@3.waiting", "a-00001-of-00003.waiting", {}),
        ("a.waiting", "a-00001-of-00002.waiting", {"max_rows_per_file": 2}),
        ("", "2.waiting", {"to": "waiting"}),
    ],
)
def test_an_output_that_appears_meanwhile_stays_and_no_other_is_left(tmp_path, dest, taken, options):
    for number in range(3):
        write(tmp_path / f"in/{number}", numbered(number, number + 1))
    (tmp_path / "out").mkdir()
    sf.register_format(Waiting(lambda: (tmp_path / "out" / taken).write_text("theirs")))
    with pytest.raises(FileExistsError, match=taken):
        sf.convert(tmp_path / "in", tmp_path / "out" / dest, **options)
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {taken: "theirs"}


def test_a_resumable_job_replaces_no_file_of_others(tmp_path):
    for number in range(3):
        write(tmp_path / f"in/{number}", numbered(number, number + 1))
    theirs = tmp_path / "out/2.waiting"
    sf.register_format(Waiting(lambda: theirs.write_text("theirs")))
    for _ in range(2):
        with pytest.raises(FileExistsError, match=r"2\.waiting"):
            sf.convert(tmp_path / "in", f"{tmp_path}/out/", to="waiting", resume=True)
    assert theirs.read_text() == "theirs"
    theirs.unlink()
    sf.register_format(Waiting(lambda: None))
    assert sf.convert(tmp_path / "in", f"{tmp_path}/out/", to="waiting", resume=True).rows == 3


@pytest.mark.parametrize("dest", ["a.waiting", "a@1.waiting"])
def test_of_two_racing_conversions_one_fails(tmp_path, dest):
    sf.register_format(Waiting(threading.Barrier(2, timeout=60).wait))
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(sf.convert, frame(numbered(0, 2)), tmp_path / dest) for _ in range(2)]
    assert sorted(type(job.exception()).__name__ for job in jobs) == ["FileExistsError", "NoneType"]
    assert len(os.listdir(tmp_path)) == 1


@pytest.mark.parametrize(
    ("dest", "taken", "size"),
    [("a.tfrecord", "a.tfrecord", 9), ("a.tfrecord", "a.tfrecord", 9 << 20), ("a@2", "a-00001-of-00002", 9)],
    ids=["put", "multipart", "set"],
)
def test_an_object_that_appears_at_the_last_moment_stays(s3, proxy, url, dest, taken, size):
    def before(request):
        completes = request.command == "POST" and "uploadId=" in request.path
        puts = request.command == "PUT" and "partNumber" not in request.path
        if (completes or puts) and request.path.split("?")[0].endswith(taken):
            s3.put(f"{url}/{taken}", b"theirs")

    proxy.fault = before
    with pytest.raises(FileExistsError, match=taken):
        sf.convert(frame([random.Random(0).randbytes(size)] * 2), f"{url}/{dest}", storage_options=proxy.options)
    assert (s3.names(url), s3.get(f"{url}/{taken}")) == ([taken], b"theirs")


@pytest.mark.parametrize("fault", ["lose", 501])
@pytest.mark.parametrize("dest", ["a.tfrecord", "a@1"])
def test_a_lost_answer_or_a_store_without_conditions_is_no_race(s3, proxy, url, dest, fault):
    faults = iter([fault] * (1 if fault == "lose" else 99))
    proxy.fault = lambda request: next(faults, None) if request.headers.get("if-none-match") else None
    options = proxy.options | {"max_retries": 1, "retry_init_backoff_ms": 1}
    (file,) = sf.convert(frame(numbered(0, 2)), f"{url}/{dest}", storage_options=options).files
    assert s3.get(file) == frame(numbered(0, 2))
    assert fault in [seen for *_, seen in proxy.requests]
