"""Outputs that fail, inputs that change, limits at their edges, and awkward names."""

import errno
import os
import shutil
import signal
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from arrays import npy, npz, objects
from conftest import run_python
from records import example, frame, numbered, write

import shardframe as sf

OUTPUTS = ["a.tfrecord", "a.tfrecord.gz", "a@3", "a.npy", "a.npz", "a.parquet", "a.arrow"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.posix
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_write_without_room_harms_no_old_file(tmp_path, name):
    sf.write(pl.DataFrame({"n": [1]}), tmp_path / name)
    before = contents(tmp_path)
    code = """
        import resource, sys, polars as pl, shardframe as sf
        resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
        try:
            sf.write(pl.select(n=pl.int_range(20000).hash() // 2), sys.argv[1])
        except OSError as error:
            print(error.errno)
    """
    assert run_python(code, tmp_path / name).stdout.strip() == str(errno.EFBIG)
    assert contents(tmp_path) == before


@pytest.mark.posix
@pytest.mark.parametrize("name", [*OUTPUTS, "new/a.npy"])
def test_a_read_only_folder_keeps_its_files(tmp_path, name):
    sf.write(pl.DataFrame({"n": [1]}), tmp_path / name.removeprefix("new/"))
    before = contents(tmp_path)
    code = """
        import os, sys, tempfile, polars as pl, shardframe as sf
        data = pl.DataFrame({"n": [2]})
        with tempfile.TemporaryDirectory() as folder:
            sf.write(data, f"{folder}/imports.npy")
        if os.geteuid() == 0:  # Root may write anywhere.
            os.setuid(65534)
        try:
            sf.write(data, sys.argv[1])
        except PermissionError as error:
            print(error)
    """
    # Not below pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(tmp_path, folder, dirs_exist_ok=True)
        os.chmod(folder, 0o555)
        assert folder in run_python(code, f"{folder}/{name}").stdout
        assert contents(Path(folder)) == before


@pytest.mark.posix
@pytest.mark.parametrize("options", [{}, {"append": True}])
def test_a_killed_write_leaves_the_old_rows(tmp_path, options):
    np.save(tmp_path / "a.npy", np.arange(3))
    code = f"""
        import os, signal, sys, pyarrow as pa, numpy as np, shardframe as sf
        batch = pa.record_batch({{"n": np.arange(2**21)}})
        def batches():
            yield from [batch] * 9
            os.kill(os.getpid(), signal.SIGKILL)
        sf.write_npy(pa.RecordBatchReader.from_batches(batch.schema, batches()), sys.argv[1], **{options})
    """
    assert run_python(code, tmp_path / "a.npy").returncode == -signal.SIGKILL
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) > 2**20
    assert np.load(tmp_path / "a.npy").tolist() == [0, 1, 2]
    assert sf.read(tmp_path, n_rows=3)["data"].to_list() == [0, 1, 2]


@pytest.mark.parametrize("change", ["cut", "rewrite"])
@pytest.mark.parametrize("name", ["a.tfrecord", "a.npy", "a.npz"])
def test_a_source_that_changes_during_a_read(tmp_path, name, change):
    sf.write(pl.select(record=pl.repeat(b"a" * 4000, 10_000)), tmp_path / name)
    other = tmp_path / f"other-{name}"
    sf.write(pl.select(record=pl.repeat(b"b" * 4000, 10_000)), other)
    batches = iter(sf.open_batches(tmp_path / name, batch_bytes=1, n_threads=1))
    next(batches)
    with open(tmp_path / name, "r+b") as file:
        file.truncate(99) if change == "cut" else file.write(other.read_bytes())
    with pytest.raises((OSError, sf.CorruptDataError)):
        list(batches)


@pytest.mark.posix
def test_many_shards_need_few_descriptors(tmp_path):
    for shard in range(600):
        write(tmp_path / f"in/a-{shard:05}-of-00600", numbered(shard, shard + 1))
    code = """
        import resource, shardframe as sf
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        sf.convert("in", "out/", n_threads=4)
        print(sf.verify("in", n_threads=4).records, sf.read("out", n_threads=4)["n"].to_list() == [*range(600)])
    """
    assert run_python(code, cwd=tmp_path).stdout == "600 True\n"


@pytest.mark.posix
def test_a_forked_process_reads_again(tmp_path):
    code = """
        import os, sys, shardframe as sf
        running = iter(sf.open_batches(sys.argv[1], batch_size=1))
        next(running)
        if os.fork() == 0:
            print(sum(batch.height for batch in sf.open_batches(sys.argv[1])), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(code, write(tmp_path / "a", numbered(0, 50))).stdout == "50\n"


@pytest.mark.parametrize(
    ("limit", "least", "file"),
    [
        ("max_record_bytes", 9, frame([bytes(9)])),
        ("max_record_bytes", 24, npy(np.zeros((1, 3)))),
        ("max_features", 3, frame([example(a=1, b=1), example(c=1)])),
        ("max_features", 3, npy(np.zeros(1, "i1,i1,i1"))),
        ("max_features", 3, npz(a=[1], b=[1], c=[1])),
        ("max_header_bytes", 118, npy(np.zeros(1))),
        ("max_nesting", 3, npy(objects([[[1]]]))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_just_under_and_over(limit, least, file):
    assert sf.read(file, limits=sf.Limits(**{limit: least})).height
    with pytest.raises(sf.UnsupportedError, match=limit):
        sf.read(file, limits=sf.Limits(**{limit: least - 1}))


@pytest.mark.parametrize("name", OUTPUTS)
def test_names_stay_names(tmp_path, name):
    names = sorted(["a/b", "..", "it's", '"', "[a]*?", "*", "^a.*$", "名", " ", "a@2"])
    data = pl.DataFrame({name: [number] for number, name in enumerate(names)})
    summary = sf.write(data, tmp_path / "x[1]*@2" / name)
    assert os.listdir(tmp_path) == ["x[1]*@2"]
    for source in [summary.files, tmp_path / "x[1]*@2"]:
        assert sf.read(source).to_dict(as_series=False) == data.to_dict(as_series=False)
    assert sf.read(summary.files, columns=["*"]).rows() == [(names.index("*"),)]
