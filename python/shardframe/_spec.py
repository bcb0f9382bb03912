"""Describes written records to TensorFlow's parsers."""

import dataclasses
import importlib
from typing import Any, Literal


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
