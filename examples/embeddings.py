"""Puts a matrix of embeddings beside the Parquet file of their ids, and saves a selection for NumPy."""

import tempfile
from pathlib import Path

import polars as pl

import shardframe as sf

with tempfile.TemporaryDirectory() as folder:
    ids = Path(folder, "ids.parquet")
    pl.DataFrame({"id": list("abcdefg"), "active": [True, False] * 3 + [True]}).write_parquet(ids)

    # Row n of the matrix belongs to row n of the table.
    embeddings = sf.scan_npy(Path(__file__).parent / "data/users.npy", column_name="embedding", row_index_name="row")
    users = pl.scan_parquet(ids, row_index_name="row").join(embeddings, on="row", maintain_order="left")
    active = users.filter("active").select("id", "embedding")
    print(active.collect())
    print(sf.write_npz(active, Path(folder, "active.npz")))
