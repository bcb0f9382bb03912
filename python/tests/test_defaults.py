"""With default options a call gives the right result, or an error that names the way out."""

import datetime as dt
import json
import pickle
import random
import zoneinfo
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.protobuf.struct_pb2 import Value
from messages import delimited
from records import example, frame, numbered, parse, unframe, write

import shardframe as sf
from shardframe import _plugin

REFUSED = (sf.SchemaError, pl.exceptions.ComputeError)


@pytest.mark.parametrize("seed", range(4))
def test_a_double_is_written_if_numpy_prints_its_float_alike(tmp_path, seed):
    rng, kept = random.Random(seed), []
    for _ in range(100):
        value = float(f"{rng.uniform(-10, 10):.{rng.randrange(10)}f}e{rng.choice([0, 0, 7, -30, 38, -44, 300])}")
        with np.errstate(over="ignore"):
            is_kept = value in (float(str(np.float32(value))), float(np.float32(value)))
        rows = pl.DataFrame({"x": [[{"y": value}]]})
        if is_kept:
            kept.append(value)
        else:
            with pytest.raises(sf.SchemaError, match=r'float64="round".*float64="bytes"'):
                sf.write_tfrecord(rows, tmp_path / "refused")
    sf.write_tfrecord(pl.DataFrame({"x": [[{"y": value}] for value in kept]}), tmp_path / "t@1")
    found = sf.read(tmp_path)["x"].list.first().struct["y"]
    assert 10 < len(kept) < 90
    assert (found.dtype, found.to_list()) == (pl.Float32, np.float32(kept).tolist())


@pytest.mark.parametrize("resume", [False, True])
def test_a_price_prints_as_it_was_written(tmp_path, resume):
    for day, price in enumerate([0.5, 9.99]):
        sf.write_tfrecord(pl.DataFrame({"day": day, "price": [price]}), tmp_path / "days", partition_by="day")
        pl.DataFrame({"price": [price]}).write_parquet(tmp_path / f"in/{day}.parquet", mkdir=True)
    assert sf.read(tmp_path / "days/day=0").schema["price"] == pl.Float64
    sf.convert(tmp_path / "in", f"{tmp_path}/out/", to="tfrecord", resume=resume)
    for folder in ["days", "out"]:
        assert sf.read(tmp_path / folder)["price"].cast(pl.String).to_list() == ["0.5", "9.99"]


@pytest.mark.parametrize("seed", range(6))
def test_structs_of_nulls_come_back_at_any_depth(tmp_path, seed):
    rng = random.Random(seed)

    def maybe(value):
        return value if rng.random() < 0.6 else None

    inner = pa.struct({"b": pa.int64(), "c": pa.struct({"d": pa.string()})})
    steps = pa.list_(pa.list_(pa.int64())) if seed % 2 else pa.list_(pa.int64())
    schema = pa.schema({"s": pa.struct({"a": inner, "l": steps}), "t": inner, "z": pa.int64()})

    def of_inner():
        return maybe({"b": maybe(1), "c": maybe({"d": maybe("x")})})

    rows = [{"s": maybe({"a": of_inner(), "l": maybe([])}), "t": of_inner(), "z": n} for n in range(2000)]
    (file,) = sf.write_tfrecord(pa.Table.from_pylist(rows, schema), tmp_path / "t@1").files
    assert sf.read(tmp_path).to_dicts() == rows
    assert sf.take(tmp_path, [7, 3]).to_dicts() == [rows[7], rows[3]]
    assert sf.scan(tmp_path).select("t").collect()["t"].to_list() == [row["t"] for row in rows]
    # The features that mark them have no kind, and so no values for any reader.
    with open(file, "rb") as stored:
        names = {name for record in unframe(stored.read()) for name, values in parse(record)[0].items() if values}
    assert names == {"s/a/b", "s/a/c/d", "t/b", "t/c/d", "z"}
    write(tmp_path / "more.tfrecord", numbered(0, 1))
    assert sf.read(tmp_path).drop("n").tail(2000).to_dicts() == rows


@pytest.mark.parametrize(
    "values",
    [
        [[0, 1], [0.5, 0.25]],
        [np.array([0, 1]), np.array([0.5, 0.25, 0.75])],
        [1, 2.5, None],
        [np.int8(1), 300],
        [{"a": 1, "b": None}, {"a": 0.5, "b": "x"}],
        [[], None, [b"\xff"]],
        [Decimal("1.5"), Decimal("2.25")],
        [dt.datetime(2026, 1, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")), None],
        range(3),
    ],
    ids=str,
)
def test_python_values_get_a_type_that_holds_them(tmp_path, values):
    sf.write({"x": values}, tmp_path / "a.parquet")
    expected = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    assert pq.read_table(tmp_path / "a.parquet")["x"].to_pylist() == expected


@pytest.mark.parametrize(
    "values",
    [
        "abc",
        b"abc",
        7,
        {"a": 1},
        {1, 2},
        [["a"], [1]],
        [2**53 + 1, 0.5],
        [[True], [2]],
        [Decimal("1.5"), Decimal("NaN")],
        [object],
        [dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, 12)],
        [dt.datetime(2026, 1, 1), dt.datetime(2026, 1, 1, tzinfo=dt.timezone.utc)],
    ],
    ids=repr,
)
def test_python_values_that_no_type_holds_are_refused(tmp_path, values):
    with pytest.raises((TypeError, sf.SchemaError), match=r"column .x."):
        sf.write({"x": values}, tmp_path / "a.parquet")


def test_only_a_named_index_of_pandas_is_a_column(tmp_path):
    shuffled = pd.DataFrame({"a": [10, 20, 30], "k": [1, 2, 3]}).iloc[[2, 0, 1]]
    for data, expected in [
        (shuffled, {"a": [30, 10, 20], "k": [3, 1, 2]}),
        (shuffled.set_index("k", append=True), {"a": [30, 10, 20], "k": [3, 1, 2]}),
        (shuffled.groupby("k").agg({"a": ["min"]}), {"('a', 'min')": [10, 20, 30], "k": [1, 2, 3]}),
        (pd.DataFrame({"a": [5, 6]}).rename_axis("row"), {"a": [5, 6], "row": [0, 1]}),
    ]:
        sf.write(data, tmp_path / "a.parquet")
        assert pq.read_table(tmp_path / "a.parquet").to_pydict() == expected


def test_a_dict_is_no_source():
    with pytest.raises(TypeError, match="dict"):
        sf.read({"a.tfrecord": 0.9, "b.tfrecord": 0.1})


def test_a_nul_in_a_name_prints_no_panic(tmp_path, capfd):
    for data in [pl.DataFrame({"a\0": [1]}), pl.LazyFrame({"s": [[{"a\0": 1}]]}), pa.table({"a\0": [1]})]:
        with pytest.raises(sf.SchemaError, match="NUL"):
            sf.write(data, tmp_path / "a.parquet")
    with pytest.raises(sf.SchemaError, match="NUL"):
        sf.read_tfrecord(frame(numbered(0, 1)), schema={"a\0": pl.Int64})
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize("probe", [_plugin.has_external_readers, lambda: False], ids=["tested Polars", "other Polars"])
def test_a_random_filter_runs_once(tmp_path, monkeypatch, probe, is_pickled):
    monkeypatch.setattr(_plugin, "has_external_readers", probe)
    sf.write_tfrecord(pl.select(n=pl.int_range(4000), coin=[0, 1]), tmp_path / "a")
    for toss in [pl.col("n").map_elements(lambda _: random.random() < 0.5, pl.Boolean), pl.col("coin").list.sample(1)]:
        test = toss if toss.meta.root_names() == ["n"] else toss.list.first() == 1
        half = sf.scan(tmp_path / "a").filter(test)
        assert 1700 < (pickle.loads(pickle.dumps(half)) if is_pickled else half).collect().height < 2300


@pytest.mark.parametrize("name", ["part.tfrecord", "part.tfrecord.gz", "part.array_record"])
def test_the_sample_sees_every_local_file(tmp_path, name):
    for day in range(40):
        rows = pl.select(n=pl.int_range(700), **{"coupon": 1} if day == 22 else {})
        sf.write(rows, tmp_path / f"{day}-{name}")
    assert sf.scan(tmp_path).collect()["coupon"].sum() == 700


def test_a_query_that_keeps_most_columns_loses_no_feature(tmp_path, engine):
    usual = dict(a=1, b=1, c=1, d=1)
    scan = sf.scan(write(tmp_path / "a", [example(**usual)] * 9 + [example(**usual, rare=1)]), infer_schema_length=5)
    for query in [scan.drop("a"), scan.with_columns(a=pl.col("b")), scan.select("a", "b", "c", "d")]:
        with pytest.raises(REFUSED, match="rare"):
            query.collect(engine=engine)
    with pytest.warns(sf.ShardframeWarning, match="rare"):
        assert scan.select("a", "b").collect(engine=engine).height == 10


@pytest.mark.parametrize(
    "names",
    [
        ("train", "test"),
        ("training", "testing"),
        ("train00", "val00"),
        ("a/train", "a/dev"),
        ("v=latest/train", "v=latest/dev"),
        ("training/test", "training/train"),
    ],
)
def test_splits_are_not_mixed(tmp_path, names):
    for number, name in enumerate(names):
        write(tmp_path / f"{name}.tfrecord", numbered(number, number + 1))
    for source in [tmp_path, tmp_path / "**/*.tfrecord"]:
        for call in [sf.read, sf.scan, sf.open_batches, sf.open_dataset]:
            with pytest.raises(ValueError, match='split="all"'):
                call(source)
        assert sf.read(source, split=names[0].split("/")[-1].rstrip("0"))["n"].to_list() == [0]
        assert sf.read(source, split="all").height == sf.verify(source).files == 2
    assert sf.read([tmp_path / f"{name}.tfrecord" for name in names]).height == 2


def test_a_negative_percent_counts_from_the_end_even_if_it_rounds_to_no_rows(tmp_path):
    write(tmp_path / "train", numbered(0, 30))
    assert [sf.read(tmp_path, split=split).height for split in ["train[-1%:]", "train[:-1%]"]] == [0, 30]


@pytest.mark.posix
def test_equal_shards_of_a_cache_are_no_doubles(tmp_path):
    blob = write(tmp_path / "blob", numbered(0, 1))
    (tmp_path / "snapshot").mkdir()
    for shard in range(2):
        (tmp_path / f"snapshot/t-0000{shard}-of-00002").symlink_to(blob)
        (tmp_path / f"days/day={shard}").mkdir(parents=True)
        (tmp_path / f"days/day={shard}/a").symlink_to(blob)
    (tmp_path / "snapshot/latest").symlink_to("t-00001-of-00002")
    (tmp_path / "days/day=9").symlink_to("day=1")
    assert sf.read(tmp_path / "snapshot").height == 2
    assert sf.read(tmp_path / "days")["day"].to_list() == [0, 1]


@pytest.mark.posix
def test_a_split_may_be_made_of_links(tmp_path):
    for number, split in enumerate(["train", "test"]):
        (tmp_path / split).mkdir()
        (tmp_path / split / "a").symlink_to(write(tmp_path / f"raw/{number}", numbered(number, number + 1)))
    assert [sf.read(tmp_path, split=split)["n"].to_list() for split in ["train", "test", "all"]] == [[0], [1], [0, 1]]


def test_pure_filters_leave_out_partitions(tmp_path):
    sf.write_tfrecord({"c(1)": ["FR", "US"], "n": [1, 2]}, tmp_path, partition_by="c(1)")
    scan = sf.scan(tmp_path)
    next(tmp_path.glob("*=US/part*")).unlink()
    assert scan.filter(pl.col("c(1)").str.to_lowercase().str.strip_prefix("f") == "r").collect().height == 1


def test_a_folder_of_two_formats_needs_one_named(tmp_path):
    for name in ["a.tfrecord", "b.npy"]:
        sf.write(pl.select(data=pl.int_range(100)), tmp_path / name)
    with pytest.raises(ValueError, match=r"npy, tfrecord.*format"):
        sf.read(tmp_path)


def describe_tfds(folder, feature):
    (folder / "dataset_info.json").write_text(
        json.dumps({"name": "d", "splits": [{"name": "train", "numShards": "1"}]})
    )
    features = {"pythonClassName": "tfds.FeaturesDict", "featuresDict": {"features": {"x": feature}}}
    (folder / "features.json").write_text(json.dumps(features))


@pytest.mark.parametrize("dest", ["all.tfrecord", "t.array_record@2", "t.tfrecord.gz@2", ""])
def test_the_records_of_tfds_are_copied(tmp_path, dest):
    records = [example(x=label) for label in [0, 1, -1]]
    folder = write(tmp_path / "in/d-train.tfrecord-00000-of-00001", records).parent
    describe_tfds(folder, {"pythonClassName": "tfds.ClassLabel", "classLabel": {"numClasses": "2"}})
    (folder / "x.labels.txt").write_text("cat\ndog\n")
    assert sf.read(folder)["x"].to_list() == ["cat", "dog", None]
    files = sf.convert(folder, f"{tmp_path}/out/{dest}", **{} if dest else {"to": "tfrecord"}).files
    assert sf.read(files, record_type="raw")["record"].to_list() == records
    sf.convert(folder, tmp_path / "chosen.tfrecord", columns=["x"])
    assert sf.read(tmp_path / "chosen.tfrecord")["x"].to_list() == [0, 1, -1]


@pytest.mark.filterwarnings("ignore:no sampled record")
def test_a_tensor_that_tfds_describes_in_another_form(tmp_path):
    write(tmp_path / "d-train.tfrecord-00000-of-00001", [example(x=bytes(16))])
    tensor = {"shape": {"dimensions": ["-1", "-1"]}, "dtype": "int32", "encoding": "bytes"}
    describe_tfds(tmp_path, {"pythonClassName": "tfds.Tensor", "tensor": tensor})
    with pytest.raises(sf.SchemaError, match=r'"x" in another way.*format="tfrecord"'):
        sf.scan(tmp_path)


def test_payloads_of_hive_folders_are_copied_and_examples_keep_their_keys(tmp_path):
    records = [b"\x0a\x03Air\x10\x01", b"\x0a\x03Jig\x10\x02"]
    (tmp_path / "m.proto").write_text('syntax = "proto3"; message M { string title = 1; int64 n = 2; }')
    for day, record in enumerate(records):
        write(tmp_path / f"messages/day={day}/a", [record])
        write(tmp_path / f"examples/day={day}/a", numbered(5, 6))
    for options in [{}, {"message": "M", "descriptor": tmp_path / "m.proto"}]:
        with pytest.warns(sf.ShardframeWarning, match="without their hive keys"):
            sf.convert(tmp_path / "messages", tmp_path / "all.tfrecord", overwrite=True, **options)
        assert unframe((tmp_path / "all.tfrecord").read_bytes()) == records
    with pytest.raises(sf.SchemaError, match="are Examples"):
        sf.read(tmp_path / "examples", **options)
    with pytest.raises(REFUSED, match="are Examples"):
        pl.DataFrame({"m": numbered(5, 6)}).select(sf.parse_protobuf("m", **options))
    sf.convert(tmp_path / "examples", tmp_path / "all.tfrecord", overwrite=True)
    assert sf.read(tmp_path / "all.tfrecord").rows() == [(0, 5), (1, 5)]


def test_dropping_a_column_of_messages_loses_no_unknown_field(tmp_path):
    (tmp_path / "m.proto").write_text('syntax = "proto3"; message M { int64 a = 1; int64 b = 2; int64 c = 4; }')
    records = frame([b"\x08\x01\x10\x01"] * 5000 + [b"\x08\x01\x18\x05"])
    scan = sf.scan_tfrecord(records, message="M", descriptor=tmp_path / "m.proto")
    assert scan.drop("b").head(5000).collect().height == scan.select("a").collect().height - 1 == 5000
    with pytest.raises(REFUSED, match="does not declare: 3"):
        scan.drop("b").collect()


def test_a_late_struct_of_nulls_stops_no_scan(tmp_path):
    sf.write_tfrecord(pl.DataFrame({"s": [{"a": 1}] * 9 + [{"a": None}]}), tmp_path / "a")
    assert sf.scan(tmp_path / "a", infer_schema_length=5).collect()["s/a"].to_list() == [1] * 9 + [None]


def test_what_a_schema_states_is_checked(tmp_path):
    path = write(tmp_path / "a", [example(n=1), example(other=1)])
    with pytest.raises(sf.SchemaError, match=r"record 1.*not nullable"):
        sf.read(path, schema=pa.schema([pa.field("n", pa.int64(), nullable=False)]))
    (tmp_path / "schema.json").write_text(json.dumps({"version": 1, "columns": [{"type": "Int64"}]}))
    with pytest.raises(sf.SchemaError, match="no name"):
        sf.read(path, schema=tmp_path / "schema.json")


def test_a_damaged_sidecar_does_not_turn_times_into_numbers(tmp_path):
    sf.write_tfrecord({"day": [dt.date(1970, 1, 2)]}, tmp_path / "t@1")
    (tmp_path / "_t.schema.json").write_text("{")
    with pytest.raises(sf.CorruptDataError, match="schema"):
        sf.read(tmp_path)
    assert sf.read(tmp_path, schema={"day": pl.Date}).item() == dt.date(1970, 1, 2)


def test_take_checks_seconds_as_a_read_does(tmp_path):
    sf.write_tfrecord(pa.table({"t": pa.array([1, 2**62], pa.timestamp("s"))}), tmp_path / "t@1")
    assert sf.take(tmp_path, [0]).item() == dt.datetime(1970, 1, 1, 0, 0, 1)
    with pytest.raises(sf.SchemaError):
        sf.take(tmp_path, [1])


def test_a_second_pickle_in_a_file_is_not_passed_over():
    table = pickle.dumps({"a": [1]})
    assert sf.read(table + b"\n", format="pickle").height == 1
    with pytest.raises(sf.UnsupportedError, match="more tables"):
        sf.read(table * 2, format="pickle")


def test_a_hyperparameter_that_is_a_list_comes_as_json(tmp_path):
    value, layers = Value(), {"sizes": [64.0, 0.5], "name": "a", "bias": True, "none": None}
    value.struct_value.update(layers)
    entry = delimited(1, delimited(1, b"layers") + delimited(2, value.SerializeToString()))
    plugin = delimited(1, delimited(1, b"hparams") + delimited(2, delimited(3, entry)))
    event = delimited(5, delimited(1, delimited(1, b"_hparams_/session_start_info") + delimited(9, plugin)))
    write(tmp_path / "events.out.tfevents.1", [b"\x09" + bytes(8) + delimited(3, b"brain.Event:2"), event])
    (tmp_path / "events.out.tfevents.1:Zone.Identifier").write_text("[ZoneTransfer]\r\nZoneId=3\r\n" * 3)
    assert json.loads(sf.read_events(tmp_path, kind="hparams")["text"].item()) == layers


def test_the_statistics_of_a_histogram_are_not_left_out(tmp_path):
    rows = pl.DataFrame({"step": 1, "tag": "w", "left": [[0.0]], "right": [[1.0]], "count": [[2.0]], "sum": 1.0})
    with pytest.raises(sf.SchemaError, match="statistics"):
        sf.write_events(rows, tmp_path)
