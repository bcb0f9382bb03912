"""Rows by their numbers, for PyTorch's DataLoader and Grain."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, SupportsIndex

import polars as pl

from shardframe import _native
from shardframe._padding import Arrays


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
        """Reads several rows in one call, and gives a dict for each, as PyTorch expects."""
        return self._dataset.rows(row_numbers(rows))

    # Grain looks for this name.
    _getitems = __getitems__

    def collate(self, rows: Sequence[Mapping[str, Any]]) -> Arrays:
        """Joins single rows into the batch that `data[[...]]` gives, as PyTorch's `collate_fn` or Grain's `batch_fn`.

        The rows may have been changed, and may have further keys, whose arrays are padded with zeros.
        """
        from shardframe._collate import collate

        return collate(rows, self._dataset.empty(), lambda name: self._dataset.pad_value(name)[name])

    def __repr__(self) -> str:
        # Grain stores this in its checkpoints and compares it, so it has no address in it, and no folder that may move.
        _, first, files = self._dataset.plan().describe()
        return f"<shardframe.Dataset of {len(self)} rows in {files} files from {os.path.basename(first or '')!r}>"


def row_numbers(rows: Iterable[Any]) -> list[int]:
    """Refuses a mask, whose values would pass for the numbers 0 and 1."""
    listed = rows.tolist() if hasattr(rows, "tolist") else rows.to_list() if hasattr(rows, "to_list") else list(rows)
    if bool in set(map(type, listed)):
        raise TypeError("rows are numbers, and not a mask")
    return list(map(operator.index, listed))


def rows_from_zero(rows: Iterable[Any]) -> list[int]:
    numbers = row_numbers(rows)
    if numbers and min(numbers) < 0:
        raise ValueError(f"there is no row {min(numbers)}: rows count from zero")
    return numbers
