"""Builds datasets with the real tensorflow-datasets, and pickles what it reads back from them.

It runs as a script, `tfds_builder.py FOLDER [file-formats]`, so that nothing of it is loaded beside shardframe.
"""

import io
import os
import pickle
import sys
import wave
from pathlib import Path

# Otherwise TFDS and TensorFlow look for Google Cloud.
os.environ.update(NO_GCE_CHECK="true", TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

tfds.core.utils.gcs_utils._is_gcs_disabled = True
F = tfds.features
rng = np.random.default_rng(0)


def ints(*shape):
    return rng.integers(0, 200, shape)


def sound(n):
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((1, 2, 8000, 0, "NONE", ""))
        out.writeframes(ints(n + 1).astype("<i2").tobytes())
    file.seek(0)
    return file


STEP = {
    "action": F.Tensor(shape=(2,), dtype=np.float32),
    "is_last": np.bool_,
    "seen": {"image": F.Image(), "note": F.Text()},
}
# name: (feature, the value of row n)
COLUMNS = {
    "id": (np.int64, lambda n: n),
    "flag": (F.Scalar(np.bool_), lambda n: n % 2 == 0),
    "huge": (np.uint64, lambda n: np.uint64(2**64 - 1 - n)),
    "half": (np.float16, lambda n: np.float16(n / 3)),
    "double": (np.float64, lambda n: n / 3),
    "grid": (F.Tensor(shape=(2, 3), dtype=np.uint8), lambda n: ints(2, 3).astype("u1")),
    "points": (F.Tensor(shape=(None, 2), dtype=np.int16), lambda n: ints(n, 2).astype("i2")),
    "wide": (F.Tensor(shape=(2, None), dtype=np.int32), lambda n: ints(2, n + 1).astype("i4")),
    "exact": (F.Tensor(shape=(2,), dtype=np.float64, encoding="bytes"), lambda n: rng.random(2)),
    "one": (F.Tensor(shape=(), dtype=np.int32, encoding="bytes"), np.int32),
    "zipped": (F.Tensor(shape=(None, 2), dtype=np.int16, encoding="zlib"), lambda n: ints(n + 1, 2).astype("i2")),
    "free": (
        F.Tensor(shape=(None, None), dtype=np.uint8, encoding="zlib"),
        lambda n: ints(n + 1, 4 - n % 4).astype("u1"),
    ),
    "blobs": (F.Tensor(shape=(2,), dtype=np.str_), lambda n: ["a", "é" * n]),
    "text": (F.Text(), lambda n: "é" * n),
    "label": (F.ClassLabel(names=["cat", "dog", "a b"]), lambda n: n % 4 - 1),
    "number": (F.ClassLabel(num_classes=9), lambda n: n),
    "image": (F.Image(shape=(2, 2, 3)), lambda n: ints(2, 2, 3).astype("u1")),
    "audio": (F.Audio(file_format="wav", lazy_decode=True), sound),
    "samples": (F.Audio(), lambda n: ints(n + 1)),
    "clip": (F.Audio(sample_rate=8000), lambda n: ints(n + 1) - 100),
    "box": (F.BBoxFeature(), lambda n: F.BBox(0.0, 0.25, 0.5, 1.0)),
    "pair": (F.Translation(["en", "de"]), lambda n: {"en": "one", "de": "eins"}),
    "meta": (
        {"kind": F.ClassLabel(names=["x", "y"]), "deep": {"n": np.int8}},
        lambda n: {"kind": "y", "deep": {"n": -n}},
    ),
    "words": (F.Sequence(F.Text()), lambda n: ["w"] * n),
    "two": (F.Sequence(np.int32, length=2), lambda n: [n, 1]),
    "objects": (
        F.Sequence({"box": F.BBoxFeature(), "tag": F.ClassLabel(names=["p", "q"])}),
        lambda n: [{"box": F.BBox(0.0, 0.0, 1.0, 1.0), "tag": 1}] * n,
    ),
    "ragged": (F.Sequence(F.Sequence(np.int32)), lambda n: [list(range(m)) for m in range(n)]),
    "deeper": (F.Sequence(F.Sequence(F.Sequence(F.Text()))), lambda n: [[["a"], []], [["b"] * n]]),
    "frames": (
        F.Sequence(F.Tensor(shape=(2,), dtype=np.uint8, encoding="zlib")),
        lambda n: list(ints(n + 1, 2).astype("u1")),
    ),
    "lines": (
        F.Sequence(F.Tensor(shape=(None,), dtype=np.int32, encoding="bytes")),
        lambda n: [ints(n + 1).astype("i4") for _ in range(2)],
    ),
    "steps": (
        F.Dataset(STEP),
        lambda n: [
            {
                "action": rng.random(2, "f4"),
                "is_last": m == n,
                "seen": {"image": ints(1, 1, 3).astype("u1"), "note": "go"},
            }
            for m in range(n + 1)
        ],
    ),
}


class Everything(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = F.FeaturesDict({name: feature for name, (feature, _) in COLUMNS.items()})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples(6), "test": self._generate_examples(2)}

    def _generate_examples(self, rows):
        return ((n, {name: make(n) for name, (_, make) in COLUMNS.items()}) for n in range(rows))


def plain(value):
    if isinstance(value, tf.data.Dataset):
        return [plain(step) for step in value]
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return value.to_list() if isinstance(value, tf.RaggedTensor) else np.asarray(value).tolist()


class Sliced(tfds.core.GeneratorBasedBuilder):
    """Enough rows to slice, with the features that need care in their names or bytes."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "id": np.int64,
            "image/label": F.ClassLabel(names=["cat", "dog"]),
            "meta": {"a/b": F.ClassLabel(names=["x", "y"])},
            "text": F.Text(),
        }
        return tfds.core.DatasetInfo(builder=self, features=F.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples(range(50)), "extra_test": self._generate_examples(range(50, 55))}

    def _generate_examples(self, ids):
        for n in ids:
            yield n, {"id": n, "image/label": n % 2, "meta": {"a/b": 1}, "text": b"\xff" if n == 54 else "a"}


SLICES = [
    *["all", "extra_test+train", "train[:80%]", "train[5%:15%]", "train[-25%:]", "train[:1.5%]", "train[10:-3]"],
    *["train[1_0:]", "train[1shard]", "train[1shard:]", "train[:7] + extra_test[50%:]"],
]


def build_sliced(folder):
    builder = Sliced(data_dir=folder)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=3))
    in_order = tfds.ReadConfig(interleave_cycle_length=1)
    ids = {split: [int(row["id"]) for row in builder.as_dataset(split, read_config=in_order)] for split in SLICES}
    Path(folder, "slices.pickle").write_bytes(pickle.dumps(ids))


def build_file_formats(folder):
    """Builds the same rows in each file format, and pickles the order in which TFDS reads those of ArrayRecord."""
    global rng
    for file_format in ["tfrecord", "parquet", "array_record"]:
        rng = np.random.default_rng(0)
        for dataset in [Everything, Sliced]:
            builder = dataset(data_dir=Path(folder, file_format), file_format=file_format)
            config = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=2)
            builder.download_and_prepare(download_config=config)
    ids = {split: [int(row["id"]) for row in builder.as_data_source(split)] for split in ["train", "train[10:-3]"]}
    Path(folder, "ids.pickle").write_bytes(pickle.dumps(ids))


if __name__ == "__main__" and sys.argv[2:] == ["file-formats"]:
    build_file_formats(sys.argv[1])
elif __name__ == "__main__":
    build_sliced(sys.argv[1])
    builder = Everything(data_dir=sys.argv[1])
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=2))
    skip = tfds.decode.SkipDecoding()
    decoders = {"image": skip, "audio": skip, "steps": {"seen": {"image": skip}}}
    in_order = tfds.ReadConfig(interleave_cycle_length=1)
    stored = tfds.builder_from_directory(builder.data_dir)
    rows = {
        split: list(map(plain, stored.as_dataset(split, decoders=decoders, read_config=in_order)))
        for split in stored.info.splits
    }
    Path(sys.argv[1], "expected.pickle").write_bytes(pickle.dumps(rows))
