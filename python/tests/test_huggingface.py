"""Parquet for the Hugging Face Hub, as the datasets library opens it."""

import importlib.util
import io
import json
import os
import subprocess
import sys
import wave
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest
from conftest import run_python
from records import example, write
from test_write_events import png

import shardframe as sf

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("datasets"), reason="datasets is not installed")


def opened(path, expression):
    """Evaluates `expression` on the dataset `d`, in a process that keeps off the network."""
    code = (
        f"import datasets, json, sys; d = datasets.Dataset.from_parquet(sys.argv[1]); print(json.dumps({expression}))"
    )
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    result = run_python(code, path, env=os.environ | offline | {"HF_HOME": str(path.parent / "cache")})
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def sound():
    with wave.open(file := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, 8000, 0, "NONE", ""))
        out.writeframes(b"\x01\x00")
    return file.getvalue()


def test_plain_shards(tmp_path):
    full = example(image=png(3, 2), sound=sound(), masks=[png(1, 1)] * 2, label="dog", blob=b"\xff", text="a")
    write(tmp_path / "a", [example(label="cat"), full])
    labels = {"label": pl.Enum(["dog", "cat"])}
    sf.convert(tmp_path / "a", tmp_path / "a.parquet", huggingface=True, schema_overrides=labels)
    silent = "d.remove_columns('sound')"
    features, size, first = opened(
        tmp_path / "a.parquet", f"[d.features.to_dict(), {silent}[1]['image'].size, {silent}[0]]"
    )
    kinds = {name: feature.get("feature", feature)["_type"] for name, feature in features.items()}
    assert kinds == {
        "image": "Image",
        "masks": "Image",
        "sound": "Audio",
        "label": "ClassLabel",
        "blob": "Value",
        "text": "Value",
    }
    assert (features["label"]["names"], size, first["label"], first["image"]) == (["dog", "cat"], [3, 2], 1, None)


def test_a_tfds_folder(tf, tmp_path):
    subprocess.run(
        [sys.executable, Path(__file__).with_name("tfds_builder.py"), tmp_path], check=True, capture_output=True
    )
    folder = tmp_path / "everything/1.0.0"
    with pytest.warns(sf.ShardframeWarning, match='"samples" has no sample rate'):
        sf.convert(folder, tmp_path / "a.parquet", split="train", huggingface=True)
    features = opened(tmp_path / "a.parquet", "d.features.to_dict()")
    assert [features[name]["_type"] for name in ["image", "audio", "clip"]] == ["Image", "Audio", "Audio"]
    assert (features["label"]["names"], features["meta"]["kind"]["names"]) == (["cat", "dog", "a b"], ["x", "y"])
    assert len(features["number"]["names"]) == 9
    assert '"Image"' in json.dumps(features["steps"]) and '"ClassLabel"' in json.dumps(features["objects"])
    with wave.open(io.BytesIO(pq.read_table(tmp_path / "a.parquet")["clip"][0]["bytes"].as_py())) as clip:
        samples = memoryview(clip.readframes(100)).cast("h").tolist()
        assert (clip.getframerate(), samples) == (8000, sf.read_tfds(folder, split="train")["clip"][0].to_list())
