"""What the runners of files with one input size share."""

import abc

import numpy as np
from numpy.typing import NDArray

from object_detection._src.config.card import ModelCard
from object_detection._src.config.model_block import block_of
from object_detection._src.inference.resizing import FixedInput
from object_detection._src.inference.runner import ImageDetections, Runner


def input_of(card: ModelCard) -> FixedInput | None:
    """Returns what an export of ours takes, or None if that has no one size."""
    assert card.pipeline is not None
    return FixedInput.from_config(block_of(card.pipeline.config).image_resizer)


class FixedSizeRunner(Runner):
    """Resizes outside the graph, and maps the boxes back from the padded image."""

    def __init__(self, card: ModelCard, fixed_input: FixedInput) -> None:
        self.card, self._fixed_input = card, fixed_input

    def _detect(self, image: NDArray[np.uint8]) -> ImageDetections:
        pixels, extent = self._fixed_input(image)
        return self._run(pixels[np.newaxis]).moved(1 / np.asarray(extent))

    @abc.abstractmethod
    def _run(self, pixels: NDArray[np.float32]) -> ImageDetections:
        """Takes RGB [1, H, W, 3] from 0 to 255. Boxes are fractions of the padded image."""
