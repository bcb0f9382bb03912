"""ptars, with the records in memory already, and a share of them on each core."""

import os
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
from harness import Work, main, shards
from ptars import HandlerPool
from scene import scene_class


def records(workload: Path) -> Iterator[bytes]:
    for shard in shards(workload):
        data, at = Path(shard).read_bytes(), 0
        while at < len(data):
            (length,) = struct.unpack_from("<Q", data, at)
            yield data[at + 12 : at + 12 + length]
            at += length + 16


def messages(workload: Path, out: Path) -> Work:
    descriptor, threads = scene_class().DESCRIPTOR, os.cpu_count() or 1
    handler = HandlerPool([descriptor.file]).get_for_message(descriptor)
    payloads = pa.array(records(workload), pa.binary())
    size = -(-len(payloads) // (8 * threads))
    parts = [payloads.slice(start, size) for start in range(0, len(payloads), size)]

    def load() -> int:
        with ThreadPoolExecutor(threads) as pool:
            return pa.Table.from_batches(list(pool.map(handler.array_to_record_batch, parts))).num_rows

    return load


if __name__ == "__main__":
    main({"messages": messages})
