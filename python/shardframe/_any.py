"""Reads and writes any format."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from shardframe import _native
from shardframe._credentials import CredentialProvider
from shardframe._options import (
    Limits,
    MessageOptions,
    ReadOptions,
    RecordType,
    StorageOptions,
    WriteOptions,
    check_names,
    store_options,
    to_json,
)
from shardframe._pickle import Encoding, write_pickle
from shardframe._plugin import lazy_frame
from shardframe._sources import Source, to_native
from shardframe._write import Data, Destination, WriteSummary, write_data

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _WriteOptions(WriteOptions, MessageOptions, total=False):
    record_type: RecordType
    encoding: Encoding
    storage_options: StorageOptions | None
    credential_provider: CredentialProvider
    n_threads: int | None
    limits: Limits | None


def scan(source: Source, *, columns: Sequence[str] | None = None, **options: "Unpack[ReadOptions]") -> pl.LazyFrame:
    """Scans files of any format lazily, with the options of that format's scan; or only `columns`, in that order.

    The content of the first file tells the format, unless `format` names it.
    """
    check_names("scan", options, ReadOptions)
    return lazy_frame(_native.Plan(to_native(source), to_json({**options, "columns": columns})))


def read(source: Source, *, columns: Sequence[str] | None = None, **options: "Unpack[ReadOptions]") -> pl.DataFrame:
    """Reads files of any format into memory, with the options of `scan`; or only `columns`, in that order."""
    check_names("read", options, ReadOptions)
    return pl.DataFrame(_native.collect(to_native(source), to_json({**options, "columns": columns})))


def write(
    data: Data, path: Destination, *, format: str | None = None, **options: "Unpack[_WriteOptions]"
) -> WriteSummary:
    """Writes any format, with the options of that format's writer. It replaces `path`.

    Args:
        format: By default the extension names it, and a shard set without one is TFRecord.
        compression: For Parquet "zstd" (the default), "snappy", "lz4", "gzip" or "none". For Arrow IPC
            "none" (the default), "lz4" or "zstd".
        compression_level: For Parquet, by default 1 for zstd and 6 for gzip.
        row_group_size: The most rows in a Parquet row group. By default 1,048,576.
        row_group_bytes: The most bytes in a Parquet row group, before encoding. By default 64 MiB.
        view_types: For Arrow IPC, keep text and bytes as the view types that older readers lack.
        encoding: For a pickle: "plain", "cpkl" (behind Ray's prefix) or "base64".
    """
    check_names("write", options, _WriteOptions)
    given: dict[str, Any] = dict(options)
    store = to_json(store_options(options))
    if (format or _native.output_format(os.fsdecode(path), store)) == "pickle":
        for name in given.keys() - {"encoding", "storage_options", "credential_provider", "n_threads", "limits"}:
            raise ValueError(f"an option does not apply to writing a pickle; remove `{name}`")
        return write_pickle(data, path, options.get("encoding", "plain"), store)
    return write_data(data, path, {**given, "to": format})
