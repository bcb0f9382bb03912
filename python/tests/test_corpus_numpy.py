"""Real-world npy and npz files give NumPy's values, or an error that names the cause."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from arrays import columns, expected, values
from conftest import corpus_files

import shardframe as sf

CAUSES = {
    "pickle.npy": "mix",
    "surrogate-pair.npy": "not valid Unicode",
    "surrogate.npy": "not valid Unicode",
    "py2-np0-objarr.npy": "xrange",
    "py2-objarr.npy": "xrange",
    "py2-objarr.npz": "xrange",
    "py3-objarr.npy": "builtins.range",
    "py3-objarr.npz": "builtins.range",
    "mixed.npy": "tablite",
    "illegal.npy": "empty",
    "musicnet_example.npz": "intervaltree",
    "propack_test_data.npz": "scipy.sparse",
}


@pytest.mark.parametrize(("path", "row"), corpus_files("npy", "npz"))
def test_values_are_those_of_numpy(path, row):
    read = sf.read_npy if row["kind"] == "npy" else sf.read_npz
    if path.name in CAUSES:
        with pytest.raises(sf.ShardframeError, match=CAUSES[path.name]):
            read(path)
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(long double|Python 2)")
        # Only a pickle that our reader has found to be plain data is given to NumPy.
        read(path, **({"row_per_file": True, "members": "*"} if row["kind"] == "npz" else {}))
        loaded = np.load(path, allow_pickle=True, max_header_size=10**6)
        if row["kind"] == "npy":
            frame, arrays = read(path), columns(loaded)
        else:
            frame = {name: read(path, members=[name])[name] for name in loaded.files}
            arrays = {name: np.atleast_1d(loaded[name]) for name in loaded.files}
    for name, array in arrays.items():
        assert values(frame[name]) == expected(array)
    if "format" in arrays:
        matrix = scipy.sparse.load_npz(path).tocoo()
        assert sorted(read(path).rows()) == sorted(zip(matrix.row, matrix.col, matrix.data, strict=True))
