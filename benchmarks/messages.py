"""Builds Examples with TensorFlow's own messages."""

import numpy as np
import tensorflow as tf

Rng = np.random.Generator


def example(**features: object) -> bytes:
    message = tf.train.Example()
    for name, values in features.items():
        fill(message.features.feature[name], values)
    return message.SerializeToString(deterministic=True)


def fill(feature: tf.train.Feature, values: object) -> None:
    """Takes a value, a list, or an array, which has a kind even if it is empty."""
    if isinstance(values, np.ndarray):
        kind, items = {"S": bytes, "f": float, "i": int}[values.dtype.kind], values.tolist()
    else:
        items = values if isinstance(values, list) else [values]
        kind = type(items[0])
    getattr(feature, {bytes: "bytes_list", float: "float_list", int: "int64_list"}[kind]).value.extend(items)
