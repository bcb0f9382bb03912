"""Epochs of `open_batches`: shuffled, in equal steps, and resumable."""

import gzip
import os
import pickle
import random
import threading

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import run_python
from pyarrow import feather
from records import example, frame, numbered, write
from shards import ROWS, SEEKABLE, WRITERS, write_uneven

import shardframe as sf

SHUFFLED = {"columns": ["n"], "shuffle": True, "shuffle_buffer_bytes": 3000}


def steps(batches):
    return [batch["n"].tolist() for batch in batches.numpy()]


def flat(lists):
    return [item for each in lists for item in each]


@pytest.fixture(params=WRITERS)
def source(request, tmp_path):
    return write_uneven(tmp_path / request.param, request.param)


@pytest.fixture
def plain(tmp_path):
    return write_uneven(tmp_path, "tfrecord")


@pytest.mark.parametrize("options", [SHUFFLED, {"columns": ["n"], "balance": "rows"}], ids=["shuffled", "ordered"])
def test_ranks_have_equal_steps_and_every_row_once(source, options):
    draw = random.Random(0)
    for ranks, size in [(1, 64), (3, 333), (7, 2), *((draw.randint(2, 40), draw.randint(2, 90)) for _ in range(4))]:
        batches = sf.open_batches(source, batch_size=size, **options)
        shards = [batches.replace(shard=(rank, ranks)) for rank in range(ranks)]
        epochs = list(map(steps, shards))
        assert {len(epoch) for epoch in epochs} == {shard.num_batches() for shard in shards} == {len(epochs[0])}
        assert {len(flat(epoch)) for epoch in epochs} <= {ROWS // ranks, ROWS // ranks + 1}
        assert all(0 < len(batch) <= size for batch in flat(epochs))
        rows = flat(flat(epochs))
        assert sorted(rows) == [*range(ROWS)] and (rows != sorted(rows)) == ("shuffle" in options)


def test_drop_last_gives_only_full_batches(source):
    batches = sf.open_batches(source, batch_size=167, drop_last=True, **SHUFFLED)
    epochs = [steps(batches.replace(shard=(rank, 3))) for rank in range(3)]
    assert [list(map(len, epoch)) for epoch in epochs] == [[167]] * 3
    assert len(set(flat(flat(epochs)))) == 3 * 167


@pytest.mark.parametrize("options", [SHUFFLED, {"columns": ["n"]}], ids=["shuffled", "ordered"])
def test_a_resumed_epoch_is_the_rest_of_the_whole(source, options):
    options = {"batch_size": 37, "shard": (1, 2), "epoch": 3, **options}
    whole = steps(sf.open_batches(source, **options))
    for start in range(len(whole) + 1):
        resumed = sf.open_batches(source, start_batch=start, **options)
        assert steps(resumed) == whole[start:] and resumed.num_batches() == len(whole)


def test_the_order_depends_on_nothing_but_its_options(source):
    def order(**options):
        return flat(steps(sf.open_batches(source, **{"batch_size": 50, **SHUFFLED, **options})))

    first = order(n_threads=1)
    assert order(n_threads=2) == order(n_threads=9) == order(batch_size=7) == order(batch_size=None) == first
    assert order(columns=None) == first
    assert len({tuple(first), tuple(order(seed=1)), tuple(order(epoch=1)), tuple(order(seed=1, epoch=1))}) == 4


def test_an_index_does_not_change_the_order(plain):
    before = steps(sf.open_batches(plain, batch_size=50, **SHUFFLED))
    sf.index(plain)
    code = f"import shardframe as sf, sys; b = sf.open_batches(sys.argv[1], batch_size=50, **{SHUFFLED})"
    assert run_python(f"{code}; print([batch['n'].tolist() for batch in b.numpy()])", plain).stdout == f"{before}\n"


def test_frames_arrays_and_arrow_agree(plain):
    batches = sf.open_batches(plain, batch_size=50, shuffle=True, row_index_name="row", include_file_paths="path")
    frames = pl.concat(batches)
    assert frames["n"].to_list() == flat(steps(batches)) == pa.table(batches)["n"].to_pylist()
    assert frames.sort("n").equals(sf.read(plain, row_index_name="row", include_file_paths="path"))


def test_sorted_labels_are_mixed_with_a_small_buffer(tmp_path):
    path = write(tmp_path / "a", [example(label=n // 2000) for n in range(20_000)])
    batches = sf.open_batches(path, batch_size=200, shuffle=True, shuffle_buffer_bytes=path.stat().st_size // 10)
    assert min(len(set(batch["label"])) for batch in batches.numpy()) >= 9


def test_replace_starts_a_new_epoch_at_its_first_batch(plain):
    resumed = sf.open_batches(plain, batch_size=100, epoch=2, start_batch=4, **SHUFFLED)
    assert [len(steps(resumed.replace(epoch=epoch))) for epoch in [2, 3]] == [6, 10]
    assert steps(resumed.replace(epoch=3)) == steps(sf.open_batches(plain, batch_size=100, epoch=3, **SHUFFLED))


def test_a_pickle_needs_no_second_count(tmp_path):
    batches = sf.open_batches(write_uneven(tmp_path, "gzip"), batch_size=30, shard=(0, 2), **SHUFFLED)
    expected, pickled = steps(batches), pickle.dumps(batches)
    assert steps(pickle.loads(pickled)) == expected
    for path in tmp_path.iterdir():
        path.unlink()
    assert pickle.loads(pickled).replace(shard=(1, 5), epoch=1).num_batches() == 7


@pytest.mark.posix
def test_a_forked_worker_never_calls_polars(plain):
    code = """
        import multiprocessing, sys
        import polars as pl, shardframe as sf

        def work(index):
            pl.DataFrame = pl.Series = None
            own = sf.open_batches(sys.argv[1], batch_size=10, shard=(index, 2))
            mine = batches.replace(shard=(index, 2))
            return [sum(len(batch["n"]) for batch in each.numpy()) for each in [own, mine]] + [int(data[index]["n"])]

        batches, data = sf.open_batches(sys.argv[1], batch_size=10, shuffle=True), sf.open_dataset(sys.argv[1])
        running = iter(batches)
        next(running).sort("n"), data[5]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print([sum(counts) for counts in zip(*pool.map(work, range(2)))])
    """
    result = run_python(code, plain)
    assert result.stdout == "[1000, 1000, 1]\n", result.stderr


def test_a_store_gives_the_same_order(plain, s3, url):
    for path in plain.iterdir():
        s3.put(f"{url}/{path.name}", path.read_bytes())
    remote = sf.open_batches(url, batch_size=50, storage_options=s3.options, **SHUFFLED)
    assert steps(remote) == steps(sf.open_batches(plain, batch_size=50, **SHUFFLED))


def test_damage_is_an_error_of_the_epoch(tmp_path):
    content = bytearray(frame(numbered(0, 500)))
    content[-6] ^= 1
    (tmp_path / "a").write_bytes(content)
    batches = sf.open_batches(tmp_path / "a", infer_schema_length=1, shuffle=True)
    with pytest.raises(sf.CorruptDataError, match="record 499"):
        steps(batches)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle": True, "shard": (0, 1001)}, "1001 shards, but only 1000 rows.*fewer"),
        ({"balance": "rows", "shard": (0, 3), "batch_size": 1}, "drop_last"),
        ({"batch_size": 100, "start_batch": 11}, "no batch 11: the epoch has 10"),
        ({"start_batch": 1}, "cannot be counted or resumed.*batch_size"),
        ({"batch_size": 100, "shard": (0, 2), "on_corrupt": "skip"}, 'balance="bytes"'),
        ({"rows": [0, 1000]}, "no row 1000: the files have 1000"),
        ({"rows": [-1]}, "no row -1"),
        ({"seed": 1}, "only to a shuffle.*shuffle=True"),
        ({"drop_last": True}, "batch_size"),
        ({"shuffle": True, "on_corrupt": "skip"}, "convert the intact rows"),
        ({"shuffle": True, "shuffle_buffer_bytes": 0}, "shuffle_buffer_bytes"),
        ({"shuffle": True, "epoch": -1}, "epoch"),
        ({"balance": "files"}, "balance"),
    ],
)
def test_impossible_requests_name_the_way_out(plain, options, message):
    with pytest.raises(ValueError, match=f"(?s){message}"):
        sf.open_batches(plain, **options)


@pytest.mark.posix
def test_a_pipe_cannot_be_shuffled(tmp_path):
    os.mkfifo(tmp_path / "a")
    threading.Thread(target=(tmp_path / "a").write_bytes, args=[frame(numbered(0, 9))], daemon=True).start()
    with pytest.raises(ValueError, match="convert it to files"):
        sf.open_batches(tmp_path / "a", shuffle=True)


def test_plain_batches_are_counted_if_they_have_a_size(plain):
    batches = sf.open_batches(plain, batch_size=300, shard=(1, 2))
    before = steps(batches)
    assert batches.num_batches() == len(before) and steps(batches) == before
    with pytest.raises(ValueError, match="batch_size"):
        sf.open_batches(plain).num_batches()


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.npy.gz"])
def test_the_buffer_holds_rows_by_their_size_in_memory(tmp_path, name):
    """The rows store in a few bytes each, and take 8 kB in memory, so 125 of them fill the buffer."""
    rows = np.repeat(np.arange(2000), 1000).reshape(2000, 1000)
    table = pa.table({"a": pa.FixedSizeListArray.from_arrays(rows.ravel(), 1000)})
    if name == "a.parquet":
        pq.write_table(table, tmp_path / name)
    elif name == "a.arrow":
        feather.write_feather(table, tmp_path / name, compression="zstd", chunksize=100)
    else:
        with gzip.open(tmp_path / name, "wb", 1) as file:
            np.save(file, rows)
    with pytest.warns(sf.ShardframeWarning, match="only be read from its start"):
        batches = sf.open_batches(tmp_path / name, batch_size=100, shuffle=True, shuffle_buffer_bytes=1_000_000)
    [first] = next(batches.numpy()).values()
    assert 100 < first.max() < 130
    # Checkpoints depend on this order, and so on how each format weighs its rows.
    assert first[:4, 0].tolist() == [68, 9, 62, 40]


def test_tensors_keep_their_shapes(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (50, 4, 5, 3), "u1")
    np.savez(tmp_path / "a.npz", n=np.arange(50), image=images)
    for batch in sf.open_batches(tmp_path / "a.npz", batch_size=8, shuffle=True).numpy():
        assert batch["image"].dtype == "u1" and np.array_equal(batch["image"], images[batch["n"]])


@pytest.mark.parametrize("options", [{}, {"shard": (1, 2)}, {"shuffle": True}], ids=str)
def test_a_batch_size_is_exact_whatever_the_bytes(tmp_path, options):
    path = write(tmp_path / "a", [example(n=n, pad=b"x" * (30_000 if n % 50 < 9 else 1)) for n in range(200)])
    batches = sf.open_batches(path, batch_size=20, batch_bytes=50_000, **options)
    assert {batch.height for batch in batches} == {20}
    assert steps(batches.replace(start_batch=3)) == steps(batches)[3:]


@pytest.mark.filterwarnings("ignore:.*only be read from its start")
@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize("varied", ["epoch", "seed"])
@pytest.mark.parametrize("kind", WRITERS)
def test_each_rank_meets_all_parts_of_few_files(tmp_path, kind, files, varied):
    for number in range(files):
        WRITERS[kind](tmp_path / f"part{number}", range(number * ROWS // files, (number + 1) * ROWS // files))
    epochs = [sf.open_batches(tmp_path, batch_size=50, shard=(0, 4), **SHUFFLED, **{varied: n}) for n in range(24)]
    assert {row // 100 for epoch in epochs for row in flat(steps(epoch))} == set(range(10))


@pytest.mark.filterwarnings("ignore:.*only be read from its start")
@pytest.mark.parametrize(("files", "ranks"), [(1, 1), (1, 3), (4, 1), (4, 2)])
def test_drop_last_leaves_out_other_rows_in_each_epoch(tmp_path, files, ranks):
    for number in range(files):
        WRITERS["gzip"](tmp_path / f"part{number}", range(number * ROWS // files, (number + 1) * ROWS // files))
    batches = sf.open_batches(tmp_path, batch_size=150, drop_last=True, **SHUFFLED)
    shares = [batches.replace(epoch=epoch, shard=(rank, ranks)) for epoch in range(6) for rank in range(ranks)]
    assert set(flat(flat(map(steps, shares)))) == set(range(ROWS))


@pytest.mark.filterwarnings("ignore:.*only be read from its start")
def test_chosen_rows_are_those_of_the_eager_read(source):
    rng, options = random.Random(1), {"row_index_name": "row", "include_file_paths": "path"}
    whole, is_seekable = sf.read(source, **options), source.name in SEEKABLE
    for rows in [[], [999], rng.sample(range(ROWS), 300), rng.choices(range(ROWS), k=1500), range(690, 710)]:
        rows = list(rows)
        for given in [sorted(rows), rows][: 1 + is_seekable]:
            batches = sf.open_batches(source, rows=pl.Series(given, dtype=pl.UInt32), batch_size=64, **options)
            assert pl.concat([whole.clear(), *pickle.loads(pickle.dumps(batches))]).equals(whole[given])
        if len(rows) > 1:
            batches = sf.open_batches(source, rows=np.array(rows), batch_size=9, **SHUFFLED)
            found = flat(flat(steps(batches.replace(shard=(rank, 3))) for rank in range(3)))
            assert sorted(found) == sorted(rows) != found
        if is_seekable:
            data = pickle.loads(pickle.dumps(sf.open_dataset(source, rows=rows)))
            assert len(data) == len(rows) and data[:]["n"].tolist() == rows
    if not is_seekable:
        with pytest.raises(sf.UnsupportedError, match="sort `rows"):
            sf.open_batches(source, rows=[5, 4])


@pytest.mark.posix
@pytest.mark.parametrize("options", [{}, {"shuffle": True}], ids=str)
def test_an_iterator_is_refused_in_a_fork(plain, options):
    code = f"""
        import os, sys, shardframe as sf
        started, fresh = (sf.open_batches(sys.argv[1], batch_size=1, **{options}).numpy() for _ in range(2))
        next(started)
        if os.fork() == 0:
            for batches in [started, fresh]:
                try:
                    list(batches)
                except ValueError as error:
                    print("forked" in str(error), flush=True)
            os._exit(0)
        os.wait()
        print(len(list(started)))
    """
    result = run_python(code, plain)
    assert result.stdout == "True\nTrue\n999\n", result.stderr


def test_rows_of_a_tfds_folder_come_in_any_order(tmp_path):
    sf.write_tfds({"train": pl.DataFrame({"n": range(9)})}, tmp_path / "a/1.0.0")
    assert pl.concat(sf.open_batches(tmp_path / "a/1.0.0", rows=[5, 2], batch_size=2))["n"].to_list() == [5, 2]
