"""Plots the loss of every run in a TensorBoard logdir: `loss_curves.py [LOGDIR [OUT.png]]`."""

import sys
import tempfile
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

import shardframe as sf

logdir = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent / "data/logs"
out = sys.argv[2] if len(sys.argv) > 2 else Path(tempfile.mkdtemp(), "loss.png")

losses = sf.scan_events(logdir).filter(pl.col("tag").str.contains("loss")).collect()
figure = Figure()
axes = figure.subplots(subplot_kw={"xlabel": "step", "ylabel": "loss"})
for (run, tag), curve in losses.group_by("run", "tag", maintain_order=True):
    axes.plot(curve["step"].to_list(), curve["value"].to_list(), label=f"{run}: {tag}")
axes.legend()
figure.savefig(out)
print(f"wrote {out}")
