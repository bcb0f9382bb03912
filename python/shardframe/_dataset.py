"""Rows by their numbers, for PyTorch's DataLoader and Grain."""

import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsIndex

import polars as pl

from shardframe import _native
from shardframe._any import scan
from shardframe._credentials import CredentialProvider
from shardframe._keywords import documented_by, given
from shardframe._options import (
    DEFAULT_SAMPLE,
    Encodings,
    Enums,
    IncludePaths,
    Limits,
    Lists,
    Names,
    RecordType,
    SchemaFile,
    SchemaLike,
    StorageOptions,
    TimeUnit,
    to_json,
)
from shardframe._padding import Arrays, Fillers, padding_to_json
from shardframe._protobuf import Descriptor, Message
from shardframe._sources import Source, to_native


class Dataset:
    """What `open_dataset` gives. Threads may share it, it can be pickled, and it still works after a fork.

    `data[i]` is a dict with the values of one row, in which a null is None. `data[[3, 1]]` and `data[10:20]` are dicts
    of NumPy arrays, as `Batches.numpy` makes them. Indexing never calls Polars.
    """

    __module__ = "shardframe"

    def __init__(self, dataset: _native.Dataset) -> None:
        self._dataset = dataset

    @property
    def schema(self) -> pl.Schema:
        """The columns of every row."""
        return pl.DataFrame(self._dataset.plan().empty()).schema

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, rows: SupportsIndex | slice | Iterable[SupportsIndex]) -> dict[str, Any]:
        if isinstance(rows, slice):
            return self._dataset.batch(range(len(self))[rows])
        # A NumPy array or a tensor of no axes is one number, though its type can be iterated.
        if isinstance(rows, Iterable) and getattr(rows, "ndim", 1) != 0:
            return self._dataset.batch(row_numbers(rows))
        return self._dataset.rows(row_numbers([rows]))[0]

    def __getitems__(self, rows: Iterable[SupportsIndex]) -> list[Arrays]:
        """Reads several rows in one call, and gives a dict for each, as PyTorch and Grain expect."""
        return self._dataset.rows(row_numbers(rows))

    def __repr__(self) -> str:
        # Grain stores this in its checkpoints and compares it, so it has no address in it, and no folder that may move.
        _, first, files = self._dataset.plan().describe()
        return f"<shardframe.Dataset of {len(self)} rows in {files} files from {os.path.basename(first or '')!r}>"


def row_numbers(rows: Iterable[Any]) -> list[int]:
    """Refuses a mask, whose values would pass for the numbers 0 and 1."""
    listed = rows.tolist() if hasattr(rows, "tolist") else list(rows)
    if bool in set(map(type, listed)):
        raise TypeError("rows are numbers, and not a mask")
    return list(map(operator.index, listed))


@documented_by(scan)
def open_dataset(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    pad_value: Fillers | None = 0,
    fill_null: Fillers | None = None,
    format: str | None = None,
    record_type: RecordType = "auto",
    message: Message | None = None,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    enums: Enums = "names",
    defaults: bool = False,
    time_unit: TimeUnit = "ns",
    verify_crc: bool = True,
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
) -> Dataset:
    """Opens plain TFRecord, ArrayRecord, npy or stored npz files for reading any rows by their numbers.

    It plans once, and keeps about 8 bytes for each record. It needs NumPy.

    Args:
        columns: Only these columns, in this order.
        pad_value: What pads the lists of several rows: one value, or a dict by column.
        fill_null: What stands for a null, in the same forms. Without it a null among several rows is an error.
    """
    options = given(open_dataset, locals())
    padding = padding_to_json(options.pop("pad_value", 0), options.pop("fill_null", None))
    return Dataset(_native.Dataset(_native.Plan(to_native(source), to_json(options)), padding))
