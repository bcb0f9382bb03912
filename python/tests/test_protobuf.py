"""Messages of users' own, wherever Examples work. The values come from protoc and Google's protobuf."""

import datetime
import json
import pickle
import shutil

import polars as pl
import pyarrow.parquet as pq
import pytest
from messages import as_row, compile_text, delimited, message_class, protoc, varint
from polars.testing import assert_frame_equal
from records import example, frame, parse, unframe, write
from test_cli import run

import shardframe as sf

SONG = """
syntax = "proto3";
package music.v1;
import "google/protobuf/timestamp.proto";
message Song {
  enum Mode { MAJOR = 0; MINOR = 1; }
  message Note { int32 pitch = 1; double start = 2; }
  string id = 3;
  repeated Note notes = 1;
  Mode mode = 2;
  optional uint32 year = 4;
  map<string, float> scores = 5;
  oneof origin { string url = 6; google.protobuf.Timestamp played = 7; }
}
"""


@pytest.fixture
def Song(tmp_path):
    return compile_text(tmp_path, SONG, "music.v1.Song")


@pytest.fixture
def songs(Song):
    notes = [[{"pitch": 60 + step, "start": step / 2} for step in range(n % 4)] for n in range(20)]
    return [Song(id=f"s{n}", notes=notes[n], mode=n % 2, year=n or None, scores={"a": n}) for n in range(20)]


@pytest.fixture
def shards(tmp_path, songs):
    for shard in range(2):
        records = [song.SerializeToString() for song in songs[shard * 10 : shard * 10 + 10]]
        write(tmp_path / f"data/songs-0000{shard}-of-00002", records)
    return tmp_path / "data"


def read(text, tmp_path, records=(), message="M", **options):
    (tmp_path / "own.proto").write_text(text)
    return sf.read_tfrecord(frame(records), message=message, descriptor=tmp_path / "own.proto", **options)


def test_types(Song, shards, songs):
    table = sf.read_tfrecord(shards, message=Song)
    assert table.schema == pl.Schema(
        {
            "id": pl.String,
            "notes": pl.List(pl.Struct({"pitch": pl.Int32, "start": pl.Float64})),
            "mode": pl.Enum(["MAJOR", "MINOR"]),
            "year": pl.UInt32,
            "scores": pl.List(pl.Struct({"key": pl.String, "value": pl.Float32})),
            "url": pl.String,
            "played": pl.Datetime("ns", "UTC"),
        }
    )
    assert table.to_dicts() == list(map(as_row, songs))


def test_a_pickled_scan_needs_no_descriptor_file(tmp_path, shards, engine):
    scan = sf.scan_tfrecord(shards, message="Song", descriptor=tmp_path / "m.proto", row_index_name="i")
    stored = pickle.dumps(scan.filter(pl.col("mode") == "MINOR").select("id", "i").head(2))
    (tmp_path / "m.proto").unlink()
    assert pickle.loads(stored).collect(engine=engine).rows() == [("s1", 1), ("s3", 3)]
    assert scan.select(pl.len()).collect(engine=engine).item() == 20


def test_dotted_columns(Song, shards):
    columns = ["notes.start", "file", "id", "scores.value", "notes.pitch"]
    scan = sf.scan_tfrecord(shards, message=Song, columns=columns, include_file_paths="file")
    assert scan.collect_schema().names() == ["notes", "file", "id", "scores"]
    assert scan.select("scores", "notes").collect().row(1) == (
        [{"key": "a", "value": 1}],
        [{"start": 0, "pitch": 60}],
    )
    assert sf.take(shards, [18, 1], message=Song, columns=["notes.pitch"]).rows() == [
        ([{"pitch": 60}, {"pitch": 61}],),
        ([{"pitch": 60}],),
    ]
    with pytest.raises(sf.SchemaError, match=r'no field "pich" \(did you mean "pitch"\?\) in "notes"'):
        sf.read_tfrecord(shards, message=Song, columns=["notes.pich"])
    with pytest.raises(sf.SchemaError, match=r'no column "id.x", as "id" is String'):
        sf.read_tfrecord(shards, message=Song, columns=["id.x"])


def test_what_is_not_selected_is_not_decoded(Song):
    record = delimited(3, b"x") + delimited(1, b"\xff")
    assert sf.read_tfrecord(frame([record]), message=Song, columns=["id"]).item() == "x"
    with pytest.raises(sf.CorruptDataError, match=r'field "notes" is not a well-formed music.v1.Song.Note'):
        sf.read_tfrecord(frame([record]), message=Song)


@pytest.mark.parametrize("middle", ["songs.parquet", "songs.arrow", "songs.array_record"])
def test_convert_there_and_back(tmp_path, Song, shards, songs, middle):
    named = {"message": "Song", "descriptor": tmp_path / "m.proto"}
    sf.convert(shards, tmp_path / middle, **named)
    if middle.endswith("parquet"):
        assert pq.read_table(tmp_path / middle).to_pylist() == list(map(as_row, songs))
    assert sf.read(tmp_path / middle, **named if "record" in middle else {}).to_dicts() == list(map(as_row, songs))
    sf.convert(tmp_path / middle, tmp_path / "back.tfrecord", **named)
    assert list(map(Song.FromString, unframe((tmp_path / "back.tfrecord").read_bytes()))) == songs


def test_convert_between_records(tmp_path, Song):
    with_unknown = Song(id="a", year=1).SerializeToString() + delimited(99, b"kept")
    source = write(tmp_path / "in.tfrecord", [with_unknown])
    for options, expected in [({}, with_unknown), ({"columns": ["year"]}, Song(year=1).SerializeToString())]:
        sf.convert(source, f"{tmp_path}/out/", to="tfrecord", message=Song, resume=True, overwrite=True, **options)
        assert unframe((tmp_path / "out/in.tfrecord").read_bytes()) == [expected]
    sf.convert(source, tmp_path / "e.tfrecord", message=Song, columns=["id"], output_record_type="example")
    assert parse(*unframe((tmp_path / "e.tfrecord").read_bytes()))[0] == {"id": [b"a"]}
    sf.convert(tmp_path / "e.tfrecord", tmp_path / "s.tfrecord", output_message="Song", descriptor=tmp_path / "m.pb")
    assert Song.FromString(*unframe((tmp_path / "s.tfrecord").read_bytes())) == Song(id="a")


def test_the_command(tmp_path, Song, shards):
    code, out, _ = run("inspect", shards)
    assert code == 0 and "--message" in out
    named = ["--message", "Song", "--descriptor", tmp_path / "m.proto"]
    report = json.loads(run("inspect", shards, "--json", *named)[1])
    assert (report["record_type"], report["records"], report["features"][3]["present"]) == ("music.v1.Song", 20, 19)
    out = run("head", shards, "-n", 2, "--columns", "id,mode", "--enums", "numbers", *named)[1]
    assert out.split() == ["id", "mode", "String", "Int32", '"s0"', "0", '"s1"', "1"]
    assert run("verify", shards, *named)[0] == 0
    code, _, error = run("head", shards, "--descriptor", tmp_path / "m.proto")
    assert code and "--message" in error


def test_outline(shards):
    assert [(f.path, f.wire_type, f.is_repeated, f.sample) for f in sf.inspect(shards).outline] == [
        ("1", "delimited", True, "a message"),
        ("1.1", "varint", False, "60"),
        ("1.2", "fixed64", False, "0.5 as double"),
        ("2", "varint", False, "1"),
        ("3", "delimited", False, '"s9"'),
        ("4", "varint", False, "1"),
        ("5", "delimited", False, "a message"),
        ("5.1", "delimited", False, '"a"'),
        ("5.2", "fixed32", False, "0.0 as float"),
    ]
    assert sf.inspect(frame([b"\xff\xd8\xff"])).outline == sf.inspect(frame([example(a=1)])).outline == []


def test_damage(tmp_path, Song, songs):
    records = [song.SerializeToString() for song in songs[:4]]
    flipped = bytearray(frame(records))
    flipped[13] ^= 1
    with pytest.warns(sf.ShardframeWarning, match="skipped"):
        assert sf.read_tfrecord(flipped, message=Song, on_corrupt="skip")["id"].to_list() == ["s1", "s2", "s3"]
    records[1] = records[3] = b"\x1a" + varint(2**62)
    verification = sf.verify(write(tmp_path / "lying", records), message=Song)
    assert (verification.records, [fault.record for fault in verification.faults]) == (2, [1, 3])
    assert sf.read_tfrecord(frame(records), message=Song, n_rows=1).height == 1


def test_unknown_fields_and_the_wrong_message(Song):
    record = delimited(3, b"x") + delimited(1, b"\x48\x01") + b"\x50\x01"
    for records in [frame([record] * 3), frame([delimited(3, b"x")] * 5000 + [record])]:
        with pytest.raises(sf.SchemaError, match=r'10, notes.9.*extra_columns="ignore"'):
            sf.read_tfrecord(records, message=Song)
        for options in [{"extra_columns": "ignore"}, {"columns": ["notes"]}]:
            assert sf.read_tfrecord(records, message=Song, **options)["notes"].list.len()[-1] == 1
    with pytest.raises(sf.SchemaError, match=r"the records are not music.v1.Song.*only 10"):
        sf.read_tfrecord(frame([b"\x50\x01"]), message=Song)


def test_a_selected_field_of_another_wire_type(Song):
    records = frame([delimited(3, b"x")] * 5000 + [delimited(4, b"1999")])
    with pytest.raises((sf.SchemaError, pl.exceptions.ComputeError), match="year with another wire type"):
        sf.scan_tfrecord(records, message=Song).select("year").collect()


def test_a_closed_enum_takes_only_its_numbers(tmp_path):
    cls = compile_text(tmp_path, "message M { enum E { A = 1; } optional E e = 1; }", "M")
    with pytest.raises(sf.SchemaError, match=r"row 1.*no value 7"):
        sf.write_tfrecord(pl.DataFrame({"e": [1, 7]}), tmp_path / "out", message=cls)


def test_parquet_that_nests_too_deeply_for_readers(tmp_path):
    text = (
        "".join(f"message M{n or ''} {{ repeated M{n + 1} a = 1; }}" for n in range(31))
        + "message M31 { optional bool b = 1; }"
    )
    with pytest.warns(sf.ShardframeWarning, match="nests more than 60 deep"):
        sf.write(read(text, tmp_path, [b""]), tmp_path / "deep.parquet")


def test_values_that_need_an_option(tmp_path, Song):
    with pytest.raises(sf.SchemaError, match=r'record 1.*"mode".*no name for 7.*enums="numbers"'):
        sf.read_tfrecord(frame([b"", b"\x10\x07"]), message=Song)
    assert sf.read_tfrecord(frame([b"\x10\x07"]), message=Song, enums="numbers")["mode"].item() == 7
    early = frame([Song(played={"seconds": -62_135_596_800}).SerializeToString()])
    with pytest.raises(sf.SchemaError, match=r'out of range.*time_unit="us"'):
        sf.read_tfrecord(early, message=Song)
    assert sf.read_tfrecord(early, message=Song, time_unit="us")["played"].item().year == 1
    with pytest.raises(sf.SchemaError, match="too fine"):
        sf.read_tfrecord(frame([Song(played={"nanos": 1}).SerializeToString()]), message=Song, time_unit="ms")
    old = "message M { optional string s = 1; }"
    with pytest.raises(sf.SchemaError, match='strings="never"'):
        read(old, tmp_path, [delimited(1, b"\xff")])
    assert read(old, tmp_path, [delimited(1, b"\xff")], strings="never").item() == b"\xff"


def test_ranking_lists_are_built_in(tmp_path):
    first = delimited(1, example(doc="a", score=0.5)) + delimited(1, example(doc="b")) + delimited(2, example(q=[1, 2]))
    table = sf.read_tfrecord(frame([first, b""]), message="ExampleListWithContext")
    assert table.rows() == [([{"doc": "a", "score": 0.5}, {"doc": "b", "score": None}], {"q": [1, 2]}), ([], None)]
    sf.write_tfrecord(table, tmp_path / "lists", message="ExampleListWithContext")
    assert unframe((tmp_path / "lists").read_bytes()) == [first, b""]
    only = sf.read_tfrecord(frame([first]), message="ExampleListWithContext", columns=["examples.doc"])
    assert only.rows() == [([{"doc": "a"}, {"doc": "b"}],)]
    late = frame([first] * 3 + [delimited(1, example(new=1))])
    assert sf.read_tfrecord(late, message="ExampleListWithContext", infer_schema_length=1)["examples"][3].to_list() == [
        {"doc": None, "new": 1, "score": None}
    ]


def test_example_is_a_message_too(tmp_path):
    assert sf.read_tfrecord(frame([example(a=1)]), message="tensorflow.Example").to_dicts() == [{"a": 1}]
    sf.write_tfrecord(pl.DataFrame({"a": [1]}), tmp_path / "a", message="Example")
    assert unframe((tmp_path / "a").read_bytes()) == [example(a=1)]


def test_imports(tmp_path):
    folder = tmp_path / "src/app/protos"
    folder.mkdir(parents=True)
    (folder / "part.proto").write_text("package a; message Part { optional int32 n = 1; }")
    (folder / "whole.proto").write_text('import "app/protos/part.proto"; message Whole { optional a.Part part = 1; }')
    Whole = message_class(protoc(folder / "whole.proto", tmp_path / "src"), "Whole")
    data = frame([Whole(part={"n": 5}).SerializeToString()])
    both = [folder / "part.proto", folder / "whole.proto"]
    for descriptor in [folder / "whole.proto", both, folder / "whole.pb", (folder / "whole.pb").read_bytes()]:
        assert sf.read_tfrecord(data, message="Whole", descriptor=descriptor).item() == {"n": 5}
    moved = shutil.move(folder / "whole.proto", tmp_path)
    with pytest.raises(FileNotFoundError, match=r'whole.proto.*"app/protos/part.proto".*include_paths'):
        sf.read_tfrecord(data, message="Whole", descriptor=moved)
    assert sf.read_tfrecord(data, message="Whole", descriptor=moved, include_paths=tmp_path / "src").height == 1
    shutil.move(folder / "part.proto", tmp_path)
    with pytest.warns(sf.ShardframeWarning, match="part.proto is taken for it"):
        assert sf.read_tfrecord(data, message="Whole", descriptor=moved).item() == {"n": 5}


def test_files_in_latin_1(tmp_path):
    path, named = tmp_path / "m.proto", {"message": "M", "descriptor": tmp_path / "m.proto"}
    path.write_bytes(b"// caf\xe9\nmessage M { optional int32 a_1 = 1; optional int32 a1 = 2; }")
    assert sf.read_tfrecord(frame([b"\x08\x02"]), **named).to_dicts() == [{"a_1": 2, "a1": None}]
    path.write_bytes(b'message M { optional bytes b = 1 [default = "caf\xe9"]; }')
    with pytest.raises(ValueError, match="not UTF-8"):
        sf.read_tfrecord(frame([b""]), **named)


def test_a_file_from_windows(tmp_path):
    (tmp_path / "m.proto").write_bytes("\ufeff// é\r\nmessage M {\r\n  optional int32 n = 1;\r\n}\r\n".encode())
    assert sf.read_tfrecord(frame([b"\x08\x02"]), message="M", descriptor=tmp_path / "m.proto").item() == 2


DOUBLING = "".join(f"message M{n or ''} {{ optional M{n + 1} a = 1; optional M{n + 1} b = 2; }}" for n in range(40))
CHAIN = "".join(f"message M{n or ''} {{ optional M{n + 1} a = 1; }}" for n in range(500))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("message M {\n optional int32 = 1; }", "own.proto: line 2"),
        ("message M { optional Gone a = 1; }", "Gone"),
        ('edition = "2023"; message M {}', "editions"),
        ('import "own.proto"; message M {}', "imports itself"),
        ("message Other {} message MM {}", 'no message "M"; the nearest are "MM", "Other"'),
        ("message A { message M {} } message B { message M {} }", 'several.*"A.M", "B.M"'),
        ("message M {" * 100_000, "nested more than"),
        (DOUBLING + "message M40 {}", "max_features"),
        (CHAIN + "message M500 {}", "max_nesting"),
    ],
    ids=range(9),
)
def test_bad_descriptors(tmp_path, text, reason):
    with pytest.raises((ValueError, sf.UnsupportedError), match=reason):
        read(text, tmp_path)


def test_options_that_do_not_go_together(tmp_path, Song):
    for options, reason in [
        ({"message": "Song"}, "not built in"),
        ({"message": "Song", "descriptor": b"\xff"}, "not a descriptor set"),
        ({"message": Song, "schema": {"id": pl.String}}, "remove `schema`"),
        ({"message": Song, "record_type": "raw"}, "remove `record_type`"),
        ({"defaults": True}, "name it with `message`"),
    ]:
        with pytest.raises(ValueError, match=reason):
            sf.read_tfrecord(frame([b""]), **options)
    with pytest.raises(TypeError, match="message is a name or"):
        sf.read_tfrecord(frame([b""]), message=int)


def test_nesting_and_expansion_are_bounded(tmp_path):
    with pytest.raises(sf.CorruptDataError):
        read("message M { optional int32 n = 1; }", tmp_path, [b"\x08\x01", b"\x13" * 1_000_000])
    fields = "".join(f"optional string f{n} = {n};" for n in range(1, 5000))
    wide = f"message M {{ repeated W w = 1; }} message W {{ {fields} }}"
    with pytest.raises(sf.UnsupportedError, match="max_expansion_bytes"):
        read(wide, tmp_path, [b"\x0a\x00" * 500_000])


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"idd": ["a"]}, r'no field "idd" \(did you mean "id"\?\)'),
        ({"id": [1]}, "holds Int64, but the field is of the type string"),
        ({"year": [1, -1]}, r'"year", row 1.*cannot hold -1'),
        ({"year": [1.5]}, "cannot hold 1.5"),
        ({"mode": ["MINOR", "MAYOR"]}, r'row 1.*no value "MAYOR"'),
        ({"notes": [[], [{"pitch": 2**31}]]}, r'"notes.pitch", row 1'),
        ({"notes": [[None, {"pitch": 1}]]}, "absent item"),
        ({"scores": [[{"key": "a", "value": 0.1}]]}, "cast the column to Float32"),
        ({"scores": [[{"key": "a", "value": 1}] * 2]}, "one key twice"),
        ({"url": ["a"], "played": [datetime.datetime(2000, 1, 1)]}, "oneof"),
    ],
)
def test_what_a_field_cannot_hold_is_refused(tmp_path, Song, columns, reason):
    with pytest.raises(sf.SchemaError, match=reason):
        sf.write_tfrecord(pl.DataFrame(columns), tmp_path / "out", message=Song)
    assert not (tmp_path / "out").exists()


def test_nulls_in_a_field_without_presence(tmp_path, Song):
    for rows in [{"id": ["a", None]}, {"notes": [[], None]}]:
        with pytest.raises(sf.SchemaError, match=r"row 1.*fill the nulls"):
            sf.write_tfrecord(pl.DataFrame(rows), tmp_path / "out", message=Song)
    sf.write_tfrecord(pl.DataFrame({"id": ["a", ""], "year": [None, 0]}), tmp_path / "out", message=Song)
    assert list(map(Song.FromString, unframe((tmp_path / "out").read_bytes()))) == [Song(id="a"), Song(year=0)]


def test_a_write_retires_the_sidecar_of_examples(tmp_path, Song):
    table = pl.DataFrame({"id": ["a", "b"]})
    sf.write_tfrecord(table, tmp_path / "out/set@2")
    sf.write_tfrecord(table, tmp_path / "out/set@2", message=Song)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["set-00000-of-00002", "set-00001-of-00002"]


def test_expressions_keep_nulls(Song, songs, engine):
    records = pl.LazyFrame({"m": [songs[1].SerializeToString(), None, songs[2].SerializeToString()]})
    parsed = records.select(sf.parse_protobuf("m", Song))
    assert parsed.collect(engine=engine)["m"].to_list() == [as_row(songs[1]), None, as_row(songs[2])]
    assert parsed.select(pl.col("m").struct["id"]).collect(engine=engine)["id"].to_list() == ["s1", None, "s2"]
    again = pickle.loads(pickle.dumps(parsed.select(sf.to_protobuf("m", Song))))
    assert_frame_equal(again.collect(engine=engine), records.collect())
    chosen = records.select(sf.parse_protobuf("m", Song, columns=["notes.pitch"]))
    assert chosen.collect_schema()["m"] == pl.Struct({"notes": pl.List(pl.Struct({"pitch": pl.Int32}))})


def test_shards_and_descriptor_in_a_store(tmp_path, Song, songs, s3, url):
    table = sf.read_tfrecord(frame(song.SerializeToString() for song in songs), message=Song)
    sf.write_tfrecord(table, f"{url}/songs@2", message=Song, storage_options=s3.options)
    sf.write_array_record(table, f"{url}/songs.array_record", message=Song, storage_options=s3.options)
    for name in ["songs@2", "songs.array_record"]:
        assert_frame_equal(sf.read(f"{url}/{name}", message=Song, storage_options=s3.options), table)
        assert sf.take(f"{url}/{name}", [13], message=Song, storage_options=s3.options)["id"].item() == "s13"
