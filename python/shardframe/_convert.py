"""Conversion from files to files."""

import dataclasses
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shardframe import _native
from shardframe._options import Compression, ScanOptions, TfrecordOptions, check_names, to_json
from shardframe._sources import Source, to_native

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(frozen=True)
class WriteSummary:
    """What a write or a conversion made: the paths of the data files, and their rows and bytes in all."""

    files: list[str]
    rows: int
    bytes: int


class _InputOptions(ScanOptions, TfrecordOptions, total=False):
    format: str | None
    columns: Sequence[str] | None


def convert(
    source: Source,
    dest: str | os.PathLike[str],
    *,
    to: str | None = None,
    overwrite: bool = False,
    compression: str | None = None,
    compression_level: int | None = None,
    row_group_size: int | None = None,
    row_group_bytes: int | None = None,
    input_compression: Compression | None = None,
    **options: "Unpack[_InputOptions]",
) -> WriteSummary:
    """Converts files in bounded memory, reading with the options of `read_tfrecord`.

    No output appears before all are complete. If the sample for the schema proves too small, this
    infers from every record and starts again.

    Args:
        dest: One file, or a folder (one that exists, or a string ending in "/") for one file per input.
        to: The format to write. By default the extension names it, and a folder gets "parquet".
        overwrite: Replace outputs that exist. Inputs are never replaced.
        compression: The codec of the output: "zstd" (the default), "snappy", "lz4", "gzip" or "none".
        compression_level: By default 1 for zstd and 6 for gzip.
        row_group_size: The most rows in a row group. By default 1,048,576.
        row_group_bytes: The most bytes in a row group, before encoding. By default 64 MiB.
        input_compression: What `read_tfrecord` calls `compression`.
    """
    check_names("convert", options, _InputOptions)
    read = {**options, "compression": input_compression}
    write = {
        "to": to,
        "overwrite": overwrite,
        "compression": compression,
        "compression_level": compression_level,
        "row_group_size": row_group_size,
        "row_group_bytes": row_group_bytes,
    }
    return WriteSummary(*_native.convert(to_native(source), os.fsdecode(dest), to_json(read), to_json(write)))
