"""Caches the outputs of a model's frozen layers, so that each step runs only the trained layers.

A "view" is one augmented version of a training image. The cache holds the first `stored_views`
epochs of the normal input pipeline, so it has `stored_views` views of each image. The views depend
only on the seed, so a resumed run recomputes the same views.
"""

import contextlib
import itertools
import logging
import math
import operator
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.base import progress
from object_detection._src.base.wording import counted
from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.engine.feature_store import FeatureStore
from object_detection._src.engine.plan import Plan
from object_detection._src.loader.augmentation_builder import keeps_pixel_range
from object_detection._src.loader.batches import BatchFormat, TrainingBatches, stacked
from object_detection._src.loader.order import RecordOrder, Shard
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.network import SplitNetwork
from object_detection._src.ops.graphs import traced
from object_detection._src.ops.structures import Batch, Labels, StoredBatch
from slim.mode import Mode

logger = logging.getLogger(__name__)

_MAX_STORING_SHARE = 0.55  # Of a time budget, for more than one view.


class StoredBatches(Iterator[StoredBatch]):
    """An endless iterator of training batches that hold cached outputs of the frozen layers.

    The cache has several augmented versions ("views") of each image. The first pass over the cache
    reads the views in the order in which they were computed, so that a short run needs to cache
    only the views that it uses. Each later pass is reshuffled.
    """

    def __init__(
        self,
        plan: Plan,
        source: TrainingBatches,
        first_batch: int,
        shard: Shard,
        deadline: float | None = None,
    ) -> None:
        """Runs the frozen layers on augmented training images, and caches the outputs.

        Args:
            plan: The run's model, training data and config.
            source: The unsharded batches of augmented images, starting at step 0. The constructor
                closes this iterator.
            first_batch: The index of the batch to start at, which is the number of steps done.
            shard: The part of each batch that this process reads.
            deadline: When a new run must end, as a `time.time()` value. If caching would take too
                much of the remaining time, the config's `stored_views` (the number of augmented
                versions per image) is lowered.
        """
        batch_size = plan.job.pipeline.config.train_config.batch_size
        self._features = FeatureStore()
        self._pixels = FeatureStore()
        self._true_sizes: list[NDArray[np.int32]] = []
        self._labels: list[Labels] = []
        started = time.monotonic()
        with contextlib.closing(source):
            self._store_views(plan, source, deadline)
        self.storing_seconds = time.monotonic() - started
        self.seconds_per_image = self.storing_seconds / len(self._features)

        self._rows = batch_size // shard.total
        first_position = first_batch * batch_size + shard.number * self._rows
        self._starts = itertools.count(first_position, batch_size)
        self._order = RecordOrder([range(len(self._features))], (), plan.seed, shuffle=True)
        self._format = plan.acceleration.batch_format
        first = self._batch_at(0)
        self.spec = StoredBatch(
            tf.TensorSpec.from_tensor(first.images),
            tf.TensorSpec.from_tensor(first.true_sizes),
            first.labels.map(lambda x: tf.TensorSpec([self._rows, None, *x.shape[2:]], x.dtype)),
            tf.TensorSpec.from_tensor(first.features),
        )

    def __next__(self) -> StoredBatch:
        return self._batch_at(next(self._starts))

    def close(self) -> None:
        self._features.close()
        self._pixels.close()

    def _store_views(self, plan: Plan, source: TrainingBatches, deadline: float | None) -> None:
        """Runs the frozen layers on `source`, and caches each image's features and labels."""
        config = plan.job.pipeline.config.train_config
        assert plan.training is not None
        num_images = len(plan.training.data.source)
        num_batches = math.ceil(config.stored_views * num_images / config.batch_size)
        if plan.last_step and not plan.job.has_deadline:
            num_batches = min(num_batches, plan.last_step)
        num_views = num_batches * config.batch_size
        frozen_stages = _FrozenStages(plan.model, plan.acceleration, source.spec.images)
        counter = progress.Counter("Storing frozen features", num_batches)
        started = time.time()
        for batch in counter.over(itertools.islice(source, num_batches)):
            features = frozen_stages(batch.images)
            pixels = _pixels_to_store(batch.images, plan)
            labels = batch.labels.map(np.asarray)
            for row, true_size in enumerate(batch.true_sizes.numpy()):
                self._features.append(features[row], expected_count=num_views)
                self._pixels.append(pixels[row], expected_count=num_views)
                self._true_sizes.append(true_size)
                self._labels.append(labels.map(operator.itemgetter(row)))
            views, surplus = divmod(len(self._features), num_images)
            if deadline and 0 < views < config.stored_views and surplus < config.batch_size:
                seconds_with_next_view = (time.time() - started) * (views + 1) / views
                if seconds_with_next_view > _MAX_STORING_SHARE * (deadline - started):
                    logger.info(
                        "The time budget allows storing frozen features for %s of each image",
                        counted(views, "view"),
                    )
                    config.stored_views = views
                    return

    def _view_at(self, position: int) -> int:
        """Returns the cache index of the example at `position` in the endless training order."""
        if position < len(self._features):
            return position
        return self._order[position]

    def _batch_at(self, start: int) -> StoredBatch:
        """Returns this process's batch of cached examples, from position `start` on.

        Positions count examples in the endless training order.
        """
        views = [self._view_at(start + row) for row in range(self._rows)]
        features = np.stack([self._features[view] for view in views])
        pixels = np.stack([self._pixels[view] for view in views])
        true_sizes = np.stack([self._true_sizes[view] for view in views])
        labels = tf.nest.map_structure(_stacked_field, *(self._labels[view] for view in views))
        batch = self._format.padded(Batch(tf.constant(pixels), tf.constant(true_sizes), labels))
        return StoredBatch(batch.images, batch.true_sizes, batch.labels, tf.constant(features))


class EvaluationFeatures:
    """A cache of the frozen layers' outputs for one evaluation set.

    The first evaluation fills the cache.

    Every evaluation must pass the same batches in the same order.
    """

    def __init__(self, model: Model, acceleration: Acceleration) -> None:
        size = model.resizer.output_size
        assert size is not None
        self.image_spec = tf.TensorSpec([None, *size, model.resizer.channels])
        self._frozen_stages = _FrozenStages(model, acceleration, self.image_spec)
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


class _FrozenStages:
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


def _pixels_to_store(images: tf.Tensor, plan: Plan) -> NDArray[Any]:
    """Returns a batch's resized images in a compact form, to cache beside their features.

    If the trained layers use only the features and not the pixels, the result has zero channels.
    Otherwise it is uint8, provided that the augmentations keep pixel values within 0 to 255.
    """
    assert isinstance(plan.model.detector, SplitNetwork)
    if not plan.model.detector.reads_pixels:
        return np.zeros([*images.shape[:3], 0], np.uint8)
    options = plan.job.pipeline.config.train_config.data_augmentation_options
    return BatchFormat(as_bytes=keeps_pixel_range(options)).packed(images).numpy()


def _stacked_field(*rows: Any) -> tf.Tensor | None:
    """Stacks one ground-truth field, such as the boxes, of several images into a padded batch.

    Returns None if the images do not have the field.
    """
    if rows[0] is None:
        return None
    return stacked(*rows)
