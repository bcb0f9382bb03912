"""Folders as users have them: files beside the data, links, splits and hive keys."""

import contextlib
import os
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import corpus_files
from records import example, frame, numbered, write

import shardframe as sf

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


def numbers(source, **options):
    return sf.read(source, **options)["n"].to_list()


@pytest.mark.parametrize(
    "name",
    ["README", "LICENSE-2.0", "label_map.pbtxt", "a.yaml", "a.proto", "make.py", "x.tfrecord:Zone.Identifier"],
)
@pytest.mark.parametrize("shard", ["x.tfrecord", "train-00000-of-00001", "train"])
def test_what_is_plainly_no_data_is_passed_over_in_silence(tmp_path, name, shard):
    write(tmp_path / shard, numbered(0, 2))
    (tmp_path / name).write_text("Some text.\n")
    assert numbers(tmp_path) == numbers(tmp_path / "*") == numbers(tmp_path, format="tfrecord") == [0, 1]
    assert (sf.verify(tmp_path).files, sf.verify(tmp_path).ok) == (1, True)


def test_other_foreign_files_get_one_warning(tmp_path):
    write(tmp_path / "train.tfrecord", numbered(0, 200))
    (tmp_path / "a.csv").write_text("a,b\n")
    (tmp_path / "b.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    np.save(tmp_path / "anchors.npy", np.arange(3))
    for read in [sf.read, sf.read_tfrecord]:
        with pytest.warns(sf.ShardframeWarning, match=r"a\.csv.*anchors\.npy.*b\.jpg") as warned:
            assert (read(tmp_path).height, len(warned)) == (200, 1)
    with pytest.warns(sf.ShardframeWarning, match=r"train\.tfrecord"):
        assert sf.read_npy(tmp_path).height == 3
    with pytest.warns(sf.ShardframeWarning, match=r"a\.csv, \S*b\.jpg"):
        assert sf.verify(tmp_path).files == 2


@pytest.mark.parametrize(
    ("data", "foreign"),
    [
        ("b.tfrecord", "a.tfrecord"),
        ("a.record", "b.record"),
        ("a.tfrec", "b.tfrecord.gz"),
        ("t-00001-of-00002", "t-00000-of-00002"),
        ("t-00001-of-00002", "t-00000-of-00002.part"),
    ],
)
def test_a_foreign_file_that_is_named_like_the_data_is_an_error(tmp_path, data, foreign):
    write(tmp_path / data, numbered(0, 2))
    (tmp_path / foreign).write_bytes(LFS_POINTER)
    with pytest.raises(sf.CorruptDataError, match=f"{foreign}.*Git LFS"):
        sf.read(tmp_path)
    assert [Path(fault.file).name for fault in sf.verify(tmp_path).faults] == [foreign]


def test_a_file_that_is_named_as_a_source_is_never_passed_over(tmp_path):
    (tmp_path / "README").write_text("Some text.\n")
    with pytest.raises(sf.CorruptDataError, match="README"):
        sf.read([write(tmp_path / "a.tfrecord", numbered(0, 1)), tmp_path / "README"])


def test_data_is_read_whatever_its_name(tmp_path):
    for number, name in enumerate(["README", "a.bin", "b.tfrecord", "c.yaml"]):
        write(tmp_path / name, numbered(number, number + 1))
    assert numbers(tmp_path) == [0, 1, 2, 3]


@contextlib.contextmanager
def as_a_plain_user():
    is_root = os.geteuid() == 0
    os.seteuid(65534 if is_root else os.geteuid())
    try:
        yield
    finally:
        os.seteuid(0 if is_root else os.geteuid())


@pytest.mark.posix
@pytest.mark.parametrize("mode", [0o644, 0o311, 0o000])
@pytest.mark.parametrize("source", ["", "**/*.tfrecord", "*/y/*", "z/y/*", "z/y/p@1"])
def test_a_folder_that_cannot_be_entered_is_an_error(mode, source):
    # Only its owner may enter the parents of pytest's folder.
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for day in "xz":
            write(root / day / "y/p.tfrecord", numbered(0, 1))
        root.chmod(0o755)
        locked = root / ("z/y" if mode == 0o311 else "z")
        locked.chmod(mode)
        with as_a_plain_user(), pytest.raises(PermissionError):
            sf.read(root / source)
        locked.chmod(0o755)


@pytest.mark.posix
def test_links_neither_lose_nor_double_rows(tmp_path):
    write(tmp_path / "v1/p.tfrecord", numbered(0, 1))
    (tmp_path / "latest").symlink_to("v1")
    assert sf.read(tmp_path, include_file_paths="file").rows() == [(0, str(tmp_path / "v1/p.tfrecord"))]
    assert numbers(tmp_path / "latest") == [0]
    (tmp_path / "latest").unlink()
    (tmp_path / "v2").symlink_to("unmounted")
    for pattern in ["*/p.tfrecord", "**/*.tfrecord"]:
        with pytest.raises(FileNotFoundError, match=r"v2.*leads to nothing"):
            sf.read(tmp_path / pattern)
    with pytest.raises(FileNotFoundError, match="v2"):
        sf.read(tmp_path)


LAYOUTS = ["{}.tfrecord", "{}-00000-of-00001", "{}/cats.tfrecord", "coco_{}.record-00000-of-00001"]


def write_splits(folder, layout):
    write(folder / layout.format("train"), [example(n=n, box=[1, 2]) for n in range(10)])
    write(folder / layout.format("valid"), [example(n=10, box=3)])
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_splits_are_chosen_by_name_and_have_one_schema(tmp_path, layout):
    write_splits(tmp_path, layout)
    assert sf.scan(tmp_path, split="valid").collect().rows() == [([3], 10)]
    assert sf.read(tmp_path, split="valid", infer_schema_length=None).rows() == [([3], 10)]
    assert sf.inspect(tmp_path, split="valid").features[0].dtype == "List(Int64)"
    assert numbers(tmp_path, split="valid+train[:2]") == [10, 0, 1]
    assert numbers(tmp_path, split="all") == list(range(11))
    with pytest.raises(ValueError, match='splits "train", "valid"'):
        sf.read(tmp_path)
    with pytest.raises(ValueError, match='no split "test"; the splits are'):
        sf.read(tmp_path, split="test")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_conversion_keeps_splits_apart(tmp_path, layout):
    summary = sf.convert(write_splits(tmp_path / "in", layout), f"{tmp_path}/out/")
    assert [pq.read_table(file)["box"].to_pylist() for file in summary.files] == [[[1, 2]] * 10, [[3]]]
    assert numbers(tmp_path / "out", split="valid") == [10]


def test_a_small_split_among_many_shards_is_sampled(tmp_path):
    for name in ["a", "train"]:
        for shard in range(40):
            write(tmp_path / f"{name}-{shard:05}-of-00040", [example(box=1)] * 100)
    write(tmp_path / "test-00000-of-00001", [example(box=[1, 2])])
    assert sf.scan(tmp_path, split="train").collect_schema()["box"] == pl.List(pl.Int64)


def test_damage_and_gaps_in_another_split_do_not_matter(tmp_path):
    write(tmp_path / "train-00000-of-00001", numbered(0, 2))
    (tmp_path / "test-00000-of-00002").write_bytes(frame(numbered(2, 4))[:-1])
    assert numbers(tmp_path, split="train") == numbers(tmp_path, split="train@1", infer_schema_length=None) == [0, 1]
    with pytest.raises(FileNotFoundError, match="test-00001-of-00002"):
        sf.read(tmp_path, split="test")


@pytest.mark.parametrize("name", ["train@3", "train@3.gz", "train@3.npz", "train@3.parquet", "train@3.npy"])
@pytest.mark.parametrize("rows", [slice(3, 17), slice(None, -4), slice(-9, None), slice(8, 8), slice(1, 2)], ids=str)
def test_a_slice_gives_its_rows_to_every_call(tmp_path, name, rows):
    sf.write(pl.DataFrame({"n": range(20), "m": 0}), tmp_path / name)
    split = f"train[{rows.start or ''}:{rows.stop or ''}]"
    expected = list(range(20))[rows]
    assert numbers(tmp_path, split=split) == expected
    assert numbers(tmp_path, split=split, n_rows=6) == expected[:6]
    assert sf.inspect(tmp_path, split=split, count=True).records == len(expected)
    shards = [sf.open_batches(tmp_path, split=split, shard=(index, 4)) for index in range(4)]
    assert [n for shard in shards for batch in shard for n in batch["n"]] == expected
    if sf.detect_format(tmp_path).name == "tfrecord":
        assert sf.take(tmp_path, range(len(expected))[::-1], split=split)["n"].to_list() == expected[::-1]


@pytest.mark.parametrize("split", ["train[", "train[1]", "train[1.5:]", "train[1%:2shard]", "train[:21]", "train+"])
def test_a_split_that_means_nothing_is_refused(tmp_path, split):
    write(tmp_path / "train.tfrecord", numbered(0, 20))
    with pytest.raises(ValueError, match="split"):
        sf.read(tmp_path, split=split)


def test_no_output_gets_a_hidden_name(tmp_path):
    write(tmp_path / "in/_a/.b.tfrecord", numbered(0, 2))
    sf.convert(tmp_path / "in", f"{tmp_path}/out/", hidden_file_prefix=[])
    assert pq.read_table(tmp_path / "out")["n"].to_pylist() == [0, 1]


@pytest.mark.parametrize("keys", [["a", "b/c", None], [1, -2, None], [True, False, True], ["", "b", None]], ids=str)
def test_a_hive_key_that_the_files_hold_is_one_column(tmp_path, keys):
    table = pl.DataFrame({"k": keys, "v": [1, 2, 3]})
    table.write_parquet(tmp_path, partition_by="k")
    assert sf.read(tmp_path).sort("v").equals(table)
    assert sf.scan(tmp_path).filter(k=keys[0]).collect().sort("v").equals(table.filter(k=keys[0]))


def test_a_hive_key_that_disagrees_with_the_file_is_an_error(tmp_path):
    (tmp_path / "k=1").mkdir()
    pq.write_table(pa.table({"k": [1, 2]}), tmp_path / "k=1/a.parquet")
    with pytest.raises(sf.SchemaError, match=r'a\.parquet: column "k" has the value 2, but .* says 1'):
        sf.read(tmp_path)
    assert not sf.verify(tmp_path).ok
    assert sf.read(tmp_path, hive_partitioning=False)["k"].to_list() == [1, 2]


@pytest.mark.parametrize(("path", "row"), corpus_files("pbtxt")[:1])
def test_a_public_detection_export_becomes_one_table(tmp_path, path, row):
    sf.convert(path.parents[1], f"{tmp_path}/")
    assert pl.read_parquet(tmp_path / "**/*.parquet").height == pq.read_table(tmp_path).num_rows == 3


@pytest.mark.parametrize("count", [1, 30, 5000])
def test_hadoop_lz4_is_unsupported_and_not_damaged(count):
    plain = frame([example(n=n, text=str(n**5)) for n in range(count)])
    block = pa.compress(plain, "lz4_raw", asbytes=True)
    file = len(plain).to_bytes(4, "big") + len(block).to_bytes(4, "big") + block
    for read in [sf.read, sf.read_tfrecord, lambda file: sf.read(file, on_corrupt="skip")]:
        with pytest.raises(sf.UnsupportedError, match="Hadoop's LZ4"):
            read(file)
    with pytest.warns(sf.ShardframeWarning, match=r"not checked in full.*LZ4"):
        assert sf.verify(file).faults == []


def test_a_split_named_with_its_count_is_that_set_alone(tmp_path):
    sf.write_tfrecord(pl.DataFrame({"a": [1, 2]}), tmp_path / "train@2", write_schema=False)
    sf.write_tfrecord(pl.DataFrame({"a": [3, 4, 5, 6]}), tmp_path / "train@4", write_schema=False)
    assert sf.read(tmp_path, split="train@4")["a"].to_list() == [3, 4, 5, 6]
    with pytest.raises(ValueError, match="no split"):
        sf.read(tmp_path, split="train@9")


def test_a_slice_says_that_it_needs_every_shard(tmp_path):
    sf.write_tfrecord(pl.DataFrame({"a": [1, 2, 3]}), tmp_path / "t@3", write_schema=False)
    (tmp_path / "t-00001-of-00003").unlink()
    with pytest.raises(FileNotFoundError, match="needs every shard"):
        sf.read(tmp_path, split="t[:1]", allow_missing_shards=True)


def test_splits_are_not_set_side_by_side(tmp_path):
    for name in ["x_train", "y_train", "x_test", "y_test"]:
        sf.write_npy(pl.DataFrame({"a": [1, 2]}), tmp_path / "in" / f"{name}.npy")
    with pytest.raises(ValueError, match="of the splits"):
        sf.read(tmp_path / "in", column_per_file=True)
    with pytest.raises(ValueError, match="side by side"):
        sf.convert(tmp_path / "in", f"{tmp_path}/out/", column_per_file=True)
    (output,) = sf.convert(tmp_path / "in", f"{tmp_path}/out/", column_per_file=True, split="test").files
    assert pl.read_parquet(output).columns == ["x_test", "y_test"]


def test_verify_takes_the_options_that_its_hints_name(tmp_path):
    sf.write_tfrecord(pl.DataFrame({"k": [2]}), tmp_path / "k=3" / "a.tfrecord")
    assert "hive_partitioning=False" in sf.verify(tmp_path).faults[0].message
    assert sf.verify(tmp_path, hive_partitioning=False).ok
