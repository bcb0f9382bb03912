"""TFRecord files as Polars frames and Arrow batches, without TensorFlow."""

from shardframe._batches import Batches, open_batches
from shardframe._convert import WriteSummary, convert
from shardframe._errors import CorruptDataError, SchemaError, ShardframeError, ShardframeWarning, UnsupportedError
from shardframe._inspect import FeatureReport, FileReport, Report, inspect
from shardframe._native import VERSION as __version__
from shardframe._options import Limits
from shardframe._read import read_tfrecord, scan_tfrecord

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
    "read_tfrecord",
    "scan_tfrecord",
]
