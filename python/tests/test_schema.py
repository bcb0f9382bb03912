import datetime as dt
import io
import os
import threading

import numpy as np
import polars as pl
import pytest
from records import Empty, example, frame, numbered, write

import shardframe as sf


def read(*records, **options):
    return sf.read_tfrecord(frame(records), **options)


def test_inferred_types():
    result = read(
        example(one=1, real=0.5, text="é\tb\n", blob=b"\xff", control=b"\x1b", many=[1, 2], nothing=None),
        example(one=Empty(int), real=None, many=Empty(int)),
        example(many=None),
    )
    assert list(result.schema.items()) == [
        ("blob", pl.Binary),
        ("control", pl.Binary),
        ("many", pl.List(pl.Int64)),
        ("nothing", pl.Null),
        ("one", pl.Int64),
        ("real", pl.Float32),
        ("text", pl.String),
    ]
    assert result.rows() == [
        (b"\xff", b"\x1b", [1, 2], None, 1, 0.5, "é\tb\n"),
        (None, None, [], None, None, None, None),
        (None,) * 7,
    ]


def test_lossless_options():
    result = read(example(a="x"), example(a=Empty(str)), example(a=None), lists="always", strings="never")
    assert result["a"].to_list() == [[b"x"], [], None]


def test_feature_lists_follow_the_context_and_avoid_its_names():
    result = read(example({"z": 1}, {"z": [1, None, 3], "a": [[1.0, 2.0], Empty(float)]}), example({"z": 2}, {"a": []}))
    assert result.to_dict(as_series=False) == {
        "z": [1, 2],
        "a": [[[1.0, 2.0], []], []],
        "z_sequence": [[1, None, 3], None],
    }
    assert result.columns == ["z", "a", "z_sequence"]


def test_steps_of_every_length_around_that_of_one_byte():
    floats = [[float(value) for value in range(count)] for count in [*range(1, 70), 1]]
    ints = [0, *(sign * 2**bits for bits in range(63) for sign in [1, -1])]
    result = read(example({}, {"f": floats, "i": ints}), example({}, {"f": [[1.0], None, [2.0]], "i": [1, None, 2]}))
    assert result.rows() == [(floats, ints), ([[1.0], None, [2.0]], [1, None, 2])]


@pytest.mark.parametrize(("usual", "odd"), [(1.0, [1.0, 2.0]), (1, [1, 2]), (1.0, 1), (1, 1.0)])
def test_a_step_that_does_not_fit_is_noticed_among_others(usual, odd):
    records = [example({}, {"s": steps}) for steps in [[usual], [usual, odd, usual]]]
    with pytest.raises(sf.SchemaError, match=r'record 1\b.*"s"'):
        list(sf.open_batches(frame(records), infer_schema_length=1))


def test_a_named_example_gives_the_context_alone():
    assert read(example({"a": 1}, {"b": [1]}), record_type="example").columns == ["a"]


@pytest.mark.parametrize("record", [b"plain text", b"", example(a=None), example(a=1) + b"\x18\x01"])
def test_what_is_not_strictly_an_example_is_raw(record):
    assert read(record, record).to_dict(as_series=False) == {"record": [record, record]}


def test_a_few_odd_records_are_an_error():
    with pytest.raises(sf.SchemaError, match=r"record 3.*record_type"):
        read(*numbered(0, 3), b"\xff\xff", *numbered(0, 3))


DRIFTS = {
    "new feature": (example(a=1), example(a=1, b=2), {"a": pl.Int64, "b": pl.Int64}),
    "second value": (example(a=1), example(a=[1, 2]), {"a": pl.List(pl.Int64)}),
    "binary": (example(a="x"), example(a=b"\xff"), {"a": pl.Binary}),
    "first kind": (example(a=None, b=1), example(a=1.5), {"a": pl.Float32, "b": pl.Int64}),
    "feature list": (example(a=1), example({}, {"s": [1]}), {"a": pl.Int64, "s": pl.List(pl.Int64)}),
}


@pytest.mark.parametrize(("early", "late", "schema"), DRIFTS.values(), ids=DRIFTS)
def test_drift_fails_a_scan_and_widens_the_rest(tmp_path, early, late, schema):
    path = write(tmp_path / "a", [early] * 5 + [late])
    with pytest.raises(sf.SchemaError, match=r"a, record 5, byte offset \d+.*infer_schema_length"):
        list(sf.open_batches(path, infer_schema_length=5))
    with pytest.raises(Exception, match="record 5"):
        sf.scan_tfrecord(path, infer_schema_length=5).collect()
    whole = sf.scan_tfrecord(path, infer_schema_length=None).collect()
    assert (whole.schema, whole.height) == (schema, 6)
    assert sf.read_tfrecord(path, infer_schema_length=5).equals(whole)
    sf.convert(path, tmp_path / "out.parquet", infer_schema_length=5)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(whole)


@pytest.mark.posix
def test_drift_in_a_pipe_raises(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[frame([example(a=1), example(b=1)])]).start()
    with pytest.raises(sf.SchemaError, match='"b"'):
        sf.read_tfrecord(tmp_path / "pipe", infer_schema_length=1)


def test_a_projection_does_not_hide_a_new_feature_but_options_do():
    data = frame([example(a=1, c=1), example(a=2, b=2)])
    with pytest.raises(Exception, match='"b" is not in the schema'):
        sf.scan_tfrecord(data, infer_schema_length=1).select("a").collect()
    for options in [{"extra_columns": "ignore"}, {"schema": {"a": pl.Int64}}]:
        assert sf.scan_tfrecord(data, infer_schema_length=1, **options).collect()["a"].to_list() == [1, 2]
    assert sf.read_tfrecord(data, infer_schema_length=1, columns=["b"])["b"].to_list() == [None, 2]


@pytest.mark.parametrize("sample", [1, 10])
def test_two_kinds_name_both_places(sample):
    records = [example(a=1), example(a=2), example(a=0.5)]
    with pytest.raises(sf.SchemaError, match=r"record 2.*float.*int64.*record 0.*Float64"):
        read(*records, infer_schema_length=sample)
    for dtype, values in [(pl.Float64, [1.0, 2.0, 0.5]), (pl.String, ["1", "2", "0.5"])]:
        assert read(*records, infer_schema_length=sample, schema_overrides={"a": dtype})["a"].to_list() == values


def test_the_sample_takes_in_the_first_and_the_last_shard(tmp_path):
    for shard in range(40):
        write(tmp_path / f"s{shard}", [example({f"f{shard}": 1})])
    names = sf.scan_tfrecord(tmp_path, infer_schema_length=16).collect_schema().names()
    assert len(names) == 16
    assert {"f0", "f39"} <= set(names)


def test_short_shards_leave_their_share_to_others(tmp_path):
    write(tmp_path / "a", numbered(0, 1))
    write(tmp_path / "b", [*numbered(0, 90), example(late=1)])
    assert sf.scan_tfrecord(tmp_path, infer_schema_length=100).collect_schema().names() == ["late", "n"]


TARGETS = [
    (200, pl.UInt8, 200),
    (-3, pl.Int16, -3),
    (1, pl.Boolean, True),
    (0.5, pl.Float64, 0.5),
    (0.5, pl.Float16, 0.5),
    (2.0, pl.Int32, 2),
    (1, pl.Date, dt.date(1970, 1, 2)),
    (1000, pl.Datetime("ms"), dt.datetime(1970, 1, 1, 0, 0, 1)),
    (1000, pl.Datetime("ms", "UTC"), dt.datetime(1970, 1, 1, 0, 0, 1, tzinfo=dt.timezone.utc)),
    (5, pl.Duration("us"), dt.timedelta(microseconds=5)),
    (10**9, pl.Time, dt.time(0, 0, 1)),
    ("x", pl.Binary, b"x"),
    ("x", pl.Categorical(), "x"),
    ("y", pl.Enum(["x", "y"]), "y"),
    (1, pl.Enum(["x", "y"]), "y"),
    (["y", "x"], pl.List(pl.Enum(["x", "y"])), ["y", "x"]),
    (7, pl.List(pl.Int8), [7]),
    ([1, 2, 3, 4, 5, 6], pl.Array(pl.Int32, (2, 3)), [[1, 2, 3], [4, 5, 6]]),
    ([1, 2, 3, 4], pl.List(pl.Array(pl.Int64, 2)), [[1, 2], [3, 4]]),
    (np.array([[1.5, 2], [3, 4]], "<f8").tobytes(), pl.Array(pl.Float64, (2, 2)), [[1.5, 2], [3, 4]]),
    (np.array([-1, 300], "<i2").tobytes(), pl.List(pl.Int16), [-1, 300]),
]


@pytest.mark.parametrize(("stored", "dtype", "expected"), TARGETS)
def test_target_types(tmp_path, stored, dtype, expected):
    data = frame([example(b=1), example(a=stored), example(b=1)])
    sf.convert(data, tmp_path / "out.parquet", schema={"a": dtype})
    scanned = sf.scan_tfrecord(data, schema={"a": dtype}).collect()
    for result in [scanned, pl.read_parquet(tmp_path / "out.parquet")]:
        assert result.schema == {"a": dtype}
        assert result["a"].to_list() == [None, expected, None]


MISFITS = [
    (256, pl.UInt8),
    (-1, pl.UInt64),
    (2, pl.Boolean),
    (0.5, pl.Int64),
    (2**53 + 1, pl.Float64),
    (1e9, pl.Float16),
    (-1, pl.Time),
    (b"\xff", pl.String),
    ("z", pl.Enum(["x"])),
    ([1, 2], pl.Int64),
    ([1, 2], pl.Array(pl.Int64, 3)),
    (b"abc", pl.List(pl.Int16)),
    ("1", pl.Int64),
    (1, pl.Struct({"x": pl.Int64})),
]


@pytest.mark.parametrize(("stored", "dtype"), MISFITS)
def test_a_value_that_does_not_fit_is_an_error(stored, dtype):
    with pytest.raises(sf.SchemaError, match='feature "a"'):
        read(example(a=stored), schema_overrides={"a": dtype})


def test_rounding_warns():
    with pytest.warns(sf.ShardframeWarning, match='"a" were rounded to Float16') as caught:
        read(example(a=0.1), schema={"a": pl.Float16})
    assert caught[0].filename == __file__


def test_schema_sets_the_order_and_may_name_what_is_absent():
    with pytest.warns(sf.ShardframeWarning, match="gone"):
        result = read(example(a=1, b=2, c=3), schema={"c": pl.Int8, "gone": pl.String, "a": pl.Int64})
    assert (result.columns, result.rows()) == (["c", "gone", "a"], [(3, None, 1)])


def test_misspelt_names_are_errors():
    with pytest.raises(sf.SchemaError, match='no column "b"'):
        read(example(a=1), schema_overrides={"b": pl.Int8})
    with pytest.raises(sf.SchemaError, match='no column "b"'):
        read(example(a=1), columns=["b"])
    with pytest.raises(ValueError, match=r"sometimes.*lists"):
        read(example(a=1), lists="sometimes")
    with pytest.raises(TypeError, match="colums"):
        read(example(a=1), colums=["a"])


def test_a_name_that_arrow_cannot_carry_is_an_error():
    with pytest.raises(sf.UnsupportedError, match="NUL"):
        sf.read_tfrecord(io.BytesIO(frame([example({"a\0b": 1})])), record_type="example")


@pytest.mark.parametrize("options", [{"schema": {"x_sequence": pl.List(pl.Int64)}}, {"columns": ["x"]}])
@pytest.mark.parametrize("first", [example({"x": 1}, {"s": [1]}), example({"a": 1}, {"x": [1]})])
@pytest.mark.filterwarnings('ignore:no sampled record has "x_sequence"')
def test_a_name_clash_beyond_the_sample_changes_nothing(first, options):
    records = [first, example({"x": 2}, {"x": [7, 8]})]
    assert read(*records, infer_schema_length=1, **options).rows() == read(*records, **options).rows()


def test_raw_values_are_not_joined_across_bytes_values():
    pairs = {"x": pl.List(pl.Array(pl.UInt8, 2))}
    assert read(example(x=[b"ab", b"cd"]), schema=pairs).rows() == [([[97, 98], [99, 100]],)]
    for schema in [pairs, {"x": pl.List(pl.UInt8)}]:
        with pytest.raises(sf.SchemaError, match="several bytes values"):
            read(example(x=[b"a", b"bcd"]), schema=schema)


def test_null_steps_cannot_take_unbounded_room():
    schema, limits = {"f": pl.List(pl.Array(pl.UInt8, (224, 224, 3)))}, sf.Limits(max_expansion_bytes=2**20)
    with pytest.raises(sf.UnsupportedError, match="max_expansion_bytes"):
        read(example({}, {"f": [None] * 100_000}), schema=schema, limits=limits)


@pytest.mark.parametrize(
    "options", [{"schema_overrides": {"N": pl.Int8}, "infer_schema_length": 2}, {"schema": {"N": pl.Int8}}]
)
def test_a_mistyped_name_gets_a_warning(options):
    with pytest.warns(sf.ShardframeWarning, match='record has "N"'):
        read(*numbered(0, 5), **options)


def test_widening_under_a_row_limit_drops_no_column():
    shards = [frame([example(a=1)] * 2 + [example(a=[1, 2])] * 9), frame([example(a=1, b=1)] * 9)]
    assert sf.read_tfrecord(shards, infer_schema_length=4, n_rows=5).schema == {"a": pl.List(pl.Int64), "b": pl.Int64}


def test_a_warning_raised_as_an_error_loses_no_batch():
    batches = iter(sf.open_batches(frame([example(x=0.1)] * 30), schema={"x": pl.Float16}, batch_size=10))
    with pytest.raises(sf.ShardframeWarning):
        next(batches)
    assert sum(batch.height for batch in batches) == 30
