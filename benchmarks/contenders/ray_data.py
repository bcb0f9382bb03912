"""Ray Data with its own TFRecord reader and with ours, on two worker nodes of one core each."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Work, main, shards

sys.path.append(str(Path(__file__).parents[2] / "python/tests"))
from ray_cluster import two_nodes


def materialized(read: Callable[..., Any], workload: Path) -> Work:
    # Workers start, and import what they need, before the clock does.
    read(shards(workload)).limit(1).materialize()
    return lambda: int(read(shards(workload)).materialize().count())


def theirs(workload: Path, out: Path) -> Work:
    import ray.data

    return materialized(ray.data.read_tfrecords, workload)


def ours(workload: Path, out: Path) -> Work:
    import shardframe.ray

    return materialized(shardframe.ray.read_tfrecord, workload)


if __name__ == "__main__":
    with two_nodes():
        main({"ours": ours, "theirs": theirs})
