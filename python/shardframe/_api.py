"""The public names, which the package loads when the first is used."""

from shardframe._any import read, scan, write
from shardframe._array_record import read_array_record, scan_array_record, write_array_record
from shardframe._batches import Batches, open_batches
from shardframe._convert import convert
from shardframe._dataset import Dataset, open_dataset
from shardframe._errors import CorruptDataError, SchemaError, ShardframeError, ShardframeWarning, UnsupportedError
from shardframe._expressions import (
    parse_example,
    parse_npy,
    parse_protobuf,
    parse_tensor,
    to_example,
    to_npy,
    to_protobuf,
    to_tensor,
)
from shardframe._folders import read_events, read_tfds, scan_events, scan_tfds, write_events
from shardframe._formats import FormatHandler, FormatInfo, detect_format, find_format, formats, register_format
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
    inspect,
    verify,
)
from shardframe._native import VERSION as __version__
from shardframe._numpy import read_npy, read_npz, scan_npy, scan_npz, write_npy, write_npz
from shardframe._options import Limits
from shardframe._progress import set_progress
from shardframe._random import index, take
from shardframe._spec import FeatureSpec, feature_spec
from shardframe._tfrecord import read_tfrecord, scan_tfrecord, write_tfrecord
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
