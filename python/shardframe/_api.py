"""The public names, which the package loads when the first is used."""

from shardframe._batches import Batches
from shardframe._dataset import Dataset
from shardframe._errors import CorruptDataError, SchemaError, ShardframeError, ShardframeWarning, UnsupportedError
from shardframe._expressions import (
    parse_example,
    parse_npy,
    parse_tensor,
    to_npy,
    to_tensor,
)
from shardframe._formats import FormatHandler, FormatInfo, detect_format, find_format, formats, register_format
from shardframe._functions import (convert, feature_spec, index, inspect, open_batches, open_dataset, parse_protobuf, read, read_array_record, read_events, read_npy, read_npz, read_tfds, read_tfrecord, scan, scan_array_record, scan_events, scan_npy, scan_npz, scan_tfds, scan_tfrecord, take, to_example, to_protobuf, verify, write, write_array_record, write_events, write_npy, write_npz, write_tfrecord)
from shardframe._keywords import Limits
from shardframe._inspect import (
    Fault,
    FeatureReport,
    FieldOutline,
    FileReport,
    LogReport,
    PartitionReport,
    Report,
    SplitReport,
    Verification,
)
from shardframe._native import VERSION as __version__
from shardframe._progress import set_progress
from shardframe._spec import FeatureSpec
from shardframe._write import WriteSummary

__all__ = [
    "Batches",
    "CorruptDataError",
    "Dataset",
    "Fault",
    "FeatureReport",
    "FeatureSpec",
    "FieldOutline",
    "FileReport",
    "FormatHandler",
    "FormatInfo",
    "Limits",
    "LogReport",
    "PartitionReport",
    "Report",
    "SchemaError",
    "ShardframeError",
    "ShardframeWarning",
    "SplitReport",
    "UnsupportedError",
    "Verification",
    "WriteSummary",
    "__version__",
    "convert",
    "detect_format",
    "feature_spec",
    "find_format",
    "formats",
    "index",
    "inspect",
    "open_batches",
    "open_dataset",
    "parse_example",
    "parse_npy",
    "parse_protobuf",
    "parse_tensor",
    "read",
    "read_array_record",
    "read_events",
    "read_npy",
    "read_npz",
    "read_tfds",
    "read_tfrecord",
    "register_format",
    "scan",
    "scan_array_record",
    "scan_events",
    "scan_npy",
    "scan_npz",
    "scan_tfds",
    "scan_tfrecord",
    "set_progress",
    "take",
    "to_example",
    "to_npy",
    "to_protobuf",
    "to_tensor",
    "verify",
    "write",
    "write_array_record",
    "write_events",
    "write_npy",
    "write_npz",
    "write_tfrecord",
]
