"""Times shardframe beside its peers: `python benchmarks/run.py [JOB[:WORKLOAD] ...]`.

The first run installs each contender in an environment of its own and writes the workloads, about
6 GB at scale 1, all under the work folder. Run it on an idle machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
REAL = ["named", "wide", "text", "text_gzip", "detection", "episodes", "pileups"]
RECORDS = [*REAL, "tabular", "shuffled", "gzip", "tokens", "embeddings", "images", "sequences"]
ARRAYS = ["matrix.npy", "fortran.npy", "structured.npy", "stored.npz", "deflated.npz"]

TENSORFLOW = "tensorflow" if sys.platform == "darwin" else "tensorflow-cpu"
# environment: what to install
ENVIRONMENTS = {
    "ours": [f"{HERE.parent}[ray]", "numpy", "torch", TENSORFLOW],
    "workloads": [TENSORFLOW, "array-record", "grpcio-tools"],
    "tfdata": [TENSORFLOW],
    "ptars_arrow": ["ptars", "grpcio-tools"],
    "array_record_reader": ["array-record"],
    "bsl": ["tfx-bsl"],
    "dali": ["nvidia-dali-cuda120"],
    "chdb_arrow": ["chdb", "pyarrow"],
    "rustboard": ["tensorboard", "grpcio"],
    "numpy_polars": ["numpy", "polars"],
}
# contender: its script, and the environment of that name. All others are in `rust/`.
SCRIPTS = {
    "shardframe": "ours",
    "tf.data": "tfdata",
    "tfx-bsl": "bsl",
    "rustboard": "rustboard",
    "NumPy": "numpy_polars",
}
SCRIPTS |= {"ptars": "ptars_arrow", "array-record": "array_record_reader", "DALI": "dali", "chdb": "chdb_arrow"}
# peer: the workloads that it can read, if not all. DALI is built for Linux alone.
READS = {
    "DALI": ["tokens", "embeddings", "images"] if sys.platform == "linux" else [],
    "chdb": ["matrix.npy"],
}
# job: (peers, workloads)
JOBS: dict[str, tuple[list[str], list[str]]] = {
    "load": (["tf.data", "tfx-bsl"], RECORDS),
    "stream": (["tf.data", "DALI"], ["tabular", "tokens", "embeddings", "images", "sequences"]),
    "project": (["tf.data"], ["named", "wide", "detection", "episodes", "tabular", "images"]),
    "raw": (["tf.data"], ["tabular", "images"]),
    "shuffle": (["tf.data"], ["tabular", "embeddings"]),
    "torch_epoch": (["tf.data"], ["tabular", "embeddings"]),
    "random": (["tf.data"], ["tabular", "embeddings"]),
    "convert": (
        ["tfx-bsl"],
        ["named", "text", "detection", "episodes", "pileups", "tabular", "tokens", "embeddings", "images"],
    ),
    "write": (["tfx-bsl"], ["named", "text", "detection", "tabular", "tokens", "embeddings"]),
    "messages": (["ptars"], ["scenes"]),
    "array_record": (["array-record"], ["tabular.array_record"]),
    "events": (["rustboard"], ["scalars"]),
    "arrays": (["NumPy", "chdb"], ARRAYS),
    "touch": (["NumPy"], ["matrix.npy"]),
    "write_arrays": (["NumPy"], ARRAYS),
    "ray": (["Ray Data"], ["tabular"]),
    "rust_raw": (["tfrecord"], ["tabular", "images"]),
    "rust_examples": (["tfrecord"], ["tabular", "tokens", "embeddings"]),
    "rust_arrays": (["npyz", "ndarray-npy"], ["matrix.npy"]),
}
# These jobs have a floor in `rust/`.
FLOORS = {"load", "project", "raw", "messages", "convert", "write", "arrays", "write_arrays"}


def call(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{result.stderr}")
    return result.stdout


class Bench:
    def __init__(self, work: Path, scale: float, rounds: int, repeats: int) -> None:
        self.work, self.scale, self.rounds, self.repeats = work, scale, rounds, repeats
        self.data = work / f"scale-{scale:g}"

    def python(self, environment: str, *, reinstall: bool = False) -> Path:
        home = self.work / f"env-{environment}"
        if reinstall or not (home / "ready").exists():
            print(f"installing {environment}", file=sys.stderr)
            venv.create(home, with_pip=True)
            call(home / "bin/python", "-m", "pip", "install", *ENVIRONMENTS[environment])
            (home / "ready").touch()
        return home / "bin/python"

    def build_rust(self) -> None:
        call(
            "cargo",
            "build",
            "--release",
            "--manifest-path",
            HERE / "rust/Cargo.toml",
            "--target-dir",
            self.work / "rust",
        )

    def make_workloads(self) -> None:
        if not (self.data / "ready").exists():
            print("writing the workloads", file=sys.stderr)
            call(self.python("workloads"), HERE / "workloads.py", self.data, "--scale", str(self.scale))
            (self.data / "ready").touch()

    def command(self, contender: str, job: str) -> list[str | Path]:
        if job == "ray":
            return [
                self.python("ours"),
                HERE / "contenders/ray_data.py",
                "ours" if contender == "shardframe" else "theirs",
            ]
        if contender in SCRIPTS and not job.startswith("rust"):
            return [self.python(SCRIPTS[contender]), HERE / "contenders" / f"{SCRIPTS[contender]}.py", job]
        return [self.work / "rust/release/shardframe-benchmarks", contender, job]

    def measure(self, contender: str, job: str, workload: str) -> dict[str, float]:
        # A memory file system keeps the disk out of the figures.
        with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as out:
            source = self.data / ("arrays" if workload in ARRAYS else "") / workload
            # At the full scale one run of Ray Data takes many minutes.
            repeats = 1 if contender == "Ray Data" else self.repeats
            printed = call(*self.command(contender, job), source, Path(out, "out"), str(repeats))
            return dict(json.loads(printed.splitlines()[-1]))

    def in_turns(self, contenders: list[str], job: str, workload: str) -> list[dict[str, float]]:
        """The median figures of each. Taking turns spreads a slow spell of the machine over them all."""
        count = 1 if job == "ray" else self.rounds
        rounds = [[self.measure(contender, job, workload) for contender in contenders] for _ in range(count)]
        by_contender = zip(*rounds, strict=True)
        return [{key: statistics.median(run[key] for run in runs) for key in runs[0]} for runs in by_contender]

    def row(self, job: str, workload: str, peers: list[str]) -> list[str]:
        able = [peer for peer in peers if peer not in READS or workload in READS[peer]]
        ours, *theirs = self.in_turns(["shardframe", *able], job, workload)
        if any(result["rows"] != ours["rows"] for result in theirs):
            sys.exit(f"the row counts of {workload} differ: {[result['rows'] for result in [ours, *theirs]]}")
        shown = {peer: cell(result) for peer, result in zip(able, theirs, strict=True)}
        cells = [workload, cell(ours), *(shown.get(peer, "-") for peer in peers)]
        if peers:
            ratios = (min(result[run] for result in theirs) / ours[run] for run in ["first", "seconds"])
            cells += [f"**{ratio:.2f}**" if ratio < 1 else f"{ratio:.1f}" for ratio in ratios]
        return cells

    def floor(self, job: str, workload: str) -> str:
        """Times the one step that a job cannot do without, which shows how much there is left to gain."""
        return f"{self.in_turns(['floor'], job, workload)[0]['seconds']:.3f} s"


def cell(result: dict[str, float]) -> str:
    peak = f", {result['peak_mib']:.0f} MiB" if "peak_mib" in result else ""
    return f"{result['first']:.3f} / {result['seconds']:.3f} s{peak}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "jobs",
        nargs="*",
        default=[job for job in JOBS if job != "ray"],
        help=f"of {', '.join(JOBS)}; all but ray by default",
    )
    parser.add_argument("--scale", type=float, default=1.0, help="the size of the workloads")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each contender, which take turns")
    parser.add_argument("--repeats", type=int, default=3, help="runs in each process")
    parser.add_argument("--work", type=Path, default=HERE / ".work", help="where environments and workloads go")
    parser.add_argument("--no-peers", action="store_true", help="time shardframe alone")
    parser.add_argument(
        "--floors", action="store_true", help="time a bare read or write too, in the jobs that have one"
    )
    parser.add_argument("--no-install", action="store_true", help="time the shardframe that was installed last")
    options = parser.parse_args()

    bench = Bench(options.work.resolve(), options.scale, options.rounds, options.repeats)
    bench.python("ours", reinstall=not options.no_install)
    if not options.no_install:
        bench.build_rust()
    bench.make_workloads()
    for job, _, only in (name.partition(":") for name in options.jobs):
        peers, workloads = JOBS[job]
        peers = [] if options.no_peers else peers
        has_floor = options.floors and job in FLOORS
        columns = [job, "shardframe", *peers, *["first run", "repeated"] * bool(peers), *["floor"] * has_floor]
        print(f"\n| {' | '.join(columns)} |\n{'|-' * len(columns)}|")
        for workload in [only] if only else workloads:
            cells = bench.row(job, workload, peers) + ([bench.floor(job, workload)] if has_floor else [])
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
