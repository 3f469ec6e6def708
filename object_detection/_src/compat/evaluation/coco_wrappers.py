"""Subclasses of pycocotools' `COCO` and `COCOeval` that work on dicts instead of files."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from object_detection._src.base.errors import UserError
from object_detection._src.evaluation import coco_summary


class COCOWrapper(COCO):
    """A pycocotools `COCO` object that is built from a ground-truth dict instead of a file.

    Args:
        dataset: A dict with `images`, `annotations` and `categories`.
        detection_type: The field that `LoadAnnotations` reads: "bbox" or "segmentation".
    """

    def __init__(self, dataset: dict[str, Any], detection_type: str = "bbox") -> None:
        if detection_type not in ("bbox", "segmentation"):
            raise UserError(
                f'detection_type must be "bbox" or "segmentation", not {detection_type!r}.'
            )
        super().__init__()
        self._detection_type = detection_type
        self.dataset = dataset
        self.createIndex()

    def LoadAnnotations(self, annotations: list[dict[str, Any]]) -> COCO:  # noqa: N802
        """Returns a `COCO` object that holds the detections, to pass to `COCOEvalWrapper`.

        Each detection has `image_id`, `category_id`, `score`, and either `bbox` (x, y, width,
        height, in pixels) or `segmentation` (RLE).
        """
        if not isinstance(annotations, list):
            raise UserError(f"annotations must be a list, not a {type(annotations).__name__}.")
        rows = [self._completed(each, id_) for id_, each in enumerate(annotations, start=1)]
        return COCOWrapper(self.dataset | {"annotations": rows}, self._detection_type)

    def _completed(self, detection: dict[str, Any], id_: int) -> dict[str, Any]:
        """Returns a copy of a detection with the `id`, `area` and `bbox` that `COCOeval` reads."""
        if detection["image_id"] not in self.imgs:
            raise UserError(
                f"A detection has the image_id {detection['image_id']!r}, which is not in the "
                "ground truth. Use the same ids, of the same type, in both."
            )
        if self._detection_type == "segmentation":
            box = coco_mask.toBbox(detection["segmentation"])
            area = coco_mask.area(detection["segmentation"])
        else:
            box = detection["bbox"]
            area = np.prod(box[2:])
        return detection | {"id": id_, "iscrowd": 0, "bbox": box, "area": area}


class COCOEvalWrapper(COCOeval):
    """Scores detections against ground truth, and returns the metrics by name.

    Args:
        groundtruth: A `COCOWrapper`.
        detections: The result of `groundtruth.LoadAnnotations`.
        agnostic_mode: Whether to ignore classes, as for region proposals.
        iou_type: "bbox", "segm" or "keypoints".
        oks_sigmas: Each keypoint's OKS sigma. The default is COCO's 17 sigmas for a person.

    Example:
        groundtruth = COCOWrapper(groundtruth_dict)
        evaluator = COCOEvalWrapper(groundtruth, groundtruth.LoadAnnotations(detections_list))
        metrics, metrics_by_class = evaluator.ComputeMetrics()
    """

    def __init__(
        self,
        groundtruth: COCO | None = None,
        detections: COCO | None = None,
        agnostic_mode: bool = False,
        iou_type: str = "bbox",
        oks_sigmas: Sequence[float] | None = None,
    ) -> None:
        super().__init__(groundtruth, detections, iouType=iou_type)
        self.params.useCats = int(not agnostic_mode)
        if oks_sigmas is not None:
            self.params.kpt_oks_sigmas = np.asarray(oks_sigmas)

    def GetCategory(self, category_id: int) -> dict[str, Any]:  # noqa: N802
        """Returns a class's dict, with its `id` and `name`."""
        return self.cocoGt.cats[category_id]

    def GetAgnosticMode(self) -> bool:  # noqa: N802
        """Returns whether classes are ignored."""
        return not self.params.useCats

    def GetCategoryIdList(self) -> list[int]:  # noqa: N802
        """Returns the ids of the classes that are scored."""
        return self.params.catIds

    def ComputeMetrics(  # noqa: N802
        self,
        include_metrics_per_category: bool = False,
        all_metrics_per_category: bool = False,
        super_categories: Mapping[str, Iterable[str]] | None = None,
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Runs the evaluation, prints pycocotools' summary, and returns the metrics by name.

        Args:
            include_metrics_per_category: Also gives each class's mAP.
            all_metrics_per_category: Also gives every metric for each class.
            super_categories: Maps a group's name to its class names. Each group gets its own mAP.

        Returns:
            Two dicts. The first has the metrics over all classes, with names such as
            "Precision/mAP". The second has the requested per-class and per-group metrics, and is
            empty in class-agnostic mode.
        """
        names = [self.GetCategory(id_)["name"] for id_ in sorted(set(self.GetCategoryIdList()))]
        self.evaluate()
        self.accumulate()
        self.summarize()
        if self.params.iouType == "keypoints":
            values = coco_summary.class_values(self.eval, coco_summary.UPSTREAM_KEYPOINT_METRICS)
            suffix = f" ByCategory/{names[0]}"  # Upstream expects one class, and names the first.
        else:
            values = coco_summary.class_values(self.eval, coco_summary.DETECTION_METRICS)
            suffix = ""
        overall = {
            name + suffix: value for name, value in coco_summary.overall_metrics(values).items()
        }
        by_class: dict[str, float] = {}
        if not self.GetAgnosticMode():
            if include_metrics_per_category or all_metrics_per_category:
                by_class |= coco_summary.category_metrics(values, names, all_metrics_per_category)
            by_class |= coco_summary.super_category_metrics(values, names, super_categories or {})
        return overall, by_class
