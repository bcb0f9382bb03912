"""Times reads of files that are not in the page cache, beside `cat`: `python benchmarks/cold.py SCALE_FOLDER`.

SCALE_FOLDER holds the workloads, which `run.py` writes. It needs shardframe, NumPy and Linux.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

import shardframe as sf

REPEATS = 5
JOBS: dict[str, Callable[[Path], object]] = {
    "cat": lambda folder: subprocess.run(["cat", *sorted(folder.iterdir())], stdout=subprocess.DEVNULL, check=True),
    "count": lambda folder: sf.scan_tfrecord(folder).select(pl.len()).collect(),
    "shuffled epoch": lambda folder: sum(batch.height for batch in sf.open_batches(folder, shuffle=True)),
}


def time_cold(job: Callable[[Path], object], folder: Path) -> float:
    for path in folder.iterdir():
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    job(folder)
    return time.perf_counter() - start


def main(data: Path) -> None:
    print(f"\n| From a cold disk | {' | '.join(JOBS)} |\n{'|-' * (len(JOBS) + 1)}|")
    for name in ["tabular", "embeddings", "detection", "episodes"]:
        rounds = [[time_cold(job, data / name) for job in JOBS.values()] for _ in range(REPEATS)]
        cat, *ours = (sorted(times)[REPEATS // 2] for times in zip(*rounds, strict=True))
        print(
            f"| {name} | {cat:.3f} s | {' | '.join(f'{each:.3f} s ({each / cat:.1f})' for each in ours)} |", flush=True
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
