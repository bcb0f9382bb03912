"""Tells which rank and which of PyTorch's workers this process is, and never imports PyTorch for that."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

# This is the process whose first read was compared with those of its fellow workers.
_compared_in = 0


def process_group() -> tuple[int, int] | None:
    """Returns the rank and the count of ranks, if torch.distributed is running here."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def launched_rank() -> tuple[int, int]:
    """Returns the same from the variables that torchrun sets."""
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


def worker_info() -> Any:
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data else None


def refuse_repeated_read(identity: Callable[[], int]) -> None:
    """Fails if another worker of this DataLoader has begun with the same rows.

    No worker can tell by itself whether the user has divided the data, by shards or by files. So each notes its first
    read in a file that they share, and the last one removes that.
    """
    global _compared_in
    info = worker_info()
    if info is None or info.num_workers < 2 or _compared_in == os.getpid():
        return
    if not isinstance(info.dataset, sys.modules["torch.utils.data"].IterableDataset):
        return
    path, own = Path(tempfile.gettempdir(), f"shardframe-{os.getppid()}-{info.seed - info.id}"), str(identity())
    with open(path, "a+", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NOFOLLOW", 0))) as file:
        file.write(f"{info.id} {own}\n")
        file.seek(0)
        reads = dict(line.split() for line in file)
    if len(reads) >= info.num_workers:
        with contextlib.suppress(OSError):
            path.unlink()
    if list(reads.values()).count(own) > 1:
        raise ValueError(
            "two workers of this DataLoader read the same rows, which would each come twice; pass "
            "`batches.torch()` to the DataLoader, or give each worker a `shard` of its own"
        )
    _compared_in = os.getpid()
