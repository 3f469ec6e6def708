"""One image and its objects, as tensors that augmentation moves together."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.datasets.transform import Transform
from object_detection._src.ops.graphs import is_compiling
from object_detection._src.ops.instances import TensorInstances
from object_detection._src.ops.structures import IntOrTensor


class Sample(NamedTuple):
    """What an augmentation takes and returns."""

    # [H, W, 3] from 0 to 255. It stays uint8 until an operation needs fractions.
    image: tf.Tensor
    instances: TensorInstances

    @property
    def size(self) -> tf.Tensor:
        """int32 [2]: height and width."""
        return tf.shape(self.image)[:2]

    def select(self, wanted: tf.Tensor) -> "Sample":
        """Keeps the objects for which a bool [N] is true."""
        return self._replace(instances=self.instances.select(wanted))

    def with_fields(self, **fields: tf.Tensor) -> "Sample":
        """Replaces some fields of the objects."""
        return self._replace(instances=self.instances._replace(**fields))

    def transformed(self, transform: Transform) -> "Sample":
        """Moves the image and its objects together."""
        return Sample(transform.apply_to_image(self.image), self.instances.transformed(transform))

    def as_float(self) -> "Sample":
        return self._replace(image=tf.cast(self.image, tf.float32))


class Random:
    """Stateless random numbers: each call in a trace gets a seed of its own."""

    def __init__(self, seed: int, position: IntOrTensor) -> None:
        self._seed, self._position, self._calls = seed, tf.cast(position, tf.int64), 0

    def seed(self) -> tf.Tensor:
        self._calls += 1
        return tf.stack([tf.constant(self._seed + (self._calls << 32), tf.int64), self._position])

    def uniform(self, low: float = 0.0, high: float = 1.0, shape: tf.Tensor = ()) -> tf.Tensor:
        # The raw op is one node where the other is several, but XLA lacks it.
        draw = tf.random.stateless_uniform if is_compiling() else tf.raw_ops.StatelessRandomUniform
        unit = draw(shape=tf.cast(shape, tf.int32), seed=self.seed())
        return low + unit * (high - low)

    def integers(self, low: IntOrTensor, high: IntOrTensor, shape: tf.Tensor = ()) -> tf.Tensor:
        """From `low` to `high`, both included. The bounds broadcast against the shape."""
        span = tf.cast(high - low + 1, tf.float32)
        return tf.minimum(low + tf.cast(self.uniform(shape=shape) * span, tf.int32), high)

    def chance(self, probability: float | tf.Tensor) -> tf.Tensor:
        return self.uniform() < probability


Augmentation = Callable[[Sample, Random], Sample]
