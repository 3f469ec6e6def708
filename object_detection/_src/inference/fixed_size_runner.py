"""Defines the base class for running ONNX and TFLite files that have a fixed input size."""

import abc

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.config.model_block import block_of
from object_detection._src.inference.resizing import FixedInput
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances


def input_of(card: ModelCard) -> FixedInput | None:
    """Returns the input size and resizing in a model's config, or None if the size is not fixed."""
    assert card.pipeline is not None
    return FixedInput.from_config(block_of(card.pipeline.config).image_resizer)


class FixedSizeRunner(Runner):
    """Runs a model that has a fixed input size.

    The image is resized and padded in NumPy, and the boxes are mapped back to the unpadded image.
    """

    def __init__(self, card: ModelCard, fixed_input: FixedInput) -> None:
        self.card = card
        self._fixed_input = fixed_input

    def _detect(self, image: NDArray[np.uint8]) -> Instances:
        pixels, unpadded_fraction = self._fixed_input(image)
        return self._run(pixels[np.newaxis]).rescaled(1 / np.asarray(unpadded_fraction))

    @abc.abstractmethod
    def _run(self, pixels: NDArray[np.float32]) -> Instances:
        """Runs the model on resized RGB pixels [1, H, W, 3], from 0 to 255.

        The returned boxes are fractions of the padded image.
        """
