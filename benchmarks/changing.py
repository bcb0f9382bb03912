"""Times a filtered copy and a comparison: `python benchmarks/changing.py WORKLOADS`.

WORKLOADS is the folder that `run.py` writes. It needs shardframe. Outputs go to memory, so that no disk evens out the
times.
"""

import multiprocessing
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl
from contenders.harness import peak_mib

import shardframe as sf

WORKLOADS, REPEATS, LARGER = ["tabular", "tokens", "embeddings", "images"], 5, 10
MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


def best(*jobs: Callable[[], object]) -> list[float]:
    """Runs the jobs in turns, and returns the least time of each."""
    times = [[seconds(job) for job in jobs] for _ in range(REPEATS)]
    return [min(each) for each in zip(*times, strict=True)]


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def most_rows(source: Path) -> pl.Expr:
    """Leaves out the rows with one value of the first integer column, as a deletion request does."""
    first = sf.read(source, n_rows=1).select(pl.col(pl.Int64)).to_series()
    return pl.col(first.name).ne_missing(first[0])


def read(source: Path) -> None:
    for _ in sf.open_batches(source):
        pass


def compare(table: list[Path], source: list[Path]) -> None:
    if not sf.verify(table, against=source).ok:
        sys.exit(f"{table[0]} differs from {source[0]}")


def peak_of_copy(folder: Path, out: Path) -> float:
    sf.convert(folder, out, to="same", filter=most_rows(folder), overwrite=True)
    return peak_mib()


def peak_of_comparison(table: Path, source: Path) -> float:
    compare([table] * LARGER, [source] * LARGER)
    return peak_mib()


def alone(work: Callable[[Path, Path], float], *paths: Path) -> float:
    """Runs it in a fresh process, whose peak memory is then its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *paths).result()


def measure(source: Path, out: Path) -> str:
    test, table, larger = most_rows(source), out / "table.parquet", source.with_name(f"{source.name}-larger")
    copy, filtered = best(
        lambda: sf.convert(source, out / "copy", to="same", overwrite=True),
        lambda: sf.convert(source, out / "copy", to="same", overwrite=True, filter=test),
    )
    sf.convert(source, table)
    reads, compared = best(lambda: (read(table), read(source)), lambda: compare([table], [source]))
    try:
        for number in range(LARGER):
            shutil.copytree(source, larger / str(number), copy_function=lambda old, new: Path(new).hardlink_to(old))
        peaks = alone(peak_of_copy, larger, out / "larger"), alone(peak_of_comparison, table, source)
    finally:
        shutil.rmtree(larger)
    pairs = [(filtered, copy), (compared, reads)]
    times = " | ".join(f"{own:.2f} / {other:.2f} s = {own / other:.2f}" for own, other in pairs)
    return f"| {source.name} | {times} | {peaks[0]:.0f}, {peaks[1]:.0f} MiB |"


if __name__ == "__main__":
    print("| Workload | Filtered / plain copy | Comparison / the two reads | Peaks at ten times the size |\n|-|-|-|-|")
    for workload in WORKLOADS:
        with tempfile.TemporaryDirectory(dir=MEMORY) as folder:
            print(measure(Path(sys.argv[1], workload), Path(folder)), flush=True)
