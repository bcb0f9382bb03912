"""Puts a matrix of embeddings beside the Parquet file of their ids, and saves a selection for NumPy."""

import tempfile
from pathlib import Path

import polars as pl

import shardframe as sf

with tempfile.TemporaryDirectory() as folder:
    ids = Path(folder, "ids.parquet")
    pl.DataFrame({"id": list("abcdefg"), "active": [True, False] * 3 + [True]}).write_parquet(ids)

    # Row n of the matrix belongs to row n of the table.
    users = sf.scan([ids, Path(__file__).parent / "data/users.npy"], how="horizontal", column_name="embedding")
    active = users.filter("active").select("id", "embedding")
    print(active.collect())
    print(sf.write_npz(active, Path(folder, "active.npz")))
