"""Writes rows numbered `n` in every format that a training loop can read, with other people's writers."""

import gzip

import numpy as np
import polars as pl
import pytest
from records import example, frame


def records(rows):
    """The records differ in size, so that equal bytes are not equal rows."""
    return [example(n=n, pad=b"x" * (n * n % 97)) for n in rows]


def write_array_record(path, rows, options="group_size:7"):
    writer = pytest.importorskip("array_record.python.array_record_module").ArrayRecordWriter(str(path), options)
    for record in records(rows):
        writer.write(record)
    writer.close()


def table(rows):
    return pl.Series("n", rows, pl.Int64).to_frame()


SEEKABLE = {
    "tfrecord": lambda path, rows: path.write_bytes(frame(records(rows))),
    "array_record": write_array_record,
    "npy": lambda path, rows: np.save(path, np.array([(n,) for n in rows], [("n", "i8")])),
    "npz": lambda path, rows: np.savez(path, n=np.array(rows, "i8"), m=np.zeros((len(rows), 3))),
    "ipc": lambda path, rows: table(rows).write_ipc(path),
}
WRITERS = SEEKABLE | {
    "gzip": lambda path, rows: path.write_bytes(gzip.compress(frame(records(rows)))),
    "deflated": lambda path, rows: np.savez_compressed(path, n=np.array(rows, "i8")),
    "parquet": lambda path, rows: table(rows).write_parquet(path, row_group_size=99),
    "packed_ipc": lambda path, rows: table(rows).write_ipc(path, compression="lz4"),
}
ROWS = 1000


def write_uneven(folder, kind):
    folder.mkdir(exist_ok=True)
    edges = [0, 700, 700, 701, 760, ROWS]
    for number, start in enumerate(edges[:-1]):
        WRITERS[kind](folder / f"part{number}", range(start, edges[number + 1]))
    return folder
