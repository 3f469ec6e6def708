"""Chooses an anchor-free preset's input size, detection limit and augmentation for a data set."""

import math
from collections.abc import Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.config.augmentations import add_color_jitter, set_zoom
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.fitting.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.protos.preprocessor_pb2 import PreprocessingStep
from object_detection.protos.train_pb2 import TrainConfig

# The wanted object size in pixels, by quantile of the classes. The input is enlarged to reach it.
_MIN_SIDE_BY_QUANTILE = {0.1: 20, 0.5: 48}
_MOST_ENLARGEMENT = 2.5
# More epochs only overfit a small data set, so spare time goes into a larger input.
_ENOUGH_EPOCHS = 36
_AMPLE_SIDE = 320
# Spare time does not enlarge typical objects past this size, where accuracy falls again.
_AMPLE_OBJECT_PIXELS = 144
_SMALL_SIDE = 160  # The input's side in the `small` preset's config.
_GFLOP_PER_MEGAPIXEL = 160  # The cost of training the `small` preset on one image.
# Fewer objects are soon overfitted. With more, stronger augmentation only slows a short run.
_FEW_OBJECTS = 500
_WIDE_ZOOM = (0.6, 1.6)
_MANY_EPOCHS = 24  # A run of this length overfits without more regularization.
_WEIGHT_DECAY = 0.1
# A mosaic would cut up most objects that span more than this share of the image's side.
_MAX_MOSAIC_OBJECT_SIDE = 0.3
_LEAST_DETECTIONS = 300  # `raise_detection_limits` makes room for denser images.


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    budget: Budget,
    findings: Findings,
) -> None:
    """Adjusts an anchor-free preset's `config`, in place, to the training images and time budget.

    This sets the input size and the maximum number of detections. It also strengthens the
    augmentation in two cases in which overfitting is likely: if the data set has few objects, and
    if the time budget allows many epochs. In the second case, it sets the weight decay too.
    """
    model = config.model.anchor_free
    training = config.train_config
    size = model.image_resizer.fixed_shape_resizer
    size.height, size.width = _fitted_size(images, budget, min_side=size.height)
    nms = model.batch_non_max_suppression
    nms.max_total_detections = _LEAST_DETECTIONS
    nms.max_detections_per_class = _LEAST_DETECTIONS
    has_few_objects = sum(len(image.shapes) for image in images) < _FEW_OBJECTS
    has_many_epochs = bool(budget.seconds) and affordable_epochs(images, budget) >= _MANY_EPOCHS
    if has_few_objects:
        set_zoom(training, *_WIDE_ZOOM)
    if has_few_objects or has_many_epochs:
        add_color_jitter(training)
    if has_many_epochs:
        training.optimizer.adam_optimizer.weight_decay = _WEIGHT_DECAY
        _add_mosaic(training, images)


def affordable_epochs(images: Sequence[CheckedSample], budget: Budget) -> float:
    """Estimates how many epochs the `small` preset can train on a CPU within the time budget."""
    size = budget.input_size or _fitted_size(images, budget, min_side=_SMALL_SIDE)
    return budget.cpu_gflop / (len(images) * _GFLOP_PER_MEGAPIXEL * math.prod(size) / 1e6)


def objects_are_large_enough(images: Sequence[CheckedSample]) -> bool:
    """Returns whether the objects are large enough for the `small` preset to detect well.

    The result is True if an input of at most 400 x 400 pixels is enough for the objects to reach
    the minimum sizes in `_MIN_SIDE_BY_QUANTILE`.
    """
    return side_for_objects(images, _MIN_SIDE_BY_QUANTILE) <= _MOST_ENLARGEMENT * _SMALL_SIDE


def _fitted_size(images: Sequence[CheckedSample], budget: Budget, min_side: int) -> tuple[int, int]:
    """Chooses the input's height and width from the objects' sizes and the time budget.

    `min_side` is the side of the preset's default square input, which is the lower limit.
    """
    wanted = side_for_objects(images, _MIN_SIDE_BY_QUANTILE)
    if budget.seconds and not budget.has_gpu:
        megapixels = budget.cpu_gflop / (len(images) * _ENOUGH_EPOCHS * _GFLOP_PER_MEGAPIXEL)
        ample = min(_AMPLE_SIDE, side_for_objects(images, {0.5: _AMPLE_OBJECT_PIXELS}))
        wanted = max(wanted, min(1000 * math.sqrt(megapixels), ample))
    return input_size(images, wanted, least=min_side, most=_MOST_ENLARGEMENT * min_side)


def _add_mosaic(training: TrainConfig, images: Sequence[CheckedSample]) -> None:
    """Turns on mosaic augmentation, unless it is on already or the objects are too large for it."""
    options = training.data_augmentation_options
    median_object_side = 1 / side_for_objects(images, {0.5: 1})
    has_mosaic = any(option.HasField("random_mosaic") for option in options)
    if median_object_side <= _MAX_MOSAIC_OBJECT_SIDE and not has_mosaic:
        options.insert(0, PreprocessingStep(random_mosaic={}))
