"""The two ends of every function that gives a frame."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from shardframe import _native
from shardframe._options import to_json
from shardframe._plugin import lazy_frame
from shardframe._sources import Source, to_native


def scan_files(source: Source, options: Mapping[str, Any]) -> pl.LazyFrame:
    return lazy_frame(_native.Plan(to_native(source), to_json(options)))


def read_files(source: Source, options: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(_native.collect(to_native(source), to_json(options)))
