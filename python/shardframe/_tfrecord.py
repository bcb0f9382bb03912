"""TFRecord files."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from shardframe._credentials import CredentialProvider
from shardframe._data import Data
from shardframe._keywords import documented_by, given
from shardframe._options import (
    DEFAULT_SAMPLE,
    Compression,
    Encodings,
    Enums,
    Float64,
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
)
from shardframe._protobuf import Descriptor, Message
from shardframe._reading import read_files, scan_files
from shardframe._sources import Source
from shardframe._write import Destination, WriteSummary, write_data


def scan_tfrecord(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    record_type: RecordType = "auto",
    message: Message | None = None,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    enums: Enums = "names",
    defaults: bool = False,
    time_unit: TimeUnit = "ns",
    compression: Compression = "auto",
    verify_crc: bool = True,
    on_corrupt: Literal["raise", "skip"] = "raise",
    infer_schema_length: int | None = DEFAULT_SAMPLE,
    schema: SchemaLike | SchemaFile | None = None,
    schema_overrides: SchemaLike | None = None,
    encodings: Encodings | None = None,
    lists: Lists = "auto",
    strings: Literal["auto", "never"] = "auto",
    extra_columns: Literal["raise", "ignore"] = "raise",
    n_rows: int | None = None,
    include_file_paths: str | None = None,
    row_index_name: str | None = None,
    row_index_offset: int = 0,
    hive_partitioning: bool | None = None,
    hive_schema: SchemaLike | None = None,
    split: str | None = None,
    hidden_file_prefix: str | Sequence[str] | None = None,
    allow_missing_shards: bool = False,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> pl.LazyFrame:
    """Scans TFRecord files lazily, with projections, filters and row limits pushed down.

    The files are listed and the schema is inferred now. A later record that does not fit the schema
    raises `SchemaError` when the query runs. A query that selects at most half of the columns passes over new features.

    Args:
        source: A path or URL, a glob, a folder, a shard set such as `train@128`, bytes, a binary file, or a list.
        columns: Only these columns, in this order. With `message`, a dotted path such as "notes.pitch" chooses a
            field within a column, which a query cannot push down.
        record_type: What each record holds. "auto" decodes Examples and SequenceExamples, and gives
            anything else as one Binary column, `record`.
        message: The protobuf message that each record holds: a class, a full name, or the end of one.
            "ExampleListWithContext" is built in.
        descriptor: Where a named message is defined: `.proto` files, or a descriptor set as a path or as bytes.
        include_paths: Folders to look for imports in, before the folders above the importing file.
        enums: "names" makes an Enum of each enum field, and "numbers" an Int32.
        defaults: Give an absent number, string or enum its declared default, and not null.
        time_unit: The unit of Timestamps and Durations. A time that it cannot hold exactly is an error.
        compression: "auto" detects it from the content of each file.
        verify_crc: Check both checksums of every record that is read.
        on_corrupt: "skip" goes on with the next intact record, and warns of what it passed over.
        infer_schema_length: Records to infer the schema from, spread over the shards. None is all. Unless
            it is given, the sample stops early for large records, though not below 1,000 of local plain files.
        schema: Read just these features, as these types; or the path of a saved schema. By default a
            sidecar that `write_tfrecord` left gives the types.
        schema_overrides: Set the types of some features, and infer the rest.
        encodings: The features whose bytes are whole arrays, as in `{"x": "tensor"}`. The sample gives the dtype
            and the shape of "tensor" and "npy". "raw" is a List of UInt8, unless `schema_overrides` has its type.
        lists: "always" makes every feature a List, and not only those with several values. Names or
            globs, as in `["image/object/*"]`, make those Lists.
        strings: "never" keeps bytes Binary, even if they are text.
        extra_columns: "ignore" leaves out features that the sample did not show.
        n_rows: Stop after this many rows.
        include_file_paths: Add a column of this name with the path of each row's file.
        row_index_name: Add a column of this name that counts rows.
        row_index_offset: The first value of that column.
        hive_partitioning: Make columns of folders such as `day=2026-01-31`. By default, if the source
            is one folder.
        hive_schema: The types of those columns.
        split: The split of a folder to read: a folder, a set of shards or a file, by its name. It also takes
            "all", "train+test", "train[:80%]" and "train[100:200]". All splits get one schema.
        hidden_file_prefix: Folders and globs skip names that start so. By default "." and "_".
        allow_missing_shards: Read a set of shards that has gaps.
        storage_options: For `s3://`, `gs://`, `az://`, `hf://` and `https://`, under the names that Polars takes.
        credential_provider: A function that returns credentials and their expiry, as in Polars. "auto" asks boto3,
            google-auth or azure-identity if it is installed, and None does not.
        n_threads: By default `POLARS_MAX_THREADS`, or one for each core.
        limits: Bounds on what the input may ask for.
    """
    return scan_files(source, given(scan_tfrecord, locals()) | {"format": "tfrecord"})


@documented_by(scan_tfrecord)
def read_tfrecord(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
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
) -> pl.DataFrame:
    """Reads TFRecord files into memory.

    If the sample for the schema proves too small, this infers from every record and starts again.
    """
    return read_files(source, given(read_tfrecord, locals()) | {"format": "tfrecord"})


@documented_by(scan_tfrecord)
def write_tfrecord(
    data: Data,
    path: Destination,
    *,
    record_type: RecordType = "auto",
    message: Message | None = None,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    compression: Literal["auto", "none", "gzip", "zlib", "zstd"] | None = "auto",
    compression_level: int | None = None,
    float64: Float64 = "auto",
    feature_lists: Sequence[str] | None = None,
    encodings: Encodings | None = None,
    partition_by: Names | None = None,
    other_partitions: Literal["keep", "delete"] = "keep",
    include_key: bool | None = None,
    max_rows_per_file: int | None = None,
    approximate_bytes_per_file: Size | None = None,
    write_schema: bool | None = None,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> WriteSummary:
    """Writes each row as a record, with a null as a feature that is left out. It replaces `path`.

    Args:
        data: A DataFrame, a Series, a LazyFrame (which is streamed), any Arrow stream, a NumPy array, a dict of
            arrays, or an iterator of those.
        path: One file, a binary file object, or `name@16` for the shards `name-00000-of-00016` and so on.
        record_type: "auto" is raw for a lone Binary column named `record`, SequenceExample if a column
            is a list of lists, and otherwise Example.
        message: Write each row as this protobuf message, with a field for each column. It is named as for
            `scan_tfrecord`, with `descriptor` and `include_paths`. A value that a field cannot hold is an error.
        compression: "auto" goes by an extension such as `.gz`. TensorFlow cannot read zstd.
        compression_level: By default 6 for gzip and zlib, and 3 for zstd.
        float64: Examples have only 32-bit floats. "auto" refuses a value unless its float prints alike, as
            9.99 does. "round" takes the nearest float, "warn" also warns if a value changes, and "raise"
            refuses then. "bytes" writes raw little-endian doubles.
        feature_lists: Make these List columns feature lists too, with a step for each item.
        encodings: Write these columns as one value of bytes each, as in `{"x": "raw"}`: "raw" as
            `ndarray.tobytes()` does, "tensor" as `tf.io.serialize_tensor` does, and "npy" as `numpy.save` does.
        partition_by: Make `path` a folder, with a hive folder such as `day=2026-01-31` for each value of these
            columns. The write replaces the partitions that it has rows for.
        other_partitions: "delete" removes the partitions that the write has no rows for.
        include_key: Whether the files hold the keys too. By default they do not, unless they are tables and other
            tools would get other values from the names of the folders, as for the text "007".
        max_rows_per_file: Make shards of at most this many rows.
        approximate_bytes_per_file: End each shard once it has this size, as in "100MB". TFRecord counts before
            compression.
        write_schema: Leave `_name.schema.json`, from which scans restore the types and the order of the
            columns. By default, for shards, and in hive folders unless the other partitions have none.
    """
    return write_data(data, path, given(write_tfrecord, locals()) | {"to": "tfrecord"})
