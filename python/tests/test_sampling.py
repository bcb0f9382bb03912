"""What the sample of records decides about types, and what is said when it was too small."""

import struct

import numpy as np
import polars as pl
import pytest
from arrays import npy
from records import Empty, example, frame, parse, unframe, write

import shardframe as sf

IMAGE = b"\xff" * 100_000


def read(*records, **options):
    return sf.read_tfrecord(frame(records), **options)


@pytest.mark.parametrize(
    ("late", "name", "dtype"),
    [
        (example(image=IMAGE, box=[1, 2]), "box", pl.List(pl.Int64)),
        (example(image=[IMAGE, IMAGE]), "image", pl.List(pl.Binary)),
        (example(image=IMAGE, text=b"\xff"), "text", pl.Binary),
        (example(image=IMAGE, wave=[0.5] * 9000), "wave", pl.List(pl.Float32)),
        (example(image=IMAGE, ids=[-1] * 9000), "ids", pl.List(pl.Int64)),
        (example({}, {"frames": [IMAGE] * 20}), "frames", pl.List(pl.Binary)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_large_records_do_not_shrink_the_sample(tmp_path, late, name, dtype):
    path = write(tmp_path / "a", [example(image=IMAGE, box=1, text="é" * 1000)] * 990 + [late])
    assert sf.scan(path).select(name).collect().schema[name] == dtype


def test_a_damaged_record_that_is_passed_over_adds_no_column(tmp_path):
    content = frame([example(image=IMAGE, name=1)] * 500)
    (tmp_path / "a").write_bytes(b"nome".join(content.rsplit(b"name", 1)))
    assert sf.scan(tmp_path / "a").collect_schema().names() == ["image", "name"]


def test_a_length_that_is_given_is_honoured_in_full(tmp_path):
    path = write(tmp_path / "a", [example(image=IMAGE[:30_000], box=1)] * 1500 + [example(box=[1, 2])])
    assert sf.scan_tfrecord(path).collect_schema()["box"] == pl.Int64
    assert sf.scan_tfrecord(path, infer_schema_length=10_000).collect_schema()["box"] == pl.List(pl.Int64)
    with pytest.raises(sf.SchemaError, match="comes from 1500 sampled records"):
        list(sf.open_batches(path, infer_schema_length=1500))


def test_the_sample_goes_on_to_more_shards_if_they_are_short(tmp_path):
    for shard in range(100):
        write(tmp_path / f"s{shard}", [example({f"f{shard}": 1})])
    assert len(sf.scan(tmp_path).collect_schema()) == 100


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (["plain prose"] * 99 + ["a garbled quote\x9d"], pl.String),
        (["one page, which is long enough for a form feed\x0c"], pl.String),
        (["plain prose"] * 99 + ["\0"], pl.Binary),
        (["\x01\x02\x03", "abc"], pl.Binary),
        (["\x12\x40" + "a serialized message with a long string" * 2] * 3, pl.Binary),
    ],
)
def test_text_may_have_stray_control_characters(values, dtype):
    assert read(*(example(text=value) for value in values)).schema["text"] == dtype


def test_lists_by_name_keep_their_empty_lists(tmp_path):
    records = [example({"box/id": 1, "height": 4}, {"box/at": [1]}), example({"box/id": Empty(int), "height": 5})]
    for lists in [["box/*"], "box/*", ("box/id", "box/at")]:
        assert read(*records, lists=lists).rows() == [([1], 4, [[1]]), ([], 5, None)]
    with pytest.warns(sf.ShardframeWarning, match=r'"hieght" \(did you mean "height"'):
        read(*records, lists=["hieght"])
    sf.write_tfrecord(pl.DataFrame({"a": [1], "b": [True]}), tmp_path / "t@1")
    assert sf.read(tmp_path / "t@1", lists=["a"]).schema == {"a": pl.List(pl.Int64), "b": pl.Boolean}


def test_a_query_that_selects_columns_gets_one_warning_for_new_features(engine):
    late = [example({"a": 1, f"new{n}": 1}, {"steps": [1]}) for n in range(5)]
    scan = sf.scan_tfrecord(frame([example(a=0, b=0), *late]), infer_schema_length=1)
    with pytest.warns(sf.ShardframeWarning, match='"new0" is not in the schema') as warned:
        assert scan.select("a").collect(engine=engine)["a"].to_list() == [0, 1, 1, 1, 1, 1]
    assert len(warned) == 1
    with pytest.raises((sf.SchemaError, pl.exceptions.ComputeError), match="new0"):
        scan.collect(engine=engine)


def test_mistyped_names_are_reported_with_the_closest(tmp_path):
    records = [example(label=1)] * 3
    with pytest.warns(sf.ShardframeWarning, match=r'no sampled record has "lable" \(did you mean "label"'):
        sf.scan_tfrecord(frame(records), schema={"lable": pl.Int64}, infer_schema_length=1)
    with pytest.raises(sf.SchemaError, match=r'no column "lable" \(did you mean "label"'):
        read(*records, columns=["lable"])
    # A whole pass would end at the damage, so the warning must come before it.
    with pytest.raises(sf.ShardframeWarning, match='did you mean "label"'):
        sf.read(frame(records)[:-1], columns=["lable"], infer_schema_length=1)
    with pytest.warns(sf.ShardframeWarning, match='did you mean "label"'):
        assert read(*records, example(label2=5), columns=["label2"], infer_schema_length=1)["label2"][3] == 5


@pytest.mark.parametrize(
    ("value", "way"),
    [
        (b"20240101", "String"),
        (npy(np.arange(2)), "parse_npy"),
        (b"\x08\x09\x12\x00\x22\x0a" + bytes(10), "parse_tensor"),
    ],
)
def test_bytes_that_are_no_raw_numbers_get_a_warning(value, way):
    with pytest.warns(sf.ShardframeWarning, match=f'"x" are read as raw numbers.*{way}'):
        read(example(x=value), schema_overrides={"x": pl.List(pl.Int64)})


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (pl.Array(pl.List(pl.Int16), 2), (2, -1)),
        (pl.Array(pl.List(pl.Array(pl.Int16, 3)), 2), (2, -1, 3)),
        (pl.Array(pl.Array(pl.List(pl.Int16), 3), 2), (2, 3, -1)),
    ],
)
def test_one_list_at_any_axis_takes_raw_bytes(dtype, shape):
    arrays = [np.arange(size, dtype="<i2") for size in (12, 6)]
    records = [example(x=arrays[0].tobytes()), example(y=1), example(x=arrays[1].tobytes())]
    expected = [arrays[0].reshape(shape).tolist(), None, arrays[1].reshape(shape).tolist()]
    assert read(*records, schema={"x": dtype})["x"].to_list() == expected
    with pytest.raises(sf.SchemaError, match="5 values"):
        read(example(x=bytes(10)), schema={"x": dtype})


def test_an_array_takes_one_bytes_item_for_each_value():
    record = example(x=[struct.pack("<h", value) for value in (-1, 2, 3, 4)])
    assert read(record, schema={"x": pl.Array(pl.Int16, (2, 2))})["x"].to_list() == [[[-1, 2], [3, 4]]]


def test_lists_keeps_empty_lists_apart_from_absent_features(tmp_path):
    records = [example(a=1, b=1, c=1, d=1)] * 40 + [example(a=Empty(int), b=Empty(int), c=1, d=1)]
    source = write(tmp_path / "a", records)
    sf.convert(source, tmp_path / "c.tfrecord", lists=["a", "b"])
    assert parse(unframe((tmp_path / "c.tfrecord").read_bytes())[-1])[0] == {"a": [], "b": [], "c": [1], "d": [1]}


def test_keys_that_differ_in_every_record_are_refused_with_a_way_out(tmp_path):
    path = write(tmp_path / "a", [example({f"k{n}": 1}) for n in range(3000)])
    limits = sf.Limits(max_expansion_bytes=1 << 20)
    for job in [sf.read, lambda path, limits: sf.convert(path, tmp_path / "a.parquet", limits=limits)]:
        with pytest.raises(sf.UnsupportedError, match=r"few keys in common.*`columns`.*raw.*max_expansion_bytes"):
            job(path, limits=limits)
    assert sf.read(path, columns=["k7"], limits=limits)["k7"].sum() == 1
    assert sf.read(path, record_type="raw", limits=limits).height == 3000


def test_sparse_records_are_bounded_only_where_all_are_held(tmp_path):
    path = write(tmp_path / "a", [example({f"k{n % 1000}": 1}) for n in range(3000)])
    limits = sf.Limits(max_expansion_bytes=1 << 20)
    assert sum(batch.height for batch in sf.open_batches(path, limits=limits)) == 3000
    with pytest.raises(sf.UnsupportedError, match="max_expansion_bytes"):
        sf.read(path, limits=limits)


def test_a_name_with_a_control_character_reads_back_or_gets_a_warning(tmp_path):
    table = pl.DataFrame({"a\x1b": [1]})
    sf.write_tfrecord(table, tmp_path / "a.tfrecord")
    assert sf.read(tmp_path / "a.tfrecord").equals(table)
    with pytest.warns(sf.ShardframeWarning, match='record_type="sequence_example"'):
        sf.write_tfrecord(table, tmp_path / "b.tfrecord", write_schema=False)
    assert sf.read(tmp_path / "b.tfrecord", record_type="sequence_example").equals(table)


def test_a_constant_null_filter_keeps_no_row(engine):
    scan = sf.scan_tfrecord(frame([example(a=1, b="x")] * 30_000), row_index_name="row")
    assert scan.filter(pl.lit(None, dtype=pl.Boolean)).collect(engine=engine).height == 0
