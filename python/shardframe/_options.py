"""Brings options to the native module."""

import dataclasses
import json
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

from shardframe import _native
from shardframe._credentials import token_of
from shardframe._errors import SchemaError
from shardframe._keywords import LIST_KEYWORDS, SCHEMA_KEYWORDS, Limits
from shardframe._protobuf import message_options

_OF_MESSAGE = ("message", "descriptor", "include_paths")


def given(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the keywords that differ from their defaults, since a format refuses the options of another."""
    return {
        name: arguments[name]
        for name, default in (function.__kwdefaults__ or {}).items()
        if type(arguments[name]) is not type(default) or arguments[name] != default
    }


def split_off(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Moves those of `names` that are given out of `options`."""
    return {name: options.pop(name) for name in names if name in options}


def check_names(function: str, options: Mapping[str, object], known: Any) -> None:
    """Refuses a keyword that the TypedDict `known` lacks, as Python would."""
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def to_json(options: Mapping[str, Any]) -> str:
    """None stands for the default, save in `infer_schema_length` and `credential_provider`."""
    named = {name: value for name, value in options.items() if value is not None or name == "infer_schema_length"}
    named.pop("credential_provider", None)
    if (provider := options.get("credential_provider", "auto")) != "auto":
        named["storage_options"] = {**named.get("storage_options", {}), "credential_provider": token_of(provider)}
    if isinstance(named.get("schema"), str | os.PathLike):
        named["schema_file"] = os.fsdecode(named.pop("schema"))
    named = {name: value for name, value in named.items() if name not in _OF_MESSAGE}
    named |= message_options(options)
    return json.dumps({name: _plain(name, value) for name, value in named.items()}, default=operator.index)


def store_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the options that say how to reach a store."""
    return {name: options[name] for name in ("storage_options", "credential_provider") if name in options}


def embed_message(options: Mapping[str, Any]) -> dict[str, Any]:
    """Loads the message of `options` now, so that the processes which use the result need none of its files."""
    if all(options.get(name) is None for name in _OF_MESSAGE):
        return dict(options)
    named = message_options(options)
    loaded = _native.embed_descriptor(to_json({**named, **store_options(options)}))
    return {**options, "message": named["message"], "descriptor": json.loads(loaded), "include_paths": None}


def _plain(name: str, value: Any) -> object:
    if name in SCHEMA_KEYWORDS:
        return json.loads(schema_to_json(value))
    if isinstance(value, Limits):
        return {limit: bound for limit, bound in dataclasses.asdict(value).items() if bound is not None}
    if name == "like":
        return [os.fsdecode(path) for path in ([value] if isinstance(value, str | os.PathLike) else _paths(value))]
    if name in LIST_KEYWORDS and isinstance(value, Iterable):
        return [value] if isinstance(value, str) else list(value)
    if name == "lists" and isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    if name == "storage_options":
        if not isinstance(value, Mapping):
            raise TypeError(f"storage_options is a mapping, not {type(value).__name__}")
        return {key: as_text(f"the storage option {key!r}", it) for key, it in value.items() if it is not None}
    if isinstance(value, Mapping):
        return dict(value)
    if name == "fill_null":
        return as_text(name, value)
    return value


def _paths(value: object) -> Iterable[str | os.PathLike[str]]:
    if not isinstance(value, list | tuple) or not value:
        raise TypeError(f"like is the path of a source or of a schema file, or a list, not {type(value).__name__}")
    return value


def check_column_names(columns: Mapping[str, Any]) -> None:
    """Arrow's C interface ends a name at a NUL, and Polars panics on one."""
    for name, dtype in columns.items():
        if "\0" in name:
            raise SchemaError(f"the name {name!r} has a NUL, which Arrow cannot pass on; rename it")
        while isinstance(dtype, pl.List | pl.Array):
            dtype = dtype.inner
        if isinstance(dtype, pl.Struct):
            check_column_names(dtype.to_schema())


def is_schema(value: object) -> bool:
    """Tells types from rows. A dict of arrays is rows."""
    if isinstance(value, Mapping):
        return not any(isinstance(each, list | tuple) or hasattr(each, "__array__") for each in value.values())
    if isinstance(value, list | tuple):
        return all(isinstance(each, tuple) for each in value)
    return hasattr(value, "__arrow_c_schema__") and not hasattr(value, "__arrow_c_stream__")


def schema_to_json(schema: Any) -> str:
    """Takes what Polars takes as a schema, or one of any Arrow library."""
    is_arrow = hasattr(schema, "__arrow_c_schema__") and not isinstance(schema, Mapping)
    if not is_arrow:
        check_column_names(schema := pl.DataFrame(schema=schema).schema)
    return _native.schema_to_json(schema)


def as_text(option: str, value: Any) -> str:
    """The core reads it as whatever type is needed."""
    plain = value.item() if getattr(value, "shape", None) == () and value.dtype == bool else value
    if not isinstance(plain, str | numbers.Real):
        raise TypeError(f"{option} is text, a number or a bool, not {type(value).__name__}")
    return str(plain).lower() if isinstance(plain, bool) else str(plain)
