"""Runs a plan as a Polars IO plugin."""

import atexit
import inspect
import itertools
import os
import time
import weakref
from collections.abc import Iterator
from typing import Any, ClassVar

import polars as pl
from polars.io.plugins import register_io_source

from shardframe import _native
from shardframe._errors import ShardframeError

_EXIT_PATIENCE_SECONDS = 10.0
# A query that is only paused, as by `collect_batches`, never lets go.
_IDLE_PATIENCE_SECONDS = 0.5
_BATCHES_PER_FRAME = 16


class _Read(Iterator[pl.DataFrame]):
    """One run of a query.

    Polars goes on pulling from a thread of its own after a query has stopped early. If that thread
    is in here when the interpreter ends, or on its way in, the process aborts; so exit waits for it.
    """

    busy: ClassVar[set["_Read"]] = set()
    held: ClassVar[weakref.WeakSet["_Handle"]] = weakref.WeakSet()
    exits = 0

    def __init__(self, batches: _native.Batches, predicate: pl.Expr | None) -> None:
        self._batches = batches
        self._predicate = predicate
        self._exits_at_start = _Read.exits

    def __next__(self) -> pl.DataFrame:
        _Read.busy.add(self)
        try:
            # Not a quiet end, which a query that still runs would take for the last row.
            if self._exits_at_start != _Read.exits:
                raise ShardframeError("the interpreter is exiting")
            frame = pl.DataFrame(next(self._batches))
            return frame if self._predicate is None else _filter(frame, self._predicate)
        finally:
            _Read.busy.discard(self)


def _filter(frame: pl.DataFrame, predicate: pl.Expr) -> pl.DataFrame:
    if predicate.meta.root_names():
        return frame.filter(predicate)
    # Polars fails to filter a large frame by a constant null, so a constant is first made a column.
    return frame.filter(frame.select(pl.repeat(True, pl.len()) & predicate).to_series())


class _Handle(itertools.chain[pl.DataFrame]):
    """Lives just as long as Polars may pull. Having no Python frame, it is kept by no traceback."""


@atexit.register
def _wait_for_reads() -> None:
    _Read.exits += 1
    start = last_busy = time.monotonic()
    while _Read.held:
        time.sleep(0.002)
        # Polars releases what its threads have dropped only when it is next called.
        pl.thread_pool_size()
        now = time.monotonic()
        last_busy = now if _Read.busy else last_busy
        if now - start > _EXIT_PATIENCE_SECONDS or now - last_busy > _IDLE_PATIENCE_SECONDS:
            break


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Read.held.clear)
    os.register_at_fork(after_in_child=_Read.busy.clear)


class _Source:
    def __init__(self, plan: _native.Plan) -> None:
        self._plan = plan

    def __call__(
        self, columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        # Polars' batch size counts rows, so wide rows are better left to our bound in bytes.
        # A row limit applies before the filter, so it must count the rows of every part.
        parts = None if predicate is None or n_rows is not None else _matching_parts(self._plan, predicate)
        handle = _Handle(_Read(self._plan.batches(columns, n_rows, parts, _BATCHES_PER_FRAME), predicate))
        _Read.held.add(handle)
        return handle


def _matching_parts(plan: _native.Plan, predicate: pl.Expr) -> list[bool] | None:
    """Which files may have rows that pass, by their hive keys and paths alone."""
    partitions = pl.DataFrame(plan.partitions())
    if not partitions.width:
        return None
    try:
        tests = [test for test in _conjuncts(predicate) if {*test.meta.root_names()} <= {*partitions.columns}]
        passes = pl.all_horizontal(*tests, pl.repeat(True, pl.len())).fill_null(False)
        return partitions.select(passes).to_series().to_list()
    except pl.exceptions.PolarsError:
        # The filter on the rows will raise it, if it is more than a guard that was split off.
        return None


def _conjuncts(predicate: pl.Expr) -> Iterator[pl.Expr]:
    pending = [predicate]
    while pending:
        test = pending.pop()
        sides = test.meta.pop()
        if len(sides) == 2 and any((a & b).meta.eq(test) for a, b in (sides, sides[::-1])):
            pending += sides
        else:
            yield test


def lazy_frame(plan: _native.Plan, name: str) -> pl.LazyFrame:
    can_name = "explain_name" in inspect.signature(register_io_source).parameters
    naming: dict[str, Any] = {"explain_name": name} if can_name else {}
    return register_io_source(_Source(plan), schema=pl.DataFrame(plan.empty()).schema, validate_schema=True, **naming)
