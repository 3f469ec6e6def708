"""Runs the model that is being trained on an evaluation set, and yields its predictions."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.engine.evaluation.spec import EvaluationSet, EvaluationSpec, FeatureCache
from object_detection._src.evaluation.predictions import Prediction, predict_each
from object_detection._src.inference.runner import tidied
from object_detection._src.loader.batches import EvaluationBatches
from object_detection._src.models.network import SplitNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.graphs import traced
from object_detection._src.ops.structures import (
    AnyBatch,
    Batch,
    DetectionBatch,
    Losses,
    StoredBatch,
)
from object_detection._src.structures.instances import Instances


class _BatchResults(NamedTuple):
    """The model's results on a batch of B images with N ground-truth objects each."""

    detections: DetectionBatch
    losses: Losses
    box_sides: tf.Tensor  # [B, N]: the square root of each box's area, in input pixels.
    anchor_overlaps: tf.Tensor | None  # [B, N]: each box's best IoU with any anchor, if any.


class Predictor:
    """Runs the model on one evaluation set. The model is traced into a graph on first use."""

    def __init__(self, spec: EvaluationSpec, data_set: EvaluationSet) -> None:
        self._spec = spec
        self._data_set = data_set
        self._features: FeatureCache | None = None

    @property
    def storing_seconds(self) -> float:
        """The total seconds spent caching the frozen layers' outputs for later evaluations."""
        if self._features is None:
            return 0.0
        return self._features.storing_seconds

    def predictions(self) -> Iterator[Prediction]:
        """Yields a prediction for each image, from the model's current weights."""
        spec = self._spec
        if self._features is not None:
            self._features.rewind()
        elif spec.new_feature_cache is not None:
            self._features = spec.new_feature_cache()
        if self._data_set.batching is None:
            yield from predict_each(
                self._data_set.source,
                functools.partial(map, self._detect_in_image),
                tile_size=spec.tile_size,
                input_size=spec.input_size,
            )
        else:
            yield from self._predict_in_batches()

    def _predict_in_batches(self) -> Iterator[Prediction]:
        """Runs the model in batches, and yields each image's detections and losses.

        Each prediction also has the ground-truth boxes' sizes and their best IoUs with any anchor.
        """
        for records, batch in self._batches:
            results = tf.nest.map_structure(_as_array, self._run_on_batch(batch))
            for row, record in enumerate(records):
                num_objects = len(record.instances)
                anchor_overlaps = []
                if results.anchor_overlaps is not None:
                    anchor_overlaps = results.anchor_overlaps[row, :num_objects].tolist()
                yield Prediction(
                    record,
                    results.detections.of_image(row),
                    losses={tag: terms[row] for tag, terms in results.losses.terms.items()},
                    normalizer=results.losses.normalizer[row],
                    box_sides=results.box_sides[row, :num_objects].tolist(),
                    anchor_overlaps=anchor_overlaps,
                )

    @functools.cached_property
    def _batches(self) -> EvaluationBatches:
        assert self._data_set.batching is not None
        return EvaluationBatches(self._data_set.source, self._data_set.batching)

    @functools.cached_property
    def _run_on_batch(self) -> Callable[[Batch], _BatchResults]:
        """A traced function that runs the model on a batch, and returns detections and losses.

        If the frozen layers' outputs are cached, the function runs only the later layers.
        """
        assert self._data_set.batching is not None
        batch_spec = self._data_set.batching.spec
        features = self._features
        if features is None:
            return traced(self._batch_results, batch_spec)
        run = traced(self._batch_results, _with_features(batch_spec, features.spec))
        return lambda batch: run(_with_features(batch, features(batch.images)))

    @functools.cached_property
    def _detect_in_image(self) -> Callable[[NDArray[np.uint8]], Instances]:
        """A function that detects the objects in one uint8 RGB tile or image [H, W, 3]."""
        model = self._spec.model
        features = self._features

        def resize(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            resized, true_size, _ = model.resizer(image)
            return resized[tf.newaxis], true_size[tf.newaxis]

        def detect(inputs: tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]) -> DetectionBatch:
            return model.detector.postprocess(self._outputs(*inputs))

        image_spec = tf.TensorSpec([None, None, 3], tf.uint8)
        if features is None:
            detect_in_tensor = traced(lambda image: detect((*resize(image), None)), image_spec)
        else:
            traced_resize = traced(resize, image_spec)
            size_spec = tf.TensorSpec([None, 2], tf.int32)
            detect_in_features = traced(detect, (features.image_spec, size_spec, features.spec))

            def detect_in_tensor(image: tf.Tensor) -> DetectionBatch:
                resized, true_size = traced_resize(image)
                return detect_in_features((resized, true_size, features(resized)))

        def detect_in_array(image: Any) -> Instances:
            return tidied(detect_in_tensor(tf.constant(image)).of_image(0))

        return detect_in_array

    def _batch_results(self, batch: AnyBatch) -> _BatchResults:
        """Runs the model on a batch, and returns the detections and the losses.

        The result also has each ground-truth box's size and its best IoU with any anchor.
        """
        detector = self._spec.model.detector
        features = None
        if isinstance(batch, StoredBatch):
            features = batch.features
        outputs = self._outputs(batch.images, batch.true_sizes, features)
        losses = detector.evaluation_losses(outputs, batch.labels)
        anchors = detector.anchor_boxes(outputs)
        anchor_overlaps = None
        if anchors is not None:
            ious = box_ops.iou(batch.labels.boxes[:, :, tf.newaxis], anchors)
            anchor_overlaps = tf.reduce_max(ious, 2)
        pixels = tf.cast(tf.reduce_prod(tf.shape(batch.images)[1:3]), tf.float32)
        return _BatchResults(
            detections=detector.postprocess(outputs),
            losses=losses,
            box_sides=tf.sqrt(box_ops.area(batch.labels.boxes) * pixels),
            anchor_overlaps=anchor_overlaps,
        )

    def _outputs(self, images: tf.Tensor, true_sizes: tf.Tensor, features: tf.Tensor | None) -> Any:
        """Returns the network's raw outputs for resized RGB images [B, H, W, 3].

        `features` are the cached outputs of the frozen layers for these images. If they are given,
        only the layers after the frozen layers run.
        """
        detector = self._spec.model.detector
        if features is None:
            return detector.predict(detector.normalize(images), true_sizes, self._spec.mode)
        assert isinstance(detector, SplitNetwork)
        return detector.predict_from(features, images, true_sizes, self._spec.mode)


def _with_features(batch: Batch, features: Any) -> StoredBatch:
    """Returns a `StoredBatch` that holds `batch` and the frozen layers' outputs, `features`.

    The arguments may hold tensors, or the `tf.TensorSpec`s that describe them.
    """
    return StoredBatch(
        images=batch.images, true_sizes=batch.true_sizes, labels=batch.labels, features=features
    )


def _as_array(values: tf.Tensor | None) -> NDArray[Any] | None:
    if values is None:
        return None
    return np.asarray(values)
