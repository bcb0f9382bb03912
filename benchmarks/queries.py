"""Times queries that need only part of a scan's work: `python benchmarks/queries.py WORKLOADS`.

WORKLOADS is the folder that `run.py` writes, which has no indexes. It needs shardframe. Making a scan lists files
and infers a schema, so each query and its baseline are timed both with that and without it.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

import shardframe as sf

Scan = Callable[[], pl.LazyFrame]
Query = Callable[[pl.LazyFrame], pl.LazyFrame]


@dataclass
class Case:
    name: str
    scan: Scan
    query: Query
    against: str = "full load"
    baseline: Query = pl.LazyFrame.lazy
    # A query over rows that are in memory starts from these, and only its baseline makes a scan.
    frame: pl.DataFrame | None = None
    # The baseline may scan with other options.
    baseline_scan: Scan | None = None


def checked(case: Case, expected: pl.DataFrame) -> Case:
    source = case.scan() if case.frame is None else case.frame.lazy()
    if expected.is_empty() or not case.query(source).collect().equals(expected):
        raise SystemExit(f"{case.name} gives no rows, or other rows than it does after a full load")
    return case


def positions(name: str, scan: Scan) -> Iterator[Case]:
    loaded = scan().collect()
    # At a small scale the slice must still fall among the rows.
    offset = min(90_000, loaded.height * 9 // 10)
    queries: dict[str, Query] = {
        "len": lambda rows: rows.select(pl.len()),
        "tail(5)": lambda rows: rows.tail(5),
        f"slice({offset}, 5)": lambda rows: rows.slice(offset, 5),
    }
    for label, query in queries.items():
        yield checked(Case(f"`{label}` of {name}", scan, query), query(loaded.lazy()).collect())


def rare_rows(name: str, scan: Scan, predicate: pl.Expr) -> Case:
    loaded, columns = scan().collect(), predicate.meta.root_names()
    kept = loaded.filter(predicate)
    label = f"A filter that keeps {kept.height / loaded.height:.2%} of {name}"
    case = Case(label, scan, lambda rows: rows.filter(predicate), "its column", lambda rows: rows.select(columns))
    return checked(case, kept)


def parsing(name: str, scan: Scan, raw: pl.DataFrame) -> Case:
    loaded = scan().collect()
    parsed = sf.parse_example(raw.columns[0], loaded.schema).struct.unnest()
    return checked(Case(f"`parse_example` of raw {name}", scan, lambda rows: rows.select(parsed), frame=raw), loaded)


def with_option(name: str, path: Path, query: Query, **option: bool) -> Case:
    default = partial(sf.scan_tfrecord, path)
    case = Case(name, partial(default, **option), query, "by default", query, baseline_scan=default)
    return checked(case, query(default()).collect())


def cases(workloads: Path) -> Iterator[Case]:
    tabular, tokens = (partial(sf.scan_tfrecord, workloads / name) for name in ["tabular", "tokens"])
    yield from positions("tabular", tabular)
    yield from positions("matrix.npy", partial(sf.scan_npy, workloads / "arrays/matrix.npy"))
    # Both filters keep rows from all over the files, so that no long stretch can be passed over.
    threshold = tabular().select(pl.col("int_0").quantile(0.999)).collect().item()
    yield rare_rows("tabular", tabular, pl.col("int_0") > threshold)
    yield rare_rows("tokens", tokens, pl.col("doc") % 1000 == 500)
    yield parsing("tabular", tabular, tabular(record_type="raw").collect())
    episodes, actions = workloads / "episodes", partial(pl.LazyFrame.select, actions="steps/action")
    yield with_option("Actions of episodes, `verify_crc=False`", episodes, actions, verify_crc=False)
    yield with_option("All of episodes, `memory_map=True`", episodes, pl.LazyFrame.lazy, memory_map=True)


def seconds(scan: Scan, query: Query, *, is_scan_timed: bool) -> float:
    # Every run has a new scan, so that none gains from what an earlier one learnt of the files.
    made = None if is_scan_timed else scan()
    start = time.perf_counter()
    query(scan() if made is None else made).collect()
    return time.perf_counter() - start


def row(case: Case, repeats: int) -> list[str]:
    own = case.scan if case.frame is None else case.frame.lazy
    sides = [(own, case.query), (case.baseline_scan or case.scan, case.baseline)]
    runs = [partial(seconds, *side, is_scan_timed=is_timed) for is_timed in [True, False] for side in sides]
    # Taking turns spreads a slow spell of the machine over them all.
    best = [min(times) for times in zip(*([run() for run in runs] for _ in range(repeats)), strict=True)]
    query, baseline, premade_query, premade_baseline = (time * 1000 for time in best)
    return [
        case.name,
        f"{query:.1f} / {premade_query:.1f} ms",
        f"{case.against}: {baseline:.1f} / {premade_baseline:.1f} ms",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--repeats", type=int, default=9, help="runs of each, which take turns; the best counts")
    options = parser.parse_args()
    columns = ["Query", "With / without making the scan", "Beside"]
    print(f"\n| {' | '.join(columns)} |\n{'|-' * len(columns)}|")
    for case in cases(options.workloads):
        print(f"| {' | '.join(row(case, options.repeats))} |", flush=True)


if __name__ == "__main__":
    main()
