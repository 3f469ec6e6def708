"""Reads ground truth and detections from the string-keyed dicts that upstream's evaluators take.

Values may be NumPy arrays, lists or eager tensors. Boxes are ymin, xmin, ymax, xmax.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from object_detection._src.base.errors import UserError
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMask, Rle
from object_detection._src.structures.standard_fields import DetectionResultFields, InputDataFields

_GROUND_TRUTH_ROWS = (
    InputDataFields.groundtruth_boxes,
    InputDataFields.groundtruth_classes,
    InputDataFields.groundtruth_area,
    InputDataFields.groundtruth_is_crowd,
    InputDataFields.groundtruth_difficult,
    InputDataFields.groundtruth_group_of,
    InputDataFields.groundtruth_instance_masks,
    InputDataFields.groundtruth_keypoints,
    InputDataFields.groundtruth_keypoint_visibilities,
)
_DETECTION_ROWS = (
    DetectionResultFields.detection_boxes,
    DetectionResultFields.detection_classes,
    DetectionResultFields.detection_scores,
    DetectionResultFields.detection_masks,
    DetectionResultFields.detection_keypoints,
)
# The fields that have a row per object, by each key that may hold their number of unpadded rows.
_ROWS_BY_COUNT = {
    InputDataFields.num_groundtruth_boxes: _GROUND_TRUTH_ROWS,
    "num_groundtruth_boxes_per_image": _GROUND_TRUTH_ROWS,
    DetectionResultFields.num_detections: _DETECTION_ROWS,
    "num_det_boxes_per_image": _DETECTION_ROWS,
}
_EVALUATED_FIELDS = {
    *_GROUND_TRUTH_ROWS,
    *_DETECTION_ROWS,
    *_ROWS_BY_COUNT,
    InputDataFields.groundtruth_labeled_classes,
    InputDataFields.groundtruth_image_classes,
    InputDataFields.is_annotated,
}


@dataclass(frozen=True)
class ImageDict:
    """Wraps one image's dict of ground truth or detections, and checks each field that is read."""

    image_id: Hashable
    values: Mapping[str, Any]

    def ground_truth(self, *, masks: bool = False, keypoints: bool = False) -> Instances:
        """Returns the ground truth, with RLE masks and with keypoints if they are asked for.

        With `masks`, missing boxes are computed from the masks. A keypoint with a visibility of 0
        becomes NaN.
        """
        fields = InputDataFields
        rles = None
        if masks:
            rles = self.masks(fields.groundtruth_instance_masks)
        boxes = self._boxes(fields.groundtruth_boxes, rles)
        count = len(boxes)
        points = None
        if keypoints:
            points = self.array(fields.groundtruth_keypoints, float, count, "K", 2)
            if self.has(fields.groundtruth_keypoint_visibilities):
                key = fields.groundtruth_keypoint_visibilities
                points[~self.array(key, bool, *points.shape[:2])] = np.nan
        return Instances(
            boxes=boxes,
            classes=self.array(fields.groundtruth_classes, int, count),
            areas=self.optional_column(fields.groundtruth_area, float, count),
            is_crowd=self.optional_column(fields.groundtruth_is_crowd, bool, count),
            difficult=self.optional_column(fields.groundtruth_difficult, bool, count),
            encoded_masks=rles,
            keypoints=points,
        )

    def detections(self, *, masks: bool = False, keypoints: bool = False) -> Instances:
        """Returns the detections, with RLE masks and with keypoints if they are asked for.

        With `masks`, missing boxes are computed from the masks.
        """
        fields = DetectionResultFields
        rles = None
        if masks:
            rles = self.masks(fields.detection_masks)
        boxes = self._boxes(fields.detection_boxes, rles)
        points = None
        if keypoints:
            points = self.array(fields.detection_keypoints, float, len(boxes), "K", 2)
        return Instances(
            boxes=boxes,
            classes=self.array(fields.detection_classes, int, len(boxes)),
            scores=self.array(fields.detection_scores, float, len(boxes)),
            encoded_masks=rles,
            keypoints=points,
        )

    def labelled_classes(self, max_class_id: int) -> NDArray[np.intp] | None:
        """Returns the ids of the classes that were annotated in this image.

        They are read from `groundtruth_labeled_classes`, a multi-hot vector that is indexed by
        class id. Returns None if that field is absent or empty.
        """
        key = InputDataFields.groundtruth_labeled_classes
        if not self.has(key):
            return None
        return np.flatnonzero(self.array(key, bool, max_class_id + 1))

    def has(self, key: str) -> bool:
        """Returns whether a field is present and not empty."""
        return self.values.get(key) is not None and np.asarray(self.values[key]).size > 0

    def array(self, key: str, dtype: type, *shape: int | str) -> NDArray[Any]:
        """Returns a copy of the required field `key` as `dtype`, after checking its shape.

        A string in `shape`, such as "N", matches a dimension of any size.
        """
        array: NDArray[Any] = self._checked(key, shape).astype(dtype)
        return array

    def optional_column(self, key: str, dtype: type, count: int) -> NDArray[Any]:
        """Returns the field `key`, of shape [count], or zeros if it is absent or empty."""
        if not self.has(key):
            return np.zeros(count, dtype)
        return self.array(key, dtype, count)

    def masks(self, key: str) -> list[Rle]:
        """Returns the masks [N, H, W] in the field `key` as RLE. Values above 0 are foreground."""
        masks = self._checked(key, ("N", "height", "width"))
        return [CroppedMask.from_array(mask).to_rle() for mask in masks]

    def _boxes(self, key: str, rles: list[Rle] | None) -> NDArray[Any]:
        """Returns the boxes [N, 4] in the field `key`.

        If the field is absent and `rles` is given, returns the bounding boxes of those masks.
        """
        if rles is None:
            return self.array(key, float, "N", 4)
        if self.has(key):
            return self.array(key, float, len(rles), 4)
        return mask_bounds(rles)

    def _checked(self, key: str, shape: tuple[int | str, ...]) -> NDArray[Any]:
        """Returns the field `key` as an array.

        Raises `UserError` if the field is missing or its shape does not match `shape`.
        """
        if self.values.get(key) is None:
            raise UserError(
                f"Image {self.image_id!r}: the dict has no {key}, which the evaluator needs. Add "
                "that field."
            )
        array = np.asarray(self.values[key])
        may_be_empty = shape[0] == 0 or isinstance(shape[0], str)
        if may_be_empty and array.shape[:1] == (0,):  # An empty list has no further dimensions.
            return np.zeros([size if isinstance(size, int) else 0 for size in shape])
        is_valid = array.ndim == len(shape) and all(
            isinstance(expected, str) or expected == size
            for expected, size in zip(shape, array.shape, strict=True)
        )
        if not is_valid:
            raise UserError(
                f"Image {self.image_id!r}: {key} must have shape [{', '.join(map(str, shape))}], "
                f"not {list(array.shape)}."
            )
        return array


def mask_bounds(rles: Any) -> NDArray[Any]:
    """Returns the bounding boxes [N, 4] of a sequence of RLE masks, in pixels."""
    x, y, width, height = np.reshape([coco_mask.toBbox(rle) for rle in rles], (-1, 4)).T
    return np.column_stack([y, x, y + height, x + width])


def require_same_mask_size(
    image_id: Hashable, ground_truth: Instances, detections: Instances
) -> None:
    """Raises `UserError` if an image's detected masks and true masks have different sizes."""
    if not ground_truth.encoded_masks or not detections.encoded_masks:
        return
    true_size = ground_truth.encoded_masks[0]["size"]
    size = detections.encoded_masks[0]["size"]
    if size != true_size:
        raise UserError(
            f"Image {image_id!r}: the detected masks have size {size}, but the ground-truth masks "
            f"have size {true_size}. Resize both to the image's height and width."
        )


def images_in(eval_dict: Mapping[str, Any]) -> Iterator[ImageDict]:
    """Splits a result dict from `eval_util` into one `ImageDict` per image.

    The dict holds a batch of images if its `key` field is a vector, and otherwise a single image.
    Images whose `is_annotated` is false are skipped. Padding rows are removed from each image's
    arrays.
    """
    keys = np.asarray(eval_dict[InputDataFields.key])
    arrays = {
        name: np.asarray(value)
        for name, value in eval_dict.items()
        if name in _EVALUATED_FIELDS and value is not None
    }
    for index, key in enumerate(keys.reshape(-1).tolist()):
        values = dict(arrays)
        if keys.ndim:
            # A scalar, such as a count, applies to every image of the batch.
            values |= {name: array[index] for name, array in arrays.items() if array.ndim}
        if not np.all(values.get(InputDataFields.is_annotated, True)):
            continue
        for count_name in values.keys() & _ROWS_BY_COUNT.keys():
            count = int(values[count_name].item())
            for name in values.keys() & _ROWS_BY_COUNT[count_name]:
                values[name] = values[name][:count]
        yield ImageDict(key, values)
