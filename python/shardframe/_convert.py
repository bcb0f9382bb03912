"""Conversion from files to files."""

import os
from collections.abc import Sequence
from typing import Literal

from shardframe import _native
from shardframe._any import scan, write
from shardframe._credentials import CredentialProvider
from shardframe._engine import ray_tasks
from shardframe._keywords import documented_by, given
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
    to_json,
)
from shardframe._protobuf import Descriptor, Message
from shardframe._sources import Source, to_native
from shardframe._write import WriteSummary

# These options are those of both sides, and arrive with the source's.
_SHARED = {"record_type", "message", "descriptor", "include_paths", "encodings"}
_SHARED |= {"storage_options", "credential_provider", "n_threads", "limits"}
_OF_OUTPUT = (write.__kwdefaults__ or {}).keys() - _SHARED - {"format"} | {"to", "overwrite", "shuffle", "seed"}


@documented_by(scan, write)
def convert(
    source: Source,
    dest: str | os.PathLike[str],
    *,
    to: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    engine: Literal["local", "ray"] = "local",
    shuffle: bool = False,
    seed: int = 0,
    input_compression: Compression | None = None,
    output_record_type: RecordType | None = None,
    output_message: Message | None = None,
    output_storage_options: StorageOptions | None = None,
    output_credential_provider: CredentialProvider = "auto",
    output_encodings: Encodings | None = None,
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
        shuffle: Shuffle all rows uniformly, through temporary files if they do not fit in memory.
        seed: The seed of the shuffle. The same data and seed give the same order.
        input_compression: What `read_tfrecord` calls `compression`.
        compression: The codec of the output, as for `write`.
        encodings: As for `read_tfrecord` if the source holds records, and otherwise as for `write_tfrecord`. Between
            records, a feature is written as it was read.
        output_encodings: What `write_tfrecord` calls `encodings`.
        output_record_type: What `write_tfrecord` calls `record_type`.
        output_message: The protobuf message to write, if it is not `message`. Both use `descriptor`.
        output_storage_options: For a destination that needs other `storage_options` than the sources.
        output_credential_provider: For such a destination. With neither of the two, it signs in as the sources do.
    """
    reading = given(convert, locals())
    if engine not in ("local", "ray"):
        raise ValueError(f'engine is "local" or "ray", not {engine!r}')
    of_output = [name for name in reading if name in _OF_OUTPUT or name.startswith("output_")]
    writing = {name.removeprefix("output_"): reading.pop(name) for name in of_output}
    reading = {name.removeprefix("input_"): reading[name] for name in reading.keys() - {"resume", "engine"}}
    cluster = ray_tasks if engine == "ray" else None
    return WriteSummary(
        **_native.convert(to_native(source), os.fsdecode(dest), to_json(reading), to_json(writing), resume, cluster)
    )
