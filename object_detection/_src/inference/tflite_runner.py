"""Runs a TFLite file in LiteRT: one of ours, or one that was made with upstream's scripts."""

import io
import threading
import zipfile
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import cores
from object_detection._src.base.runtime import optional_module, stderr_held_back
from object_detection._src.config.card import KEY, ModelCard
from object_detection._src.inference.boxes import suppress
from object_detection._src.inference.fixed_size_runner import FixedSizeRunner, input_of
from object_detection._src.inference.resizing import HALF_RANGE, FixedInput
from object_detection._src.inference.runner import ImageDetections, Runner, first_of_batch

DETECTION_OP = "TFLite_Detection_PostProcess"
_DETAILS = tuple(ImageDetections._field_defaults)  # Ours may have these after the four outputs.


def open_file(path: str, card_beside: Callable[[], ModelCard], findings: Findings) -> Runner:
    content = files.read(path)
    if has_card(content):
        card = ModelCard.from_json(zipfile.ZipFile(io.BytesIO(content)).read(KEY), path)
        return TfliteRunner(path, content, card, input_of(card))
    runner = TfliteRunner(path, content, card_beside(), None)
    findings.warn(f"{path} does not say how to scale pixels. Using MobileNet's -1 to 1.")
    return runner


def has_card(content: bytes) -> bool:
    try:
        return KEY in zipfile.ZipFile(io.BytesIO(content)).namelist()
    except zipfile.BadZipFile:
        return False


class TfliteRunner(FixedSizeRunner):
    """An interpreter. Without a `fixed_input`, images are stretched to the size that it takes."""

    def __init__(
        self, path: str, content: bytes, card: ModelCard, fixed_input: FixedInput | None
    ) -> None:
        litert = optional_module("ai_edge_litert.interpreter", "tflite")
        threads = 1 if DETECTION_OP.encode() in content else cores()  # On more, it loses a class.
        try:
            with stderr_held_back():
                self._interpreter = litert.Interpreter(model_content=content, num_threads=threads)
                self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise UserError(
                f"{path} is no whole TFLite model ({error}). Export it again."
            ) from None
        self._input = self._interpreter.get_input_details()[0]
        outputs = self._interpreter.get_output_details()
        self._details = [each["name"] for each in outputs if each["name"] in _DETAILS]
        self.has_masks = "masks" in self._details
        count = len(outputs) - len(self._details)
        if count != (2 if card.suppression else 4) or len(self._input["shape"]) != 4:
            raise UserError(f"{path} is no detector with boxes, classes, scores and their count.")
        if outputs[0]["name"].startswith("StatefulPartitionedCall"):
            outputs.sort(key=lambda output: output["name"], reverse=True)
        self._outputs = [output["index"] for output in outputs]
        self._lock = threading.Lock()  # The interpreter has one set of tensors.
        super().__init__(card, fixed_input or FixedInput(*self._input["shape"][1:3].tolist()))

    def _run(self, pixels: NDArray[np.float32]) -> ImageDetections:
        dtype = self._input["dtype"]
        if dtype == np.float32:
            pixels = pixels / HALF_RANGE - 1
        else:
            pixels = (pixels.round().clip(0, 255) + np.iinfo(dtype).min).astype(dtype)
        with self._lock:
            self._interpreter.set_tensor(self._input["index"], pixels)
            self._interpreter.invoke()
            outputs = list(map(self._interpreter.get_tensor, self._outputs))
        if self.card.suppression:
            boxes, scores = outputs
            return suppress(boxes[0], scores[0], self.card.suppression)
        boxes, classes, scores, count, *rest = outputs
        details = dict(zip(self._details, rest, strict=True))
        return first_of_batch(boxes, scores, classes, count, *map(details.get, _DETAILS))
