"""Measures what training needs beside speed: `python benchmarks/training.py WORKLOADS`.

WORKLOADS is the folder that `run.py` writes. It needs shardframe, NumPy and TensorFlow.
"""

import multiprocessing
import random
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from contenders.harness import peak_mib

import shardframe as sf

BATCH_SIZE, LABELS = 256, 100


def alone(work: Callable[..., str], *arguments: Any) -> str:
    """Runs it in a fresh process, whose peak memory is then its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def one_row(source: Path) -> str:
    data = sf.open_dataset(source)
    rows = random.Random(0).choices(range(len(data)), k=20_000)
    start = time.process_time()
    for row in rows:
        data[row]
    return f"{(time.process_time() - start) / len(rows) * 1e6:.0f} µs of processor time"


def epochs(source: Path) -> str:
    batches, peaks = sf.open_batches(source, batch_size=BATCH_SIZE, shuffle=True), []
    for epoch in range(20):
        for _ in batches.replace(epoch=epoch).numpy():
            pass
        peaks.append(peak_mib())
    return f"{peaks[0]:.0f}, {peaks[9]:.0f} and {peaks[19]:.0f} MiB"


def first_batches(source: Path) -> str:
    def best(start: sf.Batches) -> str:
        times = timeit.repeat(lambda: next(start.numpy(fill_null=0)), lambda: time.sleep(0.1), number=1, repeat=9)
        return f"{min(times) * 1e3:.0f}"

    batches = sf.open_batches(source, batch_size=BATCH_SIZE, shuffle=True)
    rest = batches.replace(checkpoint=batches.checkpoint(batches.num_batches() * 9 // 10))
    return f"{best(batches)}, {best(rest)} and {best(rest.replace(shard=(0, 2)))} ms"


def rewrite(source: Path, options: dict[str, Any]) -> str:
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as out:
        start = time.perf_counter()
        sf.convert([source] * 10, f"{out}/part.tfrecord@16", **options)
        return f"{time.perf_counter() - start:.1f} s, {peak_mib():.0f} MiB"


def labels_in_a_batch(batches: Iterable[np.ndarray]) -> str:
    return f"{np.mean([len(set(batch)) for batch in batches if len(batch) == BATCH_SIZE]):.1f}"


def mixing(source: Path) -> None:
    import tensorflow as tf

    rows = sf.read_tfrecord(source)
    rows = rows.with_columns(label=pl.int_range(pl.len()) * LABELS // pl.len())
    print(f"\n| Of {LABELS} labels, those in a batch of {BATCH_SIZE} | shardframe | tf.data |\n|-|-|-|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sorted.tfrecord")
        sf.write_tfrecord(rows, path)
        spec = {"label": tf.io.FixedLenFeature([], tf.int64)}
        for mib in [8, 64]:
            ours = sf.open_batches(path, batch_size=BATCH_SIZE, shuffle=True, shuffle_buffer_bytes=mib << 20).numpy()
            records = tf.data.TFRecordDataset(str(path)).shuffle((mib << 20) * rows.height // path.stat().st_size, 0)
            theirs = records.batch(BATCH_SIZE).map(lambda batch: tf.io.parse_example(batch, spec)).as_numpy_iterator()
            cells = [labels_in_a_batch(batch["label"] for batch in batches) for batches in [ours, theirs]]
            print(f"| A buffer of {mib} MiB | {' | '.join(cells)} |")
    uniform = np.random.default_rng(0).permutation(rows["label"].to_numpy())
    cell = labels_in_a_batch(np.split(uniform, range(BATCH_SIZE, len(uniform), BATCH_SIZE)))
    print(f"| All rows in memory | {cell} | {cell} |")


def main(workloads: Path) -> None:
    tabular, embeddings = workloads / "tabular", workloads / "embeddings"
    jobs: dict[str, tuple[Any, ...]] = {
        "One random row of tabular": (one_row, tabular),
        "One random row of embeddings": (one_row, embeddings),
        "Peak memory after 1, 10 and 20 shuffled epochs of embeddings": (epochs, embeddings),
        "The first batch of tabular: of an epoch, after a checkpoint at 90%, and then with two ranks": (
            first_batches,
            tabular,
        ),
        "The same for embeddings": (first_batches, embeddings),
        "Copy ten times tabular with `convert`": (rewrite, tabular, {}),
        "The same, shuffled": (rewrite, tabular, {"shuffle": True}),
    }
    print("\n| Job | shardframe |\n|-|-|")
    for name, job in jobs.items():
        print(f"| {name} | {alone(*job)} |", flush=True)
    mixing(embeddings)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
