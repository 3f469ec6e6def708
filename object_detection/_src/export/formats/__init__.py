"""Lists the export formats. The module imports no TensorFlow, so the command line can use it."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from object_detection._src.artifacts.card import ModelCard
    from object_detection._src.base.findings import Findings
    from object_detection._src.export.one_stage import OneStage
    from object_detection._src.inference.runner import Runner
    from object_detection._src.models.builders.detector_builder import Model

# A function that yields the inputs for int8 calibration: float32 [1, H, W, 3], from -1 to 1.
Calibration = Callable[[], Iterable[Any]]

MODEL_FORMS = (
    "A model can be a run folder, a checkpoint prefix, an unpacked model zoo download, a "
    "SavedModel, a .pb, .tflite or .onnx file, or a name that `object-detection models` lists."
)
_SERVING_OUTPUTS = "detection_boxes, detection_scores, detection_classes (from 1), num_detections"


@dataclass(frozen=True)
class ExportOptions:
    """The user's options for an export: quantization, calibration data, and whether to add NMS."""

    quantize: str | None = None  # One of `QUANTIZATIONS`, or None for float32.
    data: str | None = None  # For calibration, in place of the training records.
    nms: bool = True
    weights_only: bool = False  # With "int8": the activations stay in float32. The model decides.

    @property
    def is_calibrated(self) -> bool:
        """Whether the activations are quantized to 8 bits, which needs calibration."""
        return self.quantize in ("int8", "uint8") and not self.weights_only


class Writer(Protocol):
    """The functions that a module must define to write a single-file format."""

    def convert(
        self, stage: "OneStage", card: "ModelCard", options: ExportOptions, calibration: Calibration
    ) -> bytes:
        """Converts a one-stage detector, and returns the bytes of the exported file.

        `card`, the model's config and class names, is embedded in the file.
        """

    def convert_whole(self, model: "Model", card: "ModelCard") -> bytes:
        """Converts a two-stage or variable-input-size detector, and returns the file's bytes.

        Only a format whose `ExportFormat.holds_any_model` is true defines this function.
        """


class Reader(Protocol):
    """The functions that a module must define to run a single-file format, without TensorFlow."""

    def open_file(
        self, path: str, card_beside: Callable[[], "ModelCard"], findings: "Findings"
    ) -> "Runner":
        """Opens an exported model file, and returns a `Runner` that runs inference with it.

        If the file has no embedded `ModelCard` (config and class names), `card_beside` is called to
        build one from the files in the same folder.
        """

    def has_card(self, content: bytes) -> bool:
        """Returns whether a file's bytes contain the `ModelCard` metadata that our exports embed.

        Such a file is an earlier export, which a new export may overwrite.
        """


@dataclass(frozen=True)
class ExportFormat:
    """Describes one export format. A single-file format's key in `FORMATS` is its extension.

    Attributes:
        title: The format's name in messages.
        outputs: Text for the user that lists the exported model's outputs.
        output_prefix: The prefix of the mask and keypoint outputs' names, such as "detection_".
        module: The name of the module that writes the format (a `Writer`). It is empty for
            SavedModel, which is a folder and not a single file.
        runner: The name of the module in `inference` that runs the format (a `Reader`).
        mark: The magic bytes that identify the format, within a file's first 16 bytes.
        quantizations: The values of `ExportOptions.quantize` that the format supports.
        holds_any_model: Whether the format also supports two-stage detectors, and models without a
            fixed input size. Its writer then defines `convert_whole`.
    """

    title: str
    outputs: str
    output_prefix: str = "detection_"
    module: str = ""
    runner: str = ""
    mark: bytes = b""
    quantizations: tuple[str, ...] = ()
    holds_any_model: bool = False

    def describe_outputs(self, details: Iterable[str]) -> str:
        """Describes the outputs for the user. `details` names optional outputs, such as "masks"."""
        optional_outputs = ", ".join(self.output_prefix + name for name in details)
        if not optional_outputs:
            return self.outputs
        return f"{self.outputs}, and then {optional_outputs}"

    def writer(self) -> Writer:
        """Imports and returns the module that writes this format."""
        return importlib.import_module(self.module, __name__)

    def reader(self) -> Reader:
        """Imports and returns the module that runs this format."""
        return importlib.import_module(self.runner, "object_detection._src.inference")


FORMATS = {
    "saved_model": ExportFormat("SavedModel", _SERVING_OUTPUTS),
    "tflite": ExportFormat(
        "TFLite",
        "boxes, classes (from 0), scores, count, in this order",
        output_prefix="",
        module=".tflite",
        runner=".tflite_runner",
        mark=b"TFL3",
        quantizations=("float16", "int8", "uint8"),
    ),
    "onnx": ExportFormat(
        "ONNX",
        _SERVING_OUTPUTS,
        module=".onnx",
        runner=".onnx_runner",
        mark=b"tf2onnx",
        holds_any_model=True,
    ),
}
QUANTIZATIONS = tuple(dict.fromkeys(q for row in FORMATS.values() for q in row.quantizations))


def format_of(path: str, start: bytes) -> ExportFormat | None:
    """Identifies a single-file format by a file's first 16 bytes, or else by its extension.

    Returns None if neither matches a format.
    """
    file_formats = {name: each for name, each in FORMATS.items() if each.module}
    for export_format in file_formats.values():
        if export_format.mark and export_format.mark in start:
            return export_format
    extension = path.rpartition(".")[2]
    return file_formats.get(extension)
