"""COCO's box metrics, under upstream's names."""

import contextlib
import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection.core import files
from object_detection.metrics.evaluator import DetectionEvaluator

try:
    from hotcoco import COCO, COCOeval
except ImportError:  # It has no wheel for this platform. The numbers are the same.
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

MAP = "DetectionBoxes_Precision/mAP"
MAP_AT_50 = "DetectionBoxes_Precision/mAP@.50IOU"
AP_BY_CATEGORY = "DetectionBoxes_PerformanceByCategory/mAP/"

# Each metric's place in COCOeval's tables: IoU threshold, size band and detection limit.
_ALL = slice(None)
_METRICS: dict[tuple[str, str], tuple[int | slice, int, int]] = {
    ("Precision", "mAP"): (_ALL, 0, 2),
    ("Precision", "mAP@.50IOU"): (0, 0, 2),
    ("Precision", "mAP@.75IOU"): (5, 0, 2),
    ("Precision", "mAP (small)"): (_ALL, 1, 2),
    ("Precision", "mAP (medium)"): (_ALL, 2, 2),
    ("Precision", "mAP (large)"): (_ALL, 3, 2),
    ("Recall", "AR@1"): (_ALL, 0, 0),
    ("Recall", "AR@10"): (_ALL, 0, 1),
    ("Recall", "AR@100"): (_ALL, 0, 2),
    ("Recall", "AR@100 (small)"): (_ALL, 1, 2),
    ("Recall", "AR@100 (medium)"): (_ALL, 2, 2),
    ("Recall", "AR@100 (large)"): (_ALL, 3, 2),
}


class CocoDetectionEvaluator(DetectionEvaluator):
    """A metric is -1 where there is no ground truth of its class or size."""

    def __init__(
        self,
        categories: Iterable[Mapping[str, Any]],
        include_metrics_per_category: bool = False,
        all_metrics_per_category: bool = False,
        *,
        super_categories: Mapping[str, Iterable[str]] | None = None,
    ) -> None:
        super().__init__(categories)
        self._per_category = include_metrics_per_category or all_metrics_per_category
        self._all_per_category = all_metrics_per_category
        self._groups = {name: set(members) for name, members in (super_categories or {}).items()}

    def evaluate(self) -> dict[str, float]:
        names = dict(sorted((category["id"], category["name"]) for category in self._categories))
        tables = self._tables(list(names))
        by_class = {
            (table, name): tables[table][iou, ..., band, limit].reshape(-1, len(names))
            for (table, name), (iou, band, limit) in _METRICS.items()
        }
        metrics = {f"DetectionBoxes_{t}/{n}": _mean(values) for (t, n), values in by_class.items()}
        precision = by_class["Precision", "mAP"]
        for index, category in enumerate(names.values() if self._per_category else ()):
            metrics[AP_BY_CATEGORY + category] = _mean(precision[:, index])
            for (table, name), values in by_class.items() if self._all_per_category else ():
                tag = f"DetectionBoxes_{table} {name} ByCategory/{category}"
                metrics[tag] = _mean(values[:, index])
        for group, members in self._groups.items():
            chosen = [name in members for name in names.values()]
            metrics[f"DetectionBoxes_PerformanceBySuperCategory/{group}"] = _mean(
                precision[:, chosen]
            )
        return metrics

    def dump_detections_to_json_file(self, json_output_path: str) -> None:
        """Writes the detections in COCO's results format."""
        results = [
            {"image_id": image_id, "category_id": label, "bbox": box, "score": score}
            for image_id, found in self._found.items()
            for label, box, score in zip(
                found.classes.tolist(),
                _xywh(found.boxes).tolist(),
                found.scores.tolist(),
                strict=True,
            )
        ]
        files.write(json_output_path, json.dumps(results, default=_plain_id))

    def _tables(self, class_ids: list[int]) -> dict[str, NDArray[np.float64]]:
        """Returns precision [IoU, recall, class, band, limit], and recall, which lacks axis 1."""
        annotations: list[dict[str, Any]] = []
        rows = [np.zeros((0, 7))]
        images = self._images()
        for number, (truth, found) in enumerate(images, start=1):
            for box, label, area, crowd in zip(
                _xywh(truth.boxes).tolist(), truth.classes, truth.areas, truth.is_crowd, strict=True
            ):
                if label in class_ids:
                    annotations.append(
                        {
                            "id": len(annotations) + 1,
                            "image_id": number,
                            "category_id": int(label),
                            "bbox": box,
                            "area": float(area) if area > 0 else box[2] * box[3],
                            "iscrowd": int(crowd),
                        }
                    )
            numbers = np.full(len(found.scores), number)
            table = np.column_stack([numbers, _xywh(found.boxes), found.scores, found.classes])
            rows.append(table[np.isin(found.classes, class_ids)])
        detections = np.concatenate(rows)
        with contextlib.redirect_stdout(io.StringIO()):  # pycocotools narrates.
            truths = COCO()
            truths.dataset = {
                "info": {},
                "images": [{"id": n + 1, "height": 0, "width": 0} for n in range(len(images))],
                "categories": [{"id": int(id_), "name": str(id_)} for id_ in class_ids],
                "annotations": annotations,
            }
            truths.createIndex()
            results = truths.loadRes(detections) if len(detections) else COCO()
            scorer = COCOeval(truths, results, "bbox")
            scorer.evaluate()
            scorer.accumulate()
        tables = scorer.eval
        return {
            "Precision": np.asarray(tables["precision"]),
            "Recall": np.asarray(tables["recall"]),
        }


def _xywh(boxes: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    ymin, xmin, ymax, xmax = boxes.astype(np.float64).T
    return np.column_stack([xmin, ymin, xmax - xmin, ymax - ymin])


def _mean(values: NDArray[np.float64]) -> float:
    defined = values[values > -1]
    return float(defined.mean()) if defined.size else -1.0


def _plain_id(image_id: Any) -> Any:
    return image_id.decode() if isinstance(image_id, bytes) else image_id.item()
