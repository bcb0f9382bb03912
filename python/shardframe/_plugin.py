"""Makes a LazyFrame of a plan, by the route that the installed Polars serves best."""

import functools
import importlib
import inspect
from collections.abc import Iterator
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from shardframe import _native, _pushdown
from shardframe._reads import frames


@functools.cache
def has_external_readers() -> bool:
    """That interface of Polars is unstable, so it serves only while it has the shape that ours was written for."""
    try:
        return bool(importlib.import_module("shardframe._external").fits())
    except (AttributeError, ImportError, TypeError):
        return False


class _Source:
    """An IO plugin, which learns of columns, a filter and a row limit. Pickled scans name this class."""

    def __init__(self, plan: _native.Plan) -> None:
        self._plan = plan

    def __call__(
        self, columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        # Polars' batch size counts rows, so wide rows are better left to our bound in bytes.
        filters = [] if predicate is None else [predicate]
        return frames(_pushdown.start(self._plan, columns, (0, n_rows), filters), predicate)


def lazy_frame(plan: _native.Plan) -> pl.LazyFrame:
    schema, (format, first, count) = pl.DataFrame(plan.empty()).schema, plan.describe()
    # The name comes from the file system, and a plan may be printed to a terminal.
    source = repr(first or "no files")[1:-1] + (f" and {count - 1} more" if count > 1 else "")
    if has_external_readers() and plan.is_repeatable():
        from polars.io.external_reader import scan_external_reader

        from shardframe._external import Builder

        return scan_external_reader(Builder(plan), sources=[source], schema=schema)
    known = inspect.signature(register_io_source).parameters
    wishes: dict[str, Any] = {"is_pure": True, "explain_name": format, "explain_detail": source}
    options = {name: value for name, value in wishes.items() if name in known}
    return register_io_source(_Source(plan), schema=schema, validate_schema=True, **options)
