"""Writes a table as a pickled dict of lists."""

import base64
import pickle
from typing import Literal

import polars as pl

from shardframe import _native
from shardframe._data import Data, as_streams
from shardframe._errors import SchemaError
from shardframe._write import WriteSummary

Encoding = Literal["plain", "cpkl", "base64"]
_PROTOCOL = 4


def write_pickle(data: Data, path: str, encoding: Encoding, options: str) -> WriteSummary:
    if encoding not in ("plain", "cpkl", "base64"):
        raise ValueError(f'encoding is "plain", "cpkl" or "base64", not {encoding!r}')
    frame = pl.concat(pl.DataFrame(stream) for stream in as_streams(data))
    columns = frame.to_dict(as_series=False)
    for name, dtype in frame.schema.items():
        # Python's times end at microseconds.
        has_nanoseconds = "Time" in str(dtype) or "'ns'" in str(dtype)
        if has_nanoseconds and not pl.Series(columns[name], dtype=dtype).equals(frame[name]):
            raise SchemaError(f"column {name!r} has nanoseconds, which Python's times cannot hold")
    content = pickle.dumps(columns, _PROTOCOL)
    content = base64.b64encode(content) if encoding == "base64" else b"CPKL:" * (encoding == "cpkl") + content
    file, size = _native.write_bytes(path, content, options)
    return WriteSummary(files=[file], rows=frame.height, bytes=size)
