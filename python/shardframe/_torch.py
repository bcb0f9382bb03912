"""Batches as PyTorch's IterableDataset. Only `Batches.torch` imports this."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import IterableDataset, get_worker_info

from shardframe import _native
from shardframe._options import to_json
from shardframe._padding import Arrays
from shardframe._workers import launched_rank, process_group, refuse_repeated_read

# The places in the tensor that a stream shares with its copies in workers.
EPOCH, IS_EPOCH_SET, LOADS, WORKERS, IS_AGAIN = range(5)
MOST_WORKERS = 1024
# What the workers have done since the stream was last set up or read here.
NOTHING, READ, RESUMED = range(3)


class TorchBatches(IterableDataset[Arrays]):
    """What `Batches.torch` gives. Pass it to a `DataLoader` with `batch_size=None`.

    The workers take turns, so the loader gives the same batches with any number of them.
    """

    def __init__(self, loader: _native.Loader, padding: str) -> None:
        self._loader, self._padding = loader, padding
        self._shared = torch.tensor([loader.epoch, False, 0, NOTHING, False]).share_memory_()
        # Each worker that reads this epoch to its end notes here how many workers there are.
        self._finished = torch.zeros(MOST_WORKERS, dtype=torch.int32).share_memory_()
        # No other worker has a copy of a stream that was made in a worker, so nobody takes turns on it.
        self._is_private = get_worker_info() is not None
        self._loads = 0
        # A worker that is spawned has no process group, so it is told the rank.
        self._rank: tuple[int, int] | None = None
        # The next pass resumes with this loader. The flag says that its first batch is this worker's.
        self._resumed: tuple[_native.Loader, bool] | None = None
        # This is the loader of the latest pass in this process, and the number of its next batch.
        self._pass: _native.Loader | None = None
        self._next = 0

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass, in persistent workers too. A resumed epoch stays so until its end."""
        self._loader.replace(to_json({"epoch": epoch}))
        if epoch != self._shared[EPOCH]:
            self._resumed, self._pass, self._next, self._shared[WORKERS] = None, None, 0, NOTHING
            self._forget_passes()
        self._shared[EPOCH], self._shared[IS_EPOCH_SET] = epoch, True

    def checkpoint(self, steps: int) -> dict[str, Any]:
        """As `Batches.checkpoint`, for the epoch and the ranks of this stream."""
        if self._shared[WORKERS] == RESUMED:
            raise ValueError("a StatefulDataLoader has resumed this epoch, so take its `state_dict()`")
        return dict(json.loads((self._pass or self._upcoming(bool(self._shared[IS_AGAIN]))[0]).checkpoint(steps)))

    def state_dict(self) -> dict[str, Any]:
        """Says how far this process has read. torchdata's `StatefulDataLoader` asks each of its workers for that."""
        info = get_worker_info()
        if info is None and self._shared[WORKERS] != NOTHING:
            raise ValueError(
                "only the DataLoader's workers know how far they have read; take `checkpoint(steps=...)`, or use "
                "torchdata's StatefulDataLoader"
            )
        state = json.loads((self._pass or self._upcoming(bool(self._shared[IS_AGAIN]))[0]).checkpoint(self._next))
        return {"checkpoint": state, "workers": info.num_workers} if info else dict(state)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass go on from a `state_dict` or a `checkpoint`."""
        info, checkpoint = get_worker_info(), state.get("checkpoint", state)
        loader = self._loader.replace(to_json({"checkpoint": checkpoint, "shard": self._shard()}))
        is_of_worker = "workers" in state
        if is_of_worker and (
            info is None or state["workers"] != info.num_workers or json.loads(loader.checkpoint(0)) != checkpoint
        ):
            raise ValueError(
                "the state of a worker needs the same count of ranks and workers, and the same batch size; "
                "`checkpoint(steps=...)` loads under any"
            )
        # A StatefulDataLoader loads as late as it can, when the user may have gone on from a finished epoch.
        if self._shared[IS_EPOCH_SET] and self._shared[EPOCH] > loader.epoch and loader.num_batches() == 0:
            return
        self._resumed, self._pass, self._next = (loader, is_of_worker), None, 0
        self._shared[EPOCH], self._shared[WORKERS] = loader.epoch, RESUMED if info else NOTHING
        if not is_of_worker:
            self._forget_passes()
        if info is None:
            self._shared[LOADS] = self._loads = self._loads + 1

    def __len__(self) -> int:
        return _count(self._upcoming(self._is_finished())[0])

    def __iter__(self) -> Iterator[Arrays]:
        info = get_worker_info()
        if self._loads != self._shared[LOADS]:
            raise ValueError("these workers began before `load_state_dict`; make the DataLoader anew")
        self._shared[IS_AGAIN] = is_again = self._is_finished()
        loader, is_first = self._upcoming(is_again)
        if self._is_private:
            refuse_repeated_read(loader.identity)
        worker, workers = (info.id, info.num_workers) if info and not self._is_private else (0, 1)
        first = 0 if is_first else worker
        batches, count = loader.numpy(self._padding, first, workers), _count(loader)
        self._resumed, self._pass, self._next = None if is_first else self._resumed, loader, min(first, count)
        self._shared[WORKERS] = NOTHING if info is None else RESUMED if is_first else READ
        return self._tensors(batches, worker, workers, count)

    def _tensors(self, batches: Iterator[Arrays], worker: int, workers: int, count: int) -> Iterator[Arrays]:
        epoch = int(self._shared[EPOCH])
        for batch in batches:
            for name, array in batch.items():
                if (kind := array.dtype.kind) != "O":
                    batch[name] = torch.from_numpy(array.view("int64") if kind in "mM" else array)
            self._next = min(self._next + workers, count)
            yield batch
        if epoch == self._shared[EPOCH]:
            self._finished[worker] = workers

    def _is_finished(self) -> bool:
        workers = int(self._finished[0])
        return workers > 0 and bool((self._finished[:workers] == workers).all())

    def _forget_passes(self) -> None:
        self._finished[:], self._shared[IS_AGAIN] = 0, False

    def _upcoming(self, is_again: bool) -> tuple[_native.Loader, bool]:
        """Only the first pass over an epoch leaves out what was seen before a resume."""
        epoch, shard = int(self._shared[EPOCH]), self._shard()
        if self._resumed and self._resumed[0].epoch == epoch and (self._resumed[1] or not is_again):
            return self._resumed[0].replace(to_json({"shard": shard})), self._resumed[1]
        # A change of the epoch drops the checkpoint and `start_batch`.
        loader = self._loader.replace(to_json({"epoch": epoch ^ 1})) if is_again else self._loader
        return loader.replace(to_json({"epoch": epoch, "shard": shard})), False

    def _shard(self) -> tuple[int, int]:
        return self._loader.shard or process_group() or self._rank or launched_rank()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_rank": process_group() or self._rank}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._shared.share_memory_()
        self._finished.share_memory_()


def _count(loader: _native.Loader) -> int:
    return loader.num_batches() - loader.start_batch
