"""Describes written records to TensorFlow's parsers."""

import dataclasses
import importlib
import json
from collections.abc import Sequence
from typing import Any, Literal

from shardframe import _native
from shardframe._options import Encodings, Float64, RecordType, SchemaLike, schema_to_json, to_json


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureSpec:
    """One entry of a parse spec.

    Attributes:
        dtype: TensorFlow's name for the type of the values.
        shape: Of the value in one record, or in one step. None is an axis of any length.
        is_feature_list: It belongs in the `sequence_features` of `tf.io.parse_sequence_example`.
    """

    dtype: Literal["int64", "float32", "string"]
    shape: tuple[int | None, ...]
    is_feature_list: bool

    def to_tensorflow(self, *, ragged: bool = False) -> Any:
        """Gives a `FixedLenFeature`, a `FixedLenSequenceFeature` or, for a List, a `RaggedFeature`.

        Args:
            ragged: Give a `RaggedFeature` in any case. A column with nulls needs that, or a default.
        """
        tf = importlib.import_module("tensorflow")
        dtype = tf.as_dtype(self.dtype)
        if ragged or None in self.shape:
            partitions = [tf.io.RaggedFeature.UniformRowLength(length) for length in self.shape[1:]]
            return tf.io.RaggedFeature(dtype, partitions=partitions)
        if self.is_feature_list:
            return tf.io.FixedLenSequenceFeature(self.shape, dtype, allow_missing=True)
        return tf.io.FixedLenFeature(self.shape, dtype)


def feature_spec(
    schema: SchemaLike,
    *,
    record_type: RecordType = "auto",
    float64: Float64 = "auto",
    feature_lists: Sequence[str] | None = None,
    encodings: Encodings | None = None,
) -> dict[str, FeatureSpec]:
    """The features that `write_tfrecord` makes of these columns with these options, by name."""
    options = to_json(
        {"record_type": record_type, "float64": float64, "feature_lists": feature_lists, "encodings": encodings}
    )
    return {
        spec["name"]: FeatureSpec(
            dtype=spec["dtype"], shape=tuple(spec["shape"]), is_feature_list=spec["is_feature_list"]
        )
        for spec in json.loads(_native.feature_spec(schema_to_json(schema), options))
    }
