"""Expressions over serialized values that already sit in a column."""

from collections.abc import Sequence
from typing import Any, Literal

import polars as pl
from polars.plugins import register_plugin_function

from shardframe import _native
from shardframe._options import Enums, Float64, IncludePaths, Limits, SchemaLike, TimeUnit, embed_message, to_json
from shardframe._protobuf import Descriptor, Message


def parse_example(expr: str | pl.Expr, schema: SchemaLike, *, limits: Limits | None = None) -> pl.Expr:
    """Decodes serialized Examples or SequenceExamples as a Struct. Nulls stay null.

    Args:
        schema: The features to read and their types, as for `scan_tfrecord`.
    """
    if not schema:
        raise ValueError("schema needs at least one feature")
    return _call("parse_example", expr, pl.Struct(dict(schema)), limits=limits)


def to_example(
    expr: str | pl.Expr,
    *,
    record_type: Literal["auto", "example", "sequence_example"] = "auto",
    float64: Float64 = "auto",
    feature_lists: Sequence[str] | None = None,
    limits: Limits | None = None,
) -> pl.Expr:
    """Encodes a Struct as serialized Examples, with the options of `write_tfrecord`. Nulls stay null."""
    options = {"record_type": record_type, "float64": float64, "feature_lists": feature_lists, "limits": limits}
    return _call("to_example", expr, pl.Binary, **options)


def parse_protobuf(
    expr: str | pl.Expr,
    message: Message,
    *,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    columns: Sequence[str] | None = None,
    enums: Enums = "names",
    defaults: bool = False,
    time_unit: TimeUnit = "ns",
    strings: Literal["auto", "never"] = "auto",
    extra_columns: Literal["raise", "ignore"] = "raise",
    limits: Limits | None = None,
) -> pl.Expr:
    """Decodes serialized protobuf messages as a Struct, with the options of `scan_tfrecord`. Nulls stay null.

    An Example within the message stays Binary, for `parse_example`, since its type would depend on the data.
    """
    options = {name: value for name, value in locals().items() if name != "expr"}
    return _call("parse_protobuf", expr, None, **embed_message(options))


def to_protobuf(
    expr: str | pl.Expr,
    message: Message,
    *,
    descriptor: Descriptor | None = None,
    include_paths: IncludePaths | None = None,
    limits: Limits | None = None,
) -> pl.Expr:
    """Encodes a Struct as serialized protobuf messages, as `write_tfrecord` does. Nulls stay null."""
    options = {name: value for name, value in locals().items() if name != "expr"}
    return _call("to_protobuf", expr, pl.Binary, **embed_message(options))


def parse_tensor(expr: str | pl.Expr, dtype: Any, *, limits: Limits | None = None) -> pl.Expr:
    """Decodes what `tf.io.serialize_tensor` makes. Nulls stay null.

    Args:
        dtype: Has an Array or a List for each axis, as in `pl.List(pl.Array(pl.Float32, 3))`. A lone
            List takes the values of any shape. A value that it cannot hold exactly is an error.
    """
    return _call("parse_tensor", expr, dtype, limits=limits)


def parse_npy(expr: str | pl.Expr, dtype: Any, *, limits: Limits | None = None) -> pl.Expr:
    """Decodes the contents of npy files, as `parse_tensor` does tensors."""
    return _call("parse_npy", expr, dtype, limits=limits)


def to_tensor(expr: str | pl.Expr) -> pl.Expr:
    """Encodes each value as `tf.io.serialize_tensor` does. Nulls stay null.

    A List or an Array is an axis. Lists that differ in length within one value, or that hold a null, are an error.
    """
    return _call("to_tensor", expr, pl.Binary)


def to_npy(expr: str | pl.Expr) -> pl.Expr:
    """Encodes each value as the content of an npy file, as `to_tensor` makes a tensor of it."""
    return _call("to_npy", expr, pl.Binary)


def _call(function: str, expr: str | pl.Expr, result: Any, **options: Any) -> pl.Expr:
    schema = None if function == "parse_protobuf" else {"result": result}
    return register_plugin_function(
        plugin_path=_native.__file__,
        function_name=function,
        args=expr,
        kwargs={"options": to_json({**options, "schema": schema})},
        is_elementwise=True,
        use_abs_path=True,
    )
