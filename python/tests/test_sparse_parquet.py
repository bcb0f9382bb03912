"""Hundreds of sparse columns, which a row group holds without their nulls."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from records import example, frame, write

import shardframe as sf

WIDTH = 320


def row_groups(path):
    metadata = pq.read_metadata(path)
    return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


def sparse_rows(count, makers):
    """Every tenth column fills up in each second stretch of a hundred rows."""
    rng = random.Random(0)
    return [
        {
            f"c{column:03}": makers[column % len(makers)](row * WIDTH + column)
            for column in range(WIDTH)
            if rng.random() < (0.9 if column % 10 == 0 and row // 100 % 2 else 0.03)
        }
        for row in range(count)
    ]


@pytest.mark.parametrize(("file_rows", "sizes"), [(500, [500]), (100, [500]), (64, [150, 150, 150, 50])])
def test_features_keep_their_rows(tmp_path, file_rows, sizes):
    makers = [
        lambda n: n,
        lambda n: n / 2,
        lambda n: f"é{n}" * (n % 9),
        lambda n: b"\xff" * (1 + n % 30),
        lambda n: [n, -n],
        lambda n: [str(n) * 9, ""],
        lambda n: [n / 4] * (2 + n % 3),
    ]
    rows = sparse_rows(500, makers)
    steps = [{"steps": [[n, 1], [2]]} if n % 50 == 0 else {} for n in range(500)]
    records = list(map(example, rows, steps))
    # Each file is a batch, in which a column is sparse or not.
    for start in range(0, 500, file_rows):
        write(tmp_path / f"in/{start:03}.tfrecord", records[start : start + file_rows])
    sf.convert(tmp_path / "in", tmp_path / "out.parquet", row_group_size=sizes[0])
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.num_columns == WIDTH + 1
    assert table.to_pylist() == [
        dict.fromkeys(table.column_names) | row | more for row, more in zip(rows, steps, strict=True)
    ]
    assert row_groups(tmp_path / "out.parquet") == sizes


@pytest.mark.parametrize("file_rows", [70, 400])
def test_other_types_keep_their_rows(tmp_path, file_rows):
    kinds = [
        (pa.int8(), lambda n: n % 100),
        (pa.timestamp("us", "UTC"), lambda n: n),
        (pa.timestamp("ms"), lambda n: n),
        (pa.decimal128(20, 2), lambda n: n),
        (pa.large_list(pa.int32()), lambda n: [n, None][: n % 3]),
        (pa.large_list(pa.large_list(pa.float64())), lambda n: [None, [], [n, None]][n % 4 :]),
        (pa.uint64(), lambda n: None),
    ]
    # These stay as they are, between the others.
    kinds = [*kinds * 3, (pa.bool_(), lambda n: n % 3 == 0), (pa.struct({"a": pa.int64()}), lambda n: {"a": n})]
    schema = pa.schema({f"c{column:03}": kinds[column % len(kinds)][0] for column in range(WIDTH)})
    table = pa.Table.from_pylist(sparse_rows(400, [make for _, make in kinds]), schema)
    (tmp_path / "in").mkdir()
    for start in range(0, 400, file_rows):
        pq.write_table(table.slice(start, file_rows), tmp_path / f"in/{start:03}.parquet")
    sf.convert(tmp_path / "in", tmp_path / "out.parquet", row_group_size=250)
    assert pq.read_table(tmp_path / "out.parquet").equals(table)


def test_nulls_do_not_fill_a_row_group(tmp_path):
    """With their nulls, these rows take 5 MB."""
    records = frame(example({f"c{row % WIDTH}": row}) for row in range(2000))
    sf.convert(records, tmp_path / "out.parquet", row_group_bytes=1 << 20)
    assert row_groups(tmp_path / "out.parquet") == [2000]


def test_sparse_values_do_fill_a_row_group(tmp_path):
    records = frame(example({f"c{row % WIDTH}": b"\xff" * 2000}) for row in range(2000))
    sf.convert(records, tmp_path / "out.parquet", row_group_bytes=1 << 20)
    assert 400 < max(row_groups(tmp_path / "out.parquet")) <= (1 << 20) // 2000


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pa.int64(), 7),
        (pa.bool_(), True),
        (pa.string(), "text"),
        (pa.string_view(), "too long to fit in a view"),
        (pa.list_(pa.binary_view()), [b"too long to fit in a view", None]),
        (pa.list_(pa.float32(), 2), [1, 2]),
        (pa.struct({"a": pa.large_binary()}), {"a": b"bytes"}),
        (pa.dictionary(pa.int32(), pa.string()), "label"),
    ],
    ids=str,
)
@pytest.mark.parametrize("every", [1, 100])
def test_a_row_group_lets_go_of_sparse_batches(tmp_path, kind, value, every):
    """One column of an imported batch keeps all the others alive. Each batch takes 2.5 MB."""
    cells = [value if row % every == 0 else None for row in range(1000)] + [None]
    schema = pa.schema({"other": kind} | {f"c{column}": pa.int64() for column in range(WIDTH)})
    sparse, before, held = pa.array([1] + [None] * 1000), pa.total_allocated_bytes(), []

    def batches():
        for _ in range(60):
            held.append(pa.total_allocated_bytes() - before)
            columns = [pa.concat_arrays([sparse]) for _ in range(WIDTH)]
            yield pa.record_batch([pa.array(cells, kind), *columns], schema)

    reader = pa.RecordBatchReader.from_batches(schema, batches())
    sf.write(reader, tmp_path / "out.parquet", row_group_bytes=4 << 20, n_threads=1)
    assert max(held) < 50 << 20
    assert pq.read_table(tmp_path / "out.parquet", columns=["other"])["other"].to_pylist() == cells * 60
