"""shardframe, with its defaults: inference and checksums are timed too."""

from pathlib import Path

from harness import Work, main

import shardframe as sf

# The package imports Polars when its first name is used, and no contender's imports are timed.
assert sf.__version__

PROJECTIONS = {"tabular": ["label", "cat_0"], "images": ["label"]}


def load(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_tfrecord(workload).collect().height


def raw(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_tfrecord(workload, record_type="raw").collect().height


def messages(workload: Path, out: Path) -> Work:
    descriptor = Path(__file__).parents[1] / "scene.proto"
    return lambda: sf.scan_tfrecord(workload, message="Scene", descriptor=descriptor).collect().height


def array_record(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_array_record(workload, record_type="raw").collect().height


def project(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_tfrecord(workload).select(PROJECTIONS[workload.name]).collect().height


def convert(workload: Path, out: Path) -> Work:
    return lambda: sf.convert(workload, out).rows


def write(workload: Path, out: Path) -> Work:
    frame = sf.read_tfrecord(workload)
    return lambda: sf.write_tfrecord(frame, out / "part@4").rows


def events(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_events(workload).collect().height


def arrays(workload: Path, out: Path) -> Work:
    scan = sf.scan_npz if workload.suffix == ".npz" else sf.scan_npy
    return lambda: scan(workload).collect().height


def write_arrays(workload: Path, out: Path) -> Work:
    path = out / workload.name
    if workload.suffix == ".npz":
        members = sf.read_npz(workload).rechunk()
        return lambda: sf.write_npz(members, path, compressed=workload.stem == "deflated").rows
    frame = sf.read_npy(workload).rechunk()
    return lambda: sf.write_npy(frame, path, order="F" if workload.stem == "fortran" else "C").rows


if __name__ == "__main__":
    jobs = [load, raw, messages, array_record, project, convert, write, events, arrays, write_arrays]
    main({"first": load} | {job.__name__: job for job in jobs})
