"""Boxes as offsets from anchors."""

from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops

_EPSILON = 1e-8  # Keeps the logarithm of an empty box finite.


@dataclass(frozen=True)
class BoxCoder:
    """Codes are [..., 4]: the centre's shift in anchor sizes (y, x) and log size ratios (h, w)."""

    center_scales: tuple[float, float] = (10.0, 10.0)
    size_scales: tuple[float, float] = (5.0, 5.0)

    def encode(self, boxes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        centers, sizes = box_ops.to_centers(boxes)
        anchor_centers, anchor_sizes = box_ops.to_centers(anchors)
        anchor_sizes += _EPSILON
        shifts = (centers - anchor_centers) / anchor_sizes * self.center_scales
        ratios = tf.math.log((sizes + _EPSILON) / anchor_sizes) * self.size_scales
        return tf.concat([shifts, ratios], axis=-1)

    def decode(self, codes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        shifts, ratios = tf.split(codes, 2, axis=-1)
        anchor_centers, anchor_sizes = box_ops.to_centers(anchors)
        return box_ops.from_centers(
            shifts / self.center_scales * anchor_sizes + anchor_centers,
            tf.exp(ratios / self.size_scales) * anchor_sizes,
        )


class EdgeCoder:
    """Codes are [..., 4]: how far each edge is from the anchor's centre, on a log scale."""

    def decode(self, codes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        centers, sizes = box_ops.to_centers(anchors)
        reach = tf.concat([-sizes, sizes], axis=-1) / 2
        return tf.concat([centers, centers], axis=-1) + reach * tf.exp(codes / 2)
