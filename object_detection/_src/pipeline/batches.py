"""Turns a source of pictures into batches, for training and for evaluation."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.datasets.source import Picture, Source
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import Batch, Labels, Size
from object_detection._src.pipeline.mosaic import Arrays, mosaic
from object_detection._src.pipeline.order import RecordOrder
from object_detection._src.pipeline.resizers import Resizer
from object_detection._src.pipeline.sample import Augmentation, Random, Sample

_OBJECT_COUNTS = [8 * 4**power for power in range(10)]
_SAMPLE_SPEC = (
    tf.TensorSpec([None, None, 3], tf.uint8),
    tf.TensorSpec([None, 4], tf.float32),
    tf.TensorSpec([None], tf.int32),
    tf.TensorSpec([None], tf.float32),
    tf.TensorSpec([None, None, None, 1], tf.uint8),
)
# tf.data would otherwise spend seconds rewriting our source, which needs no rewriting.
_as_written = tf.autograph.experimental.do_not_convert


@dataclass(frozen=True)
class Batching:
    resizer: Resizer
    num_classes: int
    batch_size: int
    workers: int  # Pictures that are decoded at once.
    masks: bool = False

    @property
    def spec(self) -> Batch:
        """Of a batch of any length."""
        size = self.resizer.output_size or (None, None)
        labels = Labels(
            boxes=tf.TensorSpec([None, None, 4]),
            classes=tf.TensorSpec([None, None, self.num_classes]),
            weights=tf.TensorSpec([None, None]),
            present=tf.TensorSpec([None, None], tf.bool),
            masks=tf.TensorSpec([None, None, *size], tf.uint8) if self.masks else None,
        )
        images = tf.TensorSpec([None, *size, self.resizer.channels])
        return Batch(images, tf.TensorSpec([None, 2], tf.int32), labels)

    def sample(self, *parts: tf.Tensor) -> Sample:
        return Sample(*parts[: 5 if self.masks else 4])

    def resize(self, sample: Sample) -> tuple[tf.Tensor, ...]:
        image, true_size, masks = self.resizer(sample.image, sample.masks)
        parts = image, true_size, sample.boxes, sample.classes, sample.weights
        if masks is None:
            return parts
        return *parts, tf.ensure_shape(masks[..., 0], [None, *image.shape[:2]])

    def assemble(self, images: tf.Tensor, true_sizes: tf.Tensor, *objects: tf.Tensor) -> Batch:
        """Takes the results of `resize`, stacked and padded with zeros."""
        # One more row of padding, so that a batch without objects is no special case.
        boxes, classes, weights, *masks = (_more_objects(part, 1) for part in objects)
        extent = box_ops.true_windows(true_sizes, tf.shape(images)[1:3])[:, tf.newaxis, 2:]
        labels = Labels(
            boxes=boxes * tf.tile(extent, [1, 1, 2]),
            classes=tf.one_hot(classes - 1, self.num_classes),
            weights=weights,
            present=classes > 0,
            masks=masks[0] if masks else None,
        )
        return Batch(images, true_sizes, labels)


@dataclass(frozen=True)
class Delivery:
    """The form in which training batches reach the step. The defaults suit a CPU."""

    as_bytes: bool = False  # Pixels are rounded to uint8, a quarter of what there is to copy.
    few_shapes: bool = False  # Objects are padded to one of a few counts, as each costs a compile.
    device: str | None = None  # Batches are copied there ahead of their step.
    ahead: int = 2  # Batches that are kept ready.

    def packed(self, image: tf.Tensor) -> tf.Tensor:
        return tf.saturate_cast(image + 0.5, tf.uint8) if self.as_bytes else image

    def padded(self, batch: Batch) -> Batch:
        if not self.few_shapes:
            return batch
        count = tf.shape(batch.labels.present)[1]
        more = (
            tf.reduce_min(tf.where(count <= _OBJECT_COUNTS, _OBJECT_COUNTS, tf.int32.max)) - count
        )
        labels = (None if part is None else _more_objects(part, more) for part in batch.labels)
        return batch._replace(labels=Labels(*labels))


class TrainingBatches(Iterator[Batch]):
    """Endless full batches. The one at each position depends on nothing but the seed."""

    def __init__(
        self,
        source: Source,
        order: RecordOrder,
        augment: Augmentation,
        batching: Batching,
        seed: int,
        first_batch: int,
        *,
        delivery: Delivery,
        mosaic_probability: float = 0.0,
        share: tuple[int, int] = (0, 1),
    ) -> None:
        """With a `share` of (i, n), this gives the ith of n equal parts of each batch."""
        self._source, self._order, self._seed = source, order, seed
        self._mosaic_probability = mosaic_probability
        rows = batching.batch_size // share[1]
        self._failure: UserError | None = None

        def prepare(count: tf.Tensor) -> tuple[tf.Tensor, ...]:
            position = count // rows * batching.batch_size + share[0] * rows + count % rows
            parts = tf.numpy_function(self._load, [position], [spec.dtype for spec in _SAMPLE_SPEC])
            for part, spec in zip(parts, _SAMPLE_SPEC, strict=True):
                part.set_shape(spec.shape)
            image, *rest = batching.resize(augment(batching.sample(*parts), Random(seed, position)))
            return delivery.packed(image), *rest

        options = tf.data.Options()
        options.autotune.enabled = False  # It would grow the buffers.
        dataset = (
            tf.data.Dataset.range(first_batch * rows, tf.int64.max)
            .map(_as_written(prepare), num_parallel_calls=batching.workers, deterministic=True)
            .padded_batch(rows, drop_remainder=True)
            .map(_as_written(lambda *parts: _flat(delivery.padded(batching.assemble(*parts)))))
            .prefetch(delivery.ahead)
            .with_options(options)
        )
        if delivery.device:
            dataset = dataset.apply(tf.data.experimental.prefetch_to_device(delivery.device, 2))
        self.spec = _nested(*dataset.element_spec)
        self._iterator = iter(dataset)

    def __next__(self) -> Batch:
        try:
            return _nested(*next(self._iterator))
        except (StopIteration, tf.errors.OpError):
            if self._failure is not None:
                raise self._failure from None
            raise

    def close(self) -> None:
        """Stops the reading threads, which call into Python and so must not outlive it."""
        del self._iterator

    def _load(self, position: int) -> Arrays:
        try:
            arrays = self._first_good(map(self._order.__getitem__, itertools.count(int(position))))
            if not self._mosaic_probability:
                return arrays
            rng = np.random.default_rng([self._seed, int(position), 0])
            if rng.random() >= self._mosaic_probability:
                return arrays
            numbers = self._source.numbers
            drawn = (numbers[int(rng.integers(len(numbers)))] for _ in itertools.count())
            return mosaic([arrays, *(self._first_good(drawn) for _ in range(3))], rng)
        except UserError as error:
            # TensorFlow would log a traceback and pass on only the text. This ends it quietly.
            self._failure = error
            raise StopIteration from None

    def _first_good(self, numbers: Iterator[int]) -> Arrays:
        """A bad record's place goes to the next good one. `load` gives up if there are many."""
        return _arrays(next(filter(None, map(self._source.load, numbers))))


class EvaluationBatches:
    """Every usable picture once, in order, with a last batch that may be short."""

    def __init__(self, source: Source, batching: Batching) -> None:
        self.source, self.batching = source, batching
        self._prepare = tf.function(
            lambda *parts: batching.resize(batching.sample(*parts)), _SAMPLE_SPEC, autograph=False
        ).get_concrete_function()

    def __iter__(self) -> Iterator[tuple[list[Picture], Batch]]:
        prepared = self._prepared()
        # Padding to a neighbour's shape would change an image's results.
        size = self.batching.batch_size if self.batching.resizer.output_size else 1
        while group := list(itertools.islice(prepared, size)):
            images, true_sizes, *objects = zip(*(parts for _, parts in group), strict=True)
            batch = self.batching.assemble(
                tf.stack(images), tf.stack(true_sizes), *map(_stacked, objects)
            )
            yield [picture for picture, _ in group], batch

    def _prepared(self) -> Iterator[tuple[Picture, tuple[tf.Tensor, ...]]]:
        def prepare(number: int) -> tuple[Picture, tuple[tf.Tensor, ...]] | None:
            picture = self.source.load(number)
            if picture is None:
                return None
            return picture, self._prepare(*map(tf.constant, _arrays(picture)))

        pending: collections.deque[Future[Any]] = collections.deque()
        with ThreadPoolExecutor(self.batching.workers) as pool:
            for number in self.source.numbers:
                pending.append(pool.submit(prepare, number))
                if len(pending) > self.batching.workers and (item := pending.popleft().result()):
                    yield item
            yield from filter(None, (future.result() for future in pending))


def _stacked(parts: Sequence[tf.Tensor]) -> tf.Tensor:
    """Pads each image's objects with zeros. Eager ops would take as long as a small model."""
    first = np.asarray(parts[0])
    result = np.zeros((len(parts), max(map(len, parts)), *first.shape[1:]), first.dtype)
    for row, part in zip(result, parts, strict=True):
        row[: len(part)] = part
    return tf.constant(result)


def _flat(batch: Batch) -> tuple[tf.Tensor, ...]:
    """Copying to a device fails on a None, such as absent masks."""
    return tuple(part for part in tf.nest.flatten(batch) if part is not None)


def _nested(images: Any, true_sizes: Any, *labels: Any) -> Batch:
    return Batch(images, true_sizes, Labels(*labels))


def _more_objects(part: tf.Tensor, count: Size) -> tf.Tensor:
    """Pads [B, N, ...] with zeros."""
    padded = tf.pad(part, [[0, 0], [0, count], [0, 0], [0, 0]][: part.shape.rank])
    padded.set_shape([part.shape[0], None, *part.shape[2:]])
    return padded


def _arrays(picture: Picture) -> Arrays:
    objects = picture.example.objects
    masks = picture.masks[..., np.newaxis]
    return Arrays(picture.image, objects.boxes, objects.classes, objects.weights, masks)
