"""tf.data at its best: a parse spec, a 4 MiB buffer, batches parsed per file under interleave, no autotuning.

It only streams its batches and keeps none, which is less work than building a table. In `first` it keeps them,
so that it must map fresh memory as a loader does.
"""

import os
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
from harness import Work, main, shards

Fixed, Ragged = tf.io.FixedLenFeature, tf.io.RaggedFeature
Sequence = tf.io.FixedLenSequenceFeature
CLICKS = {
    "label": Fixed([], tf.int64),
    **{f"int_{i}": Fixed([], tf.float32, float("nan")) for i in range(13)},
    **{f"cat_{i}": Fixed([], tf.string, "") for i in range(26)},
}
SPECS = {
    "tabular": CLICKS,
    "shuffled": CLICKS,
    "gzip": CLICKS,
    "tokens": {"doc": Fixed([], tf.int64), "input_ids": Ragged(tf.int64), "attention_mask": Ragged(tf.int64)},
    "embeddings": {"id": Fixed([], tf.int64), "embedding": Fixed([768], tf.float32)},
    "images": {"image": Fixed([], tf.string), "label": Fixed([], tf.int64), "name": Fixed([], tf.string)},
    "sequences": {"user": Fixed([], tf.int64)},
}
STEPS = {"item": Sequence([], tf.int64), "state": Sequence([8], tf.float32)}
PROJECTIONS = {"tabular": ["label", "cat_0"], "images": ["label"]}


def pipeline(workload: Path, parse: Callable[[tf.Tensor], object], *, is_kept: bool = False) -> Work:
    files, threads = shards(workload), os.cpu_count()
    codec = "GZIP" if workload.name == "gzip" else ""
    batch_size = 64 if workload.name == "images" else 1024

    def read(file: tf.Tensor) -> tf.data.Dataset:
        batches = tf.data.TFRecordDataset(file, codec, buffer_size=4 << 20).batch(batch_size)
        return batches.map(lambda records: (tf.size(records), parse(records)))

    options = tf.data.Options()
    options.autotune.enabled = False
    batches = tf.data.Dataset.from_tensor_slices(files).interleave(read, threads, num_parallel_calls=threads)
    batches = batches.with_options(options)
    return lambda: sum(int(rows) for rows, _ in (list(batches) if is_kept else batches))


def load(workload: Path, out: Path) -> Work:
    spec = SPECS[workload.name]
    if workload.name == "sequences":
        return pipeline(workload, lambda records: tf.io.parse_sequence_example(records, spec, STEPS))
    return pipeline(workload, lambda records: tf.io.parse_example(records, spec))


def first(workload: Path, out: Path) -> Work:
    return pipeline(workload, lambda records: tf.io.parse_example(records, SPECS[workload.name]), is_kept=True)


def raw(workload: Path, out: Path) -> Work:
    return pipeline(workload, lambda records: records)


def project(workload: Path, out: Path) -> Work:
    spec = {name: SPECS[workload.name][name] for name in PROJECTIONS[workload.name]}
    return pipeline(workload, lambda records: tf.io.parse_example(records, spec))


if __name__ == "__main__":
    main({"load": load, "first": first, "raw": raw, "project": project})
