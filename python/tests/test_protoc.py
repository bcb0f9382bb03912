"""Corners of protobuf, with protoc and Google's parser as the judges."""

import importlib.resources
import itertools

import polars as pl
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_tools import protoc
from records import example, frame

import shardframe as sf

TIMES = 'import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";'


@pytest.fixture(params=["m.proto", "m.pb"])
def define(request, tmp_path):
    """Returns Google's class of the message M, and our options for it: by its source, or by protoc's set."""

    def define(syntax, source):
        (tmp_path / "m.proto").write_text(f'syntax = "{syntax}"; {source}')
        includes = [f"-I{tmp_path}", f"-I{importlib.resources.files('grpc_tools') / '_proto'}"]
        assert protoc.main(["protoc", *includes, "--include_imports", f"-o{tmp_path / 'm.pb'}", "m.proto"]) == 0
        pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "m.pb").read_bytes()).file:
            pool.Add(file)
        options = {"message": "M", "descriptor": tmp_path / request.param}
        return message_factory.GetMessageClass(pool.FindMessageTypeByName("M")), options

    return define


def read(records, **options):
    return sf.read_tfrecord(frame(records), **options)


@pytest.mark.parametrize("label", ["", "optional"])
def test_names_may_differ_only_in_case_and_underscores(define, label):
    values = {"id": 1, "_id": 2, "user_name": 3, "username": 4, "x": 5, "X": 6, "id_2": 7}
    fields = " ".join(f"{label} int32 {name} = {number};" for name, number in values.items())
    theirs, options = define("proto3", f"message M {{ {fields} }}")
    assert read([theirs(**values).SerializeToString()], **options).to_dicts() == [values]


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_packed_counts(define, syntax):
    fields = "repeated int32 a = 1 [packed = true]; repeated int32 b = 2 [packed = false]; repeated int32 c = 3;"
    theirs, options = define(syntax, f"message M {{ {fields} }}")
    values = {name: [1, 2] for name in "abc"}
    ours = pl.DataFrame([values]).select(sf.to_protobuf(pl.struct(*"abc"), **options)).item()
    assert ours == theirs(**values).SerializeToString()


def test_message_set_is_refused(define):
    source = "message S { option message_set_wire_format = true; extensions 4 to max; } message M { optional S s = 1; }"
    with pytest.raises(sf.UnsupportedError, match="S is a MessageSet"):
        read([b""], **define("proto2", source)[1])


def test_an_unnamed_number_of_a_closed_enum_displaces_nothing(define):
    source = "enum E { A = 1; B = 2; } message M { optional E e = 1; oneof o { E f = 2; int32 n = 3; } }"
    theirs, options = define("proto2", source)
    pieces = [b"\x08\x02", b"\x08\x09", b"\x10\x01", b"\x10\x09", b"\x18\x07"]
    # Each field has a value, since a number that comes alone is kept.
    records = [b"".join(order) for order in itertools.permutations(pieces)]
    parsed = [json_format.MessageToDict(theirs.FromString(record)) for record in records]
    expected = pl.DataFrame(parsed, schema={"e": pl.String, "f": pl.String, "n": pl.Int32})
    assert read(records, **options).rows() == expected.rows()
    assert read(records, columns=["n"], **options).rows() == expected.select("n").rows()


@pytest.mark.parametrize("kind", ["Timestamp", "Duration"])
def test_nanoseconds_are_checked_as_google_does(define, kind):
    theirs, options = define("proto3", f"{TIMES} message M {{ google.protobuf.{kind} t = 1; }}")
    for seconds, nanos in itertools.product([-1, 0, 1], [-(10**9), -5, 0, 10**9 - 1, 10**9]):
        message = theirs(t={"seconds": seconds, "nanos": nanos})
        try:
            message.t.ToJsonString()
        except ValueError:
            with pytest.raises(sf.SchemaError, match="is not valid"):
                read([message.SerializeToString()], **options)
        else:
            assert read([message.SerializeToString()], **options)["t"].to_physical()[0] == seconds * 10**9 + nanos


@pytest.mark.parametrize("fault", ["int32 a = 1 int32", "Missing a = 1;"])
def test_a_refused_source_names_the_way_out(tmp_path, fault):
    (tmp_path / "m.proto").write_text(f'syntax = "proto3"; message M {{ {fault} }}')
    with pytest.raises(ValueError, match="--descriptor_set_out"):
        read([b""], message="M", descriptor=tmp_path / "m.proto")


def test_dotted_paths_reach_the_features_of_inner_examples():
    def listed(features):
        inner = example(features)
        return bytes([0x0A, len(inner)]) + inner + bytes([0x12, len(inner)]) + inner

    records = [listed({"a": 1})] * 30 + [listed({"a": 2, "late": 3})]
    options = {"message": "ExampleListWithContext", "infer_schema_length": 5}
    scan = sf.scan_tfrecord(
        frame(records), columns=["context.a", "examples.a", "examples.late"], lists=["context.a"], **options
    )
    assert scan.collect().row(-1) == ({"a": [2]}, [{"a": 2, "late": 3}])
