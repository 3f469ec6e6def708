"""Finds or downloads the fine-tune checkpoint, and chooses which of its weights to load."""

import collections
import os
from collections.abc import Mapping
from dataclasses import replace

from object_detection._src.base import files
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.checks.named_weights import check_named_weights
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.published import PUBLISHED
from object_detection._src.config.zoo import ZOO
from object_detection._src.engine.locations import resolve
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.downloads import fetch_checkpoint
from object_detection._src.weights.fine_tune import FineTuning, plan_fine_tuning
from object_detection._src.weights.layout import Layout, Part
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.weights.restore import locate_by_step

_FEATURES = (Part.BACKBONE, Part.NECK)
_PARTS = {
    "classification": (Part.BACKBONE,),
    "detection": _FEATURES,
    "fine_tune": _FEATURES,
    "full": tuple(Part),
}
_FIELD = "train_config.fine_tune_checkpoint"


def open_checkpoint(pipeline: Pipeline, findings: Findings) -> Checkpoint:
    """Takes `fine_tune_checkpoint` as a path, a URL or a pretrained model's name."""
    config = pipeline.config.train_config

    def find(source: str) -> str:
        fetched = fetch_checkpoint(source)
        try:
            return fetched or locate_by_step(source, findings)
        except UserError as error:
            named = next((name for name in ZOO if name in source), None)
            advice = did_you_mean(source, [*PUBLISHED, *ZOO]) if "/" not in source else ""
            if named and not files.exists(os.path.dirname(source) or source):
                advice = f' To have it downloaded, write "{named}".'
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
    """Goes by `fine_tune_checkpoint_type`, unless the checkpoint is of the other kind."""
    config, type_field = pipeline.config.train_config, f"{_FIELD}_type"
    asked = config.fine_tune_checkpoint_type or (
        "detection" if config.from_detection_checkpoint else ""
    )
    if asked and asked not in _PARTS:
        problem = (
            f"{asked!r} is not known.{did_you_mean(asked, _PARTS)} "
            "Use detection, classification or full."
        )
        raise UserError(pipeline.describe(type_field, problem))
    kind = held = "detection" if checkpoint.is_detector else "classification"
    if asked and (asked == "classification") == (held == "classification"):
        kind = asked
    elif asked:
        findings.warn(
            pipeline.describe(
                type_field, f"it is {asked!r}, but the checkpoint is for {held}. Using {held!r}."
            )
        )
    with_heads = checkpoint.is_detector and config.load_all_detection_checkpoint_vars
    parts, class_weights = _PARTS["full" if with_heads else kind], None
    with pipeline.locating_errors(_FIELD):
        if Part.HEADS in parts:
            class_weights = model.family.class_weights(checkpoint, model.layout, class_names)
        fine_tuning = plan_fine_tuning(
            checkpoint, model.layout, parts, model.name, findings, class_weights
        )
    return _with_fallbacks(fine_tuning, model.layout, findings)


def _with_fallbacks(fine_tuning: FineTuning, layout: Layout, findings: Findings) -> FineTuning:
    """Loads the layers that the fine-tune checkpoint lacks from their own, if they name one."""
    loaded = set(fine_tuning.loaded)
    by_source = collections.defaultdict(list)
    for stored in layout:
        if stored.fallback_checkpoint and stored not in loaded:
            by_source[stored.fallback_checkpoint].append(stored)
    for source, layers in by_source.items():
        checkpoint = Checkpoint(fetch_checkpoint(source) or locate_by_step(source, findings))
        for problem in filter(None, map(checkpoint.mismatch, layers)):
            raise UserError(f"The backbone_checkpoint {source} does not fit: {problem}.")
        fine_tuning = replace(
            fine_tuning,
            fallbacks=(*fine_tuning.fallbacks, (checkpoint, layers)),
            summary=f"{fine_tuning.summary}, and {len(layers)} layers from {source}",
        )
    return fine_tuning
