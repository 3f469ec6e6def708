"""Reads a data set's decoded records, and turns them into training and evaluation batches."""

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
from object_detection._src.data.records.source import DecodedRecord, RecordSource
from object_detection._src.loader.array_sample import ArraySample
from object_detection._src.loader.custom.augmenter import Augmenter
from object_detection._src.loader.mosaic import mosaic
from object_detection._src.loader.order import WHOLE, RecordOrder, Shard
from object_detection._src.loader.resizers import Resizer
from object_detection._src.loader.sample import Augmentation, Random, Sample
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.instances import NO_CLASS, TensorInstances, pad_rows
from object_detection._src.ops.structures import Batch, Labels
from object_detection._src.structures.class_ids import columns_of_ids
from object_detection._src.structures.masks import CroppedMasks
from object_detection._src.structures.transform import Transform

# A mosaic draws its other three images from this many earlier positions of the record order,
# whose images are still in memory.
MOSAIC_WINDOW = 48
# Ignored regions are padded to this many rows, as objects are to `BatchFormat.object_rows`. Few
# images or mosaics have more crowds.
_REGION_ROWS = 16
_IMAGE_SPEC = tf.TensorSpec([None, None, 3], tf.uint8)
# Instances pass through tf.data by name, because padding and copying to a device fail on a None.
Fields = dict[str, tf.Tensor]
# An image or a batch in tf.data: pixels, the size without padding, objects and ignored regions.
Parts = tuple[tf.Tensor, tf.Tensor, Fields, IgnoredRegions]
# tf.data would otherwise spend seconds on AutoGraph, which these functions do not need.
_without_autograph = tf.autograph.experimental.do_not_convert


@dataclass(frozen=True)
class Batching:
    """Resizes images with their ground truth, and collates them into a `Batch`."""

    resizer: Resizer
    num_classes: int
    batch_size: int
    workers: int  # The number of images that are decoded in parallel.
    annotations: tuple[str, ...] = ()  # The optional fields to include: "masks", "keypoints".
    merges_labels: bool = False  # Objects with the same box become one, with all of their classes.

    @property
    def spec(self) -> Batch:
        """The `tf.TensorSpec`s of a `Batch`, with the batch size left unknown."""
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
        """The `tf.TensorSpec`s of the arrays that `to_arrays` returns."""
        return [_IMAGE_SPEC, *self._field_specs.values(), *IgnoredRegions.spec(self.num_classes)]

    @functools.cached_property
    def _field_specs(self) -> dict[str, tf.TensorSpec]:
        return TensorInstances.spec(self.annotations).as_dict()

    def to_arrays(self, sample: ArraySample) -> list[NDArray[Any]]:
        """Flattens a sample into a list of arrays that match `array_specs`.

        The list holds the image, the objects' fields, and the ignored regions' boxes and classes.
        """
        fields = [getattr(sample.instances, name) for name in self._field_specs]
        arrays = [sample.image, *fields, *sample.ignored]
        return [
            np.asarray(array, spec.dtype.as_numpy_dtype)
            for array, spec in zip(arrays, self.array_specs, strict=True)
        ]

    def to_sample(self, *tensors: tf.Tensor) -> Sample:
        """Rebuilds a `Sample` from the arrays of `to_arrays`, which are passed here as tensors."""
        image, *fields, region_boxes, region_classes = tensors
        by_name = dict(zip(self._field_specs, fields, strict=True))
        ignored = IgnoredRegions(region_boxes, region_classes)
        return Sample(image, TensorInstances(**by_name, ignored=ignored))

    def resize(self, sample: Sample, multiple: int = 1) -> Parts:
        """Resizes a sample's image and ground truth.

        Returns four values: the resized image, its size without padding, a dict of per-object
        tensors (such as boxes and classes), and the regions that the loss ignores (such as crowds).

        If the resizer has no fixed output size, it pads the image's height and width to a multiple
        of `multiple` pixels.
        """
        image, true_size, transform = self.resizer(sample.image, multiple)
        return _as_parts(image, true_size, sample.instances.transformed(transform))

    def collate(
        self,
        images: tf.Tensor,
        true_sizes: tf.Tensor,
        fields: Fields,
        ignored: IgnoredRegions | None = None,
    ) -> Batch:
        """Builds a `Batch` from outputs of `resize` that are already stacked and zero-padded.

        Coordinates become fractions of the padded images, and class ids become one-hot vectors.
        """
        # One more row of padding, so that a batch without objects is no special case.
        instances = TensorInstances(**fields, ignored=ignored).padded(1)
        windows = box_ops.true_windows(true_sizes, tf.shape(images)[1:3])
        extent = windows[:, tf.newaxis, tf.newaxis, 2:]
        to_padded_frame = Transform(points=lambda points: points * extent)
        labels = instances.transformed(to_padded_frame)._replace(
            classes=tf.one_hot(columns_of_ids(instances.classes), self.num_classes),
            present=instances.classes != NO_CLASS,
        )
        if self.merges_labels:
            labels = _merge_identical_boxes(labels)
        return Batch(images, true_sizes, labels)


@dataclass(frozen=True)
class BatchFormat:
    """The pixel dtype, padding and prefetching of training batches. The defaults suit a CPU."""

    as_bytes: bool = False  # Pixels are rounded to uint8, which leaves a quarter as much to copy.
    # Each new shape costs a GPU a compilation, or a new choice of kernels. So objects are padded to
    # `object_rows`, or to 4, 16, 64... times that, and images to a multiple of `size_multiple`.
    object_rows: int | None = None
    size_multiple: int = 1
    device: str | None = None  # The device that batches are copied to before their step.
    ahead: int = 2  # The number of batches to prefetch.

    def packed(self, image: tf.Tensor) -> tf.Tensor:
        """Returns the image, rounded to uint8 if `as_bytes` is set."""
        if self.as_bytes:
            return tf.saturate_cast(image + 0.5, tf.uint8)
        return image

    def padded(self, batch: Batch) -> Batch:
        """Pads a batch's objects and ignored regions to one of a few fixed lengths.

        This limits the number of distinct tensor shapes. Does nothing unless `object_rows` is set.
        """
        if not self.object_rows:
            return batch
        labels = batch.labels.padded(_missing_rows(batch.labels.boxes, self.object_rows))
        if labels.ignored is not None:
            extra_rows = _missing_rows(labels.ignored.boxes, _REGION_ROWS)
            ignored = IgnoredRegions(*(pad_rows(values, extra_rows) for values in labels.ignored))
            labels = labels._replace(ignored=ignored)
        return batch._replace(labels=labels)


class TrainingBatches(Iterator[Batch]):
    """An endless iterator over augmented training batches, none of which is partial.

    The n-th batch depends only on the seed and on n, so a run can resume at any step.
    """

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
        custom: Augmenter | None = None,
        num_cached_records: int = 0,
        shard: Shard = WHOLE,
        on_first: Callable[[Batch], None] | None = None,
    ) -> None:
        """Builds the tf.data pipeline and starts reading.

        Args:
            source: Loads and decodes a record by its index in the data set.
            order: Maps each position in the stream of training examples to a record index.
            augment: The augmentation to apply before resizing.
            batching: How images are resized and collated.
            seed: The seed of the augmentations and mosaics.
            first_batch: The index of the batch to start at, from 0.
            batch_format: The batches' pixel type, padding and prefetching.
            recolor: An augmentation to apply after resizing. It must not move any object.
            mosaic_probability: The probability that an image is replaced by a mosaic of four.
            custom: The user's Python augmentations, to apply after the mosaic and before `augment`.
            num_cached_records: How many recently decoded records to cache, for speed.
            shard: The slice of each global batch that this iterator yields, in distributed
                training.
            on_first: Called once, with the first batch that is yielded.
        """
        self._load_record = functools.lru_cache(num_cached_records)(source.load)
        self._order = order
        self._seed = seed
        self._batching = batching
        self._mosaic_probability = mosaic_probability
        self._custom = custom
        rows = batching.batch_size // shard.total
        self._failure: UserError | None = None
        self._on_first = on_first

        def prepare(count: tf.Tensor) -> Parts:
            """Loads, augments and resizes one training image.

            In distributed training, each process reads only its own slice of every batch. `count`
            is the image's index, from 0, among the images that belong to this process.
            """
            batch_start = count // rows * batching.batch_size
            position = batch_start + shard.number * rows + count % rows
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
        options.autotune.enabled = False  # Autotuning would grow the buffers.
        dataset = (
            tf.data.Dataset.range(first_batch * rows, tf.int64.max)
            .map(
                _without_autograph(prepare), num_parallel_calls=batching.workers, deterministic=True
            )
            .padded_batch(rows, drop_remainder=True)
            .map(_without_autograph(collate))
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
                raise self._failure from self._failure.__cause__
            raise
        if self._on_first:
            self._on_first(batch)
            self._on_first = None
        return batch

    def close(self) -> None:
        """Stops the reading threads, which call Python and must not outlive the interpreter."""
        del self._iterator

    def _load(self, position: int) -> list[NDArray[Any]]:
        """Returns the training example at `position` in the stream, as a list of arrays.

        On a `UserError`, ends the dataset and stores the error, which `__next__` then raises.
        """
        try:
            sample = self._sample_at(int(position))
            if self._custom:
                sample = self._custom(sample, self._seed, int(position))
            return self._batching.to_arrays(sample)
        except UserError as error:
            # TensorFlow would log a traceback and pass on only the error's text. StopIteration ends
            # the dataset quietly, and `__next__` then raises the error itself.
            self._failure = error
            raise StopIteration from None

    def _sample_at(self, position: int) -> ArraySample:
        """Returns the training example at index `position` of the training order, unaugmented.

        Normally this is one decoded record. With probability `self._mosaic_probability`, it is
        instead a mosaic of that record and three others.
        """
        sample = self._first_usable(position)
        if not self._mosaic_probability:
            return sample
        rng = np.random.default_rng([self._seed, position, 0])
        if rng.random() >= self._mosaic_probability:
            return sample
        first = max(position - MOSAIC_WINDOW, 0)
        others = rng.integers(first, first + MOSAIC_WINDOW, 3).tolist()
        return mosaic([sample, *map(self._first_usable, others)], rng)

    def _first_usable(self, position: int) -> ArraySample:
        """Returns the first record that loads successfully, at or after `position` in the stream.

        The search cannot run forever, because `RecordSource.load` raises if too many records are
        bad.
        """
        numbers = map(self._order.__getitem__, itertools.count(position))
        record = next(filter(None, map(self._load_record, numbers)))
        return ArraySample.of(record, self._batching.num_classes)


class EvaluationBatches:
    """Iterates over every usable record once, in order, yielding (records, batch) pairs.

    The last batch may be smaller than the others.
    """

    def __init__(self, source: RecordSource, batching: Batching) -> None:
        self.source = source
        self.batching = batching
        self._prepare = tf.function(
            lambda *tensors: batching.resize(batching.to_sample(*tensors)),
            batching.array_specs,
            autograph=False,
        ).get_concrete_function()

    def __iter__(self) -> Iterator[tuple[list[DecodedRecord], Batch]]:
        prepared = self._prepared()
        size = self.batching.batch_size
        if not self.batching.resizer.output_size:
            size = 1  # Padding an image to another image's shape would change its detections.
        for group in iter(lambda: list(itertools.islice(prepared, size)), []):
            images, true_sizes, fields, ignored = zip(*(parts for _, parts in group), strict=True)
            batch = self.batching.collate(
                tf.stack(images),
                tf.stack(true_sizes),
                tf.nest.map_structure(stacked, *fields),
                tf.nest.map_structure(stacked, *ignored),
            )
            yield [record for record, _ in group], batch

    def _prepared(self) -> Iterator[tuple[DecodedRecord, Parts]]:
        """Yields each usable record with its resized sample, in order, using a pool of threads."""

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
                if len(pending) > self.batching.workers:
                    item = pending.popleft().result()
                    if item:
                        yield item
            yield from filter(None, (future.result() for future in pending))


def _with_scaled_masks(sample: ArraySample, resizer: Resizer) -> ArraySample:
    """Returns the sample with its masks scaled to the size that `resizer` will give the image.

    This applies only to `CroppedMasks`, which store just the part of each mask around its object.
    They are scaled in that compact form, with the same result as resizing full-image masks.
    `resizer` then only has to pad them. A sample with any other kind of masks is returned
    unchanged.
    """
    masks = sample.instances.masks
    if not isinstance(masks, CroppedMasks):
        return sample
    size, _ = resizer.sizes(*masks.image_size)
    height, width = masks.image_size
    rows = _nearest_pixels(height, int(size[0]))
    columns = _nearest_pixels(width, int(size[1]))
    return sample._replace(instances=replace(sample.instances, masks=masks.sampled(rows, columns)))


def _nearest_pixels(old_side: int, new_side: int) -> NDArray[np.intp]:
    """Returns the source index of each output pixel along one axis of a nearest-neighbour resize.

    The indices are the same as those of TensorFlow 1's kernel.
    """
    places = np.arange(new_side, dtype=np.float32) * (np.float32(old_side) / np.float32(new_side))
    return np.minimum(places.astype(np.intp), old_side - 1)


def stacked(*parts: tf.Tensor) -> tf.Tensor:
    """Stacks B tensors [N, ...], one per image, into one zero-padded tensor [B, max N, ...].

    N is an image's number of objects. The padding is done in NumPy, because doing it with eager
    TensorFlow ops would take as long as running the model.
    """
    first = np.asarray(parts[0])
    result = np.zeros((len(parts), max(map(len, parts)), *first.shape[1:]), first.dtype)
    for row, part in zip(result, parts, strict=True):
        row[: len(part)] = part
    return tf.constant(result)


def _merge_identical_boxes(labels: Labels) -> Labels:
    """Merges the objects that have identical boxes into one object with all of their classes.

    The first of the duplicates gets the multi-hot class vector, and the others become padding.
    """
    is_same = tf.reduce_all(labels.boxes[:, :, tf.newaxis] == labels.boxes[:, tf.newaxis], -1)
    is_same &= labels.present[:, tf.newaxis]
    is_first = tf.argmax(is_same, 2, tf.int32) == tf.range(tf.shape(is_same)[1])
    present = labels.present & is_first
    kept = tf.cast(present, tf.float32)
    classes = tf.minimum(tf.cast(is_same, tf.float32) @ labels.classes, kept[..., tf.newaxis])
    return labels._replace(classes=classes, weights=labels.weights * kept, present=present)


def _missing_rows(values: tf.Tensor, min_rows: int) -> tf.Tensor:
    """Returns how many rows of padding to add to axis 1 of `values` [B, N, ...].

    The padded length is the smallest of `min_rows`, 4 * `min_rows`, 16 * `min_rows`, ... that is at
    least N.
    """
    count = tf.shape(values)[1]
    counts = [min_rows * 4**power for power in range(10)]
    return tf.reduce_min(tf.where(count <= counts, counts, tf.int32.max)) - count


def _as_parts(images: tf.Tensor, true_sizes: tf.Tensor, instances: TensorInstances) -> Parts:
    assert instances.ignored is not None
    return images, true_sizes, instances.as_dict(), instances.ignored


def _as_batch(images: Any, true_sizes: Any, fields: Fields, ignored: IgnoredRegions) -> Batch:
    return Batch(images, true_sizes, Labels(**fields, ignored=ignored))
