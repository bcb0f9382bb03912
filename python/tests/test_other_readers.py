"""What we write opens in the tools of others, today's and the old ones that `make test-old-readers` installs."""

import datetime as dt
import math
import os
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import run_python
from foreign_types import MEANINGFUL, array

import shardframe as sf

OLD_READERS = Path(__file__).parents[2] / ".venv-old-readers"
OWN = pl.DataFrame(
    {
        "f32": pl.Series([0.5, None], dtype=pl.Float32),
        "f64": [None, -1.5],
        "boxes": pl.Series([[0.25, 0.5], []], dtype=pl.List(pl.Float32)),
        "vector": pl.Series([[1.0, 2.0], [3.0, 4.0]], dtype=pl.Array(pl.Float32, 2)),
        "text": ["long enough not to be inlined", None],
        "image": [b"\xff\xd8\xff" * 9, None],
        "words": [["a"], None],
        "label": pl.Series(["cat", None], dtype=pl.Enum(["dog", "cat"])),
        "labels": pl.Series([["cat"], None], dtype=pl.List(pl.Enum(["dog", "cat"]))),
        "group": pl.Series(["x", "y"], dtype=pl.Categorical),
        "object": [{"name": "a", "area": 0.5}, None],
        "day": [dt.date(2024, 2, 29), None],
        "at": [dt.datetime(2024, 5, 6, 7, 8, 9), None],
    }
)


@pytest.fixture(params=["today's", "old"])
def evaluate(request):
    """Gives the value of an expression over `path`, in a process that has those readers."""
    if request.param == "old" and not OLD_READERS.exists():
        pytest.skip("`make test-old-readers` installs them")
    environment = os.environ | ({"PYTHONPATH": str(OLD_READERS)} if request.param == "old" else {})

    def evaluate(expression, path):
        result = run_python(
            f"""
            import pickle, sys
            import duckdb, pandas as pd, polars as pl, pyarrow as pa, pyarrow.parquet as pq
            assert {request.param != "old"} or (pl.__version__[:4], pa.__version__[:2]) == ("1.30", "17")
            path = sys.argv[1]
            print(pickle.dumps({expression}).hex())
            """,
            path,
            env=environment,
        )
        assert result.returncode == 0, result.stderr
        return pickle.loads(bytes.fromhex(result.stdout))

    return evaluate


def test_parquet_opens_everywhere(tmp_path, evaluate):
    sf.write(OWN, tmp_path / "a.parquet")
    readers = "pl.read_parquet(path).to_dicts(), pq.read_table(path).to_pylist(), duckdb.read_parquet(path).fetchall()"
    polars, arrow, duck, pandas = evaluate(f"({readers}, pd.read_parquet(path).shape)", tmp_path / "a.parquet")
    assert (polars, arrow, duck, pandas) == (OWN.to_dicts(), OWN.to_dicts(), OWN.rows(), OWN.shape)


def test_types_from_outside_open_everywhere(tmp_path, evaluate):
    sf.write(pa.table({name: array(name) for name in MEANINGFUL}), tmp_path / "a.parquet")
    readers = "pl.read_parquet(path).to_dict(as_series=False), pq.read_table(path).to_pydict()"
    times = "duckdb.read_parquet(path).select('seconds, time_seconds').fetchall()[0]"
    polars, arrow, duck, _ = evaluate(f"({readers}, {times}, len(pd.read_parquet(path)))", tmp_path / "a.parquet")
    expected = {name: values for name, (_, values) in MEANINGFUL.items()}
    assert (polars, arrow, duck) == (expected, expected, (expected["seconds"][0], expected["time_seconds"][0]))


def test_ipc_opens_and_can_be_filtered(tmp_path, evaluate):
    sf.write(OWN, tmp_path / "a.arrow")
    readers = "pl.read_ipc(path).to_dicts(), pa.ipc.open_file(path).read_all().take([1, 0]).to_pylist()"
    assert evaluate(f"({readers})", tmp_path / "a.arrow") == (OWN.to_dicts(), OWN.to_dicts()[::-1])


def test_ipc_has_view_types_on_request(tmp_path):
    sf.write(OWN, tmp_path / "a.arrow", view_types=True)
    assert pa.ipc.open_file(tmp_path / "a.arrow").schema.field("text").type == pa.string_view()


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_statistics_lose_no_row_for_nan_or_zero(tmp_path, evaluate, dtype):
    values = [1.0, math.nan, math.nan, math.nan, -0.0, -0.0, 0.0, 0.0, -math.nan, 2.0, 3.0, 4.0]
    frame = pl.DataFrame({"x": pl.Series(values, dtype=dtype)})
    sf.write(frame, tmp_path / "a.parquet", row_group_size=2)
    tests = ["x > 5", "x >= 0", "x <= 0", "x = 0", "x != 1", "x = 2"]
    counts = evaluate(
        f"""[(pl.scan_parquet(path).filter(pl.sql_expr(test)).collect().height,
              len(duckdb.read_parquet(path).filter(test))) for test in {tests}]""",
        tmp_path / "a.parquet",
    )
    assert counts == [(frame.filter(pl.sql_expr(test)).height,) * 2 for test in tests]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_float_bounds_are_those_that_pyarrow_writes(tmp_path, dtype):
    table = pa.table({"x": np.array([0.0, 0.0, -0.0, -0.0, -1.0, 2.0], dtype)})
    sf.write(table, tmp_path / "ours.parquet", row_group_size=2)
    pq.write_table(table, tmp_path / "theirs.parquet", row_group_size=2)
    footers = [pq.read_metadata(tmp_path / f"{name}.parquet") for name in ["ours", "theirs"]]
    ours, theirs = ([footer.row_group(group).column(0).statistics for group in range(3)] for footer in footers)
    assert [repr((own.min, own.max)) for own in ours] == [repr((own.min, own.max)) for own in theirs]


def test_lists_and_maps_have_the_standard_names(tmp_path):
    table = pa.table({"l": [[1]], "m": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))})
    sf.write(table, tmp_path / "a.parquet")
    paths = [column.path for column in pq.ParquetFile(tmp_path / "a.parquet").schema]
    assert paths == ["l.list.element", "m.key_value.key", "m.key_value.value"]
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == table.to_pylist()


@pytest.mark.parametrize("value", [b"\xff" * 200_000, "\U0010ffff" * 50_000], ids=["bytes", "text"])
def test_statistics_stay_small(tmp_path, value):
    assert sf.write(pl.DataFrame({"x": [value, None]}), tmp_path / "a.parquet").bytes < 2_000
    assert pq.read_metadata(tmp_path / "a.parquet").row_group(0).column(0).statistics.null_count == 1


def test_a_row_group_is_the_same_on_any_threads(tmp_path):
    for threads in [1, 16]:
        sf.write(OWN, tmp_path / f"{threads}.parquet", n_threads=threads)
    assert (tmp_path / "1.parquet").read_bytes() == (tmp_path / "16.parquet").read_bytes()
