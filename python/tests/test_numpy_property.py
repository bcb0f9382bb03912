"""Seeded random arrays, against NumPy in both directions."""

import numpy as np
import polars as pl
import pytest
from arrays import (
    COARSE_TIMES,
    WRITABLE,
    assert_holds,
    columns,
    expected,
    expected_type,
    random_array,
    random_dtype,
    random_shape,
)

import shardframe as sf

CASES = 25


def draw(rng, codes, shape):
    array = random_array(rng, random_dtype(rng, codes), shape)
    return np.array(array, order=str(rng.choice(["C", "F"])))


def in_batches(path, rng):
    batches = sf.open_batches(path, batch_bytes=int(rng.choice([1, 300, 5000])))
    return pl.concat([pl.DataFrame(schema=batches.schema), *batches])


@pytest.mark.parametrize("seed", range(8))
def test_reads_what_numpy_saves(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(CASES):
        array = draw(rng, WRITABLE + COARSE_TIMES, random_shape(rng) if rng.random() < 0.9 else ())
        with open(tmp_path / "a.npy", "wb") as file:
            np.lib.format.write_array(
                file, array, version=(3, 0) if array.dtype.names else (int(rng.choice([1, 2])), 0)
            )
        assert_holds(sf.read_npy(tmp_path / "a.npy"), columns(array))
        assert_holds(in_batches(tmp_path / "a.npy", rng), columns(array))


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("seed", range(3))
def test_reads_what_numpy_archives(tmp_path, seed, save):
    rng = np.random.default_rng(seed)
    for _ in range(CASES):
        rows = random_shape(rng)[0]
        members = {name: draw(rng, WRITABLE + COARSE_TIMES, (rows, *random_shape(rng)[1:3])) for name in ["z", "a/é"]}
        save(tmp_path / "a.npz", **members)
        assert_holds(sf.read_npz(tmp_path / "a.npz"), members)
        assert_holds(in_batches(tmp_path / "a.npz", rng), members)


def series(name, array):
    """Built without shardframe, so that two faults cannot cancel out."""
    if array.ndim > 1:
        return series(name, array.reshape(-1)).reshape(array.shape)
    if array.dtype.names or array.dtype.kind == "c":
        parts = columns(array) if array.dtype.names else {"real": array.real, "imag": array.imag}
        return pl.DataFrame([series(*part) for part in parts.items()]).to_struct(name)
    if array.dtype.kind in "US":
        return pl.Series(name, array.tolist(), expected_type(array.dtype))
    return pl.Series(name, array.astype(array.dtype.newbyteorder("=")))


def assert_same(found, wanted):
    assert (found.shape, expected_type(found.dtype)) == (wanted.shape, expected_type(wanted.dtype))
    assert expected(found) == expected(wanted)


@pytest.mark.parametrize("seed", range(8))
def test_numpy_loads_what_is_written(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(CASES):
        rows = int(rng.choice([1, 2, 40]))
        arrays = {name: draw(rng, WRITABLE, (rows, *random_shape(rng, 1)[1:3])) for name in "xé"[: rng.integers(1, 3)]}
        whole = pl.DataFrame([series(*column) for column in arrays.items()])
        cut = int(rng.integers(rows + 1))
        frame = pl.concat([whole[:cut], whole[cut:]], rechunk=False)
        data = frame.lazy() if rng.random() < 0.3 else frame

        sf.write_npy(data, tmp_path / "a.npy", order=str(rng.choice(["C", "F"])))
        sf.write_npz(data, tmp_path / "a.npz", compressed=bool(rng.integers(2)))
        loaded = np.load(tmp_path / "a.npy")
        with np.load(tmp_path / "a.npz") as archive:
            assert archive.files == list(arrays)
            for name, array in arrays.items():
                assert_same(archive[name], array)
                assert_same(loaded if len(arrays) == 1 else loaded[name], array)
