"""Shows how time and memory follow the size of a job, and its threads: `python benchmarks/scaling.py TABULAR`.

TABULAR is that workload's folder, which `run.py` writes. Each cell is a process of its own with 256 file
descriptors, and the best of three runs. It needs shardframe and NumPy.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from contenders.harness import peak_mib

import shardframe as sf


def records(tabular: Path, folder: Path, times: int) -> None:
    for shard in tabular.iterdir():
        with open(folder / shard.name, "wb") as file:
            file.writelines([shard.read_bytes()] * times)


def features(tabular: Path, folder: Path, times: int) -> None:
    """10,000 records of 1,000 or 10,000 features, each present in one record of a hundred."""
    rng, row = np.random.default_rng(0), pl.int_range(10_000)
    columns = {f"f{n}": pl.when(row % 100 == int(rng.integers(100))).then(row) for n in range(1000 * times)}
    sf.write_tfrecord(pl.select(**columns), folder / "sparse")


def shards(tabular: Path, folder: Path, times: int) -> None:
    rows = sf.read_tfrecord(tabular, record_type="raw", n_rows=50_000 * times)
    sf.write_tfrecord(rows, folder / f"part@{1000 * times}")


def members(tabular: Path, folder: Path, times: int) -> None:
    np.savez(folder / "wide.npz", **{f"m{n}": np.arange(1000) for n in range(1000 * times)})


GROWTH = {
    "500,000 records": records,
    "1,000 sparse features": features,
    "1,000 shards": shards,
    "1,000 npz members": members,
}
JOBS: dict[str, Callable[[str, str], object]] = {
    "stream": lambda source, out: sum(batch.height for batch in sf.open_batches(source)),
    "convert": lambda source, out: sf.convert(source, f"{out}/all.parquet", overwrite=True),
    "verify": lambda source, out: sf.verify(source),
}


def run_job(job: str, source: str) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    times, peaks = [], []
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as out:
        for _ in range(3):
            start = time.perf_counter()
            JOBS[job](source, out)
            times.append(time.perf_counter() - start)
            peaks.append(peak_mib())
    print(min(times), peaks[0])


def best(work: Callable[[], object], repeats: int = 9) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def threads(tabular: Path, folder: Path) -> None:
    print("\n| Load | One thread | Two | Times as fast |\n|-|-|-|-|")
    (folder / "one").write_bytes(b"".join(shard.read_bytes() for shard in tabular.iterdir()))
    for name, source in {"Four shards": tabular, "One file": folder / "one"}.items():
        one, two = (best(partial(sf.read_tfrecord, source, n_threads=count)) for count in [1, 2])
        print(f"| {name} | {one:.3f} s | {two:.3f} s | {one / two:.2f} |")


def head(tabular: Path, folder: Path) -> None:
    times = []
    for count in [16, 1000]:
        sf.write_tfrecord(sf.read_tfrecord(tabular, record_type="raw", n_rows=1000), folder / "shard")
        (folder / str(count)).mkdir()
        for shard in range(count):
            shutil.copy(folder / "shard", folder / f"{count}/part-{shard:05}-of-{count:05}")
        times.append(best(lambda source=folder / str(count): sf.scan_tfrecord(source).head(5).collect()))
    print("\n| `head(5)` of 16 shards | Of 1,000 | Growth |\n|-|-|-|")
    print(f"| {times[0] * 1000:.1f} ms | {times[1] * 1000:.1f} ms | {times[1] / times[0]:.2f} |\n")


def partition(source: str, out: str, keys: str) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    rows = sf.scan_tfrecord(source).with_row_index("key").with_columns(pl.col("key") % int(keys))
    start = time.perf_counter()
    if keys == "1":
        sf.write_tfrecord(rows, f"{out}/all.tfrecord")
    else:
        sf.write_tfrecord(rows, f"{out}/parts", partition_by="key")
    print(time.perf_counter() - start, peak_mib())


def partitions(tabular: Path, folder: Path) -> None:
    print("| Write tabular, with keys that take turns | Time and memory |\n|-|-|")
    for keys in [1, 100, 10_000]:
        runs = []
        for _ in range(3):
            with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as out:
                printed = subprocess.check_output([sys.executable, __file__, "partition", tabular, out, str(keys)])
            runs.append([float(number) for number in printed.split()])
        seconds, peak = min(runs)
        print(f"| {f'{keys:,} partitions' if keys > 1 else 'One file'} | {seconds:.3f} s, {peak:.0f} MiB |")
    print()


def main(tabular: Path) -> None:
    for table in [threads, head, partitions]:
        with tempfile.TemporaryDirectory() as scratch:
            table(tabular, Path(scratch))
    print("| From | Job | Once | Ten times | Growth in time |\n|-|-|-|-|-|")
    for name, make in GROWTH.items():
        results: dict[str, list[list[float]]] = {job: [] for job in JOBS}
        for times in [1, 10]:
            folder = Path(tempfile.mkdtemp())
            make(tabular, folder, times)
            for job in JOBS:
                printed = subprocess.check_output([sys.executable, __file__, job, folder])
                results[job].append([float(number) for number in printed.split()])
            shutil.rmtree(folder)
        for job, (once, tenfold) in results.items():
            cells = [f"{seconds:.3f} s, {peak:.0f} MiB" for seconds, peak in [once, tenfold]]
            print(f"| {name} | {job} | {' | '.join(cells)} | {tenfold[0] / once[0]:.1f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main(Path(sys.argv[1]))
    elif sys.argv[1] == "partition":
        partition(*sys.argv[2:])
    else:
        run_job(*sys.argv[1:])
