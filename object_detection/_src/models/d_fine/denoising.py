"""Contrastive denoising (Zhang et al. 2023): extra training queries made from the ground truth.

Each denoising query is a ground-truth object with noise on its box and class. A positive query has
little box noise, and is trained to recover the object. A negative query has more noise, and is
trained to predict background. This trains the decoder long before the bipartite matching becomes
stable.
"""

from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.parts.queries import to_center_boxes
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.assignment import UNMATCHED
from object_detection._src.ops.structures import Labels, shape_of
from slim.mode import Mode

_RANDOM_CLASS_PROBABILITY = 0.25


class NoisyQueries(NamedTuple):
    """A batch's denoising queries, which are ground-truth objects with noise added.

    D positive queries, which should recover their object, are followed by D negative queries, which
    have more noise and should predict background. The queries form groups. A group has one positive
    and one negative query for each object.
    """

    center_boxes: tf.Tensor  # [B, 2D, 4]: centre x, centre y, width, height, as fractions.
    classes: tf.Tensor  # [B, 2D, C]: one-hot, or zeros for padding.
    matches: tf.Tensor  # int32 [B, 2D]: a positive query's row in the labels, or `UNMATCHED`.
    groups: tf.Tensor  # int32 [B, 2D]: the index of each query's group.
    weights: tf.Tensor  # [B, 2D]: 1 over the image's number of groups, or 0 for padding.

    def visible(self, num_queries: int) -> tf.Tensor:
        """Returns the self-attention mask that hides each denoising group from other queries.

        The sequence is the denoising queries, followed by `num_queries` ordinary queries. Every
        query may attend to the ordinary queries. A denoising query reveals the ground truth, so
        only queries of the same denoising group may attend to it.

        Returns:
            bool [B, 1, T, T], where T is the total number of queries. It is true where the row's
            query may attend to the column's query.
        """
        groups = tf.pad(self.groups, [[0, 0], [0, num_queries]], constant_values=-1)
        key_groups = groups[:, tf.newaxis, tf.newaxis]
        is_ordinary = key_groups == -1
        is_same_group = key_groups == groups[:, tf.newaxis, :, tf.newaxis]
        return is_ordinary | is_same_group


def noisy_queries(labels: Labels, count: int, mode: Mode) -> NoisyQueries:
    """Makes `count` positive and `count` negative denoising queries for each image.

    A denoising query is a ground-truth object with noise on its box and class. The queries come in
    groups, each with one positive and one negative query for every object. An image gets as many
    whole groups as fit in `count`, and the remaining queries are padding. An image with more than
    `count` objects gets a single group, made from its first `count` objects.
    """
    batch, _, num_classes = shape_of(labels.classes)
    num_objects = tf.reduce_sum(tf.cast(labels.present, tf.int32), axis=1, keepdims=True)
    group_size = tf.maximum(num_objects, 1)
    slots = tf.tile(tf.range(count), [2])
    rows = _label_rows(slots % group_size, labels.present)
    groups = slots // group_size
    num_groups = tf.maximum(count // group_size, 1)
    is_used = (groups < num_groups) & (num_objects > 0)
    is_negative = tf.range(2 * count) >= count
    boxes = tf.gather(labels.boxes, rows, batch_dims=1)
    classes = tf.gather(labels.classes, rows, batch_dims=1)

    def uniform(name: str, depth: int) -> tf.Tensor:
        return tf.random.stateless_uniform([batch, 2 * count, depth], mode.seed_for(name))

    # Each edge moves by up to half of the box's side in a positive query, and by between a half and
    # a whole side in a negative query.
    _, sizes = box_ops.to_centers(boxes)
    steps = uniform("denoising/steps", 4) + tf.cast(is_negative, tf.float32)[:, tf.newaxis]
    signed_halves = tf.where(uniform("denoising/signs", 4) < 0.5, -0.5, 0.5)
    shifts = signed_halves * steps * tf.concat([sizes, sizes], axis=2)
    boxes = tf.clip_by_value(boxes + shifts, 0.0, 1.0)
    random_classes = tf.cast(uniform("denoising/classes", 1)[..., 0] * num_classes, tf.int32)
    has_random_class = uniform("denoising/wrong", 1) < _RANDOM_CLASS_PROBABILITY
    classes = tf.where(has_random_class, tf.one_hot(random_classes, num_classes), classes)
    is_used &= tf.gather(labels.weights, rows, batch_dims=1) > 0
    return NoisyQueries(
        center_boxes=tf.abs(to_center_boxes(boxes)),
        classes=tf.where(is_used[..., tf.newaxis], classes, 0.0),
        matches=tf.where(is_used & ~is_negative, rows, UNMATCHED),
        groups=groups,
        weights=tf.where(is_used, 1 / tf.cast(num_groups, tf.float32), 0.0),
    )


def _label_rows(object_indices: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """Returns the row at which each requested object lies in the padded ground-truth tensors.

    Args:
        object_indices: int32 [B, D]: the objects to find. The value n means the image's n-th
            object, counted from 0 and skipping the padding rows.
        present: bool [B, N]: true for the rows that hold an object. Padding rows may lie between
            them.

    Returns:
        int32 [B, D]: the row indices.
    """
    objects_so_far = tf.cumsum(tf.cast(present, tf.int32), axis=1)
    is_before = objects_so_far[:, tf.newaxis, :-1] <= object_indices[..., tf.newaxis]
    return tf.reduce_sum(tf.cast(is_before, tf.int32), axis=2)
