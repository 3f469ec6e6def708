"""Converts arrays of ground truth and detections to COCO's annotation and results formats.

Input boxes are [N, 4] as ymin, xmin, ymax, xmax in pixels, and become x, y, width, height. Classes
and scores are [N]. Objects whose class is not in `category_id_set` or `categories` are dropped. If
`output_path` is given, the result is also written there as JSON, with floats rounded to four
decimals.
"""

# ruff: noqa: N802  (The functions have upstream's names.)

import json
import os
import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.evaluation.coco_evaluation import plain_value, to_xywh
from object_detection._src.evaluation.evaluator import Categories
from object_detection._src.evaluation.image_dicts import ImageDict

Array = NDArray[Any]
Row = dict[str, Any]

_VISIBLE = 2  # COCO's flag for a keypoint that is labelled and visible.
# Strings are matched too, so that numbers within them stay as they are.
_JSON_STRING_OR_FLOAT = re.compile(r'"(?:[^"\\]|\\.)*"|(?P<float>-?\d+[.e][\de+-]+)')


def ExportSingleImageGroundtruthToCoco(
    image_id: Hashable,
    next_annotation_id: int,
    category_id_set: Collection[int],
    groundtruth_boxes: Array,
    groundtruth_classes: Array,
    groundtruth_keypoints: Array | None = None,
    groundtruth_keypoint_visibilities: Array | None = None,
    groundtruth_masks: Array | None = None,
    groundtruth_is_crowd: Array | None = None,
    groundtruth_area: Array | None = None,
) -> list[Row]:
    """Returns one image's ground truth as COCO annotations.

    Args:
        image_id: The image's id.
        next_annotation_id: An annotation's id is this number plus the object's index.
        category_id_set: The ids of the classes to keep.
        groundtruth_boxes: [N, 4]: ymin, xmin, ymax, xmax, in pixels.
        groundtruth_classes: [N]: each object's class id.
        groundtruth_keypoints: [N, K, 2]: y, x, in pixels.
        groundtruth_keypoint_visibilities: [N, K]: 0 if unlabelled, 1 if hidden, and 2 if visible.
        groundtruth_masks: [N, H, W]: each object's binary mask.
        groundtruth_is_crowd: [N]: whether each object is a crowd region.
        groundtruth_area: [N], in square pixels. A missing or zero area is replaced by the box area.
    """
    image = ImageDict(
        image_id,
        {
            "groundtruth_boxes": groundtruth_boxes,
            "groundtruth_classes": groundtruth_classes,
            "groundtruth_keypoints": groundtruth_keypoints,
            "groundtruth_keypoint_visibilities": groundtruth_keypoint_visibilities,
            "groundtruth_instance_masks": groundtruth_masks,
            "groundtruth_is_crowd": groundtruth_is_crowd,
            "groundtruth_area": groundtruth_area,
        },
    )
    objects = image.ground_truth(masks=groundtruth_masks is not None)
    boxes = to_xywh(objects.boxes)
    columns: dict[str, Any] = {
        "id": range(next_annotation_id, next_annotation_id + len(objects)),
        "bbox": boxes.tolist(),
        "area": np.where(objects.areas > 0, objects.areas, boxes[:, 2:].prod(axis=1)).tolist(),
        "iscrowd": objects.is_crowd.astype(int).tolist(),
    }
    if objects.encoded_masks is not None:
        columns["segmentation"] = objects.encoded_masks
    if groundtruth_keypoints is not None:
        xy, visibilities = _keypoints(image, "groundtruth", len(objects))
        columns["keypoints"] = _flat_keypoints(xy, visibilities)
        columns["num_keypoints"] = np.count_nonzero(visibilities, axis=1).tolist()
    return _rows(image_id, objects.classes, category_id_set, columns)


def ExportSingleImageDetectionBoxesToCoco(
    image_id: Hashable,
    category_id_set: Collection[int],
    detection_boxes: Array,
    detection_scores: Array,
    detection_classes: Array,
    detection_keypoints: Array | None = None,
    detection_keypoint_visibilities: Array | None = None,
) -> list[Row]:
    """Converts one image's detected boxes to a list of dicts in COCO's results format.

    The optional keypoints are [N, K, 2], as y, x.
    """
    image = ImageDict(
        image_id,
        {
            "detection_boxes": detection_boxes,
            "detection_scores": detection_scores,
            "detection_classes": detection_classes,
            "detection_keypoints": detection_keypoints,
            "detection_keypoint_visibilities": detection_keypoint_visibilities,
        },
    )
    detections = image.detections()
    columns = {"bbox": to_xywh(detections.boxes).tolist(), "score": detections.scores.tolist()}
    if detection_keypoints is not None:
        xy, visibilities = _keypoints(image, "detection", len(detections))
        columns["keypoints"] = _flat_keypoints(xy, visibilities)
        columns["num_keypoints"] = [xy.shape[1]] * len(detections)
    return _rows(image_id, detections.classes, category_id_set, columns)


def ExportSingleImageDetectionMasksToCoco(
    image_id: Hashable,
    category_id_set: Collection[int],
    detection_masks: Array,
    detection_scores: Array,
    detection_classes: Array,
) -> list[Row]:
    """Returns one image's masks [N, H, W] as COCO results, with RLE segmentations."""
    values = {
        "detection_masks": detection_masks,
        "detection_scores": detection_scores,
        "detection_classes": detection_classes,
    }
    detections = ImageDict(image_id, values).detections(masks=True)
    columns = {"segmentation": detections.encoded_masks, "score": detections.scores.tolist()}
    return _rows(image_id, detections.classes, category_id_set, columns)


def ExportGroundtruthToCOCO(
    image_ids: Sequence[Hashable],
    groundtruth_boxes: Sequence[Array],
    groundtruth_classes: Sequence[Array],
    categories: Categories,
    output_path: str | None = None,
) -> dict[str, Any]:
    """Converts ground truth to a dict in COCO's annotation format.

    `image_ids`, `groundtruth_boxes` and `groundtruth_classes` each have one entry per image.
    """
    categories = list(categories)
    class_ids = {category["id"] for category in categories}
    annotations: list[Row] = []
    next_id = 1
    for image_id, boxes, classes in _by_image(
        image_ids, groundtruth_boxes=groundtruth_boxes, groundtruth_classes=groundtruth_classes
    ):
        annotations += ExportSingleImageGroundtruthToCoco(
            image_id, next_id, class_ids, boxes, classes
        )
        next_id += len(classes)
    images = [{"id": image_id} for image_id in image_ids]
    dataset = {"annotations": annotations, "images": images, "categories": categories}
    _write_json(output_path, dataset)
    return dataset


def ExportDetectionsToCOCO(
    image_ids: Sequence[Hashable],
    detection_boxes: Sequence[Array],
    detection_scores: Sequence[Array],
    detection_classes: Sequence[Array],
    categories: Categories,
    output_path: str | None = None,
) -> list[Row]:
    """Converts detected boxes to a list of dicts in COCO's results format.

    `image_ids` and the three `detection_*` lists each have one entry per image.
    """
    class_ids = {category["id"] for category in categories}
    results: list[Row] = []
    for image_id, boxes, scores, classes in _by_image(
        image_ids,
        detection_boxes=detection_boxes,
        detection_scores=detection_scores,
        detection_classes=detection_classes,
    ):
        results += ExportSingleImageDetectionBoxesToCoco(
            image_id, class_ids, boxes, scores, classes
        )
    _write_json(output_path, results)
    return results


def ExportSegmentsToCOCO(
    image_ids: Sequence[Hashable],
    detection_masks: Sequence[Array],
    detection_scores: Sequence[Array],
    detection_classes: Sequence[Array],
    categories: Categories,
    output_path: str | None = None,
) -> list[Row]:
    """Converts detected masks to a list of dicts in COCO's results format.

    `image_ids` and the three `detection_*` lists each have one entry per image. An image's masks
    are [N, H, W, 1].
    """
    class_ids = {category["id"] for category in categories}
    results: list[Row] = []
    for image_id, masks, scores, classes in _by_image(
        image_ids,
        detection_masks=detection_masks,
        detection_scores=detection_scores,
        detection_classes=detection_classes,
    ):
        image = ImageDict(image_id, {"detection_masks": masks})
        planes = image.array("detection_masks", bool, "N", "height", "width", 1)[..., 0]
        results += ExportSingleImageDetectionMasksToCoco(
            image_id, class_ids, planes, scores, classes
        )
    _write_json(output_path, results)
    return results


def ExportKeypointsToCOCO(
    image_ids: Sequence[Hashable],
    detection_keypoints: Sequence[Array],
    detection_scores: Sequence[Array],
    detection_classes: Sequence[Array],
    categories: Categories,
    output_path: str | None = None,
) -> list[Row]:
    """Converts detected keypoints to a list of dicts in COCO's results format.

    An image's keypoints are [N, K, 2], in the order x, y. Note that the module's other functions
    take y, x.

    Each class's dict in `categories` may have a key `num_keypoints`. A detection keeps only that
    many keypoints, starting from the first. Detections of classes without the key are dropped.
    """
    counts = {each["id"]: each["num_keypoints"] for each in categories if "num_keypoints" in each}
    results: list[Row] = []
    for image_id, keypoints, scores, classes in _by_image(
        image_ids,
        detection_keypoints=detection_keypoints,
        detection_scores=detection_scores,
        detection_classes=detection_classes,
    ):
        values = {
            "detection_keypoints": keypoints,
            "detection_scores": scores,
            "detection_classes": classes,
        }
        image = ImageDict(image_id, values)
        xy = image.array("detection_keypoints", float, "N", "K", 2)
        columns = {
            "keypoints": _flat_keypoints(xy, np.ones(xy.shape[:2], int)),
            "score": image.array("detection_scores", float, len(xy)).tolist(),
        }
        results += _rows(image_id, image.array("detection_classes", int, len(xy)), counts, columns)
    for row in results:
        row["keypoints"] = row["keypoints"][: 3 * counts[row["category_id"]]]
    _write_json(output_path, results)
    return results


def _rows(
    image_id: Hashable, classes: Array, class_ids: Collection[int], columns: dict[str, Any]
) -> list[Row]:
    """Returns one COCO dict for each object whose class is in `class_ids`.

    `columns` maps each additional key of the dicts to a sequence with one value per object.
    """
    return [
        {"image_id": image_id, "category_id": class_id}
        | {name: values[index] for name, values in columns.items()}
        for index, class_id in enumerate(classes.tolist())
        if class_id in class_ids
    ]


def _keypoints(image: ImageDict, prefix: str, count: int) -> tuple[Array, Array]:
    """Returns an image's keypoints [N, K, 2] as x, y, and their visibility flags [N, K].

    `prefix` selects the fields to read: "groundtruth" or "detection". `count` is N, the number of
    objects.
    """
    yx = image.array(f"{prefix}_keypoints", float, count, "K", 2)
    visibilities = np.where(np.isnan(yx[..., 0]), 0, _VISIBLE)
    if image.has(f"{prefix}_keypoint_visibilities"):
        visibilities = image.array(f"{prefix}_keypoint_visibilities", int, *yx.shape[:2])
    return np.nan_to_num(yx[..., ::-1]), visibilities


def _flat_keypoints(xy: Array, visibilities: Array) -> list[list[float]]:
    """Flattens each object's keypoints to COCO's list [x1, y1, v1, x2, y2, v2, ...].

    `xy` is [N, K, 2], and `visibilities` is [N, K].
    """
    triples = np.dstack([xy.astype(object), visibilities.astype(object)])  # Flags stay integers.
    return [triple.ravel().tolist() for triple in triples]


def _by_image(image_ids: Sequence[Hashable], **lists: Sequence[Array]) -> Iterator[Any]:
    """Zips `image_ids` with the per-image `lists`, after checking that their lengths match."""
    for name, entries in lists.items():
        if len(entries) != len(image_ids):
            raise UserError(
                f"{name} has {len(entries)} entries, but needs one for each of the "
                f"{len(image_ids)} image_ids."
            )
    return zip(image_ids, *lists.values(), strict=True)


def _write_json(path: str | None, content: Any) -> None:
    """Writes `content` as indented JSON with four-decimal floats. Does nothing without a path."""
    if not path:
        return

    def rounded(match: re.Match[str]) -> str:
        if match["float"] is None:
            return match[0]
        return f"{float(match['float']):.4f}"

    text = json.dumps(content, indent=2, default=plain_value)
    files.write(os.fspath(path), _JSON_STRING_OR_FLOAT.sub(rounded, text))
