"""Helpers for scripts that write their own TFRecords.

Example:
    feature = {"image/height": dataset_util.int64_feature(480)}
    example = tf.train.Example(features=tf.train.Features(feature=feature))
"""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base import limits
from object_detection._src.config.text_file import read_text


def int64_list_feature(value: Iterable[int]) -> tf.train.Feature:
    """Returns a `tf.train.Feature` that holds a list of integers. Booleans become 0 and 1."""
    # Protobuf refuses booleans. Other values are left to it, so that it still refuses floats.
    integers = [int(item) if isinstance(item, bool | np.bool_) else item for item in value]
    return tf.train.Feature(int64_list={"value": integers})


def bytes_list_feature(value: Iterable[bytes]) -> tf.train.Feature:
    """Returns a `tf.train.Feature` that holds a list of byte strings."""
    return tf.train.Feature(bytes_list={"value": value})


def float_list_feature(value: Iterable[float]) -> tf.train.Feature:
    """Returns a `tf.train.Feature` that holds a list of floats."""
    return tf.train.Feature(float_list={"value": value})


def int64_feature(value: int) -> tf.train.Feature:
    """Returns a `tf.train.Feature` that holds one integer."""
    return int64_list_feature([value])


def bytes_feature(value: bytes) -> tf.train.Feature:
    """Returns a `tf.train.Feature` that holds one byte string."""
    return bytes_list_feature([value])


def float_feature(value: float) -> tf.train.Feature:
    """Returns a `tf.train.Feature` that holds one float."""
    return float_list_feature([value])


def make_initializable_iterator(dataset: tf.data.Dataset) -> Any:
    """Returns an iterator over `dataset` that has a `get_next` method.

    In a TF1 graph, running `tf.compat.v1.tables_initializer()` initializes the iterator.
    """
    if tf.compat.v1.executing_eagerly_outside_functions():
        return iter(dataset)
    v1 = tf.compat.v1
    iterator = v1.data.make_initializable_iterator(dataset)
    v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, iterator.initializer)
    return iterator


def read_examples_list(path: str) -> list[str]:
    """Returns the image names in a file such as VOC's `train.txt`: the first word of each line."""
    text = read_text(os.fspath(path), "list of images", limits.ANNOTATION_FILE_BYTES)
    return [words[0] for words in map(str.split, text.split("\n")) if words]


def recursive_parse_xml_to_dict(xml: Any) -> dict[str, Any]:
    """Converts an ElementTree or lxml element to nested dicts, keyed by tag.

    All <object> children are collected in a list. For any other repeated tag, only the last child
    is kept.
    """
    children = [(child.tag, recursive_parse_xml_to_dict(child)[child.tag]) for child in xml]
    content = dict(children)
    if "object" in content:
        content["object"] = [value for tag, value in children if tag == "object"]
    return {xml.tag: content or xml.text}
