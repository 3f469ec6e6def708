"""Defines an augmentation's inputs: `Sample` (an image and its ground truth) and `Random`."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops.graphs import is_compiling
from object_detection._src.ops.instances import TensorInstances
from object_detection._src.ops.structures import IntOrTensor
from object_detection._src.structures.transform import Transform


class Sample(NamedTuple):
    """An image with its objects, as tensors. Every augmentation takes and returns a sample."""

    # [H, W, 3] from 0 to 255. It stays uint8 until an operation needs float32.
    image: tf.Tensor
    instances: TensorInstances

    @property
    def size(self) -> tf.Tensor:
        """The image's height and width, as int32 [2]."""
        return tf.shape(self.image)[:2]

    def select(self, wanted: tf.Tensor) -> "Sample":
        """Returns the sample with only the objects for which `wanted`, a bool [N], is true."""
        return self._replace(instances=self.instances.select(wanted))

    def with_fields(self, **fields: tf.Tensor) -> "Sample":
        """Returns the sample with some fields of its `instances` replaced."""
        return self._replace(instances=self.instances._replace(**fields))

    def transformed(self, transform: Transform) -> "Sample":
        """Applies a geometric transform to both the image and its objects."""
        return Sample(transform.apply_to_image(self.image), self.instances.transformed(transform))

    def as_float(self) -> "Sample":
        return self._replace(image=tf.cast(self.image, tf.float32))


class Random:
    """A source of stateless random numbers for augmenting one training example.

    Each method call gets its own seed, from a counter that advances while the graph is traced. The
    numbers depend only on the run's seed, the example's position in the training stream, and the
    order of the calls.
    """

    def __init__(self, seed: int, position: IntOrTensor) -> None:
        self._seed = seed
        self._position = tf.cast(position, tf.int64)
        self._calls = 0

    def seed(self) -> tf.Tensor:
        """Returns a new seed, int64 [2], for one stateless random op."""
        self._calls += 1
        return tf.stack([tf.constant(self._seed + (self._calls << 32), tf.int64), self._position])

    def uniform(self, low: float = 0.0, high: float = 1.0, shape: tf.Tensor = ()) -> tf.Tensor:
        """Returns float32 values that are uniformly distributed from `low` to `high`."""
        # The raw op is one graph node where `stateless_uniform` is several, but XLA lacks it.
        if is_compiling():
            draw = tf.random.stateless_uniform
        else:
            draw = tf.raw_ops.StatelessRandomUniform
        unit = draw(shape=tf.cast(shape, tf.int32), seed=self.seed())
        return low + unit * (high - low)

    def integers(self, low: IntOrTensor, high: IntOrTensor, shape: tf.Tensor = ()) -> tf.Tensor:
        """Returns uniform int32 values from `low` to `high`, both included.

        The bounds broadcast against `shape`.
        """
        span = tf.cast(high - low + 1, tf.float32)
        return tf.minimum(low + tf.cast(self.uniform(shape=shape) * span, tf.int32), high)

    def chance(self, probability: float | tf.Tensor) -> tf.Tensor:
        """Returns a bool scalar that is true with the given probability."""
        return self.uniform() < probability


Augmentation = Callable[[Sample, Random], Sample]
