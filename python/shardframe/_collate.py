"""Joins single rows into a batch. They are NumPy's by then, and a user may have changed them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from shardframe._errors import SchemaError
from shardframe._padding import Arrays


def collate(rows: Sequence[Mapping[str, Any]], empty: Arrays, pad_value_of: Callable[[str], Any]) -> Arrays:
    """`empty` is a batch of no rows, which tells the types, and which lists have lengths."""
    if not rows:
        return empty
    columns: dict[str, list[Any]] = {
        name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)
    }
    batch = {name: _stack(name, values, empty.get(name), pad_value_of) for name, values in columns.items()}
    for name in empty:
        if name.endswith("_length") and name not in batch:
            lists = name.removesuffix("_length")
            inside = [key for key in columns if key == lists or key.startswith(f"{lists}.")]
            if inside and batch[inside[0]].ndim > 1:
                batch[name] = np.array([len(value) for value in columns[inside[0]]], np.int64)
    return {name: batch[name] for name in [*empty, *batch] if name in batch}


def _stack(name: str, values: list[Any], empty: Any, pad_value_of: Callable[[str], Any]) -> Any:
    if any(value is None for value in values):
        if empty is None or empty.dtype.kind not in "mM" or empty.ndim > 1:
            raise SchemaError(f"{name!r} has a null, and NumPy has none; open the dataset with `fill_null`")
        return np.array(values, empty.dtype)
    # NumPy's own types for text and bytes drop zeros at the end.
    arrays = [np.asarray(value, object if isinstance(value, str | bytes) else None) for value in values]
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return np.stack(arrays)
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"the rows of {name!r} differ in their number of axes")
    shape = (len(arrays), *map(max, zip(*shapes, strict=True)))
    padded = np.zeros(shape, np.result_type(*{array.dtype for array in arrays}))
    if (pad_value := pad_value_of(name)) is not None:
        padded.fill(pad_value)
    for row, array in zip(padded, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return padded
