"""Turns what users pass as a source into paths and bytes."""

import io
import os
from collections.abc import Iterable, Mapping
from typing import IO, TypeAlias

OneSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | io.IOBase
Source: TypeAlias = OneSource | Iterable[OneSource]


def to_native(source: Source) -> list[str | bytes]:
    if isinstance(source, Mapping):
        raise TypeError("a dict is no source, since its values would be ignored; give a list of paths")
    is_one = isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "read")
    return [_one(each) for each in (source if isinstance(source, Iterable) and not is_one else [source])]


def is_source(value: object) -> bool:
    """Tells paths from a schema or from rows, in a call that takes all three."""
    each = value if isinstance(value, list | tuple) and value else [value]
    return all(isinstance(one, str | os.PathLike | bytes | bytearray | memoryview | io.IOBase) for one in each)


def _one(source: object) -> str | bytes:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.TextIOBase):
        raise TypeError("the file is open as text; open it with mode 'rb'")
    if not hasattr(source, "read"):
        raise TypeError(f"a source is a path, bytes, a binary file or a list of those, not {type(source).__name__}")
    return _path_of(source) or _read_all(source)


def _read_all(file: object) -> bytes:
    content = file.read()  # type: ignore[attr-defined]
    if not isinstance(content, bytes | bytearray | memoryview):
        raise TypeError(f"the file's read() gave {type(content).__name__}, not bytes")
    return bytes(content)


def _path_of(file: object) -> str | None:
    """The path of a plain file that is open at its start, which need not be read into memory."""
    if not isinstance(file, io.BufferedReader | io.FileIO):
        return None
    try:
        is_same = isinstance(file.name, str) and os.path.samestat(os.fstat(file.fileno()), os.stat(file.name))
        return str(file.name) if is_same and os.path.isfile(file.name) and file.tell() == 0 else None
    except (AttributeError, OSError):
        return None
