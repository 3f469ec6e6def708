"""Represents each box edge as a distribution over offsets from an initial box (Peng et al. 2025).

Edge logits are [..., 4 * BINS], for the left, top, right and bottom edges. The bins are densest
around an offset of 0. Boxes are centre x, centre y, width, height, as fractions of the image.
"""

import numpy as np
import tensorflow as tf

from slim.transformer import reshape

BINS = 33


class EdgeBins(tf.Module):
    """Converts between boxes and D-FINE's representation of a box as four distributions.

    Each edge of a box is a probability distribution over a fixed set of offsets (bins) from the
    same edge of an initial box. The bins' offsets depend on the variables `up` and `reg_scale`,
    which are loaded with the pretrained weights and never trained.
    """

    def __init__(self, scope: str) -> None:
        super().__init__()
        self.scope = scope
        self.up = tf.Variable([0.5], trainable=False, name=f"{scope}/up")
        # The unit of an offset is the initial box's width or height, divided by `reg_scale`.
        self.reg_scale = tf.Variable([4.0], trainable=False, name=f"{scope}/reg_scale")

    def offsets(self) -> tf.Tensor:
        """Returns each bin's offset [BINS], ascending. A positive offset moves an edge outwards."""
        bound = self.up * self.reg_scale
        half = BINS // 2
        exponents = np.arange(1, half, dtype=np.float32) / (half - 1)
        growth = (bound + 1) ** exponents
        outwards = tf.concat([growth - 1, 2 * bound], axis=0)
        return tf.concat([-outwards[::-1], [0.0], outwards], axis=0)

    def decode(self, edge_logits: tf.Tensor, first_boxes: tf.Tensor) -> tf.Tensor:
        """Moves each edge of the initial boxes by the mean of that edge's offset distribution.

        Args:
            edge_logits: [B, Q, 4 * BINS].
            first_boxes: [B, Q, 4]: the initial boxes, as centre x, centre y, width, height.

        Returns:
            The refined boxes [B, Q, 4], in the same format.
        """
        expected = tf.reduce_sum(tf.nn.softmax(by_edge(edge_logits)) * self.offsets(), axis=-1)
        centers, sizes = tf.split(first_boxes, 2, axis=-1)
        left_top_offsets, right_bottom_offsets = tf.split(expected, 2, axis=-1)
        # The distances from the initial box's centre to the new edges.
        left_top = (0.5 + left_top_offsets / self.reg_scale) * sizes
        right_bottom = (0.5 + right_bottom_offsets / self.reg_scale) * sizes
        new_centers = centers + (right_bottom - left_top) / 2
        return tf.concat([new_centers, left_top + right_bottom], axis=-1)

    def encode(self, center_boxes: tf.Tensor, first_boxes: tf.Tensor) -> tf.Tensor:
        """Encodes target boxes as a distribution over offset bins per edge, [B, Q, 4, BINS].

        An edge's offset is its distance from the same edge of the initial box. All probability goes
        to the two bins nearest to that offset, split so that the distribution's mean equals the
        offset. This is the inverse of `decode`.

        Args:
            center_boxes: [B, Q, 4]: the target boxes, as centre x, centre y, width, height.
            first_boxes: [B, Q, 4]: the initial boxes, in the same format.
        """
        centers, sizes = tf.split(center_boxes, 2, axis=-1)
        first_centers, first_sizes = tf.split(first_boxes, 2, axis=-1)
        shift = centers - first_centers
        distances = tf.concat([sizes / 2 - shift, sizes / 2 + shift], axis=-1)
        relative_distances = distances / (tf.concat([first_sizes] * 2, -1) + 1e-12)
        target_offsets = (relative_distances - 0.5) * self.reg_scale
        offsets = self.offsets()
        # The fractional bin index is the sum of how much of each gap between bins is passed.
        passed = (target_offsets[..., tf.newaxis] - offsets[:-1]) / (offsets[1:] - offsets[:-1])
        bin_index = tf.reduce_sum(tf.clip_by_value(passed, 0.0, 1.0), axis=-1, keepdims=True)
        probabilities = tf.nn.relu(1 - tf.abs(bin_index - tf.range(BINS, dtype=tf.float32)))
        return tf.stop_gradient(probabilities)


def by_edge(edge_logits: tf.Tensor) -> tf.Tensor:
    """Reshapes edge logits from [B, Q, 4 * BINS] to [B, Q, 4, BINS]."""
    return reshape(edge_logits, 2, [4, BINS])
