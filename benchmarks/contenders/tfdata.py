"""tf.data at its best: a parse spec, a 4 MiB buffer, batches parsed per file under interleave, no autotuning.

Where shardframe builds a table, it keeps its batches, and does not join them.
"""

import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

import tensorflow as tf
from features import GZIP, LARGE, NAMED, PROJECTIONS, WIDE
from harness import Work, main, random_batches, shards

Fixed, Ragged = tf.io.FixedLenFeature, tf.io.RaggedFeature
Sequence = tf.io.FixedLenSequenceFeature
CLICKS = {
    "label": Fixed([], tf.int64),
    **{f"int_{i}": Fixed([], tf.float32, float("nan")) for i in range(13)},
    **{f"cat_{i}": Fixed([], tf.string, "") for i in range(26)},
}
KINDS = {
    "float": Fixed([], tf.float32, float("nan")),
    "count": Fixed([], tf.int64, -1),
    "uuid": Fixed([], tf.string, ""),
    "ids": Ragged(tf.int64),
}
TEXT = {"text": Fixed([], tf.string), "url": Fixed([], tf.string)}
SPECS = {
    "named": {name: KINDS[kind] for name, kind in NAMED.items()},
    "wide": dict.fromkeys(WIDE, Fixed([], tf.float32)),
    "text": TEXT,
    "text_gzip": TEXT,
    "detection": {
        **{f"image/{name}": Fixed([], tf.string) for name in ["encoded", "filename", "format"]},
        **{f"image/{name}": Fixed([], tf.int64) for name in ["height", "width"]},
        **{f"image/object/bbox/{name}": Ragged(tf.float32) for name in ["xmin", "ymin", "xmax", "ymax"]},
        "image/object/class/label": Ragged(tf.int64),
        "image/object/class/text": Ragged(tf.string),
    },
    "episodes": {
        "episode_metadata/file_path": Fixed([], tf.string),
        **{f"steps/{name}": Ragged(tf.float32) for name in ["action", "observation/state", "reward"]},
        **{f"steps/{name}": Ragged(tf.int64) for name in ["is_first", "is_last"]},
        **{f"steps/{name}": Ragged(tf.string) for name in ["observation/image", "language_instruction"]},
    },
    "pileups": {
        "image/encoded": Fixed([], tf.string),
        "image/shape": Fixed([3], tf.int64),
        "label": Fixed([], tf.int64),
        "locus": Fixed([], tf.string),
    },
    "tabular": CLICKS,
    "shuffled": CLICKS,
    "gzip": CLICKS,
    "tokens": {"doc": Fixed([], tf.int64), "input_ids": Ragged(tf.int64), "attention_mask": Ragged(tf.int64)},
    "embeddings": {"id": Fixed([], tf.int64), "embedding": Fixed([768], tf.float32)},
    "images": {"image": Fixed([], tf.string), "label": Fixed([], tf.int64), "name": Fixed([], tf.string)},
    "sequences": {"user": Fixed([], tf.int64)},
}
STEPS = {"item": Sequence([], tf.int64), "state": Sequence([8], tf.float32)}


def pipeline(workload: Path, parse: Callable[[tf.Tensor], object], *, is_kept: bool = True) -> Work:
    files, threads = shards(workload), os.cpu_count()
    codec = "GZIP" if workload.name in GZIP else ""
    batch_size = LARGE.get(workload.name, 1024)

    def read(file: tf.Tensor) -> tf.data.Dataset:
        batches = tf.data.TFRecordDataset(file, codec, buffer_size=4 << 20).batch(batch_size)
        if len(files) == 1:
            batches = batches.prefetch(2)
        return batches.map(lambda records: (tf.size(records), parse(records)))

    options = tf.data.Options()
    options.autotune.enabled = False
    batches = tf.data.Dataset.from_tensor_slices(files).interleave(read, threads, num_parallel_calls=threads)
    batches = batches.with_options(options)
    return lambda: sum(int(rows) for rows, _ in (list(batches) if is_kept else batches))


def parser(workload: Path) -> Callable[[tf.Tensor], object]:
    spec = SPECS[workload.name]
    if workload.name == "sequences":
        return lambda records: tf.io.parse_sequence_example(records, spec, STEPS)
    return lambda records: tf.io.parse_example(records, spec)


def load(workload: Path, out: Path) -> Work:
    return pipeline(workload, parser(workload))


def stream(workload: Path, out: Path) -> Work:
    return pipeline(workload, parser(workload), is_kept=False)


def shuffle(workload: Path, out: Path) -> Work:
    files = shards(workload)
    records = tf.data.Dataset.from_tensor_slices(files).shuffle(len(files))
    # Reading the files in parallel is slower: it hands single records from thread to thread.
    records = records.interleave(lambda file: tf.data.TFRecordDataset(file, buffer_size=4 << 20), len(files))
    options = tf.data.Options()
    options.autotune.enabled = False
    batches = records.shuffle(10_000).batch(256).map(parser(workload), os.cpu_count()).prefetch(4).with_options(options)
    return lambda: sum(len(next(iter(batch.values()))) for batch in batches.as_numpy_iterator())


def places(shard: str) -> Iterator[tuple[int, int, int]]:
    """Gives the descriptor, length and offset of each record's payload."""
    file, at = os.open(shard, os.O_RDONLY), 0
    while header := os.pread(file, 8, at):
        (length,) = struct.unpack("<Q", header)
        yield file, length, at + 12
        at += length + 16


def random(workload: Path, out: Path) -> Work:
    """tf.data has no random access, so this parses positional reads. It checks no checksums."""
    index = [place for shard in shards(workload) for place in places(shard)]
    parse = tf.function(parser(workload)).get_concrete_function(tf.TensorSpec([None], tf.string))

    def take(rows: list[int]) -> int:
        parsed = parse(tf.constant([os.pread(*index[row]) for row in rows]))
        arrays = [column.numpy() for column in parsed.values()]
        return len(arrays[0])

    batches = random_batches(len(index))
    return lambda: sum(map(take, batches))


def raw(workload: Path, out: Path) -> Work:
    return pipeline(workload, lambda records: records)


def project(workload: Path, out: Path) -> Work:
    spec = {name: SPECS[workload.name][name] for name in PROJECTIONS[workload.name]}
    return pipeline(workload, lambda records: tf.io.parse_example(records, spec))


if __name__ == "__main__":
    main({job.__name__: job for job in [load, stream, project, raw, shuffle, random]} | {"torch_epoch": shuffle})
