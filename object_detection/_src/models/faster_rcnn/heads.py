"""The second stage's layers, which predict a class, a refined box and a mask for each region."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.models.parts.necks import resize_nearest
from object_detection._src.ops import regions
from slim.conv import Conv, Kind
from slim.layers import Layer, block, chain, dropout
from slim.mode import Mode
from slim.style import Style

SCOPE = "SecondStageBoxPredictor"


@dataclass(frozen=True)
class Pooling:
    """The settings of RoI pooling, which is a bilinear crop followed by a max pool."""

    crop_size: int  # The side of the square crop.
    window: int  # The max pool's kernel size.
    stride: int  # The max pool's stride.
    fade: bool  # Whether samples past the map's edge fade to zero over one cell, not at once.

    @property
    def side(self) -> int:
        """The height and width of a region's features after pooling."""
        return (self.crop_size - self.window) // self.stride + 1


class RegionFeatures(tf.Module):
    """Applies RoI pooling to each region, and runs the second stage's layers on the result."""

    def __init__(self, pooling: Pooling, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.pooling = pooling
        self.layers = list(layers)

    def __call__(
        self, maps: Sequence[tf.Tensor], boxes: tf.Tensor, frame: tf.Tensor, mode: Mode
    ) -> tf.Tensor:
        """Returns the RoI features [B * R, h, w, channels] of R regions in each of B images.

        The regions `boxes` [B, R, 4] are in pixels, and are cropped from the feature maps `maps`.
        `frame` is the padded images' height, width, height, width.
        """
        pooling = self.pooling
        size = (pooling.crop_size, pooling.crop_size)
        if len(maps) == 1 and not mode.training:
            x = regions.crop_within(maps[0], boxes / frame, size)
        else:
            levels = regions.pyramid_levels(boxes, len(maps))
            x = regions.crop_and_resize(maps, boxes / frame, size, levels=levels, fade=pooling.fade)
        if pooling.window > 1 or pooling.stride > 1:
            x = tf.nn.max_pool2d(x, pooling.window, pooling.stride, "VALID")
        return chain(self.layers, tf.cast(x, mode.dtype), mode)


def flatten(x: tf.Tensor, mode: Mode) -> tf.Tensor:
    """Reshapes [N, h, w, C] to [N, 1, 1, h * w * C], as the input of a fully connected layer."""
    return tf.reshape(x, [-1, 1, 1, x.shape[1:].num_elements()])


class RegionHead(tf.Module, abc.ABC):
    """Predicts each region's class and refined box."""

    @abc.abstractmethod
    def __call__(
        self, maps: Sequence[tf.Tensor], boxes: tf.Tensor, frame: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Runs the second stage on R regions of each image.

        Args:
            maps: The neck's feature maps, finest first.
            boxes: [B, R, 4]: the regions as ymin, xmin, ymax, xmax, in pixels.
            frame: [4]: the padded images' height, width, height, width.
            mode: The settings of the forward pass.

        Returns:
            The features that the predictions were made from, box encodings [B * R, 1 or C, 4], and
            class logits [B * R, 1 + C].
        """


class CropHead(RegionHead):
    """Faster R-CNN's box head, which predicts from the spatial mean of each region's features."""

    def __init__(
        self,
        features: RegionFeatures,
        inputs: int,
        num_classes: int,
        num_boxes: int,
        style: Style,
        keep: float | None,
    ) -> None:
        """Creates the fully connected box and class output layers.

        Args:
            features: Computes each region's features.
            inputs: The channel count of those features.
            num_classes: The number of classes, without the background.
            num_boxes: The number of boxes per region: 1, or one for each class.
            style: The hyperparameters of the output layers.
            keep: Dropout's keep probability, or None for no dropout.
        """
        super().__init__()
        self.features = features
        self.num_boxes = num_boxes
        self.keep_probability = keep

        def output_layer(name: str, outputs: int) -> Conv:
            return Conv(f"{SCOPE}/{name}", (inputs, outputs), 1, style, kind=Kind.DENSE, bias=0.0)

        self.boxes = output_layer("BoxEncodingPredictor", 4 * num_boxes)
        self.classes = output_layer("ClassPredictor", 1 + num_classes)

    def __call__(
        self, maps: Sequence[tf.Tensor], boxes: tf.Tensor, frame: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        features = self.features(maps, boxes, frame, mode)
        means = tf.reduce_mean(features, axis=[1, 2], keepdims=True)

        def predict(layer: Conv) -> tf.Tensor:
            x = dropout(means, self.keep_probability or 1.0, mode, layer.scope)
            return layer(x, mode)[:, 0, 0]

        box_encodings = predict(self.boxes)
        logits = predict(self.classes)
        box_encodings = tf.cast(box_encodings, tf.float32)
        logits = tf.cast(logits, tf.float32)
        return features, tf.reshape(box_encodings, [-1, self.num_boxes, 4]), logits


class MaskHead(tf.Module):
    """Mask R-CNN's mask head, which predicts mask logits from each region's features."""

    def __init__(
        self,
        channels: Sequence[int],
        size: tuple[int, int],
        style: Style,
        *,
        enlarge_late: bool,
    ) -> None:
        """Creates the 3x3 convolutions.

        Args:
            channels: The channel counts of the input, of each hidden layer, and of the output. The
                output has one channel for each mask that is predicted for a region.
            size: The masks' height and width.
            style: The hyperparameters of the convolutions.
            enlarge_late: Whether the features are upsampled to `size` just before the last hidden
                layer, instead of before the first.
        """
        super().__init__()
        self.size = size
        self.enlarge_late = enlarge_late
        names = [f"{SCOPE}/Conv"]
        names += [f"{SCOPE}/Conv_{index}" for index in range(1, len(channels))]
        self.hidden = [
            block(names[index], (channels[index], channels[index + 1]), 3, style)
            for index in range(len(channels) - 2)
        ]
        output_name = names[len(self.hidden)]
        self.output = Conv(output_name, (channels[-2], channels[-1]), 3, style, bias=0.0)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns mask logits [N, masks per region, *size] for RoI features [N, h, w, C]."""
        if self.enlarge_late:
            x = chain(self.hidden[:-1], x, mode)
            x = self.hidden[-1](resize_nearest(x, self.size), mode)
        else:
            x = tf.raw_ops.ResizeBilinear(images=x, size=self.size, align_corners=True)
            x = chain(self.hidden, x, mode)
        logits = tf.cast(self.output(x, mode), tf.float32)
        return tf.transpose(logits, [0, 3, 1, 2])
