"""Event files from TensorFlow 1 and 2 and tensorboardX, and from the corpus."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import corpus_files
from records import example, unframe, write
from test_write_events import load

import shardframe as sf

LOGS = Path(__file__).parents[2] / "examples/data/logs"
PIXELS = np.arange(6, dtype="u1").reshape(1, 2, 3, 1)
VALUES = np.array([1.0, 2.0, 2.0, 5.0])


def tensorflow_scalars(tf, path):
    for event in tf.compat.v1.train.summary_iterator(str(path)):
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield event.step, event.wall_time, value.tag, value.simple_value
            elif value.metadata.plugin_data.plugin_name == "scalars":
                yield event.step, event.wall_time, value.tag, float(tf.make_ndarray(value.tensor))


@pytest.mark.parametrize(("path", "row"), corpus_files("events"))
def test_corpus(tf, path, row):
    assert sf.scan(path).drop("run").collect().rows() == list(tensorflow_scalars(tf, path))
    for kind in ["histograms", "images", "text", "hparams", "tensors"]:
        assert sf.scan_events(path.parent, kind=kind).collect().columns[:4] == ["run", "step", "wall_time", "tag"]


@pytest.fixture(scope="module")
def logdir(tf, tmp_path_factory):
    hparams = pytest.importorskip("tensorboard.plugins.hparams.api").hparams
    folder, v1 = tmp_path_factory.mktemp("logs"), tf.compat.v1
    with tf.summary.create_file_writer(str(folder / "lr=0.1/tf2")).as_default(step=3):
        tf.summary.scalar("loss", 0.5)
        tf.summary.scalar("loss", float("inf"), step=1)
        tf.summary.histogram("weights", VALUES, buckets=2)
        tf.summary.image("picture", PIXELS)
        tf.summary.text("note", [["é", "b"]])
        tf.summary.write("custom", tf.constant([1, 2]))
        hparams({"lr": 0.1, "name": "adam", "bias": True})
    with v1.Graph().as_default(), v1.Session() as session, v1.summary.FileWriter(str(folder / "tf1")) as writer:
        made = [
            v1.summary.scalar("loss", 0.5),
            v1.summary.histogram("weights", VALUES),
            v1.summary.image("picture", PIXELS),
        ]
        merged = v1.summary.merge([*made, v1.summary.text("note", tf.constant("é"))])
        for step in [3, 4]:
            writer.add_summary(session.run(merged), step)
    with pytest.importorskip("tensorboardX").SummaryWriter(str(folder / "x")) as writer:
        writer.add_scalar("loss", 0.5, 3)
        writer.add_text("note", "é", 3)
    (folder / "checkpoint").write_text("not a log")
    return folder


def test_scalars(logdir, engine):
    found = sf.scan_events(logdir).collect(engine=engine)
    assert found.schema == {
        "run": pl.String,
        "step": pl.Int64,
        "wall_time": pl.Float64,
        "tag": pl.String,
        "value": pl.Float64,
    }
    assert found.select("run", "step", "value").rows() == [
        ("lr=0.1/tf2", 3, 0.5),
        ("lr=0.1/tf2", 1, float("inf")),
        ("tf1", 3, 0.5),
        ("tf1", 4, 0.5),
        ("x", 3, 0.5),
    ]


def test_other_kinds(tf, logdir):
    def read(kind, *columns):
        return sf.read(logdir, kind=kind).select(*columns).rows()

    new, old, _ = sf.read(logdir, kind="histograms").to_dicts()
    assert (new["left"], new["right"], new["count"], new["num"]) == ([1, 3], [3, 5], [3, 1], None)
    assert (old["min"], old["max"], old["num"], old["sum"], old["sum_squares"], sum(old["count"])) == (
        1,
        5,
        4,
        10,
        34,
        4,
    )
    assert old["left"][1:] == old["right"][:-1]
    assert np.allclose(
        np.transpose([old["left"], old["right"], old["count"]]), load(logdir / "tf1", "weights")[1][0][1]
    )
    assert read("images", "width", "height") == [(3, 2)] * 3
    assert [tf.io.decode_png(png).numpy().tolist() for (png,) in read("images", "value")] == [PIXELS[0].tolist()] * 3
    assert read("text", "step", "shape", "value") == [
        (3, [1, 2], "é"),
        (3, [1, 2], "b"),
        (3, [], "é"),
        (4, [], "é"),
        (3, [1], "é"),
    ]
    assert sorted(read("hparams", "tag", "value", "text", "flag")) == [
        ("bias", None, None, True),
        ("lr", 0.1, None, None),
        ("name", None, "adam", None),
    ]
    assert read("tensors", "tag", sf.parse_tensor("value", pl.List(pl.Int32))) == [("custom", [1, 2])]


def test_a_log_that_is_being_written(tmp_path):
    whole, log = next(LOGS.glob("adam/*")).read_bytes(), tmp_path / "events.out.tfevents.1"
    log.write_bytes(whole[:-1])
    # The version and the hyperparameters come before the scalars.
    scan, scalars = sf.scan_events(tmp_path), len(unframe(whole)) - 2
    with pytest.warns(sf.ShardframeWarning, match="still be being written"):
        assert scan.collect().height == scalars - 1
    log.write_bytes(whole)
    assert scan.collect().height == scalars
    log.write_bytes(whole[:200] + bytes([whole[200] ^ 1]) + whole[201:])
    with pytest.raises(sf.CorruptDataError, match="checksum"):
        sf.read(tmp_path)


def test_inspect_and_convert(tmp_path):
    assert (sf.inspect(LOGS).format, sf.inspect(LOGS).records) == ("events", 40)
    sf.convert(LOGS, tmp_path / "a.parquet")
    assert pl.read_parquet(tmp_path / "a.parquet").filter(run="sgd")["value"].to_list() == [
        np.float32(1 / (1 + step / 9)) for step in range(20)
    ]
    assert sf.read_tfrecord(LOGS).columns == ["record"]


@pytest.mark.posix
def test_shards_beside_a_log_are_not_passed_over(tmp_path):
    write(tmp_path / "a", [example(n=1)])
    with pytest.raises(FileNotFoundError, match="no event files"):
        sf.scan_events(tmp_path)
    os.symlink(next(LOGS.glob("adam/*")), tmp_path / "events.out.tfevents.1")
    assert (sf.detect_format(tmp_path).name, sf.scan_events(tmp_path).collect().height) == ("tfrecord", 20)


@pytest.mark.posix
def test_a_logdir_may_hold_anything(tmp_path):
    for name in ["events.out.tfevents.1", "model.data-00000-of-00002"]:
        (tmp_path / name).touch()
    (tmp_path / "tfevents_plot.png").write_bytes(b"\x89PNG")
    os.symlink("gone", tmp_path / "latest")
    for scan in [sf.scan, sf.scan_events]:
        with pytest.warns(sf.ShardframeWarning, match="lead to nothing.*latest"):
            assert scan(tmp_path).collect().shape == (0, 5)


def test_tensors_that_repeat_a_value_are_bounded_together(tf, tmp_path):
    tensor = {"dtype": "DT_STRING", "tensor_shape": {"dim": [{"size": 1000}]}, "string_val": [b"a"]}
    value = {"tag": "t", "tensor": tensor, "metadata": {"plugin_data": {"plugin_name": "text"}}}
    write(tmp_path / "a.tfevents.1", [tf.compat.v1.Event(summary={"value": [value]}).SerializeToString()] * 100)
    with pytest.raises(sf.UnsupportedError, match="max_expansion_bytes"):
        sf.read(tmp_path, format="events", kind="text", limits=sf.Limits(max_expansion_bytes=2**20))


def test_a_damaged_event_is_skipped_on_request(tmp_path):
    log = next(LOGS.glob("adam/*"))
    content = bytearray(log.read_bytes())
    # The checksum of the last record but one.
    content[-len(unframe(bytes(content))[-1]) - 17] ^= 1
    (tmp_path / log.name).write_bytes(content)
    with pytest.raises(sf.CorruptDataError, match="checksum"):
        sf.read(tmp_path)
    with pytest.warns(sf.ShardframeWarning, match="skipped 1 damaged"):
        assert sf.scan_events(tmp_path, on_corrupt="skip").collect()["step"].to_list() == [*range(18), 19]
    assert sf.scan_events(tmp_path, verify_crc=False).collect()["step"].to_list() == [*range(20)]


def test_a_tag_keeps_its_kind_across_the_files_of_a_run(tf, tmp_path):
    def log(name, step, plugin=None):
        summary = tf.compat.v1.Summary()
        value = summary.value.add(tag="loss", tensor=tf.make_tensor_proto(0.5))
        if plugin:
            value.metadata.plugin_data.plugin_name = plugin
        events = [
            tf.compat.v1.Event(wall_time=1, file_version="brain.Event:2"),
            tf.compat.v1.Event(step=step, summary=summary),
        ]
        write(tmp_path / name, [event.SerializeToString() for event in events])

    log("a/events.out.tfevents.1", 1, "scalars")
    log("a/events.out.tfevents.2", 2)
    log("a/events.out.tfevents.3", 3)
    log("b/events.out.tfevents.4", 4)
    assert sf.scan_events(tmp_path).collect()["step"].to_list() == [1, 2, 3]
    assert sf.scan_events(tmp_path, kind="tensors").collect()["step"].to_list() == [4]
    shards = [sf.open_batches(tmp_path, shard=(index, 4)) for index in range(4)]
    assert [step for shard in shards for batch in shard for step in batch["step"]] == [1, 2, 3]


def test_inspect_lists_hyperparameters_under_the_tags_that_a_read_gives():
    logs = [(log.run, log.tag, log.count) for log in sf.inspect(LOGS).logs if log.kind == "hparams"]
    assert logs == [("adam", "lr", 1), ("sgd", "lr", 1)]
