"""Reads and writes any format."""

import os
from collections.abc import Sequence
from typing import Literal

import polars as pl

from shardframe import _native
from shardframe._array_record import write_array_record
from shardframe._credentials import CredentialProvider
from shardframe._data import Data
from shardframe._folders import scan_events
from shardframe._keywords import documented_by, given
from shardframe._numpy import scan_npy, scan_npz, write_npy, write_npz
from shardframe._options import (
    DEFAULT_SAMPLE,
    Compression,
    Encodings,
    Enums,
    EventKind,
    FillValue,
    Float64,
    IncludePaths,
    Limits,
    Lists,
    Names,
    RecordType,
    SchemaFile,
    SchemaLike,
    Size,
    StorageOptions,
    TimeUnit,
    store_options,
    to_json,
)
from shardframe._pickle import Encoding, write_pickle
from shardframe._protobuf import Descriptor, Message
from shardframe._reading import read_files, scan_files
from shardframe._sources import Source
from shardframe._tfrecord import scan_tfrecord, write_tfrecord
from shardframe._write import Destination, WriteSummary, write_data, write_to


@documented_by(scan_tfrecord, scan_npy, scan_npz, scan_events)
def scan(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    format: str | None = None,
    record_type: RecordType = "auto",
    message: Message | None = None,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    enums: Enums = "names",
    defaults: bool = False,
    time_unit: TimeUnit = "ns",
    verify_crc: bool = True,
    on_corrupt: Literal["raise", "skip"] = "raise",
    infer_schema_length: int | None = DEFAULT_SAMPLE,
    schema: SchemaLike | SchemaFile | None = None,
    schema_overrides: SchemaLike | None = None,
    encodings: Encodings | None = None,
    lists: Lists = "auto",
    strings: Literal["auto", "never"] = "auto",
    extra_columns: Literal["raise", "ignore"] = "raise",
    column_name: str | None = None,
    split_columns: bool | Sequence[str] = False,
    column_per_file: bool = False,
    members: Names | None = None,
    row_per_file: bool = False,
    dtype: Literal["bfloat16"] | None = None,
    fixed_shape_tensor: bool = False,
    memory_map: bool = False,
    kind: EventKind = "scalars",
    compression: Compression = "auto",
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
    """Scans files of any format lazily. An option of another format than theirs is an error.

    Args:
        format: The name of the format. By default the content of the files tells.
    """
    return scan_files(source, given(scan, locals()))


@documented_by(scan)
def read(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    format: str | None = None,
    record_type: RecordType = "auto",
    message: Message | None = None,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    enums: Enums = "names",
    defaults: bool = False,
    time_unit: TimeUnit = "ns",
    verify_crc: bool = True,
    on_corrupt: Literal["raise", "skip"] = "raise",
    infer_schema_length: int | None = DEFAULT_SAMPLE,
    schema: SchemaLike | SchemaFile | None = None,
    schema_overrides: SchemaLike | None = None,
    encodings: Encodings | None = None,
    lists: Lists = "auto",
    strings: Literal["auto", "never"] = "auto",
    extra_columns: Literal["raise", "ignore"] = "raise",
    column_name: str | None = None,
    split_columns: bool | Sequence[str] = False,
    column_per_file: bool = False,
    members: Names | None = None,
    row_per_file: bool = False,
    dtype: Literal["bfloat16"] | None = None,
    fixed_shape_tensor: bool = False,
    memory_map: bool = False,
    kind: EventKind = "scalars",
    compression: Compression = "auto",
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
    """Reads files of any format into memory. An option of another format than theirs is an error."""
    return read_files(source, given(read, locals()))


@documented_by(write_tfrecord, write_npy, write_npz, write_array_record)
def write(
    data: Data,
    path: Destination,
    *,
    format: str | None = None,
    compression: str | None = None,
    compression_level: int | None = None,
    partition_by: Names | None = None,
    other_partitions: Literal["keep", "delete"] = "keep",
    include_key: bool | None = None,
    max_rows_per_file: int | None = None,
    approximate_bytes_per_file: Size | None = None,
    row_group_size: int | None = None,
    row_group_bytes: Size | None = None,
    huggingface: bool = False,
    float64: Float64 = "auto",
    feature_lists: Sequence[str] | None = None,
    write_schema: bool | None = None,
    group_size: int | None = None,
    append: bool = False,
    stack: bool = False,
    order: Literal["C", "F"] = "C",
    compressed: bool = False,
    fill_null: FillValue | None = None,
    view_types: bool = False,
    record_type: RecordType = "auto",
    message: Message | None = None,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    encodings: Encodings | None = None,
    encoding: Encoding = "plain",
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> WriteSummary:
    """Writes any format. It replaces `path`. An option of another format is an error.

    Args:
        format: By default the extension names it. Without one, new partitions get the format of the folder or
            Parquet, and a shard set is TFRecord.
        compression: For Parquet "zstd" (the default), "snappy", "lz4", "gzip" or "none". For Arrow IPC
            "none" (the default), "lz4" or "zstd". For records, as their own writers take it.
        compression_level: For Parquet, by default 1 for zstd and 6 for gzip.
        row_group_size: The most rows in a Parquet row group. By default 1,048,576.
        row_group_bytes: The most bytes in a Parquet row group, before encoding. By default "64MiB".
        huggingface: Write images, sounds and Enums to Parquet as the Image, Audio and ClassLabel features of the
            datasets library.
        view_types: For Arrow IPC, keep text and bytes as the view types that older readers lack.
        encoding: For a pickle: "plain", "cpkl" (behind Ray's prefix) or "base64".
    """
    options = given(write, locals())
    store = to_json(store_options(options))
    name = path if isinstance(path, str | bytes | os.PathLike) else getattr(path, "name", None)
    to = options.pop("format", None)
    if to is None and not isinstance(name, str | bytes | os.PathLike):
        raise ValueError("a file object without a name needs `format`")
    found = to if to or partition_by else _native.output_format(os.fsdecode(name or ""), store)
    if found != "pickle":
        # A file object is written through a file whose name tells no format.
        return write_data(data, path, {**options, "to": to if name is path else found})
    for name in options.keys() - {"encoding", "storage_options", "credential_provider", "n_threads", "limits"}:
        raise ValueError(f"an option does not apply to writing a pickle; remove `{name}`")
    return write_to(path, options, lambda path: write_pickle(data, path, encoding, store))
