"""NVIDIA DALI's reader on the CPU: a pipeline for each shard, which maps its file, and a thread for each core.

Its indexes and pipelines are made before the clock starts. It checks no checksums and keeps no batch.
It reads neither compressed files nor the feature lists of a SequenceExample. It fails on a batch in which only
some records have a bytes feature, which rules out the click logs.
"""

import os
import struct
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Work, main, shards
from nvidia.dali import Pipeline, fn, tfrecord

INT = tfrecord.FixedLenFeature([], tfrecord.int64, 0)
BYTES, INTS = tfrecord.FixedLenFeature([], tfrecord.string, ""), tfrecord.VarLenFeature(tfrecord.int64, 0)
SPECS = {
    "tokens": {"doc": INT, "input_ids": INTS, "attention_mask": INTS},
    "embeddings": {"id": INT, "embedding": tfrecord.FixedLenFeature([768], tfrecord.float32, 0.0)},
    "images": {"image": BYTES, "label": INT, "name": BYTES},
}


def write_index(shard: str, index: Path) -> None:
    """Writes the offset and size of each record, as DALI's `tfrecord2idx` does."""
    with open(shard, "rb") as file, open(index, "w") as lines:
        at = 0
        while header := file.read(8):
            size = struct.unpack("<Q", header)[0] + 16
            lines.write(f"{at} {size}\n")
            at = file.seek(at + size)


def pipeline(workload: Path, shard: str) -> Pipeline:
    batch_size = 64 if workload.name == "images" else 1024
    # The shards keep the cores busy, and a deeper queue would parse batches past the end of each.
    pipe = Pipeline(batch_size, num_threads=1, device_id=None, prefetch_queue_depth=1)
    with tempfile.TemporaryDirectory() as folder, pipe:
        index = Path(folder, "index")
        write_index(shard, index)
        # Padding makes every run start at the first record. The reader would set 1 MiB aside for each record.
        settings = {"pad_last_batch": True, "tensor_init_bytes": 1, "name": "reader"}
        features = fn.readers.tfrecord(path=shard, index_path=str(index), features=SPECS[workload.name], **settings)
        pipe.set_outputs(*features.values())
        pipe.build()
    return pipe


def drain(pipe: Pipeline) -> int:
    rows, records = 0, pipe.epoch_size("reader")
    while rows < records:
        # Batches are always full, so the padding of the last one is left out of the count.
        rows += min(len(pipe.run()[0]), records - rows)
    return rows


def stream(workload: Path, out: Path) -> Work:
    pipes = [pipeline(workload, shard) for shard in shards(workload)]

    def run() -> int:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return sum(pool.map(drain, pipes))

    return run


if __name__ == "__main__":
    main({"stream": stream})
