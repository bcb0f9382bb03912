"""Random access to shards of records."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, SupportsIndex

import polars as pl

from shardframe import _native
from shardframe._dataset import row_numbers
from shardframe._options import Compression, ScanOptions, SourceOptions, TfrecordOptions, check_names, to_json
from shardframe._sources import Source, to_native
from shardframe._write import WriteSummary

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _TakeOptions(ScanOptions, TfrecordOptions, total=False):
    format: str | None
    compression: Compression


def take(
    source: Source,
    rows: Iterable[SupportsIndex],
    *,
    columns: Sequence[str] | None = None,
    **options: "Unpack[_TakeOptions]",
) -> pl.DataFrame:
    """Reads the rows with these numbers, counted from zero over all files, in this order.

    It reads TFRecord, ArrayRecord, npy and stored npz. It plans on every call, so use `open_dataset` to take rows
    often. A compressed TFRecord shard is read from its start. The options are those of `read_tfrecord`, save `n_rows`
    and `on_corrupt="skip"`.
    """
    check_names("take", options, _TakeOptions)
    numbers = row_numbers(rows)
    if numbers and min(numbers) < 0:
        raise ValueError(f"there is no row {min(numbers)}: rows count from zero")
    return pl.DataFrame(_native.take(to_native(source), numbers, to_json({**options, "columns": columns})))


def index(source: Source, **options: "Unpack[SourceOptions]") -> WriteSummary:
    """Writes `<shard>.idx` beside each plain TFRecord file, in the form that DALI reads."""
    check_names("index", options, SourceOptions)
    return WriteSummary(**_native.index(to_native(source), to_json(options)))
