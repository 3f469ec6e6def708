"""Opens the forms of a model that run in TensorFlow: names, checkpoints and graphs."""

import os
from collections.abc import Sequence

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.card_files import card_beside, stored_card
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.zoo import is_name
from object_detection._src.export.formats import MODEL_FORMS
from object_detection._src.export.named import open_named
from object_detection._src.export.runners import CheckpointRunner, GraphRunner
from object_detection._src.export.saved_models import FROZEN_GRAPH
from object_detection._src.export.trained import find_checkpoint, open_trained
from object_detection._src.inference.runner import Runner
from object_detection._src.weights.locate import prefixes_in

_CHECKPOINT_ENDINGS = (".index", ".meta", ".ckpt")


def open_in_tensorflow(path: str, findings: Findings, words: Sequence[str] | None) -> Runner:
    if is_name(path):
        return CheckpointRunner(open_named(path, words, findings))
    return _open(path, findings)


def holds_checkpoints(folder: str) -> bool:
    return any(map(prefixes_in, (folder, files.join(folder, "checkpoint"), RunFolder(folder).best)))


def _open(path: str, findings: Findings) -> Runner:
    if os.path.basename(path) == "saved_model.pb":
        folder = os.path.dirname(path) or "."
        return _open_saved_model(folder) if files.exists(path) else _open(folder, findings)
    if files.is_folder(path):
        return _open_folder(path, findings)
    if not files.exists(path) or path.endswith(_CHECKPOINT_ENDINGS) or ".data-" in path[-25:]:
        return _open_checkpoint(path, findings)
    if not path.endswith(".pb"):
        raise UserError(f"{path} is not a model. {MODEL_FORMS}")
    folder = os.path.dirname(files.absolute(path))
    return GraphRunner(path, card_beside(path, [folder]))


def _open_saved_model(path: str) -> Runner:
    folder = files.absolute(path)
    return GraphRunner(
        path, stored_card([path]) or card_beside(path, [folder, os.path.dirname(folder)])
    )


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
        raise UserError(f"{path} holds no checkpoint and no SavedModel. {MODEL_FORMS}")
    return _open(graph, findings)


def _open_checkpoint(path: str, findings: Findings) -> Runner:
    trained = open_trained(find_checkpoint(path, findings, prefer_best=True), findings)
    findings.note(f"Model: {trained.model.name} at step {trained.step:,}, from {trained.prefix}")
    return CheckpointRunner(trained)
