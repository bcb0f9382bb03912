"""Streams of batches, for training loops and for whatever reads Arrow."""

from collections.abc import Iterator, Sequence
from typing import Literal

import polars as pl

from shardframe import _native
from shardframe._any import scan
from shardframe._credentials import CredentialProvider
from shardframe._keywords import documented_by, given
from shardframe._options import (
    DEFAULT_SAMPLE,
    Compression,
    Encodings,
    Enums,
    EventKind,
    IncludePaths,
    Limits,
    Lists,
    Names,
    RecordType,
    SchemaFile,
    SchemaLike,
    Size,
    StorageOptions,
    TimeUnit,
    to_json,
)
from shardframe._protobuf import Descriptor, Message
from shardframe._sources import Source, to_native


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


@documented_by(scan)
def open_batches(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    batch_size: int | None = None,
    batch_bytes: Size | None = None,
    shard: tuple[int, int] | None = None,
    format: str | None = None,
    record_type: RecordType = "auto",
    message: Message | None = None,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    enums: Enums = "names",
    defaults: bool = False,
    time_unit: TimeUnit = "ns",
    verify_crc: bool = True,
    on_corrupt: Literal["raise", "skip"] = "raise",
    infer_schema_length: int | None = DEFAULT_SAMPLE,
    schema: SchemaLike | SchemaFile | None = None,
    schema_overrides: SchemaLike | None = None,
    encodings: Encodings | None = None,
    lists: Lists = "auto",
    strings: Literal["auto", "never"] = "auto",
    extra_columns: Literal["raise", "ignore"] = "raise",
    column_name: str | None = None,
    split_columns: bool | Sequence[str] = False,
    column_per_file: bool = False,
    members: Names | None = None,
    row_per_file: bool = False,
    dtype: Literal["bfloat16"] | None = None,
    fixed_shape_tensor: bool = False,
    memory_map: bool = False,
    kind: EventKind = "scalars",
    compression: Compression = "auto",
    n_rows: int | None = None,
    include_file_paths: str | None = None,
    row_index_name: str | None = None,
    row_index_offset: int = 0,
    hive_partitioning: bool | None = None,
    hive_schema: SchemaLike | None = None,
    split: str | None = None,
    hidden_file_prefix: Names | None = None,
    allow_missing_shards: bool = False,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> Batches:
    """Opens files as a stream of batches, in bounded memory.

    Iterate over the result for `pl.DataFrame`s, or pass it to pyarrow, DuckDB or pandas.

    Args:
        columns: Only these columns, in this order.
        batch_size: The rows in each batch, save the last and any that would pass `batch_bytes`. By
            default batches come as they are decoded, which saves a copy.
        batch_bytes: About the most memory that a batch takes, unless it is one row. By default 64 MiB.
        shard: `(i, n)` gives run `i` of `n` runs of rows, which are disjoint, complete, and about equal
            in stored bytes. All have the same schema.
    """
    return Batches(_native.Plan(to_native(source), to_json(given(open_batches, locals()))))
