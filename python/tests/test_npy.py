import io
import os
import pickle
import threading

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from arrays import assert_holds, columns, npy, with_header
from conftest import run_python

import shardframe as sf

MATRIX = np.arange(12, dtype="f4").reshape(4, 3)


@pytest.mark.filterwarnings("ignore:.*Python 2")
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "text",
    [
        "{'descr':'<i2','fortran_order':False,'shape':(2,3)}",
        '{"shape": (2, 3,), "fortran_order": True, "descr": ">i2"}   \n',
        "{u'descr': u'<i2', 'fortran_order': False, 'shape': (2L, 3L), }",
        "{'descr': '<' 'i\\x32', # type\n 'fortran_order': False,\n 'shape': (0x2, +3)}",
        "{'descr': '<f8', 'descr': 'int16', 'fortran_order': False, 'shape': (6,)}",
        "{'descr': '=h', 'fortran_order': True, 'shape': (6,)}",
        "{'descr': 'i2,u1', 'fortran_order': False, 'shape': (4,)}",
        "{'descr': [(('title', 'a'), '<i2'), ('', '|V1'), ('b', '?', 3)], 'fortran_order': False, 'shape': (2,)}",
    ],
)
def test_header_spellings(text, version):
    file = with_header(text, bytes([0, 1, 2, 1, 0, 1, 7, 8, 9, 1, 1, 0]), version)
    assert_holds(sf.read_npy(file), columns(np.load(io.BytesIO(file))))


@pytest.mark.parametrize(
    ("file", "error", "message"),
    [
        (b"", sf.CorruptDataError, "empty"),
        (b"PAR1" + bytes(20), sf.CorruptDataError, "Parquet"),
        (npy(MATRIX)[:-1], sf.CorruptDataError, "needs 48 bytes, but there are 47"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\x7f", sf.UnsupportedError, "max_header_bytes"),
        (b"\x93NUMPY\x04\x00\x00\x00", sf.UnsupportedError, "version 4.0"),
        (with_header("[" * 60000), sf.CorruptDataError, "malformed"),
        (with_header("{'descr':'<i2','fortran_order':False,'shape':[2]}"), sf.CorruptDataError, "tuple"),
        (with_header("{'descr':'<i2','fortran_order':False,'shape':(-1,)}"), sf.CorruptDataError, "length -1"),
        (with_header(f"{{'descr':'<i2','fortran_order':False,'shape':({2**62},4)}}"), sf.CorruptDataError, "too large"),
        (with_header(f"{{'descr':'<i2','fortran_order':False,'shape':({2**50},)}}"), sf.CorruptDataError, "truncated"),
        (with_header(f"{{'descr':'<i2','fortran_order':False,'shape':({2**50},0)}}"), sf.UnsupportedError, "expand"),
        (npy(np.array(["a", "\ud800"])), sf.SchemaError, "row 1: the text is not valid Unicode"),
        (npy(np.array([0, 2**62], "M8[s]")), sf.SchemaError, "row 1: .* overflows"),
        (npy(np.array([1000, 1001], "M8[ps]")), sf.SchemaError, "row 1: .* no exact value"),
        (npy(np.array([1], "m8[M]")), sf.SchemaError, "no exact value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, file, error, message):
    (tmp_path / "bad.npy").write_bytes(file)
    for read in [sf.read_npy, lambda path: sf.convert(path, tmp_path / "out.parquet", format="npy")]:
        with pytest.raises(error, match=message) as caught:
            read(tmp_path / "bad.npy")
        assert caught.value.file == str(tmp_path / "bad.npy")
    assert os.listdir(tmp_path) == ["bad.npy"]


def test_an_empty_npy_file_is_no_empty_shard(tmp_path):
    (tmp_path / "a.npy").touch()
    with pytest.raises(sf.CorruptDataError, match="empty"):
        sf.inspect(tmp_path)


def test_every_cut_is_an_error():
    file = npy(MATRIX)
    for length in range(len(file)):
        with pytest.raises(sf.CorruptDataError):
            sf.read_npy(file[:length])


def test_bytes_without_a_type_are_binary_with_a_warning():
    file = npy(np.array([b"\x80\x3f", b"\x00\xc0", b"\0\0"], "V2"))
    with pytest.warns(sf.ShardframeWarning, match="bfloat16"):
        assert sf.read_npy(file)["data"].to_list() == [b"\x80\x3f", b"\x00\xc0", b"\0\0"]
    assert_holds(sf.read_npy(file, dtype="bfloat16"), {"data": np.array([1, -2, 0], "f4")})


def test_files_make_one_table(tmp_path, engine):
    for name, array in [("2", MATRIX[:1]), ("10", np.asfortranarray(MATRIX[1:]).astype(">f4"))]:
        np.save(tmp_path / name, array)
    scan = pickle.loads(pickle.dumps(sf.scan_npy(tmp_path, column_name="x", row_index_name="row")))
    assert_holds(scan.collect(engine=engine), {"row": np.arange(4, dtype="u4"), "x": MATRIX})
    assert scan.select(pl.len()).collect(engine=engine).item() == 4
    assert_holds(scan.filter(pl.col("row") > 0).select("x").head(2).collect(engine=engine), {"x": MATRIX[1:3]})


@pytest.mark.parametrize("other", [MATRIX.astype("f8"), MATRIX[:, :2], np.zeros(1, "i4,i4")])
def test_files_that_disagree_are_both_named(tmp_path, other):
    np.save(tmp_path / "a", MATRIX)
    np.save(tmp_path / "b", other)
    with pytest.raises(sf.SchemaError, match=r"b\.npy: .*a\.npy"):
        sf.read_npy(tmp_path)


def test_fields_are_matched_by_name():
    first, second = np.array([(1, "a")], [("n", "i4"), ("s", "U1")]), np.array([("bc", 2)], [("s", "U2"), ("n", "i4")])
    assert sf.read_npy([npy(first), npy(second)]).rows() == [(1, "a"), (2, "bc")]


def test_row_per_file(tmp_path):
    for rows in range(5):
        np.save(tmp_path / str(rows), MATRIX[:rows])
    frame = sf.read_npy(tmp_path, row_per_file=True, include_file_paths="path")
    assert frame.schema["data"] == pl.List(pl.Array(pl.Float32, 3))
    assert frame.rows() == [(MATRIX[:rows].tolist(), str(tmp_path / f"{rows}.npy")) for rows in range(5)]


@pytest.mark.parametrize("order", "CF")
def test_split_columns(order):
    file = npy(np.array(MATRIX, order=order))
    assert_holds(sf.read_npy(file, split_columns=True), {f"column_{i}": MATRIX[:, i] for i in range(3)})
    assert_holds(
        sf.read_npy(file, split_columns=list("xyz"), columns=["z", "x"]), {"z": MATRIX[:, 2], "x": MATRIX[:, 0]}
    )
    with pytest.raises(sf.SchemaError, match="3 names"):
        sf.read_npy(file, split_columns=["x"])


def test_tensors_keep_their_shape(tmp_path):
    cube = np.arange(24, dtype="i2").reshape(2, 3, 4)
    batches = sf.open_batches(npy(cube), fixed_shape_tensor=True)
    np.testing.assert_array_equal(pa.table(batches)["data"].chunk(0).to_numpy_ndarray(), cube)
    sf.write_npy(batches, tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), cube)


def test_arrays_that_follow_each_other():
    assert_holds(sf.read_npy(npy(MATRIX, MATRIX[:0], MATRIX[:1])), {"data": MATRIX[[0, 1, 2, 3, 0]]})
    with pytest.warns(sf.ShardframeWarning, match="trailing bytes"):
        assert_holds(sf.read_npy(npy(MATRIX) + b"\n"), {"data": MATRIX})
    with pytest.raises(sf.SchemaError, match=r"another type.*n_rows. of at most 4"):
        sf.read_npy(npy(MATRIX, np.arange(3)))
    assert_holds(sf.read_npy(npy(MATRIX, np.arange(3)), n_rows=4), {"data": MATRIX})


@pytest.mark.posix
@pytest.mark.parametrize("order", "CF")
def test_a_pipe(tmp_path, order):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[npy(np.array(MATRIX, order=order), MATRIX)])
    writer.start()
    assert_holds(sf.read_npy(tmp_path / "pipe"), {"data": np.concatenate([MATRIX, MATRIX])})
    writer.join()


def test_only_a_mapped_frame_follows_its_file(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(4))
    owned, mapped = sf.read_npy(tmp_path / "a.npy"), sf.read_npy(tmp_path / "a.npy", memory_map=True)
    np.load(tmp_path / "a.npy", mmap_mode="r+")[0] = 9
    assert (owned["data"][0], mapped["data"][0]) == (0, 9)


def test_head_and_map_do_not_read_a_huge_file(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "f4", (2**28, 1024))[0, 0] = 1
    code = """
        import sys, shardframe as sf
        print(sf.scan_npy(sys.argv[1]).head(2).collect()["data"][0][0])
        print(sf.read_npy(sys.argv[1], memory_map=True).height)
    """
    assert run_python(code, tmp_path / "a.npy").stdout.split() == ["1.0", str(2**28)]


def test_convert_and_inspect(tmp_path):
    array = np.array([(1, "a", [0.5, 1]), (2, "bc", [2, 3])], [("n", ">i4"), ("s", "U2"), ("v", "f4", 2)])
    np.save(tmp_path / "in.npy", array)
    assert sf.convert(tmp_path / "in.npy", tmp_path / "out.parquet").rows == 2
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {name: array[name].tolist() for name in "nsv"}
    report = sf.inspect(tmp_path / "in.npy")
    assert (report.format, report.records) == ("npy", 2)
    assert [(column.dtype, column.kinds, column.shape, column.sample) for column in report.features[:2]] == [
        ("Int32", [">i4"], [2], "1"),
        ("String", ["<U2"], [2], '"a"'),
    ]


def test_bytes_without_a_type_get_a_warning_in_any_file():
    text, void = np.array([b"ab"]), np.array([b"ab"], "V2")
    for source in [[npy(text), npy(void)], npy(text, void)]:
        with pytest.warns(sf.ShardframeWarning, match="V2"):
            sf.read_npy(source)
