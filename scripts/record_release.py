"""Records what a release offers and what it stores, for the tests that keep later versions compatible.

Run it once for each release, from the top of the repository and with that release installed:
`python scripts/record_release.py NAME`. It writes `tests/data/releases/NAME/`.
"""

import datetime as dt
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import shardframe as sf

sys.path.insert(0, "python/tests")
import surface


def write_typed(folder: Path) -> None:
    """Shards with a sidecar, their indexes, a schema file and a pickled plan."""
    frame = pl.DataFrame(
        {
            "kind": ["a", None, "b"],
            "day": [dt.date(2024, 2, 29), dt.date(1970, 1, 2), None],
            "score": [0.1, None, -2.5],
            "steps": [[[1, 2], []], None, [[255]]],
        },
        schema_overrides={"kind": pl.Enum(["b", "a"]), "steps": pl.List(pl.List(pl.UInt8))},
    )
    sf.write_tfrecord(frame, folder / "typed@2", float64="bytes")
    sf.index(folder / "typed@2")
    sf.inspect(folder / "typed@2", save_schema=folder / "saved.json")
    shards = [path.read_bytes() for path in sorted(folder.glob("typed-*-of-00002"))]
    batches = sf.open_batches(shards, schema=folder / "saved.json", row_index_name="row")
    (folder / "batches.pickle").write_bytes(pickle.dumps(batches))
    log = next(Path("examples/data/logs/adam").iterdir()).read_bytes()
    (folder / "events.pickle").write_bytes(pickle.dumps(sf.open_batches(log)))


def write_training(folder: Path) -> None:
    """A sidecar with encodings, and pickles of a shuffled epoch, a dataset and a plan that carries a message."""
    sf.write_tfrecord(
        {"x": np.arange(12, dtype="u1").reshape(3, 2, 2)}, folder / "tensors@1", encodings={"x": "tensor"}
    )
    sf.write_tfrecord({"n": range(40)}, folder / "numbers.tfrecord")
    numbers, songs = (folder / "numbers.tfrecord").read_bytes(), Path("examples/data/songs.tfrecord").read_bytes()
    batches = sf.open_batches(numbers, batch_size=4, shuffle=True, seed=5, epoch=2, shard=(1, 2), start_batch=1)
    stored = {
        "batches": batches,
        "order": [batch["n"].to_list() for batch in batches],
        "dataset": sf.open_dataset(numbers),
        "songs": sf.open_batches(songs, message="Song", descriptor="examples/data/song.proto"),
    }
    (folder / "stored.pickle").write_bytes(pickle.dumps(stored))


def write_plans(folder: Path) -> None:
    """Pickled reads of files in each format, with the rows that they give and their own path as a placeholder."""
    numbers, tokens = np.arange(12), [list(range(n % 3 + 2)) for n in range(12)]
    shutil.copytree("examples/data/robot/1.0.0", folder / "tfds")
    shutil.copytree("examples/data/logs", folder / "logs")
    for day in (1, 2):
        sf.write_tfrecord(pl.DataFrame({"n": numbers, "tokens": tokens}), folder / f"hive/day={day}/a.tfrecord.gz")
    sf.write_tfrecord(pl.DataFrame({"n": numbers}), folder / "plain.tfrecord")
    np.save(folder / "n.npy", numbers)
    np.save(folder / "half.npy", numbers / 2)
    np.savez(folder / "table.npz", n=numbers, pair=np.stack([numbers, -numbers], axis=1))
    pl.DataFrame({"n": numbers}).write_parquet(folder / "table.parquet", row_group_size=5)
    for path in folder.rglob("*"):
        os.utime(path, (surface.MODIFIED, surface.MODIFIED))

    at = folder.resolve()
    reads = {name: sf.open_batches(at / name) for name in ["hive", "logs", "n.npy", "table.npz", "table.parquet"]}
    reads["tfds"] = sf.open_batches(at / "tfds", split="train")
    reads["share"] = sf.open_batches(at / "plain.tfrecord", shard=(1, 2), batch_size=4)
    if hasattr(sf, "open_dataset"):
        reads["side by side"] = sf.open_batches([at / "n.npy", at / "half.npy"], column_per_file=True)
        reads["slice of a split"] = sf.open_batches(at / "tfds", split="train[1:]")
        reads["resumed"] = reads["share"].replace(start_batch=1)
        reads["balanced"] = sf.open_batches(at / "hive", shard=(1, 3), balance="rows", batch_size=3)
        reads["shuffled"] = sf.open_batches(at / "table.parquet", shuffle=True, seed=3, batch_size=5)
    stored = {name: (batches, [batch.rows() for batch in batches]) for name, batches in reads.items()}
    # Protocol 0 holds no lengths, so the path can be replaced.
    (folder / "reads.pickle").write_bytes(pickle.dumps(stored, 0).replace(os.fsencode(at), b"$FOLDER"))


def write_killed_job(folder: Path) -> None:
    """A conversion that was killed after some of its outputs, with its own path replaced by a placeholder."""
    sf.write_tfrecord(pl.DataFrame({"n": range(24), "text": "x", "unread": 0.5}), folder / "in@8", write_schema=False)
    (folder / "in").mkdir()
    for shard in folder.glob("in-*"):
        shard.rename(folder / "in" / shard.name)
    journal = folder / "out/.shardframe-resume"
    while not 1 < len(list(journal.glob("[0-9].json"))) < 7:
        shutil.rmtree(folder / "out", ignore_errors=True)
        job = subprocess.Popen([sys.executable, "-m", "shardframe", *surface.KILLED_JOB], cwd=folder)
        while job.poll() is None and not (journal / "2.json").exists():
            time.sleep(0)
        job.send_signal(signal.SIGKILL)
        job.wait()
    described = (journal / "job.json").read_text().replace(str(folder.resolve()), "$FOLDER")
    (journal / "job.json").write_text(described)
    # Git keeps no times, and the journal recognises files by them.
    times = {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in sorted(folder.glob("*/in-*"))}
    (folder / "modified.json").write_text(json.dumps(times, indent=1) + "\n")


if __name__ == "__main__":
    release = Path("tests/data/releases", sys.argv[1])
    os.makedirs(release)
    (release / "python.txt").write_text("\n".join(sorted(surface.python_surface())) + "\n")
    (release / "cli.txt").write_text("\n".join(sorted(surface.cli_surface())) + "\n")
    write_typed(release / "typed")
    write_training(release / "training")
    write_plans(release / "plans")
    write_killed_job(release / "job")
    recorder = ["cargo", "test", "--test", "it", "plan::record", "--", "--ignored"]
    subprocess.run(recorder, env=os.environ | {"SHARDFRAME_RELEASE": str(release)}, check=True)
