"""ArrayRecord files."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from shardframe._credentials import CredentialProvider
from shardframe._data import Data
from shardframe._keywords import documented_by, given
from shardframe._options import (
    DEFAULT_SAMPLE,
    Encodings,
    Enums,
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
)
from shardframe._protobuf import Descriptor, Message
from shardframe._reading import read_files, scan_files
from shardframe._sources import Source
from shardframe._tfrecord import scan_tfrecord, write_tfrecord
from shardframe._write import Destination, WriteSummary, write_data


@documented_by(scan_tfrecord)
def scan_array_record(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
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
    """Scans ArrayRecord or plain Riegeli files lazily, with projections, filters and row limits pushed down.

    Args:
        verify_crc: Check the hashes of every chunk that is read.
        on_corrupt: "skip" goes on with the next intact chunk, and warns of what it passed over.
    """
    return scan_files(source, given(scan_array_record, locals()) | {"format": "array_record"})


@documented_by(scan_array_record)
def read_array_record(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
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
    """Reads ArrayRecord or plain Riegeli files into memory.

    If the sample for the schema proves too small, this infers from every record and starts again.
    """
    return read_files(source, given(read_array_record, locals()) | {"format": "array_record"})


@documented_by(write_tfrecord)
def write_array_record(
    data: Data,
    path: Destination,
    *,
    group_size: int = 1,
    compression: Literal["zstd", "snappy", "none"] = "zstd",
    compression_level: int | None = None,
    record_type: RecordType = "auto",
    message: Message | None = None,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    float64: Float64 = "auto",
    feature_lists: Sequence[str] | None = None,
    write_schema: bool | None = None,
    encodings: Encodings | None = None,
    partition_by: Names | None = None,
    other_partitions: Literal["keep", "delete"] = "keep",
    include_key: bool | None = None,
    max_rows_per_file: int | None = None,
    approximate_bytes_per_file: Size | None = None,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> WriteSummary:
    """Writes each row as a record, as `write_tfrecord` does. It replaces `path`.

    Args:
        path: One file, a binary file object, or `name.array_record@16` for the shards
            `name.array_record-00000-of-00016` and so on.
        group_size: The records in each chunk. 1 suits random access, and Grain asks for it. Larger groups
            compress better, and are quicker to read in order.
        compression: The codec of each chunk.
        compression_level: For zstd, 1 to 22. By default 3.
        approximate_bytes_per_file: End each shard once its chunks have this size, after compression.
    """
    return write_data(data, path, given(write_array_record, locals()) | {"to": "array_record"})
