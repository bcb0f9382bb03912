"""Errors and warnings."""

import inspect
import os
import warnings


class ShardframeError(Exception):
    """The base of shardframe's errors. `file`, `record` and `offset` say where, as far as is known."""

    __module__ = "shardframe"

    def __init__(
        self, message: str, file: str | None = None, record: int | None = None, offset: int | None = None
    ) -> None:
        super().__init__(message)
        self.file = file
        self.record = record
        self.offset = offset


class CorruptDataError(ShardframeError):
    """The input is damaged, cut short, or not in the format being read."""

    __module__ = "shardframe"


class SchemaError(ShardframeError):
    """The data does not fit the schema, or no schema fits the data."""

    __module__ = "shardframe"


class UnsupportedError(ShardframeError):
    """The input is valid, but past a limit or of a type that cannot be handled."""

    __module__ = "shardframe"


class ShardframeWarning(UserWarning):
    """Something was skipped or changed, and the work went on."""

    __module__ = "shardframe"


def warn(message: str) -> None:
    """Warns at the first caller outside this package."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ShardframeWarning, stacklevel=level)
