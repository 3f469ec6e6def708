"""Fits a preset's config to a data set and to the machine."""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.base.gpus import can_use_gpu
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_length import set_length
from object_detection._src.config.settings import chosen
from object_detection._src.config.zoo import PRESETS, config_path
from object_detection._src.datasets.samples import CheckedSample
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.protos.train_pb2 import TrainConfig

DEFAULT = next(iter(PRESETS))
_STRIDE = 32
# The input is enlarged, up to a limit, until the smallest and the middle class are this wide.
_OBJECT_PIXELS = {0.1: 20, 0.5: 48}
_MOST_ENLARGEMENT = 2.5
# Fewer objects are soon learnt by heart. With more, stronger augmentation only slows a short run.
_FEW_OBJECTS = 500
_LEAST_PIXELS = 8  # The finest features are this far apart.
_PASSES = 20
_STEPS_ON_CPU, _STEPS_ON_GPU = (400, 1500), (1500, 60_000)
_MAX_BATCH_ON_CPU, _MIN_BATCH_ON_GPU = 4, 16


def template(name: str | None) -> TrainEvalPipelineConfig:
    config = read_pipeline(config_path(name or DEFAULT), Findings()).config
    config.ClearField("train_input_reader")
    config.ClearField("eval_input_reader")
    return config


def fit(
    config: TrainEvalPipelineConfig,
    images: Sequence[CheckedSample],
    names: Mapping[int, str],
    weights: str | None,
    findings: Findings,
) -> None:
    family, model = chosen(config.model, "model")
    training = config.train_config
    model.num_classes = max(names)
    if family == "anchor_free":
        size = model.image_resizer.fixed_shape_resizer
        size.height, size.width = _input_size(images, size.height)
        nms = model.batch_non_max_suppression
        most = max(300, 2 * max(len(image.shapes) for image in images))
        nms.max_total_detections = nms.max_detections_per_class = most
        findings.note(f"Input size: {size.width}x{size.height}")
        if sum(len(image.shapes) for image in images) < _FEW_OBJECTS:
            _augment_more(training)
    elif family != "center_net":
        _fit_anchors(model, images, findings)
    _warn_of_small_objects(model.image_resizer, images, findings)
    _fit_schedule(config, len(images))
    if weights == "none":
        training.ClearField("fine_tune_checkpoint")
        training.optimizer.ClearField("backbone_rate_factor")
        if family == "anchor_free":
            model.feature_extractor.frozen_stages = 0
    elif weights:
        training.fine_tune_checkpoint = weights


def _input_size(images: Sequence[CheckedSample], least: int) -> tuple[int, int]:
    """Returns a size of the images' usual shape, at which each class's small objects show."""
    sides = collections.defaultdict(list)
    for image in images:
        own = np.sqrt((image.boxes[:, 2:] - image.boxes[:, :2]).prod(axis=1))
        for shape, side in zip(image.shapes, own, strict=True):
            sides[shape.name].append(side)
    # Classes count alike in mAP, however rare they are.
    typical = [np.median(values) for values in sides.values()]
    wanted = max(n / np.quantile(typical, q, method="lower") for q, n in _OBJECT_PIXELS.items())
    sizes = np.array([image.picture.size for image in images])
    native = np.median(np.sqrt(sizes.prod(axis=1)))
    side = max(min(wanted, _MOST_ENLARGEMENT * least, native), least)
    stretch = math.sqrt(np.clip(np.median(sizes[:, 1] / sizes[:, 0]), 1 / 4, 4))
    height, width = (_STRIDE * round(side * factor / _STRIDE) for factor in (1 / stretch, stretch))
    return height, width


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


def _augment_more(training: TrainConfig) -> None:
    options = training.data_augmentation_options
    zoom = next(option.random_zoom for option in options if option.HasField("random_zoom"))
    zoom.min_scale, zoom.max_scale = 0.6, 1.6
    # Hue is left alone, because it may be what tells classes apart.
    options.add(random_adjust_brightness={"max_delta": 0.15})
    options.add(random_adjust_contrast={"min_delta": 0.8, "max_delta": 1.25})
    options.add(random_adjust_saturation={"min_delta": 0.5, "max_delta": 1.5})


def _fit_anchors(model: Any, images: Sequence[CheckedSample], findings: Findings) -> None:
    """Changes the anchors' shapes but not their number, so that pretrained heads still fit."""
    generators = getattr(model, "anchor_generator", None) or model.first_stage_anchor_generator
    _, anchors = chosen(generators, "anchor_generator")
    fixed = model.image_resizer.fixed_shape_resizer
    is_stretched = model.image_resizer.HasField("fixed_shape_resizer")
    sizes = np.concatenate(
        [
            (image.boxes[:, 2:] - image.boxes[:, :2])
            * ((fixed.height, fixed.width) if is_stretched else image.picture.size)
            for image in images
        ]
    )
    ratios = np.quantile(
        sizes[:, 1] / sizes[:, 0], np.linspace(0.05, 0.95, len(anchors.aspect_ratios))
    )
    ranks = np.argsort(np.argsort(anchors.aspect_ratios))
    anchors.aspect_ratios[:] = np.maximum(ratios[ranks].round(2), 0.05).tolist()
    findings.note(f"Anchors' aspect ratios: {', '.join(f'{r:.2f}' for r in ratios)}")


def _fit_schedule(config: TrainEvalPipelineConfig, num_images: int) -> None:
    training, has_gpu = config.train_config, can_use_gpu()
    before = training.batch_size
    if not has_gpu:
        training.batch_size = min(before, _MAX_BATCH_ON_CPU)
    elif config.model.HasField("anchor_free"):
        training.batch_size = max(before, _MIN_BATCH_ON_GPU)
    training.batch_size = min(training.batch_size, num_images)
    kind, optimizer = chosen(training.optimizer, "train_config.optimizer")
    cosine = optimizer.learning_rate.cosine_decay_learning_rate
    factor = (training.batch_size / before) ** (0.5 if kind == "adam_optimizer" else 1)
    for name in ("learning_rate_base", "warmup_learning_rate"):
        setattr(cosine, name, float(f"{getattr(cosine, name) * factor:.2g}"))
    steps = _PASSES * num_images // training.batch_size
    set_length(training, int(np.clip(steps, *(_STEPS_ON_GPU if has_gpu else _STEPS_ON_CPU))))
