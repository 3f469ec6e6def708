"""Builds the input pipelines that produce training and evaluation batches."""

import dataclasses
import functools

from object_detection._src.assembly.inputs import CheckedInput, decoding_workers
from object_detection._src.base.machine import host_bytes
from object_detection._src.engine.spec import TrainingInput
from object_detection._src.loader.augment.compose import compiled_with_xla
from object_detection._src.loader.augmentation_builder import (
    build_augmentation,
    keeps_pixel_range,
    mosaic_probability,
    split_at_resizing,
    works_at_any_scale,
)
from object_detection._src.loader.batches import (
    MOSAIC_WINDOW,
    BatchFormat,
    Batching,
    TrainingBatches,
)
from object_detection._src.loader.custom.augmenter import Augmenter
from object_detection._src.loader.jpeg import decode_jpeg
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.ops.graphs import compiles_on_cpu
from object_detection.protos.train_pb2 import TrainConfig

# Large JPEGs are decoded at this multiple of the input size, which leaves detail for random crops.
_DECODE_OVERSAMPLING = 2


def batching_for(data_set: CheckedInput, model: Model, batch_size: int) -> Batching:
    """Returns the settings for resizing and batching a data set's images for `model`."""
    return Batching(
        model.resizer,
        num_classes=model.detector.num_classes,
        batch_size=batch_size,
        workers=decoding_workers(data_set.summary),
        annotations=data_set.data.source.parser.annotations,
    )


def resolve_input(
    data_set: CheckedInput,
    model: Model,
    config: TrainConfig,
    *,
    seed: int,
    batch_format: BatchFormat | None = None,
    custom: Augmenter | None = None,
) -> TrainingInput:
    """Builds the parts of the pipeline that decodes, augments, resizes and batches training images.

    No image is read until the result's `open_batches` is called. `custom` applies the user's Python
    augmentations. If it is given, images are always decoded at full size, because those
    augmentations may have parameters in pixels.
    """
    data = data_set.data
    size = model.resizer.largest_size
    if size and not custom and works_at_any_scale(config.data_augmentation_options):
        data.source.min_decoded_size = (
            _DECODE_OVERSAMPLING * size[0],
            _DECODE_OVERSAMPLING * size[1],
        )
    data.source.jpeg_decoder = decode_jpeg
    batching = batching_for(data_set, model, config.batch_size)
    steps = config.data_augmentation_options
    steps_before_resizing, steps_after_resizing = split_at_resizing(steps, model.resizer)
    recolor = build_augmentation(steps_after_resizing)
    if steps_after_resizing and config.jit_compile and compiles_on_cpu():
        recolor = compiled_with_xla(recolor)
    num_cached_records = 0
    if mosaic_probability(steps):
        num_cached_records = _mosaic_cache_size(data_set)
    # A cache of frozen features holds every image equally often, and is balanced as it is read.
    order = data.order(seed, balances_classes=config.balance_classes and not config.stored_views)
    open_batches = functools.partial(
        TrainingBatches,
        source=data.source,
        order=order,
        augment=build_augmentation(steps_before_resizing),
        recolor=recolor if steps_after_resizing else None,
        batching=dataclasses.replace(batching, merges_labels=config.merge_multiple_label_boxes),
        seed=seed,
        batch_format=batch_format or BatchFormat(),
        mosaic_probability=mosaic_probability(steps),
        custom=custom,
        num_cached_records=num_cached_records,
    )
    return TrainingInput(
        source=data.source,
        batch_size=config.batch_size,
        open_batches=open_batches,
        keeps_pixel_range=keeps_pixel_range(steps),
        stored_views=config.stored_views,
        balances_classes=config.balance_classes,
    )


def _mosaic_cache_size(data_set: CheckedInput) -> int:
    """Returns how many decoded images to cache for mosaic augmentation.

    The cache may use at most 1/16 of the host's memory.
    """
    summary = data_set.summary
    has_masks = "masks" in data_set.data.source.parser.annotations
    bytes_per_pixel = 3
    if has_masks:
        # Cropped masks seldom add up to more than three times their image's pixels.
        bytes_per_pixel = 6
    bytes_per_record = max(summary.most_pixels, 1) * bytes_per_pixel
    return min(2 * MOSAIC_WINDOW, host_bytes() // 16 // bytes_per_record)
