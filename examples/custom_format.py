"""Registers JSON Lines as a format, and converts to and from it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

import shardframe as sf


class JsonLines:
    name = "jsonl"
    extensions = ("jsonl", "ndjson")

    def sniff(self, head: bytes) -> bool:
        return head.startswith(b'{"')

    def read(self, file: BinaryIO) -> pl.DataFrame:
        return pl.read_ndjson(file.read(), infer_schema_length=None)

    def write(self, frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
        for frame in frames:
            file.write(frame.write_ndjson().encode())


sf.register_format(JsonLines())
with tempfile.TemporaryDirectory() as folder:
    sf.convert(Path(__file__).parent / "data/clicks@2", Path(folder, "clicks.jsonl"))
    print(sf.scan(Path(folder, "clicks.jsonl")).head(3).collect())
