"""Makes records with the shapes of public datasets: long names, long text, images and tensors. Values are random."""

import uuid
from collections.abc import Iterator

import numpy as np
from contenders.features import NAMED, WIDE
from messages import Rng, example

CLASSES = [b"person", b"bicycle", b"car", b"traffic light", b"fire hydrant", b"dog", b"baseball glove", b"dining table"]
INSTRUCTIONS = [b"pick up the %s and put it in the drawer" % name for name in [b"apple", b"sponge", b"blue can"]]
LETTERS = "etaoinshrdlcumwfgypbvkjxqz"


def jpeg(rng: Rng, least: int, most: int) -> bytes:
    """Random bytes stand for the coded data of a JPEG, which no codec shrinks either."""
    return b"\xff\xd8\xff\xe0" + rng.bytes(int(rng.integers(least, most)))


def named(rng: Rng, count: int) -> Iterator[bytes]:
    for _ in range(count):
        floats, counts = rng.lognormal(size=len(NAMED)).tolist(), (rng.zipf(1.5, len(NAMED)) % 100_000).tolist()
        lengths, ids = rng.integers(1, 9, len(NAMED)).tolist(), rng.integers(5_000_000, size=(len(NAMED), 8)).tolist()
        row: dict[str, object] = {}
        for number, ((name, kind), chance) in enumerate(zip(NAMED.items(), rng.random(len(NAMED)), strict=True)):
            if chance < 0.05:
                continue
            if kind == "uuid":
                row[name] = str(uuid.UUID(bytes=rng.bytes(16))).encode()
            else:
                row[name] = {"float": floats[number], "count": counts[number], "ids": ids[number][: lengths[number]]}[
                    kind
                ]
        yield example(**row)


def wide(rng: Rng, count: int) -> Iterator[bytes]:
    for _ in range(count):
        yield example(**dict(zip(WIDE, rng.standard_normal(len(WIDE)).tolist(), strict=True)))


def text(rng: Rng, count: int) -> Iterator[bytes]:
    """Words of a vocabulary by Zipf's law, so that gzip shrinks them about as it does prose."""
    weights = 1 / np.arange(3, len(LETTERS) + 3)
    letters = rng.choice(list(LETTERS), (30_000, 10), p=weights / weights.sum())
    words = ["".join(word[: 2 + min(rank // 20, int(rng.integers(9)))]) for rank, word in enumerate(letters)]
    words[40::97] = [word + "é\u2019ü—"[rank % 4] for rank, word in enumerate(words[40::97])]
    ranks = np.cumsum(1 / np.arange(1, len(words) + 1))
    for row in range(count):
        chosen = [words[rank] for rank in np.searchsorted(ranks, rng.random(rng.integers(100, 620)) * ranks[-1])]
        url = f"https://www.{chosen[0]}{chosen[1]}.example/{row}/{'-'.join(chosen[2:7])}"
        yield example(text=" ".join(chosen).encode(), url=url.encode())


def detection(rng: Rng, count: int) -> Iterator[bytes]:
    """The features of TensorFlow's Object Detection API."""
    for row in range(count):
        labels = rng.integers(len(CLASSES), size=rng.integers(15))
        corners = dict(zip(["xmin", "ymin", "xmax", "ymax"], np.sort(rng.random((4, len(labels))), 0), strict=True))
        yield example(
            **{
                "image/encoded": jpeg(rng, 10_000, 60_000),
                "image/filename": b"%012d.jpg" % row,
                "image/format": b"jpeg",
                "image/height": int(rng.integers(200, 641)),
                "image/width": int(rng.integers(200, 641)),
                "image/object/class/label": labels + 1,
                "image/object/class/text": np.array(CLASSES)[labels],
                **{f"image/object/bbox/{name}": values for name, values in corners.items()},
            }
        )


def episodes(rng: Rng, count: int) -> Iterator[bytes]:
    """RLDS stores an episode as one Example, with the values of all steps in one list for each feature."""
    for row in range(count):
        steps = np.arange(rng.integers(30, 121))
        yield example(
            **{
                "episode_metadata/file_path": b"/data/train/episode_%d.npy" % row,
                "steps/action": rng.standard_normal(7 * len(steps)),
                "steps/observation/state": rng.standard_normal(13 * len(steps)),
                "steps/reward": (steps == steps[-1]).astype(float),
                "steps/is_first": (steps == 0).astype(int),
                "steps/is_last": (steps == steps[-1]).astype(int),
                "steps/observation/image": [jpeg(rng, 5_000, 7_000) for _ in steps],
                "steps/language_instruction": [INSTRUCTIONS[row % len(INSTRUCTIONS)]] * len(steps),
            }
        )


def pileups(rng: Rng, count: int) -> Iterator[bytes]:
    """DeepVariant's examples: 100 reads of 221 bases in 7 channels, where most rows are empty and reads agree."""
    for row in range(count):
        image, depth = np.zeros((100, 221, 7), np.uint8), rng.integers(25, 50)
        image[:depth, :, 0] = rng.choice([30, 100, 180, 250], 221)
        image[:depth, :, 1] = rng.choice([70, 158, 234], (depth, 221), p=[0.05, 0.15, 0.8])
        image[:depth, :, 2:] = rng.choice([70, 152, 254], (depth, 1, 5))
        yield example(
            **{
                "image/encoded": image.tobytes(),
                "image/shape": list(image.shape),
                "label": int(rng.integers(3)),
                "locus": b"chr20:%d-%d" % (row * 997, row * 997),
            }
        )
