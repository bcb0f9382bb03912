"""Makes and parses TFRecord data with Google's protobuf and CRC-32C, and none of our code."""

import struct

import google_crc32c
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Field = descriptor_pb2.FieldDescriptorProto


def _messages():
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", package="t", syntax="proto3")

    def add(parent, name, *fields):
        message = parent.add(name=name)
        for number, (field, kind, repeated) in enumerate(fields, 1):
            label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
            typed = {"type": Field.TYPE_MESSAGE, "type_name": f".t.{kind}"} if isinstance(kind, str) else {"type": kind}
            message.field.add(name=field, number=number, label=label, **typed)
        return message

    top = file.message_type
    add(top, "BytesList", ("value", Field.TYPE_BYTES, True))
    add(top, "FloatList", ("value", Field.TYPE_FLOAT, True))
    add(top, "Int64List", ("value", Field.TYPE_INT64, True))
    kinds = [(f"{kind.lower()}_list", f"{kind}List", False) for kind in ["Bytes", "Float", "Int64"]]
    feature = add(top, "Feature", *kinds)
    feature.oneof_decl.add(name="kind")
    for field in feature.field:
        field.oneof_index = 0
    add(top, "FeatureList", ("feature", "Feature", True))
    for name, field, value in [("Features", "feature", "Feature"), ("FeatureLists", "feature_list", "FeatureList")]:
        entry = f"{value}Entry"
        nested = add(top, name, (field, f"{name}.{entry}", True)).nested_type
        add(nested, entry, ("key", Field.TYPE_STRING, False), ("value", value, False)).options.map_entry = True
    add(top, "SequenceExample", ("context", "Features", False), ("feature_lists", "FeatureLists", False))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("t.SequenceExample"))


# An Example is a SequenceExample without feature lists, byte for byte.
SequenceExample = _messages()


class Empty:
    """A list of this Python type with no values."""

    def __init__(self, kind):
        self.kind = kind


def _fill(feature, values):
    if values is None:
        feature.SetInParent()
        return
    items = [] if isinstance(values, Empty) else values if isinstance(values, list) else [values]
    kind = values.kind if isinstance(values, Empty) else type(items[0])
    target = getattr(feature, {int: "int64_list", float: "float_list"}.get(kind, "bytes_list"))
    target.SetInParent()
    target.value.extend(item.encode() if kind is str else item for item in items)


def example(features=None, steps=None, /, **more):
    """None makes a feature with no kind; `steps` holds the feature lists."""
    message = SequenceExample()
    for name, values in {**(features or {}), **more}.items():
        _fill(message.context.feature[name], values)
    for name, items in (steps or {}).items():
        feature_list = message.feature_lists.feature_list[name]
        for values in items:
            _fill(feature_list.feature.add(), values)
    return message.SerializeToString(deterministic=True)


def parse(record):
    """The context and the feature lists, with None for a feature of no kind."""

    def values(feature):
        kind = feature.WhichOneof("kind")
        return kind and list(getattr(feature, kind).value)

    message = SequenceExample.FromString(record)
    steps = message.feature_lists.feature_list
    return (
        {name: values(feature) for name, feature in message.context.feature.items()},
        {name: [values(step) for step in steps[name].feature] for name in steps},
    )


def checksum(data):
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    packed = struct.pack("<Q", length)
    return packed + checksum(packed)


def frame(records):
    return b"".join(header(len(record)) + record + checksum(record) for record in records)


def unframe(data):
    records, at = [], 0
    while at < len(data):
        (length,) = struct.unpack_from("<Q", data, at)
        records.append(data[at + 12 : at + 12 + length])
        at += length + 16
    assert frame(records) == data
    return records


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(frame(records))
    return path


def numbered(start, stop):
    return [example(n=n) for n in range(start, stop)]
