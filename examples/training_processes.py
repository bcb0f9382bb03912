"""Shares an epoch between plain processes, as a training job shares it between ranks, and resumes in its middle."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import shardframe as sf

RANKS = 3


def train(batches: sf.Batches, rank: int) -> list[list[int]]:
    return [batch["row"].tolist() for batch in batches.replace(shard=(rank, RANKS)).numpy()]


def main() -> None:
    source = "examples/data/clicks@2"
    batches = sf.open_batches(source, columns=["row"], row_index_name="row", batch_size=16, shuffle=True, seed=0)
    with ProcessPoolExecutor(RANKS) as pool:
        whole = list(pool.map(partial(train, batches), range(RANKS)))
        resumed = list(pool.map(partial(train, batches.replace(start_batch=3)), range(RANKS)))

    print("steps of each rank:", [len(steps) for steps in whole])
    print("distinct rows:", len({row for steps in whole for batch in steps for row in batch}))
    assert resumed == [steps[3:] for steps in whole]


if __name__ == "__main__":
    main()
