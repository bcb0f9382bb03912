"""Hands shards to DuckDB, pyarrow and pandas. Each export is a fresh, lazy read."""

from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

import shardframe as sf

clicks = sf.open_batches(Path(__file__).parent / "data/clicks@2", columns=["query", "label", "price"])
print(duckdb.sql("select query, avg(label) from clicks group by all order by all"))
print(sum(batch.num_rows for batch in pa.RecordBatchReader.from_stream(clicks)), "rows")
print(pa.table(clicks).to_pandas(types_mapper=pd.ArrowDtype).describe())
