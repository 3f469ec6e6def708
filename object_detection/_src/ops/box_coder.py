"""Boxes as offsets from anchors."""

from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops

_EPSILON = 1e-8  # Keeps the logarithm of an empty box finite.


@dataclass(frozen=True)
class BoxCoder:
    """Encodes [..., 4]: the centre's shift in anchor sizes (y, x), and log size ratios (h, w)."""

    center_scales: tuple[float, float] = (10.0, 10.0)
    size_scales: tuple[float, float] = (5.0, 5.0)

    def encode(self, boxes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        centers, sizes = box_ops.to_centers(boxes)
        anchor_centers, anchor_sizes = box_ops.to_centers(anchors)
        anchor_sizes += _EPSILON
        shifts = (centers - anchor_centers) / anchor_sizes * self.center_scales
        ratios = tf.math.log((sizes + _EPSILON) / anchor_sizes) * self.size_scales
        return tf.concat([shifts, ratios], axis=-1)

    def decode(self, box_encodings: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        shifts, ratios = tf.split(box_encodings, 2, axis=-1)
        anchor_centers, anchor_sizes = box_ops.to_centers(anchors)
        return box_ops.from_centers(
            shifts / self.center_scales * anchor_sizes + anchor_centers,
            tf.exp(ratios / self.size_scales) * anchor_sizes,
        )


class EdgeCoder:
    """Boxes as the distances from an anchor's centre to their top, left, bottom and right edges.

    An encoding of 0 is the anchor's own edge, and e moves that edge out by a factor of exp(e / 2).
    There is no `encode`, because the loss compares decoded boxes.
    """

    def decode(self, box_encodings: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        centers, sizes = box_ops.to_centers(anchors)
        reach = tf.concat([-sizes, sizes], axis=-1) / 2
        return tf.concat([centers, centers], axis=-1) + reach * tf.exp(box_encodings / 2)
