"""Resizes and pads images to a model's input size, with the same pixel values as upstream."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import tensorflow as tf

from object_detection._src.ops.structures import IntOrTensor, shape_of
from object_detection._src.structures.transform import Transform

Method = Literal[
    "BILINEAR", "NEAREST_NEIGHBOR", "BICUBIC", "AREA", "ANTIALIASED_BILINEAR", "ANTIALIASED_BICUBIC"
]

# With their defaults these are TensorFlow 1's kernels, which upstream's weights were trained on.
# `tf.image.resize` samples half a pixel further on.
_KERNELS = {
    "BILINEAR": tf.raw_ops.ResizeBilinear,
    "NEAREST_NEIGHBOR": tf.raw_ops.ResizeNearestNeighbor,
    "BICUBIC": tf.raw_ops.ResizeBicubic,
    "AREA": tf.raw_ops.ResizeArea,
}
METHODS = tuple(_KERNELS)
# These methods resize as Pillow does. The values are their names in `tf.image.resize`.
_ANTIALIASED_METHODS = {"ANTIALIASED_BILINEAR": "bilinear", "ANTIALIASED_BICUBIC": "bicubic"}


def resize_image(image: tf.Tensor, size: tf.Tensor, method: Method = "BILINEAR") -> tf.Tensor:
    """Resizes an image [H, W, C] of any dtype to `size` (height, width), and returns float32."""
    if method in _ANTIALIASED_METHODS:
        resized = tf.image.resize(image, size, _ANTIALIASED_METHODS[method], antialias=True)
        if method == "ANTIALIASED_BICUBIC":
            return tf.clip_by_value(resized, 0.0, 255.0)
        return resized
    return tf.cast(_KERNELS[method](images=image[tf.newaxis], size=size)[0], tf.float32)


def resizing(size: tf.Tensor, method: Method = "BILINEAR") -> Transform:
    """Returns a `Transform` that resizes an image and its masks to `size` (height, width).

    The image becomes float32. Masks are resized by nearest neighbour.
    """
    return Transform(
        pixels=lambda pixels: tf.raw_ops.ResizeNearestNeighbor(images=pixels, size=size),
        image=lambda image: resize_image(image, size, method),
    )


class Resized(NamedTuple):
    """A resizer's result: the resized image, its unpadded size, and the transform for its masks."""

    image: tf.Tensor  # float32 [H, W, C], padded at the bottom and right.
    true_size: tf.Tensor  # int32 [2]: height and width without the padding.
    # Resizes and pads the objects' masks. Coordinates stay fractions of the unpadded image.
    transform: Transform


@dataclass(frozen=True, kw_only=True)
class Resizer(abc.ABC):
    """The base class of resizers, which scale an image and may pad it.

    A subclass implements `sizes`, which decides the scaled size and the padded size.
    """

    method: Method = "BILINEAR"
    grayscale: bool = False
    pad_color: Sequence[float] = (0.0, 0.0, 0.0)

    @property
    def channels(self) -> int:
        return 1 if self.grayscale else 3

    @property
    def output_size(self) -> tuple[int, int] | None:
        """The height and width after padding, or None if they vary from image to image."""
        return None

    @property
    def largest_size(self) -> tuple[int, int] | None:
        """An upper bound on the output's height and width, or None if there is no such bound.

        There is no bound if the output size grows with the input's resolution.
        """
        return self.output_size

    @abc.abstractmethod
    def sizes(
        self, height: IntOrTensor, width: IntOrTensor
    ) -> tuple[Sequence[IntOrTensor], Sequence[IntOrTensor] | None]:
        """Returns (scaled size, padded size) for an input image of the given height and width.

        Each size is a (height, width). The padded size is None if the image is not padded.
        """

    def __call__(self, image: tf.Tensor, multiple: int = 1) -> Resized:
        """Scales and pads an image [H, W, 3] of any dtype.

        If the resizer has no fixed `output_size`, each side is also padded to a multiple of
        `multiple` pixels.
        """
        image = tf.convert_to_tensor(image)
        size, padded = self.sizes(*shape_of(image)[:2])
        if multiple > 1 and not self.output_size:
            padded = [side + -side % multiple for side in padded or size]
        scaling = resizing(size, self.method)
        static_size = self.output_size or (None, None)

        def pad(pixels: tf.Tensor) -> tf.Tensor:
            if padded is None:
                return pixels
            margins = [[0, padded[0] - size[0]], [0, padded[1] - size[1]], [0, 0]]
            return tf.pad(pixels, [[0, 0]] * (pixels.shape.rank - 3) + margins)

        def resize_masks(pixels: tf.Tensor) -> tf.Tensor:
            assert scaling.pixels is not None
            return tf.ensure_shape(pad(scaling.pixels(pixels)), [None, *static_size, None])

        image = scaling.apply_to_image(image)
        if padded is not None and any(self.pad_color):
            image = pad(image - self.pad_color) + self.pad_color
        else:
            image = pad(image)
        if self.grayscale:
            image = tf.image.rgb_to_grayscale(image)
        image.set_shape([*static_size, self.channels])
        return Resized(image, tf.stack(size), Transform(pixels=resize_masks))


@dataclass(frozen=True)
class FixedShape(Resizer):
    """Stretches every image to one size."""

    height: int
    width: int

    @property
    def output_size(self) -> tuple[int, int]:
        return self.height, self.width

    def sizes(self, height: IntOrTensor, width: IntOrTensor) -> tuple[Sequence[IntOrTensor], None]:
        return self.output_size, None


@dataclass(frozen=True)
class KeepAspectRatio(Resizer):
    """Scales an image's short side to `min_dimension`, and keeps the aspect ratio.

    The scale is reduced if the long side would exceed `max_dimension`. With `pad_to_square`, both
    sides are then padded to `max_dimension`.
    """

    min_dimension: int
    max_dimension: int
    pad_to_square: bool

    @property
    def output_size(self) -> tuple[int, int] | None:
        if self.pad_to_square:
            return self.max_dimension, self.max_dimension
        return None

    @property
    def largest_size(self) -> tuple[int, int]:
        return self.max_dimension, self.max_dimension

    def sizes(
        self, height: IntOrTensor, width: IntOrTensor
    ) -> tuple[Sequence[IntOrTensor], Sequence[IntOrTensor] | None]:
        size = tf.cast([height, width], tf.float32)
        # Both ratios come from one division, because OpenVINO inverts a scalar division here.
        sides = tf.stack([tf.reduce_min(size), tf.reduce_max(size)])
        scale = tf.reduce_min([self.min_dimension, self.max_dimension] / sides)
        return _scaled(size, scale), self.output_size


@dataclass(frozen=True)
class Conditional(Resizer):
    """Resizes an image only if its size is beyond `threshold`, and keeps the aspect ratio.

    If `shrink` is true, an image whose long side exceeds `threshold` pixels is scaled down until
    that side equals `threshold`. If `shrink` is false, an image whose short side is below
    `threshold` is scaled up until that side equals `threshold`.
    """

    threshold: int
    shrink: bool

    def sizes(self, height: IntOrTensor, width: IntOrTensor) -> tuple[Sequence[IntOrTensor], None]:
        size = tf.cast([height, width], tf.float32)
        if self.shrink:
            return _scaled(size, tf.minimum(self.threshold / tf.reduce_max(size), 1.0)), None
        return _scaled(size, tf.maximum(self.threshold / tf.reduce_min(size), 1.0)), None


@dataclass(frozen=True)
class PadToMultiple(Resizer):
    """Pads each side of an image to a multiple of `multiple` pixels, without scaling it."""

    multiple: int

    def sizes(
        self, height: IntOrTensor, width: IntOrTensor
    ) -> tuple[Sequence[IntOrTensor], Sequence[IntOrTensor]]:
        return (height, width), [side + -side % self.multiple for side in (height, width)]


def _scaled(size: tf.Tensor, scale: tf.Tensor) -> Sequence[IntOrTensor]:
    """Returns a height and width multiplied by `scale`, rounded to at least 1 pixel."""
    return tf.unstack(tf.maximum(tf.cast(tf.round(size * scale), tf.int32), 1))
