"""Runs an ONNX export in ONNX Runtime."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import KEY, ModelCard
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.inference.execution import Execution
from object_detection._src.inference.fixed_size_runner import (
    FixedSizeRunner,
    input_of,
    warn_of_fixed_precision,
)
from object_detection._src.inference.onnx_sessions import Session, open_session
from object_detection._src.inference.resizing import HALF_RANGE, FixedInput
from object_detection._src.inference.runner import (
    SERVING_KEYS,
    Runner,
    from_serving,
)
from object_detection._src.inference.suppression import suppress
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys

_GPU_BATCH_SIZE = 8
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
        findings: Collects a warning for each setting of `execution` that has no effect.
        execution: The device and the batch size to run with.
    """
    session = open_session(path, execution.device, findings)
    warn_of_fixed_precision(execution, findings)
    card_json = session.metadata.get(KEY)
    if card_json is not None:
        card = ModelCard.from_json(card_json, path)
        fixed_input = input_of(card)
        if fixed_input is not None and session.input.type != "tensor(uint8)":
            return OnnxRunner(session, card, fixed_input, _batch_size(session, execution, findings))
    elif _has_serving_signature(session):
        card = card_beside()
    else:
        raise UserError(
            f"{path} was not written by `export`. An ONNX model from another program must "
            f"take uint8 images of any size, and output {', '.join(SERVING_KEYS)}."
        )
    if execution.batch_size not in (None, 1):
        findings.warn(
            f"{flag('batch_size')} has no effect: this ONNX file takes each image at its own size, "
            "one at a time."
        )
    return AnySizeRunner(session, card)


def has_card(content: bytes) -> bool:
    """Returns whether an ONNX file's bytes contain the `ModelCard` metadata that `export` embeds.

    The bytes are searched without parsing the ONNX model.
    """
    return bool(_CARD_PATTERN.search(content))


def _batch_size(session: Session, execution: Execution, findings: Findings) -> int:
    """Returns the batch size to use for an ONNX model that has a fixed image size."""
    if isinstance(session.input.shape[0], int):
        if execution.batch_size not in (None, 1):
            findings.warn(
                f"{flag('batch_size')} has no effect: this ONNX file takes one image at a time. "
                f"Export the model with {flag('dynamic_batch', True)}."
            )
        return 1
    if execution.batch_size is not None:
        return execution.batch_size
    if session.is_on_gpu:
        return _GPU_BATCH_SIZE
    return 1  # On a CPU, one image already keeps every core busy.


def _has_serving_signature(session: Session) -> bool:
    """Returns whether a model has the interface of upstream's SavedModel.

    Such a model takes uint8 images of any size, and has all the outputs in `SERVING_KEYS`.
    """
    image = session.input
    takes_any_size = not any(isinstance(side, int) for side in image.shape[1:3])
    has_outputs = set(SERVING_KEYS) <= set(session.output_names)
    return image.type == "tensor(uint8)" and takes_any_size and has_outputs


class OnnxRunner(FixedSizeRunner):
    """Runs a one-stage ONNX model with a fixed input size, with or without NMS in its graph."""

    def __init__(
        self, session: Session, card: ModelCard, fixed_input: FixedInput, batch_size: int
    ) -> None:
        super().__init__(card, fixed_input)
        self._session = session
        self.has_masks = Keys.detection_masks in session.output_names
        self.batch_size = batch_size

    def _run(self, images: Sequence[NDArray[np.float32]]) -> list[Instances]:
        batch = np.empty((len(images), *images[0].shape), np.float32)
        for pixels, normalized in zip(images, batch, strict=True):
            np.divide(pixels, HALF_RANGE, out=normalized)
        batch -= 1
        outputs = self._session(batch)
        if self.card.suppression:
            candidates = zip(outputs["boxes"], outputs["scores"], strict=True)
            return [suppress(boxes, scores, self.card.suppression) for boxes, scores in candidates]
        return [from_serving(outputs, index) for index in range(len(images))]


class AnySizeRunner(Runner):
    """Runs an ONNX model that takes uint8 images of any size and resizes them in its graph."""

    def __init__(self, session: Session, card: ModelCard) -> None:
        self._session = session
        self.card = card
        self.has_masks = Keys.detection_masks in session.output_names

    def _detect(self, image: NDArray[np.uint8]) -> Instances:
        return from_serving(self._session(image[np.newaxis]))
