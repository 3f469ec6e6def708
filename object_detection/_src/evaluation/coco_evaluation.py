"""Computes COCO's box and mask metrics, named as in the TensorFlow Object Detection API."""

import contextlib
import io
import json
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from object_detection._src.base import files
from object_detection._src.evaluation import coco_summary
from object_detection._src.evaluation.dense_images import split_dense_images
from object_detection._src.evaluation.evaluator import Categories, CollectingEvaluator, ImageResult
from object_detection._src.evaluation.image_dicts import mask_bounds
from object_detection._src.structures.instances import Instances

try:
    from hotcoco import COCO, COCOeval
except ImportError:  # hotcoco has no wheel for this platform. The metrics are the same.
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

MAP = "DetectionBoxes_Precision/mAP"
MAP_AT_50 = "DetectionBoxes_Precision/mAP@.50IOU"


class CocoDetectionEvaluator(CollectingEvaluator):
    """Computes COCO's box metrics: mAP and average recall, overall and by object size.

    A metric is -1 where there is no ground truth of its class or size.

    Args:
        categories: A dict for each class, with its `id` (from 1) and `name`.
        include_metrics_per_category: Also gives each class's mAP.
        all_metrics_per_category: Also gives every metric for each class.
        skip_predictions_for_unlabeled_class: Drops an image's detections of the classes that are 0
            in its `groundtruth_labeled_classes`, a multi-hot vector that is indexed by class id.
        super_categories: Maps a group's name to its class names. Each group gets its own mAP.
        lifts_detection_limit: Whether to remove COCO's limit of 100 detections per class and image
            when some image has more than 100 objects. The mAPs then use all detections. An extra
            metric, `AR`, gives the average recall without the limit.

    Example:
        evaluator = CocoDetectionEvaluator([{"id": 1, "name": "cat"}])
        boxes = [[10, 10, 50, 80]]
        evaluator.add_single_ground_truth_image_info(
            "a.jpg", {"groundtruth_boxes": boxes, "groundtruth_classes": [1]}
        )
        evaluator.add_single_detected_image_info(
            "a.jpg", {"detection_boxes": boxes, "detection_classes": [1], "detection_scores": [0.9]}
        )
        evaluator.evaluate()["DetectionBoxes_Precision/mAP"]
    """

    _PREFIX = "DetectionBoxes"
    _IOU_TYPE = "bbox"
    _LIMITS: ClassVar[tuple[int, ...]] = (1, 10, 100)  # Maximum detections per class and image.
    _METRICS = coco_summary.DETECTION_METRICS

    def __init__(
        self,
        categories: Categories,
        include_metrics_per_category: bool = False,
        all_metrics_per_category: bool = False,
        skip_predictions_for_unlabeled_class: bool = False,
        super_categories: Mapping[str, Iterable[str]] | None = None,
        *,
        lifts_detection_limit: bool = False,
    ) -> None:
        super().__init__(categories, skip_predictions_for_unlabeled_class)
        self._include_metrics_per_category = include_metrics_per_category
        self._all_metrics_per_category = all_metrics_per_category
        self._lifts_detection_limit = lifts_detection_limit
        self._groups = {name: set(members) for name, members in (super_categories or {}).items()}

    def evaluate(self) -> dict[str, float]:
        names_by_id = dict(sorted((each["id"], each["name"]) for each in self._categories))
        names = list(names_by_id.values())
        values = self._class_values(list(names_by_id))
        metrics = coco_summary.overall_metrics(values)
        if self._include_metrics_per_category or self._all_metrics_per_category:
            metrics |= coco_summary.category_metrics(values, names, self._all_metrics_per_category)
        metrics |= coco_summary.super_category_metrics(values, names, self._groups)
        return {f"{self._PREFIX}_{name}": value for name, value in metrics.items()}

    def dump_detections_to_json_file(self, json_output_path: str | None) -> None:
        """Writes the detections in COCO's results format, unless the path is None or empty."""
        if json_output_path:
            files.write(os.fspath(json_output_path), self.detections_json())

    def detections_json(self) -> str:
        """Returns the detections in COCO's results format."""
        rows = [
            row
            for key, detections in self._detections.items()
            for row in self._results(key, detections)
        ]
        return json.dumps(rows, default=plain_value)

    def _class_values(self, class_ids: list[int]) -> coco_summary.ClassValues:
        """Runs COCOeval on all images, and returns each metric's per-class values, unaveraged."""
        images = self._images()
        results = self._run_cocoeval(images, class_ids, list(self._LIMITS))
        values = coco_summary.class_values(results, self._METRICS)
        is_dense = any((~objects.is_crowd).sum() > self._LIMITS[-1] for objects, _ in images)
        if self._lifts_detection_limit and is_dense:
            parts = self._split_dense_images(images)
            max_detections = max(1, *(len(detections) for _, detections in parts))
            results = self._run_cocoeval(parts, class_ids, [max_detections])
            unlimited = {
                (table, name): (iou, area_range, 0)
                for (table, name), (iou, area_range, _) in self._METRICS.items()
                if table == "Precision"
            }
            unlimited["Recall", "AR"] = (coco_summary.ALL, 0, 0)
            values |= coco_summary.class_values(results, unlimited)
        return values

    def _split_dense_images(self, images: Sequence[ImageResult]) -> Sequence[ImageResult]:
        """Splits each image with many objects into several images, to speed up COCOeval.

        Each new image holds a part of the objects and the detections that may match them. The split
        leaves the AP unchanged, provided that the number of detections per image is not limited.
        """
        return split_dense_images(images, _box_extents)

    def _results(self, image_id: Hashable, detections: Instances) -> list[dict[str, Any]]:
        """Returns one image's detections as dicts in COCO's results format."""
        labels = detections.classes.tolist()
        scores = detections.scores.tolist()
        shapes = self._shapes(detections)
        return [
            {"image_id": image_id, "category_id": label, "score": score, **shape}
            for label, score, shape in zip(labels, scores, shapes, strict=True)
        ]

    def _shapes(self, objects: Instances) -> list[dict[str, Any]]:
        """Returns each object's geometry as the fields of a COCO annotation, such as `bbox`."""
        return [{"bbox": box} for box in to_xywh(objects.boxes).tolist()]

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        """Returns the detections of the given classes in all images, for `COCO.loadRes`.

        The result is an array [M, 7] of image number, x, y, width, height, score and class, which
        takes a tenth of the memory that dicts would.
        """
        rows = [np.zeros((0, 7))]
        for number, (_, detections) in enumerate(images, start=1):
            numbers = np.full(len(detections.scores), number)
            table = np.column_stack(
                [numbers, to_xywh(detections.boxes), detections.scores, detections.classes]
            )
            rows.append(table[np.isin(detections.classes, class_ids)])
        return np.concatenate(rows)

    def _result_rows(
        self, images: Sequence[ImageResult], class_ids: list[int]
    ) -> list[dict[str, Any]]:
        """Returns the detections of the given classes as dicts in COCO's results format.

        Each `image_id` is the image's position in `images`, counted from 1.
        """
        return [
            row
            for number, (_, detections) in enumerate(images, start=1)
            for row in self._results(number, detections)
            if row["category_id"] in class_ids
        ]

    def _configure(self, parameters: Any) -> None:
        """Lets a subclass change COCOeval's parameters before the evaluation runs."""

    def _run_cocoeval(
        self, images: Sequence[ImageResult], class_ids: list[int], limits: list[int]
    ) -> Mapping[str, Any]:
        """Runs COCOeval on the images, and returns its precision and recall tables.

        Args:
            images: Each image's ground truth and detections.
            class_ids: The classes to score.
            limits: The maximum numbers of detections per class and image to score with.
        """
        sizes: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for number, (ground_truth, detections) in enumerate(images, start=1):
            rles = ground_truth.encoded_masks or detections.encoded_masks
            height, width = rles[0]["size"] if rles else (0, 0)
            sizes.append({"id": number, "height": height, "width": width})
            areas = np.where(
                ground_truth.areas > 0,
                ground_truth.areas,
                to_xywh(ground_truth.boxes)[:, 2:].prod(axis=1),
            )
            for index, shape in enumerate(self._shapes(ground_truth)):
                if ground_truth.classes[index] in class_ids:
                    annotations.append(
                        {
                            "id": len(annotations) + 1,
                            "image_id": number,
                            "category_id": int(ground_truth.classes[index]),
                            "area": float(areas[index]),
                            "iscrowd": int(ground_truth.is_crowd[index]),
                            **shape,
                        }
                    )
        all_results = self._all_results(images, class_ids)
        with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints its progress.
            coco = COCO()
            coco.dataset = {
                "info": {},
                "images": sizes,
                "categories": [{"id": int(id_), "name": str(id_)} for id_ in class_ids],
                "annotations": annotations,
            }
            coco.createIndex()
            results = coco.loadRes(all_results) if len(all_results) else COCO()
            scorer = COCOeval(coco, results, self._IOU_TYPE)
            scorer.params.maxDets = limits
            self._configure(scorer.params)
            scorer.evaluate()
            scorer.accumulate()
        return scorer.eval


class CocoMaskEvaluator(CocoDetectionEvaluator):
    """Computes COCO's mask metrics, from the IoU of masks [N, H, W] at the image's size."""

    _PREFIX = "DetectionMasks"
    _IOU_TYPE = "segm"
    needs_masks = True

    def __init__(
        self,
        categories: Categories,
        include_metrics_per_category: bool = False,
        all_metrics_per_category: bool = False,
        super_categories: Mapping[str, Iterable[str]] | None = None,
        **options: bool,
    ) -> None:
        """Creates an empty evaluator. The arguments mean the same as in the base class.

        Their order is that of `CocoMaskEvaluator` in the TensorFlow Object Detection API.
        """
        super().__init__(
            categories,
            include_metrics_per_category,
            all_metrics_per_category,
            super_categories=super_categories,
            **options,
        )

    def _shapes(self, objects: Instances) -> list[dict[str, Any]]:
        return [{"segmentation": dict(rle)} for rle in objects.encoded_masks or ()]

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        return self._result_rows(images, class_ids)

    def _split_dense_images(self, images: Sequence[ImageResult]) -> Sequence[ImageResult]:
        return split_dense_images(images, _mask_extents)


def _box_extents(objects: Instances) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the objects' boxes [N, 4] and the boxes' areas [N], in pixels."""
    return objects.boxes, to_xywh(objects.boxes)[:, 2:].prod(axis=1)


def _mask_extents(objects: Instances) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the masks' boxes [N, 4] (ymin, xmin, ymax, xmax) and areas [N], in pixels."""
    rles = objects.encoded_masks or ()
    return mask_bounds(rles), np.array([coco_mask.area(rle) for rle in rles], float)


def to_xywh(boxes: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Converts boxes [N, 4] from ymin, xmin, ymax, xmax to COCO's x, y, width, height."""
    ymin, xmin, ymax, xmax = boxes.astype(np.float64).T
    return np.column_stack([xmin, ymin, xmax - xmin, ymax - ymin])


def plain_value(value: Any) -> Any:
    """Converts bytes or a NumPy scalar, such as an image id, to a value that JSON can hold."""
    if isinstance(value, bytes):
        return value.decode()
    return value.item()
