"""Arrow types from other tools arrive with their meaning, or get an error that names the file and the column."""

import datetime as dt
import decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from foreign_types import MEANINGFUL, array, write_ipc

import shardframe as sf

LABELS = pa.array(["a"]).dictionary_encode()
READS = [sf.read, lambda path: sf.scan(path).collect(), lambda path: pl.concat(sf.open_batches(path))]
REFUSED = {
    "union": (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), None),
    "interval": (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), None),
    "nested_interval": (pa.array([[(1, 2, 3)]], pa.list_(pa.month_day_nano_interval())), None),
    "many_seconds": (pa.array([2**62], pa.timestamp("s")), None),
    "long_duration": (pa.array([[2**62]], pa.list_(pa.duration("s"))), None),
    "late_time": (pa.array([2**62], pa.int64()).view(pa.time64("us")), None),
    "many_digits": (pa.array([decimal.Decimal(10**45)], pa.decimal256(50, 0)), None),
    "many_places": (pa.array([decimal.Decimal(0)], pa.decimal256(50, 45)), None),
    "unknown_zone": (pa.array([1], pa.timestamp("ms", "Mars/Olympus")), None),
    "odd_offset": (pa.array([1], pa.timestamp("ms", "+05:30")), None),
    "twin_fields": (pa.StructArray.from_arrays([pa.array([1])] * 2, ["a", "a"]), None),
    "cut_labels": (LABELS, {"_PL_ENUM_VALUES2": "9;a"}),
    "unsized_labels": (LABELS, {"_PL_ENUM_VALUES2": "a"}),
    "twin_labels": (LABELS, {"_PL_ENUM_VALUES2": "1;a1;a"}),
    "other_labels": (LABELS, {"_PL_ENUM_VALUES2": "1;b"}),
    "addresses": (pa.array([b"12345678"], pa.binary(8)), {"ARROW:extension:name": "_POLARS_PYTHON_OBJECT"}),
    "long_run": (pa.ListArray.from_arrays([0, 2**31 - 1], pa.RunEndEncodedArray.from_arrays([2**31 - 1], [7])), None),
}


@pytest.fixture(autouse=True)
def no_panic_text(capfd):
    yield
    assert "panicked" not in capfd.readouterr().err


@pytest.mark.parametrize("name", MEANINGFUL)
def test_a_type_arrives_with_its_meaning(tmp_path, name):
    path, values = write_ipc(tmp_path / "a.arrow", array(name)), MEANINGFUL[name][1]
    assert [read(path)["x"].to_list() for read in READS] == [values] * 3
    assert pa.table(sf.open_batches(path))["x"].type == array(name).type
    sf.convert(path, tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["x"].to_pylist() == values
    assert sf.read(tmp_path / "a.parquet")["x"].to_list() == values
    sf.convert(path, tmp_path / "b.arrow")
    assert pa.ipc.open_file(tmp_path / "b.arrow").read_all()["x"].to_pylist() == values


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("read", READS)
def test_what_polars_cannot_hold_is_our_error(tmp_path, name, read):
    column, metadata = REFUSED[name]
    with pytest.raises((sf.ShardframeError, pl.exceptions.ComputeError), match=r'odd\.arrow: column "x"'):
        read(write_ipc(tmp_path / "odd.arrow", column, metadata=metadata))


@pytest.mark.filterwarnings("ignore::shardframe.ShardframeWarning")
@pytest.mark.parametrize("extension", ["parquet", "arrow", "tfrecord", "npy", "npz"])
def test_every_writer_takes_a_type_or_names_its_column(tmp_path, extension):
    columns = {name: (array(name), None) for name in MEANINGFUL} | REFUSED
    for name, (column, metadata) in columns.items():
        source = write_ipc(tmp_path / f"{name}.ipc", column, metadata=metadata)
        try:
            assert sf.convert(source, tmp_path / f"{name}.{extension}").rows == len(column)
        except (sf.SchemaError, sf.UnsupportedError) as error:
            assert '"x' in str(error), name


@pytest.mark.parametrize("extension", ["parquet", "tfrecord", "npy"])
def test_no_writer_lets_a_time_wrap_around(tmp_path, extension):
    for data_type in [pa.timestamp("s"), pa.date64()]:
        source, dest = write_ipc(tmp_path / "a.arrow", pa.array([86_400_000 * 2**35], data_type)), tmp_path / "out"
        try:
            sf.convert(source, dest, to=extension, overwrite=True)
        except sf.SchemaError as error:
            assert 'column "x"' in str(error)
        else:
            assert (86_400_000 * 2**35).to_bytes(8, "little") in dest.read_bytes() or extension == "tfrecord"


def test_date64_is_a_date_in_parquet_unless_it_has_a_time(tmp_path):
    sf.convert(write_ipc(tmp_path / "a.arrow", pa.array([dt.date(2024, 5, 6)], pa.date64())), tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["x"].to_pylist() == [dt.date(2024, 5, 6)]
    with pytest.raises(sf.SchemaError, match='column "x"'):
        sf.convert(write_ipc(tmp_path / "b.arrow", pa.array([1]).view(pa.date64())), tmp_path / "b.parquet")


def test_the_other_columns_can_be_read_as_the_error_says(tmp_path):
    table = pa.table({"odd": REFUSED["union"][0], "n\0": [2], "n": [1]})
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table)
    with pytest.raises(sf.UnsupportedError, match="`columns`"):
        sf.read(tmp_path / "a.arrow")
    assert sf.read(tmp_path / "a.arrow", columns=["n"]).rows() == [(1,)]


@pytest.mark.parametrize("metadata", [{"_PL_CATEGORICAL2": "x"}, {"pl": "maintain_type"}, {"ARROW:extension:name": ""}])
@pytest.mark.filterwarnings("ignore:Extension type")
def test_broken_metadata_that_no_value_depends_on_is_left_out(tmp_path, metadata):
    for column in [LABELS, pa.array([b"a"], pa.large_binary())]:
        assert sf.read(write_ipc(tmp_path / "a.arrow", column, metadata=metadata))["x"].to_list() == column.to_pylist()


@pytest.mark.parametrize("name", ["", "*", "^a.*$", "a\nb", "a\x1b", "a.b", "\u202e"])
@pytest.mark.parametrize("extension", ["parquet", "arrow", "tfrecord"])
def test_odd_names_read_back(tmp_path, name, extension):
    sf.write(pa.table({name: [1], "z": [2]}), tmp_path / f"a.{extension}")
    assert [read(tmp_path / f"a.{extension}").to_dicts() for read in READS] == [[{name: 1, "z": 2}]] * 3


@pytest.mark.parametrize("extension", ["parquet", "arrow"])
def test_a_column_that_a_later_file_has_twice_is_refused(tmp_path, extension):
    for name, names in {"a": ["x"], "b": ["x", "x"]}.items():
        table = pa.table([[number] for number in range(len(names))], names)
        if extension == "parquet":
            pq.write_table(table, tmp_path / f"{name}.parquet")
        else:
            with pa.ipc.new_file(tmp_path / f"{name}.arrow", table.schema) as writer:
                writer.write_table(table)
    with pytest.raises(sf.SchemaError, match=r'b\.\w+: there are two columns named "x"'):
        sf.read(tmp_path)
