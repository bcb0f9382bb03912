"""Streams of batches, for training loops and for whatever reads Arrow."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from shardframe import _native
from shardframe._options import to_json
from shardframe._padding import Arrays, Fillers, Lengths, padding_to_json
from shardframe._workers import launched_rank, process_group, refuse_repeated_read

if TYPE_CHECKING:
    from shardframe._torch import TorchBatches


class Batches:
    """What `open_batches` gives. Each iteration, and each Arrow export, is a fresh, lazy read.

    It can be pickled, and a worker that receives it neither plans nor counts again.
    """

    __module__ = "shardframe"
    # The latest result of `torch()` knows the ranks and the epoch that a checkpoint must describe.
    _stream: "TorchBatches | None" = None

    def __init__(self, loader: _native.Loader) -> None:
        self._loader = loader

    @property
    def schema(self) -> pl.Schema:
        """The columns of every batch."""
        return pl.DataFrame(self._loader.plan().empty()).schema

    def replace(
        self,
        *,
        epoch: int | None = None,
        shard: tuple[int, int] | None = None,
        start_batch: int | None = None,
        checkpoint: Mapping[str, Any] | None = None,
    ) -> "Batches":
        """Returns the batches of another epoch, shard or start, without reading or counting the files again.

        What is not given stays as it is, save that a new `epoch` starts at its first batch. A `checkpoint` brings its
        epoch with it, and leaves the rows that were not yet seen.
        """
        changes = {"epoch": epoch, "shard": shard, "start_batch": start_batch, "checkpoint": checkpoint}
        return Batches(self._loader.replace(to_json(changes)))

    def checkpoint(self, steps: int) -> dict[str, Any]:
        """Returns the state after each rank has taken `steps` of these batches, as a small dict that JSON can hold.

        It is the same on every rank. `replace(checkpoint=...)` loads it under any count of ranks and workers, and
        `open_batches` also under another batch size.

        Args:
            steps: The batches that were trained on since the epoch began, or since it was resumed.
        """
        if self._stream is not None:
            return self._stream.checkpoint(steps)
        if self._loader.shard is None and (process_group() or launched_rank())[1] > 1:
            raise ValueError(
                "it is not known how many ranks share these batches; give `shard`, or take the checkpoint from the "
                "stream that `torch()` gave"
            )
        return dict(json.loads(self._counted().checkpoint(steps)))

    def num_batches(self) -> int:
        """Counts this shard's batches in the epoch, with those before `start_batch` and without a checkpoint's."""
        return self._counted().num_batches()

    def numpy(
        self,
        *,
        pad_value: Fillers | None = 0,
        fill_null: Fillers | None = None,
        pad_to: Lengths | None = None,
        truncate: bool = False,
    ) -> Iterator[Arrays]:
        """Iterates over dicts of writable NumPy arrays. It never calls Polars, so it is safe in a forked worker.

        Lists are padded, and `<name>_length` has their lengths. A struct gives an array for each field, named
        `<name>.<field>`. Text and bytes are arrays of objects, and an Enum gives the positions of its labels.

        Args:
            pad_value: What pads lists: a number for all numbers, a string for all text, or a dict by column. By default
                0 and "".
            fill_null: What stands for a null, in the same forms. A number also fills text with "". Without it a null is
                an error.
            pad_to: The length of all lists, or a dict by column, with a tuple for lists within lists. By default
                that of the longest in the batch.
            truncate: Cut lists that are longer than `pad_to`. Without it they are an error.
        """
        return self._to_read().numpy(padding_to_json(pad_value, fill_null, pad_to, truncate), 0, 1)

    def torch(
        self,
        *,
        pad_value: Fillers | None = 0,
        fill_null: Fillers | None = None,
        pad_to: Lengths | None = None,
        truncate: bool = False,
    ) -> "TorchBatches":
        """Returns PyTorch's `IterableDataset`, for a `DataLoader` with `batch_size=None` and any number of workers.

        It gives the arrays of `numpy`, whose options it has, as tensors. Times are int64, and text and bytes stay
        arrays of objects. Without a `shard`, it takes the share of its rank in torch.distributed. It has `len`,
        `set_epoch`, `checkpoint`, `state_dict` and `load_state_dict`.
        """
        from shardframe._torch import TorchBatches

        padding = padding_to_json(pad_value, fill_null, pad_to, truncate)
        # This reads nothing, and reports wrong options here and not in a worker.
        self._counted().numpy(padding, 0, 1)
        self._stream = TorchBatches(self._loader, padding)
        return self._stream

    def _counted(self) -> _native.Loader:
        self._loader = self._loader.with_count()
        return self._loader

    def _to_read(self) -> _native.Loader:
        refuse_repeated_read(self._loader.identity)
        return self._loader

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(pl.DataFrame, self._to_read().batches())

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._to_read().stream()

    def __repr__(self) -> str:
        return f"<shardframe.Batches {dict(self.schema)}>"

    def __reduce__(self) -> tuple[type["Batches"], tuple[_native.Loader]]:
        return Batches, (self._loader,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Takes a pickle of version 1, which held the attributes. `jobs/migration.rs` has upgraded its plan."""
        loader = state.get("_loader") or _native.Loader.from_version_1(state["_plan"], state.get("_options", "{}"))
        self._loader = loader.replace(state.get("_progress", "{}"))
