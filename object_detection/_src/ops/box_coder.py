"""Converts between boxes and the offsets from anchors that a detector predicts.

Boxes and anchors are [..., 4] as ymin, xmin, ymax, xmax, both in the same unit.
"""

from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops

_EPSILON = 1e-8  # Keeps the logarithm of an empty box finite.


@dataclass(frozen=True)
class BoxCoder:
    """Faster R-CNN's box coder, which encodes a box relative to an anchor as four numbers.

    The first two are the shift of the centre (y, x), in units of the anchor's size, times
    `center_scales`. The last two are the logarithms of the ratios of height and width, times
    `size_scales`.
    """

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
    """A box coder whose encodings give the distances from an anchor's centre to a box's edges.

    The four values are for the top, left, bottom and right edges. For a value e, the distance from
    the anchor's centre to the box's edge is exp(e / 2) times the distance to the same edge of the
    anchor. Four zeros therefore decode to the anchor itself. There is no `encode` method, because
    the loss compares decoded boxes.
    """

    def decode(self, box_encodings: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        centers, sizes = box_ops.to_centers(anchors)
        anchor_edges = tf.concat([-sizes, sizes], axis=-1) / 2
        return tf.concat([centers, centers], axis=-1) + anchor_edges * tf.exp(box_encodings / 2)
