"""shardframe, with its defaults: inference and checksums are timed too."""

from pathlib import Path

import numpy  # noqa: F401  (No contender's imports are timed.)
from features import PROJECTIONS
from harness import Work, main, random_batches, rows_read

import shardframe as sf

# The package imports Polars when its first name is used.
assert sf.__version__


def load(workload: Path, out: Path) -> Work:
    return lambda: sf.scan_tfrecord(workload).collect().height


def stream(workload: Path, out: Path) -> Work:
    return lambda: sum(batch.height for batch in sf.open_batches(workload))


def fillers(workload: Path) -> dict[str, float | str]:
    """What tf.data's parse spec puts in for a missing value."""
    if workload.name != "tabular":
        return {}
    return {f"int_{i}": float("nan") for i in range(13)} | {f"cat_{i}": "" for i in range(26)}


def shuffle(workload: Path, out: Path) -> Work:
    def epoch() -> int:
        batches = sf.open_batches(workload, batch_size=256, shuffle=True).numpy(fill_null=fillers(workload))
        return sum(len(next(iter(batch.values()))) for batch in batches)

    return epoch


def torch_epoch(workload: Path, out: Path) -> Work:
    from torch.utils.data import DataLoader

    def epoch() -> int:
        stream = sf.open_batches(workload, batch_size=256, shuffle=True).torch(fill_null=fillers(workload))
        return sum(len(next(iter(batch.values()))) for batch in DataLoader(stream, batch_size=None))

    return epoch


def random(workload: Path, out: Path) -> Work:
    data = sf.open_dataset(workload, fill_null=fillers(workload))
    batches = random_batches(len(data))
    return lambda: sum(len(next(iter(data[rows].values()))) for rows in batches)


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


def touch(workload: Path, out: Path) -> Work:
    return lambda: rows_read(sf.scan_npy(workload).collect())


def write_arrays(workload: Path, out: Path) -> Work:
    path = out / workload.name
    if workload.suffix == ".npz":
        members = sf.read_npz(workload).rechunk()
        return lambda: sf.write_npz(members, path, compressed=workload.stem == "deflated").rows
    frame = sf.read_npy(workload).rechunk()
    return lambda: sf.write_npy(frame, path, order="F" if workload.stem == "fortran" else "C").rows


if __name__ == "__main__":
    reads = [load, stream, project, raw, shuffle, torch_epoch, random, messages, array_record, events, arrays, touch]
    main({job.__name__: job for job in [*reads, convert, write, write_arrays]})
