"""Times one contender on one job, in a process of its own, and prints the result as JSON."""

import json
import random
import resource
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

# A job gets its input and an empty folder, prepares, and returns the work to time, which counts rows.
Work = Callable[[], int]
Job = Callable[[Path, Path], Work]


def shards(workload: Path) -> list[str]:
    return sorted(str(path) for path in workload.iterdir())


def random_batches(rows: int) -> list[list[int]]:
    """The same 200 batches of 256 row numbers for every contender."""
    rng = random.Random(0)
    return [rng.choices(range(rows), k=256) for _ in range(200)]


def rows_read(frame: Any) -> int:
    """Reads every value of a Polars frame of one Array column, so that a mapped file is paid for too."""
    for chunk in frame.to_series().get_chunks():
        chunk.to_numpy().max()
    return int(frame.height)


def peak_mib() -> float:
    # On Linux, getrusage would count the parent's peak too.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(jobs: Mapping[str, Job], *, has_peak: bool = True) -> None:
    name, workload, out, repeats = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4])
    work = jobs[name](workload, out)
    times, counts, peaks = [], set(), []
    for _ in range(repeats):
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        start = time.perf_counter()
        counts.add(work())
        times.append(time.perf_counter() - start)
        peaks.append(peak_mib())
    (rows,) = counts
    peak = {"peak_mib": peaks[0]} if has_peak else {}
    print(json.dumps({"seconds": min(times), "first": times[0], "rows": rows, **peak}))
