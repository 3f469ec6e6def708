"""Brings an image to a model's input size, with the same numbers as upstream."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import tensorflow as tf

from object_detection._src.ops.structures import Size, shape_of

Method = Literal["BILINEAR", "NEAREST_NEIGHBOR", "BICUBIC", "AREA"]

# With their defaults these are TensorFlow 1's kernels, which upstream's weights were trained on.
# `tf.image.resize` samples half a pixel further on.
_KERNELS = {
    "BILINEAR": tf.raw_ops.ResizeBilinear,
    "NEAREST_NEIGHBOR": tf.raw_ops.ResizeNearestNeighbor,
    "BICUBIC": tf.raw_ops.ResizeBicubic,
    "AREA": tf.raw_ops.ResizeArea,
}
METHODS = tuple(_KERNELS)


def resize_image(image: tf.Tensor, size: tf.Tensor, method: Method = "BILINEAR") -> tf.Tensor:
    """Takes [H, W, C] of any type, and returns float32."""
    return tf.cast(_KERNELS[method](images=image[tf.newaxis], size=size)[0], tf.float32)


def resize_masks(masks: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Takes and returns [N, H, W, 1]."""
    return tf.raw_ops.ResizeNearestNeighbor(images=masks, size=size)


class Resized(NamedTuple):
    image: tf.Tensor  # float32 [H, W, C], padded at the bottom and right.
    true_size: tf.Tensor  # int32 [2]: height and width without the padding.
    masks: tf.Tensor | None  # [N, H, W, 1].


@dataclass(frozen=True, kw_only=True)
class Resizer(abc.ABC):
    method: Method = "BILINEAR"
    grayscale: bool = False
    pad_color: Sequence[float] = (0.0, 0.0, 0.0)

    @property
    def channels(self) -> int:
        return 1 if self.grayscale else 3

    @property
    def output_size(self) -> tuple[int, int] | None:
        """The padded height and width, if they are the same for every image."""
        return None

    @property
    def largest_size(self) -> tuple[int, int] | None:
        """A bound on the height and width, if the result is the same at any scale of the image."""
        return self.output_size

    @abc.abstractmethod
    def sizes(self, height: Size, width: Size) -> tuple[Sequence[Size], Sequence[Size] | None]:
        """Returns the size to scale to, and the size to pad that to, if any."""

    def __call__(self, image: tf.Tensor, masks: tf.Tensor | None = None) -> Resized:
        """Takes an image [H, W, 3] of any type."""
        image = tf.convert_to_tensor(image)
        size, padded = self.sizes(*shape_of(image)[:2])
        image = resize_image(image, size, self.method)
        masks = None if masks is None else resize_masks(masks, size)
        if padded is not None:
            margins = [[0, padded[0] - size[0]], [0, padded[1] - size[1]], [0, 0]]
            if any(self.pad_color):
                image = tf.pad(image - self.pad_color, margins) + self.pad_color
            else:
                image = tf.pad(image, margins)
            masks = None if masks is None else tf.pad(masks, [[0, 0], *margins])
        if self.grayscale:
            image = tf.image.rgb_to_grayscale(image)
        image.set_shape([*(self.output_size or (None, None)), self.channels])
        return Resized(image, tf.stack(size), masks)


@dataclass(frozen=True)
class FixedShape(Resizer):
    height: int
    width: int

    @property
    def output_size(self) -> tuple[int, int]:
        return self.height, self.width

    def sizes(self, height: Size, width: Size) -> tuple[Sequence[Size], None]:
        return self.output_size, None


@dataclass(frozen=True)
class KeepAspectRatio(Resizer):
    min_dimension: int
    max_dimension: int
    pad_to_square: bool

    @property
    def output_size(self) -> tuple[int, int] | None:
        return (self.max_dimension, self.max_dimension) if self.pad_to_square else None

    @property
    def largest_size(self) -> tuple[int, int]:
        return self.max_dimension, self.max_dimension

    def sizes(self, height: Size, width: Size) -> tuple[Sequence[Size], Sequence[Size] | None]:
        size = tf.cast([height, width], tf.float32)
        scale = tf.minimum(
            self.min_dimension / tf.reduce_min(size), self.max_dimension / tf.reduce_max(size)
        )
        return _scaled(size, scale), self.output_size


@dataclass(frozen=True)
class Conditional(Resizer):
    """Shrinks the long side to a threshold, or else grows the short side to it."""

    threshold: int
    shrink: bool

    def sizes(self, height: Size, width: Size) -> tuple[Sequence[Size], None]:
        size = tf.cast([height, width], tf.float32)
        if self.shrink:
            return _scaled(size, tf.minimum(self.threshold / tf.reduce_max(size), 1.0)), None
        return _scaled(size, tf.maximum(self.threshold / tf.reduce_min(size), 1.0)), None


@dataclass(frozen=True)
class PadToMultiple(Resizer):
    multiple: int

    def sizes(self, height: Size, width: Size) -> tuple[Sequence[Size], Sequence[Size]]:
        return (height, width), [side + -side % self.multiple for side in (height, width)]


def _scaled(size: tf.Tensor, scale: tf.Tensor) -> Sequence[Size]:
    return tf.unstack(tf.maximum(tf.cast(tf.round(size * scale), tf.int32), 1))
