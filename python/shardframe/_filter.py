"""Makes a Polars expression the filter of a conversion."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeAlias

import polars as pl
from polars.io.plugins import register_io_source

from shardframe import _native

Filter: TypeAlias = tuple[list[str], Callable[[_native.Table], pl.DataFrame]]


def to_filter(expr: pl.Expr) -> Filter:
    """Returns the columns that it tests, and the function that tests a table of them."""
    if not isinstance(expr, pl.Expr):
        raise TypeError(f"filter is a Polars expression, not {type(expr).__name__}")
    if expr.meta.has_multiple_outputs():
        raise ValueError("a filter must name its columns; replace its selectors with pl.col")
    names, checked = list(dict.fromkeys(expr.meta.root_names())), []
    if not names:
        raise ValueError("a filter must test a column")

    def test(table: _native.Table) -> pl.DataFrame:
        frame = pl.DataFrame(table)
        mask = frame.select(expr)
        if frame.schema not in checked:
            _check_row_wise(expr, frame.schema)
            checked.append(frame.schema)
        if mask.dtypes[0] != pl.Boolean and mask.dtypes[0] != pl.Null:
            raise ValueError(f"a filter must be Boolean, not {mask.dtypes[0]}")
        return mask.cast(pl.Boolean)

    return names, test


def of_sql(condition: str) -> Filter:
    """The command calls this for `--filter`."""
    try:
        return to_filter(pl.sql_expr(condition))
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f'--filter: {reason}; a name that SQL reserves needs double quotes, as in "user"') from None


def _check_row_wise(expr: pl.Expr, schema: pl.Schema) -> None:
    """Polars pushes a row limit through an expression only if no row of it depends on another."""
    limits = []

    def source(columns: object, predicate: object, n_rows: int | None, size: object) -> Iterator[pl.DataFrame]:
        limits.append(n_rows)
        return iter([])

    with contextlib.suppress(pl.exceptions.PolarsError):
        register_io_source(source, schema=schema).select(expr).head(1).collect()
    if limits != [1]:
        raise ValueError(
            "a filter must judge each row on its own, since it sees one batch at a time; "
            "compute a mean or the like first, and give a format to any text that is parsed as a time"
        )
