"""Fits a preset's config to a data set and to the machine."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_length import set_length
from object_detection._src.config.settings import chosen
from object_detection._src.config.zoo import DEFAULT_PRESET, config_path
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.models.budget import Budget
from object_detection._src.models.families import family_of
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_LEAST_PIXELS = 8  # The finest features are this far apart.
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
    _warn_of_small_objects(model.image_resizer, images, findings)
    _fit_schedule(config, len(images), has_gpu=budget.has_gpu)
    if weights == "none":
        training.ClearField("fine_tune_checkpoint")
        training.ClearField("stored_views")
        training.optimizer.ClearField("backbone_rate_factor")
        training.optimizer.ClearField("class_rate_factor")
        family.drop_pretraining(model)
    elif weights:
        training.fine_tune_checkpoint = weights


def _warn_of_small_objects(
    resizer: Any, images: Sequence[CheckedSample], findings: Findings
) -> None:
    fixed, bounded = resizer.fixed_shape_resizer, resizer.keep_aspect_ratio_resizer
    counts = {}
    for image in images:
        size = np.array(image.picture.size)
        if resizer.HasField("fixed_shape_resizer"):
            size = np.array([fixed.height, fixed.width])
        elif resizer.HasField("keep_aspect_ratio_resizer"):
            size = size * min(
                bounded.min_dimension / size.min(), bounded.max_dimension / size.max()
            )
        areas = ((image.boxes[:, 2:] - image.boxes[:, :2]) * size).prod(axis=1)
        counts[image.path] = int((areas < _LEAST_PIXELS**2).sum())
    if small := sum(counts.values()):
        total = sum(len(image.shapes) for image in images)
        findings.warn(
            f"{small:,} of {total:,} training objects come to under {_LEAST_PIXELS} pixels at the "
            "input size, where few are found. Enlarge the image_resizer, or cut the images up.",
            max(counts, key=counts.__getitem__),
        )


def _fit_schedule(config: TrainEvalPipelineConfig, num_images: int, *, has_gpu: bool) -> None:
    """Sets the batch size for the device, scales the rate with it, and aims at `_EPOCHS`."""
    training = config.train_config
    before = training.batch_size
    if not has_gpu:
        training.batch_size = min(before, _MAX_BATCH_ON_CPU)
    else:
        training.batch_size = max(before, family_of(config.model)[0].min_batch_on_gpu)
    training.batch_size = min(training.batch_size, num_images)
    kind, optimizer = chosen(training.optimizer, "train_config.optimizer")
    cosine = optimizer.learning_rate.cosine_decay_learning_rate
    # The rate grows with the batch for momentum, and with its square root for Adam.
    factor = (training.batch_size / before) ** (0.5 if kind == "adam_optimizer" else 1)
    for name in ("learning_rate_base", "warmup_learning_rate"):
        setattr(cosine, name, float(f"{getattr(cosine, name) * factor:.2g}"))
    steps = _EPOCHS * num_images // training.batch_size
    set_length(training, int(np.clip(steps, *(_STEPS_ON_GPU if has_gpu else _STEPS_ON_CPU))))
