"""Streams of batches, for training loops and for whatever reads Arrow."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

from shardframe import _native
from shardframe._options import ReadOptions, check_names, to_json
from shardframe._sources import Source, to_native

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Batches:
    """What `open_batches` gives. Each iteration, and each Arrow export, is a fresh, lazy read."""

    __module__ = "shardframe"

    def __init__(self, plan: _native.Plan) -> None:
        self._plan = plan

    @property
    def schema(self) -> pl.Schema:
        """The columns of every batch."""
        return pl.DataFrame(self._plan.empty()).schema

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(pl.DataFrame, self._plan.batches())

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._plan.stream()

    def __repr__(self) -> str:
        return f"<shardframe.Batches {dict(self.schema)}>"


def open_batches(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    batch_size: int | None = None,
    batch_bytes: int | None = None,
    shard: tuple[int, int] | None = None,
    **options: "Unpack[ReadOptions]",
) -> Batches:
    """Opens files as a stream of batches, in bounded memory, with the options of the format's scan.

    Iterate over the result for `pl.DataFrame`s, or pass it to pyarrow, DuckDB or pandas.

    Args:
        columns: Only these columns, in this order.
        batch_size: The rows in each batch, save the last and any that would pass `batch_bytes`. By
            default batches come as they are decoded, which saves a copy.
        batch_bytes: About the most memory that a batch takes, unless it is one row. By default 64 MiB.
        shard: `(i, n)` gives run `i` of `n` runs of rows, which are disjoint, complete, and about equal
            in stored bytes. All have the same schema.
    """
    check_names("open_batches", options, ReadOptions)
    sizes = {"columns": columns, "batch_size": batch_size, "batch_bytes": batch_bytes, "shard": shard}
    return Batches(_native.Plan(to_native(source), to_json({**options, **sizes})))
