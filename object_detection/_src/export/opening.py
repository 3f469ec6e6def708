"""Opens a model in any of its forms."""

import os
from collections.abc import Sequence

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.config.published import PUBLISHED
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.zoo import PRESETS, ZOO
from object_detection._src.export.card import ModelCard
from object_detection._src.export.formats import format_of
from object_detection._src.export.named import is_name, open_named
from object_detection._src.export.runners import CheckpointRunner, GraphRunner, Runner
from object_detection._src.export.saved_models import CARD, FROZEN_GRAPH
from object_detection._src.export.trained import (
    card_near,
    config_near,
    find_checkpoint,
    open_trained,
)
from object_detection._src.weights.locate import prefixes_in

_FORMS = (
    "A model is a run folder, a checkpoint's prefix, an unpacked download, a SavedModel, "
    "a .pb, .tflite or .onnx file, or a name that `object-detection models` lists."
)
_CHECKPOINT_ENDINGS = (".index", ".meta", ".ckpt")


def open_model(path: str, findings: Findings, words: Sequence[str] | None = None) -> Runner:
    """`words` name the classes, for a model that takes any."""
    paths.refuse_unusable(path)
    try:
        if is_name(path):
            return CheckpointRunner(open_named(path, words, findings))
        return _open(path, findings)
    except OSError as error:
        raise UserError(f"{error.filename or path} cannot be read: {error.strerror}.") from None


def _open(path: str, findings: Findings) -> Runner:
    if os.path.basename(path) == "saved_model.pb":
        folder = os.path.dirname(path) or "."
        return _open_saved_model(folder) if files.exists(path) else _open(folder, findings)
    if files.is_folder(path):
        return _open_folder(path, findings)
    if not files.exists(path) or path.endswith(_CHECKPOINT_ENDINGS) or ".data-" in path[-25:]:
        if not files.exists(f"{path}.index") and "ckpt" not in os.path.basename(path):
            raise UserError(f"{paths.not_found(path)}{_advice_on_name(path)} {_FORMS}")
        return _open_checkpoint(path, findings)
    start, folder = files.read(path, 16), os.path.dirname(files.absolute(path))
    if form := format_of(path, start):
        return form.load().open_file(path, lambda: _card_beside([folder]), findings)
    if path.endswith(".pb"):
        return GraphRunner(path, _graph_card(files.join(folder, "saved_model"), [folder]))
    raise UserError(f"{path} is not a model. {_FORMS}")


def _advice_on_name(name: str) -> str:
    if name in PRESETS:
        return f" The preset {name} detects nothing until it is trained: try detr-resnet-50."
    return did_you_mean(name, [*PUBLISHED, *ZOO])


def holds_checkpoints(folder: str) -> bool:
    return any(map(prefixes_in, (folder, files.join(folder, "checkpoint"), RunFolder(folder).best)))


def _open_saved_model(path: str) -> Runner:
    folder = files.absolute(path)
    return GraphRunner(path, _graph_card(path, [folder, os.path.dirname(folder)]))


def _open_folder(path: str, findings: Findings) -> Runner:
    """Checkpoints come first: a run stays a run when an export is put in its folder."""
    names = ("saved_model.pb", "saved_model/saved_model.pb", FROZEN_GRAPH)
    graph = next(filter(files.exists, (files.join(path, name) for name in names)), None)
    if holds_checkpoints(path):
        try:
            return _open_checkpoint(path, findings)
        except UserError as error:
            if graph is None:
                raise
            findings.warn(f"{error}\nUsing {graph} instead of the checkpoint.")
    if graph is None:
        raise UserError(f"{path} holds no checkpoint and no SavedModel. {_FORMS}")
    return _open(graph, findings)


def _open_checkpoint(path: str, findings: Findings) -> Runner:
    trained = open_trained(find_checkpoint(path, findings, prefer_best=True), findings)
    findings.note(f"Model: {trained.model.name} at step {trained.step:,}, from {trained.prefix}")
    return CheckpointRunner(trained)


def _graph_card(saved_model: str, folders: list[str]) -> ModelCard:
    path = files.join(saved_model, CARD)
    return (
        ModelCard.from_json(files.read(path), saved_model)
        if files.exists(path)
        else _card_beside(folders)
    )


def _card_beside(folders: list[str]) -> ModelCard:
    try:
        pipeline = config_near(folders, Findings())
    except UserError:
        pipeline = None  # A graph runs without it.
    return card_near(folders, pipeline)
