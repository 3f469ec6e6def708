"""Holds the objects of one image as NumPy arrays. `ops/instances.py` is the tensor version."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.structures.masks import CroppedMasks
from object_detection._src.structures.transform import BOX_CORNERS, Transform

# A field left at `_USE_DEFAULT` is filled with its value from `_DEFAULTS`, once for each object.
_USE_DEFAULT: Any = None
_DEFAULTS = {
    "scores": np.float32(1),
    "weights": np.float32(1),
    "areas": np.float32(0),
    "is_crowd": np.False_,
    "difficult": np.False_,
}


@dataclass(frozen=True, eq=False)
class Instances:
    """One image's ground truth or detections. Each field has one row per object, or is None.

    Coordinates are fractions of the image, except in `evaluation/`, where they are pixels.
    """

    boxes: NDArray[np.floating[Any]]  # [N, 4]: ymin, xmin, ymax, xmax.
    classes: NDArray[np.integer[Any]]  # [N]: label-map ids, from 1.
    scores: NDArray[np.floating[Any]] = _USE_DEFAULT  # [N]: detection confidences.
    weights: NDArray[np.floating[Any]] = _USE_DEFAULT  # [N]: each object's loss weight.
    areas: NDArray[np.floating[Any]] = _USE_DEFAULT  # [N]: square pixels, or 0 if unknown.
    is_crowd: NDArray[np.bool_] = _USE_DEFAULT  # [N].
    difficult: NDArray[np.bool_] = _USE_DEFAULT  # [N].
    names: Sequence[str] | None = None  # Each object's class name.
    # Masks are cropped until a geometric transform is applied, and then [N, H, W] of 0 and 1.
    masks: CroppedMasks | NDArray[np.uint8] | None = None
    # Masks that are not decoded: PNGs or flat arrays from a record, or COCO RLEs in `evaluation/`.
    encoded_masks: Sequence[Any] | None = None
    keypoints: NDArray[np.floating[Any]] | None = None  # [N, K, 2]: y, x. NaN if not in view.
    # A model's masks, [N, h, w]: the probability of the object at each cell of a grid over its box.
    box_masks: NDArray[np.floating[Any]] | None = None
    keypoint_scores: NDArray[np.floating[Any]] | None = None  # [N, K]: a model's confidences.

    def __post_init__(self) -> None:
        for name, values in list(vars(self).items()):
            if values is None and name in _DEFAULTS:
                object.__setattr__(self, name, np.full(len(self), _DEFAULTS[name]))
            elif values is not None and len(values) != len(self):
                raise ValueError(
                    f"The field {name!r} has {len(values)} rows, but there are {len(self)} boxes. "
                    "Each field needs one row per box."
                )

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def num_keypoints(self) -> int:
        """The number of keypoints that each object has, K."""
        if self.keypoints is None:
            return 0
        return self.keypoints.shape[1]

    @staticmethod
    def from_batch(row: int, counts: Any, **fields: Any) -> "Instances":
        """Returns the objects of one image in a padded batch, without the padding.

        Args:
            row: The image's index in the batch.
            counts: [B]: each image's number of objects.
            **fields: The fields of `Instances` by name, as arrays or tensors [B, M, ...], or None.
        """
        count = int(np.ravel(counts)[row])
        # The rows are copied, so that the result does not keep the whole batch in memory.
        rows: dict[str, Any] = {
            name: np.asarray(values)[row, :count].copy()
            for name, values in fields.items()
            if values is not None
        }
        return Instances(**rows)

    def as_dict(self) -> dict[str, Any]:
        """Returns the fields that are not None, by name."""
        return {name: values for name, values in vars(self).items() if values is not None}

    def select(self, rows: NDArray[Any] | slice) -> "Instances":
        """Returns some of the objects, chosen by indices, a boolean mask or a slice."""
        indices = np.arange(len(self))[rows]
        selected = {name: _take(values, indices) for name, values in self.as_dict().items()}
        return Instances(**selected)

    @staticmethod
    def concatenate(parts: Sequence["Instances"]) -> "Instances":
        """Concatenates one or more `Instances`, which must have the same optional fields set."""
        names = {name for part in parts for name in part.as_dict()}
        joined = {name: _join([getattr(part, name) for part in parts]) for name in names}
        return Instances(**joined)

    def rescaled(self, scale: NDArray[Any], shift: NDArray[Any] | float = 0.0) -> "Instances":
        """Returns a copy whose boxes and keypoints are scaled and shifted, as float32.

        Each (y, x) is multiplied by `scale` [2], and `shift` [2] is added. Masks stay as they are.
        """
        corners = self.boxes.reshape(-1, 2, 2) * scale + shift
        keypoints = None
        if self.keypoints is not None:
            keypoints = (self.keypoints * scale + shift).astype(np.float32)
        return replace(self, boxes=corners.reshape(-1, 4).astype(np.float32), keypoints=keypoints)

    def transformed(self, transform: Transform) -> "Instances":
        """Applies a geometric transform to ground truth: its boxes, keypoints and `masks`.

        Boxes are neither clipped nor dropped. Keypoints that leave the visible part of the image
        (`transform.window`) become NaN.
        """
        moved: dict[str, Any] = {}
        if transform.points is not None:
            corners = transform.points(self.boxes[:, BOX_CORNERS])
            moved["boxes"] = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
            if self.keypoints is not None:
                points = transform.points(self.keypoints)
                inside = (points >= transform.window[:2]) & (points <= transform.window[2:])
                moved["keypoints"] = np.where(inside.all(axis=-1, keepdims=True), points, np.nan)
        if transform.pixels is not None and self.masks is not None:
            whole = np.asarray(self.masks, np.uint8)
            moved["masks"] = transform.pixels(whole[..., np.newaxis])[..., 0]
        return replace(self, **moved)


def _take(values: Any, indices: NDArray[Any]) -> Any:
    """Returns the items at `indices` from an array, a `CroppedMasks` or a list."""
    if isinstance(values, np.ndarray | CroppedMasks):
        return values[indices]
    return [values[index] for index in indices]


def _join(parts: Sequence[Any]) -> Any:
    """Concatenates arrays, `CroppedMasks` or lists. All of `parts` must have the same type."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    rows = list(itertools.chain.from_iterable(parts))
    if isinstance(parts[0], CroppedMasks):
        return CroppedMasks(rows, parts[0].image_size)
    return rows
