"""Runs the frozen layers of a model, whose outputs are then cached."""

from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.network import SplitNetwork
from object_detection._src.ops.graphs import traced
from slim.mode import Mode


class FrozenStages:
    """A traced function that runs the model's frozen layers on a batch of resized RGB images."""

    spec: tf.TensorSpec  # The shape and type of the features.

    def __init__(self, model: Model, acceleration: Acceleration, images: tf.TensorSpec) -> None:
        detector = model.detector
        assert isinstance(detector, SplitNetwork)
        mode = Mode(training=False, dtype=acceleration.dtype, for_cpu=acceleration.for_cpu)

        def compute(pixels: tf.Tensor) -> tf.Tensor:
            normalized = detector.normalize(tf.cast(pixels, tf.float32))
            features = detector.frozen_features(normalized, mode)
            self.spec = tf.TensorSpec(features.shape, features.dtype)
            return features

        self._compute = traced(compute, images)

    def __call__(self, images: tf.Tensor) -> NDArray[Any]:
        return self._compute(images).numpy()
