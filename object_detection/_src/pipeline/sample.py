"""One image and its objects, as tensors that augmentation moves together."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops.structures import Size


class Sample(NamedTuple):
    # [H, W, 3] from 0 to 255. It stays uint8 until an operation needs fractions.
    image: tf.Tensor
    boxes: tf.Tensor  # float32 [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
    classes: tf.Tensor  # int32 [N], from 1.
    weights: tf.Tensor  # float32 [N].
    masks: tf.Tensor | None = None  # uint8 [N, H, W, 1].

    @property
    def size(self) -> tf.Tensor:
        """int32 [2]: height and width."""
        return tf.shape(self.image)[:2]

    def select(self, rows: tf.Tensor) -> "Sample":
        """Keeps the objects at some indices."""
        return Sample(
            self.image, *(None if part is None else tf.gather(part, rows) for part in self[1:])
        )

    def keep(self, wanted: tf.Tensor) -> "Sample":
        return self.select(tf.where(wanted)[:, 0])

    def moved(self, move: Callable[[tf.Tensor], tf.Tensor], boxes: tf.Tensor) -> "Sample":
        """Applies a function of [..., H, W, C] to the image and the masks, with new boxes."""
        masks = None if self.masks is None else move(self.masks)
        return self._replace(image=move(self.image), boxes=boxes, masks=masks)

    def as_float(self) -> "Sample":
        return self._replace(image=tf.cast(self.image, tf.float32))


class Random:
    """Stateless random numbers: each call in a trace gets a seed of its own."""

    def __init__(self, seed: int, position: Size) -> None:
        self._seed, self._position, self._calls = seed, tf.cast(position, tf.int64), 0

    def seed(self) -> tf.Tensor:
        self._calls += 1
        return tf.stack([tf.constant(self._seed + (self._calls << 32), tf.int64), self._position])

    def uniform(self, low: float = 0.0, high: float = 1.0, shape: tf.Tensor = ()) -> tf.Tensor:
        unit = tf.raw_ops.StatelessRandomUniform(shape=tf.cast(shape, tf.int32), seed=self.seed())
        return low + unit * (high - low)

    def integers(self, low: Size, high: Size, shape: tf.Tensor = ()) -> tf.Tensor:
        """From `low` to `high`, both included. The bounds broadcast against the shape."""
        span = tf.cast(high - low + 1, tf.float32)
        return tf.minimum(low + tf.cast(self.uniform(shape=shape) * span, tf.int32), high)

    def chance(self, probability: float | tf.Tensor) -> tf.Tensor:
        return self.uniform() < probability


Augmentation = Callable[[Sample, Random], Sample]
