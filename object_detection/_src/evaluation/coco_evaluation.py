"""Computes COCO's box and mask metrics, and reports them under upstream's metric names."""

import contextlib
import io
import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from object_detection._src.base import files
from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.dense_images import split_up
from object_detection._src.evaluation.evaluator import DetectionEvaluator, ImageResult

try:
    from hotcoco import COCO, COCOeval
except ImportError:  # hotcoco has no wheel for this platform. The metrics are the same.
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

MAP = "DetectionBoxes_Precision/mAP"
MAP_AT_50 = "DetectionBoxes_Precision/mAP@.50IOU"

ALL = slice(None)


class CocoDetectionEvaluator(DetectionEvaluator):
    """Computes COCO's box metrics: mAP and average recall, overall and by object size.

    A metric is -1 where there is no ground truth of its class or size.

    Args:
        categories: A dict for each class, with its `id` (from 1) and `name`.
        include_metrics_per_category: Also gives each class's mAP.
        all_metrics_per_category: Also gives every metric for each class.
        super_categories: Class names by group. Each group gets an mAP.
        lifts_limit: If an image has more objects than COCO's limit of 100 detections, every
            detection counts in the mAPs, and in a further recall, `AR`.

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
    # Each metric's indices in COCOeval's tables: IoU threshold, area range and detection limit.
    _METRICS: ClassVar[dict[tuple[str, str], tuple[int | slice, int, int]]] = {
        ("Precision", "mAP"): (ALL, 0, 2),
        ("Precision", "mAP@.50IOU"): (0, 0, 2),
        ("Precision", "mAP@.75IOU"): (5, 0, 2),
        ("Precision", "mAP (small)"): (ALL, 1, 2),
        ("Precision", "mAP (medium)"): (ALL, 2, 2),
        ("Precision", "mAP (large)"): (ALL, 3, 2),
        ("Recall", "AR@1"): (ALL, 0, 0),
        ("Recall", "AR@10"): (ALL, 0, 1),
        ("Recall", "AR@100"): (ALL, 0, 2),
        ("Recall", "AR@100 (small)"): (ALL, 1, 2),
        ("Recall", "AR@100 (medium)"): (ALL, 2, 2),
        ("Recall", "AR@100 (large)"): (ALL, 3, 2),
    }

    def __init__(
        self,
        categories: Iterable[Mapping[str, Any]],
        include_metrics_per_category: bool = False,
        all_metrics_per_category: bool = False,
        *,
        super_categories: Mapping[str, Iterable[str]] | None = None,
        lifts_limit: bool = False,
    ) -> None:
        super().__init__(categories)
        self._per_category = include_metrics_per_category or all_metrics_per_category
        self._lifts_limit = lifts_limit
        self._all_per_category = all_metrics_per_category
        self._groups = {name: set(members) for name, members in (super_categories or {}).items()}

    def evaluate(self) -> dict[str, float]:
        names = dict(sorted((category["id"], category["name"]) for category in self._categories))
        by_class = self._by_class(list(names))
        metrics = {
            f"{self._PREFIX}_{table}/{name}": _mean(values)
            for (table, name), values in by_class.items()
        }
        precision = by_class["Precision", "mAP"]
        if self._per_category:
            for index, category in enumerate(names.values()):
                tag = f"{self._PREFIX}_PerformanceByCategory/mAP/{category}"
                metrics[tag] = _mean(precision[:, index])
                if self._all_per_category:
                    for (table, name), values in by_class.items():
                        tag = f"{self._PREFIX}_{table} {name} ByCategory/{category}"
                        metrics[tag] = _mean(values[:, index])
        for group, members in self._groups.items():
            is_member = [name in members for name in names.values()]
            tag = f"{self._PREFIX}_PerformanceBySuperCategory/{group}"
            metrics[tag] = _mean(precision[:, is_member])
        return metrics

    def dump_detections_to_json_file(self, json_output_path: str) -> None:
        """Writes the detections in COCO's results format."""
        rows = [
            row
            for key, detections in self._detections.items()
            for row in self._results(key, detections)
        ]
        files.write(json_output_path, json.dumps(rows, default=_plain_id))

    def _by_class(self, class_ids: list[int]) -> dict[tuple[str, str], NDArray[np.float64]]:
        """Returns each metric's values before averaging, as [N, classes], keyed as in `_METRICS`.

        N runs over the IoU thresholds and recall points that the metric averages.
        """
        images = self._images()
        tables = self._tables(images, class_ids, list(self._LIMITS))
        values = {
            (table, name): tables[table][iou, ..., area_range, limit]
            for (table, name), (iou, area_range, limit) in self._METRICS.items()
        }
        is_dense = any((~objects.is_crowd).sum() > self._LIMITS[-1] for objects, _ in images)
        if self._lifts_limit and is_dense:
            parts = self._split_up(images)
            max_detections = max(1, *(len(detections) for _, detections in parts))
            tables = self._tables(parts, class_ids, [max_detections])
            for (table, name), (iou, area_range, _) in self._METRICS.items():
                if table == "Precision":
                    values[table, name] = tables[table][iou, ..., area_range, 0]
            values["Recall", "AR"] = tables["Recall"][..., 0, 0]
        return {key: array.reshape(-1, len(class_ids)) for key, array in values.items()}

    def _split_up(self, images: Sequence[ImageResult]) -> Sequence[ImageResult]:
        """Splits dense images into parts that are faster to score, and have the same AP.

        The AP is the same only if the number of detections is not limited.
        """
        return split_up(images, _box_extents)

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
        return [{"bbox": box} for box in _xywh(objects.boxes).tolist()]

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        """Returns the detections of the given classes in all images, for `COCO.loadRes`.

        The result is an array [M, 7] of image number, x, y, width, height, score and class, which
        takes a tenth of the memory that dicts would.
        """
        rows = [np.zeros((0, 7))]
        for number, (_, detections) in enumerate(images, start=1):
            numbers = np.full(len(detections.scores), number)
            table = np.column_stack(
                [numbers, _xywh(detections.boxes), detections.scores, detections.classes]
            )
            rows.append(table[np.isin(detections.classes, class_ids)])
        return np.concatenate(rows)

    def _result_rows(
        self, images: Sequence[ImageResult], class_ids: list[int]
    ) -> list[dict[str, Any]]:
        """Returns the detections of the given classes as COCO result dicts. Images count from 1."""
        return [
            row
            for number, (_, detections) in enumerate(images, start=1)
            for row in self._results(number, detections)
            if row["category_id"] in class_ids
        ]

    def _configure(self, parameters: Any) -> None:
        """Lets a subclass change COCOeval's parameters before the evaluation runs."""

    def _tables(
        self, images: Sequence[ImageResult], class_ids: list[int], limits: list[int]
    ) -> dict[str, NDArray[np.float64]]:
        """Runs COCOeval on the images, and returns its precision and recall tables.

        Args:
            images: Each image's ground truth and detections.
            class_ids: The classes to score.
            limits: The maximum numbers of detections per class and image to score with.

        Returns:
            "Precision" [IoU threshold, recall point, class, area range, limit], and "Recall"
            [IoU threshold, class, area range, limit].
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
                _xywh(ground_truth.boxes)[:, 2:].prod(axis=1),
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
        tables = scorer.eval
        return {
            "Precision": np.asarray(tables["precision"]),
            "Recall": np.asarray(tables["recall"]),
        }


class CocoMaskEvaluator(CocoDetectionEvaluator):
    """Computes COCO's mask metrics, from the IoU of masks [N, H, W] at the image's size."""

    _PREFIX = "DetectionMasks"
    _IOU_TYPE = "segm"
    needs_masks = True

    def _shapes(self, objects: Instances) -> list[dict[str, Any]]:
        return [{"segmentation": dict(rle)} for rle in objects.encoded_masks or ()]

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        return self._result_rows(images, class_ids)

    def _split_up(self, images: Sequence[ImageResult]) -> Sequence[ImageResult]:
        return split_up(images, _mask_extents)


def _box_extents(objects: Instances) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the objects' boxes [N, 4] and the boxes' areas [N], in pixels."""
    return objects.boxes, _xywh(objects.boxes)[:, 2:].prod(axis=1)


def _mask_extents(objects: Instances) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the masks' boxes [N, 4] (ymin, xmin, ymax, xmax) and areas [N], in pixels."""
    rles = objects.encoded_masks or ()
    x, y, width, height = np.reshape([coco_mask.toBbox(rle) for rle in rles], (-1, 4)).T
    areas = np.array([coco_mask.area(rle) for rle in rles], float)
    return np.column_stack([y, x, y + height, x + width]), areas


def _xywh(boxes: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Converts boxes [N, 4] from ymin, xmin, ymax, xmax to COCO's x, y, width, height."""
    ymin, xmin, ymax, xmax = boxes.astype(np.float64).T
    return np.column_stack([xmin, ymin, xmax - xmin, ymax - ymin])


def _mean(values: NDArray[np.float64]) -> float:
    """Averages the values that are not -1 (undefined). Returns -1 if all of them are."""
    defined = values[values > -1]
    if not defined.size:
        return -1.0
    return float(defined.mean())


def _plain_id(image_id: Any) -> Any:
    """Converts an image id that is bytes or a NumPy scalar to a value that JSON can hold."""
    if isinstance(image_id, bytes):
        return image_id.decode()
    return image_id.item()
