"""Turns a source of records into batches, for training and for evaluation."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.datasets.masks import CroppedMasks
from object_detection._src.datasets.source import DecodedRecord, RecordSource
from object_detection._src.datasets.transform import Transform
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.instances import NO_CLASS, TensorInstances, pad_rows
from object_detection._src.ops.structures import Batch, Labels
from object_detection._src.pipeline.array_sample import ArraySample
from object_detection._src.pipeline.mosaic import mosaic
from object_detection._src.pipeline.order import WHOLE, RecordOrder, Shard
from object_detection._src.pipeline.resizers import Resizer
from object_detection._src.pipeline.sample import Augmentation, Random, Sample

# A mosaic takes its other images from so many earlier positions, which are still in memory.
MOSAIC_WINDOW = 48
_REGION_ROWS = 16  # What `object_rows` is for objects. Few images, or mosaics, have more crowds.
_IMAGE_SPEC = tf.TensorSpec([None, None, 3], tf.uint8)
# Instances pass through tf.data by name, because padding and copying to a device fail on a None.
Fields = dict[str, tf.Tensor]
# Pixels, their true size, the objects and the ignored regions.
Parts = tuple[tf.Tensor, tf.Tensor, Fields, IgnoredRegions]
# tf.data would otherwise spend seconds rewriting our source, which needs no rewriting.
_as_written = tf.autograph.experimental.do_not_convert


@dataclass(frozen=True)
class Batching:
    """How images and their objects are resized and put together into a `Batch`."""

    resizer: Resizer
    num_classes: int
    batch_size: int
    workers: int  # Images that are decoded at once.
    annotations: tuple[str, ...] = ()  # The optional fields of the instances that are carried.
    merges_labels: bool = False  # Objects with the same box become one, with all of their classes.

    @property
    def spec(self) -> Batch:
        """The `tf.TensorSpec`s of a batch of any length."""
        size = self.resizer.output_size or (None, None)
        labels = TensorInstances.spec(self.annotations, size)
        labels = labels._replace(ignored=IgnoredRegions.spec(self.num_classes))
        labels = labels.map(lambda spec: tf.TensorSpec([None, *spec.shape], spec.dtype))
        labels = labels._replace(
            classes=tf.TensorSpec([None, None, self.num_classes]),
            present=tf.TensorSpec([None, None], tf.bool),
        )
        images = tf.TensorSpec([None, *size, self.resizer.channels])
        return Batch(images, tf.TensorSpec([None, 2], tf.int32), labels)

    @functools.cached_property
    def array_specs(self) -> list[tf.TensorSpec]:
        """The `tf.TensorSpec`s of what `to_arrays` returns."""
        return [_IMAGE_SPEC, *self._field_specs.values(), *IgnoredRegions.spec(self.num_classes)]

    @functools.cached_property
    def _field_specs(self) -> dict[str, tf.TensorSpec]:
        return TensorInstances.spec(self.annotations).as_dict()

    def to_arrays(self, sample: ArraySample) -> list[NDArray[Any]]:
        """Returns the image and the fields that are carried, as a list that TensorFlow takes."""
        fields = [getattr(sample.instances, name) for name in self._field_specs]
        arrays = [sample.image, *fields, *sample.ignored]
        return [
            np.asarray(array, spec.dtype.as_numpy_dtype)
            for array, spec in zip(arrays, self.array_specs, strict=True)
        ]

    def to_sample(self, *tensors: tf.Tensor) -> Sample:
        """Takes what `to_arrays` returns, as tensors."""
        image, *fields, region_boxes, region_classes = tensors
        by_name = dict(zip(self._field_specs, fields, strict=True))
        ignored = IgnoredRegions(region_boxes, region_classes)
        return Sample(image, TensorInstances(**by_name, ignored=ignored))

    def resize(self, sample: Sample, multiple: int = 1) -> Parts:
        image, true_size, transform = self.resizer(sample.image, multiple)
        return _as_parts(image, true_size, sample.instances.transformed(transform))

    def collate(
        self,
        images: tf.Tensor,
        true_sizes: tf.Tensor,
        fields: Fields,
        ignored: IgnoredRegions | None = None,
    ) -> Batch:
        """Takes the results of `resize`, stacked and padded with zeros."""
        # One more row of padding, so that a batch without objects is no special case.
        instances = TensorInstances(**fields, ignored=ignored).padded(1)
        windows = box_ops.true_windows(true_sizes, tf.shape(images)[1:3])
        extent = windows[:, tf.newaxis, tf.newaxis, 2:]
        labels = instances.transformed(Transform(points=lambda points: points * extent))._replace(
            classes=tf.one_hot(instances.classes - 1, self.num_classes),
            present=instances.classes != NO_CLASS,
        )
        return Batch(images, true_sizes, _merged(labels) if self.merges_labels else labels)


@dataclass(frozen=True)
class BatchFormat:
    """The form in which training batches reach the step. The defaults suit a CPU."""

    as_bytes: bool = False  # Pixels are rounded to uint8, a quarter of what there is to copy.
    # Each new shape costs a GPU a compilation, or a new choice of kernels. So objects are padded to
    # this many rows, or to 4, 16, 64... times that, and images to a multiple of so many pixels.
    object_rows: int | None = None
    size_multiple: int = 1
    device: str | None = None  # Batches are copied there ahead of their step.
    ahead: int = 2  # Batches that are kept ready.

    def packed(self, image: tf.Tensor) -> tf.Tensor:
        return tf.saturate_cast(image + 0.5, tf.uint8) if self.as_bytes else image

    def padded(self, batch: Batch) -> Batch:
        if not self.object_rows:
            return batch
        labels = batch.labels.padded(_missing_rows(batch.labels.boxes, self.object_rows))
        if labels.ignored is not None:
            extra_rows = _missing_rows(labels.ignored.boxes, _REGION_ROWS)
            ignored = IgnoredRegions(*(pad_rows(values, extra_rows) for values in labels.ignored))
            labels = labels._replace(ignored=ignored)
        return batch._replace(labels=labels)


class TrainingBatches(Iterator[Batch]):
    """Endless full batches. The one at each position depends on nothing but the seed."""

    def __init__(
        self,
        source: RecordSource,
        order: RecordOrder,
        augment: Augmentation,
        batching: Batching,
        seed: int,
        first_batch: int,
        *,
        batch_format: BatchFormat,
        recolor: Augmentation | None = None,
        mosaic_probability: float = 0.0,
        remembered: int = 0,
        shard: Shard = WHOLE,
        on_first: Callable[[Batch], None] | None = None,
    ) -> None:
        """`first_batch` counts from 0. Of each batch, this gives the rows of one `shard`.

        `augment` comes before the resizer, and `recolor`, which moves no object, after it.
        The last `remembered` records stay decoded, which changes only the speed.
        """
        self._record = functools.lru_cache(remembered)(source.load)
        self._order, self._seed = order, seed
        self._batching, self._mosaic_probability = batching, mosaic_probability
        rows = batching.batch_size // shard.total
        self._failure: UserError | None = None
        self._on_first = on_first

        def prepare(count: tf.Tensor) -> Parts:
            position = count // rows * batching.batch_size + shard.number * rows + count % rows
            specs = batching.array_specs
            tensors = tf.numpy_function(self._load, [position], [spec.dtype for spec in specs])
            for tensor, spec in zip(tensors, specs, strict=True):
                tensor.set_shape(spec.shape)
            random = Random(seed, position)
            sample = augment(batching.to_sample(*tensors), random)
            image, true_size, fields, ignored = batching.resize(sample, batch_format.size_multiple)
            if recolor:
                image = recolor(sample._replace(image=image), random).image
            return batch_format.packed(image), true_size, fields, ignored

        def collate(*parts: Any) -> Parts:
            return _as_parts(*batch_format.padded(batching.collate(*parts)))

        options = tf.data.Options()
        options.autotune.enabled = False  # It would grow the buffers.
        dataset = (
            tf.data.Dataset.range(first_batch * rows, tf.int64.max)
            .map(_as_written(prepare), num_parallel_calls=batching.workers, deterministic=True)
            .padded_batch(rows, drop_remainder=True)
            .map(_as_written(collate))
            .prefetch(batch_format.ahead)
            .with_options(options)
        )
        if batch_format.device:
            dataset = dataset.apply(tf.data.experimental.prefetch_to_device(batch_format.device, 2))
        self.spec = _as_batch(*dataset.element_spec)
        self._iterator = iter(dataset)

    def __next__(self) -> Batch:
        try:
            batch = _as_batch(*next(self._iterator))
        except (StopIteration, tf.errors.OpError):
            if self._failure is not None:
                raise self._failure from None
            raise
        if self._on_first:
            self._on_first(batch)
            self._on_first = None
        return batch

    def close(self) -> None:
        """Stops the reading threads, which call into Python and so must not outlive it."""
        del self._iterator

    def _load(self, position: int) -> list[NDArray[Any]]:
        try:
            return self._batching.to_arrays(self._image_at(int(position)))
        except UserError as error:
            # TensorFlow would log a traceback and pass on only the text. This ends it quietly.
            self._failure = error
            raise StopIteration from None

    def _image_at(self, position: int) -> ArraySample:
        own = self._first_good(position)
        if not self._mosaic_probability:
            return own
        rng = np.random.default_rng([self._seed, position, 0])
        if rng.random() >= self._mosaic_probability:
            return own
        first = max(position - MOSAIC_WINDOW, 0)
        others = rng.integers(first, first + MOSAIC_WINDOW, 3).tolist()
        return mosaic([own, *map(self._first_good, others)], rng)

    def _first_good(self, position: int) -> ArraySample:
        """A bad record's place goes to the next good one. `load` gives up if there are many."""
        numbers = map(self._order.__getitem__, itertools.count(position))
        record = next(filter(None, map(self._record, numbers)))
        return ArraySample.of(record, self._batching.num_classes)


class EvaluationBatches:
    """Every usable record once, in order, with a last batch that may be short."""

    def __init__(self, source: RecordSource, batching: Batching) -> None:
        self.source, self.batching = source, batching
        self._prepare = tf.function(
            lambda *tensors: batching.resize(batching.to_sample(*tensors)),
            batching.array_specs,
            autograph=False,
        ).get_concrete_function()

    def __iter__(self) -> Iterator[tuple[list[DecodedRecord], Batch]]:
        prepared = self._prepared()
        # Padding to a neighbour's shape would change an image's results.
        size = self.batching.batch_size if self.batching.resizer.output_size else 1
        while group := list(itertools.islice(prepared, size)):
            images, true_sizes, fields, ignored = zip(*(parts for _, parts in group), strict=True)
            batch = self.batching.collate(
                tf.stack(images),
                tf.stack(true_sizes),
                tf.nest.map_structure(stacked, *fields),
                tf.nest.map_structure(stacked, *ignored),
            )
            yield [record for record, _ in group], batch

    def _prepared(self) -> Iterator[tuple[DecodedRecord, Parts]]:
        def prepare(number: int) -> tuple[DecodedRecord, Parts] | None:
            record = self.source.load(number)
            if record is None:
                return None
            sample = ArraySample.of(record, self.batching.num_classes)
            arrays = self.batching.to_arrays(_with_scaled_masks(sample, self.batching.resizer))
            return record, self._prepare(*map(tf.constant, arrays))

        pending: collections.deque[Future[Any]] = collections.deque()
        with ThreadPoolExecutor(self.batching.workers) as pool:
            for number in self.source.numbers:
                pending.append(pool.submit(prepare, number))
                if len(pending) > self.batching.workers and (item := pending.popleft().result()):
                    yield item
            yield from filter(None, (future.result() for future in pending))


def _with_scaled_masks(sample: ArraySample, resizer: Resizer) -> ArraySample:
    """Scales the masks as the resizer would, while they are cropped. It then only pads them."""
    masks = sample.instances.masks
    if not isinstance(masks, CroppedMasks):
        return sample
    size, _ = resizer.sizes(*masks.image_size)
    rows, columns = map(_nearest_pixels, masks.image_size, map(int, size))
    return sample._replace(instances=replace(sample.instances, masks=masks.sampled(rows, columns)))


def _nearest_pixels(old_side: int, new_side: int) -> NDArray[np.intp]:
    """Returns the pixels that TensorFlow 1's nearest-neighbour kernel takes along one axis."""
    places = np.arange(new_side, dtype=np.float32) * (np.float32(old_side) / np.float32(new_side))
    return np.minimum(places.astype(np.intp), old_side - 1)


def stacked(*parts: tf.Tensor) -> tf.Tensor:
    """Stacks images' objects, padded with zeros. Eager ops would take as long as a model."""
    first = np.asarray(parts[0])
    result = np.zeros((len(parts), max(map(len, parts)), *first.shape[1:]), first.dtype)
    for row, part in zip(result, parts, strict=True):
        row[: len(part)] = part
    return tf.constant(result)


def _merged(labels: Labels) -> Labels:
    """The first of equal boxes stays. The others become padding."""
    is_same = tf.reduce_all(labels.boxes[:, :, tf.newaxis] == labels.boxes[:, tf.newaxis], -1)
    is_same &= labels.present[:, tf.newaxis]
    present = labels.present & (tf.argmax(is_same, 2, tf.int32) == tf.range(tf.shape(is_same)[1]))
    kept = tf.cast(present, tf.float32)
    classes = tf.minimum(tf.cast(is_same, tf.float32) @ labels.classes, kept[..., tf.newaxis])
    return labels._replace(classes=classes, weights=labels.weights * kept, present=present)


def _missing_rows(values: tf.Tensor, least: int) -> tf.Tensor:
    """Returns how many rows [B, N, ...] lacks to have `least`, or 4, 16, 64... times as many."""
    count = tf.shape(values)[1]
    counts = [least * 4**power for power in range(10)]
    return tf.reduce_min(tf.where(count <= counts, counts, tf.int32.max)) - count


def _as_parts(images: tf.Tensor, true_sizes: tf.Tensor, instances: TensorInstances) -> Parts:
    assert instances.ignored is not None
    return images, true_sizes, instances.as_dict(), instances.ignored


def _as_batch(images: Any, true_sizes: Any, fields: Fields, ignored: IgnoredRegions) -> Batch:
    return Batch(images, true_sizes, Labels(**fields, ignored=ignored))
