"""The table of export formats. Importing it loads no TensorFlow, so the command line can use it."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from object_detection._src.base.findings import Findings
    from object_detection._src.config.card import ModelCard
    from object_detection._src.export.one_stage import OneStage
    from object_detection._src.inference.runner import Runner
    from object_detection._src.models.builders.detector_builder import Model

# Yields, one at a time, the inputs that 8 bits are calibrated on: float32 [1, H, W, 3], -1 to 1.
Calibration = Callable[[], Iterable[Any]]

MODEL_FORMS = (
    "A model is a run folder, a checkpoint's prefix, an unpacked download, a SavedModel, "
    "a .pb, .tflite or .onnx file, or a name that `object-detection models` lists."
)
_SERVING = "detection_boxes, detection_scores, detection_classes (from 1), num_detections"


@dataclass(frozen=True)
class ExportOptions:
    """What a user may choose, besides the format."""

    quantize: str | None = None
    data: str | None = None  # For calibration, in place of the training records.
    nms: bool = True

    @property
    def is_calibrated(self) -> bool:
        return self.quantize in ("int8", "uint8")


class Writer(Protocol):
    """What the module that writes a single-file format defines."""

    def convert(
        self, stage: "OneStage", card: "ModelCard", options: ExportOptions, calibration: Calibration
    ) -> bytes:
        """Returns the file's content, with the card in it."""

    def convert_whole(self, model: "Model", card: "ModelCard") -> bytes:
        """The same for a model with two stages or no one size, if the format holds such."""


class Reader(Protocol):
    """What the module that runs one defines. It imports no TensorFlow."""

    def open_file(
        self, path: str, card_beside: Callable[[], "ModelCard"], findings: "Findings"
    ) -> "Runner":
        """Opens a file. `card_beside` describes one that has no card, from its neighbours."""

    def has_card(self, content: bytes) -> bool:
        """Whether we wrote a file, so that exporting again may replace it."""


@dataclass(frozen=True)
class ExportFormat:
    """One row of the table. Its key is also its files' ending."""

    title: str
    outputs: str  # As the user is told.
    output_prefix: str = "detection_"
    module: str = ""  # Its `Writer`. Only the SavedModel, which is a folder, has none.
    runner: str = ""  # Its `Reader`, within `inference`.
    mark: bytes = b""  # What its files have in their first 16 bytes.
    quantizations: tuple[str, ...] = ()
    holds_any_model: bool = False  # Then its writer has `convert_whole` too.

    def describe_outputs(self, details: Iterable[str]) -> str:
        """`details` are what a model gives for each detection, such as "masks"."""
        more = ", ".join(self.output_prefix + name for name in details)
        return f"{self.outputs}, and then {more}" if more else self.outputs

    def writer(self) -> Writer:
        return importlib.import_module(self.module, __name__)

    def reader(self) -> Reader:
        return importlib.import_module(self.runner, "object_detection._src.inference")


FORMATS = {
    "saved_model": ExportFormat("SavedModel", _SERVING),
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
        _SERVING,
        module=".onnx",
        runner=".onnx_runner",
        mark=b"tf2onnx",
        holds_any_model=True,
    ),
}
QUANTIZATIONS = tuple(dict.fromkeys(q for row in FORMATS.values() for q in row.quantizations))


def format_of(path: str, start: bytes) -> ExportFormat | None:
    """Tells a file's format by its first 16 bytes, or else by its ending."""
    rows = {name: row for name, row in FORMATS.items() if row.module}
    by_mark = (row for row in rows.values() if row.mark and row.mark in start)
    return next(by_mark, rows.get(path.rpartition(".")[2]))
