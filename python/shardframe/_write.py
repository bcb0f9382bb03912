"""Writes data to a path or to a file object."""

import contextlib
import dataclasses
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Generator, Mapping
from typing import IO, Any, TypeAlias

import polars as pl

from shardframe import _native
from shardframe._data import Data, as_streams, is_in_memory
from shardframe._options import to_json

Path: TypeAlias = str | os.PathLike[str]
Destination: TypeAlias = Path | IO[bytes] | io.IOBase

_FOR_SEVERAL_FILES = ("partition_by", "max_rows_per_file", "approximate_bytes_per_file", "write_schema", "append")


@dataclasses.dataclass(frozen=True, kw_only=True)
class WriteSummary:
    """What a write or a conversion made: the paths of the data files, and their rows and bytes in all.

    Attributes:
        rows_left_out: The rows that did not pass the `filter` of a conversion.
    """

    files: list[str]
    rows: int
    bytes: int
    rows_left_out: int = 0


def write_data(data: Data, path: Destination, options: Mapping[str, Any]) -> WriteSummary:
    def write(name: str) -> WriteSummary:
        settings = to_json({**options, "overwrite": True})
        with contextlib.closing(as_streams(data)) as streams:
            return WriteSummary(**_native.write(next(streams), streams, is_in_memory(data), name, settings, None))

    return write_to(path, options, write)


def write_splits(data: Data | Mapping[str, Data], folder: Path, options: Mapping[str, Any]) -> WriteSummary:
    splits: Mapping[str, Data] = data if isinstance(data, Mapping) else {"train": data}
    for name, rows in splits.items():
        if isinstance(rows, pl.Series) or (hasattr(rows, "ndim") and not hasattr(rows, "columns")):
            raise TypeError(f"the split {name!r} is one column; a dict gives splits, so make columns a DataFrame")
    if not splits:
        raise ValueError("there are no splits to write")

    def all_streams() -> Generator[object, None, None]:
        for rows in splits.values():
            yield from as_streams(rows)
            yield None

    settings, is_held = to_json({**options, "overwrite": True}), all(map(is_in_memory, splits.values()))
    with contextlib.closing(all_streams()) as streams:
        summary = _native.write(next(streams), streams, is_held, os.fsdecode(folder), settings, list(splits))
    return WriteSummary(**summary)


def write_to(path: Destination, options: Mapping[str, Any], write: Callable[[str], WriteSummary]) -> WriteSummary:
    """Calls `write` with a path. A file object gets its bytes once they are complete, as many formats seek."""
    if isinstance(path, str | bytes | os.PathLike):
        return write(os.fsdecode(path))
    if isinstance(path, io.TextIOBase) or not hasattr(path, "write"):
        raise TypeError(f"the destination is a path or a file that is open in mode 'wb', not {type(path).__name__}")
    for name in filter(options.get, _FOR_SEVERAL_FILES):
        raise ValueError(f"a file object is one new file; remove `{name}`")
    with tempfile.TemporaryDirectory() as folder:
        summary = write(os.path.join(folder, "data"))
        with open(summary.files[0], "rb") as written:
            shutil.copyfileobj(written, path)
    return dataclasses.replace(summary, files=[])
