"""The public functions that take options. `make options` turns this into `python/shardframe/_functions.py`.

`@keywords` names groups of `src/fronts/options/python.rs`. `group.name` takes one option of a group, and `-name` leaves
one out. They become keyword-only arguments, and `options` holds those keywords that differ from their defaults.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, SupportsIndex

import polars as pl

from shardframe import _native
from shardframe._batches import Batches
from shardframe._data import Data, as_streams
from shardframe._dataset import Dataset, rows_from_zero
from shardframe._engine import ray_tasks
from shardframe._expressions import call_plugin
from shardframe._filter import to_filter
from shardframe._inspect import Fault, Report, Verification, parse_report
from shardframe._keywords import LOADER_KEYWORDS, OUTPUT_KEYWORDS, PROGRESS_KEYWORDS
from shardframe._options import embed_message, is_schema, schema_to_json, split_off, store_options, to_json
from shardframe._padding import Fillers, Lengths, padding_to_json
from shardframe._pickle import Encoding, write_pickle
from shardframe._plugin import lazy_frame
from shardframe._protobuf import Message
from shardframe._sources import Source, is_source, to_native
from shardframe._spec import FeatureSpec, parse_specs
from shardframe._types import SchemaFile, SchemaLike
from shardframe._write import Destination, WriteSummary, write_data, write_splits, write_to


def keywords(groups: str) -> Callable[[Any], Any]:
    return lambda function: function


# These describe the positional arguments that many functions have.
ARGUMENTS = {
    "source": "A path or URL, a glob, a folder, a shard set such as `train@128`, bytes, a binary file, or a list.",
    "folder": "The folder with `dataset_info.json`, or some of its shards.",
    "logdir": "A folder of runs, or some event files. Other files in the folder are ignored.",
    "data": "A DataFrame, a Series, a LazyFrame (which is streamed), any Arrow stream, a NumPy array, a dict of "
    "arrays, or an iterator of those.",
    "path": "One file, a binary file object, or `name@16` for the shards `name-00000-of-00016` and so on.",
}


def _scan(source: Source, options: dict[str, Any], **fixed: str) -> pl.LazyFrame:
    return lazy_frame(_native.Plan(to_native(source), to_json(options | fixed)))


def _read(source: Source, options: dict[str, Any], **fixed: str) -> pl.DataFrame:
    return pl.DataFrame(_native.collect(to_native(source), to_json(options | fixed)))


@keywords("rows read source run")
def scan(source: Source, **options: Any) -> pl.LazyFrame:
    """Scans files of any format lazily. An option of another format than theirs is an error."""
    return _scan(source, options)


@keywords("rows read source run")
def read(source: Source, **options: Any) -> pl.DataFrame:
    """Reads files of any format into memory. An option of another format than theirs is an error."""
    return _read(source, options)


@keywords("rows read_tfrecord source run -format")
def scan_tfrecord(source: Source, **options: Any) -> pl.LazyFrame:
    """Scans TFRecord files lazily, with projections, filters and row limits pushed down.

    The files are listed and the schema is inferred now. A later record that does not fit the schema
    raises `SchemaError` when the query runs. A query that selects at most half of the columns passes over new features.
    """
    return _scan(source, options, format="tfrecord")


@keywords("rows read_tfrecord source run -format")
def read_tfrecord(source: Source, **options: Any) -> pl.DataFrame:
    """Reads TFRecord files into memory.

    If the sample for the schema proves too small, this infers from every record and starts again.
    """
    return _read(source, options, format="tfrecord")


@keywords("rows read_tfrecord source run -format -compression -memory_map")
def scan_array_record(source: Source, **options: Any) -> pl.LazyFrame:
    """Scans ArrayRecord or plain Riegeli files lazily, with projections, filters and row limits pushed down."""
    return _scan(source, options, format="array_record")


@keywords("rows read_tfrecord source run -format -compression -memory_map")
def read_array_record(source: Source, **options: Any) -> pl.DataFrame:
    """Reads ArrayRecord or plain Riegeli files into memory.

    If the sample for the schema proves too small, this infers from every record and starts again.
    """
    return _read(source, options, format="array_record")


@keywords("rows read_npy source run -format")
def scan_npy(source: Source, **options: Any) -> pl.LazyFrame:
    """Scans npy files lazily as one table, with the first axis as rows.

    A plain array is one column, and a structured one has a column for each field. Object arrays are
    read as data: nothing in them is run.
    """
    return _scan(source, options, format="npy")


@keywords("rows read_npy source run -format")
def read_npy(source: Source, **options: Any) -> pl.DataFrame:
    """Reads npy files into memory, as `scan_npy` scans them."""
    return _read(source, options, format="npy")


@keywords("rows read_npz source run -format")
def scan_npz(source: Source, **options: Any) -> pl.LazyFrame:
    """Scans npz archives lazily as one table, with a column for each member.

    A 0-d member repeats in every row. A SciPy sparse matrix becomes `row`, `col` and `value`. With `memory_map=True`
    the CRCs of stored members are not checked.
    """
    return _scan(source, options, format="npz")


@keywords("rows read_npz source run -format")
def read_npz(source: Source, **options: Any) -> pl.DataFrame:
    """Reads npz archives into memory, as `scan_npz` scans them."""
    return _read(source, options, format="npz")


@keywords(
    "rows read.verify_crc read.on_corrupt read.infer_schema_length read.strings read.memory_map source run -format -how"
)
def scan_tfds(folder: str | os.PathLike[str], **options: Any) -> pl.LazyFrame:
    """Scans one split of a TensorFlow Datasets folder lazily, with the types of its `features.json`.

    Shards and their rows are checked against `dataset_info.json`. A slice of a split is rounded as TFDS rounds it.
    """
    return _scan(folder, options, format="tfds")


@keywords(
    "rows read.verify_crc read.on_corrupt read.infer_schema_length read.strings read.memory_map source run -format -how"
)
def read_tfds(folder: str | os.PathLike[str], **options: Any) -> pl.DataFrame:
    """Reads one split of a TensorFlow Datasets folder into memory, as `scan_tfds` scans it."""
    return _read(folder, options, format="tfds")


@keywords("read_events rows source run -format -how")
def scan_events(logdir: Source, **options: Any) -> pl.LazyFrame:
    """Scans TensorBoard's event files lazily, with every point kept and in file order.

    The columns are `run`, `step`, `wall_time` and `tag`, and then those of the kind: for scalars, `value`.
    """
    return _scan(logdir, options, format="events")


@keywords("read_events rows source run -format -how")
def read_events(logdir: Source, **options: Any) -> pl.DataFrame:
    """Reads TensorBoard's event files into memory, as `scan_events` scans them."""
    return _read(logdir, options, format="events")


@keywords("batches loader progress rows read source run")
def open_batches(source: Source, *, rows: Iterable[SupportsIndex] | None = None, **options: Any) -> Batches:
    """Opens files as a stream of batches, in bounded memory.

    Iterate over the result for `pl.DataFrame`s, over its `numpy()` for arrays or its `torch()` for tensors, or pass it
    to pyarrow, DuckDB or pandas. A `batch_size` is exact, whatever the bytes. The rows are counted first to shuffle
    them, to share them equally, or to start within an epoch.

    Args:
        rows: Read only the rows with these numbers, counted from zero over all files, as a query's row index counts
            them. Without `shuffle` they come in this order.
    """
    options.pop("rows", None)
    numbers = None if rows is None else rows_from_zero(rows)
    of_loader, progress = split_off(options, LOADER_KEYWORDS), split_off(options, PROGRESS_KEYWORDS)
    loader = _native.Loader(_native.Plan(to_native(source), to_json(options)), to_json(of_loader), numbers)
    return Batches(loader).replace(**progress)


@keywords("rows read source run -on_corrupt -compression -memory_map -kind")
def open_dataset(
    source: Source,
    *,
    rows: Iterable[SupportsIndex] | None = None,
    pad_value: Fillers | None = 0,
    fill_null: Fillers | None = None,
    pad_to: Lengths | None = None,
    truncate: bool = False,
    **options: Any,
) -> Dataset:
    """Opens plain TFRecord, ArrayRecord, npy, stored npz or plain IPC files for reading any rows by their numbers.

    It plans once, and keeps about 8 bytes for each record. It needs NumPy.

    Args:
        rows: Keep only the rows with these numbers, in this order. They count from zero over all files, as a query's
            row index does.
        pad_value: What pads the lists of several rows: one value, or a dict by column.
        fill_null: What stands for a null, in the same forms. Without it a null among several rows is an error.
        pad_to: The length of all lists, or a dict by column. Single rows are padded to it too.
        truncate: Cut lists that are longer than `pad_to`. Without it they are an error.
    """
    split_off(options, ["rows", "pad_value", "fill_null", "pad_to", "truncate"])
    padding, numbers = (
        padding_to_json(pad_value, fill_null, pad_to, truncate),
        None if rows is None else rows_from_zero(rows),
    )
    return Dataset(_native.Dataset(_native.Plan(to_native(source), to_json(options)), padding, numbers))


@keywords("rows read source run")
def take(source: Source, rows: Iterable[SupportsIndex], **options: Any) -> pl.DataFrame:
    """Reads the rows with these numbers, counted from zero over all files, in this order.

    It plans on every call, so use `open_dataset` to take rows often. A compressed file is counted and then read from
    its start. It refuses `n_rows` and `on_corrupt="skip"`.
    """
    return pl.DataFrame(_native.take(to_native(source), rows_from_zero(rows), to_json(options)))


@keywords("source run -format -how")
def index(source: Source, **options: Any) -> WriteSummary:
    """Writes `<shard>.idx` beside each plain TFRecord file, in the form that DALI reads."""
    return WriteSummary(**_native.index(to_native(source), to_json(options)))


@keywords("rows.columns rows.n_rows read source run")
def inspect(source: Source, *, count: bool = False, save_schema: SchemaFile | None = None, **options: Any) -> Report:
    """Describes files and their columns, from every record of a TFRecord file or the headers of arrays.

    Args:
        columns: Describe only these columns.
        n_rows: Stop after about this many records.
        count: Only count the records. That reads a header, a footer or an index, or else just their lengths.
        save_schema: Save the schema of TFRecord files here. A read takes the path as its `schema`.
    """
    if count and "n_rows" in options:
        raise ValueError("`count` counts all records; remove `n_rows`")
    split_off(options, ["count", "save_schema"])
    scan = to_native(source), to_json(options)
    return parse_report(_native.inspect(*scan, count, save_schema), scan)


@keywords("rows.hive_partitioning read source run")
def verify(source: Source, *, against: Source | None = None, **options: Any) -> Verification:
    """Reads every file to its end, and lists all damage and missing shards.

    It takes the options of a read, and checks every record whatever `verify_crc` and `on_corrupt` say.

    Args:
        against: Compare each row with that of this dataset, of any format, by what TensorFlow would parse. Each of the
            two takes the options that its format has.
    """
    split_off(options, ["against"])
    other = None if against is None else to_native(against)
    result = json.loads(_native.verify(to_native(source), to_json(options), other))
    return Verification(**result | {"faults": [Fault(**fault) for fault in result["faults"]]})


@keywords("write sink run -kind -to -overwrite -shuffle -seed")
def write(
    data: Data, path: Destination, *, format: str | None = None, encoding: Encoding = "plain", **options: Any
) -> WriteSummary:
    """Writes any format. It replaces `path`. An option of another format is an error.

    Args:
        format: By default the extension names it. Without one, new partitions get the format of the folder or
            Parquet, and a shard set is TFRecord.
        encoding: For a pickle: "plain", "cpkl" (behind Ray's prefix) or "base64".
    """
    store = to_json(store_options(options))
    name = path if isinstance(path, str | bytes | os.PathLike) else getattr(path, "name", None)
    to = options.pop("format", None)
    if to is None and not isinstance(name, str | bytes | os.PathLike):
        raise ValueError("a file object without a name needs `format`")
    found = to if to or options.get("partition_by") else _native.output_format(os.fsdecode(name or ""), store)
    if found != "pickle":
        # A file object is written through a file whose name tells no format.
        return write_data(data, path, {**options, "to": to if name is path else found})
    for name in options.keys() - {"encoding", "storage_options", "credential_provider", "n_threads", "limits"}:
        raise ValueError(f"an option does not apply to writing a pickle; remove `{name}`")
    return write_to(path, options, lambda path: write_pickle(data, path, encoding, store))


@keywords("write_tfrecord sink run -to -overwrite -shuffle -seed -append")
def write_tfrecord(data: Data, path: Destination, **options: Any) -> WriteSummary:
    """Writes each row as a record, with a null as a feature that is left out. It replaces `path`."""
    return write_data(data, path, options | {"to": "tfrecord"})


@keywords("write_array_record sink run -to -overwrite -shuffle -seed -append")
def write_array_record(data: Data, path: Destination, *, group_size: int = 1, **options: Any) -> WriteSummary:
    """Writes each row as a record, as `write_tfrecord` does. It replaces `path`.

    Args:
        path: One file, a binary file object, or `name.array_record@16` for the shards
            `name.array_record-00000-of-00016` and so on.
    """
    return write_data(data, path, options | {"to": "array_record"})


@keywords("write_tfds sink.like sink.max_rows_per_file sink.approximate_bytes_per_file run")
def write_tfds(data: Data | Mapping[str, Data], folder: str | os.PathLike[str], **options: Any) -> WriteSummary:
    """Writes a folder that `tfds.builder_from_directory` opens. It replaces the splits that it has, and keeps others.

    Without `like`, an Enum is a ClassLabel, JPEG and PNG bytes are an Image, and a List of Structs named `steps` is a
    Dataset. Shards have about 256 MiB unless a size is given.

    Args:
        data: The rows of the split `train`, or a dict of splits that have the same columns.
        folder: A path such as `data/name/1.0.0`, which gives the dataset its name and version.
    """
    return write_splits(data, folder, options)


@keywords("write_npy sink run -to -overwrite -shuffle -seed -like")
def write_npy(data: Data, path: Destination, **options: Any) -> WriteSummary:
    """Writes one column as a plain array, and several as a structured one. It replaces `path`."""
    return write_data(data, path, options | {"to": "npy"})


@keywords("write_npz sink run -to -overwrite -shuffle -seed -append -like")
def write_npz(data: Data, path: Destination, **options: Any) -> WriteSummary:
    """Writes an archive with a member for each column. It replaces `path`."""
    return write_data(data, path, options | {"to": "npz"})


@keywords("write_events run")
def write_events(data: Data, logdir: str | os.PathLike[str], **options: Any) -> WriteSummary:
    """Writes rows for TensorBoard, with the columns that `scan_events` gives.

    Only `step`, `tag` and the values are needed. Each `run` gets a folder, and each call adds a file to it.
    Without `wall_time`, it is now.

    Args:
        logdir: The folder of the runs.
    """
    return write_data(data, os.fspath(logdir), options | {"to": "events"})


@keywords("output rows input source run")
def convert(
    source: Source,
    dest: str | os.PathLike[str],
    *,
    filter: pl.Expr | None = None,
    resume: bool = False,
    engine: Literal["local", "ray"] = "local",
    **options: Any,
) -> WriteSummary:
    """Converts files in bounded memory, with the options of one format's reader and another's writer.

    If the sample for the schema proves too small, this infers from every record and starts again. Between
    TFRecord and ArrayRecord files, records are copied untouched unless columns or types are asked for. Without
    `resume` or Ray, no output appears before all are complete.

    Args:
        dest: One file, a shard set such as `train@16`, or a folder (one that exists, or a string
            ending in "/") for one file per input.
        filter: Keep only the rows for which this is true. It must judge each row on its own. Records that pass are
            copied byte for byte.
        resume: Keep each finished output of a folder, so that the same call goes on where it stopped.
        engine: "ray" makes a task of each input, for a folder that all nodes can reach.
        encodings: As for `read_tfrecord` if the source holds records, and otherwise as for `write_tfrecord`. Between
            records, a feature is written as it was read.
    """
    if engine not in ("local", "ray"):
        raise ValueError(f'engine is "local" or "ray", not {engine!r}')
    split_off(options, ["filter", "resume", "engine"])
    writing = {name.removeprefix("output_"): value for name, value in split_off(options, OUTPUT_KEYWORDS).items()}
    reading = {name.removeprefix("input_"): value for name, value in options.items()}
    cluster, test = ray_tasks if engine == "ray" else None, None if filter is None else to_filter(filter)
    sides = to_json(reading), to_json(writing)
    return WriteSummary(**_native.convert(to_native(source), os.fsdecode(dest), *sides, test, (resume, cluster)))


@keywords("write.record_type write.float64 write.feature_lists write.encodings source run")
def feature_spec(schema: SchemaLike | Source | Data, **options: Any) -> dict[str, FeatureSpec]:
    """The features that TensorFlow must ask for, by name.

    Args:
        schema: Files of records, which are read to the end, give the features that they hold. A schema, a schema file,
            a frame or a table's files give those that `write_tfrecord` makes with these options. Only rows show nulls.
    """
    writing = to_json(split_off(options, ["record_type", "float64", "feature_lists", "encodings"]))
    rows: Any = schema
    if is_source(schema):
        return parse_specs(_native.feature_spec_of_files(to_native(rows), to_json(options), writing))
    if is_schema(schema):
        return parse_specs(_native.feature_spec(schema_to_json(schema), writing))
    with contextlib.closing(as_streams(rows)) as streams:
        return parse_specs(_native.feature_spec_of_rows(next(streams), streams, writing))


@keywords("write.record_type write.float64 write.feature_lists run.limits")
def to_example(
    expr: str | pl.Expr, *, record_type: Literal["auto", "example", "sequence_example"] = "auto", **options: Any
) -> pl.Expr:
    """Encodes a Struct as serialized Examples, with the options of `write_tfrecord`. Nulls stay null."""
    return call_plugin("to_example", expr, pl.Binary, **options)


@keywords(
    "read.descriptor read.include_paths rows.columns read.enums read.defaults read.time_unit read.strings "
    "read.extra_columns run.limits"
)
def parse_protobuf(expr: str | pl.Expr, message: Message, **options: Any) -> pl.Expr:
    """Decodes serialized protobuf messages as a Struct, with the options of `scan_tfrecord`. Nulls stay null.

    An Example within the message stays Binary, for `parse_example`, since its type would depend on the data.
    """
    return call_plugin("parse_protobuf", expr, None, **embed_message(options | {"message": message}))


@keywords("write.descriptor write.include_paths run.limits")
def to_protobuf(expr: str | pl.Expr, message: Message, **options: Any) -> pl.Expr:
    """Encodes a Struct as serialized protobuf messages, as `write_tfrecord` does. Nulls stay null."""
    return call_plugin("to_protobuf", expr, pl.Binary, **embed_message(options | {"message": message}))
