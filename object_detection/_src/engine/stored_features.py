"""Computes the frozen stages' features once, and then trains on those in place of images.

What is stored is the ordinary input's first few epochs, so each image has that many augmented
views. They follow from the seed, and a resumed run computes the same ones again.
"""

import contextlib
import itertools
import math
import operator
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base import progress
from object_detection._src.base.errors import SettingError
from object_detection._src.base.machine import host_bytes
from object_detection._src.engine.plan import Plan
from object_detection._src.models.network import SplitNetwork
from object_detection._src.ops.graphs import traced
from object_detection._src.ops.structures import Batch, Labels
from object_detection._src.pipeline.batches import TrainingBatches, stacked
from object_detection._src.pipeline.order import RecordOrder, Shard
from slim.mode import Mode


class StoredBatches(Iterator[Batch]):
    """Endless batches, whose `images` are frozen features. They are shuffled anew for each pass."""

    def __init__(self, plan: Plan, source: TrainingBatches, first_batch: int, shard: Shard) -> None:
        """`source` gives whole batches from the run's start. It is closed."""
        started = time.monotonic()
        with contextlib.closing(source):
            self._views = list(_views(plan, source))
        self.seconds_per_image = (time.monotonic() - started) / len(self._views)
        batch_size = plan.job.pipeline.config.train_config.batch_size
        self._rows = batch_size // shard.total
        self._starts = itertools.count(
            first_batch * batch_size + shard.number * self._rows, batch_size
        )
        self._order = RecordOrder([range(len(self._views))], (), plan.seed, shuffle=True)
        self._format = plan.acceleration.batch_format
        first = self._batch_at(0)
        self.spec = Batch(
            tf.TensorSpec.from_tensor(first.images),
            tf.TensorSpec.from_tensor(first.true_sizes),
            first.labels.map(lambda x: tf.TensorSpec([self._rows, None, *x.shape[2:]], x.dtype)),
        )

    def __next__(self) -> Batch:
        return self._batch_at(next(self._starts))

    def close(self) -> None:
        self._views.clear()

    def _batch_at(self, start: int) -> Batch:
        views = (self._views[self._order[start + row]] for row in range(self._rows))
        features, true_sizes, each_label = zip(*views, strict=True)
        labels = tf.nest.map_structure(
            lambda *rows: None if rows[0] is None else stacked(*rows), *each_label
        )
        batch = Batch(tf.constant(np.stack(features)), tf.constant(np.stack(true_sizes)), labels)
        return self._format.padded(batch)


def _views(plan: Plan, source: TrainingBatches) -> Iterator[tuple[Any, Any, Labels]]:
    """Yields each view's features, true size and labels, as arrays."""
    config, detector = plan.job.pipeline.config.train_config, plan.model.detector
    assert plan.training is not None and isinstance(detector, SplitNetwork)
    mode = Mode(training=False, dtype=plan.acceleration.dtype, for_cpu=plan.acceleration.for_cpu)
    compute = traced(
        lambda x: detector.frozen_features(detector.normalize(tf.cast(x, tf.float32)), mode),
        source.spec.images,
    )
    count = math.ceil(config.stored_views * len(plan.training.data.source) / config.batch_size)
    for batch in progress.Counter("Storing frozen features", count).over(
        itertools.islice(source, count)
    ):
        features = compute(batch.images).numpy()
        if count * features.nbytes > host_bytes() // 2:
            raise SettingError(
                "train_config.stored_views",
                f"the features would take {progress.size(count * features.nbytes)}, which is over "
                "half of the memory. Lower it, or set it to 0 to compute them in every step.",
            )
        labels = batch.labels.map(np.asarray)
        for row, true_size in enumerate(batch.true_sizes.numpy()):
            yield features[row], true_size, labels.map(operator.itemgetter(row))
