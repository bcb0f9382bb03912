"""The registry of formats."""

import dataclasses
import io
import json
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import polars as pl

from shardframe import _native
from shardframe._credentials import CredentialProvider
from shardframe._data import ArrowStream, as_streams
from shardframe._errors import UnsupportedError
from shardframe._options import to_json
from shardframe._sources import Source, to_native
from shardframe._types import StorageOptions


class FormatHandler(Protocol):
    """A format of your own. It has one or both of these methods too, which may run on any thread:

    `read(file)` takes a binary file, and gives a DataFrame, a LazyFrame, an Arrow stream, or an iterable
    of at least one of those. The first file of a scan is read twice, once for its schema.

    `write(frames, file)` takes an iterator of at least one DataFrame, and writes all to a binary file.
    """

    @property
    def name(self) -> str: ...

    @property
    def extensions(self) -> Sequence[str]: ...

    def sniff(self, head: bytes) -> bool:
        """Whether a file is of this format, from its first 512 bytes. An exception counts as False."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class FormatInfo:
    """A format in the registry. Outputs get the first of its extensions."""

    name: str
    extensions: list[str]


def formats() -> dict[str, FormatInfo]:
    """All formats by name, in the order in which content is tested against them."""
    return {info["name"]: FormatInfo(**info) for info in json.loads(_native.formats())}


def find_format(name: str) -> FormatInfo:
    """The format of this name. The error for an unknown one lists the known ones."""
    return FormatInfo(**json.loads(_native.find_format(name)))


def detect_format(
    source: Source, *, storage_options: StorageOptions | None = None, credential_provider: CredentialProvider = "auto"
) -> FormatInfo:
    """The format that the content of files or bytes shows."""
    options = to_json({"storage_options": storage_options, "credential_provider": credential_provider})
    return FormatInfo(**json.loads(_native.detect_format(to_native(source), options)))


def register_format(handler: FormatHandler) -> None:
    """Adds a format for the rest of the process. It replaces one of its name, unless that is built in."""
    extensions = [handler.extensions] if isinstance(handler.extensions, str) else list(handler.extensions)
    _native.register_format(handler.name, extensions, _Adapter(handler))


class _Adapter:
    """What the native module calls."""

    def __init__(self, handler: FormatHandler) -> None:
        self._handler = handler
        self.sniff = handler.sniff

    def _method(self, name: str, done: str) -> Any:
        if not hasattr(self._handler, name):
            raise UnsupportedError(f"{self._handler.name} files cannot be {done}")
        return getattr(self._handler, name)

    def read(self, file: _native.NativeFile) -> Iterator[ArrowStream]:
        result = self._method("read", "read")(io.BufferedReader(_RawFile(file)))
        is_one = isinstance(result, pl.LazyFrame) or hasattr(result, "__arrow_c_stream__")
        for data in [result] if is_one else result:
            yield from as_streams(data)

    def write(self, empty: _native.Table, batches: Iterator[_native.Table], file: _native.NativeFile) -> None:
        def frames() -> Iterator[pl.DataFrame]:
            yield pl.DataFrame(next(batches, empty))
            yield from map(pl.DataFrame, batches)

        with io.BufferedWriter(_RawFile(file)) as buffered:
            self._method("write", "written")(frames(), buffered)


class _RawFile(io.RawIOBase):
    def __init__(self, file: _native.NativeFile) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def write(self, content: Any) -> int:
        return self._file.write(bytes(content))

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)
