"""Lists the export formats. The module imports no TensorFlow, so the command line can use it."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypedDict

from object_detection._src.base.options import Flag

if TYPE_CHECKING:
    from object_detection._src.artifacts.card import ModelCard
    from object_detection._src.export.one_stage import OneStage
    from object_detection._src.models.builders.detector_builder import Model

# A function that yields the inputs for int8 calibration: float32 [1, H, W, 3], from -1 to 1.
Calibration = Callable[[], Iterable[Any]]

_SERVING_OUTPUTS = "detection_boxes, detection_scores, detection_classes (from 1), num_detections"


class FormatOptions(TypedDict, total=False):
    """The options of `export` that only some formats support."""

    dynamic_batch: Annotated[bool, Flag()]
    """Make an ONNX file take any number of images at once. By default it takes one."""


@dataclass(frozen=True)
class ExportOptions:
    """The user's options for an export: quantization, calibration data, and whether to add NMS."""

    quantize: str | None = None  # One of `QUANTIZATIONS`, or None for float32.
    data: str | None = None  # For calibration, in place of the training records.
    nms: bool = True
    dynamic_batch: bool = False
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


@dataclass(frozen=True)
class ExportFormat:
    """Describes one export format. A single-file format's key in `FORMATS` is its extension.

    Attributes:
        title: The format's name in messages.
        outputs: Text for the user that lists the exported model's outputs.
        output_prefix: The prefix of the mask and keypoint outputs' names, such as "detection_".
        module: The name of the module that writes the format (a `Writer`). It is empty for
            SavedModel, which is a folder and not a single file.
        quantizations: The values of `ExportOptions.quantize` that the format supports.
        holds_any_model: Whether the format also supports two-stage detectors, and models without a
            fixed input size. Its writer then defines `convert_whole`.
        has_dynamic_batch: Whether the format's models can take any number of images at once.
        quantizes_whole_network: Whether 8-bit quantization covers all of a network, as an integer
            accelerator needs. Otherwise the arithmetic on boxes and scores stays in float32.
        calibration_images: The number of images that 8-bit quantization is calibrated on.
    """

    title: str
    outputs: str
    output_prefix: str = "detection_"
    module: str = ""
    quantizations: tuple[str, ...] = ()
    holds_any_model: bool = False
    has_dynamic_batch: bool = False
    quantizes_whole_network: bool = False
    calibration_images: int = 0

    def describe_outputs(self, details: Iterable[str]) -> str:
        """Returns text for the user that lists an exported model's outputs.

        `details` has the names of the model's optional outputs, such as "masks", which are listed
        last.
        """
        optional_outputs = ", ".join(self.output_prefix + name for name in details)
        if not optional_outputs:
            return self.outputs
        return f"{self.outputs}, and then {optional_outputs}"

    def writer(self) -> Writer:
        """Imports and returns the module that writes this format."""
        return importlib.import_module(self.module, __name__)


FORMATS = {
    "saved_model": ExportFormat("SavedModel", _SERVING_OUTPUTS, has_dynamic_batch=True),
    "tflite": ExportFormat(
        "TFLite",
        "boxes, classes (from 0), scores, count, in this order",
        output_prefix="",
        module=".tflite",
        quantizations=("float16", "int8", "uint8"),
        quantizes_whole_network=True,
        calibration_images=100,
    ),
    "onnx": ExportFormat(
        "ONNX",
        _SERVING_OUTPUTS,
        module=".onnx",
        quantizations=("float16", "int8"),
        holds_any_model=True,
        has_dynamic_batch=True,
        calibration_images=16,
    ),
}
QUANTIZATIONS = tuple(dict.fromkeys(q for row in FORMATS.values() for q in row.quantizations))
