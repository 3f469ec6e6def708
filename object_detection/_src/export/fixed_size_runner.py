"""What the runners of files with one input size share."""

import abc
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.config.settings import chosen
from object_detection._src.export.card import ModelCard
from object_detection._src.export.runners import Runner
from object_detection._src.pipeline.resizer_builder import build_resizer
from object_detection._src.pipeline.resizers import Resizer


class FixedSizeRunner(Runner):
    """Resizes outside the graph, and maps the boxes back from the padded image."""

    _resizer: Resizer

    def _detect(self, image: NDArray[np.uint8]) -> tuple[Any, Any, Any, Any]:
        resized, true_size, _ = self._resizer(image)
        boxes, scores, classes = self._run(resized.numpy()[np.newaxis])
        extent = (true_size.numpy() / resized.shape[:2]).astype(np.float32)
        return boxes / np.tile(extent, 2), scores, classes, None

    @abc.abstractmethod
    def _run(self, pixels: NDArray[np.float32]) -> tuple[Any, ...]:
        """Takes RGB [1, H, W, 3] from 0 to 255. Returns boxes, scores and classes from 0."""

    def _use(self, card: ModelCard) -> None:
        assert card.pipeline is not None
        _, model = chosen(card.pipeline.config.model, "model")
        self.card = card
        self._resizer = build_resizer(model.image_resizer)
