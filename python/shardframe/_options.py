"""The options of each format, and their way to the native module."""

import dataclasses
import json
import numbers
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import polars as pl

from shardframe import _native
from shardframe._credentials import CredentialProvider, token_of
from shardframe._errors import SchemaError
from shardframe._protobuf import Descriptor, Folder, Message, message_options

SchemaLike: TypeAlias = Mapping[str, Any]
EventKind: TypeAlias = Literal["scalars", "histograms", "images", "text", "hparams", "tensors"]
SchemaFile: TypeAlias = str | os.PathLike[str]
Float64: TypeAlias = Literal["auto", "round", "warn", "bytes", "raise"]
FillValue: TypeAlias = bool | int | float | str
StorageOptions: TypeAlias = Mapping[str, str | bool | int | float | None]
RecordType: TypeAlias = Literal["auto", "raw", "example", "sequence_example"]
Enums: TypeAlias = Literal["names", "numbers"]
TimeUnit: TypeAlias = Literal["ns", "us", "ms"]
IncludePaths: TypeAlias = Folder | Sequence[Folder]
Size: TypeAlias = int | str
Names: TypeAlias = str | Sequence[str]
Encodings: TypeAlias = Mapping[str, Literal["raw", "tensor", "npy"]]
Lists: TypeAlias = Literal["auto", "always"] | Sequence[str]
Compression: TypeAlias = Literal["auto", "none", "gzip", "zlib", "zstd", "bzip2", "snappy"]


class _Default(int):
    """A number that shows in a signature, and can be told from the same number when a caller gives it."""


DEFAULT_SAMPLE = _Default(10_000)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on what an input may ask for, checked before anything is allocated. None is the default.

    A size in bytes may have a unit, as in "2GiB".

    Attributes:
        max_record_bytes: The largest record, row of an array, or pickled npz member; 1 GiB.
        max_features: The most distinct features, fields or members in one dataset; 100,000.
        max_nesting: The deepest nesting of values; 64.
        max_header_bytes: The largest npy header; 16 MiB.
        max_expansion_bytes: How far values may expand beyond 64 times their stored size; 1 GiB.
    """

    max_record_bytes: Size | None = None
    max_features: int | None = None
    max_nesting: int | None = None
    max_header_bytes: Size | None = None
    max_expansion_bytes: Size | None = None


class SourceOptions(TypedDict, total=False):
    """For every call that reads."""

    split: str | None
    hidden_file_prefix: str | Sequence[str] | None
    allow_missing_shards: bool
    storage_options: StorageOptions | None
    credential_provider: CredentialProvider
    n_threads: int | None
    limits: Limits | None


class ScanOptions(SourceOptions, total=False):
    """For every call that gives rows."""

    n_rows: int | None
    include_file_paths: str | None
    row_index_name: str | None
    row_index_offset: int
    hive_partitioning: bool | None
    hive_schema: SchemaLike | None


class MessageOptions(TypedDict, total=False):
    """For naming the protobuf message that records hold."""

    message: Message | None
    descriptor: Descriptor | None
    include_paths: IncludePaths | None


class TfrecordOptions(MessageOptions, total=False):
    """For reading TFRecord and ArrayRecord."""

    enums: Enums
    defaults: bool
    time_unit: TimeUnit
    record_type: RecordType
    verify_crc: bool
    on_corrupt: Literal["raise", "skip"]
    infer_schema_length: int | None
    schema: SchemaLike | SchemaFile | None
    schema_overrides: SchemaLike | None
    encodings: Encodings | None
    lists: Lists
    strings: Literal["auto", "never"]
    extra_columns: Literal["raise", "ignore"]


class ArrayOptions(TypedDict, total=False):
    """For reading npy and npz."""

    row_per_file: bool
    dtype: Literal["bfloat16"] | None
    fixed_shape_tensor: bool
    memory_map: bool


class NpyOptions(ArrayOptions, total=False):
    """For reading npy."""

    column_name: str | None
    split_columns: bool | Sequence[str]
    column_per_file: bool


class NpzOptions(ArrayOptions, total=False):
    """For reading npz."""

    members: str | Sequence[str] | None


class FormatOptions(TfrecordOptions, NpyOptions, NpzOptions, total=False):
    """For the calls that read any format."""

    format: str | None
    kind: EventKind


class ReadOptions(ScanOptions, FormatOptions, total=False):
    """For the calls that give rows of any format."""

    compression: Compression


def check_names(function: str, options: Mapping[str, object], known: Any) -> None:
    """Refuses a keyword that the TypedDict `known` lacks, as Python would."""
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def to_json(options: Mapping[str, Any]) -> str:
    """None stands for the default, save in `infer_schema_length` and `credential_provider`."""
    given = {name: value for name, value in options.items() if value is not None or name == "infer_schema_length"}
    given.pop("credential_provider", None)
    if (provider := options.get("credential_provider", "auto")) != "auto":
        given["storage_options"] = {**given.get("storage_options", {}), "credential_provider": token_of(provider)}
    if given.get("infer_schema_length") is DEFAULT_SAMPLE:
        del given["infer_schema_length"]
    if isinstance(given.get("schema"), str | os.PathLike):
        given["schema_file"] = os.fsdecode(given.pop("schema"))
    given = {name: value for name, value in given.items() if name not in MessageOptions.__annotations__}
    given |= message_options(options)
    return json.dumps({name: _plain(name, value) for name, value in given.items()}, default=operator.index)


def store_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the options that say how to reach a store."""
    return {name: options[name] for name in ("storage_options", "credential_provider") if name in options}


def embed_message(options: Mapping[str, Any]) -> dict[str, Any]:
    """Loads the message of `options` now, so that the processes which use the result need none of its files."""
    if all(options.get(name) is None for name in MessageOptions.__annotations__):
        return dict(options)
    named = message_options(options)
    loaded = _native.embed_descriptor(to_json({**named, **store_options(options)}))
    return {**options, "message": named["message"], "descriptor": json.loads(loaded), "include_paths": None}


def _plain(name: str, value: Any) -> object:
    if name in ("schema", "schema_overrides", "hive_schema"):
        return json.loads(schema_to_json(value))
    if isinstance(value, Limits):
        return {limit: bound for limit, bound in dataclasses.asdict(value).items() if bound is not None}
    if name in (
        "columns",
        "hidden_file_prefix",
        "members",
        "split_columns",
        "feature_lists",
        "partition_by",
    ) and isinstance(value, Iterable):
        return [value] if isinstance(value, str) else list(value)
    if name == "lists" and isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    if name == "storage_options":
        if not isinstance(value, Mapping):
            raise TypeError(f"storage_options is a mapping, not {type(value).__name__}")
        return {key: as_text(f"the storage option {key!r}", it) for key, it in value.items() if it is not None}
    if name == "encodings" and isinstance(value, Mapping):
        return dict(value)
    if name == "fill_null":
        return as_text(name, value)
    return value


def check_column_names(columns: Mapping[str, Any]) -> None:
    """Arrow's C interface ends a name at a NUL, and Polars panics on one."""
    for name, dtype in columns.items():
        if "\0" in name:
            raise SchemaError(f"the name {name!r} has a NUL, which Arrow cannot pass on; rename it")
        while isinstance(dtype, pl.List | pl.Array):
            dtype = dtype.inner
        if isinstance(dtype, pl.Struct):
            check_column_names(dtype.to_schema())


def schema_to_json(schema: Any) -> str:
    """Takes what Polars takes as a schema, or one of any Arrow library."""
    is_arrow = hasattr(schema, "__arrow_c_schema__") and not isinstance(schema, Mapping)
    if not is_arrow:
        check_column_names(schema := pl.DataFrame(schema=schema).schema)
    return _native.schema_to_json(schema)


def as_text(option: str, value: Any) -> str:
    """The core reads it as whatever type is needed."""
    plain = value.item() if getattr(value, "shape", None) == () and value.dtype == bool else value
    if not isinstance(plain, str | numbers.Real):
        raise TypeError(f"{option} is text, a number or a bool, not {type(value).__name__}")
    return str(plain).lower() if isinstance(plain, bool) else str(plain)
