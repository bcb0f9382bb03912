"""Folders that we write or copy, as the real tensorflow-datasets reads them."""

import io
import json
import shutil

import polars as pl
import pytest
import tfds_reader
from PIL import Image
from records import unframe
from test_tfds import built  # noqa: F401

import shardframe as sf

ROBOT = "examples/data/robot/1.0.0"


def records_of(folder, split):
    return [record for path in sorted(folder.glob(f"*-{split}.*")) for record in unframe(path.read_bytes())]


def test_every_kind_of_feature_goes_back(built, tmp_path):  # noqa: F811
    source, expected = built
    frames = {split: sf.read_tfds(source, split=split) for split in expected}
    copy, same, extended = (tmp_path / name / "2.0.0" for name in ["copy", "same", "extended"])
    sf.write_tfds(frames, copy, like=source)
    assert sf.verify(copy, against=source).ok
    assert json.loads((copy / "features.json").read_text()) == json.loads((source / "features.json").read_text())
    sf.convert(source, same, to="same", filter=pl.col("id") % 2 == 0)
    step = pl.element().struct.with_fields(new=pl.lit(0.5, pl.Float32))
    sf.write_tfds(
        frames["train"].with_columns(pl.col("steps").list.eval(step), n=1).drop("label"), extended, like=source
    )
    tables, returned = tmp_path / "tables", tmp_path / "returned/2.0.0"
    sf.convert(source, f"{tables}/")
    assert sf.verify(tables, against=source).ok
    with pytest.raises(ValueError, match="would become one"):
        sf.convert(tables, returned, to="tfds", split="all")
    for split in expected:
        sf.convert(tables, returned, to="tfds", split=split)

    found = tfds_reader.read(copy, same, extended, returned)
    for split, rows in expected.items():
        assert found[0][split] == found[3][split] == rows
        assert found[1][split] == [row for row in rows if row["id"] % 2 == 0]
        assert set(records_of(same, split)) < set(records_of(source, split))
    assert [(row["n"], row["image"]) for row in found[2]["train"]] == [(1, row["image"]) for row in expected["train"]]
    assert found[2]["features"]["steps"] == "Dataset" and "label" not in found[2]["features"]
    assert {step["new"] for row in found[2]["train"] for step in row["steps"]} == {0.5}


def image(mode, format):
    Image.new(mode, (2, 1)).save(file := io.BytesIO(), format)
    return file.getvalue()


def test_a_new_frame_gets_the_usual_classes(tmp_path):
    table = pl.DataFrame(
        {
            "label": pl.Series(["b", None], dtype=pl.Enum(["a", "b"])),
            "gray": [image("L", "PNG"), image("L", "JPEG")],
            "mixed": [image("L", "PNG"), image("RGB", "JPEG")],
            "blob": [image("L", "PNG"), b"x"],
            "text": ["é", ""],
            "maybe": [None, "x"],
            "steps": [[{"a": 1}], []],
        }
    )
    sf.write_tfds({"train": table, "test": table.lazy().head(1)}, tmp_path / "Arm-1/2.0.0")
    sf.write_tfds(table.select("label", "maybe"), tmp_path / "b", file_format="array_record")
    assert (tmp_path / "Arm-1/2.0.0/arm_1-test.tfrecord-00000-of-00001").exists()
    first, second = tfds_reader.read(tmp_path / "Arm-1/2.0.0", tmp_path / "b")
    classes = ["ClassLabel", "Image", "Image", "Tensor", "Text", "Tensor", "Dataset"]
    assert first["features"] == dict(zip(table.columns, classes, strict=True))
    assert [(row["label"], row["gray"], row["mixed"], row["steps"]) for row in first["train"]] == [
        (1, [[[0]] * 2], [[[0] * 3] * 2], [{"a": 1}]),
        (-1, [[[0]] * 2], [[[0] * 3] * 2], []),
    ]
    assert second["train"] == [{"label": 1, "maybe": None}, {"label": -1, "maybe": b"x"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pl.DataFrame({"x": [[1], None]}), "null"),
        (pl.DataFrame({"x": [[1, None]]}), "null"),
        (pl.DataFrame({"x": [0.1, None]}), "null"),
        (pl.DataFrame({"x": [None]}), "no type"),
        (pl.DataFrame({"x": pl.Series(["a"], dtype=pl.Enum(["a", " b"]))}), "label"),
        (pl.DataFrame({"x": [1]}).clear(), "no rows"),
        ({"all": pl.DataFrame({"x": [1]})}, "split"),
        ({"../x": pl.DataFrame({"x": [1]})}, "split"),
        ({"train": pl.DataFrame({"x": [1]}), "test": pl.DataFrame({"y": [1]})}, '"y"'),
        ({"x": pl.Series([1])}, "splits"),
    ],
)
def test_what_tfds_cannot_read_is_refused(tmp_path, data, message):
    with pytest.raises((sf.SchemaError, ValueError, TypeError), match=message):
        sf.write_tfds(data, tmp_path / "d/1.0.0")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "edit",
    [
        pl.col("episode_id") / 2,
        pl.lit(None, pl.List(pl.Int64)).alias("steps"),
        pl.lit("jump").alias("task"),
        pl.lit(2).alias("task"),
        pl.col("steps").list.eval(pl.element().struct.with_fields(action=pl.lit([1.0], pl.List(pl.Float32)))),
    ],
)
def test_like_refuses_what_its_features_cannot_hold(tmp_path, edit):
    with pytest.raises(sf.SchemaError, match="column"):
        sf.write_tfds(sf.read_tfds(ROBOT, split="train").with_columns(edit), tmp_path / "d", like=ROBOT)
    assert not list(tmp_path.iterdir())


def test_labels_keep_the_numbers_of_like(tmp_path):
    source = sf.read_tfds(ROBOT, split="train")
    sf.write_tfds(source.cast({"task": pl.Enum(source["task"].dtype.categories.reverse())}), tmp_path, like=ROBOT)
    assert sf.read_tfrecord(tmp_path).equals(sf.read_tfrecord(ROBOT, split="train"))


def test_a_write_replaces_only_its_own_splits(tmp_path):
    folder, train = shutil.copytree(ROBOT, tmp_path / "robot/1.0.0"), sf.scan_tfds(ROBOT, split="train")
    sf.write_tfds(train, folder, max_rows_per_file=4)
    sf.write_tfds(train.head(5), folder)
    sf.convert(ROBOT, folder, to="tfds", split="test[:2]", overwrite=True)
    with pytest.raises(sf.SchemaError, match='"test"'):
        sf.write_tfds(train.drop("task"), folder)
    assert [sf.read_tfds(folder, split=split).height for split in ["train", "test"]] == [5, 2]
    assert len(list(folder.glob("*.tfrecord-*"))) == 2


def test_a_split_that_a_filter_empties_is_left_out(tmp_path):
    train = sf.read_tfds(ROBOT, split="train")["episode_id"].to_list()
    assert not set(train) & set(sf.read_tfds(ROBOT, split="test")["episode_id"])
    with pytest.warns(sf.ShardframeWarning, match="no rows"):
        sf.convert(ROBOT, tmp_path / "a", to="same", filter=pl.col("episode_id").is_in(train))
    assert sf.read_tfds(tmp_path / "a").height == 10
    with pytest.raises(ValueError, match="untrue"):
        sf.convert(ROBOT, tmp_path / "b", to="same", columns=["task"])


def test_folders_with_equal_features_are_one(tmp_path):
    other = shutil.copytree(ROBOT, tmp_path / "other")
    assert sf.read([ROBOT, other], split="train").equals(pl.concat([sf.read(ROBOT, split="train")] * 2))
    (other / "task.labels.txt").write_text("\n".join(reversed((other / "task.labels.txt").read_text().split())))
    with pytest.raises(sf.SchemaError, match="labels"):
        sf.read([ROBOT, other], split="train")


def test_a_dotted_path_chooses_fields():
    steps = sf.read_tfds(ROBOT, split="train")["steps"]
    chosen = sf.read_tfds(ROBOT, split="train", columns=["steps.reward", "task", "steps.action"])
    assert chosen.columns == ["steps", "task"]
    assert chosen["steps"].to_list() == [
        [{key: it[key] for key in ["action", "reward"]} for it in row] for row in steps
    ]
    with pytest.raises(sf.SchemaError, match=r"steps\.action"):
        sf.scan_tfds(ROBOT, split="train", columns=["steps.acton"])


def test_a_comparison_pairs_the_splits_by_their_names(tmp_path):
    train, test = (sf.read_tfds(ROBOT, split=split) for split in ["train", "test"])
    sf.write_tfds({"test": test, "train": train.select(reversed(train.columns))}, tmp_path / "a", like=ROBOT)
    sf.write_tfds({"test": pl.concat([test, train[:3]]), "train": train[3:]}, tmp_path / "b", like=ROBOT)
    assert [sf.verify(tmp_path / name, against=ROBOT).differing_records for name in "ab"] == [0, 3]


def test_folders_in_a_store_are_written_mirrored_and_compared(s3, url):
    store = {"storage_options": s3.options}
    splits = {split: sf.scan_tfds(ROBOT, split=split) for split in ["train", "test"]}
    sf.write_tfds(splits, f"{url}/robot/1.0.0", like=ROBOT, **store)
    sf.write_tfds(splits, f"{url}/robot/1.0.0", like=f"{url}/robot/1.0.0", max_rows_per_file=4, **store)
    sf.convert(f"{url}/robot/1.0.0", f"{url}/copy", to="same", filter=pl.col("episode_id") >= 0, **store)
    result = sf.verify(f"{url}/copy", against=ROBOT, **store)
    assert (result.ok, result.records, result.files) == (True, 14, 4)
