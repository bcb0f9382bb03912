"""Reads folders with the real tensorflow-datasets: `tfds_reader.py OUT.pickle FOLDER...`.

It runs as a script, so that nothing of it is loaded beside shardframe. `read` is how tests call it.
"""

import importlib.util
import pickle
import subprocess
import sys
from pathlib import Path

import pytest


def read(*folders):
    """Returns for each folder the classes of its features, and the rows of each split."""
    if not importlib.util.find_spec("tensorflow_datasets"):
        pytest.skip("tensorflow-datasets is not installed")
    out = Path(folders[0]).parent / "read.pickle"
    result = subprocess.run([sys.executable, __file__, out, *folders], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()[-3000:]
    return pickle.loads(out.read_bytes())


def describe(folder):
    # The builder's module has turned off TFDS's search for Google Cloud.
    from tfds_builder import plain, tfds

    builder = tfds.builder_from_directory(folder)
    found = {"features": {name: type(feature).__name__ for name, feature in builder.info.features.items()}}
    for split, info in builder.info.splits.items():
        if builder.info.file_format.value == "array_record":
            rows = list(builder.as_data_source(split))
            found[split] = [
                {name: getattr(it, "tolist", lambda it=it: it)() for name, it in row.items()} for row in rows
            ]
        else:
            skip = tfds.decode.SkipDecoding()
            is_built = "audio" in builder.info.features
            decoders = {"image": skip, "audio": skip, "steps": {"seen": {"image": skip}}} if is_built else None
            in_order = tfds.ReadConfig(interleave_cycle_length=1)
            found[split] = list(map(plain, builder.as_dataset(split, decoders=decoders, read_config=in_order)))
        assert len(found[split]) == info.num_examples
    return found


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps([describe(folder) for folder in sys.argv[2:]]))
