"""Random schemas and messages, in odd but valid encodings, against protoc and Google's parser."""

import random
import struct

import polars as pl
import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from messages import WRAPPERS, as_row, assert_same, canonical, compile_text, fields_of, is_map, varint
from records import frame, unframe

import shardframe as sf

KEYS = ["int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32", "sfixed64"]
KEYS += ["bool", "string"]
SCALARS = [*KEYS, "double", "float", "bytes"]
WELL_KNOWN = ["google.protobuf.Timestamp", "google.protobuf.Duration", *sorted(WRAPPERS)]
DEFAULTS = {"string": '"caf\\303\\251 and more"', "bytes": '"\\000\\377"', "bool": "true", "E": "B"}
DEFAULTS |= {"double": "-inf", "float": "0.1", "sint32": "-7", "int64": "-9", "fixed64": "18446744073709551615"}
FIXED = {Field.TYPE_DOUBLE: "<d", Field.TYPE_FIXED64: "<Q", Field.TYPE_SFIXED64: "<q"}
FIXED |= {Field.TYPE_FLOAT: "<f", Field.TYPE_FIXED32: "<I", Field.TYPE_SFIXED32: "<i"}
UNKNOWN_NUMBER = 77


def random_schema(rng):
    is_old, count = rng.random() < 0.5, rng.randint(1, 4)
    lines = [f'syntax = "proto{2 if is_old else 3}"; package p;']
    lines += [f'import "google/protobuf/{name}.proto";' for name in ["timestamp", "duration", "wrappers"]]
    lines += ["enum E { option allow_alias = true; A = 0; B = 1; ALSO_B = 1; C = -5; D = 2000000000; }"]
    lines += ["message Nothing {}"]

    def kind():
        messages = [f"M{rng.randrange(count)}", "Nothing", rng.choice(WELL_KNOWN)]
        return rng.choice([*rng.choices(SCALARS, k=5), "E", *messages])

    def field(name, number):
        choice, own = rng.random(), kind()
        if choice < 0.12:
            return f"map<{rng.choice(KEYS)}, {own}> {name} = {number};"
        if choice < 0.2 and is_old:
            label = rng.choice(["optional", "repeated"])
            return f"{label} group {name.upper()} = {number} {{ optional {own} x = 1; repeated {kind()} y = 2; }}"
        if choice < 0.5:
            is_number = own in [*SCALARS, "E"] and own not in ["string", "bytes"]
            packed = rng.choice(["", " [packed = true]", " [packed = false]", " [deprecated = true]"]) * is_number
            return f"repeated {own} {name} = {number}{packed};"
        if is_old:
            default = f" [default = {DEFAULTS[own]}]" if own in DEFAULTS and rng.random() < 0.6 else ""
            return f"optional {own} {name} = {number}{default};"
        return f"{rng.choice(['', '', 'optional'])} {own} {name} = {number};"

    for index in range(count):
        numbers = rng.sample([*range(1, 20), 300, 2047, 70_000, 2**29 - 1], 10)
        body = [field(f"f{number}", number) for number in numbers[: rng.randint(1, 7)]]
        if rng.random() < 0.5:
            body.append(f"oneof choice {{ {' '.join(f'{kind()} o{number} = {number};' for number in numbers[7:])} }}")
        lines.append(f"message M{index} {{ {' '.join(body)} {'extensions 100 to 199;' * is_old} }}")
        if is_old and rng.random() < 0.4:
            lines.append(f"extend M{index} {{ {rng.choice(['optional', 'repeated'])} {kind()} e{index} = 150; }}")
    return "\n".join(lines)


class Wire:
    """Writes fields in any order, more than once, packed or not, and with varints that are longer than they need be."""

    def __init__(self, rng):
        self.rng, self.has_unknown = rng, rng.random() < 0.3

    def varint(self, value, longest=10):
        plain = varint(value)
        extra = min(self.rng.choice([0] * 8 + [1, 9]), longest - len(plain))
        return plain if extra <= 0 else plain[:-1] + bytes([plain[-1] | 0x80, *[0x80] * (extra - 1), 0])

    def tagged(self, number, wire_type, body):
        length = self.varint(len(body), 5) if wire_type == 2 else b""
        end = varint(number << 3 | 4) if wire_type == 3 else b""
        return self.varint(number << 3 | wire_type, 5) + length + body + end

    def value(self, field, depth):
        rng = self.rng
        if field.message_type is not None:
            return (3 if field.type == Field.TYPE_GROUP else 2), self.message(field.message_type, depth + 1)
        if field.type in (Field.TYPE_STRING, Field.TYPE_BYTES):
            text = "".join(rng.choices("ab\0é😀", k=rng.choice([0, 1, 1, 5, 20, 400]))).encode()
            return 2, text + b"\xff" * (field.type == Field.TYPE_BYTES and rng.random() < 0.5)
        if field.type in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE):
            number = rng.choice([0.0, -0.0, float("nan"), float("inf"), rng.gauss(0, 1e6)])
            return (5 if field.type == Field.TYPE_FLOAT else 1), struct.pack(FIXED[field.type], number)
        if field.type in FIXED:
            size = struct.calcsize(FIXED[field.type])
            return (5 if size == 4 else 1), rng.choice([bytes(size), rng.randbytes(size)])
        if field.enum_type is not None:
            return 0, self.varint(rng.choice(field.enum_type.values).number)
        return 0, self.varint(rng.choice([0, 1, 2, -1, 2**31, rng.getrandbits(rng.choice([14, 32, 64]))]))

    def message(self, descriptor, depth=0):
        rng, parts = self.rng, []
        if descriptor.name in ("Timestamp", "Duration"):
            # Both fields are always there, so that two parts never merge into signs that differ.
            sign = rng.choice([1, -1])
            nanos = rng.randrange(10**9) * (sign if descriptor.name == "Duration" else 1)
            return b"\x08" + varint(sign * rng.randrange(2**32)) + b"\x10" + varint(nanos)
        is_entry = descriptor.GetOptions().map_entry
        for field in fields_of(descriptor):
            counts = [0, 1, 1, 1] if is_entry else [0, 1, 2, 4] if field.is_repeated else [0, 1, 1, 2]
            values = [self.value(field, depth) for _ in range(rng.choice(counts) * (depth < 3 + is_map(field)))]
            while values:
                wire_type, run = values[0][0], rng.randint(0, len(values))
                if field.is_repeated and wire_type in (0, 1, 5) and rng.random() < 0.6:
                    parts.append(self.tagged(field.number, 2, b"".join(body for _, body in values[:run])))
                    del values[:run]
                else:
                    parts.append(self.tagged(field.number, *values.pop()))
        # Google's parser makes an unknown field of a whole map entry that has one.
        if self.has_unknown and not is_entry and rng.random() < 0.2:
            parts.append(self.tagged(UNKNOWN_NUMBER, *rng.choice([(0, b"\x01"), (2, b"\xff"), (3, b"\x08\x01")])))
        rng.shuffle(parts)
        return b"".join(parts)


def with_plain_times(dtype):
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: with_plain_times(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(with_plain_times(dtype.inner))
    return pl.Int64 if dtype.is_temporal() else dtype


def rows_of(table):
    """Python's own times have no nanoseconds."""
    return table.cast({name: with_plain_times(dtype) for name, dtype in table.schema.items()}).to_dicts()


def without_unknown(message):
    message.DiscardUnknownFields()
    return canonical(message)


@pytest.mark.parametrize("seed", range(150))
def test_both_directions_agree_with_google(tmp_path, seed):
    rng = random.Random(seed)
    cls = compile_text(tmp_path, random_schema(rng), "p.M0")
    wire = Wire(rng)
    records = [wire.message(cls.DESCRIPTOR) for _ in range(30)]
    parsed = [cls.FromString(record) for record in records]
    named = rng.choice(
        [{"message": cls}, *({"message": "M0", "descriptor": tmp_path / n} for n in ["m.proto", "m.pb"])]
    )

    reading = dict(named)
    try:
        sf.read_tfrecord(frame(records), **named)
    except sf.SchemaError as error:
        assert wire.has_unknown and str(UNKNOWN_NUMBER) in str(error)
        reading["extra_columns"] = "ignore"
    table = sf.read_tfrecord(frame(records), **reading)
    filled = sf.read_tfrecord(frame(records), defaults=True, **reading)
    small = pl.concat(sf.open_batches(frame(records), batch_bytes=1000, **reading))
    structs = pl.DataFrame({"m": records}).select(sf.parse_protobuf("m", **reading))
    for found, defaults in [(table, False), (filled, True), (small, False), (structs.unnest("m"), False)]:
        assert_same(rows_of(found), [as_row(message, defaults) for message in parsed])

    sf.write_tfrecord(table, tmp_path / "out.tfrecord", **named)
    written = unframe((tmp_path / "out.tfrecord").read_bytes())
    assert [without_unknown(cls.FromString(record)) for record in written] == list(map(without_unknown, parsed))
    assert structs.select(sf.to_protobuf("m", **named))["m"].to_list() == written
