"""Describes written records to TensorFlow's parsers."""

import dataclasses
import importlib
import json
from typing import Any, Literal


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureSpec:
    """One entry of a parse spec.

    Attributes:
        dtype: TensorFlow's name for the type of the values.
        shape: Of the value in one record, or in one step. None is an axis of any length.
        is_feature_list: It belongs in the `sequence_features` of `tf.io.parse_sequence_example`.
        has_nulls: Some record or step has no value for it. A schema alone does not tell.
        encoding: Each of its values is a whole array in this encoding.
        key: Its key, if that is not its name because the context and a feature list share it.
    """

    dtype: Literal["int64", "float32", "string"]
    shape: tuple[int | None, ...]
    is_feature_list: bool
    has_nulls: bool = False
    encoding: Literal["raw", "tensor", "npy"] | None = dataclasses.field(default=None, compare=False)
    key: str | None = None

    def to_tensorflow(self, *, ragged: bool = False) -> Any:
        """Gives a `FixedLenFeature`, a `FixedLenSequenceFeature` or, for a List or nulls, a `RaggedFeature`.

        Args:
            ragged: Give a `RaggedFeature` in any case.
        """
        tf = importlib.import_module("tensorflow")
        dtype = tf.as_dtype(self.dtype)
        if ragged or self.has_nulls or self.key or None in self.shape:
            partitions = [tf.io.RaggedFeature.UniformRowLength(length) for length in self.shape[1:]]
            return tf.io.RaggedFeature(dtype, value_key=self.key, partitions=partitions)
        if self.is_feature_list:
            return tf.io.FixedLenSequenceFeature(self.shape, dtype, allow_missing=True)
        return tf.io.FixedLenFeature(self.shape, dtype)


def parse_specs(text: str) -> dict[str, FeatureSpec]:
    specs = {}
    for spec in json.loads(text):
        key, column = spec.pop("name"), spec.pop("column")
        specs[column] = FeatureSpec(**spec | {"shape": tuple(spec["shape"])}, key=None if key == column else key)
    return specs
