"""Caches the frozen layers' outputs for an evaluation set."""

import time

import tensorflow as tf

from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.engine.stored_features.frozen_stages import FrozenStages
from object_detection._src.engine.stored_features.store import FeatureStore
from object_detection._src.models.builders.detector_builder import Model


class EvaluationFeatures:
    """A cache of the frozen layers' outputs for one evaluation set.

    The first evaluation fills the cache.

    Every evaluation must pass the same batches in the same order.
    """

    def __init__(self, model: Model, acceleration: Acceleration) -> None:
        size = model.resizer.output_size
        assert size is not None
        self.image_spec = tf.TensorSpec([None, *size, model.resizer.channels])
        self._frozen_stages = FrozenStages(model, acceleration, self.image_spec)
        self.spec = self._frozen_stages.spec
        self._store = FeatureStore()
        self._position = 0
        self.storing_seconds = 0.0  # The total time spent filling the cache.

    def rewind(self) -> None:
        """Starts a new pass over the evaluation set."""
        self._position = 0

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        """Returns the frozen layers' outputs for the next batch of resized images [B, H, W, 3].

        The images are RGB. The outputs are computed in the first evaluation, and read from the
        cache in later evaluations.
        """
        if self._position == len(self._store):
            started = time.monotonic()
            self._store.append(self._frozen_stages(images))
            self.storing_seconds += time.monotonic() - started
        self._position += 1
        return tf.constant(self._store[self._position - 1])
