import gzip
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from conftest import run_python
from polars.testing import assert_frame_equal
from records import example, frame, write

import shardframe as sf

ROWS = 3_000
EXPECTED = pl.DataFrame(
    {
        "blob": [bytes([n % 256, 0]) * (2000 + n) for n in range(ROWS)],
        "n": range(ROWS),
        "text": [f"row {n}" * (n % 4) if n % 5 else None for n in range(ROWS)],
    }
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A plain shard and a compressed one, each of several blocks."""
    folder = tmp_path_factory.mktemp("shards")
    records = [example(row) for row in EXPECTED.iter_rows(named=True)]
    write(folder / "a", records[:2000])
    (folder / "b").write_bytes(gzip.compress(frame(records[2000:]), 1))
    return folder


QUERIES = {
    "all": lambda frame: frame,
    "select": lambda frame: frame.select("text", "n"),
    "filter": lambda frame: frame.filter(pl.col("n") % 700 == 1).select("text"),
    "head": lambda frame: frame.head(2_100),
    "none": lambda frame: frame.head(0),
    "head then filter": lambda frame: frame.head(10).filter(pl.col("n") > 7),
    "filter then head": lambda frame: frame.filter(pl.col("n") > 2_500).head(3),
    "no match": lambda frame: frame.filter(pl.col("n") < 0),
    "slice": lambda frame: frame.slice(1_998, 5),
    "tail": lambda frame: frame.tail(2),
    "len": lambda frame: frame.select(pl.len()),
    "literal": lambda frame: frame.with_columns(one=1).select("one"),
    "row index": lambda frame: frame.with_row_index().select("index"),
    "self join": lambda frame: frame.select("n").join(frame.select("n", "text"), on="n").sort("n"),
    "top k": lambda frame: frame.sort("n", descending=True).head(3),
    "python predicate": lambda frame: frame.filter(pl.col("n").map_elements(lambda n: n == 4, pl.Boolean)),
}


@pytest.mark.filterwarnings("ignore::polars.exceptions.PolarsInefficientMapWarning")
@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_queries_equal_those_in_memory(folder, engine, query):
    assert_frame_equal(query(sf.scan_tfrecord(folder)).collect(engine=engine), query(EXPECTED.lazy()).collect())


@pytest.mark.parametrize("n_threads", [1, 5])
def test_any_thread_count_keeps_the_order(folder, n_threads):
    assert_frame_equal(sf.read_tfrecord(folder, n_threads=n_threads), EXPECTED)


def test_projection_and_limit_are_pushed_down(engine):
    # Reading either the column or the row would fail.
    data = frame([example(a=1, b=1), example(a=2, b=[1, 2]), example(a=[3, 4])])
    assert sf.scan_tfrecord(data, infer_schema_length=1).select("a").head(2).collect(engine=engine).height == 2


def test_join_and_sink(folder, tmp_path):
    pl.DataFrame({"n": [2_999, 1], "name": ["last", "second"]}).write_parquet(tmp_path / "names.parquet")
    joined = sf.scan_tfrecord(folder).join(pl.scan_parquet(tmp_path / "names.parquet"), on="n")
    joined.select("n", "name").sort("n").sink_parquet(tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [(1, "second"), (2_999, "last")]


def test_a_pickled_scan_runs_in_another_process_and_folder(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    scans = [sf.scan_tfrecord(".", schema_overrides={"n": pl.Int16}), sf.scan_tfrecord(frame([example(n=7)]))]
    (tmp_path / "scans").write_bytes(pickle.dumps([scan.select(pl.col("n").max()) for scan in scans]))
    code = "import pickle; print([scan.collect().item() for scan in pickle.load(open('scans', 'rb'))])"
    assert run_python(code, cwd=tmp_path).stdout == "[2999, 7]\n"


def test_batches_are_bounded_in_rows_and_bytes(folder):
    assert [batch.height for batch in sf.open_batches(folder, batch_size=900)] == [900, 900, 900, 300]
    small = list(sf.open_batches(folder, batch_bytes=100_000))
    assert max(batch["blob"].bin.size().sum() for batch in small) <= 100_000
    assert_frame_equal(pl.concat(small), EXPECTED)


def test_each_export_is_a_fresh_read(folder):
    batches = pickle.loads(pickle.dumps(sf.open_batches(folder, columns=["n", "text"])))
    assert batches.schema == {"n": pl.Int64, "text": pl.String}
    for _ in range(2):
        assert pa.table(batches).to_pydict() == EXPECTED.drop("blob").to_dict(as_series=False)
        assert duckdb.sql("select sum(n) from batches where n < 5").fetchall() == [(10,)]


def test_an_exported_stream_passes_on_errors_and_warnings():
    with pytest.raises(pa.ArrowException, match="record 1"):
        pa.table(sf.open_batches(frame([example(a=1), example(b=1)]), infer_schema_length=1))
    with pytest.warns(sf.ShardframeWarning, match="rounded"):
        pa.table(sf.open_batches(frame([example(a=0.1)]), schema={"a": pl.Float16}))


def test_neither_tensorflow_nor_pyarrow_is_needed(folder):
    code = """
        import sys
        sys.modules.update(pyarrow=None, tensorflow=None, numpy=None)
        import polars as pl, shardframe as sf
        print(sf.scan_tfrecord(sys.argv[1], schema_overrides={"n": pl.Int32}).collect().shape)
    """
    assert run_python(code, folder).stdout == "(3000, 3)\n"


def test_exit_is_clean_after_an_early_stop(folder, engine):
    code = """
        import sys, polars as pl, shardframe as sf
        # The other engine reads all of a filtered scan.
        sources = [sys.argv[1]] * (50 if sys.argv[2] == "streaming" else 2)
        sf.scan_tfrecord(sources).filter(pl.col("n") > 0).head(3).collect(engine=sys.argv[2])
    """
    for _ in range(8):
        result = run_python(code, folder, engine)
        assert (result.returncode, result.stderr) == (0, "")


def test_exit_waits_for_a_pull_that_has_not_yet_begun(folder):
    """A thread stands in for that of Polars, which comes late only on a busy machine."""
    code = """
        import atexit, sys, threading, time
        events = []
        atexit.register(lambda: print(events))
        from shardframe import _native, _plugin, _reads

        def pull(read):
            while not _reads._Read.exits:
                time.sleep(0.001)
            time.sleep(0.02)
            events.append("pulled")

        _reads._IDLE_PATIENCE_SECONDS = 10
        read = _plugin._Source(_native.Plan([sys.argv[1]], "{}"))(None, None, None, None)
        threading.Thread(target=pull, args=[read], daemon=True).start()
        del read
    """
    assert run_python(code, folder).stdout == "['pulled']\n"


ENDLESS_JOBS = {
    "scan": "sf.scan_tfrecord(sources).select(pl.col('n').sum()).collect()",
    "streaming": "sf.scan_tfrecord(sources).select(pl.col('n').sum()).collect(engine='streaming')",
    "read": "sf.read_tfrecord(sources, columns=['n'])",
    "inspect": "sf.inspect(sources)",
    "convert": "sf.convert(sources, 'out.parquet', columns=['n'])",
}


@pytest.mark.posix
@pytest.mark.parametrize("job", ENDLESS_JOBS.values(), ids=ENDLESS_JOBS)
def test_other_threads_run_and_ctrl_c_stops(folder, tmp_path, job):
    # The timer can print only if the job has released the GIL.
    code = (
        "import sys, threading, polars as pl, shardframe as sf\n"
        "sources = [sys.argv[1]] * 100_000\n"
        "threading.Timer(2, lambda: print('running', flush=True)).start()\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code + job, folder / "b"], cwd=tmp_path, **pipes) as process:
        try:
            assert process.stdout.readline() == "running\n"
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert list(tmp_path.iterdir()) == []


def test_a_join_gives_the_frame_that_rust_gives(engine):
    root = Path(__file__).parents[2]
    users = sf.scan_npy(root / "examples/data/users.npy", row_index_name="user").cast({"user": pl.Int64})
    clicks = sf.scan_tfrecord(root / "examples/data/clicks@2", row_index_name="row")
    found = clicks.filter(pl.col("label") == 1).join(users, on="user").sort("row").collect(engine=engine)
    assert_frame_equal(found, pl.read_parquet(root / "tests/data/clicked.parquet"))


def test_threads_share_one_iterator(folder):
    code = """
        import sys, shardframe as sf
        from concurrent.futures import ThreadPoolExecutor
        batches = iter(sf.open_batches(sys.argv[1], columns=["n"], batch_size=2))
        def drain():
            rows = [n for batch in batches for n in batch["n"]]
            assert next(batches, None) is None
            return rows
        with ThreadPoolExecutor() as pool:
            others = [pool.submit(drain) for _ in range(5)]
            print(sorted(sum((other.result() for other in others), drain())) == [*range(3000)])
    """
    assert run_python(code, folder).stdout == "True\n"
