"""Simulates a machine with many cores: `python benchmarks/cores.py SCALE_FOLDER [NUMBER_OF_A_CASE ...]`.

`slow_cores.rs` makes every thread wait for 15 times as long as it computes, so that 16 threads fit on 2 cores. That
shows fixed caps and serial work, but not the limits of memory or of a disk. It needs shardframe, rustc and Linux.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from contenders.harness import peak_mib

import shardframe as sf

FACTOR, THREADS = 16, 16
# One thread gets so many shards of a workload, and sixteen get so many, which keeps each busy for some seconds.
SHARDS = {1: 2, THREADS: 32}

Job = Callable[[Path, Path, int], int]


def load(source: Path, out: Path, threads: int) -> int:
    return sf.read_tfrecord(source, n_threads=threads).height


def stream(source: Path, out: Path, threads: int) -> int:
    return sum(batch.height for batch in sf.open_batches(source, n_threads=threads))


def convert(source: Path, out: Path, threads: int) -> int:
    return sf.convert(source, out / "all.parquet", n_threads=threads).rows


def resume(source: Path, out: Path, threads: int) -> int:
    return sf.convert(source, f"{out}/parts/", n_threads=threads, resume=True).rows


# name: (job, workload, whether its shards are joined into one file)
CASES: dict[str, tuple[Job, str, bool]] = {
    "Load gzip shards": (load, "gzip", False),
    "Load one plain file": (load, "tabular", True),
    "Stream gzip shards": (stream, "gzip", False),
    "Stream one plain file": (stream, "tabular", True),
    "Convert gzip shards": (convert, "gzip", False),
    "Convert one plain file": (convert, "tabular", True),
    "Convert token lists": (convert, "tokens", False),
    "Convert gzip shards with `resume`": (resume, "gzip", False),
}


def repeat(workload: Path, folder: Path, count: int, is_joined: bool) -> None:
    shards = (sorted(workload.iterdir()) * count)[:count]
    folder.mkdir()
    for number, shard in enumerate(shards):
        if not is_joined:
            (folder / f"part-{number:05}-of-{len(shards):05}").symlink_to(shard)
            continue
        with open(folder / "all.tfrecord", "ab") as file:
            file.write(shard.read_bytes())
            os.fsync(file.fileno())


def run_case(library: str, name: str, source: str, threads: str) -> None:
    assert sf.__version__
    with tempfile.TemporaryDirectory(dir="/dev/shm") as out:
        ctypes.CDLL(library).slow_down(ctypes.c_uint64(FACTOR))
        start = time.perf_counter()
        rows = CASES[name][0](Path(source), Path(out), int(threads))
        print(rows / (time.perf_counter() - start), peak_mib())


def main(data: Path, numbers: list[int]) -> None:
    print(f"\n| Simulated | One thread | {THREADS} threads | Times as fast |\n|-|-|-|-|")
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "slow_cores.so")
        source = Path(__file__).with_name("slow_cores.rs")
        subprocess.run(["rustc", "--edition=2024", "-O", "--crate-type=cdylib", source, "-o", library], check=True)
        for name in [list(CASES)[number] for number in numbers] or CASES:
            (_, workload, is_joined), results = CASES[name], []
            for threads, count in SHARDS.items():
                folder = Path(scratch, f"{workload}-{count}-{is_joined}")
                if not folder.exists():
                    repeat(data / workload, folder, count, is_joined)
                printed = subprocess.check_output(
                    [sys.executable, __file__, "run", library, name, folder, str(threads)]
                )
                results.append([float(number) for number in printed.split()])
            cells = [f"{speed:,.0f} rows/s, {peak:.0f} MiB" for speed, peak in results]
            print(f"| {name} | {' | '.join(cells)} | {results[1][0] / results[0][0]:.1f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "run":
        run_case(*sys.argv[2:])
    else:
        main(Path(sys.argv[1]).resolve(), [int(number) for number in sys.argv[2:]])
