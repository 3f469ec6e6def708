"""Brings an image to a model's input size, with the same numbers as upstream."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import tensorflow as tf

from object_detection._src.datasets.transform import Transform
from object_detection._src.ops.structures import IntOrTensor, shape_of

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
_AS_PILLOW = {"ANTIALIASED_BILINEAR": "bilinear", "ANTIALIASED_BICUBIC": "bicubic"}


def resize_image(image: tf.Tensor, size: tf.Tensor, method: Method = "BILINEAR") -> tf.Tensor:
    """Takes [H, W, C] of any type, and returns float32."""
    if method in _AS_PILLOW:
        resized = tf.image.resize(image, size, _AS_PILLOW[method], antialias=True)
        return tf.clip_by_value(resized, 0.0, 255.0) if method == "ANTIALIASED_BICUBIC" else resized
    return tf.cast(_KERNELS[method](images=image[tf.newaxis], size=size)[0], tf.float32)


def resizing(size: tf.Tensor, method: Method = "BILINEAR") -> Transform:
    """Stretches to a height and width. The image becomes float32."""
    return Transform(
        pixels=lambda pixels: tf.raw_ops.ResizeNearestNeighbor(images=pixels, size=size),
        image=lambda image: resize_image(image, size, method),
    )


class Resized(NamedTuple):
    """An image at a model's input size."""

    image: tf.Tensor  # float32 [H, W, C], padded at the bottom and right.
    true_size: tf.Tensor  # int32 [2]: height and width without the padding.
    # Brings the image's objects along. Their coordinates stay fractions of the true size.
    transform: Transform


@dataclass(frozen=True, kw_only=True)
class Resizer(abc.ABC):
    """Scales an image, and may pad it. A subclass chooses the sizes."""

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
    def sizes(
        self, height: IntOrTensor, width: IntOrTensor
    ) -> tuple[Sequence[IntOrTensor], Sequence[IntOrTensor] | None]:
        """Returns the size to scale to, and the size to pad that to, if any."""

    def __call__(self, image: tf.Tensor, multiple: int = 1) -> Resized:
        """Takes an image [H, W, 3] of any type. A size that varies is padded to a `multiple`."""
        image = tf.convert_to_tensor(image)
        size, padded = self.sizes(*shape_of(image)[:2])
        if multiple > 1 and not self.output_size:
            padded = [side + -side % multiple for side in padded or size]
        scaling, static_size = resizing(size, self.method), self.output_size or (None, None)

        def pad(pixels: tf.Tensor) -> tf.Tensor:
            if padded is None:
                return pixels
            margins = [[0, padded[0] - size[0]], [0, padded[1] - size[1]], [0, 0]]
            return tf.pad(pixels, [[0, 0]] * (pixels.shape.rank - 3) + margins)

        def move(pixels: tf.Tensor) -> tf.Tensor:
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
        return Resized(image, tf.stack(size), Transform(pixels=move))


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
    """Scales the short side to `min_dimension`, or less if the long one would exceed the other."""

    min_dimension: int
    max_dimension: int
    pad_to_square: bool

    @property
    def output_size(self) -> tuple[int, int] | None:
        return (self.max_dimension, self.max_dimension) if self.pad_to_square else None

    @property
    def largest_size(self) -> tuple[int, int]:
        return self.max_dimension, self.max_dimension

    def sizes(
        self, height: IntOrTensor, width: IntOrTensor
    ) -> tuple[Sequence[IntOrTensor], Sequence[IntOrTensor] | None]:
        size = tf.cast([height, width], tf.float32)
        # As one division of two pairs, because OpenVINO turns a scalar's upside down here.
        sides = tf.stack([tf.reduce_min(size), tf.reduce_max(size)])
        scale = tf.reduce_min([self.min_dimension, self.max_dimension] / sides)
        return _scaled(size, scale), self.output_size


@dataclass(frozen=True)
class Conditional(Resizer):
    """Shrinks the long side to a threshold, or else grows the short side to it."""

    threshold: int
    shrink: bool

    def sizes(self, height: IntOrTensor, width: IntOrTensor) -> tuple[Sequence[IntOrTensor], None]:
        size = tf.cast([height, width], tf.float32)
        if self.shrink:
            return _scaled(size, tf.minimum(self.threshold / tf.reduce_max(size), 1.0)), None
        return _scaled(size, tf.maximum(self.threshold / tf.reduce_min(size), 1.0)), None


@dataclass(frozen=True)
class PadToMultiple(Resizer):
    """Keeps the scale, and pads each side to a multiple of some pixels."""

    multiple: int

    def sizes(
        self, height: IntOrTensor, width: IntOrTensor
    ) -> tuple[Sequence[IntOrTensor], Sequence[IntOrTensor]]:
        return (height, width), [side + -side % self.multiple for side in (height, width)]


def _scaled(size: tf.Tensor, scale: tf.Tensor) -> Sequence[IntOrTensor]:
    return tf.unstack(tf.maximum(tf.cast(tf.round(size * scale), tf.int32), 1))
