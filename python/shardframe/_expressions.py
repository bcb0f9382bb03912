"""Expressions over serialized values that already sit in a column."""

from typing import Any

import polars as pl
from polars.plugins import register_plugin_function

from shardframe import _native
from shardframe._keywords import Limits
from shardframe._options import to_json
from shardframe._types import SchemaLike


def parse_example(expr: str | pl.Expr, schema: SchemaLike, *, limits: Limits | None = None) -> pl.Expr:
    """Decodes serialized Examples or SequenceExamples as a Struct. Nulls stay null.

    Args:
        schema: The features to read and their types, as for `scan_tfrecord`.
    """
    if not schema:
        raise ValueError("schema needs at least one feature")
    return call_plugin("parse_example", expr, pl.Struct(dict(schema)), limits=limits)


def parse_tensor(expr: str | pl.Expr, dtype: Any, *, limits: Limits | None = None) -> pl.Expr:
    """Decodes what `tf.io.serialize_tensor` makes. Nulls stay null.

    Args:
        dtype: Has an Array or a List for each axis, as in `pl.List(pl.Array(pl.Float32, 3))`. A lone
            List takes the values of any shape. A value that it cannot hold exactly is an error.
    """
    return call_plugin("parse_tensor", expr, dtype, limits=limits)


def parse_npy(expr: str | pl.Expr, dtype: Any, *, limits: Limits | None = None) -> pl.Expr:
    """Decodes the contents of npy files, as `parse_tensor` does tensors."""
    return call_plugin("parse_npy", expr, dtype, limits=limits)


def to_tensor(expr: str | pl.Expr) -> pl.Expr:
    """Encodes each value as `tf.io.serialize_tensor` does. Nulls stay null.

    A List or an Array is an axis. Lists that differ in length within one value, or that hold a null, are an error.
    """
    return call_plugin("to_tensor", expr, pl.Binary)


def to_npy(expr: str | pl.Expr) -> pl.Expr:
    """Encodes each value as the content of an npy file, as `to_tensor` makes a tensor of it."""
    return call_plugin("to_npy", expr, pl.Binary)


def call_plugin(function: str, expr: str | pl.Expr, result: Any, **options: Any) -> pl.Expr:
    schema = None if function == "parse_protobuf" else {"result": result}
    return register_plugin_function(
        plugin_path=_native.__file__,
        function_name=function,
        args=expr,
        kwargs={"options": to_json({**options, "schema": schema})},
        is_elementwise=True,
        use_abs_path=True,
    )
