"""Reads files into a Ray Dataset."""

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import ray.data
from ray.data.block import BlockMetadata

from shardframe import _native
from shardframe._credentials import Provider, adopt, providers_in
from shardframe._keywords import ReadOptions
from shardframe._options import check_names, to_json
from shardframe._sources import Source, to_native
from shardframe.ray._types import plain_schema

if TYPE_CHECKING:
    from typing_extensions import Unpack


# Ray loses the count of rows that have no columns, unless they have this one, which it hides.
_STUB = pa.field("__bsp_stub", pa.null())


class _DatasetOptions(ReadOptions, total=False):
    num_cpus: float | None
    num_gpus: float | None
    memory: float | None
    compute: Any
    label_selector: dict[str, str] | None
    fallback_strategy: list[dict[str, Any]] | None
    max_calls: int | None
    resources: dict[str, float] | None
    accelerator_type: str | None
    runtime_env: dict[str, Any] | None
    override_num_blocks: int | None
    concurrency: int | None
    ray_remote_args: dict[str, Any] | None


class Datasource(ray.data.Datasource):
    """Files of any format, for `ray.data.read_datasource`, with the options of `shardframe.read`.

    The files are listed and the schema is inferred here, once. Each task reads a run of rows, and tasks share a large
    file if a read can start in its middle.
    """

    __module__ = "shardframe.ray"

    def __init__(self, source: Source, **options: "Unpack[ReadOptions]") -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        check_names("Datasource", options, ReadOptions)
        self._plan = _native.Plan(to_native(source), to_json(options))
        self._schema = plain_schema(pa.table(self._plan.empty()).schema)
        self._projection_map: dict[str, str] | None = None

    def get_name(self) -> str:
        return "Shardframe"

    def supports_projection_pushdown(self) -> bool:
        return True

    def estimate_inmemory_data_size(self) -> int:
        """The stored size of the files."""
        return self._plan.stored_bytes()

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: object = None
    ) -> list[ray.data.ReadTask]:
        names = self._schema.names if self._projection_map is None else list(self._projection_map)
        schema = pa.schema(self._schema.field(name) for name in names)
        return [
            ray.data.ReadTask(
                functools.update_wrapper(
                    functools.partial(_read, plan, providers_in(plan[1]), schema, per_task_row_limit), _read
                ),
                BlockMetadata(num_rows=None, size_bytes=size, input_files=tuple(files), exec_stats=None),
                schema,
            )
            for plan, files, size, _ in self._plan.split(parallelism)
        ]


def _read(
    plan: tuple[int, str], providers: dict[str, Provider], schema: pa.Schema, n_rows: int | None
) -> Iterator[pa.Table]:
    adopt(providers)
    is_empty = True
    for batch in _native.load_plan(*plan).batches(schema.names, n_rows):
        is_empty = False
        table = pa.table(batch)
        yield table.cast(schema) if schema.names else table.append_column(_STUB, pa.nulls(table.num_rows))
    if is_empty:
        yield schema.empty_table()


def read_tfrecord(source: Source, **options: "Unpack[_DatasetOptions]") -> ray.data.Dataset:
    """Reads TFRecord files lazily, with the options of `shardframe.read_tfrecord`.

    The options of `ray.data.read_datasource`, such as `override_num_blocks`, `num_cpus` and `memory`, go to Ray.
    A record that does not fit the sampled schema fails its task; `infer_schema_length=None` rules that out.
    """
    return _dataset("tfrecord", source, options)


def read_npy(source: Source, **options: "Unpack[_DatasetOptions]") -> ray.data.Dataset:
    """As `read_tfrecord`, with the options of `shardframe.read_npy`."""
    return _dataset("npy", source, options)


def read_npz(source: Source, **options: "Unpack[_DatasetOptions]") -> ray.data.Dataset:
    """As `read_tfrecord`, with the options of `shardframe.read_npz`."""
    return _dataset("npz", source, options)


def _dataset(format: str, source: Source, options: Mapping[str, Any]) -> ray.data.Dataset:
    check_names(f"read_{format}", options, _DatasetOptions)
    if "format" in options:
        raise TypeError(f"read_{format}() takes no format; `Datasource` does")
    for_ray = {name: value for name, value in options.items() if name not in ReadOptions.__annotations__}
    ours: dict[str, Any] = {name: value for name, value in options.items() if name not in for_ray} | {"format": format}
    dataset: ray.data.Dataset = ray.data.read_datasource(Datasource(source, **ours), **for_ray)
    return dataset
