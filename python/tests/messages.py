"""Compiles `.proto` text with protoc, and says what columns Google's protobuf finds in a message."""

import math

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

WRAPPERS = {
    f"google.protobuf.{kind}Value" for kind in ["Double", "Float", "Int64", "UInt32", "Bool", "String", "Bytes"]
}


def protoc(path, *include_paths):
    """Returns the descriptor set of a file and its imports."""
    compiler = pytest.importorskip("grpc_tools.protoc")
    out, well_known = path.with_suffix(".pb"), f"{compiler.__file__.removesuffix('protoc.py')}_proto"
    roots = [f"-I{folder}" for folder in [*include_paths, path.parent, well_known]]
    assert compiler.main(["protoc", *roots, "--include_imports", f"-o{out}", str(path)]) == 0
    return out.read_bytes()


def message_class(descriptor_set, name):
    pool = descriptor_pool.DescriptorPool()
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptor_set).file
    for file in files:
        pool.Add(file)
    # This registers the extensions, which the parser would otherwise take for unknown fields.
    message_factory.GetMessageClassesForFiles([file.name for file in files], pool)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def compile_text(folder, text, name):
    """Writes `text` as `m.proto`, and returns the class of one of its messages."""
    (folder / "m.proto").write_text(text)
    return message_class(protoc(folder / "m.proto"), name)


def fields_of(descriptor):
    extensions = descriptor.file.pool.FindAllExtensions(descriptor)
    return [*descriptor.fields, *sorted(extensions, key=lambda extension: extension.number)]


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def get(message, field):
    return message.Extensions[field] if field.is_extension else getattr(message, field.name)


def as_row(message, defaults=False, ancestors=()):
    """Follows the table in the manual. Times are in nanoseconds, and a message that closes a cycle stays a message."""
    ancestors = (*ancestors, message.DESCRIPTOR.full_name)

    def value(field, item):
        if field.enum_type is not None:
            return next(known.name for known in field.enum_type.values if known.number == item)
        if field.message_type is None:
            return item
        name = field.message_type.full_name
        if name in ancestors:
            return item
        if name in ("google.protobuf.Timestamp", "google.protobuf.Duration"):
            return item.seconds * 10**9 + item.nanos
        if name in WRAPPERS:
            return item.value
        return as_row(item, defaults, ancestors) or True

    def column(field):
        content = get(message, field)
        if is_map(field):
            entry = field.message_type.fields_by_name["value"]
            return [{"key": key, "value": value(entry, content[key])} for key in sorted(content)]
        if field.is_repeated:
            return [value(field, item) for item in content]
        has = message.HasExtension if field.is_extension else lambda field: message.HasField(field.name)
        if not field.has_presence or has(field) or (defaults and field.message_type is None):
            return value(field, content)
        inner = field.message_type
        is_flag = inner is not None and not fields_of(inner) and inner.full_name not in ancestors
        # protoc puts each `optional` field of proto3 into a oneof of its own.
        is_member = field.containing_oneof is not None and not field.containing_oneof.name.startswith("_")
        return False if is_flag and not is_member else None

    return {field.name: column(field) for field in fields_of(message.DESCRIPTOR)}


def assert_same(found, expected, path="row"):
    """Compares what Polars gives with `as_row`. Maps have no order, and NaN equals NaN."""
    if hasattr(expected, "DESCRIPTOR"):
        parsed = type(expected).FromString(found)
        assert canonical(parsed) == canonical(expected), path
    elif isinstance(expected, dict):
        assert isinstance(found, dict) and list(found) == list(expected), path
        for name in expected:
            assert_same(found[name], expected[name], f"{path}.{name}")
    elif isinstance(expected, list):
        assert isinstance(found, list) and len(found) == len(expected), path
        if expected and isinstance(expected[0], dict) and list(expected[0]) == ["key", "value"]:
            found = sorted(found, key=lambda entry: entry["key"])
        for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            assert_same(ours, theirs, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert (math.isnan(found) and math.isnan(expected)) or repr(found) == repr(expected), path
    else:
        assert (type(found), found) == (type(expected), expected), path


def canonical(message):
    return message.SerializePartialToString(deterministic=True)


def varint(value):
    value, out = value % 2**64, bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def delimited(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body
