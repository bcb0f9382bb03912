"""Writes a Ray Dataset as a set of TFRecord shards."""

import os
import re
import uuid
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import ray.data
from ray.data.block import BlockAccessor

from shardframe import _native
from shardframe._credentials import adopt, providers_in
from shardframe._errors import SchemaError, ShardframeWarning, warn
from shardframe._keywords import SinkOptions
from shardframe._options import check_names, embed_message, schema_to_json, to_json
from shardframe._write import Path, WriteSummary, write_data
from shardframe.ray._types import plain_schema

if TYPE_CHECKING:
    from ray.data.datasource.datasink import WriteResult
    from typing_extensions import Unpack


class _Shard(NamedTuple):
    task: int
    path: str
    rows: int
    schema: pa.Schema
    warnings: list[str]


class TFRecordDatasink(ray.data.Datasink[_Shard | None]):
    """A set of shards, for `Dataset.write_datasink`, with the options of `shardframe.write_tfrecord`.

    Each attempt of a task writes a file of its own in a hidden folder. The driver names the files of the
    attempts that counted, and removes the rest. `summary` then tells what was written.
    """

    __module__ = "shardframe.ray"

    def __init__(self, path: Path, **options: "Unpack[SinkOptions]") -> None:
        check_names("TFRecordDatasink", options, SinkOptions)
        self.summary: WriteSummary | None = None
        self._options: Mapping[str, Any] = {**embed_message(options), "to": "tfrecord"}
        self._dest = os.fsdecode(path)
        # Any size makes the destination a set. The tasks decide the real one.
        size = {} if re.search(r"@\d+(\.[^/]*)?$", self._dest) else {"max_rows_per_file": 1}
        self._set_options = to_json({**self._options, **size, "overwrite": True})
        self._providers = providers_in(self._set_options)
        folder, self._name, self._count = _native.locate_shards(self._dest, self._set_options)
        self._folder = os.path.join(folder, f".shardframe-{uuid.uuid4().hex}")

    def write(self, blocks: Iterable[Any], ctx: Any) -> _Shard | None:
        adopt(self._providers)
        tables = [_storage(BlockAccessor.for_block(block).to_arrow()) for block in blocks]
        tables = [table for table in tables if table.num_columns]
        if not tables:
            return None
        _agree(table.schema for table in tables)
        return self._stage(ctx.task_idx, pa.concat_tables(tables, promote_options="default"))

    def _stage(self, task: int, table: pa.Table) -> _Shard:
        # The shard's name is kept in it, as its extension may choose the compression.
        path = os.path.join(self._folder, f"{uuid.uuid4().hex}{self._name}")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ShardframeWarning)
            rows = write_data(table, path, {**self._options, "write_schema": False, "n_threads": 1}).rows
        ours = [str(each.message) for each in caught if each.category is ShardframeWarning]
        return _Shard(task, path, rows, table.schema, ours)

    def on_write_complete(self, write_result: "WriteResult[_Shard | None]") -> None:
        shards = sorted(filter(None, write_result.write_returns), key=lambda shard: shard.task)
        if not shards:
            raise SchemaError("the dataset has no columns to write")
        schema = _agree(shard.schema for shard in shards)
        shards = [shard for shard in shards if shard.rows]
        if self._count is not None and len(shards) > self._count:
            raise ValueError(f"{len(shards)} tasks cannot write {self._count} shards; repartition the dataset first")
        shards += [self._stage(0, schema.empty_table()) for _ in range((self._count or 1) - len(shards))]
        files = [(shard.path, shard.rows) for shard in shards]
        self.summary = WriteSummary(
            **_native.publish_shards(self._dest, files, schema_to_json(schema), self._set_options)
        )
        _native.sweep(self._dest, self._folder, self._set_options)
        for message in sorted({message for shard in shards for message in shard.warnings}):
            warn(message)

    def on_write_failed(self, error: Exception) -> None:
        _native.sweep(self._dest, self._folder, self._set_options)


def _storage(table: pa.Table) -> pa.Table:
    """With Ray's tensors as the lists that hold them."""
    for position, field in enumerate(table.schema):
        name = getattr(field.type, "extension_name", "")
        if name in ("ray.data.arrow_tensor", "ray.data.arrow_tensor_v2"):
            chunks = [chunk.storage for chunk in table.column(position).chunks]
            table = table.set_column(position, field.name, pa.chunked_array(chunks, field.type.storage_type))
        elif name.startswith("ray."):
            raise SchemaError(f"column {field.name!r} is a {name}, which cannot be written; make it a list")
    return table.cast(plain_schema(table.schema))


def _agree(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Only nulls take the type of other blocks, since any other promotion could change a value."""
    first, *others = schemas
    for other in others:
        if set(other.names) != set(first.names):
            raise SchemaError(f"the blocks of the dataset differ in their columns: {first.names} and {other.names}")
    try:
        return pa.unify_schemas([first, *others])
    except pa.ArrowException as error:
        raise SchemaError(f"the blocks of the dataset differ in their types: {error}") from None


def write_tfrecord(dataset: ray.data.Dataset, path: Path, **options: "Unpack[SinkOptions]") -> WriteSummary:
    """Writes a shard for each task, with the options of `shardframe.write_tfrecord`. It replaces the set.

    Args:
        path: A folder, or the name of the set. `name@16` repartitions the dataset first.
    """
    sink = TFRecordDatasink(path, **options)
    (dataset if sink._count is None else dataset.repartition(sink._count)).write_datasink(sink)
    assert sink.summary is not None
    return sink.summary
