"""The options of each format, and their way to the native module."""

import dataclasses
import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import polars as pl

from shardframe import _native

SchemaLike: TypeAlias = Mapping[str, Any]
RecordType: TypeAlias = Literal["auto", "raw", "example", "sequence_example"]
Compression: TypeAlias = Literal["auto", "none", "gzip", "zlib", "zstd", "bzip2"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on what an input may ask for, checked before anything is allocated. None is the default.

    Attributes:
        max_record_bytes: The largest record; 1 GiB.
        max_features: The most distinct features in one dataset; 100,000.
        max_nesting: The deepest nesting of values; 64.
    """

    max_record_bytes: int | None = None
    max_features: int | None = None
    max_nesting: int | None = None


class SourceOptions(TypedDict, total=False):
    """For every call that reads."""

    hidden_file_prefix: str | Sequence[str] | None
    allow_missing_shards: bool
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


class TfrecordOptions(TypedDict, total=False):
    """For reading TFRecord."""

    record_type: RecordType
    verify_crc: bool
    infer_schema_length: int | None
    schema: SchemaLike | None
    schema_overrides: SchemaLike | None
    lists: Literal["auto", "always"]
    strings: Literal["auto", "never"]
    extra_columns: Literal["raise", "ignore"]


def check_names(function: str, options: Mapping[str, object], known: Any) -> None:
    """Refuses a keyword that the TypedDict `known` lacks, as Python would."""
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def to_json(options: Mapping[str, Any]) -> str:
    """None stands for the default, save in `infer_schema_length`."""
    given = {name: value for name, value in options.items() if value is not None or name == "infer_schema_length"}
    return json.dumps({name: _plain(name, value) for name, value in given.items()}, default=operator.index)


def _plain(name: str, value: Any) -> object:
    if name in ("schema", "schema_overrides", "hive_schema"):
        return json.loads(_native.schema_to_json(pl.DataFrame(schema=value).schema))
    if isinstance(value, Limits):
        return {limit: bound for limit, bound in dataclasses.asdict(value).items() if bound is not None}
    if name in ("columns", "hidden_file_prefix") and isinstance(value, Iterable):
        return [value] if isinstance(value, str) else list(value)
    return value
