"""Writes frames and Arrow streams."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import polars as pl

from shardframe import _native
from shardframe._errors import SchemaError
from shardframe._options import to_json


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = pl.DataFrame | pl.LazyFrame | pl.Series | ArrowStream
Destination: TypeAlias = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class WriteSummary:
    """What a write or a conversion made: the paths of the data files, and their rows and bytes in all."""

    files: list[str]
    rows: int
    bytes: int


def write_data(data: Data, path: Destination, options: Mapping[str, Any]) -> WriteSummary:
    streams, settings = as_streams(data), to_json({**options, "overwrite": True})
    is_in_memory = isinstance(data, pl.DataFrame | pl.Series)
    return WriteSummary(**_native.write(next(streams), streams, is_in_memory, os.fsdecode(path), settings))


def as_streams(data: Data) -> Iterator[ArrowStream]:
    """The first has the schema. A query starts only after that has been accepted."""
    if isinstance(data, pl.Series):
        data = data.to_frame(data.name or "data")
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        _check_types(data.collect_schema())
    if isinstance(data, pl.LazyFrame):
        yield pl.DataFrame(schema=data.collect_schema())
        yield from data.collect_batches(lazy=True, engine="streaming")
    elif hasattr(data, "__arrow_c_stream__"):
        yield data
    else:
        raise TypeError(f"data is a DataFrame, a LazyFrame or an Arrow stream, not {type(data).__name__}")


def _check_types(schema: pl.Schema) -> None:
    """Polars would hand over the addresses of objects, and Arrow has no integers of 128 bits."""
    for name, dtype in schema.items():
        if dtype == pl.Object:
            raise SchemaError(f"column {name!r} holds Python objects, which cannot be written")
        if str(dtype) in ("Int128", "UInt128"):
            raise SchemaError(f"column {name!r} is {dtype}, which cannot be written; cast it or leave it out")
