"""TFRecord and NumPy files as Polars frames and Arrow batches, without TensorFlow."""

from shardframe._batches import Batches, open_batches
from shardframe._convert import convert
from shardframe._errors import CorruptDataError, SchemaError, ShardframeError, ShardframeWarning, UnsupportedError
from shardframe._inspect import FeatureReport, FileReport, Report, inspect
from shardframe._native import VERSION as __version__
from shardframe._numpy import read_npy, read_npz, scan_npy, scan_npz, write_npy, write_npz
from shardframe._options import Limits
from shardframe._tfrecord import read_tfrecord, scan_tfrecord
from shardframe._write import WriteSummary

__all__ = [
    "Batches",
    "CorruptDataError",
    "FeatureReport",
    "FileReport",
    "Limits",
    "Report",
    "SchemaError",
    "ShardframeError",
    "ShardframeWarning",
    "UnsupportedError",
    "WriteSummary",
    "__version__",
    "convert",
    "inspect",
    "open_batches",
    "read_npy",
    "read_npz",
    "read_tfrecord",
    "scan_npy",
    "scan_npz",
    "scan_tfrecord",
    "write_npy",
    "write_npz",
]
