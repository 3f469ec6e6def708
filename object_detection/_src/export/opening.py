"""Opens a model in any of its forms. TensorFlow is imported only for those that need it."""

import os
from collections.abc import Sequence

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.config.card_files import card_beside
from object_detection._src.config.published import PUBLISHED
from object_detection._src.config.zoo import PRESETS, ZOO, is_name
from object_detection._src.export.formats import MODEL_FORMS, ExportFormat, format_of
from object_detection._src.inference.runner import Runner


def open_model(path: str, findings: Findings, words: Sequence[str] | None = None) -> Runner:
    """`words` name the classes, for a model that takes any."""
    paths.refuse_unusable(path)
    try:
        if form := _single_file_format(path):
            folder = os.path.dirname(files.absolute(path))
            return form.reader().open_file(path, lambda: card_beside(path, [folder]), findings)
        if not needs_tensorflow(path):
            raise UserError(f"{paths.not_found(path)}{_advice_on_name(path)} {MODEL_FORMS}")
        start_tensorflow(own_process=False)
        from object_detection._src.export.tensorflow_models import open_in_tensorflow

        return open_in_tensorflow(path, findings, words)
    except OSError as error:
        raise UserError(f"{error.filename or path} cannot be read: {error.strerror}.") from None


def needs_tensorflow(path: str) -> bool:
    """Whether there may be a model at a path, other than an ONNX or a TFLite file."""
    paths.refuse_unusable(path)
    if is_name(path) or files.exists(path):
        return _single_file_format(path) is None
    # A checkpoint's prefix is no file, and a run's folder stands in for its SavedModel.
    folder, name = os.path.split(path)
    is_in_folder = name == "saved_model.pb" and files.is_folder(folder or ".")
    return is_in_folder or "ckpt" in name or files.exists(f"{path}.index")


def _single_file_format(path: str) -> ExportFormat | None:
    if files.is_folder(path) or not files.exists(path):
        return None
    return format_of(path, files.read(path, 16))


def _advice_on_name(name: str) -> str:
    if name in PRESETS:
        return f" The preset {name} detects nothing until it is trained: try detr-resnet-50."
    return did_you_mean(name, [*PUBLISHED, *ZOO])
