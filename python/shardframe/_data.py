"""Turns what users pass to a writer into Arrow streams."""

import datetime
import importlib
import io
import pickle
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping, Set, Sized
from typing import Any, Protocol, TypeAlias

import polars as pl

from shardframe import _native
from shardframe._errors import SchemaError, ShardframeError
from shardframe._options import check_column_names, to_json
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
    elif isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        data = _without_unnamed_index(data)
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
        if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
            return pl.Series(name, values)
        if isinstance(values, str | bytes | bytearray | Mapping | Set) or not hasattr(values, "__iter__"):
            raise TypeError(f"column {name!r} is one {type(values).__name__}; give a list with a value for each row")
        if hasattr(values, "__array__"):
            frame = _frame_of_array(values)
            return (frame.to_series() if frame.columns == ["data"] else frame.to_struct()).alias(name)
        return _series_of_objects(name, list(values))

    each = [series(name, values) for name, values in columns.items()]
    if len({len(column) for column in each}) > 1:
        raise SchemaError(f"the columns differ in length: { {column.name: len(column) for column in each} }")
    return pl.DataFrame(each)


def _series_of_objects(name: str, values: list[Any]) -> pl.Series:
    """Gives a type that holds every value, or refuses.

    Polars casts all values to the type of the first, so it gets only plain ones of one type. The core reads the rest.
    """
    kinds = {type(value) for value in values} - {type(None)}
    if any(issubclass(kind, datetime.datetime) for kind in kinds):
        if len({getattr(value, "tzinfo", None) is None for value in values if value is not None}) > 1:
            raise SchemaError(f"column {name!r} has times with a zone and without")
    if len(kinds) == 1 and (kinds <= {str, bytes} or not issubclass(*kinds, Sized)):
        return pl.Series(name, values)
    try:
        return pl.DataFrame(_native.collect([pickle.dumps({name: values})], to_json({"format": "pickle"}))).to_series()
    except (ShardframeError, pickle.PickleError) as error:
        raise SchemaError(f"{str(error).removeprefix('<bytes>: ')}; give column {name!r} as a typed Series") from None


def _without_unnamed_index(frame: Any) -> Any:
    """A pandas index with no name only holds the numbers that the rows once had."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named or None, drop=not named).reset_index(drop=True)[[*frame.columns, *named]]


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
    check_column_names(schema)
    for name, dtype in schema.items():
        if dtype == pl.Object:
            raise SchemaError(f"column {name!r} holds Python objects, which cannot be written")
        if str(dtype) in ("Int128", "UInt128"):
            raise SchemaError(f"column {name!r} is {dtype}, which cannot be written; cast it or leave it out")
