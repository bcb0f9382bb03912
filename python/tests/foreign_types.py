"""Arrow columns as other tools write them, each with the Python values that it stands for."""

import datetime as dt
import decimal

import pyarrow as pa

MOMENT = dt.datetime(2024, 5, 6, 7, 8, 9)
UTC_MOMENT = MOMENT.replace(tzinfo=dt.timezone.utc)
NUMBER = decimal.Decimal("1.50")

# These have a meaning in Polars and in Parquet.
MEANINGFUL = {
    "seconds": (pa.timestamp("s"), [MOMENT, None]),
    "zoned_seconds": (pa.timestamp("s", "Asia/Tokyo"), [UTC_MOMENT, None]),
    "hour_offset": (pa.timestamp("ms", "+02:00"), [UTC_MOMENT, None]),
    "time_seconds": (pa.time32("s"), [MOMENT.time(), None]),
    "time_micros": (pa.time64("us"), [MOMENT.time(), None]),
    "duration_seconds": (pa.duration("s"), [dt.timedelta(seconds=90), None]),
    "decimal32": (pa.decimal32(5, 2), [NUMBER, None]),
    "decimal256": (pa.decimal256(30, 2), [NUMBER, None]),
    "list_view": (pa.list_view(pa.int64()), [[1, 2], None]),
    "large_list_view": (pa.large_list_view(pa.timestamp("s")), [[MOMENT], []]),
    "string_view": (pa.string_view(), ["long enough not to be inlined", None]),
    "run_end": (pa.run_end_encoded(pa.int32(), pa.string()), ["a", "a"]),
    "nested_seconds": (pa.struct({"at": pa.list_(pa.timestamp("s"))}), [{"at": [MOMENT, None]}, None]),
    "coded_seconds": (pa.dictionary(pa.int8(), pa.timestamp("s")), [MOMENT, MOMENT]),
    "labels": (pa.dictionary(pa.int8(), pa.string()), ["a", None]),
    "fixed_bytes": (pa.binary(2), [b"ab", None]),
}


def array(name):
    data_type, values = MEANINGFUL[name]
    if pa.types.is_dictionary(data_type):
        return pa.array(values, data_type.value_type).dictionary_encode().cast(data_type)
    return pa.array(values, data_type)


def write_ipc(path, column, name="x", metadata=None):
    table = pa.table([column], pa.schema([pa.field(name, column.type, metadata=metadata)]))
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    return path
