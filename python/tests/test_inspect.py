from records import Empty, example, frame, write

import shardframe as sf


def test_report(tmp_path):
    first = write(tmp_path / "a", [example({"ids": [1, 2, 3, 4, 5], "odd": 1}, {"steps": ["x", "y"]})])
    write(tmp_path / "b", [example(ids=Empty(int), odd=0.5), example(ids=None)])
    report = sf.inspect(tmp_path)
    assert (report.format, report.record_type, report.records) == ("tfrecord", "sequence_example", 3)
    assert report.files[0] == sf.FileReport(path=str(first), compression="none", bytes=first.stat().st_size, records=1)
    assert [tuple(vars(feature).values()) for feature in report.features] == [
        ("ids", "List(Int64)", ["int64"], 2, 0, 5, None, "[1, 2, 3, 4, …]", None, None, None),
        ("odd", "Int64", ["int64", "float"], 2, 1, 1, None, "1", None, None, None),
        ("steps", "List(String)", ["bytes"], 1, 2, 2, None, '"x"', 1, 1, None),
    ]


def test_raw_records_are_measured_in_bytes():
    (feature,) = sf.inspect(frame([b"\xff", b"four"])).features
    assert (feature.name, feature.min_length, feature.max_length, feature.sample) == ("record", 1, 4, 'b"\\xff"')
