"""Chooses the OWL-ViT preset's input size, frozen layers and learning rate for a data set."""

import math
from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.config.run_length import peak_rate, set_peak_rate
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.fitting.freezing_plan import FreezingChoice, choose_freezing
from object_detection._src.models.fitting.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

PATCH_SIZE = 32
_OBJECT_PIXELS = {0.1: 48, 0.5: 96}
_MIN_CPU_SIDE = 448
_MAX_SIDE = 768
# The cost of a forward pass: per patch for a layer and the heads, and per crop for the refiner.
_LAYER_GFLOP = 0.015
_HEADS_GFLOP = 0.0032
_CROP_GFLOP = 0.23
_NUM_LAYERS = 12
_MAX_STORING_SHARE = 0.65  # The share of the budget for caching every image's features once.
# With fewer objects than this, the heads soon overfit and forget their pretraining.
_FEW_OBJECTS = 500
_FEW_OBJECTS_RATE_FACTOR = 0.25
_NMS_IOU = 0.55  # One-to-many matching leaves duplicates to NMS.


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
) -> None:
    """Adjusts the OWL-ViT preset's `config`, in place, to the training images and time budget.

    This sets the input size, the number of frozen layers and the learning rate. It also turns on
    the crop refiner, a second stage that corrects each detection from a crop of the image.
    """
    model = config.model.owl_vit
    training = config.train_config
    model.crop_refiner.SetInParent()
    model.batch_non_max_suppression.iou_threshold = _NMS_IOU
    size = model.image_resizer.fixed_shape_resizer
    size.height, size.width = fitted_size(images, budget)
    if sum(len(image.shapes) for image in images) < _FEW_OBJECTS:
        set_peak_rate(training, _FEW_OBJECTS_RATE_FACTOR * peak_rate(training))
        model.crop_refiner.learning_rate_factor /= _FEW_OBJECTS_RATE_FACTOR
        training.optimizer.backbone_rate_factor /= _FEW_OBJECTS_RATE_FACTOR

    pixels = size.height * size.width
    patches = pixels / PATCH_SIZE**2
    heads_gflop = patches * _HEADS_GFLOP + model.crop_refiner.training_crops * _CROP_GFLOP

    def with_last(count: int, trains: str, min_epochs: int) -> FreezingChoice:
        return FreezingChoice(
            frozen_stages=1 + _NUM_LAYERS - count,
            trains=trains,
            frozen_gflop=patches * _LAYER_GFLOP * (_NUM_LAYERS - count),
            trained_gflop=patches * _LAYER_GFLOP * count + heads_gflop,
            min_epochs=min_epochs,
            feature_bytes=4 * model.feature_extractor.hidden_size * patches + 3 * pixels,
        )

    choices = [
        with_last(6, "the last six layers and the heads", min_epochs=40),
        with_last(1, "the last layer and the heads", min_epochs=20),
        with_last(0, "the heads", min_epochs=0),
    ]
    choose_freezing(
        config, model, choices, num_images=len(images), budget=budget, findings=findings
    )
    if training.stored_views == 1:  # A single cached view should show the whole image.
        options = training.data_augmentation_options
        options.remove(next(option for option in options if option.HasField("random_zoom")))


def fitted_size(images: Sequence[CheckedSample], budget: Budget) -> tuple[int, int]:
    """Chooses the model's input height and width, unless the user has set them.

    On a GPU, the maximum size is used. On a CPU, smaller objects get a larger input, as far as the
    time budget allows.
    """
    if budget.input_size:
        return budget.input_size
    if budget.has_gpu:
        return input_size(images, _MAX_SIDE, least=_MAX_SIDE, most=_MAX_SIDE)
    wanted = min(side_for_objects(images, _OBJECT_PIXELS), affordable_side(len(images), budget))
    return input_size(images, wanted, least=_MIN_CPU_SIDE, most=_MAX_SIDE)


def affordable_side(num_images: int, budget: Budget) -> float:
    """Returns the side, in pixels, of the largest square input that the CPU time budget allows.

    Caching the images' features takes one forward pass over all training and evaluation images.
    That pass may use at most the fraction `_MAX_STORING_SHARE` of the budget.
    """
    gflop = _MAX_STORING_SHARE * budget.cpu_gflop / (num_images + budget.num_evaluation_images)
    return PATCH_SIZE * math.sqrt(gflop / (_NUM_LAYERS * _LAYER_GFLOP))
