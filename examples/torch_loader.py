"""Gives each worker of a PyTorch DataLoader its own run of rows."""

from collections.abc import Iterator

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import shardframe as sf


class Clicks(IterableDataset):
    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        worker = get_worker_info()
        # With several trainers: (rank * worker.num_workers + worker.id, world_size * worker.num_workers).
        shard = (worker.id, worker.num_workers) if worker else (0, 1)
        columns = ["user", "label"]
        for batch in sf.open_batches("examples/data/clicks@2", columns=columns, batch_size=32, shard=shard):
            yield batch.to_torch("dict")


if __name__ == "__main__":
    # Polars' own threads do not survive a fork.
    loader = DataLoader(Clicks(), batch_size=None, num_workers=2, multiprocessing_context="spawn")
    print(sum(len(batch["label"]) for batch in loader), "rows")
