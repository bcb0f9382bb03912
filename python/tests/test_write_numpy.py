import datetime as dt
import os
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from arrays import npy, with_header

import shardframe as sf

MATRIX = np.arange(12, dtype="f4").reshape(4, 3)
WRITERS = [sf.write_npy, sf.write_npz]


@pytest.mark.parametrize("order", "CF")
def test_files_are_those_of_numpy(tmp_path, order):
    summary = sf.write_npy(pl.DataFrame(MATRIX), tmp_path / "new/a.npy", stack=True, order=order)
    assert (tmp_path / "new/a.npy").read_bytes() == npy(np.array(MATRIX, order=order))
    assert summary == sf.WriteSummary(files=[str(tmp_path / "new/a.npy")], rows=4, bytes=176)


@pytest.mark.parametrize(
    ("names", "version"), [(["é", "b"], 1), (list(map(str, range(5000))), 2), (["名", "'\\\n"], 3)]
)
def test_the_lowest_version_that_fits(tmp_path, names, version):
    sf.write_npy(pl.DataFrame({name: [True] for name in names}), tmp_path / "a.npy")
    file = (tmp_path / "a.npy").read_bytes()
    assert (file[6], (len(file) - len(names)) % 64) == (version, 0)
    assert np.load(tmp_path / "a.npy", max_header_size=10**6).dtype.names == tuple(names)


def test_stored_members_are_aligned(tmp_path):
    sf.write_npz(pl.DataFrame({"é": MATRIX, "a:0": MATRIX + 1}), tmp_path / "a.npz")
    assert zipfile.ZipFile(tmp_path / "a.npz").namelist() == ["é.npy", "a:0.npy"]
    assert [(tmp_path / "a.npz").read_bytes().index(npy(array)) % 64 for array in [MATRIX, MATRIX + 1]] == [0, 0]
    np.testing.assert_array_equal(sf.read_npz(tmp_path / "a.npz", memory_map=True)["a:0"].to_numpy(), MATRIX + 1)


def test_arrow_streams(tmp_path):
    table = pa.table({"s": pa.array(["a", "bcd", "a"]).dictionary_encode(), "v": [[1, 2], [3, 4], [5, 6]]})
    sf.write_npy(table.slice(1).to_reader(max_chunksize=1), tmp_path / "a.npy")
    assert (tmp_path / "a.npy").read_bytes() == npy(
        np.array([("bcd", [3, 4]), ("a", [5, 6])], [("s", "U3"), ("v", "i8", 2)])
    )


def test_text_beyond_memory_is_spooled(tmp_path):
    text = pl.DataFrame({"s": [b"a" * 50_000] * 1000})
    sf.write_npy(pl.concat([text.lazy()] * 3 + [pl.LazyFrame({"s": [b"b" * 50_001]})]), tmp_path / "a.npy")
    array = np.load(tmp_path / "a.npy", mmap_mode="r")
    assert (array.shape, array[-2], array[-1]) == ((3001,), b"a" * 50_000, b"b" * 50_001)
    assert os.listdir(tmp_path) == ["a.npy"]


def test_nulls(tmp_path):
    frame = pl.DataFrame({"n": [1, None], "s": ["a", None], "v": [[1.5, None], None], "t": [dt.date(2026, 1, 1), None]})
    sf.write_npz(frame, tmp_path / "a.npz", fill_null=-1)
    with np.load(tmp_path / "a.npz") as archive:
        assert [archive[name].tolist() for name in "nsvt"] == [
            [1, -1],
            ["a", "-1"],
            [[1.5, -1], [-1, -1]],
            [dt.date(2026, 1, 1), None],
        ]
    with pytest.raises(sf.SchemaError, match="is no Int64"):
        sf.write_npz(frame, tmp_path / "a.npz", fill_null=0.5)


@pytest.mark.parametrize("write", WRITERS)
def test_a_time_zone_is_dropped_with_a_warning(tmp_path, write):
    noon = pl.Series("t", [dt.datetime(2026, 1, 1, 12)]).dt.replace_time_zone("Asia/Tokyo")
    with pytest.warns(sf.ShardframeWarning, match="Asia/Tokyo"):
        write(noon, tmp_path / "a")
    loaded = np.load(tmp_path / "a")
    assert (loaded if write is sf.write_npy else loaded["t"]).tolist() == [dt.datetime(2026, 1, 1, 3)]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.Series([1, None]), "row 1: NumPy has no null.*fill_null"),
        (pl.Series(["a", "b\0"]), "row 1: .*NUL"),
        (pl.Series([b"\0"]), "row 0: .*NUL"),
        (pl.Series([[1], [2, 3]]), "row 1: the list has 2 values"),
        (pl.Series([dt.time(1)]), "no dtype for Time"),
        (pl.Series([1]).cast(pl.Decimal(5, 1)), "no dtype for Decimal"),
        (pl.Series([None]), "no dtype for Null"),
        (pl.Series([object()]), "Python objects"),
    ],
)
def test_a_refusal_names_the_column_and_keeps_the_old_file(tmp_path, write, column, message):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(sf.SchemaError, match=f"column .x.*{message}"):
        write(column.alias("x"), tmp_path / "a")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("write", WRITERS)
def test_a_failing_query_keeps_its_error_and_leaves_no_file(tmp_path, write):
    with pytest.raises(pl.exceptions.InvalidOperationError):
        write(pl.LazyFrame({"x": ["1", "a"]}).cast(pl.Int8), tmp_path / "new/a")
    assert os.listdir(tmp_path) == []


def test_a_scan_can_replace_its_own_file(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(3))
    sf.write_npy(sf.scan_npy(tmp_path / "a.npy").select(pl.all() * 2), tmp_path / "a.npy")
    assert np.load(tmp_path / "a.npy").tolist() == [0, 2, 4]


def test_no_rows(tmp_path):
    sf.write_npy(pl.LazyFrame(schema={"x": pl.Array(pl.Float32, 3)}), tmp_path / "a.npy")
    assert (tmp_path / "a.npy").read_bytes() == npy(MATRIX[:0])


@pytest.mark.parametrize(
    "old",
    [
        None,
        npy(np.arange(9, dtype=">i8")),
        with_header("{'descr':'<i8','fortran_order':False,'shape':(9,)}", np.arange(9).tobytes()),
    ],
    ids=["missing", "big-endian", "no room in the header"],
)
def test_append(tmp_path, old):
    if old:
        (tmp_path / "a.npy").write_bytes(old)
    assert sf.write_npy(pl.Series([9, 10]), tmp_path / "a.npy", append=True).rows == 2
    assert np.load(tmp_path / "a.npy").tolist() == list(range(0 if old else 9, 11))
    assert os.listdir(tmp_path) == ["a.npy"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (MATRIX, pl.Series(MATRIX[:, :2])),
        (MATRIX, pl.Series(MATRIX.astype("f8"))),
        (np.asfortranarray(MATRIX), pl.Series(MATRIX)),
        (np.array(["ab"]), pl.Series(["abc"])),
        (np.zeros(1, "i8,i8"), pl.DataFrame({"f1": [1], "f0": [1]})),
        (np.arange(3), pl.concat([pl.DataFrame({"x": range(2_000_000)}), pl.DataFrame({"x": [1, None]})])),
    ],
)
def test_a_failed_append_changes_nothing(tmp_path, old, new):
    np.save(tmp_path / "a.npy", old)
    with pytest.raises(sf.ShardframeError):
        sf.write_npy(new, tmp_path / "a.npy", append=True)
    assert (tmp_path / "a.npy").read_bytes() == npy(old)


def test_appends_at_once_lose_no_rows(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: sf.write_npy(pl.Series([row]), tmp_path / "a.npy", append=True), range(24)))
    assert sorted(np.load(tmp_path / "a.npy")) == list(range(24))


def test_a_file_that_appears_meanwhile_is_replaced(tmp_path):
    path, is_done = tmp_path / "a.npy", threading.Event()

    def flicker():
        while not is_done.is_set():
            path.touch()
            path.unlink()

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(flicker)
        try:
            assert [sf.write_npy(pl.Series([1]), path).rows for _ in range(500)] == [1] * 500
        finally:
            is_done.set()
        other.result()


def test_append_keeps_the_titles_of_fields(tmp_path):
    array = np.zeros(3, [(("Title", "a"), "i8"), ("b", "i8")])
    np.save(tmp_path / "a.npy", array[:2])
    sf.write_npy(pl.DataFrame({"a": [0], "b": [0]}), tmp_path / "a.npy", append=True)
    assert (tmp_path / "a.npy").read_bytes() == npy(array)


@pytest.mark.parametrize(("dtype", "fill"), [(pl.Float16, -99999), (pl.Float32, 1e300), (pl.Float32, 2**24 + 1)])
def test_a_fill_value_is_not_changed(tmp_path, dtype, fill):
    with pytest.raises(sf.SchemaError, match="fill_null"):
        sf.write_npy(pl.Series([None], dtype=dtype), tmp_path / "a.npy", fill_null=fill)


def test_values_under_a_null_set_no_length(tmp_path):
    masked = pa.StructArray.from_arrays([pa.array([[1, 2, 3], [4]])], ["v"], mask=pa.array([True, False]))
    sf.write_npy(pa.table({"s": masked}), tmp_path / "a.npy", fill_null=0.0)
    assert np.load(tmp_path / "a.npy")["v"].tolist() == [[0], [4]]


@pytest.mark.parametrize("fill", [True, np.True_])
def test_a_bool_fills_each_column_as_its_own_type(tmp_path, fill):
    schema = {"b": pl.Boolean, "i": pl.Int8, "f": pl.Float32, "s": pl.String}
    sf.write_npy(pl.DataFrame({name: [None] for name in schema}, schema), tmp_path / "a.npy", fill_null=fill)
    assert np.load(tmp_path / "a.npy").tolist() == [(True, 1, 1.0, "true")]


def test_arrays_take_sizes_of_shards_and_limits(tmp_path):
    files = sf.write_npz(pl.Series("n", range(5)), tmp_path / "a.npz", max_rows_per_file=3).files
    assert [np.load(file)["n"].tolist() for file in files] == [[0, 1, 2], [3, 4]]
    np.save(tmp_path / "a.npy", [1])
    with pytest.raises(sf.UnsupportedError, match="max_header_bytes"):
        sf.write_npy(pl.Series([2]), tmp_path / "a.npy", append=True, limits=sf.Limits(max_header_bytes=10))
