"""Runs a model that was built from its config, with a checkpoint's weights."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.inference.batches import run_in_groups
from object_detection._src.inference.nms_settings import NmsChanges
from object_detection._src.inference.runner import BatchRunner, Runner
from object_detection._src.loading.changed_nms import with_changed_nms
from object_detection._src.loading.checkpoint_model import CheckpointModel
from object_detection._src.loading.graph_cache import Function, Specs, Tensors
from object_detection._src.loading.placement import Placement
from object_detection._src.loading.trained import Trained
from object_detection._src.ops.graphs import traced
from object_detection._src.ops.structures import DetectionBatch
from object_detection._src.structures.instances import Instances
from slim.mode import Mode

_NMS_VARIANTS_KEPT = 4  # Each variant has its own traced graph.


class CheckpointRunner(BatchRunner):
    """Runs a model in TensorFlow as two graphs, a resizer and a network, traced on first use."""

    def __init__(
        self,
        model: CheckpointModel,
        placement: Placement,
        dtype: tf.DType,
        batch_size: int,
        nms_changes: NmsChanges | None = None,
    ) -> None:
        self.card = model.card
        self.checkpoint_prefix = model.prefix
        self.has_masks = model.facts.has_masks
        self.batch_size = batch_size
        self._model = model
        self._placement = placement
        self._dtype = dtype
        self._nms_changes = nms_changes
        self._has_run_batch = False
        new_variant = functools.partial(CheckpointRunner, model, placement, dtype, batch_size)
        self._nms_variant = functools.lru_cache(_NMS_VARIANTS_KEPT)(new_variant)

    @property
    def trained(self) -> Trained:
        """The model with its weights loaded, which is built on first use.

        It has the NMS settings of its config, even if the caller has chosen others for inference.
        """
        with self._placement.scope():
            return self._model.built()

    def with_nms(self, changes: NmsChanges) -> Runner:
        return self._nms_variant(changes)

    def _detect_batch(self, images: Sequence[NDArray[np.uint8]]) -> list[Instances]:
        with self._placement.scope():
            resized = [self._resizer({"image": tf.constant(image)}) for image in images]
            # Padding to a common size would change the detections, so only equal sizes are batched.
            return run_in_groups(resized, lambda each: tuple(each["images"].shape), self._run)

    def _run(self, resized: list[Tensors]) -> list[Instances]:
        """Runs the network on one batch of resized images of the same size."""
        batch = tf.nest.map_structure(lambda *parts: tf.concat(parts, axis=0), *resized)
        # A last, lone image is not worth the second that tracing another graph takes.
        self._has_run_batch |= len(resized) > 1
        if self._has_run_batch:
            network = self._network_for_batches
        else:
            network = self._network_for_one_image
        detections = DetectionBatch(**network(batch))
        return [detections.of_image(index) for index in range(len(resized))]

    @functools.cached_property
    def _resizer(self) -> Function:
        return self._graph("resizer", self._define_resizer)

    @functools.cached_property
    def _network_for_one_image(self) -> Function:
        """The detection function, traced for a batch of exactly one image.

        A static batch size lets the graph use faster ops and a simpler form of NMS.
        """
        return self._network(num_images=1)

    @functools.cached_property
    def _network_for_batches(self) -> Function:
        return self._network(num_images=None)

    def _network(self, num_images: int | None) -> Function:
        key = ("network", self._dtype.name, num_images, self._nms_changes)
        return self._graph(key, functools.partial(self._define_network, num_images))

    def _graph(self, key: object, define: Callable[[], tuple[Function, Specs]]) -> Function:
        """Returns a traced TensorFlow function, from the model's disk cache if it is stored there.

        `key` identifies the function in the cache. If the function is not cached, `define` is
        called, and returns the Python function to trace and its input specs.
        """
        if self._model.graph_cache is None:
            return traced(*define())
        return self._model.graph_cache.function(key, define)

    def _define_resizer(self) -> tuple[Function, Specs]:
        """Returns the resizing function to trace, and its input specs.

        The function maps a uint8 RGB image [H, W, 3] to a batch of one resized image.
        """
        resizer = self.trained.model.resizer

        def resize(inputs: Tensors) -> Tensors:
            resized, true_size, _ = resizer(inputs["image"])
            return {"images": resized[tf.newaxis], "true_sizes": true_size[tf.newaxis]}

        return resize, {"image": tf.TensorSpec([None, None, 3], tf.uint8)}

    def _define_network(self, num_images: int | None) -> tuple[Function, Specs]:
        """Returns the detection function to trace, and its input specs.

        The function maps a batch of resized images to a dict of `DetectionBatch`'s fields.
        """
        model = self.trained.model
        if self._nms_changes is not None:
            model = with_changed_nms(model, self._nms_changes)
        detector = model.detector
        for_cpu = not self._placement.is_gpu
        mode = Mode(training=False, dtype=self._dtype, for_cpu=for_cpu, has_final_weights=True)

        def detect(inputs: Tensors) -> Tensors:
            images = detector.normalize(inputs["images"])
            outputs = detector.predict(images, inputs["true_sizes"], mode)
            fields = detector.postprocess(outputs)._asdict()
            return {name: value for name, value in fields.items() if value is not None}

        height, width = model.resizer.output_size or (None, None)
        specs = {
            "images": tf.TensorSpec([num_images, height, width, model.resizer.channels]),
            "true_sizes": tf.TensorSpec([num_images, 2], tf.int32),
        }
        return detect, specs
