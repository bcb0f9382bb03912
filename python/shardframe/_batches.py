"""Streams of batches, for training loops and for whatever reads Arrow."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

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
from shardframe._padding import Arrays, Fillers, padding_to_json
from shardframe._protobuf import Descriptor, Message
from shardframe._sources import Source, to_native

_OF_LOADER = ("shuffle", "seed", "shuffle_buffer_bytes", "balance", "drop_last")
_OF_PROGRESS = ("epoch", "shard", "start_batch")


class Batches:
    """What `open_batches` gives. Each iteration, and each Arrow export, is a fresh, lazy read.

    It can be pickled, and a worker that receives it neither plans nor counts again.
    """

    __module__ = "shardframe"

    def __init__(self, loader: _native.Loader) -> None:
        self._loader = loader

    @property
    def schema(self) -> pl.Schema:
        """The columns of every batch."""
        return pl.DataFrame(self._loader.plan().empty()).schema

    def replace(
        self, *, epoch: int | None = None, shard: tuple[int, int] | None = None, start_batch: int | None = None
    ) -> "Batches":
        """Returns the batches of another epoch, shard or start, without reading or counting the files again.

        What is not given stays as it is, save that a new `epoch` starts at its first batch.
        """
        return Batches(self._loader.replace(to_json({"epoch": epoch, "shard": shard, "start_batch": start_batch})))

    def num_batches(self) -> int:
        """Counts the batches of this shard's whole epoch, with those before `start_batch`."""
        self._loader = self._loader.with_count()
        return self._loader.num_batches()

    def numpy(self, *, pad_value: Fillers | None = 0, fill_null: Fillers | None = None) -> Iterator[Arrays]:
        """Iterates over dicts of writable NumPy arrays. It never calls Polars, so it is safe in a forked worker.

        Lists are padded to the longest of the batch, and `<name>_length` has their lengths. A struct gives an array
        for each field, named `<name>.<field>`. Text and bytes are arrays of objects, and an Enum gives the positions
        of its labels.

        Args:
            pad_value: What pads lists: a number for all numbers, a string for all text, or a dict by column. By default
                0 and "".
            fill_null: What stands for a null, in the same forms. Without it a null is an error.
        """
        return self._loader.numpy(padding_to_json(pad_value, fill_null))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(pl.DataFrame, self._loader.batches())

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._loader.stream()

    def __repr__(self) -> str:
        return f"<shardframe.Batches {dict(self.schema)}>"

    def __reduce__(self) -> tuple[type["Batches"], tuple[_native.Loader]]:
        return Batches, (self._loader,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Takes a pickle of version 1, which held the attributes. `jobs/migration.rs` has upgraded its plan."""
        loader = state.get("_loader") or _native.Loader(state["_plan"], state.get("_options", "{}"))
        self._loader = loader.replace(state.get("_progress", "{}"))


@documented_by(scan)
def open_batches(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    batch_size: int | None = None,
    batch_bytes: Size | None = None,
    shard: tuple[int, int] | None = None,
    shuffle: bool = False,
    seed: int = 0,
    epoch: int = 0,
    shuffle_buffer_bytes: Size | None = None,
    balance: Literal["bytes", "rows"] | None = None,
    drop_last: bool = False,
    start_batch: int = 0,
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

    Iterate over the result for `pl.DataFrame`s, over its `numpy()` for arrays, or pass it to pyarrow, DuckDB or pandas.
    With `shuffle`, `balance="rows"`, `drop_last` or `start_batch`, the rows are counted first.

    Args:
        columns: Only these columns, in this order.
        batch_size: The rows in each batch, save the last. By default batches come as they are decoded, which saves
            a copy.
        batch_bytes: About the most memory that a batch takes, unless it is one row. By default 64 MiB. Once the rows
            are counted, `batch_size` holds whatever the bytes.
        shard: `(i, n)` gives share `i` of `n`. The shares are disjoint and complete, and have the same schema.
        shuffle: Shuffle blocks from all files, and then the rows within a buffer. The order depends only on the data,
            `seed`, `epoch`, `shard` and `shuffle_buffer_bytes`, and later releases keep it.
        seed: The seed of the shuffle, which all shards must share.
        epoch: Each epoch has its own order.
        shuffle_buffer_bytes: How many bytes of rows are mixed at a time, uncompressed. By default 64 MiB.
        balance: With "rows", shards differ by at most one row and have the same `num_batches()`. With "bytes" they are
            about equal in stored bytes, which needs no count. By default "rows" if shuffled, and otherwise "bytes".
        drop_last: Leave out the rows that would make a last, smaller batch.
        start_batch: Give the rest of the epoch from this batch on, without decoding the rows before it. It needs
            `batch_size`, or another option that counts the rows.
    """
    options = given(open_batches, locals())
    of_loader = {name: options.pop(name) for name in _OF_LOADER if name in options}
    progress = {name: options.pop(name) for name in _OF_PROGRESS if name in options}
    return Batches(_native.Loader(_native.Plan(to_native(source), to_json(options)), to_json(of_loader))).replace(**progress)
