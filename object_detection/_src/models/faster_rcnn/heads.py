"""The second stage's layers: from feature maps and boxes to classes, better boxes and masks."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.models.necks import resize_nearest
from object_detection._src.ops import regions
from slim.conv import Conv, Kind
from slim.layers import Layer, block, chain, dropout
from slim.mode import Mode
from slim.style import Style

SCOPE = "SecondStageBoxPredictor"


@dataclass(frozen=True)
class Pooling:
    """RoI pooling: a bilinear crop, then a max pool."""

    crop_size: int
    window: int
    stride: int
    fade: bool  # Samples fade to zero past the map's edge, instead of dropping to it.

    @property
    def side(self) -> int:
        return (self.crop_size - self.window) // self.stride + 1


class RegionFeatures(tf.Module):
    """Pools each region's features, and runs the second stage's layers on them."""

    def __init__(self, pooling: Pooling, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.pooling, self.layers = pooling, list(layers)

    def __call__(
        self, maps: Sequence[tf.Tensor], boxes: tf.Tensor, frame: tf.Tensor, mode: Mode
    ) -> tf.Tensor:
        """Takes boxes [B, R, 4] and the padded image's size [4], in pixels, to [B * R, h, w, C]."""
        pooling = self.pooling
        size = (pooling.crop_size,) * 2
        if len(maps) == 1 and not mode.training:
            x = regions.crop_within(maps[0], boxes / frame, size)
        else:
            levels = regions.pyramid_levels(boxes, len(maps))
            x = regions.crop_and_resize(maps, boxes / frame, size, levels=levels, fade=pooling.fade)
        if pooling.window > 1 or pooling.stride > 1:
            x = tf.nn.max_pool2d(x, pooling.window, pooling.stride, "VALID")
        return chain(self.layers, tf.cast(x, mode.dtype), mode)


def flatten(x: tf.Tensor, mode: Mode) -> tf.Tensor:
    return tf.reshape(x, [-1, 1, 1, x.shape[1:].num_elements()])


class RegionHead(tf.Module, abc.ABC):
    """Predicts each region's class and refined box."""

    @abc.abstractmethod
    def __call__(
        self, maps: Sequence[tf.Tensor], boxes: tf.Tensor, frame: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Takes boxes [B, R, 4] and the padded image's size [4], in pixels.

        Returns the features it read, box encodings [B * R, 1 or C, 4] and logits [B * R, 1 + C].
        """


class CropHead(RegionHead):
    """Faster R-CNN's: runs layers on a crop of each region, and reads their mean."""

    def __init__(
        self,
        features: RegionFeatures,
        inputs: int,
        num_classes: int,
        num_boxes: int,
        style: Style,
        keep: float | None,
    ) -> None:
        """A region gets `num_boxes` boxes: one, or one per class. `keep` is dropout's, if any."""
        super().__init__()
        self.features, self.num_boxes, self.keep_probability = features, num_boxes, keep
        self.boxes, self.classes = (
            Conv(f"{SCOPE}/{name}", (inputs, outputs), 1, style, kind=Kind.DENSE, bias=0.0)
            for name, outputs in (
                ("BoxEncodingPredictor", 4 * num_boxes),
                ("ClassPredictor", 1 + num_classes),
            )
        )

    def __call__(
        self, maps: Sequence[tf.Tensor], boxes: tf.Tensor, frame: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        features = self.features(maps, boxes, frame, mode)
        means = tf.reduce_mean(features, axis=[1, 2], keepdims=True)
        box_encodings, logits = (
            layer(dropout(means, self.keep_probability or 1.0, mode, layer.scope), mode)[:, 0, 0]
            for layer in (self.boxes, self.classes)
        )
        box_encodings, logits = tf.cast(box_encodings, tf.float32), tf.cast(logits, tf.float32)
        return features, tf.reshape(box_encodings, [-1, self.num_boxes, 4]), logits


class MaskHead(tf.Module):
    """Predicts each region's mask."""

    def __init__(
        self,
        channels: Sequence[int],
        size: tuple[int, int],
        style: Style,
        *,
        enlarge_late: bool,
    ) -> None:
        """`channels` holds the input's, each hidden layer's, then the number of masks per region.

        The features are enlarged to `size` first, or else just before the last hidden layer.
        """
        super().__init__()
        self.size, self.enlarge_late = size, enlarge_late
        names = [f"{SCOPE}/Conv" + (f"_{index}" if index else "") for index in range(len(channels))]
        self.hidden = [
            block(names[index], (channels[index], channels[index + 1]), 3, style)
            for index in range(len(channels) - 2)
        ]
        last = names[len(self.hidden)]
        self.output = Conv(last, (channels[-2], channels[-1]), 3, style, bias=0.0)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns logits [N, masks, *size]."""
        if self.enlarge_late:
            x = chain(self.hidden[:-1], x, mode)
            x = self.hidden[-1](resize_nearest(x, self.size), mode)
        else:
            x = tf.raw_ops.ResizeBilinear(images=x, size=self.size, align_corners=True)
            x = chain(self.hidden, x, mode)
        return tf.transpose(tf.cast(self.output(x, mode), tf.float32), [0, 3, 1, 2])
