"""NumPy, with Polars taking its arrays without a copy where it can."""

import os
from pathlib import Path

import numpy as np
import polars as pl
from harness import Work, main, rows_read


def arrays(workload: Path, out: Path) -> Work:
    def load() -> int:
        loaded = np.load(workload)
        if workload.suffix == ".npz":
            return pl.DataFrame(dict(loaded)).height
        return pl.DataFrame(loaded if loaded.dtype.names else {"data": loaded}).height

    return load


def touch(workload: Path, out: Path) -> Work:
    """Mapping the file is NumPy's quickest way to every value."""
    return lambda: rows_read(pl.DataFrame({"data": np.load(workload, mmap_mode="r")}))


def write_arrays(workload: Path, out: Path) -> Work:
    """Starts from a frame, and syncs the file, as shardframe does."""
    loaded = np.load(workload)
    is_plain = workload.suffix == ".npy" and not loaded.dtype.names
    frame = pl.DataFrame({"data": loaded} if is_plain else dict(loaded) if workload.suffix == ".npz" else loaded)

    def write() -> int:
        with open(out / workload.name, "wb") as file:
            if workload.suffix == ".npz":
                save = np.savez_compressed if workload.stem == "deflated" else np.savez
                save(file, **{column.name: column.to_numpy() for column in frame})
            elif is_plain:
                np.save(file, np.asarray(frame["data"].to_numpy(), order="F" if workload.stem == "fortran" else "C"))
            else:
                np.save(file, frame.to_numpy(structured=True))
            file.flush()
            os.fsync(file.fileno())
        return frame.height

    return write


if __name__ == "__main__":
    main({"arrays": arrays, "touch": touch, "write_arrays": write_arrays})
