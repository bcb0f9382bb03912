"""An interrupt never commits a write, however it ends the rows."""

import os

import polars as pl
import pytest
from conftest import run_python

import shardframe as sf

pytestmark = pytest.mark.posix

QUERY = """
    import itertools, os, signal, sys, threading, time
    signal.signal(signal.SIGINT, {handler})
    import polars as pl, shardframe as sf

    calls = itertools.count()
    def interrupt(series):
        if next(calls) == 2:
            time.sleep(0.3)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.3)
        return series

    rows = pl.concat([pl.LazyFrame({{"data": [n]}}) for n in range(20)])
    rows = rows.select(pl.all().map_batches(interrupt, pl.Int64, is_elementwise=True))
    {write}
"""
WRITES = {
    "query": ("signal.default_int_handler", "sf.write(rows, sys.argv[1])"),
    "append": ("signal.default_int_handler", "sf.write(rows, sys.argv[1], append=True)"),
    "batches": ("signal.default_int_handler", "sf.write(rows.collect_batches(), sys.argv[1])"),
    "own handler": ("lambda *_: None", "sf.write(rows, sys.argv[1])"),
    "thread": ("lambda *_: None", "threading.Thread(target=sf.write, args=[rows, sys.argv[1]]).start()"),
}


@pytest.mark.parametrize(("handler", "write"), WRITES.values(), ids=WRITES)
def test_a_query_that_is_interrupted(tmp_path, handler, write):
    sf.write(pl.DataFrame({"data": [-1]}), tmp_path / "a.npy")
    assert "KeyboardInterrupt" in run_python(QUERY.format(handler=handler, write=write), tmp_path / "a.npy").stderr
    assert (os.listdir(tmp_path), sf.read(tmp_path).rows()) == (["a.npy"], [(-1,)])


def test_a_pipe_that_the_interrupt_closes(tmp_path):
    sf.write(pl.DataFrame({"n": [-1]}), tmp_path / "old.parquet")
    sf.write(pl.DataFrame({"n": [1]}), tmp_path / "new.tfrecord")
    code = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        import shardframe as sf

        os.mkfifo("pipe")
        def feed():
            with open("pipe", "wb", buffering=0) as pipe:
                pipe.write(open("new.tfrecord", "rb").read())
                os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=feed).start()
        sf.convert("pipe", "old.parquet", overwrite=True)
    """
    assert "KeyboardInterrupt" in run_python(code, cwd=tmp_path).stderr
    assert sf.read(tmp_path / "old.parquet").rows() == [(-1,)]


def test_a_write_that_fails_lets_its_query_end(tmp_path):
    code = """
        import sys, polars as pl, shardframe as sf
        sf.write_npy(pl.concat([pl.LazyFrame({"n": [1, None]})] * 999), sys.argv[1])
    """
    assert "SchemaError" in run_python(code, tmp_path / "a.npy").stderr
