"""R-FCN's second stage (Dai et al. 2016), whose layers run once per image and not per region."""

from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.models.faster_rcnn.heads import SCOPE, RegionHead
from object_detection._src.ops.structures import IntOrTensor, shape_of
from slim.conv import Conv
from slim.layers import Layer, block, chain
from slim.mode import Mode
from slim.style import Style


class PositionSensitiveHead(RegionHead):
    """Predicts each region's class and box by position-sensitive RoI pooling.

    A region is divided into a grid of bins. Each bin is average-pooled from that bin's own score
    maps, and the bins' results are averaged.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        channels: tuple[int, int],
        num_classes: int,
        bins: tuple[int, int],
        crop_size: tuple[int, int],
        style: Style,
    ) -> None:
        """Creates the convolutions that compute the score maps.

        Args:
            layers: The backbone's last stage, which runs on the whole feature map.
            channels: A pair: the output channel count of `layers`, and the output channel count of
                the 1x1 convolution that follows them.
            num_classes: The number of classes, without the background.
            bins: The number of rows and columns of bins in a region.
            crop_size: The number of rows and columns of sampling points in a region.
            style: The hyperparameters of the convolutions.
        """
        super().__init__()
        self.layers = list(layers)
        self.num_classes = num_classes
        self._bins = bins
        self._crop_size = crop_size
        self.reduce = block(f"{SCOPE}/reduce_depth", channels, 1, style)
        num_bins = bins[0] * bins[1]
        box_channels = (channels[1], num_bins * 4 * num_classes)
        self.boxes = Conv(f"{SCOPE}/refined_locations", box_channels, 1, style, bias=0.0)
        class_channels = (channels[1], num_bins * (1 + num_classes))
        self.classes = Conv(f"{SCOPE}/class_predictions", class_channels, 1, style, bias=0.0)

    def __call__(
        self, maps: Sequence[tf.Tensor], boxes: tf.Tensor, frame: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        features = chain(self.layers, maps[0], mode)
        reduced = self.reduce(features, mode)
        _, height, width, _ = shape_of(reduced)
        row_weights = self._pooling_weights(boxes / frame, 0, height)
        column_weights = self._pooling_weights(boxes / frame, 1, width)
        box_maps = tf.cast(self.boxes(reduced, mode), tf.float32)
        box_encodings = self._pool(box_maps, row_weights, column_weights)
        class_maps = tf.cast(self.classes(reduced, mode), tf.float32)
        logits = self._pool(class_maps, row_weights, column_weights)
        return features, tf.reshape(box_encodings, [-1, self.num_classes, 4]), logits

    def _pooling_weights(self, boxes: tf.Tensor, axis: int, length: IntOrTensor) -> tf.Tensor:
        """Returns the weights that average-pool a feature map into each RoI's bins, on one axis.

        A bin's value is the mean of several bilinear samples. That is a weighted sum of the map's
        cells, so pooling becomes a matmul with these weights.

        Args:
            boxes: [B, R, 4]: ymin, xmin, ymax, xmax, as fractions of the padded image.
            axis: 0 for y, or 1 for x.
            length: The map's number of cells along the axis.

        Returns:
            [B, R, length, bins]: each cell's weight in each bin, divided by the number of bins.
        """
        bins = self._bins[axis]
        points = self._crop_size[axis] // bins
        within_bin = tf.linspace(0.0, 1.0, points) if points > 1 else tf.constant([0.5])
        within_box = tf.reshape(tf.range(float(bins))[:, tf.newaxis] + within_bin, [-1]) / bins
        low = boxes[..., axis : axis + 1]
        high = boxes[..., axis + 2 : axis + 3]
        cells = tf.cast(tf.range(length), tf.float32)
        positions = (low + (high - low) * within_box) * cells[-1]
        weights = tf.nn.relu(1 - tf.abs(positions[:, :, tf.newaxis] - cells[:, tf.newaxis]))
        by_bin = tf.reshape(weights, [*shape_of(boxes)[:2], length, bins, points])
        return tf.reduce_mean(by_bin, axis=-1) / bins

    def _pool(
        self, score_maps: tf.Tensor, row_weights: tf.Tensor, column_weights: tf.Tensor
    ) -> tf.Tensor:
        """Pools position-sensitive score maps into V values for each region, as [B * R, V].

        Args:
            score_maps: [B, H, W, bins * V], with the bins in row-major order.
            row_weights: [B, R, H, rows of bins], from `_pooling_weights`.
            column_weights: [B, R, W, columns of bins], from `_pooling_weights`.
        """
        batch, height, width, channels = shape_of(score_maps)
        rows, columns = self._bins
        num_values = channels // (rows * columns)
        column_weights = tf.reshape(column_weights, [-1, 1, width * columns])
        pooled = []
        for row, row_maps in enumerate(tf.split(score_maps, rows, axis=3)):
            strips = row_weights[..., row] @ tf.reshape(row_maps, [batch, height, -1])
            pooled.append(column_weights @ tf.reshape(strips, [-1, width * columns, num_values]))
        return tf.add_n(pooled)[:, 0]
