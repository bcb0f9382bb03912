"""Filters, mirrors, `like`, comparisons and paired files."""

import datetime as dt
import gzip
import json
import pickle
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from records import Empty, example, frame, unframe, write
from test_cli import run

import shardframe as sf


def files_of(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def clicks(start):
    """A later duplicate key and an odd order are lost if a record is decoded and written again."""
    return [
        example(z=0) + example(user=n % 10, z=n) + example(a="x") if n % 7 else example(z=n)
        for n in range(start, start + 50)
    ]


def is_of_seven(record_number):
    return record_number % 10 == 7 and record_number % 7


def test_a_deletion_keeps_the_other_bytes_files_and_codecs(tmp_path):
    codecs = {
        "day=1/a-00000-of-00002": gzip,
        "day=1/a-00001-of-00002": None,
        "day=2/b.tfrecord.gz": gzip,
        "day=3/c": zlib,
    }
    for number, (name, codec) in enumerate(codecs.items()):
        data = frame(clicks(50 * number))
        write(tmp_path / "logs" / name, []).write_bytes(codec.compress(data) if codec else data)
    summary = sf.convert(tmp_path / "logs", tmp_path / "clean", to="same", filter=pl.col("user").ne_missing(7))
    assert files_of(tmp_path / "clean") == sorted(codecs)
    for number, (name, codec) in enumerate(codecs.items()):
        data = (tmp_path / "clean" / name).read_bytes()
        expected = [it for n, it in enumerate(clicks(50 * number), 50 * number) if not is_of_seven(n)]
        assert unframe(codec.decompress(data) if codec else data) == expected
    left_out = sum(bool(is_of_seven(n)) for n in range(200))
    assert (summary.rows, summary.rows_left_out) == (200 - left_out, left_out)


@pytest.mark.parametrize("format", ["tfrecord", "array_record", "parquet", "ipc", "npz"])
def test_a_mirror_keeps_types_and_keys_and_may_test_the_keys(tmp_path, format):
    table = pl.DataFrame({"zip": ["007", "007", "010"], "n": pl.Series([1, 2, 3], dtype=pl.Int16)})
    table = table.with_columns(at=pl.lit(dt.datetime(2026, 1, 1), pl.Datetime("ms")))
    sf.write(table, tmp_path / "in", format=format, partition_by="zip")
    for number, test in enumerate([pl.col("zip") == "007", (pl.col("zip") == "010") | (pl.col("n") == 1)]):
        summary = sf.convert(tmp_path / "in", tmp_path / f"{number}", to="same", filter=test)
        assert files_of(tmp_path / f"{number}") == files_of(tmp_path / "in")
        assert sf.read(tmp_path / f"{number}").select(table.columns).equals(table.filter(test))
        assert summary.rows_left_out == 1


def test_a_mirror_of_tables_keeps_their_codec_and_metadata(tmp_path):
    (tmp_path / "in").mkdir()
    table = pa.table({"n": [1, 2]}).replace_schema_metadata({"huggingface": "{}"})
    for name, codec in {"a": "snappy", "b": "gzip"}.items():
        pq.write_table(table, tmp_path / f"in/{name}.parquet", compression=codec)
    sf.convert(tmp_path / "in", tmp_path / "out", to="same", filter=pl.col("n") > 1)
    files = [pq.ParquetFile(tmp_path / f"out/{name}.parquet") for name in "ab"]
    assert [file.metadata.row_group(0).column(0).compression for file in files] == ["SNAPPY", "GZIP"]
    assert files[0].schema_arrow.metadata[b"huggingface"] == b"{}"


def test_a_mirror_can_be_resumed(tmp_path):
    sf.write_tfrecord(pl.DataFrame({"ok": [True, False]}), f"{tmp_path}/in/a@2", compression="gzip")
    sf.convert(tmp_path / "in", tmp_path / "out", to="same", resume=True)
    assert {name: (tmp_path / "out" / name).read_bytes() for name in files_of(tmp_path / "out")} == {
        name: (tmp_path / "in" / name).read_bytes() for name in files_of(tmp_path / "in")
    }


def test_a_filter_sees_a_feature_that_the_sample_missed(tmp_path):
    records = [example(n=n) for n in range(50)] + [example(n=50, flag=1)]
    source = write(tmp_path / "a.tfrecord", records)
    sf.convert(source, tmp_path / "b.array_record", filter=pl.col("flag").is_null(), infer_schema_length=5)
    assert sf.read(tmp_path / "b.array_record", record_type="raw")["record"].to_list() == records[:50]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"filter": pl.col("usr") != 7}, sf.SchemaError, "usr"),
        ({"filter": pl.col("record").is_null()}, sf.SchemaError, "record"),
        ({"filter": pl.col("z") > pl.col("z").mean()}, ValueError, "each row"),
        ({"filter": pl.col("z").is_first_distinct()}, ValueError, "each row"),
        ({"filter": pl.col("z") + 1}, ValueError, "Boolean"),
        ({"filter": pl.any_horizontal(pl.all().is_null())}, ValueError, "name its columns"),
        ({"filter": "z > 1"}, TypeError, "expression"),
        ({"filter": pl.col("z") > 1, "resume": True}, ValueError, "resume"),
        ({"max_rows_per_file": 5}, ValueError, "one new file"),
    ],
)
def test_a_refused_mirror_leaves_nothing(tmp_path, options, error, message):
    write(tmp_path / "in/a.tfrecord", clicks(0))
    with pytest.raises(error, match=message):
        sf.convert(tmp_path / "in", tmp_path / "out", to="same", **options)
    assert not (tmp_path / "out").exists()


def test_a_mirror_never_replaces_its_source(tmp_path):
    source = write(tmp_path / "in/a.tfrecord", clicks(0))
    with pytest.raises((ValueError, FileExistsError)):
        sf.convert(tmp_path / "in", tmp_path / "in", to="same", filter=pl.col("z") > 9, overwrite=True)
    assert unframe(source.read_bytes()) == clicks(0)


def test_a_mirror_keeps_no_data_that_its_source_lacks(tmp_path):
    sources = [write(tmp_path / f"in/day={day}/part-r-00000", clicks(0)) for day in "ab"]
    sf.convert(tmp_path / "in", tmp_path / "out", to="same")
    sources[0].unlink()
    with pytest.raises(FileExistsError, match="day=a"):
        sf.convert(tmp_path / "in", tmp_path / "out", to="same", filter=pl.col("z") > 9, overwrite=True)


@pytest.mark.parametrize("write_ipc", [pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream])
def test_no_dictionary_keeps_the_values_of_rows_that_are_left_out(tmp_path, write_ipc):
    emails = pl.Series(["one@example.org", "seven@example.org"], dtype=pl.Categorical)
    write_ipc(
        pl.DataFrame({"user": [1, 7], "email": emails}).with_columns(all=pl.concat_list("email")), tmp_path / "a.arrow"
    )
    content = Path(
        *sf.convert(tmp_path / "a.arrow", tmp_path / "out", to="same", filter=pl.col("user") != 7).files
    ).read_bytes()
    assert b"one@" in content and b"seven" not in content and content[:4] == (tmp_path / "a.arrow").read_bytes()[:4]


def test_like_refuses_another_unit_of_time(tmp_path):
    table = pl.DataFrame({"t": pl.Series([1], dtype=pl.Datetime("ms"))})
    sf.write_tfrecord(table, f"{tmp_path}/a@1")
    with pytest.raises(sf.SchemaError, match=r"Datetime\(ms"):
        sf.write_tfrecord(table.cast(pl.Datetime("us")), tmp_path / "b.tfrecord", like=f"{tmp_path}/a@1")


def test_the_command_filters_by_sql_and_compares(tmp_path):
    source, out = write(tmp_path / "in/a.tfrecord", clicks(0)).parent, tmp_path / "out"
    code, _, summary = run("convert", source, out, "--to", "same", "--filter", '"user" IS DISTINCT FROM 7')
    assert code == 0 and "left out 4 rows" in summary
    assert run("verify", source, "--against", source)[::2] == (0, "no differences in 50 rows\n")
    code, listed, _ = run("verify", out, "--against", source)
    assert code == 1 and "46 rows, but 50" in listed and 'row 17: column "user" is 8' in listed
    assert run("convert", source, tmp_path / "x.parquet", "--filter", "user >")[0] == 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (pl.col("label").cast(pl.Float32), "int64"),
        (pl.col("label").cast(pl.String), "int64"),
        (pl.col("name").str.len_bytes(), "bytes"),
        (pl.col("token").list.first(), "feature list"),
        (pl.concat_list(pl.col("token").implode()).alias("label"), "flat list"),
    ],
)
def test_like_refuses_another_kind(tmp_path, edit, message):
    source = write(tmp_path / "a.tfrecord", [example({"label": 1, "name": "x"}, {"token": [1, 2]})])
    with pytest.raises(sf.SchemaError, match=message):
        sf.write_tfrecord(sf.read(source).with_columns(edit), tmp_path / "b.tfrecord", like=source)
    assert not (tmp_path / "b.tfrecord").exists()


def test_like_keeps_labels_as_numbers_and_takes_new_columns(tmp_path):
    source = write(tmp_path / "a.tfrecord", [example({"label": 1, "boxes": [0.5]}, {"token": [1, 2]})])
    edited = sf.read(source, schema_overrides={"label": pl.Enum(["a", "b"])}).with_columns(boxes=[], new=pl.lit("x"))
    sf.write_tfrecord(edited, tmp_path / "b.tfrecord", like=source)
    expected = example({"boxes": Empty(float), "label": 1, "new": "x"}, {"token": [1, 2]})
    assert unframe((tmp_path / "b.tfrecord").read_bytes()) == [expected]


def test_like_knows_a_feature_that_the_sample_missed(tmp_path):
    records = [example(n=n) for n in range(12_000)] + [example({"n": 0}, {"rare": [1, 2]})]
    source = write(tmp_path / "a.tfrecord", records)
    sf.write_tfrecord(sf.read(source).tail(1), tmp_path / "b.tfrecord", like=source)
    assert unframe((tmp_path / "b.tfrecord").read_bytes()) == records[-1:]


@pytest.mark.parametrize("encoding", ["raw", "tensor", "npy"])
def test_encodings_come_back_from_parquet(tmp_path, encoding):
    sf.write_tfrecord(
        {"x": np.arange(12, dtype="f4").reshape(2, 2, 3)}, tmp_path / "a.tfrecord", encodings={"x": encoding}
    )
    types = {"schema_overrides": {"x": pl.Array(pl.Float32, (2, 3))}}
    sf.convert(tmp_path / "a.tfrecord", tmp_path / "a.parquet", encodings={"x": encoding}, **types)
    assert sf.verify(tmp_path / "a.parquet", against=tmp_path / "a.tfrecord").ok
    sf.convert(tmp_path / "a.parquet", tmp_path / "b.tfrecord")
    assert (tmp_path / "b.tfrecord").read_bytes() == (tmp_path / "a.tfrecord").read_bytes()


@pytest.mark.parametrize("dtype", [pl.String, pl.Float64, pl.Enum(["a", "b"]), pl.Array(pl.List(pl.Int8), 1)])
def test_a_feature_that_was_read_as_another_type_keeps_its_kind(tmp_path, dtype):
    source = write(tmp_path / "a.tfrecord", [example(n=1), example(m=0)])
    sf.convert(source, tmp_path / "a.parquet", schema_overrides={"n": dtype})
    assert sf.verify(source, against=tmp_path / "a.parquet").ok
    sf.convert(tmp_path / "a.parquet", tmp_path / "b.tfrecord")
    assert (tmp_path / "b.tfrecord").read_bytes() == source.read_bytes()


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ({"x": pl.Series([1], dtype=pl.UInt8)}, {"x": [True]}, True),
        ({"x": pl.Series([2**64 - 1], dtype=pl.UInt64)}, {"x": [-1]}, False),
        ({"x": [1]}, {"x": [1.0]}, False),
        ({"x": [0]}, {"x": pl.Series([None], dtype=pl.Int64)}, False),
        ({"x": [9.99]}, {"x": pl.Series([9.99], dtype=pl.Float32)}, True),
        ({"x": [1 / 3]}, {"x": pl.Series([1 / 3], dtype=pl.Float32)}, False),
        ({"x": [float("nan")]}, {"x": [float("nan")]}, True),
        ({"x": ["a"]}, {"x": pl.Series(["a"], dtype=pl.Categorical)}, True),
        ({"x": [[[1, 2], [3]]]}, {"x": [[1, 2, 3]]}, False),
        ({"x": np.ones((1, 2, 2))}, {"x": [[1.0] * 4]}, True),
        ({"x": [{"a": 1}]}, {"x/a": [1]}, True),
        ({"x": [1], "y": [None]}, {"x": [1]}, True),
        ({"x": [1], "y": [2]}, {"x": [1]}, False),
        ({"x": pl.Series([1], dtype=pl.Datetime("ms"))}, {"x": pl.Series([1000], dtype=pl.Datetime("us"))}, True),
        ({"x": pl.Series([1], dtype=pl.Datetime("ms"))}, {"x": pl.Series([1], dtype=pl.Datetime("us"))}, False),
    ],
)
def test_what_counts_as_a_difference(tmp_path, first, second, is_same):
    paths = [tmp_path / "a.parquet", tmp_path / "b.arrow"]
    pl.DataFrame(first).write_parquet(paths[0])
    pl.DataFrame(second).write_ipc(paths[1])
    assert [sf.verify(a, against=b).ok for a, b in (paths, paths[::-1])] == [is_same] * 2


def test_a_comparison_notices_a_feature_list_in_the_context_and_damage(tmp_path):
    source = write(tmp_path / "a.tfrecord", [example({"id": 1}, {"token": [1, 2]})])
    flat = write(tmp_path / "b.tfrecord", [example(id=1, token=[1, 2])])
    assert "feature list" in "".join(fault.message for fault in sf.verify(flat, against=source).faults)
    flat.write_bytes(source.read_bytes()[:-1] + b"!")
    assert "checksum" in sf.verify(source, against=flat, verify_crc=False).faults[0].message


@pytest.fixture
def paired(tmp_path):
    """Twelve files, since a name that ends in 10 sorts before one that ends in 2."""
    for folder in ["img_emb", "metadata"]:
        (tmp_path / folder).mkdir()
    for number in range(12):
        ids = np.arange(number * 100, number * 100 + number + 1)
        np.save(tmp_path / f"img_emb/img_emb_{number}.npy", np.stack([ids, -ids], 1).astype("f2"))
        pq.write_table(pa.table({"id": ids}), tmp_path / f"metadata/metadata_{number}.parquet", row_group_size=5)
    return [tmp_path / "img_emb", tmp_path / "metadata"]


def test_every_read_pairs_the_same_rows(paired):
    whole, how = sf.read(paired, how="horizontal"), {"how": "horizontal"}
    assert whole["img_emb"].arr.first().cast(pl.Int64).to_list() == whole["id"].to_list() == sorted(whole["id"])
    scan = pickle.loads(pickle.dumps(sf.scan(paired, **how)))
    assert scan.select(pl.len()).collect().item() == sf.inspect(paired, **how).records == whole.height == 78
    for query in [lambda it: it.slice(57, 9), lambda it: it.tail(3), lambda it: it.filter(pl.col("id") % 3 == 0)]:
        assert query(scan).collect().equals(query(whole))
    assert sf.take(paired, [77, 0, 60], **how).equals(whole[[77, 0, 60]])
    for options in [{}, {"shuffle": True}, {"balance": "rows"}]:
        shares = [sf.open_batches(paired, shard=(rank, 5), batch_size=4, **how, **options) for rank in range(5)]
        assert pl.concat(batch for share in shares for batch in share).sort("id").equals(whole)
    assert sf.verify(paired, **how).ok


def test_a_dataset_pairs_records_and_arrays(tmp_path):
    np.save(tmp_path / "emb.npy", np.arange(10).reshape(5, 2))
    sources = [write(tmp_path / "ids.tfrecord", [example(id=n) for n in range(5)]), tmp_path / "emb.npy"]
    rows = pickle.loads(pickle.dumps(sf.open_dataset(sources, how="horizontal", schema_overrides={"id": pl.Int8})))[
        [4, 1]
    ]
    assert (rows["id"].tolist(), rows["id"].dtype, rows["emb"].tolist()) == ([4, 1], np.int8, [[8, 9], [2, 3]])


def test_a_mirror_of_paired_files_keeps_the_same_rows_of_each(paired, tmp_path):
    rng = np.random.default_rng(0)
    by_chance = pl.col("id").map_elements(lambda _: bool(rng.random() < 0.5), pl.Boolean)
    summary = sf.convert(paired, tmp_path / "out", how="horizontal", to="same", filter=by_chance)
    assert 0 < summary.rows < summary.rows + summary.rows_left_out == 78
    for number in range(12):
        vectors = np.load(tmp_path / f"out/img_emb/img_emb_{number}.npy")
        ids = pq.read_table(tmp_path / f"out/metadata/metadata_{number}.parquet")["id"].to_pylist()
        assert (vectors.dtype, vectors[:, 0].tolist()) == (np.float16, ids)


@pytest.mark.parametrize(
    "read", [pl.LazyFrame.collect, lambda it: it.head(1).collect(), lambda it: it.select("emb").collect()]
)
def test_paired_files_must_agree(tmp_path, read):
    np.save(tmp_path / "emb.npy", np.arange(3))
    (tmp_path / "ids.gz").write_bytes(gzip.compress(frame([example(id=n) for n in range(4)])))
    with pytest.raises((sf.SchemaError, pl.exceptions.ComputeError), match="differ in their rows"):
        read(sf.scan([tmp_path / "emb.npy", tmp_path / "ids.gz"], how="horizontal"))


def test_paired_sources_must_agree(paired):
    with pytest.raises(sf.SchemaError, match='a column "id"'):
        sf.scan([paired[1], paired[1]], how="horizontal")
    with pytest.raises(ValueError, match="lists"):
        sf.scan(paired, how="horizontal", lists="always")
    (paired[1] / "metadata_3.parquet").unlink()
    with pytest.raises(sf.SchemaError, match="counts of files"):
        sf.scan(paired, how="horizontal")
    (paired[0] / "img_emb_7.npy").unlink()
    with pytest.raises(sf.SchemaError, match="another number"):
        sf.scan(paired, how="horizontal")


def test_a_table_with_nulls_is_parsed_by_its_spec(tf, tmp_path):
    odd = 'a"\\\u202e'
    table = pl.DataFrame({"id": [1, 2], odd: [None, "x"], "box": [[[1.0, 2.0]], None]})
    table = table.cast({"box": pl.List(pl.Array(pl.Float32, 2))})
    sf.write_tfrecord(table, f"{tmp_path}/a@1")
    records = unframe((tmp_path / "a-00000-of-00001").read_bytes())
    code, printed, _ = run("inspect", f"{tmp_path}/a@1", "--tf-spec")
    assert code == 0 and "shardframe" not in printed and printed.isascii()
    exec(printed, names := {})
    specs = [sf.feature_spec(source) for source in (table.lazy(), f"{tmp_path}/a@1")]
    for features in [names["features"], *({name: it.to_tensorflow() for name, it in spec.items()} for spec in specs)]:
        parsed = tf.io.parse_example(records, features)
        assert parsed["id"].numpy().tolist() == [1, 2]
        assert (parsed[odd].to_list(), parsed["box"].to_list()) == ([[], [b"x"]], [[[1.0, 2.0]], []])


def test_a_damaged_form_is_named(tmp_path):
    tensor = {"element": {"type": "Int64"}, "sequences": 2**60, "encoding": "None", "is_bfloat16": False}
    for form in ["{", json.dumps({"tensors": {"x": tensor}})]:
        field = pa.field("x", pa.int64(), metadata={"shardframe:stored_form": form})
        with pytest.raises(sf.ShardframeError, match='"x"'):
            sf.write_tfrecord(pa.table([[1]], pa.schema([field])), tmp_path / "a.tfrecord")


def test_an_error_of_the_filter_ends_the_conversion(tmp_path):
    def fail(value):
        raise KeyError(value)

    source = write(tmp_path / "a.tfrecord", clicks(0))
    with pytest.raises(KeyError):
        sf.convert(source, tmp_path / "b.tfrecord", filter=pl.col("z").map_elements(fail, pl.Boolean))
    assert files_of(tmp_path) == ["a.tfrecord"]


def test_messages_that_pass_keep_their_bytes(tmp_path):
    source, message = "examples/data/songs.tfrecord", {"message": "Song", "descriptor": "examples/data/song.proto"}
    songs = sf.read(source, **message)
    test = pl.col(songs.columns[0]) != songs[0, 0]
    sf.convert(source, tmp_path / "a.tfrecord", filter=test, **message)
    expected = sf.read(source, record_type="raw").filter(songs.select(test).to_series())["record"].to_list()
    assert unframe((tmp_path / "a.tfrecord").read_bytes()) == expected and 0 < len(expected) < songs.height
