"""Turns what Polars tells a source into a query for the native module."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import polars as pl

from shardframe import _native

RowIndex: TypeAlias = tuple[str, int]
Slice: TypeAlias = tuple[int, int | None]

# Polars panics on the first if it is run outside its query. The others may give another answer when Polars runs them
# again: functions of the user's, whatever is random, and plugins, which are named by their library.
_LEFT_TO_POLARS = re.compile(r"dynamic_pred|python_udf|\.(sample\w*|shuffle|rank)\(|\.(so|pyd|dll|dylib):")


@dataclasses.dataclass(frozen=True)
class Pushed:
    """The predicates only spare work. Whoever gets the rows must still filter them."""

    has_all_columns: bool
    offset: int
    predicates: list[tuple[list[str], Callable[[_native.Table], pl.DataFrame | None]]]
    row_index: RowIndex | None


def start(
    plan: _native.Plan,
    columns: list[str] | None,
    rows: Slice,
    filters: Iterable[pl.Expr],
    *,
    has_all_columns: bool = False,
    row_index: RowIndex | None = None,
) -> _native.Batches:
    """Starts a run for `rows`, which are counted before `filters` apply."""
    by_columns: dict[tuple[str, ...], list[pl.Expr]] = {}
    indexes = dict(filter(None, [plan.row_index(), row_index]))
    for test in (test for each in filters for test in _conjuncts(each)):
        names = tuple(sorted(set(test.meta.root_names())))
        if names and not _LEFT_TO_POLARS.search(str(test)):
            by_columns.setdefault(names, []).append(test)
            if len(names) == 1 and names[0] in indexes and rows[0] >= 0:
                low, high = _bounds(test, pl.col(names[0]))
                rows = _within(rows, low - indexes[names[0]], high - indexes[names[0]])
    predicates = [(list(names), functools.partial(_mask, tests)) for names, tests in by_columns.items()]
    return plan.batches(columns, rows[1], Pushed(has_all_columns, rows[0], list(predicates), row_index))


def _mask(tests: list[pl.Expr], table: _native.Table) -> pl.DataFrame | None:
    frame = pl.DataFrame(table)
    try:
        mask = frame.select(pl.all_horizontal(tests) if len(tests) > 1 else tests[0])
    except pl.exceptions.PolarsError:
        # The filter on the rows will raise it, if it is more than a guard that was split off.
        return None
    return mask if mask.height == frame.height and mask.dtypes == [pl.Boolean] else None


def _conjuncts(predicate: pl.Expr) -> Iterator[pl.Expr]:
    pending = [predicate]
    while pending:
        test = pending.pop()
        sides = test.meta.pop()
        if len(sides) == 2 and any((a & b).meta.eq(test) for a, b in (sides, sides[::-1])):
            pending += sides
        else:
            yield test


def _bounds(test: pl.Expr, index: pl.Expr) -> tuple[float, float]:
    """Returns the least and the greatest row index that may pass, as far as a comparison with constants tells."""
    constants = [side for side in test.meta.pop() if side.meta.is_literal()]
    values = [pl.select(side).to_series() for side in constants]
    if not values or not all(each.dtype.is_integer() and len(each) == 1 and each[0] is not None for each in values):
        return -math.inf, math.inf
    first, least, most = constants[0], min(each[0] for each in values), max(each[0] for each in values)
    shapes = [(index == first, least, most), (first == index, least, most)]
    shapes += [(shape, -math.inf, most) for shape in (index < first, index <= first, first > index, first >= index)]
    shapes += [(shape, least, math.inf) for shape in (index > first, index >= first, first < index, first <= index)]
    for ends in (constants, constants[::-1]) if len(constants) == 2 else ():
        shapes += [
            (index.is_between(ends[0], ends[1], closed), least, most) for closed in ("both", "left", "right", "none")
        ]
    return next(((low, high) for shape, low, high in shapes if shape.meta.eq(test)), (-math.inf, math.inf))


def _within(rows: Slice, first: float, last: float) -> Slice:
    offset, length = rows
    start, end = min(max(offset, first), 2**62), min(math.inf if length is None else offset + length, last + 1)
    return int(start), None if end >= 2**62 else int(max(end - start, 0))
