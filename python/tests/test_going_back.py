"""Law 3 on random records: whatever way they take, TensorFlow parses the same tensors from them afterwards."""

import random

import polars as pl
import pyarrow.parquet as pq
import pytest
import tfds_reader
from records import Empty, example, unframe, write

import shardframe as sf

NAMES = ["a", "b", "record", "a/b", "a_sequence", "é", "x y"]


def random_values(rng, kind, most):
    count = rng.randint(0, most)
    value = {
        int: lambda: rng.choice([0, 1, -1, 2**63 - 1, -(2**63), rng.randrange(1000)]),
        float: lambda: rng.choice([0.0, -0.0, 1.5, float("inf"), rng.random()]),
        bytes: lambda: rng.choice([b"", b"text", b"\xff\x00", "é".encode()]),
    }[kind]
    return rng.choice([None, Empty(kind)]) if count == 0 else [value() for _ in range(count)]


def random_records(rng):
    """Returns records, and the kind of each context feature and feature list."""

    def features(count):
        return {name: (rng.choice([int, float, bytes]), rng.choice([0, 1, 1, 3])) for name in rng.sample(NAMES, count)}

    context, lists = features(rng.randint(0, 4)), features(rng.choice([0, 1, 3]))
    records = []
    for number in range(rng.randint(1, 30)):
        values = {name: random_values(rng, *how) for name, how in context.items() if rng.random() < 0.8}
        steps = {
            name: [random_values(rng, *how) for _ in range(rng.randint(0, 3))]
            for name, how in lists.items()
            if rng.random() < 0.8
        }
        records.append(example(values | {"id": number}, steps))
    return records, context | {"id": (int, 1)}, lists


def tensors(tf, records, context, lists):
    """The floats are compared by their bits."""
    dtypes = {int: tf.int64, float: tf.float32, bytes: tf.string}

    def spec(features):
        return {name: tf.io.VarLenFeature(dtypes[kind]) for name, (kind, _) in features.items()}

    def plain(sparse):
        values = tf.bitcast(sparse.values, tf.int32) if sparse.dtype == tf.float32 else sparse.values
        return sparse.indices.numpy().tolist(), values.numpy().tolist(), sparse.dense_shape.numpy().tolist()

    parsed = [tf.io.parse_single_sequence_example(record, spec(context), spec(lists)) for record in records]
    return [[{name: plain(value) for name, value in part.items()} for part in parts] for parts in parsed]


def by_parquet(source, folder, back, **options):
    sf.convert(source, folder / "table.parquet", **options)
    assert sf.verify(folder / "table.parquet", against=source).ok
    sf.convert(folder / "table.parquet", back)


def by_ipc_and_array_record(source, folder, back, **options):
    sf.convert(source, folder / "table.arrow", **options)
    sf.convert(folder / "table.arrow", f"{folder}/rows.array_record@2")
    sf.convert(f"{folder}/rows.array_record@2", folder / "again.parquet")
    sf.convert(folder / "again.parquet", back)


def by_pyarrow(source, folder, back, **options):
    sf.convert(source, folder / "table.parquet", **options)
    sf.write_tfrecord(pq.read_table(folder / "table.parquet"), back)


def by_frame(source, folder, back, **options):
    sf.write_tfrecord(sf.read(source, **options), back, like=source)


def by_schema_file(source, folder, back, **options):
    sf.inspect(source, save_schema=folder / "schema.json", **options)
    sf.write(sf.read(source, **options), folder / "table.parquet", like=folder / "schema.json")
    sf.convert(folder / "table.parquet", back)


@pytest.mark.parametrize("way", [by_parquet, by_ipc_and_array_record, by_pyarrow, by_frame, by_schema_file])
@pytest.mark.parametrize("seed", range(20))
def test_random_records_go_back(tf, tmp_path, way, seed):
    rng = random.Random(seed)
    records, context, lists = random_records(rng)
    source, back = write(tmp_path / "source.tfrecord", records), tmp_path / "back.tfrecord"
    way(source, tmp_path, back, **rng.choice([{}, {}, {"lists": "always"}, {"strings": "never"}]))
    assert tensors(tf, unframe(back.read_bytes()), context, lists) == tensors(tf, records, context, lists)
    assert sf.verify(back, against=source).ok


@pytest.mark.parametrize("seed", range(40))
def test_a_comparison_agrees_with_tensorflow(tf, tmp_path, seed):
    """Two draws of one layout differ in most rows, and by chance in some not."""
    rng = random.Random(seed)
    (kind, most), is_list = (rng.choice([int, float, bytes]), rng.choice([1, 2])), rng.random() < 0.5

    def draw():
        if is_list:
            return example({"id": 1}, {"x": [random_values(rng, kind, most) for _ in range(rng.randint(0, 2))]})
        return example({"id": 1, "x": random_values(rng, kind, most)})

    first, second = ([draw() for _ in range(15)] for _ in range(2))
    layout = ({}, {"x": (kind, most)}) if is_list else ({"x": (kind, most)}, {})
    pairs = zip(tensors(tf, first, *layout), tensors(tf, second, *layout), strict=True)
    expected = [row for row, (own, other) in enumerate(pairs) if own != other]
    sf.convert(write(tmp_path / "a.tfrecord", first), tmp_path / "a.parquet")
    result = sf.verify(tmp_path / "a.parquet", against=write(tmp_path / "b.tfrecord", second))
    assert [fault.record for fault in result.faults] == expected
    assert (result.differing_records, result.records, result.against_records) == (len(expected), 15, 15)


@pytest.mark.parametrize("seed", range(20))
def test_the_spec_of_random_records_parses_them(tf, tmp_path, seed):
    records, context, lists = random_records(random.Random(seed))
    spec = sf.feature_spec(write(tmp_path / "a.tfrecord", records))
    parts = [
        {name: it.to_tensorflow() for name, it in spec.items() if it.is_feature_list == of} for of in (False, True)
    ]
    for record, expected in zip(records, tensors(tf, records, context, lists), strict=True):
        for parsed, wanted in zip(tf.io.parse_single_sequence_example(record, *parts), expected, strict=True):
            sizes = {spec[name].key or name: int(tf.size(value)) for name, value in parsed.items()}
            assert {name: size for name, size in sizes.items() if size} == {
                name: len(values) for name, (_, values, _) in wanted.items() if values
            }


def random_type(rng, depth=0):
    leaves = [pl.Int8, pl.Int64, pl.UInt64, pl.Boolean, pl.Float32, pl.Float64, pl.String, pl.Enum(["p", "q"])]
    choice = rng.random()
    if depth < 2 and choice < 0.3:
        return pl.List(random_type(rng, depth + 1))
    if depth < 2 and choice < 0.5:
        return pl.Struct({name: random_type(rng, depth + 1) for name in "uv"})
    return pl.Array(rng.choice(leaves[:7]), rng.choice([2, (2, 3)])) if choice < 0.65 else rng.choice(leaves)


def random_value(rng, dtype):
    if isinstance(dtype, pl.List | pl.Array):
        return [random_value(rng, dtype.inner) for _ in range(getattr(dtype, "size", None) or rng.randint(0, 3))]
    if isinstance(dtype, pl.Struct):
        return {field.name: random_value(rng, field.dtype) for field in dtype.fields}
    choices = {
        pl.UInt64: [1, 2**64 - 1],
        pl.Boolean: [True, False],
        pl.Float32: [0.5, -2.0],
        pl.Float64: [1 / 3, 1e300],
    }
    return rng.choice(choices.get(dtype, [-7, 100] if dtype.is_integer() else ["p", "q"]))


def leaves_of(value, dtype):
    """TFDS gives a list of dicts as a dict of lists, labels as numbers and text as bytes."""
    if isinstance(dtype, pl.Struct):
        return {field.name: leaves_of(value[field.name], field.dtype) for field in dtype.fields}
    if not isinstance(dtype, pl.List | pl.Array):
        return "pq".index(value) if dtype == pl.Enum else value.encode() if dtype == pl.String else value

    def turn(items, dtype):
        while isinstance(dtype, pl.List | pl.Array):
            dtype = dtype.inner
        if not isinstance(dtype, pl.Struct):
            return items
        return {field.name: turn([item[field.name] for item in items], field.dtype) for field in dtype.fields}

    return turn([leaves_of(item, dtype.inner) for item in value], dtype)


def test_random_frames_become_folders_that_tfds_reads(tmp_path):
    folders, expected = [], []
    for seed in range(12):
        rng = random.Random(seed)
        schema = {name: random_type(rng) for name in "abcd"}
        rows = [{name: random_value(rng, dtype) for name, dtype in schema.items()} for _ in range(6)]
        frame, folder = pl.DataFrame(rows, schema=schema), tmp_path / f"d{seed}/1.0.0"
        sf.write_tfds(frame, folder, max_rows_per_file=4)
        assert sf.read_tfds(folder).equals(frame)
        # The shards go to Parquet and come back as the same records.
        sf.convert(folder, tmp_path / f"{seed}.parquet")
        sf.convert(tmp_path / f"{seed}.parquet", tmp_path / f"{seed}.tfrecord")
        shards = b"".join(path.read_bytes() for path in sorted(folder.glob("*.tfrecord-*")))
        assert (tmp_path / f"{seed}.tfrecord").read_bytes() == shards
        folders.append(folder)
        expected.append([leaves_of(row, pl.Struct(schema)) for row in rows])
    assert [found["train"] for found in tfds_reader.read(*folders)] == expected
