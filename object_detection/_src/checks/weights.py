"""Checks a run that starts from randomly initialized weights."""

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.findings import Findings
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.registered.backbone import RegisteredBackbone
from object_detection._src.weights.locate import prefixes_in
from slim.batch_norm import BatchNorm
from slim.weights import layers_of


def check_random_start(model: Model | None, run: RunFolder | None, findings: Findings) -> None:
    """Warns of likely mistakes in a run that starts from randomly initialized weights.

    The warnings are for frozen batch norm, which then has no statistics, and for checkpoints in the
    run folder that will not be loaded.

    `model` is None if it could not be built, and `run` is None if the config is only checked.
    """
    if model and isinstance(model.detector.backbone, RegisteredBackbone):
        findings.note(
            f"Weights: the backbone of {model.name} starts from the weights that its registered "
            "function returns, and the other layers start from random weights"
        )
    else:
        findings.note("Weights: random, because fine_tune_checkpoint is not set")
    if model and any(norm.style.frozen for norm in layers_of(model.detector.backbone, BatchNorm)):
        findings.warn(
            "Batch norm is frozen, and without a checkpoint it has no statistics, so the model "
            "will learn poorly. Set a fine_tune_checkpoint, or let batch norm train: "
            "batch_norm_trainable: true in Faster R-CNN, freeze_batchnorm: false in SSD."
        )
    if run is None:
        return
    for prefix in prefixes_in(run.checkpoints):
        findings.warn(
            f"The checkpoint {prefix} is not used. To start from it, set it as "
            "fine_tune_checkpoint."
        )
