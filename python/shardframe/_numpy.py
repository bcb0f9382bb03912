"""npy and npz files."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from shardframe._credentials import CredentialProvider
from shardframe._data import Data
from shardframe._keywords import documented_by, given
from shardframe._options import (
    FillValue,
    Limits,
    Names,
    SchemaLike,
    Size,
    StorageOptions,
)
from shardframe._reading import read_files, scan_files
from shardframe._sources import Source
from shardframe._tfrecord import scan_tfrecord, write_tfrecord
from shardframe._write import Destination, WriteSummary, write_data


@documented_by(scan_tfrecord)
def scan_npy(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    column_name: str | None = None,
    split_columns: bool | Sequence[str] = False,
    column_per_file: bool = False,
    row_per_file: bool = False,
    dtype: Literal["bfloat16"] | None = None,
    fixed_shape_tensor: bool = False,
    memory_map: bool = False,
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
) -> pl.LazyFrame:
    """Scans npy files lazily as one table, with the first axis as rows.

    A plain array is one column, and a structured one has a column for each field. Object arrays are
    read as data: nothing in them is run.

    Args:
        columns: Only these columns, in this order.
        column_name: The name of a plain array's column. By default "data".
        split_columns: Spread a 2-D array over columns with these names, or `column_0` and so on.
        column_per_file: Set the files side by side, each as a column named by its stem.
        row_per_file: Make each file one row, with a List for its first axis and for any that differs between files.
        dtype: "bfloat16" reads `V2` as Float32.
        fixed_shape_tensor: Give further axes as an `arrow.fixed_shape_tensor`, and not as an Array.
        memory_map: Do not copy numbers that are aligned, in C order and in the machine's byte order.
            Changing a file while frames from it live changes them, and cutting it ends the process.
    """
    return scan_files(source, given(scan_npy, locals()) | {"format": "npy"})


@documented_by(scan_npy)
def scan_npz(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    members: Names | None = None,
    row_per_file: bool = False,
    dtype: Literal["bfloat16"] | None = None,
    fixed_shape_tensor: bool = False,
    memory_map: bool = False,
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
) -> pl.LazyFrame:
    """Scans npz archives lazily as one table, with a column for each member.

    A 0-d member repeats in every row. A SciPy sparse matrix becomes `row`, `col` and `value`. With `memory_map=True`
    the CRCs of stored members are not checked.

    Args:
        members: Only the members with these names or globs. The others are never opened.
    """
    return scan_files(source, given(scan_npz, locals()) | {"format": "npz"})


@documented_by(scan_npy)
def read_npy(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    column_name: str | None = None,
    split_columns: bool | Sequence[str] = False,
    column_per_file: bool = False,
    row_per_file: bool = False,
    dtype: Literal["bfloat16"] | None = None,
    fixed_shape_tensor: bool = False,
    memory_map: bool = False,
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
    """Reads npy files into memory, as `scan_npy` scans them."""
    return read_files(source, given(read_npy, locals()) | {"format": "npy"})


@documented_by(scan_npz)
def read_npz(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    members: Names | None = None,
    row_per_file: bool = False,
    dtype: Literal["bfloat16"] | None = None,
    fixed_shape_tensor: bool = False,
    memory_map: bool = False,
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
    """Reads npz archives into memory, as `scan_npz` scans them."""
    return read_files(source, given(read_npz, locals()) | {"format": "npz"})


@documented_by(write_tfrecord)
def write_npy(
    data: Data,
    path: Destination,
    *,
    append: bool = False,
    stack: bool = False,
    order: Literal["C", "F"] = "C",
    fill_null: FillValue | None = None,
    partition_by: Names | None = None,
    other_partitions: Literal["keep", "delete"] = "keep",
    include_key: bool | None = None,
    max_rows_per_file: int | None = None,
    approximate_bytes_per_file: Size | None = None,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> WriteSummary:
    """Writes one column as a plain array, and several as a structured one. It replaces `path`.

    Args:
        append: Add the rows to the array in `path`, if there is one. A failure leaves the old rows.
        stack: Make columns of one type the second axis of a plain array.
        order: "F" writes Fortran order.
        fill_null: What stands for a null, which is otherwise an error. Null times are always NaT.
    """
    return write_data(data, path, given(write_npy, locals()) | {"to": "npy"})


@documented_by(write_npy)
def write_npz(
    data: Data,
    path: Destination,
    *,
    compressed: bool = False,
    compression_level: int | None = None,
    fill_null: FillValue | None = None,
    partition_by: Names | None = None,
    other_partitions: Literal["keep", "delete"] = "keep",
    include_key: bool | None = None,
    max_rows_per_file: int | None = None,
    approximate_bytes_per_file: Size | None = None,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> WriteSummary:
    """Writes an archive with a member for each column. It replaces `path`.

    Args:
        compressed: Deflate the members.
        compression_level: From 0 to 9. By default 5; NumPy's 6 is slower, and smaller for text.
    """
    return write_data(data, path, given(write_npz, locals()) | {"to": "npz"})
