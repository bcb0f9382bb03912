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

# A filter that is tried early runs twice, so it may call only functions that give the same answer each time. These are
# named as Polars prints them. A user's function prints as `python_udf` or with no name, and a plugin with its path.
_CALL = re.compile(r"[\w.:]+(?=\()")
_PURE = re.compile(
    r"""col|element|Array|Datetime|Decimal|Duration|Enum|List|\.(
        abs|alias|all_horizontal|all_ignore_nulls|any_horizontal|any_ignore_nulls|cast|ceil|clip|coalesce|exp|fill_null
        |floor|hash|is_between|is_close|is_finite|is_in|is_infinite|is_nan|is_not_nan|is_not_null|is_null|log|negate|not
        |otherwise|pow|round|sqrt|strict_cast|then|when
        |(arr|list)\.(agg|all|any|contains|eval|get|length|max|mean|min|slice|sum)
        |(bin|cat|dt|str|struct)\.\w+
    )""",
    re.VERBOSE,
)


@dataclasses.dataclass(frozen=True)
class Pushed:
    """The predicates only spare work. Whoever gets the rows must still filter them."""

    offset: int
    predicates: list[tuple[list[str], Callable[[_native.Table], pl.DataFrame | None]]]
    row_index: RowIndex | None
    stop: _native.Stop | None


def start(
    plan: _native.Plan,
    columns: list[str] | None,
    rows: Slice,
    filters: Iterable[pl.Expr],
    *,
    row_index: RowIndex | None = None,
    stop: _native.Stop | None = None,
) -> _native.Batches:
    """Starts a run for `rows`, which are counted before `filters` apply."""
    by_columns: dict[tuple[str, ...], list[pl.Expr]] = {}
    indexes = dict(filter(None, [plan.row_index(), row_index]))
    for test in (test for each in filters for test in _conjuncts(each)):
        names = tuple(sorted(set(test.meta.root_names())))
        if names and _is_pure(test, names):
            by_columns.setdefault(names, []).append(test)
            if len(names) == 1 and names[0] in indexes and rows[0] >= 0:
                low, high = _bounds(test, pl.col(names[0]))
                rows = _within(rows, low - indexes[names[0]], high - indexes[names[0]])
    predicates = [(list(names), functools.partial(_mask, tests)) for names, tests in by_columns.items()]
    return plan.batches(columns, rows[1], Pushed(rows[0], list(predicates), row_index, stop))


def _is_pure(test: pl.Expr, names: Iterable[str]) -> bool:
    text = functools.reduce(lambda text, name: text.replace(f'col("{name}")', "col()"), names, str(test))
    return all(map(_PURE.fullmatch, _CALL.findall(text)))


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
