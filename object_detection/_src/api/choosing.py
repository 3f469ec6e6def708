"""The rule behind `--model auto`. It starts only from weights that we have run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.models.budget import Budget
from object_detection._src.models.detr.presets import CPU_SIDES, OBJECT_PIXELS
from object_detection._src.models.input_size import side_for_objects

AUTO = "auto"
_DETR = "detr-resnet-50"
_MOST_OBJECTS = 30  # In all but the fullest images. DETR has 100 queries, each with its own region.
_LARGEST_SIDE_ON_GPU = 800
_DETR_GFLOP_PER_MEGAPIXEL, _LEAST_PASSES, _ENOUGH_IMAGES = 200, 2, 3000


class ModelChoice(NamedTuple):
    """A preset, and why."""

    name: str
    reason: str


def choose_model(
    images: Sequence[CheckedSample], budget: Budget, task: str = "boxes"
) -> ModelChoice:
    """DETR knows where objects end, which beats any ImageNet start where it can see them."""
    dense = "large" if budget.has_gpu else "small"
    if task != "boxes":
        return ModelChoice(dense, f"the presets learn {task}")
    side = max(side_for_objects(images, OBJECT_PIXELS), CPU_SIDES[0])
    if side > (_LARGEST_SIDE_ON_GPU if budget.has_gpu else CPU_SIDES[1]):
        return ModelChoice(dense, "its finer features suit objects as small as these")
    if (count := np.quantile([len(image.shapes) for image in images], 0.99)) > _MOST_OBJECTS:
        return ModelChoice(dense, f"it suits images with as many as {count:.0f} objects")
    seen = budget.cpu_gflop / (_DETR_GFLOP_PER_MEGAPIXEL * side**2 / 1e6)
    if not budget.has_gpu and seen < min(_LEAST_PASSES * len(images), _ENOUGH_IMAGES):
        return ModelChoice(dense, f"the budget is too short for {_DETR} on this machine")
    return ModelChoice(_DETR, "the objects are large and few, and it has learnt where objects end")
