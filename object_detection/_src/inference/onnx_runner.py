"""Runs an ONNX export in ONNX Runtime."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import cores
from object_detection._src.base.runtime import optional_module
from object_detection._src.base.standard_fields import DetectionResultFields as Keys
from object_detection._src.config.card import KEY, ModelCard
from object_detection._src.inference.boxes import suppress
from object_detection._src.inference.fixed_size_runner import FixedSizeRunner, input_of
from object_detection._src.inference.resizing import HALF_RANGE, FixedInput
from object_detection._src.inference.runner import (
    SERVING_KEYS,
    ImageDetections,
    Runner,
    from_serving,
)

_CARD = re.compile(re.escape(KEY.encode()) + rb'\x12.{1,5}\{\s*"version"', re.DOTALL)


def open_file(path: str, card_beside: Callable[[], ModelCard], findings: Findings) -> Runner:
    """Opens a file of ours, or one that was converted from upstream's SavedModel."""
    session = _session(path)
    about = session.get_modelmeta().custom_metadata_map.get(KEY)
    if about is None:
        if not _has_serving_signature(session):
            raise UserError(
                f"{path} was not written by `export`. Another program's file must take uint8 "
                f"images of any size, and give {', '.join(SERVING_KEYS)}."
            )
        return AnySizeRunner(session, card_beside())
    card = ModelCard.from_json(about, path)
    fixed_input = input_of(card)
    if fixed_input is None or session.get_inputs()[0].type == "tensor(uint8)":
        return AnySizeRunner(session, card)
    return OnnxRunner(session, card, fixed_input)


def has_card(content: bytes) -> bool:
    return bool(_CARD.search(content))


def _session(path: str) -> Any:
    runtime = optional_module("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 4
    model = files.read(path) if files.scheme(path) else path  # It would keep a copy of the bytes.
    options.add_session_config_entry("session.load_model_format", "ONNX")  # Whatever the ending.
    try:
        return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no other base.
        detail = str(error)[:200]
        raise UserError(f"{path} is no whole ONNX model ({detail}). Export it again.") from None


def _has_serving_signature(session: Any) -> bool:
    image = session.get_inputs()[0]
    takes_any_size = not any(isinstance(side, int) for side in image.shape[1:3])
    outputs = {output.name.removesuffix(":0") for output in session.get_outputs()}
    return image.type == "tensor(uint8)" and takes_any_size and set(SERVING_KEYS) <= outputs


def _has_masks(session: Any) -> bool:
    return any(
        each.name.removesuffix(":0") == Keys.detection_masks for each in session.get_outputs()
    )


def _outputs(session: Any, image: NDArray[Any]) -> dict[str, NDArray[Any]]:
    names = [output.name for output in session.get_outputs()]
    values = session.run(names, {session.get_inputs()[0].name: image})
    return {name.removesuffix(":0"): value for name, value in zip(names, values, strict=True)}


class OnnxRunner(FixedSizeRunner):
    """Runs a one-stage model, with or without NMS in its graph."""

    def __init__(self, session: Any, card: ModelCard, fixed_input: FixedInput) -> None:
        super().__init__(card, fixed_input)
        self._session, self.has_masks = session, _has_masks(session)

    def _run(self, pixels: NDArray[np.float32]) -> ImageDetections:
        outputs = _outputs(self._session, pixels / HALF_RANGE - 1)
        if self.card.suppression:
            return suppress(outputs["boxes"][0], outputs["scores"][0], self.card.suppression)
        return from_serving(outputs)


class AnySizeRunner(Runner):
    """Runs a model whose graph does the resizing too."""

    def __init__(self, session: Any, card: ModelCard) -> None:
        self._session, self.card, self.has_masks = session, card, _has_masks(session)

    def _detect(self, image: NDArray[np.uint8]) -> ImageDetections:
        return from_serving(_outputs(self._session, image[np.newaxis]))
