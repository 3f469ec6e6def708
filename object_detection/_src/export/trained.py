"""Opens a checkpoint, with the config and the label map that belong to it."""

import functools
import os
from dataclasses import dataclass, replace

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.checks import weights
from object_detection._src.config.card import ModelCard
from object_detection._src.config.card_files import card_near, config_near, keep_keypoints_at_hand
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.datasets.provenance import images_trained_on
from object_detection._src.evaluation.analysis import OPERATING_POINT
from object_detection._src.models.builders.detector_builder import Model, build_for
from object_detection._src.models.builders.timm_variant import fit_type_to_weights
from object_detection._src.models.families import settle
from object_detection._src.reporting.history import evaluations
from object_detection._src.weights.locate import locate, number_of, prefixes_in
from object_detection._src.weights.reader import Checkpoint, DamagedCheckpointError
from object_detection._src.weights.restore import load_for_inference, locate_by_step, newest_whole


@dataclass(frozen=True)
class Trained:
    """A model that was built from its config, with a checkpoint's weights in it."""

    prefix: str
    step: int
    pipeline: Pipeline
    model: Model
    card: ModelCard


def find_checkpoint(path: str, findings: Findings, *, prefer_best: bool) -> str:
    """Takes a run folder, an unpacked download, a prefix, or one of a checkpoint's files."""
    paths.refuse_unusable(path)
    if not (files.exists(path) or files.exists(f"{path}.index") or "ckpt" in path[-20:]):
        raise paths.not_found(path)
    if not files.is_folder(path):
        return locate_by_step(path, findings)
    if prefer_best and (best := prefixes_in(RunFolder(path).best)):
        try:
            Checkpoint(best[-1]).verify()
            return best[-1]
        except DamagedCheckpointError as error:
            if not prefixes_in(path):
                raise
            findings.warn(f"{error} The run's newest checkpoint is used instead.")
    whole, _ = newest_whole(path, findings)
    findings.raise_errors()
    present = prefixes_in(path) or prefixes_in(files.join(path, "checkpoint"))
    return whole.prefix if whole else present[-1] if present else locate(path, findings)


def open_trained(prefix: str, findings: Findings, pipeline: Pipeline | None = None) -> Trained:
    """Without a `pipeline`, the config beside the checkpoint is used."""
    checkpoint, folders = Checkpoint(prefix), _home_folders(prefix)
    if pipeline is None or _has_superseded(pipeline, folders):
        pipeline = config_near(folders, findings)
    elif changes := weights.changed_settings(
        RunFolder(folders[0]), pipeline, without="post_processing"
    ):
        findings.warn(f"The config is not the one that was trained: {'; '.join(changes)}.")
    if pipeline is None:
        raise UserError(f"{folders[0]} holds no pipeline.config. Put there the one of {prefix}.")
    fit_type_to_weights(pipeline, Findings())
    keep_keypoints_at_hand(pipeline, folders)
    settle(pipeline, checkpoint.shapes, findings)
    model = build_for(pipeline, Findings(), seed=0)
    weights.check_fits(checkpoint, model.layout, pipeline)
    averaged = pipeline.config.eval_config.use_moving_averages
    load_for_inference(checkpoint, model.layout, averaged=averaged)
    if checkpoint.scalar("step") == 0 and number_of(prefix):
        findings.warn(f"{prefix} is from step 0, before any training.")
    card = card_near(folders, pipeline)
    run = RunFolder(folders[-1])
    line = evaluations(run).get(checkpoint.step, {})
    if line.get(f"{OPERATING_POINT}/f1"):
        card = replace(card, best_threshold=line[f"{OPERATING_POINT}/threshold"])
    if run.has_recorded_config:
        card = replace(card, training_images=functools.partial(images_trained_on, run))
    return Trained(prefix, checkpoint.step, pipeline, model, card)


def _has_superseded(pipeline: Pipeline, folders: list[str]) -> bool:
    """Returns whether `pipeline` is a run's later config, for a `best/` that has kept its own."""
    run = RunFolder(folders[-1])
    if folders[0] != run.best or run.best_config == run.config:
        return False
    return pipeline.config.model == read_pipeline(run.config, Findings()).config.model


def _home_folders(prefix: str) -> list[str]:
    folder = os.path.dirname(files.absolute(prefix))
    is_inner = (
        folder == RunFolder(os.path.dirname(folder)).best
        or os.path.basename(folder) == "checkpoint"
    )
    return [folder, os.path.dirname(folder)] if is_inner else [folder]
