"""Feeds training from a cache of the frozen layers' outputs.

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
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.base import progress
from object_detection._src.base.wording import counted
from object_detection._src.engine.spec import RunSpec, TrainingInput, TrainingSpec
from object_detection._src.engine.stored_features.frozen_stages import FrozenStages
from object_detection._src.engine.stored_features.store import FeatureStore
from object_detection._src.loader.batches import BatchFormat, TrainingBatches, stacked
from object_detection._src.loader.class_balance import repeat_factors
from object_detection._src.loader.order import WHOLE, RecordOrder, Shard
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.network import SplitNetwork
from object_detection._src.ops.structures import Batch, Labels, StoredBatch

logger = logging.getLogger(__name__)

_MAX_STORING_SHARE = 0.55  # Of a time budget, for more than one view.


class StoredBatches(Iterator[StoredBatch]):
    """An endless iterator of training batches that hold cached outputs of the frozen layers.

    The cache has several augmented versions ("views") of each image. The first pass over the cache
    reads the views in the order in which they were computed, so that a short run needs to cache
    only the views that it uses. Each later pass is reshuffled. If the run balances classes, these
    later passes also repeat the views that contain rare classes.

    Attributes:
        views: The number of views of each image. It is lower than the configured number if caching
            them all would have taken too much of the time budget.
        storing_seconds: The time that filling the cache took.
    """

    def __init__(
        self,
        spec: RunSpec,
        *,
        first_batch: int,
        shard: Shard = WHOLE,
        on_first: Callable[[Batch], None] | None = None,
        deadline: float | None = None,
    ) -> None:
        """Runs the frozen layers on augmented training images, and caches the outputs.

        Args:
            spec: The run's model and training data.
            first_batch: The index of the batch to start at, which is the number of steps done.
            shard: The part of each batch that this process reads.
            on_first: Called with the first batch of images.
            deadline: The `time.time()` value by which the run must end, or None for no limit. Fewer
                augmented versions of each image are cached if caching would take too much of the
                remaining time.
        """
        training = spec.training
        assert training is not None
        batch_size = training.input.batch_size
        self.views = training.input.stored_views
        self._features = FeatureStore()
        self._pixels = FeatureStore()
        self._true_sizes: list[NDArray[np.int32]] = []
        self._labels: list[Labels] = []
        started = time.monotonic()
        source = training.input.open_batches(first_batch=0, on_first=on_first)
        with contextlib.closing(source):
            self._store_views(spec, training, source, deadline)
        self.storing_seconds = time.monotonic() - started
        self.seconds_per_image = self.storing_seconds / len(self._features)

        self._rows = batch_size // shard.total
        first_position = first_batch * batch_size + shard.number * self._rows
        self._starts = itertools.count(first_position, batch_size)
        factors = None
        if training.input.balances_classes:
            factors = repeat_factors([_object_classes(labels) for labels in self._labels])
        self._order = RecordOrder(
            [range(len(self._features))], (), spec.seed, shuffle=True, repeat_factors=factors
        )
        self._format = spec.acceleration.batch_format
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

    def _store_views(
        self, spec: RunSpec, training: TrainingSpec, source: TrainingBatches, deadline: float | None
    ) -> None:
        """Runs the frozen layers on the batches of `source`, and caches the outputs and labels.

        Caching stops early, with fewer augmented versions of each image, if it would take too much
        of the time until `deadline`.
        """
        batch_size = training.input.batch_size
        num_images = len(training.input.source)
        num_batches = math.ceil(self.views * num_images / batch_size)
        if training.last_step:
            num_batches = min(num_batches, training.last_step)
        num_views = num_batches * batch_size
        frozen_stages = FrozenStages(spec.model, spec.acceleration, source.spec.images)
        counter = progress.Counter("Storing frozen features", num_batches)
        started = time.time()
        for batch in counter.over(itertools.islice(source, num_batches)):
            features = frozen_stages(batch.images)
            pixels = _pixels_to_store(batch.images, spec.model, training.input)
            labels = batch.labels.map(np.asarray)
            for row, true_size in enumerate(batch.true_sizes.numpy()):
                self._features.append(features[row], expected_count=num_views)
                self._pixels.append(pixels[row], expected_count=num_views)
                self._true_sizes.append(true_size)
                self._labels.append(labels.map(operator.itemgetter(row)))
            views, surplus = divmod(len(self._features), num_images)
            if deadline and 0 < views < self.views and surplus < batch_size:
                seconds_with_next_view = (time.time() - started) * (views + 1) / views
                if seconds_with_next_view > _MAX_STORING_SHARE * (deadline - started):
                    logger.info(
                        "Training uses only %s of each image instead of %d, because caching the "
                        "frozen layers' outputs for more would take too much of the time budget",
                        counted(views, "augmented version"),
                        self.views,
                    )
                    self.views = views
                    return

    def _view_at(self, position: int) -> int:
        """Returns the index in the cache of the example that training reads at `position`.

        A position counts the examples that training has read since its first step, from 0.
        """
        if position < len(self._features):
            return position
        return self._order[position]

    def _batch_at(self, start: int) -> StoredBatch:
        """Builds one training batch for this process from the cache.

        `start` is the position of the batch's first example in the sequence of all examples that
        training reads, counted from 0.
        """
        views = [self._view_at(start + row) for row in range(self._rows)]
        features = np.stack([self._features[view] for view in views])
        pixels = np.stack([self._pixels[view] for view in views])
        true_sizes = np.stack([self._true_sizes[view] for view in views])
        labels = tf.nest.map_structure(_stacked_field, *(self._labels[view] for view in views))
        batch = self._format.padded(Batch(tf.constant(pixels), tf.constant(true_sizes), labels))
        return StoredBatch(batch.images, batch.true_sizes, batch.labels, tf.constant(features))


def _object_classes(labels: Labels) -> NDArray[np.intp]:
    """Returns the zero-based class index of each object in one image's `labels`.

    Padding rows, which have a weight of 0, are left out.
    """
    return np.argmax(labels.classes[labels.weights > 0], axis=-1)


def _pixels_to_store(images: tf.Tensor, model: Model, source: TrainingInput) -> NDArray[Any]:
    """Returns a batch's resized images in a compact form, to cache beside their features.

    If the trained layers use only the features and not the pixels, the result has zero channels.
    Otherwise it is uint8, provided that the augmentations keep pixel values within 0 to 255.
    """
    assert isinstance(model.detector, SplitNetwork)
    if not model.detector.reads_pixels:
        return np.zeros([*images.shape[:3], 0], np.uint8)
    return BatchFormat(as_bytes=source.keeps_pixel_range).packed(images).numpy()


def _stacked_field(*rows: Any) -> tf.Tensor | None:
    """Stacks one ground-truth field, such as the boxes, of several images into a padded batch.

    Returns None if the images do not have the field.
    """
    if rows[0] is None:
        return None
    return stacked(*rows)
