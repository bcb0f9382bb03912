"""Google's array-record, which reads each file on its own pool of threads."""

from pathlib import Path

from array_record.python.array_record_module import ArrayRecordReader
from harness import Work, main, shards


def array_record(workload: Path, out: Path) -> Work:
    return lambda: sum(map(len, [ArrayRecordReader(shard).read_all() for shard in shards(workload)]))


if __name__ == "__main__":
    main({"array_record": array_record})
