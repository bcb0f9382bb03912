"""Hands the batches of a run to Polars, and makes the end of the interpreter wait for that."""

import atexit
import itertools
import os
import time
import weakref
from collections.abc import Iterator
from typing import ClassVar

import polars as pl

from shardframe import _native
from shardframe._errors import ShardframeError

_EXIT_PATIENCE_SECONDS = 10.0
# A query that is only paused, as by `collect_batches`, never lets go.
_IDLE_PATIENCE_SECONDS = 0.5


class _Read(Iterator[pl.DataFrame]):
    """One run of a query.

    Polars goes on pulling from a thread of its own after a query has stopped early. If that thread
    is in here when the interpreter ends, or on its way in, the process aborts; so exit waits for it.
    """

    busy: ClassVar[set["_Read"]] = set()
    held: ClassVar[weakref.WeakSet["_Handle"]] = weakref.WeakSet()
    exits = 0

    def __init__(self, batches: Iterator[_native.Table | pl.DataFrame], predicate: pl.Expr | None) -> None:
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


def frames(batches: Iterator[_native.Table | pl.DataFrame], predicate: pl.Expr | None = None) -> Iterator[pl.DataFrame]:
    handle = _Handle(_Read(batches, predicate))
    _Read.held.add(handle)
    return handle
