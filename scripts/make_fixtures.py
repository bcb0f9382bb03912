"""Writes the clicks, users and logs in `examples/data`, and `tests/data`, with TensorFlow, NumPy and Polars.

Run it from the top of the repository: `python scripts/make_fixtures.py`.
"""

from pathlib import Path

import numpy as np
import polars as pl
import tensorflow as tf
from tensorboard.plugins.hparams.summary_v2 import hparams_pb

QUERIES = ["red shoes", "tea", "café near me"]


def click(row: int) -> bytes:
    example = tf.train.Example()
    features = example.features.feature
    features["user"].int64_list.value.append(row % 7)
    features["label"].int64_list.value.append(int(row % 4 == 0))
    features["query"].bytes_list.value.append(QUERIES[row % 3].encode())
    features["items"].int64_list.value.extend(range(row, row + row % 4))
    if row % 10:
        features["price"].float_list.value.append(row / 4)
    return bytes(example.SerializeToString(deterministic=True))


def write(path: Path, records: list[bytes], compression: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)


def write_arrays() -> None:
    np.save("examples/data/users.npy", np.cos(np.arange(28, dtype="f4")).reshape(7, 4))
    cube = np.arange(24, dtype="<i4").reshape(2, 3, 4)
    np.save("tests/data/cube.npy", cube)
    np.save("tests/data/cube-fortran.npy", np.asfortranarray(cube))
    np.save("tests/data/cube-big-fortran.npy", np.asfortranarray(cube).astype(">i4"))
    np.savez_compressed("tests/data/table.npz", cube=cube, name=["a", "é"])


def write_clicked() -> None:
    """The clicks with a label, joined with their users' embeddings."""
    rows, users = range(0, 200, 4), np.load("examples/data/users.npy")
    columns = {
        "row": pl.Series(rows, dtype=pl.UInt32),
        "items": pl.Series([[] for _ in rows], dtype=pl.List(pl.Int64)),
        "label": [1 for _ in rows],
        "price": pl.Series([row / 4 if row % 10 else None for row in rows], dtype=pl.Float32),
        "query": [QUERIES[row % 3] for row in rows],
        "user": [row % 7 for row in rows],
        "data": users[[row % 7 for row in rows]],
    }
    pl.DataFrame(columns).write_parquet("tests/data/clicked.parquet")


def write_logs() -> None:
    """Made-up loss curves, with fixed times so that the files do not change."""
    event = tf.compat.v1.Event
    for run, pace, rate in [("adam", 3, 0.001), ("sgd", 9, 0.1)]:
        settings = hparams_pb({"lr": rate}, start_time_secs=0).SerializeToString()
        losses = [
            tf.compat.v1.Summary(value=[{"tag": "loss", "simple_value": 1 / (1 + step / pace)}]) for step in range(20)
        ]
        events = [
            event(file_version="brain.Event:2"),
            event(summary=tf.compat.v1.Summary.FromString(settings)),
            *(event(wall_time=step, step=step, summary=loss) for step, loss in enumerate(losses)),
        ]
        write(Path(f"examples/data/logs/{run}/events.out.tfevents.0"), [each.SerializeToString() for each in events])


def main() -> None:
    write_logs()
    write_arrays()
    write_clicked()
    for shard in range(2):
        rows = range(100 * shard, 100 * (shard + 1))
        write(Path(f"examples/data/clicks-{shard:05}-of-00002"), [click(row) for row in rows])
    for compression in ["", "GZIP", "ZLIB"]:
        records = [b"first", b"", bytes(range(256))]
        write(Path(f"tests/data/raw-{compression.lower() or 'plain'}.tfrecord"), records, compression)


if __name__ == "__main__":
    main()
