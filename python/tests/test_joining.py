"""Enums and Categoricals in batches that are joined from several files."""

import polars as pl
import pyarrow as pa
import pytest

import shardframe as sf

LABELS = [f"label number {n}" for n in range(200)]


@pytest.fixture(params=[pl.Enum(LABELS), pl.Categorical], ids=["enum", "categorical"])
def frame(request):
    label = pl.Series([LABELS[n * 7 % 200] if n % 11 else None for n in range(1200)], dtype=request.param)
    frame = pl.DataFrame({"n": range(1200), "label": label})
    return frame.with_columns(key=pl.col("n") % 3, many=pl.concat_list("label", "label"), within=pl.struct("label"))


@pytest.fixture(params=["parquet", "ipc"])
def source(request, tmp_path, frame):
    (tmp_path / "in").mkdir()
    for number, part in enumerate(frame.iter_slices(150)):
        getattr(part, f"write_{request.param}")(tmp_path / "in" / f"{number}.{request.param}")
    return tmp_path / "in"


@pytest.mark.parametrize("shuffle", [False, True])
def test_batches_across_files(source, frame, shuffle):
    batches = sf.open_batches(source, batch_size=700, shuffle=shuffle)
    assert pl.concat(batches).sort("n").equals(frame)
    for chunk in pa.table(batches)["label"].chunks:
        assert len(set(chunk.dictionary.to_pylist())) == len(chunk.dictionary)


@pytest.mark.parametrize("options", [{"shuffle": True}, {"partition_by": "key"}], ids=["shuffled", "partitioned"])
@pytest.mark.parametrize("format", ["parquet", "ipc"])
def test_rows_that_are_written_in_another_order(tmp_path, source, frame, options, format):
    dest = tmp_path / "out" if "partition_by" in options else tmp_path / f"out.{format}"
    paths = sf.convert(source, dest, to=format, **options).files
    written = pl.concat(getattr(pl, f"read_{format}")(path).drop("key", strict=False) for path in paths)
    assert written.sort("n").equals(frame.drop("key"))
