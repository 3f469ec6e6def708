"""Adapts an Albumentations pipeline, so that it takes and returns a `TrainingSample`.

The user's pipeline is wrapped in an outer `Compose`, which declares the format of our boxes and
keypoints. So they are transformed with the image, whether or not the user has set `bbox_params` and
`keypoint_params`. If the user has set those, their filtering options, such as `min_visibility`, are
kept, and their other options are ignored.
"""

import copy
import queue
import random
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.loader.custom.training_sample import TrainingSample
from object_detection._src.structures.masks import CroppedMask

_BOX_FILTERS = ("min_area", "min_visibility", "min_width", "min_height", "max_accept_ratio")
_REFLECTING_BORDERS = (2, 3, 4)  # OpenCV's BORDER_REFLECT, BORDER_WRAP and BORDER_REFLECT_101.
_PIXEL_CENTRE = 0.5  # Albumentations puts a pixel's centre at a whole number, for keypoints only.
_PROBE_PIXELS = 3


def is_albumentations(value: object) -> bool:
    """Returns whether `value` is an Albumentations transform or a composition of them."""
    library = sys.modules.get("albumentations")
    return library is not None and isinstance(value, library.BaseCompose | library.BasicTransform)


class AlbumentationsAdapter:
    """A thread-safe function of (sample, rng) that applies an Albumentations pipeline.

    The user's pipeline object is copied, and never changed or called.
    """

    def __init__(self, pipeline: Any) -> None:
        if not hasattr(pipeline, "set_random_state"):
            raise UserError(
                "This version of Albumentations cannot be seeded for each image. Upgrade it: "
                "pip install --upgrade albumentations"
            )
        transforms = list(_transforms_in(pipeline))
        self.name = ", ".join(type(transform).__name__ for transform in transforms)
        self._reflecting = [
            type(transform).__name__
            for transform in transforms
            if getattr(transform, "border_mode", None) in _REFLECTING_BORDERS
        ]
        self._template = _wrapped_in_compose(pipeline)
        # A pipeline holds its random state, so each call needs a copy that no other thread uses.
        self._idle_copies: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def __call__(self, sample: TrainingSample, rng: np.random.Generator) -> TrainingSample:
        if sample.keypoints is not None and self._reflecting:
            raise UserError(
                f"The transform {self._reflecting[0]} fills the border with copies of the image, "
                "which would duplicate the keypoints. Set its border_mode to cv2.BORDER_CONSTANT."
            )
        object_rows = np.flatnonzero(sample.classes > 0)
        region_rows = np.flatnonzero(sample.classes < 0)
        # Albumentations preserves extra columns: here the class, which some transforms read, and
        # the box's row number.
        boxes = np.column_stack([sample.xyxy, sample.classes, np.arange(len(sample.xyxy))])
        inputs = {"image": sample.image, "bboxes": boxes[object_rows].astype(np.float32)}
        # Ignored regions are passed as masks, so that box filters and box-aware crops skip them.
        masks = sample.masks
        region_masks = region_rows
        if masks is None:
            masks = filled_boxes(sample.xyxy[region_rows], sample.image.shape[:2])
            region_masks = np.arange(len(region_rows))
        if len(masks):
            inputs["masks"] = masks.astype(np.uint8)
        if sample.keypoints is not None:
            probes = _with_probes(sample.keypoints, sample.image.shape[:2])
            inputs["keypoints"] = _visible_points(probes)

        outputs = self._run(inputs, rng)

        image = outputs["image"]
        if not isinstance(image, np.ndarray):
            return replace(sample, image=image)  # The caller explains what is wrong.
        masks = np.zeros((0, *image.shape[:2]), bool)
        if "masks" in inputs:
            masks = np.asarray(outputs["masks"]) > 0
        moved = replace(sample, image=image)
        if sample.masks is not None:
            moved.masks = masks
        if sample.keypoints is not None:
            moved.keypoints = _moved_keypoints(probes, outputs["keypoints"], sample)
        boxes = np.reshape(outputs["bboxes"], [-1, 6])
        rows = np.concatenate([boxes[:, 5].round().astype(int), region_rows])
        moved = moved[rows]
        moved.xyxy = np.vstack([boxes[:, :4], *map(_box_around, masks[region_masks])])
        _separate_copies(moved, rows)
        return moved

    def _run(self, inputs: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        """Calls a copy of the pipeline, which draws all of its random numbers from `rng`."""
        try:
            pipeline = self._idle_copies.get_nowait()
        except queue.Empty:
            pipeline = copy.deepcopy(self._template)
        # `set_random_seed` would give every transform the same numbers.
        pipeline.set_random_state(rng, random.Random(rng.bytes(8)))
        outputs: dict[str, Any] = pipeline(**inputs)
        self._idle_copies.put(pipeline)
        return outputs


def filled_boxes(xyxy: NDArray[Any], size: tuple[int, ...]) -> NDArray[np.bool_]:
    """Converts boxes [N, 4] in pixels to rectangular masks [N, H, W], for an image of `size`.

    A mask includes every pixel that its box touches.
    """
    masks = np.zeros((len(xyxy), *size), bool)
    starts = np.floor(xyxy[:, :2]).astype(int)
    stops = np.ceil(xyxy[:, 2:]).astype(int)
    for mask, (left, top), (right, bottom) in zip(masks, starts, stops, strict=True):
        mask[top:bottom, left:right] = True
    return masks


def _transforms_in(pipeline: Any) -> Iterator[Any]:
    """Yields the single transforms of a pipeline, however deeply they are nested."""
    if not isinstance(pipeline, sys.modules["albumentations"].BaseCompose):
        yield pipeline
        return
    for child in pipeline.transforms:
        yield from _transforms_in(child)


def _wrapped_in_compose(pipeline: Any) -> Any:
    """Returns a `Compose` around a copy of `pipeline`, for boxes and keypoints in pixels."""
    library = sys.modules["albumentations"]
    processors = getattr(pipeline, "processors", {})
    box_options = {}
    if "bboxes" in processors:
        given = vars(processors["bboxes"].params)
        names = (*_BOX_FILTERS, "check_each_transform")
        box_options = {name: given[name] for name in names if name in given}
    keypoint_options = {}
    if "keypoints" in processors:
        keypoint_options["remove_invisible"] = processors["keypoints"].params.remove_invisible
    # Without the NoOp, a pipeline of colour transforms warns that nothing processes the boxes.
    return library.Compose(
        [copy.deepcopy(pipeline), library.NoOp(p=0)],
        bbox_params=library.BboxParams("pascal_voc", **box_options),
        keypoint_params=library.KeypointParams("xy", **keypoint_options),
    )


def _with_probes(keypoints: NDArray[Any], size: tuple[int, ...]) -> NDArray[Any]:
    """Adds two nearby points to each keypoint, to reveal later whether the image was mirrored.

    Albumentations mirrors keypoints without swapping left and right ones, and does not report when
    it mirrors. A keypoint and its two added points form a small triangle, and mirroring changes the
    order of that triangle's corners between clockwise and anticlockwise.

    Args:
        keypoints: [N, K, 2]: x and y in pixels.
        size: The image's height and width.

    Returns:
        [N, K, 3, 2]: each triangle's corners as x, y, in Albumentations's coordinates. The corners
        are the keypoint, a point to its left or right, and a point above or below it.
    """
    last_pixel = np.array(size[::-1]) - 1
    points = keypoints[:, :, np.newaxis] - _PIXEL_CENTRE
    inwards = np.where(points < last_pixel / 2, _PROBE_PIXELS, -_PROBE_PIXELS)
    return (points + inwards * [[0, 0], [1, 0], [0, 1]]).clip(0, last_pixel)


def _visible_points(probes: NDArray[Any]) -> NDArray[np.float32]:
    """Flattens points [N, K, 3, 2] into rows of (x, y, index), to pass to Albumentations.

    `probes` holds each keypoint with the two nearby points that `_with_probes` added. Points with
    NaN coordinates, which are not visible, are left out. The index is a point's position among all
    N * K * 3 points, and identifies the point in Albumentations's output.
    """
    points = probes.reshape(-1, 2)
    indices = np.flatnonzero(~np.isnan(points).any(axis=1))
    return np.column_stack([points[indices], indices]).astype(np.float32)


def _moved_keypoints(probes: NDArray[Any], listed: Any, sample: TrainingSample) -> NDArray[Any]:
    """Extracts the transformed keypoints [N, K, 2] from an Albumentations pipeline's output.

    If the pipeline mirrored the image, left and right keypoints, such as the two eyes, swap places.
    If such pairs exist and it cannot be told whether the image was mirrored, all keypoints are NaN.

    Args:
        probes: [N, K, 3, 2]: the original keypoints, each with the two nearby points that
            `_with_probes` added to reveal mirroring.
        listed: Those points after the pipeline, as rows of x, y and the point's index in the
            flattened `probes`.
        sample: The sample before the pipeline.
    """
    listed = np.reshape(listed, [-1, 3])
    moved = np.full(probes.shape, np.nan)
    moved.reshape(-1, 2)[listed[:, 2].round().astype(int)] = listed[:, :2]
    keypoints = moved[:, :, 0] + _PIXEL_CENTRE
    order = sample.keypoint_flip_order
    if order == sorted(order):
        return keypoints
    agreement = np.nansum(_orientations(probes) * _orientations(moved))
    if agreement > 0:
        return keypoints
    if agreement < 0:
        return keypoints[:, order]
    return np.full(keypoints.shape, np.nan)  # No triangle is whole, so left and right are unknown.


def _orientations(triangles: NDArray[Any]) -> NDArray[Any]:
    """Returns the sign of each triangle's signed area, or NaN. `triangles` is [..., 3, 2]."""
    first = triangles[..., 1, :] - triangles[..., 0, :]
    second = triangles[..., 2, :] - triangles[..., 0, :]
    return np.sign(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])


def _box_around(mask: NDArray[Any]) -> list[int]:
    """Returns xmin, ymin, xmax, ymax of a mask [H, W]. An empty mask gives an empty box."""
    top, left, bottom, right = CroppedMask.from_array(mask).box
    return [left, top, right, bottom]


def _separate_copies(sample: TrainingSample, rows: NDArray[Any]) -> None:
    """Restricts the mask and keypoints of each copy of a duplicated object to that copy's box.

    Albumentations turns one box into several at a reflecting border, and in `RandomGridShuffle`.
    The copies then all have the same mask and keypoints. Outside a copy's box, this function clears
    the mask and sets the keypoints to NaN.

    Args:
        sample: The augmented sample, which is changed in place.
        rows: For each object in `sample`, the index that the object had before augmentation.
    """
    for index in np.flatnonzero(np.bincount(rows)[rows] > 1):
        box = sample.xyxy[index]
        if sample.masks is not None:
            sample.masks[index] &= filled_boxes(box[np.newaxis], sample.masks.shape[1:])[0]
        if sample.keypoints is not None:
            points = sample.keypoints[index]
            points[((points < box[:2]) | (points > box[2:])).any(axis=1)] = np.nan
