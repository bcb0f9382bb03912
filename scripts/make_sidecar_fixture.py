"""Writes shards with a sidecar of today's version, which every later release must read.

Run it once for each new version, from the top of the repository: `python scripts/make_sidecar_fixture.py 1`.
"""

import datetime as dt
import sys

import polars as pl

import shardframe as sf

if __name__ == "__main__":
    frame = pl.DataFrame(
        {
            "kind": ["a", None],
            "user": [{"day": dt.date(1970, 1, 2), "score": 0.1}, None],
            "steps": [[[1, 2], []], None],
        },
        schema_overrides={"kind": pl.Enum(["b", "a"]), "steps": pl.List(pl.List(pl.UInt8))},
    )
    sf.write_tfrecord(frame, f"tests/data/sidecar-v{sys.argv[1]}/typed@2", float64="bytes")
