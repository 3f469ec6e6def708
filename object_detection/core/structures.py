"""The tensors that pass between the input pipeline, a model and the metrics.

Boxes are always [ymin, xmin, ymax, xmax]. B counts images, N objects, M detections, C classes.
"""

from typing import NamedTuple, TypeAlias

import tensorflow as tf


class Labels(NamedTuple):
    """A batch's ground truth, padded to one number of objects."""

    boxes: tf.Tensor  # float32 [B, N, 4], as fractions of the padded image.
    classes: tf.Tensor  # float32 [B, N, C], one-hot, without a background column.
    weights: tf.Tensor  # float32 [B, N].
    present: tf.Tensor  # bool [B, N], false for padding.


class Batch(NamedTuple):
    images: tf.Tensor  # float32 [B, H, W, 3], RGB from 0 to 255, padded at the bottom and right.
    true_sizes: tf.Tensor  # int32 [B, 2]: height and width without the padding.
    labels: Labels


class Losses(NamedTuple):
    """Losses per image, not yet normalized, so that parts of a batch can be added up."""

    terms: dict[str, tf.Tensor]  # float32 [B] by tag.
    normalizer: tf.Tensor  # float32 [B]. A term's sum is divided by this one's, if that exceeds 1.

    def divisor(self) -> tf.Tensor:
        return tf.maximum(tf.reduce_sum(self.normalizer), 1.0)

    def normalized(self) -> dict[str, tf.Tensor]:
        divisor = self.divisor()
        return {tag: tf.reduce_sum(term) / divisor for tag, term in self.terms.items()}


class DetectionBatch(NamedTuple):
    """Detections, best first, padded with zeros."""

    boxes: tf.Tensor  # float32 [B, M, 4], as fractions of the image without its padding.
    scores: tf.Tensor  # float32 [B, M].
    classes: tf.Tensor  # int32 [B, M], from 0.
    sources: tf.Tensor  # int32 [B, M]: the anchor that each came from.
    counts: tf.Tensor  # int32 [B].


Size: TypeAlias = int | tf.Tensor


def shape_of(tensor: tf.Tensor) -> list[Size]:
    """Returns each dimension as an int where it is known while tracing, else as a tensor."""
    static = tensor.shape.as_list()
    if None not in static:
        return static
    dynamic = tf.unstack(tf.shape(tensor))
    return [dynamic[axis] if size is None else size for axis, size in enumerate(static)]
