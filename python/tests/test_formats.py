"""Any format to any other, and formats of a user's own."""

import base64
import contextlib
import datetime as dt
import io
import itertools
import os
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from pyarrow import feather
from records import parse, unframe

import shardframe as sf

FORMATS = ["tfrecord", "npy", "npz", "parquet", "ipc"]
COLUMNS = {"n": [1, 2, 3], "s": ["a", "é", ""], "v": [[0.5, 1], [2, 3], [4, 5]]}
FRAME = pl.DataFrame(COLUMNS, schema_overrides={"v": pl.Array(pl.Float32, 2)})


def read_elsewhere(path, format):
    if format == "tfrecord":
        rows = [parse(record)[0] for record in unframe(path.read_bytes())]
        return {
            "n": [row["n"][0] for row in rows],
            "s": [row["s"][0].decode() for row in rows],
            "v": [row["v"] for row in rows],
        }
    if format in ("npy", "npz"):
        return {name: np.load(path)[name].tolist() for name in COLUMNS}
    return (pq.read_table(path) if format == "parquet" else pa.ipc.open_file(path).read_all()).to_pydict()


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMATS, FORMATS)))
def test_any_pair(tmp_path, first, second):
    sf.write(FRAME.lazy(), tmp_path / "nameless", format=first)
    assert sf.detect_format(tmp_path / "nameless").name == first
    out = tmp_path / f"out.{sf.formats()[second].extensions[0]}"
    assert sf.convert(tmp_path / "nameless", out, **({"schema": FRAME.schema} if first == "tfrecord" else {})).rows == 3
    assert read_elsewhere(out, second) == COLUMNS
    assert sf.scan(out).select("s", "n").head(2).collect().rows() == [("a", 1), ("é", 2)]
    assert sf.scan(out).select(pl.len()).collect().item() == sf.inspect(out).records == 3


def test_parquet_files_of_several_writers(tmp_path):
    pq.write_table(pa.table({"s": ["a", "b", "c"], "l": [[1], [], None]}), tmp_path / "1.parquet", row_group_size=2)
    pl.DataFrame({"l": [[2]], "s": ["d"]}).write_parquet(tmp_path / "2.parquet")
    assert sf.read(tmp_path, columns=["l", "s"]).rows() == [([1], "a"), ([], "b"), (None, "c"), ([2], "d")]


def test_enums_with_other_labels_do_not_agree(tmp_path):
    for label in "ab":
        pl.DataFrame({"e": [label]}, {"e": pl.Enum([label])}).write_parquet(tmp_path / label)
    with pytest.raises(sf.SchemaError, match=r'\["b"\] here'):
        sf.read(tmp_path)


@pytest.mark.parametrize("format", ["parquet", "ipc"])
def test_every_cut_is_an_error(tmp_path, format):
    sf.write(FRAME, tmp_path / "a", format=format)
    file = (tmp_path / "a").read_bytes()
    for length in range(0, len(file), 7):
        with pytest.raises(sf.CorruptDataError):
            sf.read(file[:length], format=format)


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_ipc_streams_and_labels_that_differ_between_batches(tmp_path, compression):
    parts = [pa.record_batch({"c": pa.array(labels).dictionary_encode()}) for labels in (["a", None], ["b", "a"])]
    stream = io.BytesIO()
    with pa.ipc.new_stream(stream, parts[0].schema) as writer:
        for part in parts:
            writer.write(part)
    sf.convert(stream.getvalue(), tmp_path / "out.arrow", compression=compression)
    assert pl.read_ipc(tmp_path / "out.arrow").to_dict(as_series=False) == {"c": ["a", None, "b", "a"]}
    labelled = pl.DataFrame({"e": [["b"], None]}, {"e": pl.List(pl.Enum(["z", "b"]))})
    sf.write(labelled, tmp_path / "out.arrow", compression=compression)
    assert_frame_equal(pl.read_ipc(tmp_path / "out.arrow"), labelled)


def test_other_formats_are_sharded_too(tmp_path):
    summary = sf.write(FRAME, tmp_path / "a.parquet", max_rows_per_file=2)
    assert list(map(os.path.basename, summary.files)) == ["a-00000-of-00002.parquet", "a-00001-of-00002.parquet"]
    assert_frame_equal(pl.read_parquet(tmp_path), FRAME)


def test_a_type_that_parquet_lacks_is_refused_first(tmp_path):
    with pytest.raises(sf.SchemaError, match='column "x": Parquet cannot hold'):
        sf.write(pa.table({"x": pa.array([[]], pa.list_(pa.int8(), 0))}), tmp_path / "a.parquet")
    assert os.listdir(tmp_path) == []


def test_unknown_names_and_content():
    with pytest.raises(ValueError, match=r"tfrecord, .*npy, npz, parquet, ipc, pickle"):
        sf.find_format("hdf5")
    with pytest.raises(sf.CorruptDataError, match=r'starts with "\\x01\\x02'):
        sf.read(b"\x01\x02\x03")


class Lines:
    name, extensions = "lines", (".lines",)

    def sniff(self, head):
        return head.startswith(b"#lines\n")

    def read(self, file):
        file.readline()
        yield pl.DataFrame(schema={"n": pl.Int64})
        yield from (pl.DataFrame({"n": [int(line)]}) for line in file)

    def write(self, frames, file):
        file.write(b"#lines\n")
        file.writelines(b"%d\n" % n for frame in frames for n in frame["n"])


def test_a_registered_format_works_everywhere(tmp_path):
    sf.register_format(Lines())
    assert sf.find_format("lines").extensions == ["lines"]
    sf.write(FRAME.select("n"), tmp_path / "a@2.lines")
    assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == [b"#lines\n1\n2\n", b"#lines\n3\n"]
    assert sf.scan(tmp_path, row_index_name="row").filter(pl.col("n") > 1).collect().rows() == [(1, 2), (2, 3)]
    sf.convert(tmp_path / "a@2.lines", tmp_path / "a.npy")
    sf.convert(tmp_path / "a.npy", tmp_path / "b", to="lines", column_name="n")
    assert (tmp_path / "b").read_bytes() == b"#lines\n1\n2\n3\n"
    with pytest.raises(ValueError, match="invalid literal"):
        sf.read(b"#lines\n1\nx\n")


def test_a_handler_cannot_lose_rows_or_hide_an_error(tmp_path):
    class Careless(Lines):
        def write(self, frames, file):
            for _ in itertools.islice(frames, 1):
                file.write(b"#lines\n")

    class Hiding(Lines):
        def write(self, frames, file):
            with pytest.raises(sf.CorruptDataError):
                list(frames)

    sf.register_format(Careless())
    with pytest.raises(sf.ShardframeError, match="did not take all"):
        sf.write(pl.concat([FRAME[:1].lazy(), FRAME[1:].lazy()]), tmp_path / "a.lines")
    sf.register_format(Hiding())
    with pytest.raises(sf.CorruptDataError):
        sf.convert([pickle.dumps({"n": ["a"]}), b"\x80\x04"], tmp_path / "a.lines")
    assert os.listdir(tmp_path) == []
    with pytest.raises(ValueError, match="built-in"):
        sf.register_format(type("Npy", (Lines,), {"name": "npy"})())


@pytest.mark.parametrize("wrap", [bytes, b"CPKL:".__add__, base64.encodebytes])
@pytest.mark.parametrize("protocol", [2, 5])
def test_pickled_tables(wrap, protocol):
    batch = {b"batch_label": b"first", b"labels": [3, 1], b"data": np.eye(2, dtype="u1"), "info": {"a": [1]}}
    found = sf.read(wrap(pickle.dumps(batch, protocol)))
    assert found.schema["data"] == pl.Array(pl.UInt8, 2)
    assert found.rows() == [(b"first", 3, [1, 0], {"a": [1]}), (b"first", 1, [0, 1], {"a": [1]})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([1], "a list"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"a": range(2)}, "builtins.range"),
        ({1: [1], "a": [2]}, "mix"),
    ],
)
def test_other_pickles_are_refused(content, message):
    with pytest.raises(sf.ShardframeError, match=message):
        sf.read(pickle.dumps(content))


@pytest.mark.parametrize(
    ("encoding", "unwrap"), [("plain", bytes), ("cpkl", lambda data: data[5:]), ("base64", base64.b64decode)]
)
def test_pickles_are_written(tmp_path, encoding, unwrap):
    assert sf.write(FRAME, tmp_path / "a.pkl", encoding=encoding).rows == 3
    assert pickle.loads(unwrap((tmp_path / "a.pkl").read_bytes())) == COLUMNS
    assert sf.read(tmp_path / "a.pkl").to_dict(as_series=False) == COLUMNS


def test_a_pickle_cuts_no_nanoseconds(tmp_path):
    sf.write(pl.Series("t", [1000], pl.Duration("ns")), tmp_path / "a.pkl")
    with pytest.raises(sf.SchemaError, match="nanoseconds"):
        sf.write(pl.Series("t", [1001], pl.Duration("ns")), tmp_path / "a.pkl")
    assert pickle.loads((tmp_path / "a.pkl").read_bytes()) == {"t": [dt.timedelta(microseconds=1)]}


@pytest.mark.parametrize("format", ["parquet", "ipc"])
def test_damage_never_changes_the_count_of_rows(tmp_path, format):
    sf.write(pa.table({"n": range(20)}).to_reader(10), tmp_path / "a", format=format)
    file = (tmp_path / "a").read_bytes()
    for position in range(len(file)):
        damaged = file[:position] + b"\0" + file[position + 1 :]
        with contextlib.suppress(sf.CorruptDataError):
            assert sf.inspect(damaged, format=format).records == 20


def test_what_follows_an_ipc_stream():
    stream = FRAME.write_ipc_stream(None).getvalue()
    with pytest.raises(sf.CorruptDataError, match="more data"):
        sf.read(stream * 2)
    with pytest.raises(sf.CorruptDataError, match="truncated"):
        sf.read(stream[:-6])


def test_int96_does_not_wrap_around(tmp_path):
    times = {"t": [dt.datetime(9999, 12, 31), dt.datetime(1500, 1, 1, microsecond=1)]}
    pq.write_table(pa.table(times), tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.warns(sf.ShardframeWarning, match="INT96"):
        assert sf.read(tmp_path / "a").to_dict(as_series=False) == times


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a@1"])
def test_columns_of_null(tmp_path, name):
    data = pl.DataFrame({"n": [None, None], "s": [{"a": None, "b": 1}, None]})
    assert_frame_equal(sf.read(sf.write(data, tmp_path / name).files), data)


def test_a_handler_cannot_change_the_labels_of_an_enum():
    class Enums(Lines):
        def read(self, file):
            return [pl.DataFrame({"e": [label]}, {"e": pl.Enum([label])}) for label in "xy"]

    sf.register_format(Enums())
    with pytest.raises(sf.SchemaError, match="other labels"):
        sf.read(b"#lines\n")


@pytest.mark.parametrize("rows", [0, 3])
def test_ipc_files_of_other_writers(tmp_path, rows):
    data = FRAME.with_columns(c=pl.col("s").cast(pl.Categorical))[:rows]
    data.write_ipc(tmp_path / "polars")
    feather.write_feather(pa.table({"c": pa.array(COLUMNS["s"]).dictionary_encode()})[:rows], tmp_path / "pyarrow")
    sf.write(data, tmp_path / "ours.arrow")
    assert [sf.read(path)["c"].to_list() for path in tmp_path.iterdir()] == [COLUMNS["s"][:rows]] * 3
