"""Conversion from files to files."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shardframe import _native
from shardframe._options import Compression, FormatOptions, ScanOptions, WriteOptions, check_names, to_json
from shardframe._sources import Source, to_native
from shardframe._write import WriteSummary

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _ConvertOptions(ScanOptions, FormatOptions, WriteOptions, total=False):
    columns: Sequence[str] | None


def convert(
    source: Source,
    dest: str | os.PathLike[str],
    *,
    to: str | None = None,
    overwrite: bool = False,
    input_compression: Compression | None = None,
    **options: "Unpack[_ConvertOptions]",
) -> WriteSummary:
    """Converts files in bounded memory, with the options of one format's reader and another's writer.

    No output appears before all are complete. If the sample for the schema proves too small, this
    infers from every record and starts again.

    Args:
        dest: One file, or a folder (one that exists, or a string ending in "/") for one file per input.
        to: The format to write. By default the extension names it, and a folder gets "parquet".
        overwrite: Replace outputs that exist. Inputs are never replaced.
        input_compression: What `read_tfrecord` calls `compression`.
        compression: The codec of the output. For Parquet "zstd" (the default), "snappy", "lz4", "gzip" or "none".
        compression_level: By default 1 for zstd and 6 for gzip.
        row_group_size: The most rows in a Parquet row group. By default 1,048,576.
        row_group_bytes: The most bytes in a Parquet row group, before encoding. By default 64 MiB.
    """
    check_names("convert", options, _ConvertOptions)
    write = {name: value for name, value in options.items() if name in WriteOptions.__annotations__}
    read = {name: value for name, value in options.items() if name not in write} | {"compression": input_compression}
    write |= {"to": to, "overwrite": overwrite}
    return WriteSummary(*_native.convert(to_native(source), os.fsdecode(dest), to_json(read), to_json(write)))
