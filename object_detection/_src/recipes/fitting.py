"""Adapts a model's config to the user's data and machine.

The functions choose the number of classes, the input size, the tile size and the schedule.
"""

import collections
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.model_block import block_of, fixed_input_size, set_input_size
from object_detection._src.config.run_length import set_batch_size, set_length
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.families import family_of
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.models.fitting.input_size import input_size, side_for_objects
from object_detection._src.models.registered.registry import is_registered, registration_advice
from object_detection._src.zoo.configs import DEFAULT_PRESET, PRESETS, config_path
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_MIN_OBJECT_PIXELS = 8  # The stride of the finest feature map. Smaller objects are seldom detected.
_VISIBLE_PIXELS = 20  # The side, in input pixels, that small objects should reach.
_USUAL_TILE = 320
_SHRINKAGE_FOR_TILES = 2  # Tiling helps only if resizing shrinks images by more than this factor.
MAX_OVERSIZED_SHARE = 0.1  # A tile size suits the data if at most this share of objects is larger.
_MAX_ENLARGEMENT = 2  # The largest factor by which added classes enlarge the input's side.
_EPOCHS = 20
# The minimum and the maximum number of steps.
_STEPS_ON_CPU = (400, 1500)
_STEPS_ON_GPU = (1500, 60_000)
_MAX_BATCH_ON_CPU = 4


def load_preset(name: str | None, backbone: str | None = None) -> TrainEvalPipelineConfig:
    """Returns the bundled config for a model name, without its input readers.

    `backbone`, if given, is the name under which the user registered a custom backbone. That
    backbone replaces the model's backbone, and the config's `fine_tune_checkpoint` is cleared.
    """
    config = read_pipeline(config_path(name or DEFAULT_PRESET), Findings()).config
    config.ClearField("train_input_reader")
    config.ClearField("eval_input_reader")
    if backbone:
        _replace_backbone(config, backbone)
    return config


def _replace_backbone(config: TrainEvalPipelineConfig, backbone: str) -> None:
    family, model = family_of(config.model)
    if not family.takes_registered_backbones:
        raise UserError(
            f"{flag('backbone')} cannot replace the backbone of the model type "
            f"{model.feature_extractor.type}. Set {flag('model')} to one of these models: "
            f"{', '.join(PRESETS)}."
        )
    if not is_registered(backbone):
        raise UserError(
            f"{flag('backbone', backbone)} names no registered backbone. "
            f"{registration_advice(backbone)}"
        )
    model.feature_extractor.type = backbone
    family.drop_pretraining(model)
    config.train_config.ClearField("fine_tune_checkpoint")


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    names: Mapping[int, str],
    weights: str | None,
    budget: Budget,
    findings: Findings,
) -> None:
    """Sets a bundled config's number of classes, input size, schedule and initial weights.

    Args:
        config: The config, which is changed in place.
        images: The training images.
        names: The class names by id.
        weights: The value of `--weights`: a checkpoint to use instead of the config's, "none" for
            random initialization, or None to keep the config's checkpoint.
        budget: The training time and the hardware that are available.
        findings: Receives notes on the choices.
    """
    family, model = family_of(config.model)
    training = config.train_config
    model.num_classes = max(names)
    family.adapt_config(config, images, budget, findings)
    _fit_schedule(config, len(images), has_gpu=budget.has_gpu)
    if weights == "none":
        training.ClearField("fine_tune_checkpoint")
        training.ClearField("stored_views")
        training.optimizer.ClearField("backbone_rate_factor")
        training.optimizer.ClearField("class_rate_factor")
        family.drop_pretraining(model)
    elif weights:
        training.fine_tune_checkpoint = weights


def adapt_earlier_config(
    config: TrainEvalPipelineConfig,
    num_images: int,
    names: Mapping[int, str],
    budget: Budget,
) -> None:
    """Adapts an earlier run's config, in place, for fine-tuning on new data.

    `num_classes` grows to cover the class ids in `names`, and the batch size, learning rate and
    number of steps are chosen anew.

    The rest of the model stays as it was trained.
    """
    model = block_of(config)
    model.num_classes = max(model.num_classes, *names)
    _fit_schedule(config, num_images, has_gpu=budget.has_gpu)


def fit_to_added_classes(
    config: TrainEvalPipelineConfig, images: Sequence[CheckedSample], findings: Findings
) -> None:
    """Increases the input size in `config`, in place, if the objects in `images` are too small.

    This is used when an earlier run's model is fine-tuned on data that has new classes. The input's
    height and width grow by a factor of at most `_MAX_ENLARGEMENT`, and only if the model's
    architecture allows its input size to change.
    """
    size = fixed_input_size(config)
    family, _ = family_of(config.model)
    if not (size and family.has_adjustable_input):
        return
    side = math.sqrt(math.prod(size))
    wanted = side_for_objects(images, {0.1: _VISIBLE_PIXELS})
    larger = input_size(images, wanted, least=side, most=_MAX_ENLARGEMENT * side)
    if wanted > side and math.prod(larger) > math.prod(size):
        set_input_size(config, *larger)
        findings.note(
            f"The model's input size is increased from {size[1]}x{size[0]}, because the new "
            "data's objects are small"
        )


def fit_to_tiles(config: TrainEvalPipelineConfig, tiles: Sequence[CheckedSample]) -> None:
    """Increases the model's input size, in place, if the objects in `tiles` would be too small.

    The input size never grows beyond the size of the tiles. A config without a fixed input size is
    not changed.
    """
    size = fixed_input_size(config)
    if not size:
        return
    wanted = side_for_objects(tiles, {0.1: _VISIBLE_PIXELS})
    side = math.sqrt(math.prod(size))
    if wanted > side:
        set_input_size(config, *input_size(tiles, wanted, least=side, most=math.inf))


def needed_tile(config: TrainEvalPipelineConfig, images: Sequence[CheckedSample]) -> int:
    """Returns a tile size to train with, or 0 if the images need not be cut into tiles.

    Tiles are needed if resizing whole images to the model's input size shrinks them a lot, and
    leaves most objects too small to detect.
    """
    total = sum(len(image.shapes) for image in images)
    most_are_tiny = 2 * _tiny_objects(config, images).total() > total
    if most_are_tiny and _shrinks_much(config, images):
        return _suggested_tile(images)
    return 0


def warn_of_small_objects(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    findings: Findings,
    *,
    has_size_flag: bool,
) -> None:
    """Warns about the objects that are too small to be detected at the model's input size.

    The warning suggests training on tiles if all three of these hold:

    - Resizing to the model's input more than halves the median image's sides.
    - At most `MAX_OVERSIZED_SHARE` of the objects are larger than the suggested tile.
    - The objects that are larger than that tile do not outnumber the objects that are too small.

    Otherwise the warning suggests a larger input size. It names `--image_size` if `has_size_flag`
    is true, which means that the user's command has that flag.
    """
    counts = _tiny_objects(config, images)
    if not counts.total():
        return
    total = sum(len(image.shapes) for image in images)
    tile = _suggested_tile(images)
    num_oversized = objects_larger_than(tile, images).total()
    tiles_help = num_oversized <= min(counts.total(), MAX_OVERSIZED_SHARE * total)
    if tiles_help and _shrinks_much(config, images):
        advice = f"Train on tiles, with {flag('tile', tile)}."
    elif has_size_flag:
        advice = f"Use a larger {flag('image_size')}."
    else:
        advice = "Raise the input size in the config's image_resizer."
    findings.warn(
        f"{counts.total():,} of {total:,} training objects are under {_MIN_OBJECT_PIXELS} pixels "
        f"at the model's input size, so few of them will be detected. {advice}",
        max(counts, key=counts.__getitem__),
    )


def objects_larger_than(tile: int, images: Sequence[CheckedSample]) -> collections.Counter[str]:
    """Counts the objects that are wider or taller than `tile` pixels, by image path."""
    counts = collections.Counter[str]()
    for image in images:
        sides = (image.boxes[:, 2:] - image.boxes[:, :2]) * image.picture.size
        counts[image.path] += int((sides > tile).any(axis=1).sum())
    return +counts  # Without the images that have none.


def _tiny_objects(
    config: TrainEvalPipelineConfig, images: Sequence[CheckedSample]
) -> collections.Counter[str]:
    """Counts each image's objects that are too small to detect at the model's input size.

    The result is keyed by image path. Too small means an area under `_MIN_OBJECT_PIXELS` squared.
    """
    counts = collections.Counter[str]()
    for image in images:
        sides = (image.boxes[:, 2:] - image.boxes[:, :2]) * _resized_size(config, image)
        counts[image.path] += int((sides.prod(axis=1) < _MIN_OBJECT_PIXELS**2).sum())
    return counts


def _shrinks_much(config: TrainEvalPipelineConfig, images: Sequence[CheckedSample]) -> bool:
    """Returns whether resizing to the model's input size shrinks the images by more than half.

    The comparison is of side lengths, not areas, and uses the median ratio over `images`.
    """
    ratios = [
        math.prod(image.picture.size) / _resized_size(config, image).prod() for image in images
    ]
    return bool(np.median(ratios) > _SHRINKAGE_FOR_TILES**2)


def _resized_size(config: TrainEvalPipelineConfig, image: CheckedSample) -> NDArray[np.float64]:
    """Returns an image's height and width in pixels after the model's resizer."""
    resizer = block_of(config).image_resizer
    size = np.array(fixed_input_size(config) or image.picture.size, float)
    if resizer.HasField("keep_aspect_ratio_resizer"):
        bounds = resizer.keep_aspect_ratio_resizer
        size *= min(bounds.min_dimension / size.min(), bounds.max_dimension / size.max())
    return size


def _suggested_tile(images: Sequence[CheckedSample]) -> int:
    """Returns a tile size in pixels, a multiple of 32, at which small objects are detectable.

    The size is found in three steps:

    - Assume that each tile is resized to a side of `_USUAL_TILE` pixels. Take the largest tile size
      at which three quarters of the objects then have a side of at least `_VISIBLE_PIXELS`.
    - If that size is below `_USUAL_TILE`, raise it to `_USUAL_TILE`.
    - Cap the size at about half of the median image's longer side.
    """
    areas = []
    for image in images:
        box_sizes = (image.boxes[:, 2:] - image.boxes[:, :2]) * image.picture.size
        areas.append(box_sizes.prod(axis=1))
    small_object_side = math.sqrt(np.quantile(np.concatenate(areas), 0.25))
    wanted = _USUAL_TILE * max(small_object_side / _VISIBLE_PIXELS, 1)
    largest = np.median([max(image.picture.size) for image in images]) / 2
    return 32 * max(round(min(wanted, largest) / 32), 1)


def _fit_schedule(config: TrainEvalPipelineConfig, num_images: int, *, has_gpu: bool) -> None:
    """Sets the batch size for the device, and the number of steps for about `_EPOCHS` epochs.

    The learning rate is scaled with the batch size, and the number of steps is clipped to a fixed
    range, which differs between CPU and GPU.
    """
    training = config.train_config
    if has_gpu:
        family, _ = family_of(config.model)
        batch_size = max(training.batch_size, family.min_batch_on_gpu)
        min_steps, max_steps = _STEPS_ON_GPU
    else:
        batch_size = min(training.batch_size, _MAX_BATCH_ON_CPU)
        min_steps, max_steps = _STEPS_ON_CPU
    set_batch_size(training, min(batch_size, num_images))
    steps = _EPOCHS * num_images // training.batch_size
    set_length(training, int(np.clip(steps, min_steps, max_steps)))
