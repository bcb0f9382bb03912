import io
import zipfile

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from arrays import assert_holds, npy, npz, objects, with_header

import shardframe as sf

X, Y = np.arange(12.0).reshape(4, 3), np.arange(4)
SAVES = [np.savez, np.savez_compressed]


def archive(*entries, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as zipped:
        for name, content in entries:
            zipped.writestr(name, content)
    return file.getvalue()


def test_members_are_chosen_by_name_or_glob():
    file = npz(x_train=X, y_train=Y, x_test=X[:1], code=objects(range(1)))
    assert_holds(sf.read_npz(file, members="*_train"), {"x_train": X, "y_train": Y})
    assert_holds(sf.read_npz(file, columns=["y_train", "x_train"]), {"y_train": Y, "x_train": X})
    with pytest.raises(sf.SchemaError, match=r'4 rows \("x_train", "y_train"\), 1 rows \("x_test"\)'):
        sf.scan_npz(file, members=["x_*", "y_*"])
    with pytest.raises(sf.SchemaError, match='no member "z"'):
        sf.scan_npz(file, members="z")


def test_single_items_repeat(engine):
    scan = sf.scan_npz(npz(name=np.array("a"), y=Y))
    assert scan.collect(engine=engine).rows() == [("a", row) for row in range(4)]
    assert scan.select("name").collect(engine=engine).height == 4
    assert sf.read_npz(npz(a=np.array(1), b=np.array(2.0))).rows() == [(1, 2.0)]


def test_row_per_file():
    files = [npz(x=X[:rows], label=np.array(rows), y=Y) for rows in [1, 3]]
    assert sf.read_npz(files, row_per_file=True).rows() == [(X[:rows].tolist(), rows, Y.tolist()) for rows in [1, 3]]


def test_archives_must_have_the_same_members():
    assert sf.read_npz([npz(a=Y, b=-Y), npz(b=-Y, a=Y)]).rows() == [(row, -row) for row in range(4)] * 2
    with pytest.raises(sf.SchemaError, match='lacks "b" and also has "c"'):
        sf.read_npz([npz(a=Y, b=Y), npz(a=Y, c=Y)])


@pytest.mark.parametrize("save", SAVES)
def test_large_members_stream_in_step(save):
    rng = np.random.default_rng(0)
    members = {"c": rng.integers(9, size=100_000), "f": np.asfortranarray(rng.integers(9, size=(100_000, 2, 3)))}
    batches = list(sf.open_batches(npz(save, **members), batch_bytes=2**18, n_threads=3))
    assert len(batches) > 10
    for name, array in members.items():
        np.testing.assert_array_equal(pl.concat(batches)[name].to_numpy(), array)


def test_odd_archives():
    assert_holds(sf.read_npz(archive(("y.npy", npy(Y)), method=zipfile.ZIP_BZIP2)), {"y": Y})
    with pytest.raises(sf.UnsupportedError, match=r'member "y".*lzma'):
        sf.read_npz(archive(("y.npy", npy(Y)), method=zipfile.ZIP_LZMA))
    with pytest.warns(sf.ShardframeWarning, match="not an array"):
        assert sf.read_npz(archive(("y", npy(Y[:1])), ("note.txt", b"hello"))).rows() == [(0, b"hello")]
    with pytest.warns(UserWarning, match="Duplicate"):
        twice = archive(("y.npy", npy(X)), ("y.npy", npy(Y)))
    with pytest.warns(sf.ShardframeWarning, match="only the last"):
        assert_holds(sf.read_npz(twice), {"y": Y})
    assert sf.read_npz(npz()).shape == (0, 0)


@pytest.mark.filterwarnings("ignore:.*is not an array")
@pytest.mark.parametrize("save", SAVES)
def test_damage_is_an_error_or_changes_nothing(save):
    file = npz(save, x=X, y=Y)
    for position in range(len(file)):
        with pytest.raises(sf.ShardframeError):
            sf.read_npz(file[:position])
        try:
            frame = sf.read_npz(file[:position] + bytes([file[position] ^ 0x10]) + file[position + 1 :])
        except sf.ShardframeError as error:
            assert "panicked" not in str(error)
        else:
            assert_holds(frame, {"x": X, "y": Y})


def test_a_damaged_member_is_named_and_harms_no_other(tmp_path):
    (tmp_path / "a.npz").write_bytes(npz(x=X, y=Y).replace(X.tobytes(), (X + 1).tobytes()))
    with pytest.raises(sf.CorruptDataError, match=r'a\.npz: member "x": its CRC'):
        sf.read_npz(tmp_path / "a.npz")
    assert_holds(sf.scan_npz(tmp_path / "a.npz").select("y").collect(), {"y": Y})


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("scheme", ["csr", "csc", "coo", "bsr", "dia"])
def test_sparse_matrices(tmp_path, scheme, compressed):
    dense = np.random.default_rng(0).integers(-20, 9, (12, 8)).clip(0).astype("f4")
    matrix = scipy.sparse.coo_array(dense)
    scipy.sparse.save_npz(
        tmp_path / "m", matrix.tobsr((3, 2)) if scheme == "bsr" else matrix.asformat(scheme), compressed
    )
    entries = scipy.sparse.load_npz(tmp_path / "m.npz").tocoo()
    frame = pl.concat(sf.open_batches(tmp_path / "m.npz", batch_bytes=2000))
    assert frame.schema == {"row": pl.Int64, "col": pl.Int64, "value": pl.Float32}
    assert sorted(frame.rows()) == sorted(zip(entries.row, entries.col, entries.data, strict=True))
    assert sf.read_npz(tmp_path / "m.npz", members="shape")["shape"].to_list() == [12, 8]


@pytest.mark.parametrize(("indptr", "indices"), [([0, 1, 1], [0, 1]), ([0, 3, 2], [0, 1]), ([0, 1, 2], [0, 2])])
def test_damaged_sparse_matrices(indptr, indices):
    with pytest.raises(sf.CorruptDataError, match="sparse matrix is damaged"):
        sf.read_npz(npz(format=b"csr", shape=[2, 2], data=[1, 2], indptr=indptr, indices=indices))


def test_inspect_lists_members_that_make_no_table():
    with pytest.warns(sf.ShardframeWarning, match="builtins.range"):
        report = sf.inspect(npz(np.savez_compressed, x=X, y=Y[:2], code=objects(range(1))))
    assert report.files[0].compression == "deflate"
    assert [(member.name, member.dtype, member.shape) for member in report.features] == [
        ("x", "Array(Float64, 3)", [4, 3]),
        ("y", "Int64", [2]),
        ("code", "unreadable", [1]),
    ]


def test_the_rows_do_not_depend_on_the_projection():
    assert sf.read_npz(npz(y=Y, s=np.array(7)), columns=["s"]).rows() == [(7,)] * 4
    with pytest.raises((sf.SchemaError, pl.exceptions.ComputeError), match="differ in length"):
        sf.scan_npz([npz(a=Y, b=Y), npz(a=Y, b=Y[:1])]).select("b").collect()


def test_a_deflated_pickle_is_bounded_by_its_stored_size():
    member = with_header("{'descr':'|O','fortran_order':False,'shape':(1,)}", b"\x80\x03" + b"]" * 500_000 + b".")
    with pytest.raises(sf.UnsupportedError, match="max_expansion_bytes"):
        sf.read_npz(
            archive(("x.npy", member), method=zipfile.ZIP_DEFLATED), limits=sf.Limits(max_expansion_bytes=2**20)
        )


@pytest.mark.parametrize("odd", [{"indices": objects(1, None)}, {"data": objects(1, 2)}, {"data": np.zeros(2, "S1")}])
def test_sparse_members_must_hold_numbers(odd):
    members = {"format": b"csr", "shape": [1, 2], "data": [1, 2], "indptr": [0, 2], "indices": [0, 1]}
    with pytest.raises(sf.CorruptDataError, match="sparse matrix is damaged"):
        sf.read_npz(npz(**members | odd))
