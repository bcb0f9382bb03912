"""The types of the values that options take."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from shardframe._protobuf import Folder

SchemaLike: TypeAlias = Mapping[str, Any]
SchemaFile: TypeAlias = str | os.PathLike[str]
FillValue: TypeAlias = bool | int | float | str
StorageOptions: TypeAlias = Mapping[str, str | bool | int | float | None]
IncludePaths: TypeAlias = Folder | Sequence[Folder]
Paths: TypeAlias = SchemaFile | Sequence[SchemaFile]
Size: TypeAlias = int | str
Names: TypeAlias = str | Sequence[str]
Encodings: TypeAlias = Mapping[str, Literal["raw", "tensor", "npy"]]


class _Default(int):
    """A number that shows in a signature, and can be told from the same number when a caller gives it."""


DEFAULT_SAMPLE = _Default(10_000)
