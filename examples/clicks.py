"""Queries TFRecord shards beside a Parquet file, and converts them: `python examples/clicks.py`."""

import tempfile
from pathlib import Path

import polars as pl

import shardframe as sf

shards = Path(__file__).parent / "data" / "clicks@2"

with tempfile.TemporaryDirectory() as folder:
    users = Path(folder, "users.parquet")
    pl.DataFrame({"user": range(7), "country": ["DE", "FR", "DE", "JP", "FR", "DE", "JP"]}).write_parquet(users)

    clicks = sf.scan_tfrecord(shards).filter(pl.col("label") == 1)
    by_country = clicks.join(pl.scan_parquet(users), on="user").group_by("country").agg(pl.col("price").mean())
    print(by_country.sort("country").collect())

    summary = sf.convert(shards, f"{folder}/clicks/")
    print(f"converted {summary.rows} rows to {len(summary.files)} Parquet files")
    print(pl.scan_parquet(f"{folder}/clicks/").head(3).collect())
