"""Logs that we write, as TensorBoard loads them."""

import io

import numpy as np
import polars as pl
import pytest

import shardframe as sf

pytest.importorskip("tensorboard")


def load(logdir, tag):
    """Returns the plugin, and the step and the tensor of each point."""
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    run = EventAccumulator(str(logdir)).Reload()
    points = [(event.step, make_ndarray(event.tensor_proto).tolist()) for event in run.Tensors(tag)]
    return run.SummaryMetadata(tag).plugin_data.plugin_name, points


def png(width, height):
    from PIL import Image

    Image.fromarray(np.zeros((height, width), "u1")).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_scalars_of_several_runs(tmp_path):
    frame = pl.DataFrame(
        {"run": [".", "a/b", "a/b"], "step": [0, 1, -2], "wall_time": 5.0, "tag": "loss", "value": [0.5, 1, 2]},
        strict=False,
    )
    assert len(sf.write_events(frame, tmp_path).files) == 2
    assert load(tmp_path / "a/b", "loss") == ("scalars", [(1, 1.0), (-2, 2.0)])
    assert sorted(sf.read_events(tmp_path).rows()) == sorted(frame.rows())
    with pytest.warns(sf.ShardframeWarning, match="rounded"):
        sf.write_events({"step": [0], "tag": ["loss"], "value": [0.1]}, tmp_path)


def test_a_write_adds_to_a_run_and_a_conversion_replaces_its_own_files(tmp_path):
    for step in range(3):
        sf.write_events({"step": [step], "tag": ["loss"], "value": [0.5]}, tmp_path / "a")
    sf.convert(tmp_path / "a", tmp_path / "b", to="events")
    with pytest.raises(FileExistsError):
        sf.convert(tmp_path / "a", tmp_path / "b", to="events")
    sf.convert(tmp_path / "a", tmp_path / "b", to="events", overwrite=True)
    for logdir in "ab":
        assert load(tmp_path / logdir, "loss") == ("scalars", [(0, 0.5), (1, 0.5), (2, 0.5)])


def test_all_kinds_share_a_logdir_and_come_back(tmp_path):
    image, logdir = png(3, 2), tmp_path / "a"
    buckets = {"step": [1], "left": [[0.0, 1.0]], "right": [[1.0, 4.0]], "count": [[2, 3]]}
    statistics = {"min": [0], "max": [4], "num": [5], "sum": [9], "sum_squares": [30]}
    sf.write_events(
        pl.concat(
            [pl.DataFrame(buckets | {"tag": ["new"]}), pl.DataFrame(buckets | statistics | {"tag": ["old"]})],
            how="diagonal",
        ),
        logdir,
    )
    sf.write_events({"step": [1, 1, 2], "tag": ["seen"] * 3, "value": [image] * 3}, logdir)
    sf.write_events({"step": [1], "tag": ["note"], "value": ["é"]}, logdir, kind="text")
    for tag in ["old", "new"]:
        assert load(logdir, tag) == ("histograms", [(1, [[0, 1, 2], [1, 4, 3]])])
    assert load(logdir, "seen") == ("images", [(1, [b"3", b"2", image, image]), (2, [b"3", b"2", image])])
    assert load(logdir, "note") == ("text", [(1, "é".encode())])
    assert sf.read_events(logdir, kind="histograms")["sum"].to_list() == [None, 9]
    for kind in ["histograms", "images", "text"]:
        sf.convert(logdir, tmp_path / "b", kind=kind, to="events")
        assert sf.read_events(tmp_path / "b", kind=kind).equals(sf.read_events(logdir, kind=kind))
    logs = [(log.kind, log.tag, log.count) for log in sf.inspect(logdir).logs]
    assert logs == [("histograms", "new", 1), ("histograms", "old", 1), ("images", "seen", 2), ("text", "note", 1)]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"run": ["../out"]}, "no folder inside"),
        ({"run": ["/tmp"]}, "no folder inside"),
        ({"epoch": [1]}, "no place for"),
        ({"step": [0.5]}, "not exact"),
        ({"value": pl.Series([None], dtype=pl.Float32)}, "has a null"),
    ],
)
def test_what_is_refused(tmp_path, columns, message):
    with pytest.raises(sf.SchemaError, match=message):
        sf.write_events({"step": [0], "tag": ["a"], "value": [1.0]} | columns, tmp_path / "logs")
    assert list(tmp_path.iterdir()) == []
