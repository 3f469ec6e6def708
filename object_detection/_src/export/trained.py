"""Opens a checkpoint, with the config and the label map that belong to it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.checks import weights
from object_detection._src.config.label_map import read_label_map
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.published import COCO_LABEL_MAP, coco_label_map
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.export.card import ModelCard
from object_detection._src.models.builders.detector_builder import Model, build_model
from object_detection._src.models.builders.timm_variant import fit_type_to_weights
from object_detection._src.weights.locate import locate, number_of, prefixes_in
from object_detection._src.weights.reader import Checkpoint, DamagedCheckpointError
from object_detection._src.weights.restore import load_for_inference, newest_whole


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
        return locate(path, findings)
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
    if pipeline is None:
        pipeline = config_near(folders, findings)
    elif changes := weights.changed_settings(
        RunFolder(folders[0]), pipeline, without="post_processing"
    ):
        findings.warn(f"The config is not the one that was trained: {'; '.join(changes)}.")
    if pipeline is None:
        raise UserError(f"{folders[0]} holds no pipeline.config. Put there the one of {prefix}.")
    fit_type_to_weights(pipeline, Findings())
    with pipeline.locating_errors():
        model = build_model(pipeline.config.model, seed=0)
    weights.check_fits(checkpoint, model.layout, pipeline)
    averaged = pipeline.config.eval_config.use_moving_averages
    load_for_inference(checkpoint, model.layout, averaged=averaged)
    if checkpoint.scalar("step") == 0 and number_of(prefix):
        findings.warn(f"{prefix} is from step 0, before any training.")
    _follow_move(pipeline, folders[-1])
    return Trained(prefix, checkpoint.step, pipeline, model, card_near(folders, pipeline))


def config_near(folders: list[str], findings: Findings) -> Pipeline | None:
    path = _own_or_only(folders, (RunFolder(folder).config for folder in folders), (".config",))
    return read_pipeline(path, findings) if path else None


def card_near(folders: list[str], pipeline: Pipeline | None) -> ModelCard:
    """Takes the class names from a label map in `folders`, or else from the config's."""
    usual = [RunFolder(folder).label_map for folder in folders]
    if pipeline:
        readers = [*pipeline.config.eval_input_reader, pipeline.config.train_input_reader]
        named = [reader.label_map_path for reader in readers]
        usual += [path for path in named if is_at_hand(path, folders[0])]
        if any(path.endswith(COCO_LABEL_MAP) for path in named):
            usual.append(coco_label_map())
    if not (path := _own_or_only(folders, usual, (".pbtxt",))):
        return ModelCard(pipeline, {}, {})
    label_map = read_label_map(path)
    shown, stored = label_map.names(display=True), label_map.names()
    return ModelCard(
        pipeline, shown, {id_: name for id_, name in stored.items() if name != shown[id_]}
    )


def is_at_hand(path: str, model_path: str) -> bool:
    """Opening a model never reaches out to a bucket that only its config names."""
    return bool(path) and files.scheme(path) in (None, files.scheme(model_path))


def _home_folders(prefix: str) -> list[str]:
    folder = os.path.dirname(files.absolute(prefix))
    is_inner = (
        folder == RunFolder(os.path.dirname(folder)).best
        or os.path.basename(folder) == "checkpoint"
    )
    return [folder, os.path.dirname(folder)] if is_inner else [folder]


def _own_or_only(folders: list[str], usual: Iterable[str], endings: tuple[str, ...]) -> str | None:
    if found := next((p for p in usual if files.exists(p) and not files.is_folder(p)), None):
        return found
    others = [
        files.join(folder, name)
        for folder in folders
        for name in files.names_in(folder)
        if name.endswith(endings) and "graph" not in name
    ]
    return others[0] if len(others) == 1 else None


def _follow_move(pipeline: Pipeline, folder: str) -> None:
    run = RunFolder(folder)
    if files.exists(run.data):
        run.relink_data(pipeline.config)
