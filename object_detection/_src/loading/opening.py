"""Opens a model in any stored format. TensorFlow is imported only if the format needs it."""

import os
from collections.abc import Sequence

from object_detection._src.artifacts.card_files import card_beside
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.inference.execution import DEFAULT_EXECUTION, Execution
from object_detection._src.inference.runner import Runner
from object_detection._src.loading.file_formats import MODEL_FORMS, reader_of
from object_detection._src.zoo.configs import PRESETS, PRETRAINED, is_name


def open_model(
    path: str,
    findings: Findings,
    words: Sequence[str] | None = None,
    execution: Execution = DEFAULT_EXECUTION,
) -> Runner:
    """Opens a checkpoint, an export or a pretrained model, and returns a `Runner` for inference.

    Args:
        path: The path of a run folder, a checkpoint or an export, or the name of a pretrained
            model. `MODEL_FORMS` lists all accepted forms.
        findings: Collects notes and warnings.
        words: The classes to detect, for an open-vocabulary model.
        execution: The device, precision and batch size to run with.
    """
    paths.refuse_unusable(path)
    try:
        reader = reader_of(path)
        if reader:
            folder = os.path.dirname(files.absolute(path))
            return reader.open_file(path, lambda: card_beside(path, [folder]), findings, execution)
        if not needs_tensorflow(path):
            raise UserError(f"{paths.not_found(path)}{_advice_on_name(path)} {MODEL_FORMS}")
        start_tensorflow(own_process=False)
        from object_detection._src.loading.tensorflow_models import open_in_tensorflow

        return open_in_tensorflow(path, findings, words, execution)
    except OSError as error:
        raise UserError(
            f"{error.filename or path} cannot be read: {error.strerror}. "
            "Check that the model's files exist, and that you have permission to read them."
        ) from None


def needs_tensorflow(path: str) -> bool:
    """Returns whether a path may name a model that runs in TensorFlow.

    The result is False for an ONNX or TFLite file, and for a path at which there is no model.
    """
    paths.refuse_unusable(path)
    if is_name(path) or files.exists(path):
        return reader_of(path) is None
    # Two paths that do not exist can still be opened: a checkpoint's prefix, and a missing
    # saved_model.pb, for which its folder is opened instead.
    folder, name = os.path.split(path)
    is_in_folder = name == "saved_model.pb" and files.is_folder(folder or ".")
    return is_in_folder or "ckpt" in name or files.exists(f"{path}.index")


def _advice_on_name(name: str) -> str:
    """Returns a hint for the error about an unknown model name, or "" if there is none."""
    if name in PRESETS:
        return (
            f" The preset {name} detects nothing until it is trained. For a pretrained detector, "
            "try detr-resnet-50."
        )
    return did_you_mean(name, PRETRAINED)
