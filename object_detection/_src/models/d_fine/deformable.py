"""Deformable attention (Zhu et al. 2021): each query samples a few points in and around its box."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from object_detection._src.ops.structures import shape_of
from slim.mode import Mode
from slim.style import KernelStyle, normal
from slim.transformer import Dense, reshape

ZEROS = KernelStyle(normal(0.0))  # Initializes a kernel with zeros.


class Memory(NamedTuple):
    """The encoder's feature maps, flattened into one sequence of S tokens, finest map first."""

    tokens: tf.Tensor  # [B, S, C].
    sizes: Sequence[tuple[int, int]]  # Each map's height and width.


class DeformableAttention(tf.Module):
    """Multi-scale deformable cross-attention, without value or output projections."""

    def __init__(self, scope: str, channels: int, num_heads: int, points: Sequence[int]) -> None:
        """Creates the layers that predict the sampling offsets and the attention weights.

        `points` lists how many points each attention head samples on each feature map.
        """
        super().__init__()
        self.num_heads = num_heads
        self.points = tuple(points)
        total_points = num_heads * sum(points)
        self.offsets = Dense(f"{scope}/sampling_offsets", (channels, 2 * total_points), ZEROS)
        self.weights = Dense(f"{scope}/attention_weights", (channels, total_points), ZEROS)
        # Initially, each head's points lie along a different ray from the box's centre to its edge.
        angles = np.arange(num_heads) * 2 * np.pi / num_heads
        rays = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        rays /= np.abs(rays).max(axis=1, keepdims=True)
        steps = np.concatenate([np.arange(1, n + 1) for n in points])
        initial_offsets = rays[:, None] * steps[:, None]
        assert self.offsets.bias is not None
        self.offsets.bias.assign(initial_offsets.ravel().astype(np.float32))

    def __call__(
        self, queries: tf.Tensor, center_boxes: tf.Tensor, memory: Memory, mode: Mode
    ) -> tf.Tensor:
        """Returns each query's attention-weighted sum [B, Q, C] of features sampled near its box.

        Args:
            queries: [B, Q, C].
            center_boxes: [B, Q, 4]: centre x, centre y, width, height, as fractions of the image.
            memory: The encoder's output, which is sampled.
            mode: The settings of the forward pass.
        """
        points_per_head = sum(self.points)
        logits = tf.cast(self.weights(queries, mode), tf.float32)
        weights = tf.nn.softmax(reshape(logits, 2, [self.num_heads, points_per_head]))
        offsets = tf.cast(self.offsets(queries, mode), tf.float32)
        offsets = tf.reshape(offsets, [-1, self.num_heads * points_per_head, 2])
        centers, sizes = tf.split(tf.reshape(center_boxes, [-1, 1, 4]), 2, axis=2)
        # On a map with n points, an offset of n reaches the box's edge.
        scales_by_map = 0.5 / np.array(self.points)
        scales = np.tile(np.repeat(scales_by_map, self.points), self.num_heads)
        locations = centers + offsets * scales[:, np.newaxis].astype(np.float32) * sizes
        x, y = tf.unstack(locations, axis=2)
        x = tf.reshape(x, shape_of(weights))
        y = tf.reshape(y, shape_of(weights))
        return tf.reshape(self._sample_and_sum(memory, x, y, weights), shape_of(queries))

    def _sample_and_sum(
        self, memory: Memory, x: tf.Tensor, y: tf.Tensor, weights: tf.Tensor
    ) -> tf.Tensor:
        """Samples the feature maps bilinearly, and returns each head's weighted sum of its samples.

        Values outside the maps are zero. The sampling uses only plain gathers on tensors of up to
        four dimensions, which every export runtime supports.

        Args:
            memory: The feature maps.
            x: [B, Q, heads, P]: the sampling points' x, as fractions of the image.
            y: [B, Q, heads, P]: the sampling points' y.
            weights: [B, Q, heads, P]: the attention weights.

        Returns:
            [B * Q * heads, C / heads].
        """
        heads = self.num_heads
        points_per_head = sum(self.points)
        batch, length, channels = shape_of(memory.tokens)
        map_heights, map_widths = np.transpose(memory.sizes)
        map_cells = np.prod(memory.sizes, axis=1)
        # For each of the P points: the size of its feature map, and the map's first token.
        height = np.repeat(map_heights, self.points).astype(np.float32)
        width = np.repeat(map_widths, self.points).astype(np.float32)
        start = np.repeat(np.cumsum(map_cells) - map_cells, self.points).astype(np.float32)
        # The table has a row for each image, cell and head.
        table = tf.reshape(memory.tokens, [-1, channels // heads])
        base_indices = tf.range(batch)[:, None, None, None] * (length * heads)
        base_indices += tf.range(heads)[:, None]
        x = x * width - 0.5
        y = y * height - 0.5
        left = tf.floor(x)
        top = tf.floor(y)
        # The two neighbouring columns and rows, each with its bilinear weight.
        columns = ((left, 1 - (x - left)), (left + 1, x - left))
        rows = ((top, 1 - (y - top)), (top + 1, y - top))
        total = 0.0
        for (column, column_weight), (row, row_weight) in itertools.product(columns, rows):
            is_inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            cell = tf.cast(tf.where(is_inside, start + row * width + column, 0.0), tf.int32)
            cell_weights = tf.where(is_inside, weights * column_weight * row_weight, 0.0)
            indices = tf.reshape(base_indices + cell * heads, [-1, points_per_head])
            cell_weights = tf.reshape(cell_weights, [-1, points_per_head, 1])
            total += tf.reduce_sum(tf.gather(table, indices) * cell_weights, axis=1)
        return total
