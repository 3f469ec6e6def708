"""Validates the sample that a user's augmentation returned, and clips its labels to the image."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.loader.custom.training_sample import TrainingSample

# In pixels. Rounding leaves a thinner sliver of a box whose edge lies on the edge of a crop.
_MIN_SIDE = 0.01
_REMOVAL_ADVICE = "To remove objects from all arrays together, return sample[keep]."


def checked(
    returned: object, *, given: TrainingSample, num_classes: int, num_regions: int
) -> TrainingSample:
    """Validates the sample that a user's augmentation returned, and clips its boxes to the image.

    Returns the clipped sample, without the objects and keypoints that lie outside the image.

    Args:
        returned: What the augmentation returned.
        given: A shallow copy of the sample that was passed to the augmentation. If it has masks or
            keypoints, `returned` must have them too.
        num_classes: The model's number of classes.
        num_regions: The number of regions in the image that the loss ignores, such as crowds. They
            have the class ids -1 to -`num_regions`.

    Raises:
        UserError: If `returned` is not a valid sample.
    """
    if not isinstance(returned, TrainingSample):
        raise UserError(
            f"The result is {_described(returned)}, but must be a TrainingSample. Change the "
            "sample's fields, such as sample.image, and end the function with `return sample`."
        )
    image = _checked_image(returned.image)
    xyxy = _checked_boxes(returned.xyxy)
    classes = _array(returned.classes, "classes", (len(xyxy),))
    is_known = np.isin(classes, np.arange(-num_regions, num_classes + 1)) & (classes != 0)
    if not is_known.all():
        raise UserError(
            f"sample.classes holds the class id {classes[~is_known][0]}. Class ids are from 1 to "
            f"{num_classes}, and the negative ids of ignored regions must stay as they are."
        )
    sample = replace(given, image=image, xyxy=xyxy, classes=classes.astype(int), weights=None)
    if given.masks is not None:
        masks = _array(returned.masks, "masks", (len(xyxy), *image.shape[:2]))
        sample.masks = masks.astype(bool, copy=False)
    if given.keypoints is not None:
        shape = (len(xyxy), *given.keypoints.shape[1:])
        sample.keypoints = _array(returned.keypoints, "keypoints", shape).astype(float)
    if returned.weights is not None:
        sample.weights = _array(returned.weights, "weights", (len(xyxy),)).astype(float)
        if not (np.isfinite(sample.weights) & (sample.weights >= 0)).all():
            raise UserError(
                f"sample.weights is {sample.weights}. Each weight must be finite, and 0 or more."
            )
    return clipped(sample)


def clipped(sample: TrainingSample) -> TrainingSample:
    """Clips the boxes to the image, and drops the objects and keypoints that are out of view."""
    size = sample.image.shape[1::-1]
    sample = replace(sample, xyxy=sample.xyxy.clip(0, size * 2))
    if sample.keypoints is not None:
        is_inside = (sample.keypoints >= 0) & (sample.keypoints <= size)
        sample.keypoints = np.where(is_inside.all(-1, keepdims=True), sample.keypoints, np.nan)
    is_in_view: Any = (sample.xyxy[:, 2:] - sample.xyxy[:, :2] >= _MIN_SIDE).all(axis=1)
    if is_in_view.all():
        return sample  # Selecting would copy the masks.
    return sample[is_in_view]


def _checked_image(image: object) -> NDArray[np.uint8]:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise UserError(
            f"sample.image is {_described(image)}, but must be a uint8 array from 0 to 255. The "
            "model normalizes its own input, so leave out steps such as Normalize, ToFloat and "
            "ToTensorV2."
        )
    if image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise UserError(
            f"sample.image has shape {image.shape}. It must be (height, width, 3), with at "
            "least one pixel."
        )
    # The next function may write into the image, also with OpenCV. PIL's arrays are read-only.
    return np.require(image, requirements=["C", "W"])


def _checked_boxes(values: Any) -> NDArray[Any]:
    xyxy = _array(values, "xyxy", (None, 4)).astype(float)
    is_valid = np.isfinite(xyxy).all(axis=1) & (xyxy[:, 2:] >= xyxy[:, :2]).all(axis=1)
    if not is_valid.all():
        raise UserError(
            f"sample.xyxy holds the invalid box {xyxy[~is_valid][0].round(1).tolist()}. A box "
            "must be four finite numbers, xmin, ymin, xmax, ymax, with xmin <= xmax and "
            "ymin <= ymax. If the augmentation flips the image, it must also swap xmin with xmax "
            "(horizontal flip) or ymin with ymax (vertical flip)."
        )
    return xyxy


def _array(values: Any, name: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """Converts `values` to a NumPy array, and checks that it is numeric and has the given shape.

    A None at the start of `shape` allows any number of rows. If the check fails, a `UserError` is
    raised, which refers to the values as `sample.<name>`.
    """
    try:
        array = np.asarray(values)
    except ValueError:  # The rows differ in length.
        array = np.empty((), object)
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise UserError(f"sample.{name} is {values!r:.60}, but must be an array of numbers.")
    expected = tuple(len(array) if size is None else size for size in shape)
    if len(array) == expected[0] == 0:
        return np.zeros(expected, array.dtype)
    if array.shape != expected:
        advice = "Transform the labels together with the image."
        if len(array) != expected[0]:
            advice = _REMOVAL_ADVICE
        raise UserError(
            f"sample.{name} has shape {array.shape}, but must have shape {expected}. {advice}"
        )
    return array


def _described(value: object) -> str:
    """Describes a value's type for a message, such as "a float32 array"."""
    if value is None:
        return "None"
    if isinstance(value, np.ndarray):
        return f"a {value.dtype} array"
    return f"a {type(value).__name__}"
