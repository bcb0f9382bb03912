"""The types of the values that options take."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, cast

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


class _DefaultNumber(int):
    """A number that shows in a signature, and can be told from the same number when a caller gives it."""


class _DefaultText(str):
    """The same for text."""


DEFAULT_SAMPLE = _DefaultNumber(10_000)
DEFAULT_EXTRA_COLUMNS = cast(Literal["raise"], _DefaultText("raise"))
