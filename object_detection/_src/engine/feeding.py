"""The batches that a plan trains and evaluates on."""

import dataclasses
from collections.abc import Callable

from object_detection._src.engine.inputs import CheckedInput, decoding_workers
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.stored_features import StoredBatches
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.ops.structures import Batch
from object_detection._src.pipeline.augmentation_builder import (
    build_augmentation,
    mosaic_probability,
    works_at_any_scale,
)
from object_detection._src.pipeline.batches import Batching, TrainingBatches
from object_detection._src.pipeline.order import WHOLE, Shard

_DECODE_OVERSAMPLING = 2  # Large JPEGs are decoded at this times the input's size, for crops.


def batching_for(data_set: CheckedInput, model: Model, batch_size: int) -> Batching:
    return Batching(
        model.resizer,
        num_classes=model.detector.num_classes,
        batch_size=batch_size,
        workers=decoding_workers(data_set.summary),
        annotations=data_set.data.source.parser.annotations,
    )


def training_batches(
    plan: Plan,
    first_batch: int,
    shard: Shard = WHOLE,
    on_first: Callable[[Batch], None] | None = None,
) -> TrainingBatches | StoredBatches:
    """Returns endless batches of images or, with `stored_views`, of their frozen features.

    `on_first` is shown the first batch of images.
    """
    if not plan.job.pipeline.config.train_config.stored_views:
        return _image_batches(plan, first_batch, shard, on_first)
    with plan.job.pipeline.locating_errors():
        return StoredBatches(plan, _image_batches(plan, 0, WHOLE, on_first), first_batch, shard)


def _image_batches(
    plan: Plan, first_batch: int, shard: Shard, on_first: Callable[[Batch], None] | None
) -> TrainingBatches:
    assert plan.training is not None
    data, config = plan.training.data, plan.job.pipeline.config.train_config
    size = plan.model.resizer.largest_size
    if size and works_at_any_scale(config.data_augmentation_options):
        data.source.min_decoded_size = (
            _DECODE_OVERSAMPLING * size[0],
            _DECODE_OVERSAMPLING * size[1],
        )
    return TrainingBatches(
        source=data.source,
        order=data.order(plan.seed),
        augment=build_augmentation(config.data_augmentation_options),
        batching=dataclasses.replace(
            batching_for(plan.training, plan.model, config.batch_size),
            merges_labels=config.merge_multiple_label_boxes,
        ),
        seed=plan.seed,
        first_batch=first_batch,
        batch_format=plan.acceleration.batch_format,
        mosaic_probability=mosaic_probability(config.data_augmentation_options),
        shard=shard,
        on_first=on_first,
    )
