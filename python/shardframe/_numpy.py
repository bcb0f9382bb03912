"""npy and npz files."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import polars as pl

from shardframe import _native
from shardframe._credentials import CredentialProvider
from shardframe._options import (
    ArrayOptions,
    FillValue,
    Limits,
    NpyOptions,
    NpzOptions,
    ScanOptions,
    StorageOptions,
    check_names,
    to_json,
)
from shardframe._plugin import lazy_frame
from shardframe._sources import Source, to_native
from shardframe._write import Data, Destination, WriteSummary, write_data

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _ScanArrayOptions(ScanOptions, ArrayOptions, total=False):
    pass


class _ReadNpyOptions(ScanOptions, NpyOptions, total=False):
    pass


class _ReadNpzOptions(ScanOptions, NpzOptions, total=False):
    pass


def scan_npy(
    source: Source,
    *,
    column_name: str | None = None,
    split_columns: bool | Sequence[str] = False,
    column_per_file: bool = False,
    **options: "Unpack[_ScanArrayOptions]",
) -> pl.LazyFrame:
    """Scans npy files lazily as one table, with the first axis as rows.

    A plain array is one column, and a structured one has a column for each field. Object arrays are
    read as data: nothing in them is run. The options for sources, added columns, threads and limits
    are those of `scan_tfrecord`.

    Args:
        column_name: The name of a plain array's column. By default "data".
        split_columns: Spread a 2-D array over columns with these names, or `column_0` and so on.
        column_per_file: Set the files side by side, each as a column named by its stem.
        row_per_file: Make each file one row, with a List for its first axis and for any that differs between files.
        dtype: "bfloat16" reads `V2` as Float32.
        fixed_shape_tensor: Give further axes as an `arrow.fixed_shape_tensor`, and not as an Array.
        memory_map: Do not copy numbers that are aligned, in C order and in the machine's byte order.
            Changing a file while frames from it live changes them, and cutting it ends the process.
    """
    check_names("scan_npy", options, _ScanArrayOptions)
    named = {"format": "npy", "column_name": column_name, "split_columns": split_columns}
    named |= {"column_per_file": column_per_file}
    return lazy_frame(_native.Plan(to_native(source), to_json({**options, **named})))


def scan_npz(
    source: Source, *, members: str | Sequence[str] | None = None, **options: "Unpack[_ScanArrayOptions]"
) -> pl.LazyFrame:
    """Scans npz archives lazily as one table, with a column for each member.

    A 0-d member repeats in every row. A SciPy sparse matrix becomes `row`, `col` and `value`. The other
    options are those of `scan_npy`; with `memory_map=True` the CRCs of stored members are not checked.

    Args:
        members: Only the members with these names or globs. The others are never opened.
    """
    check_names("scan_npz", options, _ScanArrayOptions)
    named = {"format": "npz", "members": members}
    return lazy_frame(_native.Plan(to_native(source), to_json({**options, **named})))


def read_npy(
    source: Source, *, columns: Sequence[str] | None = None, **options: "Unpack[_ReadNpyOptions]"
) -> pl.DataFrame:
    """Reads npy files into memory, with the options of `scan_npy`; or only `columns`, in that order."""
    check_names("read_npy", options, _ReadNpyOptions)
    return pl.DataFrame(_native.collect(to_native(source), to_json({**options, "columns": columns, "format": "npy"})))


def read_npz(
    source: Source, *, columns: Sequence[str] | None = None, **options: "Unpack[_ReadNpzOptions]"
) -> pl.DataFrame:
    """Reads npz archives into memory, with the options of `scan_npz`; or only `columns`, in that order."""
    check_names("read_npz", options, _ReadNpzOptions)
    return pl.DataFrame(_native.collect(to_native(source), to_json({**options, "columns": columns, "format": "npz"})))


def write_npy(
    data: Data,
    path: Destination,
    *,
    append: bool = False,
    stack: bool = False,
    order: Literal["C", "F"] = "C",
    fill_null: FillValue | None = None,
    max_rows_per_file: int | None = None,
    approximate_bytes_per_file: int | None = None,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> WriteSummary:
    """Writes one column as a plain array, and several as a structured one. It replaces `path`.

    Args:
        data: A DataFrame, a Series, a LazyFrame (which is streamed) or any Arrow stream.
        append: Add the rows to the array in `path`, if there is one. A failure leaves the old rows.
        stack: Make columns of one type the second axis of a plain array.
        order: "F" writes Fortran order.
        fill_null: What stands for a null, which is otherwise an error. Null times are always NaT.
        max_rows_per_file: Make shards of at most this many rows.
        approximate_bytes_per_file: Make shards of about this many bytes.
    """
    options = {name: value for name, value in locals().items() if name not in ("data", "path")}
    return write_data(data, path, {**options, "to": "npy"})


def write_npz(
    data: Data,
    path: Destination,
    *,
    compressed: bool = False,
    compression_level: int | None = None,
    fill_null: FillValue | None = None,
    max_rows_per_file: int | None = None,
    approximate_bytes_per_file: int | None = None,
    storage_options: StorageOptions | None = None,
    credential_provider: CredentialProvider = "auto",
    n_threads: int | None = None,
    limits: Limits | None = None,
) -> WriteSummary:
    """Writes an archive with a member for each column. It replaces `path`.

    Args:
        data: A DataFrame, a Series, a LazyFrame (which is streamed) or any Arrow stream.
        compressed: Deflate the members.
        compression_level: From 0 to 9. By default 5; NumPy's 6 is slower, and smaller for text.
        fill_null: What stands for a null, which is otherwise an error. Null times are always NaT.
        max_rows_per_file: Make shards of at most this many rows.
        approximate_bytes_per_file: Make shards of about this many bytes.
    """
    options = {name: value for name, value in locals().items() if name not in ("data", "path")}
    return write_data(data, path, {**options, "to": "npz"})
