"""Each limit in each format that can reach it, in a process whose memory is watched."""

import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import run_python
from pyarrow import feather

import shardframe as sf

WRITERS = {
    "a.parquet": pq.write_table,
    "a.arrow": feather.write_feather,
    "a.pkl": lambda table, path: path.write_bytes(pickle.dumps(table.to_pydict())),
    **dict.fromkeys(["a.tfrecord", "a.array_record"], lambda table, path: sf.write(table, path, write_schema=False)),
    **dict.fromkeys(["a.npy", "a.npz"], sf.write),
}
RECORDS_AND_ARRAYS = ["a.tfrecord", "a.array_record", "a.npy", "a.npz"]


def nested(depth):
    values = pa.array([1])
    for _ in range(depth):
        values = pa.StructArray.from_arrays([values], ["s"])
    return pa.table({"s": values, "n": [1]})


CASES = [
    *[(name, "max_features", pa.table({f"c{n}": [1] for n in range(20)})) for name in WRITERS],
    *[(name, "max_nesting", nested(12)) for name in ["a.parquet", "a.arrow", "a.pkl", "a.npy", "a.npz"]],
    *[(name, "max_record_bytes", pl.DataFrame({"v": np.ones((2, 50), "f4")})) for name in RECORDS_AND_ARRAYS],
    *[(name, "max_header_bytes", pa.table({"n": [1]})) for name in ["a.npy", "a.npz"]],
]


@pytest.mark.parametrize(("name", "limit", "table"), CASES, ids=[f"{name}-{limit}" for name, limit, _ in CASES])
def test_a_limit_holds(tmp_path, name, limit, table):
    WRITERS[name](table, tmp_path / name)
    assert sf.read(tmp_path / name).height == len(table)
    with pytest.raises(sf.ShardframeError, match=limit):
        sf.read(tmp_path / name, limits=sf.Limits(**{limit: 10}))


@pytest.mark.parametrize("most", [64, 10**9])
def test_a_deep_parquet_schema_is_refused_before_it_is_built(tmp_path, most):
    # In Thrift: the version, a list of 100,001 nodes that each have one child save for the last, no rows and no groups.
    group, leaf = b"\x35\x02\x18\x01s\x15\x02\x00", b"\x15\x04\x25\x02\x18\x01s\x00"
    footer = b"\x15\x02\x19\xfc\xa1\x8d\x06" + group * 100_000 + leaf + b"\x16\x00\x19\x0c\x00"
    (tmp_path / "a.parquet").write_bytes(b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    code = f"import sys, shardframe as sf; sf.read(sys.argv[1], limits=sf.Limits(max_nesting={most}))"
    assert "a column is nested more than" in run_python(code, tmp_path / "a.parquet").stderr


@pytest.mark.posix
@pytest.mark.parametrize("leaves", [[1], [1, None], ["text", None], [{"k": 1}], [1, 2.5, None]], ids=str)
def test_a_pickle_takes_no_more_than_its_limit_before_it_is_refused(tmp_path, leaves):
    value = leaves
    for _ in range(30):
        value = [value, value]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"v": value}))
    code = """
        import resource, sys, pytest, shardframe as sf
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        sf.read("examples/data/users.npy")
        before, limit = peak(), 150 << 20
        with pytest.raises(sf.UnsupportedError, match="max_expansion_bytes"):
            sf.read(sys.argv[1], limits=sf.Limits(max_expansion_bytes=limit))
        print((peak() - before) / limit)
    """
    result = run_python(code, tmp_path / "a.pkl")
    assert result.returncode == 0 and float(result.stdout) < 1.1, result
