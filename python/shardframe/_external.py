"""Runs a plan as an external reader of Polars 2, which learns of counts and slices too."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from polars.io.external_reader import FileReader, FileReaderBuilder, FilterExpr, ReaderCapabilities

from shardframe import _native, _pushdown
from shardframe._reads import frames


class Builder(FileReaderBuilder):
    """Polars sees one source, so the core's threads and its budget of bytes serve all files."""

    def __init__(self, plan: _native.Plan) -> None:
        self._plan = plan

    def reader_capabilities(self) -> ReaderCapabilities:
        has_narrow_index = pl.get_index_type() == pl.UInt32
        return ReaderCapabilities(
            row_index=has_narrow_index, pre_slice=True, negative_pre_slice=True, supported_filter="partial"
        )

    def build_file_reader(self, source: str | bytes, multi_scan_context: dict[Any, Any]) -> FileReader:
        return _Reader(self._plan)

    def explain_properties(self) -> dict[str, str]:
        return {"format": self._plan.describe()[0]}


class _Reader(FileReader):
    def __init__(self, plan: _native.Plan) -> None:
        self._plan = plan
        self._schema = pl.DataFrame(plan.empty()).schema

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
        batches = _pushdown.start(
            self._plan,
            [*(row_index or ())[:1], *columns],
            pre_slice or (0, None),
            [each.expr for each in filters],
            row_index=row_index,
        )
        return frames(batches)

    def n_rows_in_file(self, limit: int | None = None) -> int:
        return sum(frame.height for frame in frames(_pushdown.start(self._plan, [], (0, limit), [])))
