"""Shares an epoch between plain processes, as a training job shares it between ranks, and resumes it with fewer."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import shardframe as sf


def train(batches: sf.Batches, ranks: int, rank: int) -> list[list[int]]:
    return [batch["row"].tolist() for batch in batches.replace(shard=(rank, ranks)).numpy()]


def main() -> None:
    source = "examples/data/clicks@2"
    batches = sf.open_batches(source, columns=["row"], row_index_name="row", batch_size=16, shuffle=True, seed=0)
    state = batches.replace(shard=(0, 3)).checkpoint(steps=2)
    with ProcessPoolExecutor(3) as pool:
        whole = list(pool.map(partial(train, batches, 3), range(3)))
        resumed = list(pool.map(partial(train, batches.replace(checkpoint=state), 2), range(2)))

    print("steps of three ranks:", [len(steps) for steps in whole])
    print("steps of two ranks, after two steps of those:", [len(steps) for steps in resumed])
    trained = [steps[:2] for steps in whole] + resumed
    assert sorted(row for steps in trained for batch in steps for row in batch) == list(range(200))


if __name__ == "__main__":
    main()
