"""Defines the base class for running ONNX and TFLite files that have a fixed input size."""

import abc
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.model_block import block_of
from object_detection._src.inference.execution import Execution
from object_detection._src.inference.resizing import FixedInput
from object_detection._src.inference.runner import BatchRunner
from object_detection._src.structures.instances import Instances


def input_of(card: ModelCard) -> FixedInput | None:
    """Returns the input size and resizing in a model's config, or None if the size is not fixed."""
    assert card.pipeline is not None
    return FixedInput.from_config(block_of(card.pipeline.config).image_resizer)


def warn_of_fixed_precision(execution: Execution, findings: Findings) -> None:
    """Warns that `mixed_precision`, if set, has no effect: an export's precision is fixed."""
    if execution.mixed_precision is not None:
        findings.warn(
            f"{flag('mixed_precision')} has no effect on an ONNX or TFLite file, whose precision "
            f"is chosen when it is exported, with {flag('quantize')}."
        )


class FixedSizeRunner(BatchRunner):
    """Runs a model that has a fixed input size.

    The image is resized and padded in NumPy, and the boxes are mapped back to the unpadded image.
    """

    def __init__(self, card: ModelCard, fixed_input: FixedInput) -> None:
        self.card = card
        self._fixed_input = fixed_input

    def _detect_batch(self, images: Sequence[NDArray[np.uint8]]) -> list[Instances]:
        resized, unpadded_fractions = zip(*map(self._fixed_input, images), strict=True)
        return [
            found.rescaled(1 / fraction)
            for found, fraction in zip(self._run(resized), unpadded_fractions, strict=True)
        ]

    @abc.abstractmethod
    def _run(self, images: Sequence[NDArray[np.float32]]) -> list[Instances]:
        """Runs the model on 1 to `batch_size` resized RGB images [H, W, 3], from 0 to 255.

        The returned boxes are fractions of the padded image.
        """
