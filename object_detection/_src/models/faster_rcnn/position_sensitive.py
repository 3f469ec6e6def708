"""R-FCN's second stage (Dai et al. 2016), which has no layer that runs on each region."""

from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.models.faster_rcnn.heads import SCOPE, RegionHead
from object_detection._src.ops.structures import IntOrTensor, shape_of
from slim.conv import Conv
from slim.layers import Layer, block, chain
from slim.mode import Mode
from slim.style import Style


class PositionSensitiveHead(RegionHead):
    """Cuts each region into bins, and averages each bin over score maps of its own."""

    def __init__(
        self,
        layers: Sequence[Layer],
        channels: tuple[int, int],
        num_classes: int,
        bins: tuple[int, int],
        crop_size: tuple[int, int],
        style: Style,
    ) -> None:
        """`channels` are the layers' output's and the reduced map's. Sizes are height, width."""
        super().__init__()
        self.layers, self.num_classes = list(layers), num_classes
        self._bins, self._crop_size = bins, crop_size
        self.reduce = block(f"{SCOPE}/reduce_depth", channels, 1, style)
        self.boxes, self.classes = (
            Conv(f"{SCOPE}/{name}", (channels[1], bins[0] * bins[1] * count), 1, style, bias=0.0)
            for name, count in (
                ("refined_locations", 4 * num_classes),
                ("class_predictions", 1 + num_classes),
            )
        )

    def __call__(
        self, maps: Sequence[tf.Tensor], boxes: tf.Tensor, frame: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        features = chain(self.layers, maps[0], mode)
        reduced = self.reduce(features, mode)
        down, across = (
            self._shares(boxes / frame, axis, length)
            for axis, length in enumerate(shape_of(reduced)[1:3])
        )
        box_encodings, logits = (
            self._pool(tf.cast(layer(reduced, mode), tf.float32), down, across)
            for layer in (self.boxes, self.classes)
        )
        return features, tf.reshape(box_encodings, [-1, self.num_classes, 4]), logits

    def _shares(self, boxes: tf.Tensor, axis: int, length: IntOrTensor) -> tf.Tensor:
        """Returns [B, R, length, bins]: each cell's share in a bin's mean of bilinear samples."""
        bins, points = self._bins[axis], self._crop_size[axis] // self._bins[axis]
        within = tf.linspace(0.0, 1.0, points) if points > 1 else tf.constant([0.5])
        steps = tf.reshape(tf.range(float(bins))[:, tf.newaxis] + within, [-1]) / bins
        low, high = boxes[..., axis : axis + 1], boxes[..., axis + 2 : axis + 3]
        cells = tf.cast(tf.range(length), tf.float32)
        places = (low + (high - low) * steps) * cells[-1]
        shares = tf.nn.relu(1 - tf.abs(places[:, :, tf.newaxis] - cells[:, tf.newaxis]))
        by_bin = tf.reshape(shares, [*shape_of(boxes)[:2], length, bins, points])
        return tf.reduce_mean(by_bin, axis=-1) / bins

    def _pool(self, scores: tf.Tensor, down: tf.Tensor, across: tf.Tensor) -> tf.Tensor:
        """Takes [B, H, W, bins * N], where the bins go row by row. Returns [B * R, N]."""
        (batch, height, width, channels), (rows, columns) = shape_of(scores), self._bins
        count, pooled = channels // (rows * columns), []
        across = tf.reshape(across, [-1, 1, width * columns])
        for row, own in enumerate(tf.split(scores, rows, axis=3)):
            strips = down[..., row] @ tf.reshape(own, [batch, height, -1])
            pooled.append(across @ tf.reshape(strips, [-1, width * columns, count]))
        return tf.add_n(pooled)[:, 0]
