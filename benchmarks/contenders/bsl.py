"""tfx-bsl's C++ decoders, fed by tf.data, with a thread for each core. It gives Arrow batches."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf
from features import GZIP, LARGE
from harness import Work, main, shards
from tfx_bsl.coders import example_coder, sequence_example_coder


def decode(workload: Path, file: str) -> Iterator[pa.RecordBatch]:
    if workload.name == "sequences":
        decoder = sequence_example_coder.SequenceExamplesToRecordBatchDecoder("steps")
    else:
        decoder = example_coder.ExamplesToRecordBatchDecoder()
    options = tf.data.Options()
    options.autotune.enabled = False
    records = tf.data.TFRecordDataset(file, "GZIP" if workload.name in GZIP else "", buffer_size=4 << 20)
    for batch in records.batch(LARGE.get(workload.name, 4096)).with_options(options).as_numpy_iterator():
        yield decoder.DecodeBatch(batch.tolist())


def for_each_shard(workload: Path, work: Callable[[str], int]) -> Work:
    def run() -> int:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return sum(pool.map(work, shards(workload)))

    return run


def load(workload: Path, out: Path) -> Work:
    return for_each_shard(workload, lambda file: sum(batch.num_rows for batch in list(decode(workload, file))))


def convert(workload: Path, out: Path) -> Work:
    def one(file: str) -> int:
        table = pa.Table.from_batches(decode(workload, file))
        pq.write_table(table, out / f"{Path(file).name}.parquet", compression="zstd", compression_level=1)
        return int(table.num_rows)

    return for_each_shard(workload, one)


def write(workload: Path, out: Path) -> Work:
    batches = {file: list(decode(workload, file)) for file in shards(workload)}

    def one(file: str) -> int:
        with tf.io.TFRecordWriter(str(out / Path(file).name)) as writer:
            for batch in batches[file]:
                for record in example_coder.RecordBatchToExamples(batch):
                    writer.write(record)
        return sum(batch.num_rows for batch in batches[file])

    return for_each_shard(workload, one)


if __name__ == "__main__":
    main({"load": load, "convert": convert, "write": write})
