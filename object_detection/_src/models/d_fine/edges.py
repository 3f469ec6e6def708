"""A box's edges as distributions over offsets from a first box (Peng et al. 2025).

Edge logits are [..., 4 * BINS], for the left, top, right and bottom. The bins lie closest together
around the first box's own edge.
"""

import numpy as np
import tensorflow as tf

from slim.transformer import reshape

BINS = 33


class EdgeBins(tf.Module):
    """The bins' offsets. Two numbers that come with the weights set them, and are never trained."""

    def __init__(self, scope: str) -> None:
        super().__init__()
        self.scope = scope
        self.up = tf.Variable([0.5], trainable=False, name=f"{scope}/up")
        # Offsets count in this part of the first box's width or height.
        self.reg_scale = tf.Variable([4.0], trainable=False, name=f"{scope}/reg_scale")

    def offsets(self) -> tf.Tensor:
        """Returns [BINS], rising, outwards from the edge."""
        reach, half = self.up * self.reg_scale, BINS // 2
        growth = (reach + 1) ** (np.arange(1, half, dtype=np.float32) / (half - 1))
        outwards = tf.concat([growth - 1, 2 * reach], axis=0)
        return tf.concat([-outwards[::-1], [0.0], outwards], axis=0)

    def decode(self, edge_logits: tf.Tensor, first_boxes: tf.Tensor) -> tf.Tensor:
        """Takes [B, Q, 4 * BINS] and center boxes. Returns the center boxes that they expect."""
        expected = tf.reduce_sum(tf.nn.softmax(by_edge(edge_logits)) * self.offsets(), axis=-1)
        centers, sizes = tf.split(first_boxes, 2, axis=-1)
        before, after = (
            (0.5 + offsets / self.reg_scale) * sizes for offsets in tf.split(expected, 2, axis=-1)
        )
        return tf.concat([centers + (after - before) / 2, before + after], axis=-1)

    def encode(self, center_boxes: tf.Tensor, first_boxes: tf.Tensor) -> tf.Tensor:
        """Returns [B, Q, 4, BINS]: the two nearest bins' shares, which `decode` would undo."""
        (centers, sizes), (first_centers, first_sizes) = (
            tf.split(boxes, 2, axis=-1) for boxes in (center_boxes, first_boxes)
        )
        shift = centers - first_centers
        distances = tf.concat([sizes / 2 - shift, sizes / 2 + shift], axis=-1)
        wanted = (distances / (tf.concat([first_sizes] * 2, -1) + 1e-12) - 0.5) * self.reg_scale
        offsets = self.offsets()
        passed = (wanted[..., tf.newaxis] - offsets[:-1]) / (offsets[1:] - offsets[:-1])
        place = tf.reduce_sum(tf.clip_by_value(passed, 0.0, 1.0), axis=-1, keepdims=True)
        return tf.stop_gradient(tf.nn.relu(1 - tf.abs(place - tf.range(BINS, dtype=tf.float32))))


def by_edge(edge_logits: tf.Tensor) -> tf.Tensor:
    """[B, Q, 4 * BINS] to [B, Q, 4, BINS]."""
    return reshape(edge_logits, 2, [4, BINS])
