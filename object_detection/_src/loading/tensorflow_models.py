"""Opens models that run in TensorFlow: pretrained ones, checkpoints, SavedModels, frozen graphs."""

import os
from collections.abc import Sequence

from object_detection._src.artifacts.card_files import card_beside, stored_card
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.inference.execution import Execution
from object_detection._src.inference.runner import Runner
from object_detection._src.loading.checkpoint_model import CheckpointModel
from object_detection._src.loading.checkpoint_runner import CheckpointRunner
from object_detection._src.loading.file_formats import FROZEN_GRAPH, MODEL_FORMS
from object_detection._src.loading.graph_runner import GraphRunner
from object_detection._src.loading.named import open_named, open_named_with_cached_graphs
from object_detection._src.loading.placement import Placement, choose_batch_size, choose_dtype
from object_detection._src.loading.trained import find_checkpoint, open_trained
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.zoo.configs import is_name

_CHECKPOINT_ENDINGS = (".index", ".meta", ".ckpt")


def open_in_tensorflow(
    path: str, findings: Findings, words: Sequence[str] | None, execution: Execution
) -> Runner:
    """Opens a model from its path, or a pretrained model by its name.

    `words` are the class names to detect, for an open-vocabulary model.
    """
    if is_name(path):
        placement = Placement.of(execution.device)
        with placement.scope():
            if placement.is_gpu:
                model = CheckpointModel.of(open_named(path, words, findings))
            else:
                model = open_named_with_cached_graphs(path, words, findings)
        return _runner_of(model, findings, execution)
    return _open(path, findings, execution)


def holds_checkpoints(folder: str) -> bool:
    """Returns whether a folder, or its `checkpoint/` or `best/` subfolder, holds a checkpoint."""
    folders = (folder, files.join(folder, "checkpoint"), RunFolder(folder).best)
    return any(map(prefixes_in, folders))


def _open(path: str, findings: Findings, execution: Execution) -> Runner:
    """Opens a SavedModel, a folder, a checkpoint or a frozen graph, according to the path."""
    if os.path.basename(path) == "saved_model.pb":
        folder = os.path.dirname(path) or "."
        if files.exists(path):
            return _open_saved_model(folder, findings, execution)
        return _open(folder, findings, execution)
    if files.is_folder(path):
        return _open_folder(path, findings, execution)
    if not files.exists(path) or path.endswith(_CHECKPOINT_ENDINGS) or ".data-" in path[-25:]:
        return _open_checkpoint(path, findings, execution)
    if not path.endswith(".pb"):
        raise UserError(f"{path} is not a model. {MODEL_FORMS}")
    folder = os.path.dirname(files.absolute(path))
    return GraphRunner(path, card_beside(path, [folder]), execution, findings)


def _open_saved_model(path: str, findings: Findings, execution: Execution) -> Runner:
    """Opens the SavedModel in the folder `path`.

    Its config and class names come from the metadata that was exported with it, or else from the
    files in that folder or its parent.
    """
    folder = files.absolute(path)
    card = stored_card([path]) or card_beside(path, [folder, os.path.dirname(folder)])
    return GraphRunner(path, card, execution, findings)


def _open_folder(path: str, findings: Findings, execution: Execution) -> Runner:
    """Opens the model in a folder: its checkpoint if it has one, or else its exported graph.

    The exported graph is a SavedModel or a frozen graph. It is also used, with a warning, if the
    checkpoint cannot be opened. The checkpoint is preferred so that exporting a model into a
    training run's folder does not change what that folder loads.
    """
    names = ("saved_model.pb", "saved_model/saved_model.pb", FROZEN_GRAPH)
    graph_paths = (files.join(path, name) for name in names)
    graph = next(filter(files.exists, graph_paths), None)
    if holds_checkpoints(path):
        try:
            return _open_checkpoint(path, findings, execution)
        except UserError as error:
            if graph is None:
                raise
            findings.warn(f"{error}\nUsing {graph} instead of the checkpoint.")
    if graph is None:
        raise UserError(f"{path} holds no checkpoint and no SavedModel. {MODEL_FORMS}")
    return _open(graph, findings, execution)


def _open_checkpoint(path: str, findings: Findings, execution: Execution) -> Runner:
    """Opens the checkpoint at a path. For a run folder, the best checkpoint is preferred."""
    with Placement.of(execution.device).scope():
        trained = open_trained(find_checkpoint(path, findings, prefer_best=True), findings)
    findings.note(f"Model: {trained.model.name} at step {trained.step:,}, from {trained.prefix}")
    return _runner_of(CheckpointModel.of(trained), findings, execution)


def _runner_of(model: CheckpointModel, findings: Findings, execution: Execution) -> Runner:
    placement = Placement.of(execution.device)
    facts = model.facts
    dtype = choose_dtype(
        placement, execution, findings, predicts_in_bfloat16=facts.predicts_in_bfloat16
    )
    batch_size = choose_batch_size(facts.max_input_pixels, placement, execution)
    return CheckpointRunner(model, placement, dtype, batch_size)
