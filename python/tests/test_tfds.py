"""Folders that the real tensorflow-datasets builds, against what it reads from them."""

import importlib.util
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from conftest import run_python
from records import example, frame, unframe, write

import shardframe as sf

LABELS = {"label": ["cat", "dog", "a b"], "kind": ["x", "y"], "tag": ["p", "q"]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not importlib.util.find_spec("tensorflow_datasets"):
        pytest.skip("tensorflow-datasets is not installed")
    folder = tmp_path_factory.mktemp("tfds")
    result = subprocess.run([sys.executable, Path(__file__).with_name("tfds_builder.py"), folder], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return folder / "everything/1.0.0", pickle.loads((folder / "expected.pickle").read_bytes())


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built[0], tmp_path / "everything/1.0.0")


def as_tfds(value, name=None):
    """TFDS gives labels as numbers, text as bytes, and a list of dicts as a dict of lists."""
    if name in LABELS:
        return -1 if value is None else LABELS[name].index(value)
    if name == "objects":
        return {field: [as_tfds(each[field], field) for each in value] for field in ["box", "tag"]}
    if isinstance(value, dict):
        return {field: as_tfds(each, field) for field, each in value.items()}
    return list(map(as_tfds, value)) if isinstance(value, list) else value.encode() if isinstance(value, str) else value


@pytest.mark.parametrize("split", ["train", "test"])
def test_values_are_those_of_tfds(built, split, engine):
    found = sf.scan_tfds(built[0], split=split).collect(engine=engine)
    assert found.columns == sorted(built[1][split][0])
    for name in found.columns:
        assert (name, [as_tfds(value, name) for value in found[name].to_list()]) == (
            name,
            [row[name] for row in built[1][split]],
        )


@pytest.mark.parametrize("form", ["snake case", "features within", "defaults spelled out"])
def test_each_spelling_of_the_description(built, copy, tmp_path, form):
    """protobuf itself writes the other spellings, which TFDS parses with it."""
    code = """
        import pathlib, sys
        from google.protobuf import json_format
        from tensorflow_datasets.core.proto import dataset_info_generated_pb2 as protos
        folder, form = pathlib.Path(sys.argv[1]), sys.argv[2]
        info, features = folder / "dataset_info.json", folder / "features.json"
        message = json_format.Parse(info.read_text(), protos.DatasetInfo())
        json_format.Parse(features.read_text(), message.features)
        message.file_format = ""
        for split in message.splits:
            split.filepath_template = ""
        options = {"preserving_proto_field_name": form == "snake case"}
        options["always_print_fields_with_no_presence"] = "defaults" in form
        described = json_format.MessageToJson(message.features, **options).replace('"none"', '""')
        features.write_text("{}" if "within" in form else described)
        if "within" not in form:
            message.ClearField("features")
        info.write_text(json_format.MessageToJson(message, **options))
    """
    result = run_python(code, copy, form)
    assert result.returncode == 0, result.stderr
    expected = sf.read(built[0], split="train")
    assert sf.read(copy, split="train").equals(expected)
    sf.write_tfds({"train": expected.with_columns(new=True)}, tmp_path / "next/1.0.0", like=copy)
    assert sf.read(tmp_path / "next/1.0.0").schema["new"] == pl.Boolean


def test_types(built):
    schema = sf.scan(built[0].parent, split="test").collect_schema()
    assert schema["label"] == pl.Enum(LABELS["label"])
    assert [schema[name] for name in ["flag", "huge", "half", "double", "number", "image", "text"]] == [
        pl.Boolean,
        pl.UInt64,
        pl.Float16,
        pl.Float64,
        pl.Int64,
        pl.Binary,
        pl.String,
    ]
    assert (schema["grid"], schema["zipped"]) == (pl.Array(pl.UInt8, (2, 3)), pl.List(pl.Array(pl.Int16, 2)))
    assert schema["objects"] == pl.List(pl.Struct({"box": pl.Array(pl.Float32, 4), "tag": pl.Enum(["p", "q"])}))


def test_projection_take_and_convert(built, tmp_path):
    whole = sf.read(built[0], split="train")
    assert (
        sf.scan_tfds(built[0], split="train").select("ragged", "id").head(4).collect().equals(whole["ragged", "id"][:4])
    )
    assert sf.take(built[0], [4, 0], split="train").equals(whole[[4, 0]])
    sf.convert(built[0], tmp_path / "train.parquet", split="train")
    assert pl.read_parquet(tmp_path / "train.parquet").equals(whole)
    assert "meta/deep/n" in sf.read_tfrecord(built[0], split="train").columns


def test_splits_are_never_mixed(built, tmp_path):
    for source in [built[0], built[0].parent, built[0] / "*"]:
        for read in [sf.scan_tfrecord, sf.scan, sf.scan_tfds, lambda source: sf.convert(source, tmp_path / "a.pq")]:
            with pytest.raises(ValueError, match='"train", "test"; choose one with `split`'):
                read(source)
    with pytest.raises(ValueError, match='no split "dev"'):
        sf.scan_tfds(built[0], split="dev")
    assert sf.read_tfrecord(built[0] / "*-test*").height == 2


def test_shards_and_rows_are_checked(copy):
    first, last = sorted(copy.glob("*-train*"))
    for shard in [last, first]:
        shard.write_bytes(frame(unframe(shard.read_bytes())[1:]))
        for read in [sf.read, lambda *source, **split: sf.inspect(*source, count=True, **split)]:
            with pytest.raises(
                sf.CorruptDataError, match=f"{shard.name}: it has 2 records, but dataset_info.json says 3"
            ):
                read(copy, split="train")
    last.unlink()
    with pytest.raises(FileNotFoundError, match=last.name):
        sf.scan_tfds(copy, split="train")
    assert sf.read(copy, split="test").height == 2


def test_an_unknown_class_keeps_its_stored_columns(copy):
    text = (copy / "features.json").read_text()
    (copy / "features.json").write_text(text.replace("translation_feature.Translation", "mine.Pair"))
    with pytest.warns(sf.ShardframeWarning, match=r"mine\.Pair"):
        found = sf.read(copy, split="test")
    assert (found["pair/de"].to_list(), found.schema["flag"]) == (["eins"] * 2, pl.Boolean)
    (copy / "features.json").unlink()
    assert sf.read(copy, split="test").equals(sf.read_tfrecord(copy, split="test"))


def old_folder(folder, records, **features):
    def node(name, content):
        return {"type": f"tensorflow_datasets.core.features.{name}", "content": content}

    write(folder / "d-train.tfrecord-00000-of-00001", records)
    (folder / "dataset_info.json").write_text(
        json.dumps({"name": "d", "splits": [{"name": "train", "numShards": "1"}]})
    )
    tensors = {name: node("tensor_feature.Tensor", content) for name, content in features.items()}
    (folder / "features.json").write_text(json.dumps(node("features_dict.FeaturesDict", tensors)))
    return folder


def test_the_older_layout_and_optional_values(tmp_path):
    features = {"x": {"shape": [2], "dtype": "uint8"}, "y": {"shape": [None], "dtype": "bool"}}
    found = sf.scan_tfds(old_folder(tmp_path, [example(x=[1, 2], y=[1]), example(other=1)], **features)).collect()
    assert found.to_dict(as_series=False) == {"other": [None, 1], "x": [[1, 2], None], "y": [[True], None]}


@pytest.mark.parametrize(
    ("stored", "content"),
    [
        ([1, 2, 3], {"shape": [2], "dtype": "uint8"}),
        ([1, 2], {"shape": [], "dtype": "uint8"}),
        (b"12345678", {"shape": [], "dtype": "int64"}),
        (256, {"shape": [], "dtype": "uint8"}),
        (2, {"shape": [], "dtype": "bool"}),
        (b"abc", {"shape": [2], "dtype": "uint8", "encoding": "bytes"}),
        (b"abc", {"shape": [3], "dtype": "uint8", "encoding": "zlib"}),
    ],
)
def test_values_that_do_not_fit_their_feature(tmp_path, stored, content):
    with pytest.raises(sf.ShardframeError, match='feature "x"'):
        sf.read(old_folder(tmp_path, [example(x=stored)], x=content))


def test_what_is_lacking_gets_a_warning(copy, tmp_path):
    (copy / "label.labels.txt").write_bytes(b"caf\xe9\na\nb\n")
    with pytest.warns(sf.ShardframeWarning, match="labels stay numbers"):
        sf.scan_tfds(copy, split="test")
    with pytest.warns(sf.ShardframeWarning, match='features of "x"'):
        sf.scan_tfds(old_folder(tmp_path / "old", [example(y=1)], x={"shape": [], "dtype": "int64"}))


@pytest.fixture
def sliced(built):
    return built[0].parents[1] / "sliced/1.0.0"


def test_splits_are_spelled_and_rounded_as_in_tfds(sliced):
    for split, ids in pickle.loads((sliced.parents[1] / "slices.pickle").read_bytes()).items():
        assert sf.scan_tfds(sliced, split=split).collect()["id"].to_list() == ids, split


def test_labels_of_keys_with_a_slash_have_their_names(sliced):
    row = sf.scan_tfds(sliced, split="train").filter(id=1).collect().row(0, named=True)
    assert (row["image/label"], row["meta"]) == ("dog", {"a/b": "y"})


def test_text_that_is_not_utf8_is_binary_in_every_split(sliced):
    assert sf.scan_tfds(sliced, split="train").collect_schema()["text"] == pl.Binary
    for sample in [1, 100]:
        assert b"\xff" in sf.read(sliced, split="extra_test", infer_schema_length=sample)["text"]


def test_all_splits_are_converted_and_kept_apart(sliced, tmp_path):
    assert sf.convert(sliced, tmp_path).rows == sf.verify(sliced).records == 55
    assert pl.read_parquet(tmp_path / "*-train.*").height == 50
    assert sorted(sf.read(tmp_path, split="extra_test")["id"]) == list(range(50, 55))


def test_shards_can_be_named_and_still_have_their_types(sliced):
    first = next(sliced.glob("*-train.tfrecord-00000-*"))
    assert sf.scan_tfds(first).collect().drop("text").equals(sf.read(sliced, split="train[0shard]").drop("text"))


def describe(folder, feature, splits):
    classes = "tensorflow_datasets.core.features."
    features = {"pythonClassName": f"{classes}features_dict.FeaturesDict", "featuresDict": {"features": {"x": feature}}}
    (folder / "features.json").write_text(json.dumps(features))
    (folder / "dataset_info.json").write_text(json.dumps({"name": "d", "splits": splits}))


def tensor(dtype, encoding):
    return {
        "pythonClassName": "Tensor",
        "tensor": {"shape": {"dimensions": ["2"]}, "dtype": dtype, "encoding": encoding},
    }


@pytest.mark.parametrize(
    ("feature", "stored", "expected"),
    [
        ({"pythonClassName": "Text", "jsonFeature": {"json": '{"use_encoder": true}'}}, [105, 98], [105, 98]),
        ({"type": "Text", "content": {"use_encoder": True}}, [105], [105]),
        (tensor("bfloat16", "bytes"), b"\x80\x3f\x20\xc0", [1.0, -2.5]),
        (tensor("bfloat16", "none"), [1.0, -2.5], [1.0, -2.5]),
    ],
)
def test_encoded_text_and_bfloat16(tmp_path, feature, stored, expected):
    describe(tmp_path, feature, [{"name": "train", "shardLengths": ["1"]}])
    write(tmp_path / "d-train.tfrecord-00000-of-00001", [example(x=stored)])
    assert sf.scan_tfds(tmp_path).collect()["x"].to_list() == [expected]


def test_verify_finds_records_that_do_not_fit_their_description(tmp_path):
    describe(tmp_path, tensor("int16", "bytes"), [{"name": "train", "shardLengths": ["1"]}])
    write(tmp_path / "d-train.tfrecord-00000-of-00001", [example(x=bytes(6))])
    assert ["features.json does not allow" in fault.message for fault in sf.verify(tmp_path).faults] == [True]


def test_shard_numbers_grow_to_six_digits(tmp_path):
    describe(tmp_path, tensor("int16", "none"), [{"name": "train", "shardLengths": ["1"] * 100_001}])
    for number in [7, 100_000]:
        write(tmp_path / f"d-train.tfrecord-{number:06}-of-100001", [example(x=[1, 2])])
    assert sf.scan_tfds(tmp_path, allow_missing_shards=True).collect().height == 2


@pytest.mark.parametrize(
    ("lengths", "options"),
    [([20, 20, 15], {"drop_last": True}), ([20, 0, 20], {"balance": "rows"}), ([20, 0, 20], {"shuffle": True})],
)
def test_an_epoch_loses_no_rows_to_wrong_lengths(tmp_path, lengths, options):
    for shard in range(3):
        write(tmp_path / f"d-train.tfrecord-0000{shard}-of-00003", [example(n=[n]) for n in range(20)])
    info = {"name": "d", "splits": [{"name": "train", "shardLengths": lengths}]}
    (tmp_path / "dataset_info.json").write_text(json.dumps(info))
    with pytest.raises(sf.CorruptDataError, match="it has 20 records"):
        list(sf.open_batches(tmp_path, batch_size=8, **options))
