"""Fits a preset's config to a data set and to the machine."""

import collections
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.findings import Findings
from object_detection._src.config.model_block import block_of, fixed_input_size, set_input_size
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_length import set_batch_size, set_length
from object_detection._src.config.zoo import DEFAULT_PRESET, config_path
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.models.budget import Budget
from object_detection._src.models.families import family_of
from object_detection._src.models.input_size import input_size, side_for_objects
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_LEAST_PIXELS = 8  # The finest features are this far apart.
_VISIBLE_PIXELS, _USUAL_TILE, _SHRINKAGE_FOR_TILES = 20, 320, 2
_MOST_ENLARGEMENT = 2
_EPOCHS = 20
_STEPS_ON_CPU, _STEPS_ON_GPU = (400, 1500), (1500, 60_000)  # The fewest and the most.
_MAX_BATCH_ON_CPU = 4


def load_preset(name: str | None) -> TrainEvalPipelineConfig:
    """Returns the config of a preset or a zoo name, without its input readers."""
    config = read_pipeline(config_path(name or DEFAULT_PRESET), Findings()).config
    config.ClearField("train_input_reader")
    config.ClearField("eval_input_reader")
    return config


def adapt_config(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    names: Mapping[int, str],
    weights: str | None,
    budget: Budget,
    findings: Findings,
) -> None:
    """Sets the classes, input size, schedule and first weights, in place.

    `images` are the training images, `names` the classes by id, and `weights` is `--weights`.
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
    """As `adapt_config`, for an earlier run's config, whose model stays as it was trained."""
    model = block_of(config)
    model.num_classes = max(model.num_classes, *names)
    _fit_schedule(config, num_images, has_gpu=budget.has_gpu)


def fit_to_added_classes(
    config: TrainEvalPipelineConfig, images: Sequence[CheckedSample], findings: Findings
) -> None:
    """Enlarges the input of an earlier run's preset, if the new classes' objects need that."""
    size = fixed_input_size(config)
    if not (size and config.model.HasField("anchor_free")):
        return
    side = math.sqrt(math.prod(size))
    wanted = side_for_objects(images, {0.1: _VISIBLE_PIXELS})
    larger = input_size(images, wanted, least=side, most=_MOST_ENLARGEMENT * side)
    if wanted > side and math.prod(larger) > math.prod(size):
        set_input_size(config, *larger)
        findings.note(f"The input grows from {size[1]}x{size[0]}, so that the new classes show")


def fit_to_tiles(config: TrainEvalPipelineConfig, tiles: Sequence[CheckedSample]) -> None:
    """Tiles are for small objects, so the input grows up to their own size if those need it."""
    if size := fixed_input_size(config):
        wanted, least = side_for_objects(tiles, {0.1: _VISIBLE_PIXELS}), math.sqrt(math.prod(size))
        if wanted > least:
            set_input_size(config, *input_size(tiles, wanted, least=least, most=math.inf))


def needed_tile(config: TrainEvalPipelineConfig, images: Sequence[CheckedSample]) -> int:
    """Returns a tile size if most objects would vanish when whole images are shrunk, or else 0."""
    total = sum(len(image.shapes) for image in images)
    most_vanish = 2 * _tiny_objects(config, images).total() > total
    return _suggested_tile(images) if most_vanish and _shrinks_much(config, images) else 0


def warn_of_small_objects(
    config: TrainEvalPipelineConfig, images: Sequence[CheckedSample], findings: Findings
) -> None:
    """Warns of the objects that are too small to be found at the model's input size."""
    counts = _tiny_objects(config, images)
    if not counts.total():
        return
    total = sum(len(image.shapes) for image in images)
    advice = "Give `train` a larger --image_size."
    if _shrinks_much(config, images):
        advice = f"Train on tiles, with --tile {_suggested_tile(images)}."
    findings.warn(
        f"{counts.total():,} of {total:,} training objects come to under {_LEAST_PIXELS} pixels at "
        f"the input size, where few are found. {advice}",
        max(counts, key=counts.__getitem__),
    )


def _tiny_objects(
    config: TrainEvalPipelineConfig, images: Sequence[CheckedSample]
) -> collections.Counter[str]:
    """Counts the objects under `_LEAST_PIXELS` at the input size, by their image's path."""
    counts = collections.Counter[str]()
    for image in images:
        sides = (image.boxes[:, 2:] - image.boxes[:, :2]) * _resized(config, image)
        counts[image.path] += int((sides.prod(axis=1) < _LEAST_PIXELS**2).sum())
    return counts


def _shrinks_much(config: TrainEvalPipelineConfig, images: Sequence[CheckedSample]) -> bool:
    ratios = [math.prod(image.picture.size) / _resized(config, image).prod() for image in images]
    return bool(np.median(ratios) > _SHRINKAGE_FOR_TILES**2)


def _resized(config: TrainEvalPipelineConfig, image: CheckedSample) -> NDArray[np.float64]:
    """Returns an image's height and width at the model's input."""
    resizer = block_of(config).image_resizer
    size = np.array(fixed_input_size(config) or image.picture.size, float)
    if resizer.HasField("keep_aspect_ratio_resizer"):
        bounds = resizer.keep_aspect_ratio_resizer
        size *= min(bounds.min_dimension / size.min(), bounds.max_dimension / size.max())
    return size


def _suggested_tile(images: Sequence[CheckedSample]) -> int:
    """Returns the size at which the small objects show, once a tile is shrunk to the usual one."""
    areas = [((x.boxes[:, 2:] - x.boxes[:, :2]) * x.picture.size).prod(axis=1) for x in images]
    side = math.sqrt(np.quantile(np.concatenate(areas), 0.25))
    largest = np.median([max(image.picture.size) for image in images]) / 2
    return 32 * max(round(min(_USUAL_TILE * max(side / _VISIBLE_PIXELS, 1), largest) / 32), 1)


def _fit_schedule(config: TrainEvalPipelineConfig, num_images: int, *, has_gpu: bool) -> None:
    """Sets the batch size for the device, scales the rate with it, and aims at `_EPOCHS`."""
    training = config.train_config
    if has_gpu:
        batch_size = max(training.batch_size, family_of(config.model)[0].min_batch_on_gpu)
    else:
        batch_size = min(training.batch_size, _MAX_BATCH_ON_CPU)
    set_batch_size(training, min(batch_size, num_images))
    steps = _EPOCHS * num_images // training.batch_size
    set_length(training, int(np.clip(steps, *(_STEPS_ON_GPU if has_gpu else _STEPS_ON_CPU))))
