"""Finds or downloads the fine-tune checkpoint, and chooses which of its weights to load."""

import collections
import os
from collections.abc import Mapping
from dataclasses import replace

from object_detection._src.assembly.locations import resolve
from object_detection._src.base import files
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.loading.named_weights import check_named_weights
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.downloads import fetch_checkpoint
from object_detection._src.weights.fine_tune import FineTuning, plan_fine_tuning
from object_detection._src.weights.layout import Layout, Part
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.weights.restore import locate_by_step
from object_detection._src.zoo.configs import PRETRAINED
from object_detection._src.zoo.tensorflow_zoo import ZOO

_FEATURE_EXTRACTOR = (Part.BACKBONE, Part.NECK)
_PARTS_BY_TYPE = {
    "classification": (Part.BACKBONE,),
    "detection": _FEATURE_EXTRACTOR,
    "fine_tune": _FEATURE_EXTRACTOR,
    "full": tuple(Part),
}
_FIELD = "train_config.fine_tune_checkpoint"


def open_checkpoint(pipeline: Pipeline, findings: Findings) -> Checkpoint:
    """Opens and verifies the config's `fine_tune_checkpoint`, downloading it if necessary.

    `fine_tune_checkpoint` may be a path, a URL or the name of a pretrained model.
    """
    config = pipeline.config.train_config

    def find(source: str) -> str:
        fetched = fetch_checkpoint(source)
        try:
            return fetched or locate_by_step(source, findings)
        except UserError as error:
            named = next((name for name in ZOO if name in source), None)
            advice = ""
            if "/" not in source:
                advice = did_you_mean(source, PRETRAINED)
            if named and not files.exists(os.path.dirname(source) or source):
                advice = f' To download these weights automatically, set the field to "{named}".'
            raise UserError(f"{error}{advice}") from None

    _, prefix = resolve(config.fine_tune_checkpoint, find, pipeline, findings, field=_FIELD)
    with pipeline.locating_errors(_FIELD):
        checkpoint = Checkpoint(prefix)
        checkpoint.verify()
        check_named_weights(config.fine_tune_checkpoint, prefix)
    return checkpoint


def choose_weights(
    checkpoint: Checkpoint,
    model: Model,
    class_names: Mapping[int, str],
    pipeline: Pipeline,
    findings: Findings,
) -> FineTuning:
    """Returns which of a checkpoint's weights to load into the model.

    The config's `fine_tune_checkpoint_type` decides which of the backbone, neck and heads are
    loaded. If that setting is "classification" but the checkpoint holds a detector, or the reverse,
    a warning is added and the checkpoint's actual type is used.
    """
    config = pipeline.config.train_config
    type_field = f"{_FIELD}_type"
    asked = config.fine_tune_checkpoint_type
    if not asked and config.from_detection_checkpoint:
        asked = "detection"
    if asked and asked not in _PARTS_BY_TYPE:
        problem = (
            f"the type {asked!r} is not known.{did_you_mean(asked, _PARTS_BY_TYPE)} "
            "Use detection, classification or full."
        )
        raise UserError(pipeline.describe(type_field, problem))
    if checkpoint.is_detector:
        actual = "detection"
    else:
        actual = "classification"
    checkpoint_type = actual
    asks_for_detector = asked != "classification"
    if asked and asks_for_detector == checkpoint.is_detector:
        checkpoint_type = asked
    elif asked:
        findings.warn(
            pipeline.describe(
                type_field,
                f"the value is {asked!r}, but the checkpoint holds a {actual} model, so "
                f"{actual!r} is used instead.",
            )
        )
    if checkpoint.is_detector and config.load_all_detection_checkpoint_vars:
        checkpoint_type = "full"
    parts = _PARTS_BY_TYPE[checkpoint_type]
    class_weights = None
    with pipeline.locating_errors(_FIELD):
        if Part.HEADS in parts:
            class_weights = model.family.class_weights(checkpoint, model.layout, class_names)
        fine_tuning = plan_fine_tuning(
            checkpoint, model.layout, parts, model.name, findings, class_weights
        )
    return _with_fallbacks(fine_tuning, model.layout, findings)


def _with_fallbacks(fine_tuning: FineTuning, layout: Layout, findings: Findings) -> FineTuning:
    """Returns `fine_tuning`, extended to load the remaining layers from other checkpoints.

    `layout` lists the model's layers. A layer can name a fallback checkpoint, such as the config's
    `backbone_checkpoint`, which is used if the layer is not loaded from the fine-tune checkpoint.
    """
    loaded = set(fine_tuning.loaded)
    by_source = collections.defaultdict(list)
    for stored in layout:
        if stored.fallback_checkpoint and stored not in loaded:
            by_source[stored.fallback_checkpoint].append(stored)
    for source, layers in by_source.items():
        checkpoint = Checkpoint(fetch_checkpoint(source) or locate_by_step(source, findings))
        for layer in layers:
            problem = checkpoint.mismatch(layer)
            if problem:
                raise UserError(
                    f"The backbone_checkpoint {source} does not fit the model: {problem}. Set "
                    "backbone_checkpoint to a checkpoint of this model's backbone."
                )
        fine_tuning = replace(
            fine_tuning,
            fallbacks=(*fine_tuning.fallbacks, (checkpoint, layers)),
            summary=f"{fine_tuning.summary}, and {len(layers)} layers from {source}",
        )
    return fine_tuning
