"""Writes the made-up datasets of the tutorial and the guides to `examples/data`, with the tools that users have.

Run it from the top of the repository: `python scripts/make_samples.py`.
"""

import io
import os
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Otherwise TFDS and TensorFlow look for Google Cloud.
os.environ.update(NO_GCE_CHECK="true", TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from grpc_tools import protoc
from make_fixtures import write
from PIL import Image, ImageDraw

DATA = Path("examples/data")
SHAPES = ["circle", "square", "triangle"]
rng = random.Random(0)


def example(features: dict[str, list[Any]]) -> bytes:
    record = tf.train.Example()
    for name, values in features.items():
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
        getattr(record.features.feature[name], kind).value.extend(values)
    return bytes(record.SerializeToString(deterministic=True))


def write_orders() -> None:
    """Two days as Spark leaves them. The job of the first day stored `amount` as integers, and the second as floats."""
    for day in range(2):
        for part in range(2):
            orders = []
            for number in range(100 * day + 50 * part, 100 * day + 50 * part + 50):
                amount = rng.randrange(8, 400) / 4
                order = {
                    "id": [number],
                    "amount": [amount if day else int(amount)],
                    "city": [rng.choice([b"Accra", b"Lima", b"Oslo"])],
                    "items": rng.sample(range(100), rng.randint(1, 3)),
                }
                orders.append(example(order | ({"gift": [number % 2]} if number % 5 else {})))
            write(DATA / f"orders/day=2026-01-0{day + 1}/part-r-{part:05}.gz", orders, "GZIP")
    (DATA / "orders/_SUCCESS").touch()


def picture(objects: int) -> bytes:
    """An image of shapes and their boxes, under the keys of TensorFlow's Object Detection API."""
    image = Image.new("RGB", (96, 96), "#f1f3f5")
    draw, features = ImageDraw.Draw(image), {}
    for _ in range(objects):
        label, size = rng.randrange(3), rng.choice([24, 36, 48])
        x, y = rng.randrange(0, 97 - size, 12), rng.randrange(0, 97 - size, 12)
        color = rng.choice(["#e03131", "#1971c2", "#2f9e44", "#f08c00"])
        if SHAPES[label] == "triangle":
            draw.polygon([x, y + size, x + size, y + size, x + size // 2, y], color)
        else:
            (draw.ellipse if SHAPES[label] == "circle" else draw.rectangle)([x, y, x + size, y + size], color)
        values = {"xmin": x / 96, "xmax": (x + size) / 96, "ymin": y / 96, "ymax": (y + size) / 96}
        values = {f"bbox/{name}": value for name, value in values.items()}
        for name, value in {**values, "class/label": label + 1, "class/text": SHAPES[label].encode()}.items():
            features.setdefault(f"image/object/{name}", []).append(value)
    encoded = io.BytesIO()
    image.quantize(8).save(encoded, "PNG", optimize=True)
    return example({"image/encoded": [encoded.getvalue()], "image/height": [96], "image/width": [96], **features})


def write_shapes() -> None:
    """A detection export. No image of `valid` has two objects, so alone it would get no lists."""
    label_map = "".join(f'item {{ id: {number} name: "{name}" }}\n' for number, name in enumerate(SHAPES, 1))
    for split, images, most in [("train", 40, 3), ("valid", 8, 1)]:
        write(DATA / f"shapes/{split}/shapes.tfrecord", [picture(rng.randint(1, most)) for _ in range(images)])
        (DATA / f"shapes/{split}/label_map.pbtxt").write_text(label_map)


def write_songs() -> None:
    with tempfile.TemporaryDirectory() as folder:
        protoc.main(["protoc", f"-I{DATA}", f"--python_out={folder}", "song.proto"])
        sys.path.insert(0, folder)
        from song_pb2 import Song

    tunes = [("Air", "MINOR", [60, 63]), ("Jig", "MAJOR", [67, 71, 74]), ("Reel", "MINOR", [62])]
    songs = [
        Song(title=title, mode=mode, notes=[{"pitch": pitch, "start": beat / 2} for beat, pitch in enumerate(pitches)])
        for title, mode, pitches in tunes
    ]
    write(DATA / "songs.tfrecord", [song.SerializeToString() for song in songs])


class Robot(tfds.core.GeneratorBasedBuilder):
    """Episodes in the layout of RLDS."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self) -> tfds.core.DatasetInfo:
        step = {"action": tfds.features.Tensor(shape=(2,), dtype=np.float32), "reward": np.float32, "is_last": np.bool_}
        features = {
            "episode_id": np.int64,
            "task": tfds.features.ClassLabel(names=["lift", "push"]),
            "steps": tfds.features.Dataset(step),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, _: object) -> dict[str, Any]:
        return {"train": self._generate_examples(range(10)), "test": self._generate_examples(range(10, 14))}

    def _generate_examples(self, episodes: range) -> Iterator[tuple[int, dict[str, Any]]]:
        for episode in episodes:
            last = 1 + episode % 3
            steps = [
                {"action": [rng.randint(-4, 4) / 4 for _ in "xy"], "reward": step / 2, "is_last": step == last}
                for step in range(last + 1)
            ]
            yield episode, {"episode_id": episode, "task": episode % 2, "steps": steps}


def write_robot() -> None:
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    with tempfile.TemporaryDirectory() as folder:
        builder = Robot(data_dir=folder)
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        shutil.copytree(builder.data_dir, DATA / "robot/1.0.0", dirs_exist_ok=True)


if __name__ == "__main__":
    write_orders()
    write_shapes()
    write_songs()
    write_robot()
