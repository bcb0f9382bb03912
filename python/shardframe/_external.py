"""Runs a plan as an external reader of Polars 2, which learns of counts and slices too."""

import contextlib
import inspect
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from typing import Any, TypeVar

import polars as pl
from polars.io.external_reader import (
    FileReader,
    FileReaderBuilder,
    FilterExpr,
    ReaderCapabilities,
    scan_external_reader,
)

from shardframe import _native, _pushdown
from shardframe._reads import frames

T = TypeVar("T")
_POLL_SECONDS = 0.1


def _capabilities() -> ReaderCapabilities:
    has_narrow_index = pl.get_index_type() == pl.UInt32
    return ReaderCapabilities(
        row_index=has_narrow_index, pre_slice=True, negative_pre_slice=True, supported_filter="partial"
    )


class Builder(FileReaderBuilder):
    """Polars sees one source, so the core's threads and its budget of bytes serve all files."""

    def __init__(self, plan: _native.Plan) -> None:
        self._plan = plan

    def reader_capabilities(self) -> ReaderCapabilities:
        return _capabilities()

    def build_file_reader(self, source: str | bytes, multi_scan_context: dict[Any, Any]) -> FileReader:
        return _Reader(self._plan)

    def explain_properties(self) -> dict[str, str]:
        return {"format": self._plan.describe()[0]}


class _Waiter:
    """Polars notices Ctrl-C only when it is given a frame, so this gives it empty ones while another thread works."""

    def __init__(self, no_rows: pl.DataFrame) -> None:
        self._no_rows, self._helper = no_rows, futures.ThreadPoolExecutor(1, "shardframe")

    def wait_for(self, work: Callable[[], T]) -> Generator[pl.DataFrame, None, T]:
        running = self._helper.submit(work)
        while not futures.wait([running], _POLL_SECONDS).done:
            yield self._no_rows
        return running.result()

    def close(self) -> None:
        self._helper.shutdown(wait=False)


class _Reader(FileReader):
    def __init__(self, plan: _native.Plan) -> None:
        self._plan = plan
        self._schema = pl.DataFrame(plan.empty()).schema
        self._stop = _native.Stop()

    def on_drop(self) -> None:
        """Ctrl-C reaches only Polars, which then drops its readers. A count would go on until it had a result."""
        self._stop.set()

    def schema(self) -> pl.Schema:
        return self._schema

    def collect_batches(
        self,
        *,
        columns: Sequence[str],
        row_index: tuple[str, int] | None,
        pre_slice: tuple[int, int | None] | None,
        filters: Sequence[FilterExpr],
        num_pipelines: int,
    ) -> Iterator[pl.DataFrame]:
        names, tests = [*(row_index or ())[:1], *columns], [each.expr for each in filters]
        no_rows = pl.DataFrame(schema={name: self._schema.get(name, pl.UInt32) for name in names})

        def start() -> _native.Batches:
            rows = pre_slice or (0, None)
            return _pushdown.start(self._plan, names, rows, tests, row_index=row_index, stop=self._stop)

        def tables() -> Iterator[_native.Table | pl.DataFrame]:
            # A slice counts rows before it starts, and a count does so between its batches. A store may be busy.
            may_stall = not columns or self._plan.is_remote()
            with contextlib.closing(_Waiter(no_rows)) as waiter:
                batches = yield from waiter.wait_for(start)
                while may_stall and (table := (yield from waiter.wait_for(lambda: next(batches, None)))) is not None:
                    yield table
            yield from batches

        return frames(tables())

    def n_rows_in_file(self, limit: int | None = None) -> int:
        return sum(frame.height for frame in frames(_pushdown.start(self._plan, [], (0, limit), [], stop=self._stop)))


def fits() -> bool:
    """Says whether Polars passes just what the methods above take. A new argument could be one that must be obeyed."""

    def names(function: Any) -> list[str]:
        return list(inspect.signature(function).parameters)

    for ours, theirs in [(Builder, FileReaderBuilder), (_Reader, FileReader)]:
        methods = [name for name in vars(ours) if not name.startswith("_")]
        if inspect.isabstract(ours) or any(names(getattr(ours, it)) != names(getattr(theirs, it)) for it in methods):
            return False
    inspect.signature(scan_external_reader).bind(None, sources=None, schema=None)
    _capabilities()
    return hasattr(FilterExpr, "expr") or "expr" in inspect.get_annotations(FilterExpr)
