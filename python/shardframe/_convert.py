"""Conversion from files to files."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from shardframe import _native
from shardframe._credentials import CredentialProvider
from shardframe._engine import ray_tasks
from shardframe._options import (
    Compression,
    FormatOptions,
    RecordType,
    ScanOptions,
    StorageOptions,
    WriteOptions,
    check_names,
    to_json,
)
from shardframe._protobuf import Message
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
    resume: bool = False,
    engine: Literal["local", "ray"] = "local",
    input_compression: Compression | None = None,
    output_record_type: RecordType | None = None,
    output_message: Message | None = None,
    output_storage_options: StorageOptions | None = None,
    output_credential_provider: CredentialProvider = "auto",
    **options: "Unpack[_ConvertOptions]",
) -> WriteSummary:
    """Converts files in bounded memory, with the options of one format's reader and another's writer.

    If the sample for the schema proves too small, this infers from every record and starts again. Between
    TFRecord and ArrayRecord files, records are copied untouched unless columns or types are asked for. Without
    `resume` or Ray, no output appears before all are complete.

    Args:
        dest: One file, a shard set such as `train@16`, or a folder (one that exists, or a string
            ending in "/") for one file per input.
        to: The format to write. By default the extension names it, and a folder gets "parquet".
        overwrite: Replace outputs that exist. Inputs are never replaced.
        resume: Keep each finished output of a folder, so that the same call goes on where it stopped.
        engine: "ray" makes a task of each input, for a folder that all nodes can reach.
        input_compression: What `read_tfrecord` calls `compression`.
        output_record_type: What `write_tfrecord` calls `record_type`.
        output_message: The protobuf message to write, if it is not `message`. Both use `descriptor`.
        output_storage_options: For a destination that needs other `storage_options` than the sources.
        output_credential_provider: For such a destination. With neither of the two, it signs in as the sources do.
    """
    check_names("convert", options, _ConvertOptions)
    if engine not in ("local", "ray"):
        raise ValueError(f'engine is "local" or "ray", not {engine!r}')
    write = {name: value for name, value in options.items() if name in WriteOptions.__annotations__}
    read = {name: value for name, value in options.items() if name not in write} | {"compression": input_compression}
    write |= {
        "to": to,
        "overwrite": overwrite,
        "record_type": output_record_type,
        "message": output_message,
        "storage_options": output_storage_options,
        "credential_provider": output_credential_provider,
    }
    cluster = ray_tasks if engine == "ray" else None
    return WriteSummary(
        **_native.convert(to_native(source), os.fsdecode(dest), to_json(read), to_json(write), resume, cluster)
    )
