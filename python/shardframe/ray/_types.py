"""The Arrow types that Ray works with."""

from collections.abc import Iterable

import pyarrow as pa


def plain_schema(fields: Iterable[pa.Field]) -> pa.Schema:
    """Without view types, which many of the kernels behind Ray's sorts and filters lack."""
    return pa.schema(map(_plain_field, fields))


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain(field.type))


def _plain(dtype: pa.DataType) -> pa.DataType:
    if dtype in (pa.string_view(), pa.string()):
        return pa.large_string()
    if dtype in (pa.binary_view(), pa.binary()):
        return pa.large_binary()
    if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
        return pa.large_list(_plain_field(dtype.value_field))
    if pa.types.is_fixed_size_list(dtype):
        return pa.list_(_plain_field(dtype.value_field), dtype.list_size)
    if pa.types.is_struct(dtype):
        return pa.struct(map(_plain_field, dtype))
    if pa.types.is_dictionary(dtype):
        return pa.dictionary(dtype.index_type, _plain(dtype.value_type), dtype.ordered)
    return dtype
