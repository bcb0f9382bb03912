"""Any rows of uncompressed IPC, against what pyarrow reads."""

import datetime as dt
import decimal
import random

import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import shardframe as sf

LABELS = [f"label {n}" for n in range(100)]


def random_table(rng, rows):
    def text():
        return "é" * rng.choice([0, 3, 7, 200])

    def values(make):
        return [make() if rng.random() < 0.8 else None for _ in range(rows)]

    def some(make):
        return [make() if rng.random() < 0.8 else None for _ in range(rng.randrange(4))]

    labels = pa.array(values(lambda: rng.randrange(100)), pa.int8())
    pair = pa.struct([("a", pa.list_(pa.bool_())), ("b", pa.large_string())])
    return pa.table(
        {
            "n": pa.array(range(rows), pa.int64()),
            "nothing": pa.nulls(rows),
            "flag": values(lambda: rng.random() < 0.5),
            "text": values(text),
            "view": pa.array(values(text), pa.string_view()),
            "label": pa.DictionaryArray.from_arrays(labels, LABELS),
            "code": pa.array(values(lambda: rng.randbytes(3)), pa.binary(3)),
            "day": values(lambda: dt.date(2020, 1, rng.randint(1, 28))),
            "price": pa.array(values(lambda: decimal.Decimal(rng.randrange(999))), pa.decimal128(9, 2)),
            "point": pa.array(values(lambda: [rng.random(), None]), pa.list_(pa.float32(), 2)),
            "pairs": pa.array(
                values(lambda: some(lambda: {"a": some(lambda: rng.random() < 0.5), "b": text()})), pa.large_list(pair)
            ),
        }
    )


def write(writer, table, path, rng):
    if writer == "polars":
        frame = pl.from_arrow(table).with_columns(pl.col("label").cast(pl.String).cast(pl.Enum(LABELS)))
        frame.sample(fraction=1, shuffle=True, seed=0).write_ipc(path)
        return
    with {"file": pa.ipc.new_file, "stream": pa.ipc.new_stream}[writer](path, table.schema) as file:
        file.write_table(table, rng.choice([7, 100, 10_000]))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("writer", ["file", "stream", "polars"])
def test_rows_of_every_type(tmp_path, writer, seed):
    rng, path = random.Random(seed), tmp_path / "a.arrow"
    write(writer, random_table(rng, 500), path, rng)
    expected = pl.read_ipc(path) if writer == "polars" else pl.from_arrow(random_table(random.Random(seed), 500))
    columns = ["n", *rng.sample(expected.columns[1:], rng.choice([2, 10]))]
    assert len(sf.open_dataset(path, columns=["n"])) == 500
    rows = rng.choices(range(500), k=60)
    assert sf.take(path, rows, columns=columns).to_dicts() == expected[rows].select(columns).to_dicts()
    batches = sf.open_batches(path, columns=columns, batch_size=64, shuffle=True, shuffle_buffer_bytes=2_000_000)
    assert pl.concat(batches).sort("n").to_dicts() == expected.select(columns).sort("n").to_dicts()


def test_one_sorted_batch_is_mixed(tmp_path):
    pl.DataFrame({"label": [n // 200 for n in range(20_000)]}).write_ipc(tmp_path / "a.arrow")
    batches = sf.open_batches(tmp_path / "a.arrow", batch_size=100, shuffle=True, shuffle_buffer_bytes=50_000)
    assert min(batch["label"].n_unique() for batch in batches) > 30


def test_a_stream_that_replaces_a_dictionary_is_read_in_order(tmp_path):
    batches = [pa.record_batch({"label": pa.array([label] * 3).dictionary_encode()}) for label in "ab"]
    with pa.ipc.new_stream(tmp_path / "a.arrow", batches[0].schema) as stream:
        for batch in batches:
            stream.write_batch(batch)
    assert sf.take(tmp_path / "a.arrow", [5, 0])["label"].to_list() == ["b", "a"]


def test_damage_gives_an_error_or_rows(tmp_path):
    rng, path = random.Random(0), tmp_path / "a.arrow"
    write("file", random_table(rng, 20), path, rng)
    content, whole, refused = path.read_bytes(), sf.read(path), 0
    for _ in range(400):
        at = rng.randrange(len(content))
        path.write_bytes(content[:at] + bytes([rng.choice([0, 0x7F, 0xFF])]) + content[at + 1 :])
        try:
            assert sf.take(path, [19, 3]).height == 2
        except (sf.ShardframeError, ValueError) as error:
            assert "bug" not in str(error)
            refused += 1
    path.write_bytes(content)
    assert_frame_equal(sf.take(path, [19, 3]), whole[[19, 3]])
    assert refused > 10
