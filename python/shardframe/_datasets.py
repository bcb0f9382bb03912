"""TFDS folders and TensorBoard logs."""

import os
from typing import TYPE_CHECKING, Literal

import polars as pl

from shardframe import _native
from shardframe._options import EventKind, ScanOptions, check_names, to_json
from shardframe._plugin import lazy_frame
from shardframe._sources import Source, to_native

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _RecordOptions(ScanOptions, total=False):
    verify_crc: bool
    on_corrupt: Literal["raise", "skip"]


class _TfdsOptions(_RecordOptions, total=False):
    infer_schema_length: int | None
    strings: Literal["auto", "never"]


def scan_tfds(folder: str | os.PathLike[str], **options: "Unpack[_TfdsOptions]") -> pl.LazyFrame:
    """Scans one split of a TensorFlow Datasets folder lazily, with the types of its `features.json`.

    Shards and their rows are checked against `dataset_info.json`. The other options are those of
    `scan_tfrecord`.

    Args:
        folder: The folder with `dataset_info.json`, or some of its shards.
        split: Its name, which is needed if there are several; or "all", "train+test", "train[:80%]" and
            the like, as TFDS spells and rounds them.
    """
    check_names("scan_tfds", options, _TfdsOptions)
    return lazy_frame(_native.Plan(to_native(folder), to_json({**options, "format": "tfds"})))


def scan_events(logdir: Source, *, kind: EventKind = "scalars", **options: "Unpack[_RecordOptions]") -> pl.LazyFrame:
    """Scans TensorBoard's event files lazily, with every point kept and in file order.

    The columns are `run`, `step`, `wall_time` and `tag`, and then those of the kind: for scalars,
    `value`. Other files in the folder are ignored.
    """
    check_names("scan_events", options, _RecordOptions)
    return lazy_frame(_native.Plan(to_native(logdir), to_json({**options, "kind": kind, "format": "events"})))
