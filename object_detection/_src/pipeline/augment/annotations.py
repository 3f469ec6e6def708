"""Augmentations that change the ground truth and leave the pixels alone."""

from collections.abc import Sequence
from typing import Literal

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.pipeline.sample import Random, Sample


def jitter_boxes(
    sample: Sample, random: Random, *, growth: tuple[float, float], draws: Literal[1, 2, 4]
) -> Sample:
    """Moves each edge outwards by a share of its distance from the box's centre.

    The share is drawn from the range `growth`. With 2 `draws` per box opposite edges move alike,
    and with 1 all four do: then they all stop when one of them reaches the image's border.
    """
    count = tf.shape(sample.instances.boxes)[0]
    shares = random.uniform(*growth, [count, draws])
    centers, sizes = box_ops.to_centers(sample.instances.boxes)
    if draws < 4:
        room = tf.math.divide_no_nan(2 * tf.minimum(centers, 1 - centers), sizes) - 1
        room = tf.reduce_min(tf.reshape(room, [count, draws, 2 // draws]), axis=2)
        shares = tf.minimum(shares, tf.maximum(room, 0.0))
    moves = tf.tile(shares, [1, 4 // draws]) * tf.concat([-sizes, sizes], 1) / 2
    boxes = tf.clip_by_value(sample.instances.boxes + moves, 0.0, 1.0)
    low, high = tf.split(boxes, 2, axis=1)
    return sample.with_fields(boxes=tf.concat([tf.minimum(low, high), tf.maximum(low, high)], 1))


def drop_class(sample: Sample, random: Random, *, label: int, probability: float) -> Sample:
    unlucky = random.uniform(shape=tf.shape(sample.instances.classes)) < probability
    return sample.select((sample.instances.classes != label) | ~unlucky)


def merge_classes(sample: Sample, random: Random, *, labels: Sequence[int], into: int) -> Sample:
    """Gives the objects of the classes `labels` the class `into`."""

    def is_listed(ids: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(ids[:, tf.newaxis] == tf.constant(labels, tf.int32), axis=1)

    classes, regions = sample.instances.classes, sample.instances.ignored
    sample = sample.with_fields(classes=tf.where(is_listed(classes), into, classes))
    if regions is None:
        return sample
    # The merged class is not fully labelled where one of its parts is not.
    ids = tf.range(1, regions.classes.shape[1] + 1)
    lacks_a_part = tf.reduce_any(regions.classes & is_listed(ids), axis=1, keepdims=True)
    ignored_classes = regions.classes | (lacks_a_part & (ids == into))
    return sample.with_fields(ignored=regions._replace(classes=ignored_classes))
