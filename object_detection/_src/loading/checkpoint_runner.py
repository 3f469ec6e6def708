"""Runs a model that was built from its config, with a checkpoint's weights."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.inference.batches import run_in_groups
from object_detection._src.inference.nms_settings import NmsChanges
from object_detection._src.inference.runner import Runner
from object_detection._src.loading.changed_nms import with_changed_nms
from object_detection._src.loading.placement import Placement
from object_detection._src.loading.trained import Trained
from object_detection._src.ops.graphs import traced
from object_detection._src.ops.structures import DetectionBatch
from object_detection._src.structures.instances import Instances
from slim.mode import Mode

_IMAGE = tf.TensorSpec([None, None, 3], tf.uint8)
_NMS_VARIANTS_KEPT = 4  # Each variant has its own traced graph.


class _Inputs(NamedTuple):
    """A batch of images that are resized for the network."""

    images: tf.Tensor  # float32 [B, H, W, C], from 0 to 255.
    true_sizes: tf.Tensor  # int32 [B, 2]: each image's height and width without its padding.


class CheckpointRunner(Runner):
    """Runs a built model in TensorFlow. Its graphs are traced on first use."""

    def __init__(
        self, trained: Trained, placement: Placement, dtype: tf.DType, batch_size: int
    ) -> None:
        self.trained = trained
        self.card = trained.card
        self.has_masks = trained.model.detector.has_masks
        self.batch_size = batch_size
        self._placement = placement
        self._mode = Mode(
            training=False, dtype=dtype, for_cpu=not placement.is_gpu, has_final_weights=True
        )
        self._nms_variant = functools.lru_cache(_NMS_VARIANTS_KEPT)(self._new_nms_variant)

    def with_nms(self, changes: NmsChanges) -> Runner:
        return self._nms_variant(changes)

    def _new_nms_variant(self, changes: NmsChanges) -> Runner:
        trained = replace(self.trained, model=with_changed_nms(self.trained.model, changes))
        return CheckpointRunner(trained, self._placement, self._mode.dtype, self.batch_size)

    def _detect(self, image: NDArray[np.uint8]) -> Instances:
        return self._detect_batch([image])[0]

    def _detect_batch(self, images: Sequence[NDArray[np.uint8]]) -> list[Instances]:
        with self._placement.scope():
            resized = [self._resize(tf.constant(image)) for image in images]
            # Padding to a common size would change the detections, so only equal sizes are batched.
            return run_in_groups(resized, lambda each: tuple(each.images.shape), self._run_together)

    def _run_together(self, resized: list[_Inputs]) -> list[Instances]:
        """Runs the network on one batch of resized images of the same size."""
        batch = tf.nest.map_structure(lambda *parts: tf.concat(parts, axis=0), *resized)
        detections = self._network(batch)
        return [detections.of_image(index) for index in range(len(resized))]

    @functools.cached_property
    def _resize(self) -> Callable[[tf.Tensor], _Inputs]:
        """A graph that resizes one uint8 RGB image [H, W, 3], and returns a batch of one."""

        def resize(image: tf.Tensor) -> _Inputs:
            resized, true_size, _ = self.trained.model.resizer(image)
            return _Inputs(resized[tf.newaxis], true_size[tf.newaxis])

        return traced(resize, _IMAGE)

    @functools.cached_property
    def _network(self) -> Callable[[_Inputs], DetectionBatch]:
        """A graph of the network with its postprocessing, for up to `batch_size` images."""
        model = self.trained.model
        detector = model.detector

        def detect(inputs: _Inputs) -> DetectionBatch:
            images = detector.normalize(inputs.images)
            return detector.postprocess(detector.predict(images, inputs.true_sizes, self._mode))

        num_images = None
        if self.batch_size == 1:  # Static shapes allow faster ops, and NMS without a loop.
            num_images = 1
        height, width = model.resizer.output_size or (None, None)
        spec = _Inputs(
            images=tf.TensorSpec([num_images, height, width, model.resizer.channels]),
            true_sizes=tf.TensorSpec([num_images, 2], tf.int32),
        )
        return traced(detect, spec)
