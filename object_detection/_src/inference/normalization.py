"""Defines the pixel normalizations that TFLite models expect of their input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.config.model_block import block_of
from object_detection._src.inference.resizing import HALF_RANGE


@dataclass(frozen=True)
class Normalization:
    """Normalizes pixels in the range 0 to 255 as (pixels - mean) / stddev.

    `mean` and `stddev` each hold one value for all channels, or one for each RGB channel.
    """

    mean: Sequence[float]
    stddev: Sequence[float]

    def __call__(self, pixels: NDArray[Any]) -> NDArray[np.float32]:
        mean = np.array(self.mean, np.float32)
        stddev = np.array(self.stddev, np.float32)
        return ((pixels - mean) / stddev).astype(np.float32, copy=False)


UNIT_RANGE = Normalization([HALF_RANGE], [HALF_RANGE])  # From -1 to 1.
_UNCHANGED = Normalization([0.0], [1.0])
_CENTERED = Normalization([123.68, 116.779, 103.939], [1.0])
_STANDARDIZED = Normalization([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])


def normalization_for_scripts(config: Any, channels: int) -> Normalization:
    """Returns the input normalization of a model that upstream's TFLite scripts exported.

    This repeats the logic of the backbones' `normalize` methods, because those methods need
    TensorFlow. A test checks that the two agree.

    Args:
        config: The model's pipeline config.
        channels: The number of channels of the model's input.
    """
    family = config.model.WhichOneof("model")
    if family not in ("ssd", "anchor_free"):
        return _UNCHANGED  # The other families' graphs normalize for themselves.
    extractor = block_of(config).feature_extractor.type
    if not extractor.removeprefix("embedded_").startswith(f"{family}_"):
        return _UNCHANGED  # A registered backbone does its own preprocessing.
    if extractor.endswith("_timm") or "efficientnet" in extractor:
        return _STANDARDIZED if channels == 3 else _UNCHANGED
    if "resnet" in extractor:
        return _CENTERED if channels == 3 else _UNCHANGED
    return UNIT_RANGE
