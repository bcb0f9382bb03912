"""Times shardframe beside its peers: `python benchmarks/run.py [JOB[:WORKLOAD] ...]`.

The first run installs each contender in an environment of its own and writes the workloads, about
4 GB at scale 1, all under the work folder. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECORDS = ["tabular", "shuffled", "gzip", "tokens", "embeddings", "images", "sequences"]
ARRAYS = ["matrix.npy", "fortran.npy", "structured.npy", "stored.npz", "deflated.npz"]

# contender: (script, what to install)
CONTENDERS = {
    "shardframe": ("ours", [str(HERE.parent), "numpy"]),
    "tf.data": ("tfdata", ["tensorflow" if sys.platform == "darwin" else "tensorflow-cpu"]),
    "tfx-bsl": ("bsl", ["tfx-bsl"]),
    "TensorBoard": ("board", ["tensorboard", "tensorflow" if sys.platform == "darwin" else "tensorflow-cpu"]),
    "NumPy": ("numpy_polars", ["numpy", "polars"]),
}
# job: (workloads, peers)
JOBS = {
    "load": (RECORDS, ["tf.data", "tfx-bsl"]),
    "raw": (["tabular", "images"], ["tf.data"]),
    "project": (["tabular", "images"], ["tf.data"]),
    "convert": (["tabular", "tokens", "embeddings", "images"], ["tfx-bsl"]),
    "write": (["tabular", "tokens", "embeddings"], ["tfx-bsl"]),
    "events": (["scalars"], ["TensorBoard"]),
    "arrays": (ARRAYS, ["NumPy"]),
    "write_arrays": (ARRAYS, ["NumPy"]),
}


def call(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{result.stderr}")
    return result.stdout


class Bench:
    def __init__(self, work: Path, scale: float, repeats: int) -> None:
        self.work, self.scale, self.repeats = work, scale, repeats
        self.data = work / f"scale-{scale:g}"

    def python(self, contender: str, *, reinstall: bool = False) -> Path:
        script, packages = CONTENDERS[contender]
        home = self.work / f"env-{script}"
        if reinstall or not (home / "ready").exists():
            print(f"installing {contender}", file=sys.stderr)
            venv.create(home, with_pip=True)
            call(home / "bin/python", "-m", "pip", "install", *packages)
            (home / "ready").touch()
        return home / "bin/python"

    def make_workloads(self) -> None:
        if not (self.data / "ready").exists():
            print("writing the workloads", file=sys.stderr)
            call(self.python("tf.data"), HERE / "workloads.py", self.data, "--scale", str(self.scale))
            (self.data / "ready").touch()

    def measure(self, contender: str, job: str, workload: str) -> dict[str, float]:
        script = HERE / "contenders" / f"{CONTENDERS[contender][0]}.py"
        # A memory file system keeps the disk out of the figures.
        with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as out:
            source = self.data / ("arrays" if workload in ARRAYS else "") / workload
            arguments = [job, source, Path(out, "out"), str(self.repeats)]
            return dict(json.loads(call(self.python(contender), script, *arguments).splitlines()[-1]))


def cell(result: dict[str, float]) -> str:
    written = f", wrote {result['written'] / 2**20:.0f} MiB" if result["written"] else ""
    return f"{result['seconds']:.3f} s, {result['peak_mib']:.0f} MiB{written}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"of {', '.join(JOBS)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="the size of the workloads")
    parser.add_argument("--repeats", type=int, default=5, help="the best of these counts")
    parser.add_argument("--work", type=Path, default=HERE / ".work", help="where environments and workloads go")
    parser.add_argument("--no-peers", action="store_true", help="time shardframe alone")
    parser.add_argument("--no-install", action="store_true", help="time the shardframe that was installed last")
    options = parser.parse_args()

    bench = Bench(options.work.resolve(), options.scale, options.repeats)
    bench.python("shardframe", reinstall=not options.no_install)
    bench.make_workloads()
    for job, _, only in (name.partition(":") for name in options.jobs):
        workloads, peers = JOBS[job]
        peers = [] if options.no_peers else peers
        columns = [job, "rows", "shardframe", *peers, *["times as fast"] * bool(peers)]
        print(f"\n| {' | '.join(columns)} |\n{'|-' * len(columns)}|")
        for workload in [only] if only else workloads:
            ours, *theirs = (bench.measure(contender, job, workload) for contender in ["shardframe", *peers])
            if any(result["rows"] != ours["rows"] for result in theirs):
                sys.exit(f"the row counts of {workload} differ: {[result['rows'] for result in [ours, *theirs]]}")
            ratio = [f"{min(result['seconds'] for result in theirs) / ours['seconds']:.1f}"] if peers else []
            cells = [workload, f"{ours['rows']:,}", *map(cell, [ours, *theirs]), *ratio]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
