"""Contrastive denoising (Zhang et al. 2023): more queries in training, made from the labels.

Each is a true object with noise on its box and class. One with little noise learns that object, and
one with much learns the background. That teaches the decoder long before matching has settled.
"""

from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.queries import to_center_boxes
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.assignment import UNMATCHED
from object_detection._src.ops.structures import Labels, shape_of
from slim.mode import Mode

_WRONG_CLASS_SHARE = 0.25


class NoisyQueries(NamedTuple):
    """D queries with little noise and then D with much. Each group holds every object once."""

    center_boxes: tf.Tensor  # [B, 2D, 4].
    classes: tf.Tensor  # [B, 2D, C]: one-hot, or zeros for padding.
    matches: tf.Tensor  # int32 [B, 2D]: the object to learn, or `UNMATCHED`.
    groups: tf.Tensor  # int32 [B, 2D].
    weights: tf.Tensor  # [B, 2D]: 1 over the image's number of groups, or 0 for padding.

    def visible(self, num_queries: int) -> tf.Tensor:
        """Returns bool [B, 1, T, T], for these and then the ordinary queries.

        All see the ordinary ones. Only its own group sees a noisy one, which gives an answer away.
        """
        groups = tf.pad(self.groups, [[0, 0], [0, num_queries]], constant_values=-1)
        seen = groups[:, tf.newaxis, tf.newaxis]
        return (seen == -1) | (seen == groups[:, tf.newaxis, :, tf.newaxis])


def noisy_queries(labels: Labels, count: int, mode: Mode) -> NoisyQueries:
    """Fills `count` places of each kind with as many whole groups as fit, or with one cut short."""
    batch, _, num_classes = shape_of(labels.classes)
    objects = tf.reduce_sum(tf.cast(labels.present, tf.int32), axis=1, keepdims=True)
    per_group, places = tf.maximum(objects, 1), tf.tile(tf.range(count), [2])
    rows, groups = _rows_of(places % per_group, labels.present), places // per_group
    num_groups = tf.maximum(count // per_group, 1)
    is_used, is_far = (groups < num_groups) & (objects > 0), tf.range(2 * count) >= count
    boxes, classes = (tf.gather(x, rows, batch_dims=1) for x in (labels.boxes, labels.classes))

    def uniform(name: str, depth: int) -> tf.Tensor:
        return tf.random.stateless_uniform([batch, 2 * count, depth], mode.seed_for(name))

    # Each edge moves by up to half the box's side, or if it is far, by a half to a whole side.
    sizes = box_ops.to_centers(boxes)[1]
    steps = uniform("denoising/steps", 4) + tf.cast(is_far, tf.float32)[:, tf.newaxis]
    signs = tf.where(uniform("denoising/signs", 4) < 0.5, -0.5, 0.5)
    boxes = tf.clip_by_value(boxes + signs * steps * tf.concat([sizes, sizes], axis=2), 0.0, 1.0)
    drawn = tf.cast(uniform("denoising/classes", 1)[..., 0] * num_classes, tf.int32)
    is_wrong = uniform("denoising/wrong", 1) < _WRONG_CLASS_SHARE
    classes = tf.where(is_wrong, tf.one_hot(drawn, num_classes), classes)
    is_used &= tf.gather(labels.weights, rows, batch_dims=1) > 0
    return NoisyQueries(
        center_boxes=tf.abs(to_center_boxes(boxes)),
        classes=tf.where(is_used[..., tf.newaxis], classes, 0.0),
        matches=tf.where(is_used & ~is_far, rows, UNMATCHED),
        groups=groups,
        weights=tf.where(is_used, 1 / tf.cast(num_groups, tf.float32), 0.0),
    )


def _rows_of(ranks: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """Returns the rows [B, D] of each image's n-th objects, between which other rows may lie."""
    objects_so_far = tf.cumsum(tf.cast(present, tf.int32), axis=1)
    is_before = objects_so_far[:, tf.newaxis, :-1] <= ranks[..., tf.newaxis]
    return tf.reduce_sum(tf.cast(is_before, tf.int32), axis=2)
