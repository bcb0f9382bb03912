"""shardframe, with its defaults: inference and checksums are timed too."""

from pathlib import Path

import shardframe as sf
from harness import Work, main

PROJECTIONS = {"tabular": ["label", "cat_0"], "images": ["label"]}


def load(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_tfrecord(workload).collect().height


def raw(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_tfrecord(workload, record_type="raw").collect().height


def project(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_tfrecord(workload).select(PROJECTIONS[workload.name]).collect().height


def convert(workload: Path, out: Path) -> Work:
    return lambda: sf.convert(workload, out).rows


if __name__ == "__main__":
    main({"load": load, "raw": raw, "project": project, "convert": convert})
