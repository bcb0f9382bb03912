"""`open_dataset`."""

import datetime as dt
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from records import Empty, example, numbered, write
from shards import ROWS, SEEKABLE, WRITERS, write_uneven

import shardframe as sf


@pytest.mark.parametrize("kind", SEEKABLE)
def test_any_rows_in_any_order(tmp_path, kind):
    data = sf.open_dataset(write_uneven(tmp_path, kind), row_index_name="row")
    rows = [*random.Random(0).choices(range(ROWS), k=300), 0, 699, 700, 701, ROWS - 1]
    assert len(data) == ROWS and data.schema == sf.scan(tmp_path, row_index_name="row").collect_schema()
    assert data[rows]["n"].tolist() == data[np.array(rows)]["row"].tolist() == rows
    assert [row["n"] for row in data.__getitems__(rows)] == sf.take(tmp_path, rows)["n"].to_list() == rows
    assert (data[-1]["n"], data[np.int32(3)]["n"], data[np.array(4)]["n"]) == (ROWS - 1, 3, 4)
    assert data[995::2]["n"].tolist() == [995, 997, 999] and data[[]]["n"].shape == (0,)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda row: data[row]["n"], rows)) == rows
    copy = pickle.loads(pickle.dumps(data))
    assert copy[rows]["n"].tolist() == rows and repr(copy) == repr(data)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_file_for_each_sample(tmp_path, save):
    for n in range(5):
        save(tmp_path / f"{n}.npz", points=np.full((n + 1, 3), n), label=n)
    data = sf.open_dataset(tmp_path, row_per_file=True)
    assert np.array_equal(data[3]["points"], np.full((4, 3), 3)) and data[[4, 0]]["label"].tolist() == [4, 0]
    assert repr(data) == "<shardframe.Dataset of 5 rows in 5 files from '0.npz'>"


def test_one_row_has_its_own_lengths_and_nulls(tmp_path):
    path = write(tmp_path / "a", [example(ids=[1, 2], x=0.5, text="a"), example(ids=Empty(int), text="b")])
    data = sf.open_dataset(path)
    first, second = data
    assert (first["ids"].tolist(), first["x"], first["text"]) == ([1, 2], 0.5, "a") and first["x"].dtype == "f4"
    assert (second["ids"].tolist(), second["x"], sorted(second)) == ([], None, ["ids", "text", "x"])
    with pytest.raises(sf.SchemaError, match="fill_null"):
        data[:]
    both = sf.open_dataset(path, pad_value=-1, fill_null=2)[:]
    assert (both["ids"].tolist(), both["ids_length"].tolist()) == ([[1, 2], [-1, -1]], [2, 0])
    assert both["x"].tolist() == [0.5, 2]


@pytest.mark.parametrize("order", "CF")
def test_rows_of_an_array_are_numpys(tmp_path, order):
    array = np.asarray(np.random.default_rng(0).random((40, 3, 2)).astype(">f4"), order=order)
    np.save(tmp_path / "a.npy", array)
    data = sf.open_dataset(tmp_path / "a.npy", column_name="x")
    assert np.array_equal(data[[7, 39, 7]]["x"], array[[7, 39, 7]]) and np.array_equal(data[5]["x"], array[5])


def test_bad_numbers(tmp_path):
    data = sf.open_dataset(write(tmp_path / "a", numbered(0, 3)))
    for rows in [3, -4, [0, 3], 2**70]:
        with pytest.raises(IndexError):
            data[rows]
    for rows in [True, np.array([True, False, True]), 1.0, "n", [[0]]]:
        with pytest.raises(TypeError):
            data[rows]


@pytest.mark.parametrize("kind", sorted(WRITERS.keys() - SEEKABLE.keys()))
def test_files_without_random_access_name_the_way_out(tmp_path, kind):
    with pytest.raises(sf.UnsupportedError, match=r"(?s)part\d.*convert it to plain TFRecord"):
        sf.open_dataset(write_uneven(tmp_path, kind))


def test_more_shards_than_may_be_open(tmp_path):
    for n in range(200):
        write(tmp_path / f"{n:03}", numbered(n, n + 1))
    assert sf.open_dataset(tmp_path)[::-1]["n"].tolist() == [*range(199, -1, -1)]


def test_a_replaced_file_is_not_read_at_old_offsets(tmp_path):
    pickled = pickle.dumps(sf.open_dataset(write(tmp_path / "a", numbered(0, 9))))
    write(tmp_path / "a", numbered(10, 20))
    with pytest.raises((OSError, sf.ShardframeError), match="changed"):
        pickle.loads(pickled)[3]


@pytest.mark.parametrize("kind", sorted(SEEKABLE.keys() - {"ipc"}))
def test_a_store(tmp_path, s3, url, kind):
    for path in write_uneven(tmp_path, kind).iterdir():
        s3.put(f"{url}/{path.name}", path.read_bytes())
    data = sf.open_dataset(url, storage_options=s3.options)
    assert data[[999, 700, 3]]["n"].tolist() == [999, 700, 3]


@pytest.mark.parametrize("options", [{}, {"pad_value": {"ids": -1, "words": "?"}}, {"pad_to": {"ids": 5}}], ids=str)
def test_collate_gives_the_batch_of_those_rows(tmp_path, options):
    rng = random.Random(0)

    def some(make):
        return [make() for _ in range(rng.randrange(4))] if rng.random() < 0.9 else None

    makers = {
        "n": lambda: rng.choice([None, 1, 2]),
        "image": lambda: rng.choice([None, b"a\0", b""]),
        "day": lambda: rng.choice([None, dt.date(2026, 1, 1)]),
        "ids": lambda: some(lambda: rng.randrange(9)),
        "words": lambda: some(lambda: "w\0"),
        "grid": lambda: some(lambda: some(rng.random)),
        "boxes": lambda: some(lambda: {"x": rng.random(), "tags": some(lambda: 7)}),
    }
    pq.write_table(pa.table({name: [make() for _ in range(99)] for name, make in makers.items()}), tmp_path / "a")
    sf.convert(tmp_path / "a", tmp_path / "a.arrow", compression="none")
    data = sf.open_dataset(tmp_path / "a.arrow", fill_null=0, **options)
    for size in [0, 1, 1, 2, 2, 3, 40]:
        rows = rng.choices(range(99), k=size)
        found, expected = data.collate(data._getitems(rows)), data[rows]
        assert list(found) == list(expected)
        for name, array in expected.items():
            assert (found[name].dtype, found[name].tolist()) == (array.dtype, array.tolist()), name
    changed = data.collate([{"ids": data[n]["ids"][:1], "own": np.ones(n)} for n in [1, 2]])
    assert changed["own"].tolist() == [[1, 0], [1, 1]] and "n" not in changed
    unfilled = sf.open_dataset(tmp_path / "a.arrow")
    with pytest.raises(sf.SchemaError, match="fill_null"):
        unfilled.collate(unfilled._getitems(range(99)))


def test_a_stored_length_clashes_only_in_a_batch(tmp_path):
    sf.write_tfrecord(pl.DataFrame({"ids": [[1, 2], [3]], "ids_length": [7, 8]}), tmp_path / "a")
    data = sf.open_dataset(tmp_path / "a")
    assert data.collate([data[1], data[0]])["ids_length"].tolist() == [8, 7]
    with pytest.raises(sf.SchemaError, match="two arrays"):
        data[[0, 1]]
