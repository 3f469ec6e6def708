"""The table of export formats. Importing it loads no TensorFlow, so the command line can use it."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from object_detection._src.base.findings import Findings
    from object_detection._src.export.card import ModelCard
    from object_detection._src.export.one_stage import OneStage
    from object_detection._src.export.runners import Runner

# Yields, one at a time, the inputs that int8 is calibrated on: [float32 [1, H, W, 3], -1 to 1].
Calibration = Callable[[], Iterable[list[Any]]]

_SERVING = "detection_boxes, detection_scores, detection_classes (from 1), num_detections"


class FileFormat(Protocol):
    """What the module of a single-file format defines."""

    def convert(
        self, stage: "OneStage", card: "ModelCard", quantize: str | None, calibration: Calibration
    ) -> bytes:
        """Returns the file's content, with the card in it."""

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
    module: str = ""  # A `FileFormat`. Only the SavedModel, which is a folder, has none.
    mark: bytes = b""  # What its files have in their first 16 bytes.
    quantizations: tuple[str, ...] = ()

    def load(self) -> FileFormat:
        return importlib.import_module(self.module, __name__)


FORMATS = {
    "saved_model": ExportFormat("SavedModel", _SERVING),
    "tflite": ExportFormat(
        "TFLite",
        "boxes, classes (from 0), scores, count, in this order",
        module=".tflite",
        mark=b"TFL3",
        quantizations=("float16", "int8"),
    ),
    "onnx": ExportFormat("ONNX", _SERVING, module=".onnx", mark=b"tf2onnx"),
}
QUANTIZATIONS = tuple(dict.fromkeys(q for row in FORMATS.values() for q in row.quantizations))


def format_of(path: str, start: bytes) -> ExportFormat | None:
    """Tells a file's format by its first 16 bytes, or else by its ending."""
    rows = {name: row for name, row in FORMATS.items() if row.module}
    by_mark = (row for row in rows.values() if row.mark and row.mark in start)
    return next(by_mark, rows.get(path.rpartition(".")[2]))
