"""Turns what users pass to a writer into Arrow streams."""

import datetime
import importlib
import io
import pickle
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping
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

_PLAIN = (int, float, str, bytes, datetime.date, datetime.time, datetime.timedelta)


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
    elif isinstance(names := getattr(getattr(data, "schema", None), "names", None), list):
        check_column_names(dict.fromkeys(names))
    if isinstance(data, pl.LazyFrame):
        yield pl.DataFrame(schema=data.collect_schema())
        yield from frames_of(data)
    else:
        yield data


def _frame_of_columns(columns: Mapping[str, Any]) -> pl.DataFrame:
    def series(name: str, values: Any) -> pl.Series:
        if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
            return pl.Series(name, values)
        if isinstance(values, str | bytes | bytearray | Mapping | set | frozenset) or not hasattr(values, "__iter__"):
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
    times = values if any(issubclass(kind, datetime.datetime) for kind in kinds) else []
    if len({time.tzinfo is None for time in times if isinstance(time, datetime.datetime)}) > 1:
        raise SchemaError(f"column {name!r} has times with a zone and without")
    if len(kinds) == 1 and issubclass(kinds.pop(), _PLAIN):
        return pl.Series(name, values)
    try:
        return pl.DataFrame(_native.collect([pickle.dumps({name: values})], to_json({"format": "pickle"}))).to_series()
    except SchemaError as error:
        reason = str(error).removeprefix("<bytes>: ")
    except (ShardframeError, pickle.PickleError, AttributeError, TypeError):
        reason = f"column {name!r} has objects whose type cannot be told"
    raise SchemaError(f"{reason}; give it as a pl.Series with a dtype")


def _without_unnamed_index(frame: Any) -> Any:
    """A pandas index with no name only holds the numbers that the rows once had."""
    check_column_names(dict.fromkeys(map(str, frame.columns)))
    index, pandas = frame.index, sys.modules["pandas"]
    # Arrow would leave out a range even if it has a name, so the levels are made arrays.
    named = {name: index.get_level_values(level).array for level, name in enumerate(index.names) if name is not None}
    if not named:
        return frame.reset_index(drop=True)
    return frame.set_axis(pandas.MultiIndex.from_arrays(list(named.values()), names=list(named)))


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
