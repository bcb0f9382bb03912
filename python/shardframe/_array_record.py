"""ArrayRecord files."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import polars as pl

from shardframe import _native
from shardframe._credentials import CredentialProvider
from shardframe._options import (
    Float64,
    Limits,
    MessageOptions,
    RecordType,
    ScanOptions,
    StorageOptions,
    TfrecordOptions,
    check_names,
    to_json,
)
from shardframe._plugin import lazy_frame
from shardframe._sources import Source, to_native
from shardframe._write import Data, Destination, WriteSummary, write_data

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _ReadOptions(ScanOptions, TfrecordOptions, total=False):
    pass


class _WriteOptions(MessageOptions, total=False):
    record_type: RecordType
    float64: Float64
    feature_lists: Sequence[str] | None
    max_rows_per_file: int | None
    approximate_bytes_per_file: int | None
    write_schema: bool | None
    storage_options: StorageOptions | None
    credential_provider: CredentialProvider
    n_threads: int | None
    limits: Limits | None


def scan_array_record(
    source: Source, *, columns: Sequence[str] | None = None, **options: "Unpack[_ReadOptions]"
) -> pl.LazyFrame:
    """Scans ArrayRecord or plain Riegeli files lazily, with projections, filters and row limits pushed down.

    The options are those of `scan_tfrecord`, save `compression`: each chunk names its own codec. `verify_crc`
    governs the hashes, and `on_corrupt="skip"` goes on with the next intact chunk.
    """
    check_names("scan_array_record", options, _ReadOptions)
    plan = _native.Plan(to_native(source), to_json({**options, "columns": columns, "format": "array_record"}))
    return lazy_frame(plan)


def read_array_record(
    source: Source, *, columns: Sequence[str] | None = None, **options: "Unpack[_ReadOptions]"
) -> pl.DataFrame:
    """Reads ArrayRecord or plain Riegeli files into memory, with the options of `scan_array_record`.

    If the sample for the schema proves too small, this infers from every record and starts again.

    Args:
        columns: Only these columns, in this order. The other features are skipped, not decoded.
    """
    check_names("read_array_record", options, _ReadOptions)
    table = _native.collect(to_native(source), to_json({**options, "columns": columns, "format": "array_record"}))
    return pl.DataFrame(table)


def write_array_record(
    data: Data,
    path: Destination,
    *,
    group_size: int = 1,
    compression: Literal["zstd", "snappy", "none"] = "zstd",
    compression_level: int | None = None,
    **options: "Unpack[_WriteOptions]",
) -> WriteSummary:
    """Writes each row as a record, as `write_tfrecord` does and with its other options. It replaces `path`.

    Args:
        data: A DataFrame, a Series, a LazyFrame (which is streamed) or any Arrow stream.
        path: One file, or `name.array_record@16` for the shards `name.array_record-00000-of-00016` and so on.
        group_size: The records in each chunk. 1 suits random access, and Grain asks for it. Larger groups
            compress better, and are quicker to read in order.
        compression: The codec of each chunk.
        compression_level: For zstd, 1 to 22. By default 3.
        approximate_bytes_per_file: End each shard once its chunks have this many bytes, after compression.
    """
    check_names("write_array_record", options, _WriteOptions)
    chunks = {"group_size": group_size, "compression": compression, "compression_level": compression_level}
    return write_data(data, path, {**options, **chunks, "to": "array_record"})
