"""Opens a checkpoint, with the config and the label map that belong to it."""

import functools
import os
from dataclasses import dataclass, replace

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.artifacts.card_files import (
    card_near,
    config_near,
    keep_keypoints_at_hand,
)
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.data.records.provenance import images_trained_on
from object_detection._src.evaluation.operating_point import with_operating_point
from object_detection._src.loading.checkpoint_fit import changed_settings, check_fits
from object_detection._src.models.builders.detector_builder import Model, build_for
from object_detection._src.models.builders.timm_variant import fit_type_to_weights
from object_detection._src.models.families import settle
from object_detection._src.reporting.history import evaluations
from object_detection._src.weights.locate import locate, number_of, prefixes_in
from object_detection._src.weights.reader import Checkpoint, DamagedCheckpointError
from object_detection._src.weights.restore import load_for_inference, locate_by_step, newest_whole


@dataclass(frozen=True)
class Trained:
    """A model with a checkpoint's weights loaded, plus its config and metadata (`card`)."""

    prefix: str
    step: int
    pipeline: Pipeline
    model: Model
    card: ModelCard


def find_checkpoint(path: str, findings: Findings, *, prefer_best: bool) -> str:
    """Returns the prefix of the checkpoint that a path refers to.

    Args:
        path: A run folder, an unpacked model zoo download, a checkpoint prefix, or one of a
            checkpoint's files.
        findings: Collects warnings, such as about damaged checkpoints.
        prefer_best: For a run folder, whether to take the best checkpoint instead of the newest.
    """
    paths.refuse_unusable(path)
    if not (files.exists(path) or files.exists(f"{path}.index") or "ckpt" in path[-20:]):
        raise paths.not_found(path)
    if not files.is_folder(path):
        return locate_by_step(path, findings)
    best = prefixes_in(RunFolder(path).best) if prefer_best else []
    if best:
        try:
            checkpoint = Checkpoint(best[-1])
            checkpoint.verify()
            # Skip `best/` if it holds the untrained weights, and only step 0 was evaluated.
            if (
                checkpoint.step
                or list(evaluations(RunFolder(path))) != [0]
                or not prefixes_in(path)
            ):
                return best[-1]
        except DamagedCheckpointError as error:
            if not prefixes_in(path):
                raise
            findings.warn(f"{error} The run's newest checkpoint is used instead.")
    newest_intact, _ = newest_whole(path, findings)
    findings.raise_errors()
    prefixes = prefixes_in(path) or prefixes_in(files.join(path, "checkpoint"))
    if newest_intact:
        return newest_intact.prefix
    if prefixes:
        return prefixes[-1]
    return locate(path, findings)


def open_trained(prefix: str, findings: Findings, pipeline: Pipeline | None = None) -> Trained:
    """Builds a model from its config, and loads a checkpoint's weights into it for inference.

    Args:
        prefix: The checkpoint.
        findings: Collects warnings, such as about a config that differs from the config used in
            training.
        pipeline: The config. By default, the config beside the checkpoint is used.
    """
    checkpoint = Checkpoint(prefix)
    folders = _config_folders(prefix)
    if pipeline is None or _is_newer_than_best(pipeline, folders):
        pipeline = config_near(folders, findings)
    else:
        changes = changed_settings(RunFolder(folders[0]), pipeline, without="post_processing")
        if changes:
            findings.warn(
                f"The config differs from the config used in training: {'; '.join(changes)}."
            )
    if pipeline is None:
        raise UserError(
            f"{folders[0]} holds no pipeline.config. Copy the config that {prefix} was trained "
            "with into that folder."
        )
    fit_type_to_weights(pipeline, Findings())
    keep_keypoints_at_hand(pipeline, folders)
    settle(pipeline, checkpoint.shapes, findings)
    model = build_for(pipeline, Findings(), seed=0, initializes=False)
    check_fits(checkpoint, model.layout, pipeline)
    averaged = pipeline.config.eval_config.use_moving_averages
    load_for_inference(checkpoint, model.layout, averaged=averaged)
    if checkpoint.scalar("step") == 0 and number_of(prefix):
        findings.warn(f"{prefix} is from step 0, before any training.")
    card = card_near(folders, pipeline)
    run = RunFolder(folders[-1])
    card = with_operating_point(card, evaluations(run).get(checkpoint.step, {}))
    if run.has_recorded_config:
        card = replace(card, training_images=functools.partial(images_trained_on, run))
    return Trained(prefix, checkpoint.step, pipeline, model, card)


def _is_newer_than_best(pipeline: Pipeline, folders: list[str]) -> bool:
    """Returns whether `pipeline` is a run's current config, but the checkpoint needs an older one.

    This happens when training continues with a different model or tile size. The earlier best
    checkpoint then stays in `best/`, together with a copy of the config that it was trained with.

    Args:
        pipeline: The config that the caller wants to use. It counts as the run's current config if
            their `model` blocks are equal.
        folders: The checkpoint's own folder first, and the run's folder last.
    """
    run = RunFolder(folders[-1])
    if folders[0] != run.best or run.best_config == run.config:
        return False
    return pipeline.config.model == read_pipeline(run.config, Findings()).config.model


def _config_folders(prefix: str) -> list[str]:
    """Returns the folders that may hold a checkpoint's config and label map, nearest first.

    These are the checkpoint's own folder and, if that is `best/` or `checkpoint/`, its parent.
    """
    folder = os.path.dirname(files.absolute(prefix))
    parent = os.path.dirname(folder)
    if folder == RunFolder(parent).best or os.path.basename(folder) == "checkpoint":
        return [folder, parent]
    return [folder]
