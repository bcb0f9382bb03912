"""Streams of batches, for training loops and for whatever reads Arrow."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from shardframe import _native
from shardframe._options import to_json
from shardframe._padding import Arrays, Fillers, padding_to_json


class Batches:
    """What `open_batches` gives. Each iteration, and each Arrow export, is a fresh, lazy read.

    It can be pickled, and a worker that receives it neither plans nor counts again.
    """

    __module__ = "shardframe"

    def __init__(self, loader: _native.Loader) -> None:
        self._loader = loader

    @property
    def schema(self) -> pl.Schema:
        """The columns of every batch."""
        return pl.DataFrame(self._loader.plan().empty()).schema

    def replace(
        self, *, epoch: int | None = None, shard: tuple[int, int] | None = None, start_batch: int | None = None
    ) -> "Batches":
        """Returns the batches of another epoch, shard or start, without reading or counting the files again.

        What is not given stays as it is, save that a new `epoch` starts at its first batch.
        """
        return Batches(self._loader.replace(to_json({"epoch": epoch, "shard": shard, "start_batch": start_batch})))

    def num_batches(self) -> int:
        """Counts the batches of this shard's whole epoch, with those before `start_batch`."""
        self._loader = self._loader.with_count()
        return self._loader.num_batches()

    def numpy(self, *, pad_value: Fillers | None = 0, fill_null: Fillers | None = None) -> Iterator[Arrays]:
        """Iterates over dicts of writable NumPy arrays. It never calls Polars, so it is safe in a forked worker.

        Lists are padded to the longest of the batch, and `<name>_length` has their lengths. A struct gives an array
        for each field, named `<name>.<field>`. Text and bytes are arrays of objects, and an Enum gives the positions
        of its labels.

        Args:
            pad_value: What pads lists: a number for all numbers, a string for all text, or a dict by column. By default
                0 and "".
            fill_null: What stands for a null, in the same forms. Without it a null is an error.
        """
        return self._loader.numpy(padding_to_json(pad_value, fill_null))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(pl.DataFrame, self._loader.batches())

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._loader.stream()

    def __repr__(self) -> str:
        return f"<shardframe.Batches {dict(self.schema)}>"

    def __reduce__(self) -> tuple[type["Batches"], tuple[_native.Loader]]:
        return Batches, (self._loader,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Takes a pickle of version 1, which held the attributes. `jobs/migration.rs` has upgraded its plan."""
        loader = state.get("_loader") or _native.Loader(state["_plan"], state.get("_options", "{}"))
        self._loader = loader.replace(state.get("_progress", "{}"))
