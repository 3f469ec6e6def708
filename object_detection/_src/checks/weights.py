"""Finds a run's first weights: in its own folder, or in a fine-tune checkpoint."""

import itertools
import logging
import os

from object_detection._src.base import files
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import Counter
from object_detection._src.checks.locations import resolve
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.run_files import config_in
from object_detection._src.config.settings import settings_in
from object_detection._src.config.zoo import ZOO
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.builders.feature_types import timm_twin
from object_detection._src.weights import pretrained
from object_detection._src.weights.fine_tune import FineTuning, describe, plan_fine_tuning
from object_detection._src.weights.layout import Part
from object_detection._src.weights.locate import locate, number_of, prefixes_in
from object_detection._src.weights.reader import Checkpoint, DamagedCheckpointError
from slim.batch_norm import BatchNorm
from slim.weights import layers_of

logger = logging.getLogger(__name__)

_FEATURES = (Part.BACKBONE, Part.NECK)
_PARTS = {
    "classification": (Part.BACKBONE,),
    "detection": _FEATURES,
    "fine_tune": _FEATURES,
    "full": tuple(Part),
}
_FIELD = "train_config.fine_tune_checkpoint"


def newest_whole(folder: str, findings: Findings) -> tuple[Checkpoint | None, list[str]]:
    """Returns the run's newest checkpoint that is intact, and the damaged ones after it."""
    damaged: dict[str, DamagedCheckpointError] = {}
    for prefix in reversed(prefixes_in(folder)):
        if number_of(prefix) is None or os.path.basename(prefix) == "ckpt-0":
            continue  # A download or an export, not a run's.
        try:
            checkpoint = Checkpoint(prefix)
            checkpoint.verify()
        except DamagedCheckpointError as error:
            damaged[prefix] = error
            continue
        for problem in damaged.values():
            findings.warn(f"{problem} Falling back to {prefix}.")
        return checkpoint, list(damaged)
    if damaged:
        findings.error(
            f"{next(iter(damaged.values()))} No older one is whole: use a new model_dir."
        )
    return None, []


def check_fits(checkpoint: Checkpoint, model: Model, pipeline: Pipeline) -> None:
    """Refuses a checkpoint that does not hold this very model, naming the settings that differ."""
    problem = next(filter(None, map(checkpoint.mismatch, model.layout)), None)
    if problem is None:
        return
    changes = changed_settings(os.path.dirname(checkpoint.prefix), pipeline)
    cause = (
        f"These settings changed: {'; '.join(changes)}"
        if changes
        else f"It holds {describe(checkpoint)}"
    )
    raise UserError(
        f"{checkpoint.prefix} is of another model than {pipeline.path}: {problem}. {cause}. "
        "Use the config that it was trained with. To train another model, use a new model_dir."
    )


def load_for_inference(checkpoint: Checkpoint, model: Model, pipeline: Pipeline) -> None:
    check_fits(checkpoint, model, pipeline)
    checkpoint.load(model.layout)
    averaged = pipeline.config.eval_config.use_moving_averages
    # An evaluator's best/, a download and an export hold the weights that are meant already.
    is_raw = number_of(checkpoint.prefix) and checkpoint.scalar("score") is None
    if averaged and not checkpoint.load(model.layout, "averages") and is_raw:
        logger.warning(
            "%s has no averaged weights, so use_moving_averages has no effect.", checkpoint.prefix
        )


def locate_fine_tune_checkpoint(pipeline: Pipeline, findings: Findings) -> Checkpoint:
    config = pipeline.config.train_config

    def find(source: str) -> str:
        fetched = pretrained.fetch(source, lambda task, size: Counter(task, size).advance)
        try:
            return fetched or locate(source, findings)
        except UserError as error:
            named = next((name for name in ZOO if name in source), None)
            advice = did_you_mean(source, ZOO) if "/" not in source else ""
            if named and not files.exists(os.path.dirname(source) or source):
                advice = f' To have it downloaded, write "{named}".'
            raise UserError(f"{error}{advice}") from None

    _, prefix = resolve(config.fine_tune_checkpoint, _FIELD, find, pipeline, findings)
    with pipeline.blaming(_FIELD):
        checkpoint = Checkpoint(prefix)
        checkpoint.verify()
    return checkpoint


def fit_type_to_weights(pipeline: Pipeline, findings: Findings) -> None:
    """timm's ResNet is a variant of its own. The run's config records that as its type."""
    model, source = pipeline.config.model, pipeline.config.train_config.fine_tune_checkpoint
    if not pretrained.is_timm(source) or not (family := model.WhichOneof("model")):
        return
    extractor = getattr(model, family).feature_extractor
    if (twin := timm_twin(extractor.type)) not in (None, extractor.type):
        findings.note(f"{source} is for timm's ResNet, so {extractor.type} becomes {twin}")
        extractor.type = twin


def has_frozen_statistics(model: Model) -> bool:
    return any(norm.style.frozen for norm in layers_of(model.detector.backbone, BatchNorm))


def check_fine_tuning(
    checkpoint: Checkpoint, model: Model, pipeline: Pipeline, findings: Findings
) -> FineTuning:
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
    with pipeline.blaming(_FIELD):
        return plan_fine_tuning(
            checkpoint, model.layout, _PARTS["full" if with_heads else kind], model.name, findings
        )


def changed_settings(folder: str, pipeline: Pipeline, without: str | None = None) -> list[str]:
    """Compares a model with the one in a run folder, apart from any block named `without`."""
    try:
        before = _model_settings(read_pipeline(config_in(folder), Findings()))
    except UserError:
        return []
    now = _model_settings(pipeline)
    changed = (path for path in before | now if before.get(path) != now.get(path))
    changed = (path for path in changed if without is None or without not in path)
    return [
        f"{path} was {before.get(path, 'unset')} and is {now.get(path, 'unset')}"
        for path in itertools.islice(changed, 3)
    ]


def _model_settings(pipeline: Pipeline) -> dict[str, str]:
    settings = settings_in(pipeline.config.model, "model.")
    return {
        s.path: str(s.value) for s in settings if not s.descriptor.message_type and not s.is_default
    }
