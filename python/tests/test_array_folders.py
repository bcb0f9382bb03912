"""Arrays as datasets keep them: a file for each sample or column, compressed, empty, or full of objects."""

import bz2
import collections
import gzip
import pickle
import zipfile

import numpy as np
import polars as pl
import pytest
import zstandard
from arrays import npy, npz, objects
from records import frame, numbered

import shardframe as sf


@pytest.mark.parametrize(
    ("shapes", "dtype"),
    [
        ([(2, 3, 4), (1, 3, 4)], pl.List(pl.Array(pl.Int64, (3, 4)))),
        ([(2, 3, 4), (1, 2, 4)], pl.List(pl.List(pl.Array(pl.Int64, 4)))),
        ([(2, 3, 4), (2, 3, 1)], pl.List(pl.Array(pl.List(pl.Int64), 3))),
        ([(2, 3), (2, 0)], pl.List(pl.List(pl.Int64))),
    ],
)
def test_an_axis_that_differs_between_samples_is_a_list(tmp_path, shapes, dtype):
    arrays = [np.arange(np.prod(shape)).reshape(shape) for shape in shapes]
    for source, name in [(list(map(npy, arrays)), "data"), ([npz(x=array, y=7) for array in arrays], "x")]:
        column = sf.scan(source, row_per_file=True).collect()[name]
        assert (column.dtype, column.to_list()) == (dtype, [array.tolist() for array in arrays])


def test_a_rare_shape_beyond_the_sample_widens_a_read():
    files = [npy(np.ones((1, 2)))] * 601
    files[301] = npy(np.ones((1, 3)))
    assert sf.read(files, row_per_file=True)["data"][301].to_list() == [[1.0] * 3]


@pytest.mark.parametrize("other", [np.ones((1, 3), "f4"), np.ones((1, 3, 1))])
def test_samples_must_still_agree_in_dtype_and_rank(other):
    with pytest.raises(sf.SchemaError, match='column "data"'):
        sf.read([npy(np.ones((1, 2))), npy(other)], row_per_file=True)


@pytest.mark.parametrize("empty", [np.array([]), np.empty((0, 9), "U3"), np.empty(0, object)], ids=repr)
def test_an_array_with_no_rows_fits_any_type(empty):
    boxes, table = np.ones((1, 4), "i2"), np.array([(1, 2.0)], "i1,f4")
    for array in [boxes, table]:
        assert sf.read([npy(empty), npy(array), npy(empty)]).equals(sf.read(npy(array)))
    assert sf.read([npz(a=empty), npz(b=boxes), npz(b=empty)]).rows() == [([1] * 4,)]
    assert sf.read(npy(boxes, empty, boxes)).height == 2
    samples = sf.scan([npz(box=empty), npz(box=boxes), npz(box=empty)], row_per_file=True).collect()["box"]
    assert (samples.dtype, samples.to_list()) == (pl.List(pl.Array(pl.Int16, 4)), [[], [[1] * 4], []])


def test_a_file_for_each_column(tmp_path):
    x, y = np.asfortranarray(np.arange(3000.0).reshape(1000, 3)), np.arange(1000)
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "y.npy.gz").write_bytes(gzip.compress(npy(y)))
    expected = pl.DataFrame({"x": x, "y": y})
    assert sf.scan_npy(tmp_path, column_per_file=True).collect().equals(expected)
    assert sf.read(tmp_path, column_per_file=True, columns=["y", "x"], n_rows=7).equals(expected["y", "x"][:7])
    shards = [sf.open_batches(tmp_path, column_per_file=True, batch_bytes=4000, shard=(i, 3)) for i in range(3)]
    assert pl.concat(batch for shard in shards for batch in shard).equals(expected)
    assert [feature.name for feature in sf.inspect(tmp_path, column_per_file=True).features] == ["x", "y"]
    with pytest.raises(ValueError, match="replace an input"):
        sf.convert(tmp_path, tmp_path / "y.npy.gz", to="npy", column_per_file=True, overwrite=True)


def test_folders_of_columns_follow_each_other(tmp_path):
    for day, rows in [(1, [1, 2]), (2, [3])]:
        (tmp_path / f"day={day}").mkdir()
        np.save(tmp_path / f"day={day}/x.npy", rows)
        np.save(tmp_path / f"day={day}/y.npy", list(map(str, rows)))
    assert sf.read(tmp_path, column_per_file=True).rows() == [(1, "1", 1), (2, "2", 1), (3, "3", 2)]


def test_columns_of_different_lengths_can_be_read_as_the_error_says(tmp_path):
    np.save(tmp_path / "x.npy", [1, 2])
    np.save(tmp_path / "y.npy", 3)
    with pytest.raises(sf.SchemaError, match=r"2 rows \(\S*x\.npy\).*row_per_file"):
        sf.read(tmp_path, column_per_file=True)
    assert sf.read(tmp_path, column_per_file=True, row_per_file=True).rows() == [([1, 2], 3)]
    (tmp_path / "y.npy").write_bytes(npy(np.arange(2), np.arange(2)))
    with pytest.raises(sf.SchemaError, match=r"y\.npy: it holds several arrays"):
        sf.read(tmp_path, column_per_file=True)


@pytest.mark.parametrize(
    ("suffix", "compress"), {"gz": gzip.compress, "zst": zstandard.compress, "bz2": bz2.compress}.items()
)
@pytest.mark.parametrize("order", "CF")
def test_compressed_npy(tmp_path, suffix, compress, order):
    array, path = np.random.default_rng(0).integers(0, 9, (30_000, 3)).copy(order), tmp_path / f"a.npy.{suffix}"
    path.write_bytes(compress(npy(array)))
    (tmp_path / "README").write_text("Some text.\n")
    for table in [sf.read(path), sf.read(tmp_path), sf.read_npy(tmp_path), sf.read_npy(path, memory_map=True)]:
        assert np.array_equal(table["data"].to_numpy(), array)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(sf.CorruptDataError, match="truncated"):
        sf.read_npy(path)


def test_each_column_of_an_object_matrix_has_its_own_type():
    rows = [(1, "a", 0.5), (2, None, 1.5)]
    for order in "CF":
        table = sf.read_npy(npy(np.array(rows, dtype=object, order=order)), split_columns=True)
        assert (table.rows(), table.dtypes) == (rows, [pl.Int64, pl.String, pl.Float64])


def test_dicts_of_any_keys_and_kinds():
    entries = [{"key": 0, "value": "cat"}, {"key": 1, "value": "dog"}]
    for file in [npy(np.array({0: "cat", 1: "dog"})), pickle.dumps({0: "cat", 1: "dog"})]:
        assert sf.read(file).rows() == [(entries,)]
    assert sf.read(npy(objects({}, {(1, 2): 3}))).rows() == [([],), ([{"key": [1, 2], "value": 3}],)]
    for made in [collections.defaultdict(list, a=1), collections.OrderedDict(a=1), collections.Counter("a")]:
        assert sf.read(npy(objects(made))).rows() == [({"a": 1},)]
        assert sf.read(pickle.dumps(made, 2)).to_dicts() == [{"a": 1}]


@pytest.mark.parametrize("axes", [(0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)])
def test_a_transposed_array_in_a_pickle(axes):
    array = np.arange(24, dtype=">i2").reshape(2, 3, 4).transpose(axes)
    assert sf.read(pickle.dumps({"x": array}, 5))["x"].to_list() == array.tolist()


def test_a_zip_archive_without_arrays_is_no_npz(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("train/a.tfrecord", frame(numbered(0, 3)))
    for call in [sf.read, sf.read_npz, sf.inspect]:
        with pytest.raises(sf.UnsupportedError, match=r"no array.*train/a\.tfrecord"):
            call(tmp_path / "export.zip")
