"""Computes panoptic quality (PQ), as in "Panoptic Segmentation" (Kirillov et al., 2019)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from object_detection._src.evaluation.evaluator import Categories, CollectingEvaluator
from object_detection._src.evaluation.pascal_evaluation import best_matches, overlap_table
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.standard_fields import DetectionResultFields


@dataclass
class _Counts:
    """One class's numbers of matched and unmatched segments."""

    true_positives: int = 0
    errors: int = 0  # False positives and false negatives.
    iou_sum: float = 0.0  # Over the true positives.

    def qualities(self) -> dict[str, float]:
        """Returns the panoptic, segmentation and recognition quality, by name."""
        segmentation = self.iou_sum / max(self.true_positives, 1)
        recognition = self.true_positives / (self.true_positives + self.errors / 2)
        return {
            "PanopticQuality": segmentation * recognition,
            "SegmentationQuality": segmentation,
            "RecognitionQuality": recognition,
        }


class CocoPanopticSegmentationEvaluator(CollectingEvaluator):
    """Computes panoptic quality from masks [N, H, W] and classes. Boxes and scores are not needed.

    The metrics are averaged over the classes that have at least one true positive, false positive
    or false negative.

    Args:
        categories: A dict for each class, with its `id` (from 1) and `name`.
        include_metrics_per_category: Also gives each class's panoptic quality.
        iou_threshold: The minimum IoU for a detected segment to match a ground-truth segment.
        ioa_threshold: An unmatched segment is ignored if at least this fraction of its area lies in
            a crowd region of its class.
    """

    needs_masks = True

    def __init__(
        self,
        categories: Categories,
        include_metrics_per_category: bool = False,
        iou_threshold: float = 0.5,
        ioa_threshold: float = 0.5,
    ) -> None:
        super().__init__(categories)
        self._include_metrics_per_category = include_metrics_per_category
        self._iou_threshold = iou_threshold
        self._ioa_threshold = ioa_threshold

    def add_single_detected_image_info(
        self, image_id: Hashable, detections_dict: Mapping[str, Any]
    ) -> None:
        count = len(detections_dict[DetectionResultFields.detection_classes])
        scores = {DetectionResultFields.detection_scores: np.ones(count)}
        super().add_single_detected_image_info(image_id, {**detections_dict, **scores})

    def evaluate(self) -> dict[str, float]:
        counts = {category["id"]: _Counts() for category in self._categories}
        for ground_truth, detections in self._images():
            for class_id in counts.keys() & {*ground_truth.classes, *detections.classes}:
                self._count(
                    ground_truth.select(ground_truth.classes == class_id),
                    detections.select(detections.classes == class_id),
                    counts[class_id],
                )
        by_class = {
            category["name"]: counts[category["id"]].qualities()
            for category in self._categories
            if counts[category["id"]] != _Counts()
        }
        suffix = f"@{self._iou_threshold:.2f}IOU"
        metrics: dict[str, float] = {}
        for name in ("PanopticQuality", "SegmentationQuality", "RecognitionQuality"):
            total = sum(qualities[name] for qualities in by_class.values())
            metrics[name + suffix] = total / max(len(by_class), 1)
        metrics["NumValidClasses"] = len(by_class)
        metrics["NumTotalClasses"] = len(self._categories)
        if self._include_metrics_per_category:
            for class_name, qualities in by_class.items():
                tag = f"PanopticQuality{suffix}_ByCategory/{class_name}"
                metrics[tag] = qualities["PanopticQuality"]
        return metrics

    def _count(self, ground_truth: Instances, detections: Instances, counts: _Counts) -> None:
        """Matches detected to ground-truth segments, for one class in one image.

        Adds the true positives, their IoUs and the errors to `counts`.
        """
        objects = ground_truth.select(~ground_truth.is_crowd)
        crowds = ground_truth.select(ground_truth.is_crowd)
        in_crowd = best_matches(crowds, detections, self._ioa_threshold, masks=True, ioa=True)
        is_matched = np.zeros(len(objects), bool)
        for index, ious in enumerate(overlap_table(detections, objects, masks=True)):
            candidates = np.flatnonzero(~is_matched & (ious >= self._iou_threshold))
            if candidates.size:
                match = candidates[ious[candidates].argmax()]
                is_matched[match] = True
                counts.true_positives += 1
                counts.iou_sum += float(ious[match])
            elif index not in in_crowd:
                counts.errors += 1
        counts.errors += int((~is_matched).sum())
