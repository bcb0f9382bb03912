"""Conversion from files to files."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shardframe import _native
from shardframe._options import Compression, FormatOptions, RecordType, ScanOptions, WriteOptions, check_names, to_json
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
    output_record_type: RecordType | None = None,
    **options: "Unpack[_ConvertOptions]",
) -> WriteSummary:
    """Converts files in bounded memory, with the options of one format's reader and another's writer.

    No output appears before all are complete. If the sample for the schema proves too small, this
    infers from every record and starts again. From TFRecord to TFRecord, records are copied untouched
    unless columns or types are asked for.

    Args:
        dest: One file, a shard set such as `train@16`, or a folder (one that exists, or a string
            ending in "/") for one file per input.
        to: The format to write. By default the extension names it, and a folder gets "parquet".
        overwrite: Replace outputs that exist. Inputs are never replaced.
        input_compression: What `read_tfrecord` calls `compression`.
        output_record_type: What `write_tfrecord` calls `record_type`.
    """
    check_names("convert", options, _ConvertOptions)
    write = {name: value for name, value in options.items() if name in WriteOptions.__annotations__}
    read = {name: value for name, value in options.items() if name not in write} | {"compression": input_compression}
    write |= {"to": to, "overwrite": overwrite, "record_type": output_record_type}
    return WriteSummary(*_native.convert(to_native(source), os.fsdecode(dest), to_json(read), to_json(write)))
