"""Augmentations that change the ground truth and leave the pixels alone."""

from collections.abc import Sequence
from typing import Literal

import tensorflow as tf

from object_detection._src.loader.sample import Random, Sample
from object_detection._src.ops import boxes as box_ops


def jitter_boxes(
    sample: Sample, random: Random, *, growth: tuple[float, float], draws: Literal[1, 2, 4]
) -> Sample:
    """Moves each box's edges by random amounts, and clips the boxes to the image.

    Args:
        sample: The sample to augment.
        random: The source of random numbers.
        growth: The range of an edge's outward move, as a fraction of the edge's distance from the
            box's centre. A negative value moves the edge inwards.
        draws: The number of random values for each box. With 4, the edges move independently. With
            2, opposite edges move together, and with 1, all four do. Edges that move together all
            stop when one of them reaches the image's border.
    """
    count = tf.shape(sample.instances.boxes)[0]
    fractions = random.uniform(*growth, [count, draws])
    centers, sizes = box_ops.to_centers(sample.instances.boxes)
    if draws < 4:
        room = tf.math.divide_no_nan(2 * tf.minimum(centers, 1 - centers), sizes) - 1
        room = tf.reduce_min(tf.reshape(room, [count, draws, 2 // draws]), axis=2)
        fractions = tf.minimum(fractions, tf.maximum(room, 0.0))
    moves = tf.tile(fractions, [1, 4 // draws]) * tf.concat([-sizes, sizes], 1) / 2
    boxes = tf.clip_by_value(sample.instances.boxes + moves, 0.0, 1.0)
    low, high = tf.split(boxes, 2, axis=1)
    return sample.with_fields(boxes=tf.concat([tf.minimum(low, high), tf.maximum(low, high)], 1))


def drop_class(sample: Sample, random: Random, *, label: int, probability: float) -> Sample:
    """Drops each object of the class `label` with the given probability."""
    is_drawn = random.uniform(shape=tf.shape(sample.instances.classes)) < probability
    return sample.select((sample.instances.classes != label) | ~is_drawn)


def merge_classes(sample: Sample, random: Random, *, labels: Sequence[int], into: int) -> Sample:
    """Relabels the objects whose class id is in `labels` with the class id `into`."""

    def is_listed(ids: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(ids[:, tf.newaxis] == tf.constant(labels, tf.int32), axis=1)

    classes = sample.instances.classes
    regions = sample.instances.ignored
    sample = sample.with_fields(classes=tf.where(is_listed(classes), into, classes))
    if regions is None:
        return sample
    # A region that ignores any of the merged classes must ignore the new class too.
    ids = tf.range(1, regions.classes.shape[1] + 1)
    ignores_merged_class = tf.reduce_any(regions.classes & is_listed(ids), axis=1, keepdims=True)
    ignored_classes = regions.classes | (ignores_merged_class & (ids == into))
    return sample.with_fields(ignored=regions._replace(classes=ignored_classes))
