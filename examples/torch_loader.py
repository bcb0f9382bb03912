"""Feeds PyTorch on several ranks, each with several workers.

Run it alone, or as `torchrun --nproc-per-node 2 examples/torch_loader.py`.
"""

import os
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset, get_worker_info

import shardframe as sf

SOURCE, COLUMNS = "examples/data/clicks@2", ["user", "label"]
RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


class Stream(IterableDataset):
    """Gives each worker of each rank its own share of an epoch, after the steps that are `done`."""

    def __init__(self, batches: sf.Batches, done: int = 0) -> None:
        self.batches, self.done = batches, done

    def __iter__(self) -> Iterator[dict[str, Any]]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        # The loader asks its workers in turn, so the first takes the share whose turn it is.
        share = (worker + self.done) % workers
        start = len(range(share, self.done, workers))
        return self.batches.replace(shard=(RANK * workers + share, RANKS * workers), start_batch=start).numpy()


def train(name: str, loader: DataLoader) -> None:
    steps, rows = 0, 0
    for batch in loader:
        count = torch.tensor(len(batch["label"]))
        # Like a real step, this waits for every rank, so it would hang if one had fewer batches.
        if dist.is_initialized():
            dist.all_reduce(count)
        steps, rows = steps + 1, rows + int(count)
    print(f"rank {RANK}, {name}: {steps} steps, {rows} rows on all ranks")


def main() -> None:
    if RANKS > 1:
        dist.init_process_group("gloo")

    # The rows are counted once, here, and the workers inherit the counts.
    batches = sf.open_batches(SOURCE, columns=COLUMNS, batch_size=16, shuffle=True, seed=0)
    for epoch in range(2):
        train(f"epoch {epoch}", DataLoader(Stream(batches.replace(epoch=epoch)), batch_size=None, num_workers=2))
    train("resumed", DataLoader(Stream(batches.replace(epoch=1), done=3), batch_size=None, num_workers=2))

    # Random access lets a sampler choose the rows.
    data = sf.open_dataset(SOURCE, columns=[*COLUMNS, "items"], fill_null=0)
    sampler = BatchSampler(DistributedSampler(data, num_replicas=RANKS, rank=RANK), 16, drop_last=False)
    train("sampled", DataLoader(data, batch_size=None, sampler=sampler, num_workers=2))

    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
