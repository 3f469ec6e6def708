"""COCO's box and mask metrics, under upstream's names."""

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
except ImportError:  # It has no wheel for this platform. The numbers are the same.
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

MAP = "DetectionBoxes_Precision/mAP"
MAP_AT_50 = "DetectionBoxes_Precision/mAP@.50IOU"

ALL = slice(None)


class CocoDetectionEvaluator(DetectionEvaluator):
    """COCO's box metrics. A metric is -1 where there is no ground truth of its class or size.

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

    _PREFIX, _IOU_TYPE = "DetectionBoxes", "bbox"
    _LIMITS: ClassVar[tuple[int, ...]] = (1, 10, 100)  # On a class's detections in an image.
    # Each metric's place in COCOeval's tables: IoU threshold, size band and detection limit.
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
        metrics = {f"{self._PREFIX}_{t}/{n}": _mean(values) for (t, n), values in by_class.items()}
        precision = by_class["Precision", "mAP"]
        for index, category in enumerate(names.values() if self._per_category else ()):
            metrics[f"{self._PREFIX}_PerformanceByCategory/mAP/{category}"] = _mean(
                precision[:, index]
            )
            for (table, name), values in by_class.items() if self._all_per_category else ():
                tag = f"{self._PREFIX}_{table} {name} ByCategory/{category}"
                metrics[tag] = _mean(values[:, index])
        for group, members in self._groups.items():
            chosen = [name in members for name in names.values()]
            metrics[f"{self._PREFIX}_PerformanceBySuperCategory/{group}"] = _mean(
                precision[:, chosen]
            )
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
        """Returns each metric's values [N, classes], which are to be averaged."""
        images = self._images()
        tables = self._tables(images, class_ids, list(self._LIMITS))
        values = {
            (table, name): tables[table][iou, ..., band, limit]
            for (table, name), (iou, band, limit) in self._METRICS.items()
        }
        is_dense = any((~objects.is_crowd).sum() > self._LIMITS[-1] for objects, _ in images)
        if self._lifts_limit and is_dense:
            parts = self._split_up(images)
            most = max(1, *(len(detections) for _, detections in parts))
            tables = self._tables(parts, class_ids, [most])
            for (table, name), (iou, band, _) in self._METRICS.items():
                if table == "Precision":
                    values[table, name] = tables[table][iou, ..., band, 0]
            values["Recall", "AR"] = tables["Recall"][..., 0, 0]
        return {key: array.reshape(-1, len(class_ids)) for key, array in values.items()}

    def _split_up(self, images: Sequence[ImageResult]) -> Sequence[ImageResult]:
        """Returns images that are quicker to score, and have the same AP without a limit."""
        return split_up(images, _box_extents)

    def _results(self, image_id: Hashable, detections: Instances) -> list[dict[str, Any]]:
        columns = detections.classes.tolist(), detections.scores.tolist(), self._shapes(detections)
        return [
            {"image_id": image_id, "category_id": label, "score": score, **shape}
            for label, score, shape in zip(*columns, strict=True)
        ]

    def _shapes(self, objects: Instances) -> list[dict[str, Any]]:
        return [{"bbox": box} for box in _xywh(objects.boxes).tolist()]

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        """As an array, which takes a tenth of the memory that dicts would."""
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
        return [
            row
            for number, (_, detections) in enumerate(images, start=1)
            for row in self._results(number, detections)
            if row["category_id"] in class_ids
        ]

    def _configure(self, parameters: Any) -> None:
        """Changes COCOeval's parameters."""

    def _tables(
        self, images: Sequence[ImageResult], class_ids: list[int], limits: list[int]
    ) -> dict[str, NDArray[np.float64]]:
        """Returns precision [IoU, recall, class, band, limit], and recall, which lacks axis 1."""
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
        with contextlib.redirect_stdout(io.StringIO()):  # pycocotools narrates.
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
    """The same metrics, by the overlap of masks [N, H, W] at the image's size."""

    _PREFIX, _IOU_TYPE = "DetectionMasks", "segm"
    needs_masks = True

    def _shapes(self, objects: Instances) -> list[dict[str, Any]]:
        return [{"segmentation": dict(rle)} for rle in objects.encoded_masks or ()]

    def _all_results(self, images: Sequence[ImageResult], class_ids: list[int]) -> Any:
        return self._result_rows(images, class_ids)

    def _split_up(self, images: Sequence[ImageResult]) -> Sequence[ImageResult]:
        return split_up(images, _mask_extents)


def _box_extents(objects: Instances) -> tuple[NDArray[Any], NDArray[Any]]:
    return objects.boxes, _xywh(objects.boxes)[:, 2:].prod(axis=1)


def _mask_extents(objects: Instances) -> tuple[NDArray[Any], NDArray[Any]]:
    rles = objects.encoded_masks or ()
    x, y, width, height = np.reshape([coco_mask.toBbox(rle) for rle in rles], (-1, 4)).T
    areas = np.array([coco_mask.area(rle) for rle in rles], float)
    return np.column_stack([y, x, y + height, x + width]), areas


def _xywh(boxes: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    ymin, xmin, ymax, xmax = boxes.astype(np.float64).T
    return np.column_stack([xmin, ymin, xmax - xmin, ymax - ymin])


def _mean(values: NDArray[np.float64]) -> float:
    defined = values[values > -1]
    return float(defined.mean()) if defined.size else -1.0


def _plain_id(image_id: Any) -> Any:
    return image_id.decode() if isinstance(image_id, bytes) else image_id.item()
