import datetime as dt
import decimal
import gzip
import json
import os
import zlib
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from polars.testing import assert_frame_equal
from records import example, frame, numbered, parse, unframe, write

import shardframe as sf

ROWS = pl.DataFrame({"n": range(10)})
TYPED = pl.DataFrame({"z": [True, None], "day": [dt.date(2026, 1, 31), None]})


def counts(summary):
    return [len(unframe(Path(file).read_bytes())) for file in summary.files]


@pytest.mark.parametrize("compression", ["none", "gzip", "zlib"])
def test_tensorflow_parses_with_our_spec(tf, tmp_path, compression):
    data = pl.DataFrame(
        {
            "n": [1, -2],
            "s": ["a", None],
            "grid": [[[1, 2]], [[3, 4]]],
            "tags": [[0.5], []],
            "user": [{"id": 1}, {"id": 2}],
        },
        schema_overrides={"grid": pl.Array(pl.UInt8, (1, 2))},
    )
    steps = {"words": [[["a"], []], []], "points": pl.Series([[[1, 2]], []], dtype=pl.List(pl.Array(pl.Int8, 2)))}
    wanted = {"n": [1, -2], "s": [[b"a"], []], "grid": [[[1, 2]], [[3, 4]]], "tags": [[0.5], []], "user/id": [1, 2]}

    def plain(tensors):
        return {
            name: each.to_list() if hasattr(each, "to_list") else each.numpy().tolist()
            for name, each in tensors.items()
        }

    def written(data):
        files = sf.write_tfrecord(data, tmp_path / "out@2", compression=compression).files
        records = next(iter(tf.data.TFRecordDataset(files, compression.replace("none", "").upper()).batch(2)))
        specs = [{}, {}]
        for name, spec in sf.feature_spec(data.schema).items():
            specs[spec.is_feature_list][name] = spec.to_tensorflow(ragged=name == "s")
        return records, *specs

    assert plain(tf.io.parse_example(*written(data)[:2])) == wanted
    context, lists, _ = tf.io.parse_sequence_example(*written(data.with_columns(pl.DataFrame(steps))))
    assert (plain(context), plain(lists)) == (wanted, {"words": [[[b"a"], []], []], "points": [[[1, 2]], [[0, 0]]]})


def test_raw_records_are_those_of_tensorflow(tmp_path):
    sf.write_tfrecord(pl.DataFrame({"record": [b"first", b"", bytes(range(256))]}), tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == (Path(__file__).parents[2] / "tests/data/raw-plain.tfrecord").read_bytes()


@pytest.mark.parametrize(
    ("name", "decompress"),
    [("a.gz", gzip.decompress), ("a.zlib", zlib.decompress), ("a.zst", lambda data: zstandard.decompress(data, 2**24))],
)
def test_compression_is_one_stream_whatever_the_chunks_and_threads(tmp_path, name, decompress):
    records = [b"%d" % number * 2000 for number in range(400)]
    data = pl.DataFrame({"record": records})
    sf.write_tfrecord(data, tmp_path / name, n_threads=1)
    first = (tmp_path / name).read_bytes()
    assert unframe(decompress(first)) == records
    sf.write_tfrecord(data.to_arrow().to_reader(max_chunksize=7), tmp_path / name, n_threads=3)
    assert (tmp_path / name).read_bytes() == first


def test_shards(tmp_path):
    assert counts(sf.write_tfrecord(ROWS.lazy(), tmp_path / "a@4")) == [3, 3, 2, 2]
    assert counts(sf.write_tfrecord(ROWS[:1], tmp_path / "a@3")) == [1, 0, 0]
    assert counts(sf.write_tfrecord(ROWS, tmp_path / "a", max_rows_per_file=5)) == [5, 5]
    assert counts(sf.write_tfrecord(ROWS[:0], tmp_path / "a", max_rows_per_file=5)) == [0]
    assert sf.read_tfrecord(tmp_path).schema == ROWS.schema
    size = len(frame(numbered(0, 4)))
    assert counts(sf.write_tfrecord(ROWS, tmp_path / "a", approximate_bytes_per_file=size)) == [4, 4, 2]
    assert sorted(os.listdir(tmp_path)) == ["_a.schema.json", *(f"a-0000{shard}-of-00003" for shard in range(3))]
    assert_frame_equal(sf.read_tfrecord(tmp_path), ROWS)


@pytest.mark.parametrize(
    ("name", "options"), [("a@0", {}), ("a@2", {"max_rows_per_file": 1}), ("a", {"max_rows_per_file": 0})]
)
def test_shards_need_one_size(tmp_path, name, options):
    with pytest.raises(ValueError, match="one size"):
        sf.write_tfrecord(ROWS, tmp_path / name, **options)


def test_a_failed_write_leaves_the_old_set(tmp_path):
    sf.write_tfrecord(ROWS, tmp_path / "a@2")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(sf.SchemaError, match="row 3"):
        sf.write_tfrecord(pl.Series("n", [0, 0, 0, 2**63], pl.UInt64), tmp_path / "a@4")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_set_that_an_earlier_release_left_half_replaced_is_refused(tmp_path):
    files = sf.write_tfrecord(ROWS, tmp_path / "a@3").files
    (tmp_path / "_a.incomplete").touch()
    with pytest.raises(sf.CorruptDataError, match="a-00001"):
        sf.write_tfrecord(ROWS, files[0], write_schema=True)
    for source in [tmp_path, tmp_path / "a-*", tmp_path / "a@3", files[0]]:
        with pytest.raises(sf.CorruptDataError, match="partly replaced"):
            sf.read_tfrecord(source)
    sf.write_tfrecord(ROWS, tmp_path / "a@3")
    assert_frame_equal(sf.read_tfrecord(tmp_path), ROWS)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (pl.Series([None, [1], [2, None]]), {}, "row 2: a list has a null"),
        (pl.Series([None, [[1]], [[2], [None]]]), {}, "row 2: a list has a null"),
        (pl.Series([[{"a": 1}, None]]), {}, "row 0: a list has a null"),
        (pl.Series([0.5, 0.1]), {"float64": "raise"}, "row 1: 0.1 is not exact"),
        (pl.Series([b"", None]), {"record_type": "raw"}, "row 1: a raw record cannot be null"),
        (pl.Series([[[[1]]]]), {}, "two levels"),
        (pl.Series([[[1]]]), {"record_type": "example"}, "needs a feature list"),
        (pl.Series([1]), {"feature_lists": ["x"]}, "needs a List"),
        (pl.Series([[]]), {}, "no kind of feature"),
    ],
)
def test_refusals_name_the_column_and_leave_no_output(tmp_path, column, options, message):
    with pytest.raises(sf.SchemaError, match=f"column .x.*{message}"):
        sf.write_tfrecord(column.alias("x"), tmp_path / "new/out", **options)
    assert os.listdir(tmp_path) == []


def test_two_columns_cannot_be_one_feature(tmp_path):
    with pytest.raises(sf.SchemaError, match="a/b"):
        sf.write_tfrecord(pl.DataFrame({"a": [{"b": 1}], "a/b": [2]}), tmp_path / "out")


def test_rounding_is_silent_or_gets_one_warning(tmp_path):
    data = pl.DataFrame({"a": [0.1], "exact": [0.5], "nan": [float("nan")], "b": [[1e300]]})
    sf.write_tfrecord(data, tmp_path / "out", float64="round")
    assert sf.read(tmp_path / "out")["b"].item() == float("inf")
    with pytest.warns(sf.ShardframeWarning) as caught:
        sf.write_tfrecord(data, tmp_path / "out", float64="warn")
    assert [str(warning.message).split(" were ")[0] for warning in caught] == ['Float64 values of "a", "b"']


def test_a_list_as_a_feature_list(tmp_path):
    data = pl.DataFrame({"x": [[1, 2]], "y": [[3]]})
    (file,) = sf.write_tfrecord(data, tmp_path / "out@1", feature_lists=["x"]).files
    assert parse(*unframe(Path(file).read_bytes())) == ({"y": [3]}, {"x": [[1], [2]]})
    assert_frame_equal(sf.read_tfrecord(file), data)


def test_parquet_comes_back_with_its_arrow_types(tmp_path):
    table = pa.table(
        {
            "s": pa.array(["a", None, "b"]),
            "label": pa.array(["a", None, "b"]).dictionary_encode(),
            "ids": pa.array([[1], None, []], pa.list_(pa.int16())),
            "clock": pa.array([1, 2, None], pa.time32("ms")),
            "at": pa.array([1, 2, None], pa.timestamp("ns", "Asia/Tokyo")),
            "money": pa.array([decimal.Decimal("-0.010"), None, 7], pa.decimal256(50, 3)),
            "nothing": pa.nulls(3),
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    sf.convert(tmp_path / "in.parquet", tmp_path / "shards@2")
    sf.convert(tmp_path / "shards@2", tmp_path / "out.parquet")
    back = pq.read_table(tmp_path / "out.parquet")
    assert (back.schema, back.to_pydict()) == (table.schema, table.to_pydict())


def test_a_sidecar_yields_to_options(tmp_path):
    sf.write_tfrecord(TYPED, tmp_path / "a@2")
    assert sf.read_tfrecord(tmp_path / "a-00001*").schema == TYPED.schema
    assert sf.read_tfrecord(tmp_path, schema_overrides={"z": pl.Int8}).schema == {"z": pl.Int8, "day": pl.Date}
    assert sf.read_tfrecord(tmp_path, lists="always").dtypes == [pl.List(pl.Int64)] * 2
    assert sf.read_tfrecord(tmp_path, record_type="raw").columns == ["record"]


def test_a_stale_sidecar_retypes_nothing(tmp_path):
    (file,) = sf.write_tfrecord(pl.DataFrame({"z": [True]}), tmp_path / "a@1").files
    write(Path(file), [example(z=5)])
    with pytest.warns(sf.ShardframeWarning, match="does not describe"):
        assert sf.read_tfrecord(tmp_path).to_dict(as_series=False) == {"z": [5]}
    sf.write_tfrecord(ROWS, tmp_path / "a@2", write_schema=False)
    assert sorted(os.listdir(tmp_path)) == ["a-00000-of-00002", "a-00001-of-00002"]


def test_a_sidecar_of_a_later_version_is_refused(tmp_path):
    sf.write_tfrecord(TYPED, tmp_path / "a@1")
    (tmp_path / "_a.schema.json").write_text('{"version": 99}')
    with pytest.raises(sf.UnsupportedError, match="newer shardframe"):
        sf.read_tfrecord(tmp_path)


def test_shards_with_a_sidecar_of_version_1():
    found = sf.read_tfrecord(Path(__file__).parents[2] / "tests/data/sidecar-v1")
    assert found.schema == {
        "kind": pl.Enum(["b", "a"]),
        "user": pl.Struct({"day": pl.Date, "score": pl.Float64}),
        "steps": pl.List(pl.List(pl.UInt8)),
    }
    assert found.rows() == [("a", {"day": dt.date(1970, 1, 2), "score": 0.1}, [[1, 2], []]), (None, None, None)]


def test_a_saved_schema(tmp_path):
    records = [example({"x": 1}, {"x": [[1, 2]]}), example(rare="a")]
    sf.inspect(frame(records), save_schema=tmp_path / "schema.json")
    saved = json.loads((tmp_path / "schema.json").read_text())
    assert saved["columns"][1] == {"name": "x", "type": "Int64"}
    saved["columns"][1]["type"] = "Boolean"
    (tmp_path / "schema.json").write_text(json.dumps(saved))
    found = sf.scan_tfrecord(frame(records[::-1]), schema=tmp_path / "schema.json", infer_schema_length=1).collect()
    assert found.to_dict(as_series=False) == {"rare": ["a", None], "x": [None, True], "x_sequence": [None, [[1, 2]]]}
    assert found.schema["x"] == pl.Boolean


def test_tfrecord_to_tfrecord_copies_payloads(tmp_path):
    # Two Examples in one record, which encoding would merge.
    records = [example(b=1) + example(a=2), example(b=3)]
    sf.convert(frame(records), tmp_path / "copy.tfrecord.gz")
    assert unframe(gzip.decompress((tmp_path / "copy.tfrecord.gz").read_bytes())) == records
    sf.convert(frame(records), tmp_path / "b.tfrecord", columns=["b"])
    assert unframe((tmp_path / "b.tfrecord").read_bytes()) == [example(b=1), example(b=3)]
    sf.write_tfrecord(TYPED, tmp_path / "typed@2")
    sf.convert(tmp_path / "typed@2", tmp_path / "again@3")
    assert_frame_equal(sf.read(tmp_path / "again@3"), TYPED)


@pytest.mark.parametrize("override", [{"x": pl.Int64}, {"x": pl.List(pl.Float32)}, {"day": pl.Datetime}])
def test_an_override_cannot_reinterpret_what_the_sidecar_knows(tmp_path, override):
    sf.write_tfrecord(TYPED.with_columns(x=0.1), tmp_path / "a@1", float64="bytes")
    with pytest.raises(sf.SchemaError, match="would change its values"):
        sf.read_tfrecord(tmp_path, schema_overrides=override)


def test_types_outlast_a_conversion_that_adds_a_column(tmp_path):
    sf.write_tfrecord(TYPED, tmp_path / "in/k=1/a@1")
    sf.convert(tmp_path / "in", tmp_path / "out.tfrecord")
    assert sf.read(tmp_path / "out.tfrecord").schema == {**TYPED.schema, "k": pl.Int64}


def test_sets_of_one_name_share_a_sidecar(tmp_path):
    for name in ["a@2", "a@2.array_record"]:
        sf.write(TYPED, tmp_path / name)
    with pytest.raises(sf.SchemaError, match="another name"):
        sf.write(ROWS, tmp_path / "a@2.array_record")
    for name in ["a@2", "a@2.array_record"]:
        assert_frame_equal(sf.read(tmp_path / name), TYPED)


def test_an_extension_before_the_count_of_shards_names_the_codec(tmp_path):
    (file,) = sf.write_tfrecord(pl.DataFrame({"n": [1]}), tmp_path / "x.tfrecord.gz@1").files
    with gzip.open(file) as shard:
        assert list(map(parse, unframe(shard.read()))) == [({"n": [1]}, {})]
