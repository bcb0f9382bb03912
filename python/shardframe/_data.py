"""Turns what users pass to a writer into Arrow streams."""

import importlib
import io
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import polars as pl

from shardframe import _native
from shardframe._errors import SchemaError
from shardframe._options import to_json
from shardframe._query import frames_of


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrayLike(Protocol):
    def __array__(self) -> Any: ...


Table: TypeAlias = pl.DataFrame | pl.LazyFrame | pl.Series | ArrowStream | ArrayLike | Mapping[str, Any]
Data: TypeAlias = Table | Iterable[Table]


def is_in_memory(data: Data) -> bool:
    return isinstance(data, pl.DataFrame | pl.Series | Mapping) or hasattr(data, "__array__")


def as_streams(data: Data) -> Generator[ArrowStream, None, None]:
    """The first has the schema. A query starts only after that has been accepted."""
    if _is_table(data) or isinstance(data, str | bytes) or not isinstance(data, Iterable):
        yield from _streams_of(data)
        return
    is_empty = True
    for table in data:
        is_empty = False
        yield from _streams_of(table)
    if is_empty:
        raise SchemaError("there are no frames, and so no columns to write")


def _is_table(data: object) -> bool:
    return isinstance(data, pl.LazyFrame | Mapping) or hasattr(data, "__arrow_c_stream__") or hasattr(data, "__array__")


def _streams_of(data: Any) -> Iterator[ArrowStream]:
    if not _is_table(data):
        kinds = "a DataFrame, a LazyFrame, an Arrow stream, an array, a dict of arrays or an iterator of those"
        raise TypeError(f"data is {kinds}, not {type(data).__name__}")
    if isinstance(data, pl.Series):
        data = data.to_frame(data.name or "data")
    elif isinstance(data, Mapping):
        data = _frame_of_columns(data)
    elif not (isinstance(data, pl.LazyFrame) or hasattr(data, "__arrow_c_stream__")):
        data = _frame_of_array(data)
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        _check_types(data.collect_schema())
    if isinstance(data, pl.LazyFrame):
        yield pl.DataFrame(schema=data.collect_schema())
        yield from frames_of(data)
    else:
        yield data


def _frame_of_columns(columns: Mapping[str, Any]) -> pl.DataFrame:
    def series(name: str, values: Any) -> pl.Series:
        if isinstance(values, list | tuple) and any(getattr(value, "ndim", 0) > 1 for value in values):
            # Polars takes no list of matrices, but an npy file can hold them as objects.
            values = importlib.import_module("numpy").fromiter(values, object, len(values))
        if hasattr(values, "__array__") and not hasattr(values, "__arrow_c_stream__"):
            frame = _frame_of_array(values)
            return (frame.to_series() if frame.columns == ["data"] else frame.to_struct()).alias(name)
        return pl.Series(name, values)

    each = [series(name, values) for name, values in columns.items()]
    if len({len(column) for column in each}) > 1:
        raise SchemaError(f"the columns differ in length: { {column.name: len(column) for column in each} }")
    return pl.DataFrame(each)


def _frame_of_array(values: ArrayLike) -> pl.DataFrame:
    """Gives the columns that the array would have as an npy file."""
    numpy = importlib.import_module("numpy")
    if numpy.ma.is_masked(values):
        raise SchemaError("the array has masked values; fill them, or make them nulls in a DataFrame")
    array = numpy.asarray(values)
    is_plain_number = array.dtype.kind in "biuf" and array.dtype.isnative and array.dtype.char not in "eg"
    if is_plain_number and array.ndim and array.size:
        return pl.Series("data", numpy.ascontiguousarray(array)).to_frame()
    numpy.save(file := io.BytesIO(), array)
    return pl.DataFrame(_native.collect([file.getvalue()], to_json({"format": "npy"})))


def _check_types(schema: pl.Schema) -> None:
    """Polars would hand over the addresses of objects, and Arrow has no integers of 128 bits."""
    for name, dtype in schema.items():
        if dtype == pl.Object:
            raise SchemaError(f"column {name!r} holds Python objects, which cannot be written")
        if str(dtype) in ("Int128", "UInt128"):
            raise SchemaError(f"column {name!r} is {dtype}, which cannot be written; cast it or leave it out")
