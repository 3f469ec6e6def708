"""Defines `TrainingSample`, which a user's augmentation function takes and returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

PER_OBJECT = ("xyxy", "classes", "masks", "keypoints", "weights")


@dataclass(eq=False, kw_only=True, slots=True)
class TrainingSample:
    """A training image and its labels, which an augmentation function takes and returns.

    The arrays are copies, so a function may change them in place or replace them. To keep only some
    objects, return `sample[keep]`, where `keep` is a boolean array or a list of indices. After the
    function returns, boxes are clipped to the image, and those that lie outside it are dropped.

    Attributes:
        image: uint8 [H, W, 3], RGB, before it is resized for the model. Its size may be changed.
        xyxy: [N, 4]: xmin, ymin, xmax, ymax, in pixels.
        classes: [N]: label-map ids, from 1. A row with a negative id is a region that the loss
            ignores, such as a crowd. Move its box like any other, and keep its id.
        masks: bool [N, H, W], or None if the model learns no masks.
        keypoints: [N, K, 2]: x and y in pixels, NaN if not visible. None if the model learns none.
        weights: [N]: each object's weight in the loss, or None if all of them are 1.
        keypoint_flip_order: K indices that swap each left keypoint with its right counterpart.
            After mirroring the image, reorder the keypoints as `keypoints[:, keypoint_flip_order]`.

    Example:
        def darken(sample, rng):
            sample.image = (sample.image * rng.uniform(0.3, 1)).astype("uint8")
            return sample
    """

    image: NDArray[np.uint8] = field(repr=False)
    xyxy: NDArray[np.floating[Any]]
    classes: NDArray[np.integer[Any]]
    masks: NDArray[np.bool_] | None = field(default=None, repr=False)
    keypoints: NDArray[np.floating[Any]] | None = field(default=None, repr=False)
    weights: NDArray[np.floating[Any]] | None = field(default=None, repr=False)
    keypoint_flip_order: list[int] = field(default_factory=list, repr=False)

    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> "TrainingSample":
        indices = np.arange(len(self.xyxy))[rows].reshape(-1)
        selected: dict[str, Any] = {}
        for name in PER_OBJECT:
            values = getattr(self, name)
            if values is not None:
                selected[name] = np.asarray(values)[indices]
        return replace(self, **selected)


SampleFunction = Callable[[TrainingSample, np.random.Generator], TrainingSample]
