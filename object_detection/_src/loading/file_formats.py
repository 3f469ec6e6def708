"""Lists the kinds of model file that can be opened. The module imports no TensorFlow."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base import files
from object_detection._src.base.findings import Findings
from object_detection._src.inference.execution import Execution
from object_detection._src.inference.runner import Runner

MODEL_FORMS = (
    "A model can be a run folder, a checkpoint prefix, an unpacked model zoo download, a "
    "SavedModel, a .pb, .tflite or .onnx file, or a name that `object-detection models` lists."
)
FROZEN_GRAPH = "frozen_inference_graph.pb"
_MARK_BYTES = 16


class Reader(Protocol):
    """The interface of a module that opens one model file format, such as ONNX or TFLite.

    Such a module runs the model without TensorFlow.
    """

    def open_file(
        self,
        path: str,
        card_beside: Callable[[], ModelCard],
        findings: Findings,
        execution: Execution,
    ) -> Runner:
        """Opens an exported model file, and returns a `Runner` that runs inference with it.

        If the file has no embedded `ModelCard` (config and class names), `card_beside` is called to
        build one from the files in the same folder.
        """

    def has_card(self, content: bytes) -> bool:
        """Returns whether `content`, a model file's bytes, has this package's `ModelCard` in it.

        Every export embeds that metadata. It shows that this package wrote the file, and so that a
        new export may overwrite the file.
        """


@dataclass(frozen=True)
class _FileFormat:
    """A format that holds a model in a single file."""

    extension: str
    mark: bytes  # The magic bytes that identify the format, within a file's first 16 bytes.
    module: str  # The name of the module in `inference` that runs the format.

    def reader(self) -> Reader:
        return importlib.import_module(f"object_detection._src.inference.{self.module}")


_FILE_FORMATS = (
    _FileFormat(".tflite", b"TFL3", "tflite_runner"),
    _FileFormat(".onnx", b"tf2onnx", "onnx_runner"),
)


def reader_of(path: str) -> Reader | None:
    """Returns the module that runs a single-file model, or None for any other path.

    The format is identified by the file's first bytes, or else by its extension.
    """
    if files.is_folder(path) or not files.exists(path):
        return None
    by_extension = (each for each in _FILE_FORMATS if path.endswith(each.extension))
    file_format = _format_by_mark(path) or next(by_extension, None)
    if file_format is None:
        return None
    return file_format.reader()


def is_own_export(path: str) -> bool:
    """Returns whether a TFLite or ONNX file was exported by this package, judging by its metadata.

    The magic bytes are checked too, since a tool that rewrites an ONNX file may keep our metadata.
    """
    file_format = _format_by_mark(path)
    return file_format is not None and file_format.reader().has_card(files.read(path))


def _format_by_mark(path: str) -> _FileFormat | None:
    start = files.read(path, _MARK_BYTES)
    return next((each for each in _FILE_FORMATS if each.mark in start), None)
