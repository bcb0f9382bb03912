"""Feeds PyTorch on several ranks, each with several workers, and resumes within an epoch.

Run it alone, or as `torchrun --nproc-per-node 2 examples/torch_loader.py`.
"""

import os
from itertools import islice

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

import shardframe as sf

SOURCE, COLUMNS = "examples/data/clicks@2", ["user", "items", "label"]
RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def train(name: str, loader: DataLoader, most_steps: int | None = None) -> None:
    steps, rows = 0, 0
    for batch in islice(loader, most_steps):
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
    stream = batches.torch(fill_null=0, pad_to={"items": 4})
    loader = DataLoader(stream, batch_size=None, num_workers=2, persistent_workers=True)
    train("epoch 0", loader)
    stream.set_epoch(1)
    train("epoch 1", loader, most_steps=3)

    # Save this with the model. The job that loads it may have other counts of ranks and workers.
    state = stream.checkpoint(steps=3)
    train("resumed", DataLoader(batches.replace(checkpoint=state).torch(fill_null=0), batch_size=None))

    # Random access lets a sampler choose the rows.
    data = sf.open_dataset(SOURCE, columns=COLUMNS, fill_null=0)
    sampler = DistributedSampler(data, num_replicas=RANKS, rank=RANK)
    train("sampled", DataLoader(data, batch_size=16, sampler=sampler, collate_fn=data.collate, num_workers=2))

    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
