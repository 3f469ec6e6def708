"""Deformable attention (Zhu et al. 2021): each query reads a few points in and around its box."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from object_detection._src.ops.structures import shape_of
from slim.mode import Mode
from slim.style import KernelStyle, normal
from slim.transformer import Dense, reshape

ZEROS = KernelStyle(normal(0.0))


class Memory(NamedTuple):
    """The encoder's maps as one sequence, finest first."""

    tokens: tf.Tensor  # [B, S, C].
    sizes: Sequence[tuple[int, int]]  # Each map's height and width.


class DeformableAttention(tf.Module):
    """It has no projections of its own for the values or the result."""

    def __init__(self, scope: str, channels: int, num_heads: int, points: Sequence[int]) -> None:
        """`points` holds how many each head reads of each map."""
        super().__init__()
        self.num_heads, self.points, count = num_heads, tuple(points), num_heads * sum(points)
        self.offsets = Dense(f"{scope}/sampling_offsets", (channels, 2 * count), ZEROS)
        self.weights = Dense(f"{scope}/attention_weights", (channels, count), ZEROS)
        # Each head starts out along a ray of its own, from the box's centre to its edge.
        angles = np.arange(num_heads) * 2 * np.pi / num_heads
        rays = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        rays /= np.abs(rays).max(axis=1, keepdims=True)
        steps = np.concatenate([np.arange(1, n + 1) for n in points])
        assert self.offsets.bias is not None
        self.offsets.bias.assign((rays[:, None] * steps[:, None]).ravel().astype(np.float32))

    def __call__(
        self, queries: tf.Tensor, center_boxes: tf.Tensor, memory: Memory, mode: Mode
    ) -> tf.Tensor:
        """Takes queries [B, Q, C] and their boxes [B, Q, 4]. Returns [B, Q, C]."""
        each = [self.num_heads, sum(self.points)]
        weights = tf.nn.softmax(reshape(tf.cast(self.weights(queries, mode), tf.float32), 2, each))
        offsets = tf.cast(self.offsets(queries, mode), tf.float32)
        offsets = tf.reshape(offsets, [-1, each[0] * each[1], 2])
        centers, sizes = tf.split(tf.reshape(center_boxes, [-1, 1, 4]), 2, axis=2)
        reach = np.tile(np.repeat(0.5 / np.array(self.points), self.points), self.num_heads)
        places = centers + offsets * reach[:, np.newaxis].astype(np.float32) * sizes
        x, y = (tf.reshape(axis, shape_of(weights)) for axis in tf.unstack(places, axis=2))
        return tf.reshape(self._sampled(memory, x, y, weights), shape_of(queries))

    def _sampled(self, memory: Memory, x: tf.Tensor, y: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """Interpolates bilinearly, with zeros outside the maps, and sums each head's points.

        All three are [B, Q, heads, P]. Plain gathers of up to four dimensions suit every runtime.
        """
        heads, (batch, length, channels) = self.num_heads, shape_of(memory.tokens)
        cells = np.prod(memory.sizes, axis=1)
        height, width, start = (
            np.repeat(values, self.points).astype(np.float32)
            for values in (*np.transpose(memory.sizes), np.cumsum(cells) - cells)
        )
        rows = tf.reshape(memory.tokens, [-1, channels // heads])  # One for each cell and head.
        first_rows = tf.range(batch)[:, None, None, None] * (length * heads)
        first_rows += tf.range(heads)[:, None]
        x, y, total = x * width - 0.5, y * height - 0.5, 0.0
        left, top = tf.floor(x), tf.floor(y)
        for (column, across), (row, down) in itertools.product(
            ((left, 1 - (x - left)), (left + 1, x - left)),
            ((top, 1 - (y - top)), (top + 1, y - top)),
        ):
            is_inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            cell = tf.cast(tf.where(is_inside, start + row * width + column, 0.0), tf.int32)
            share = tf.where(is_inside, weights * across * down, 0.0)
            indices = tf.reshape(first_rows + cell * heads, [-1, sum(self.points)])
            share = tf.reshape(share, [-1, sum(self.points), 1])
            total += tf.reduce_sum(tf.gather(rows, indices) * share, axis=1)
        return total
