"""TFDS folders and TensorBoard logs."""

import os
from collections.abc import Sequence
from typing import Literal

import polars as pl

from shardframe._credentials import CredentialProvider
from shardframe._data import Data
from shardframe._keywords import documented_by, given
from shardframe._options import (
    DEFAULT_SAMPLE,
    EventKind,
    Limits,
    Names,
    SchemaLike,
    StorageOptions,
)
from shardframe._reading import read_files, scan_files
from shardframe._sources import Source
from shardframe._tfrecord import scan_tfrecord, write_tfrecord
from shardframe._write import WriteSummary, write_data


@documented_by(scan_tfrecord)
def scan_tfds(
    folder: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    verify_crc: bool = True,
    on_corrupt: Literal["raise", "skip"] = "raise",
    infer_schema_length: int | None = DEFAULT_SAMPLE,
    strings: Literal["auto", "never"] = "auto",
    n_rows: int | None = None,
    include_file_paths: str | None = None,
    row_index_name: str | None = None,
    row_index_offset: int = 0,
    hive_partitioning: bool | None = None,
    hive_schema: SchemaLike | None = None,
    split: str | None = None,
    hidden_file_prefix: Names | None = None,
    allow_missing_shards: bool = False,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> pl.LazyFrame:
    """Scans one split of a TensorFlow Datasets folder lazily, with the types of its `features.json`.

    Shards and their rows are checked against `dataset_info.json`.

    Args:
        folder: The folder with `dataset_info.json`, or some of its shards.
        columns: Only these columns, in this order.
        split: Its name, which is needed if there are several; or "all", "train+test", "train[:80%]" and
            the like, as TFDS spells and rounds them.
    """
    return scan_files(folder, given(scan_tfds, locals()) | {"format": "tfds"})


@documented_by(scan_tfds)
def read_tfds(
    folder: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    verify_crc: bool = True,
    on_corrupt: Literal["raise", "skip"] = "raise",
    infer_schema_length: int | None = DEFAULT_SAMPLE,
    strings: Literal["auto", "never"] = "auto",
    n_rows: int | None = None,
    include_file_paths: str | None = None,
    row_index_name: str | None = None,
    row_index_offset: int = 0,
    hive_partitioning: bool | None = None,
    hive_schema: SchemaLike | None = None,
    split: str | None = None,
    hidden_file_prefix: Names | None = None,
    allow_missing_shards: bool = False,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> pl.DataFrame:
    """Reads one split of a TensorFlow Datasets folder into memory, as `scan_tfds` scans it."""
    return read_files(folder, given(read_tfds, locals()) | {"format": "tfds"})


@documented_by(scan_tfrecord)
def scan_events(
    logdir: Source,
    *,
    kind: EventKind = "scalars",
    columns: Sequence[str] | None = None,
    verify_crc: bool = True,
    on_corrupt: Literal["raise", "skip"] = "raise",
    n_rows: int | None = None,
    include_file_paths: str | None = None,
    row_index_name: str | None = None,
    row_index_offset: int = 0,
    hive_partitioning: bool | None = None,
    hive_schema: SchemaLike | None = None,
    split: str | None = None,
    hidden_file_prefix: Names | None = None,
    allow_missing_shards: bool = False,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> pl.LazyFrame:
    """Scans TensorBoard's event files lazily, with every point kept and in file order.

    The columns are `run`, `step`, `wall_time` and `tag`, and then those of the kind: for scalars, `value`.

    Args:
        logdir: A folder of runs, or some event files. Other files in the folder are ignored.
        kind: Which summaries of event files become rows.
        columns: Only these columns, in this order.
    """
    return scan_files(logdir, given(scan_events, locals()) | {"format": "events"})


@documented_by(scan_events)
def read_events(
    logdir: Source,
    *,
    kind: EventKind = "scalars",
    columns: Sequence[str] | None = None,
    verify_crc: bool = True,
    on_corrupt: Literal["raise", "skip"] = "raise",
    n_rows: int | None = None,
    include_file_paths: str | None = None,
    row_index_name: str | None = None,
    row_index_offset: int = 0,
    hive_partitioning: bool | None = None,
    hive_schema: SchemaLike | None = None,
    split: str | None = None,
    hidden_file_prefix: Names | None = None,
    allow_missing_shards: bool = False,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> pl.DataFrame:
    """Reads TensorBoard's event files into memory, as `scan_events` scans them."""
    return read_files(logdir, given(read_events, locals()) | {"format": "events"})


@documented_by(write_tfrecord)
def write_events(
    data: Data,
    logdir: str | os.PathLike[str],
    *,
    kind: Literal["scalars", "histograms", "images", "text"] | None = None,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> WriteSummary:
    """Writes rows for TensorBoard, with the columns that `scan_events` gives.

    Only `step`, `tag` and the values are needed. Each `run` gets a folder, and each call adds a file to it.
    Without `wall_time`, it is now.

    Args:
        logdir: The folder of the runs.
        kind: What the rows are. By default their columns tell.
    """
    return write_data(data, os.fspath(logdir), given(write_events, locals()) | {"to": "events"})
