"""Runs an ONNX export in ONNX Runtime."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import KEY, ModelCard
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import cores
from object_detection._src.base.runtime import optional_module
from object_detection._src.inference.execution import Execution
from object_detection._src.inference.fixed_size_runner import FixedSizeRunner, input_of
from object_detection._src.inference.resizing import HALF_RANGE, FixedInput
from object_detection._src.inference.runner import (
    SERVING_KEYS,
    Runner,
    from_serving,
)
from object_detection._src.inference.suppression import suppress
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys

_CARD_PATTERN = re.compile(
    re.escape(KEY.encode()) + rb'\x12.{1,5}\{\s*"(format_)?version"', re.DOTALL
)


def open_file(
    path: str, card_beside: Callable[[], ModelCard], findings: Findings, execution: Execution
) -> Runner:
    """Opens an ONNX file that `export` wrote, or that was converted from upstream's SavedModel.

    Args:
        path: The ONNX file.
        card_beside: Builds a `ModelCard` (config and class names) from the files in the same
            folder. It is called if the ONNX file has no embedded `ModelCard`.
        findings: Unused. It is part of the `Reader` protocol.
    """
    session = _session(path)
    card_json = session.get_modelmeta().custom_metadata_map.get(KEY)
    if card_json is None:
        if not _has_serving_signature(session):
            raise UserError(
                f"{path} was not written by `export`. An ONNX model from another program must "
                f"take uint8 images of any size, and output {', '.join(SERVING_KEYS)}."
            )
        return AnySizeRunner(session, card_beside())
    card = ModelCard.from_json(card_json, path)
    fixed_input = input_of(card)
    if fixed_input is None or session.get_inputs()[0].type == "tensor(uint8)":
        return AnySizeRunner(session, card)
    return OnnxRunner(session, card, fixed_input)


def has_card(content: bytes) -> bool:
    """Returns whether an ONNX file's bytes contain the `ModelCard` metadata that `export` embeds.

    The bytes are searched without parsing the ONNX model.
    """
    return bool(_CARD_PATTERN.search(content))


def _session(path: str) -> Any:
    """Loads an ONNX file into an ONNX Runtime session that runs on the CPU."""
    runtime = optional_module("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = cores()
    options.log_severity_level = 4  # Fatal errors only.
    # A local file is passed by its path, because the session would keep a copy of the bytes.
    model = files.read(path) if files.scheme(path) else path
    # Without this entry, ONNX Runtime would infer the format from the file's extension.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        detail = str(error)[:200]
        raise UserError(
            f"{path} is damaged or is not an ONNX model ({detail}). Export the model again."
        ) from None


def _has_serving_signature(session: Any) -> bool:
    """Returns whether a model has the interface of upstream's SavedModel.

    Such a model takes uint8 images of any size, and has all the outputs in `SERVING_KEYS`.
    """
    image = session.get_inputs()[0]
    takes_any_size = not any(isinstance(side, int) for side in image.shape[1:3])
    outputs = {output.name.removesuffix(":0") for output in session.get_outputs()}
    return image.type == "tensor(uint8)" and takes_any_size and set(SERVING_KEYS) <= outputs


def _has_masks(session: Any) -> bool:
    return any(
        each.name.removesuffix(":0") == Keys.detection_masks for each in session.get_outputs()
    )


def _run_session(session: Any, image: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Runs the model on a batch of one image, and returns its outputs by name, without ":0"."""
    names = [output.name for output in session.get_outputs()]
    values = session.run(names, {session.get_inputs()[0].name: image})
    return {name.removesuffix(":0"): value for name, value in zip(names, values, strict=True)}


class OnnxRunner(FixedSizeRunner):
    """Runs a one-stage ONNX model with a fixed input size, with or without NMS in its graph."""

    def __init__(self, session: Any, card: ModelCard, fixed_input: FixedInput) -> None:
        super().__init__(card, fixed_input)
        self._session = session
        self.has_masks = _has_masks(session)

    def _run(self, pixels: NDArray[np.float32]) -> Instances:
        outputs = _run_session(self._session, pixels / HALF_RANGE - 1)
        if self.card.suppression:
            return suppress(outputs["boxes"][0], outputs["scores"][0], self.card.suppression)
        return from_serving(outputs)


class AnySizeRunner(Runner):
    """Runs an ONNX model that takes uint8 images of any size and resizes them in its graph."""

    def __init__(self, session: Any, card: ModelCard) -> None:
        self._session = session
        self.card = card
        self.has_masks = _has_masks(session)

    def _detect(self, image: NDArray[np.uint8]) -> Instances:
        return from_serving(_run_session(self._session, image[np.newaxis]))
