"""The evaluators for PASCAL VOC's metrics, under upstream's class names.

The `...Evaluator` classes have the same interface as `CocoDetectionEvaluator`.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from object_detection._src.base.errors import UserError
from object_detection._src.base.standard_fields import DetectionResultFields as Found
from object_detection._src.base.standard_fields import InputDataFields as Truth
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.evaluation import pascal_evaluation
from object_detection.utils.np_box_ops import Array

__getattr__ = other_names(__name__, "Open Images' metrics are not supported. Use PASCAL's.")
Categories = Iterable[Mapping[str, Any]]
# Upstream's options that are not supported, with the default values at which they are accepted.
_FIXED_OPTIONS = {
    "recall_lower_bound": 0.0,
    "recall_upper_bound": 1.0,
    "group_of_weight": 0.0,
    "nms_iou_threshold": 1.0,
    "nms_max_output_boxes": 10000,
}


def _refuse_unsupported_options(options: Mapping[str, float]) -> None:
    """Raises `UserError` for an option that is unknown, or is not at its default value."""
    for name, value in options.items():
        if value != _FIXED_OPTIONS.get(name):
            raise UserError(f"{name} is {value}, which is not supported. Leave it out.")


class ObjectDetectionEvaluator(pascal_evaluation.PascalDetectionEvaluator):
    """Computes PASCAL average precision at one IoU threshold, for boxes in pixels or for masks.

    Upstream's options for recall bounds, group-of weight and NMS are accepted only at their default
    values.
    """

    def __init__(
        self,
        categories: Categories,
        matching_iou_threshold: float = 0.5,
        *,
        evaluate_corlocs: bool = False,
        evaluate_precision_recall: bool = False,
        metric_prefix: str | None = None,
        use_weighted_mean_ap: bool = False,
        evaluate_masks: bool = False,
        **others: float,
    ) -> None:
        _refuse_unsupported_options(others)
        super().__init__(
            categories,
            weighted=use_weighted_mean_ap,
            min_iou=matching_iou_threshold,
            masks=evaluate_masks,
        )
        self._prefix = f"{metric_prefix}_" if metric_prefix else ""
        self._has_corlocs = evaluate_corlocs
        self._has_curves = evaluate_precision_recall

    def evaluate(self) -> dict[str, Any]:
        """Returns mAP and per-class AP by name, plus CorLoc and precision/recall if requested."""
        metrics = super().evaluate()
        if self._has_corlocs:
            corlocs = self.corlocs()
            metrics |= self._tagged("meanCorLoc", float(np.nanmean(corlocs)))
            metrics |= self._by_category("CorLoc", corlocs)
        if self._has_curves:
            curves, _ = self.curves()
            precisions, recalls, _ = zip(*curves, strict=True)
            metrics |= self._by_category("Precision", precisions)
            metrics |= self._by_category("Recall", recalls)
        return metrics


class _PascalPreset(ObjectDetectionEvaluator):
    """The base class of the evaluators whose options follow from their metric prefix, `_NAME`."""

    _NAME: str

    def __init__(
        self, categories: Categories, matching_iou_threshold: float = 0.5, **others: Any
    ) -> None:
        super().__init__(
            categories,
            matching_iou_threshold,
            metric_prefix=self._NAME,
            use_weighted_mean_ap="Weighted" in self._NAME,
            evaluate_masks="Masks" in self._NAME,
            **others,
        )


class PascalDetectionEvaluator(_PascalPreset):
    """Computes PASCAL mAP for boxes, as the mean of the per-class average precisions."""

    _NAME = "PascalBoxes"


class WeightedPascalDetectionEvaluator(_PascalPreset):
    """Computes weighted PASCAL mAP for boxes, by ranking all classes' detections together."""

    _NAME = "WeightedPascalBoxes"


class PascalInstanceSegmentationEvaluator(_PascalPreset):
    """Computes PASCAL mAP with mask IoU, as the mean of the per-class average precisions."""

    _NAME = "PascalMasks"


class WeightedPascalInstanceSegmentationEvaluator(_PascalPreset):
    """Computes weighted PASCAL mAP with mask IoU, by ranking all classes' detections together."""

    _NAME = "WeightedPascalMasks"


class ObjectDetectionEvalMetrics(NamedTuple):
    """Per-class average precision, precision/recall curves and CorLoc, plus mAP and mean CorLoc."""

    average_precisions: Array
    mean_ap: float
    precisions: list[Array]
    recalls: list[Array]
    corlocs: Array
    mean_corloc: float


class ObjectDetectionEvaluation:
    """Computes PASCAL metrics for boxes, taking plain arrays and class indices that start at 0."""

    def __init__(
        self,
        num_groundtruth_classes: int,
        matching_iou_threshold: float = 0.5,
        *,
        use_weighted_mean_ap: bool = False,
        label_id_offset: int = 0,
        **others: float,
    ) -> None:
        """Creates an evaluation with no images.

        `label_id_offset` has no effect. Upstream used it only in log messages.
        """
        self._evaluator = ObjectDetectionEvaluator(
            [{"id": index, "name": index} for index in range(num_groundtruth_classes)],
            matching_iou_threshold,
            use_weighted_mean_ap=use_weighted_mean_ap,
        )
        _refuse_unsupported_options(others)

    def add_single_ground_truth_image_info(
        self,
        image_key: Hashable,
        groundtruth_boxes: Array,
        groundtruth_class_labels: Array,
        groundtruth_is_difficult_list: Array | None = None,
    ) -> None:
        """Adds one image's ground truth: boxes [N, 4] (ymin, xmin, ymax, xmax) and classes [N]."""
        self._evaluator.add_single_ground_truth_image_info(
            image_key,
            {
                Truth.groundtruth_boxes: groundtruth_boxes,
                Truth.groundtruth_classes: groundtruth_class_labels,
                Truth.groundtruth_difficult: groundtruth_is_difficult_list,
            },
        )

    def add_single_detected_image_info(
        self,
        image_key: Hashable,
        detected_boxes: Array,
        detected_scores: Array,
        detected_class_labels: Array,
    ) -> None:
        """Adds one image's detections: boxes [M, 4], scores [M] and classes [M].

        The image's ground truth must be added first, even if the image has no objects.
        """
        self._evaluator.add_single_detected_image_info(
            image_key,
            {
                Found.detection_boxes: detected_boxes,
                Found.detection_scores: detected_scores,
                Found.detection_classes: detected_class_labels,
            },
        )

    def evaluate(self) -> ObjectDetectionEvalMetrics:
        """Returns the metrics over all images that were added."""
        curves, mean = self._evaluator.curves()
        corlocs = self._evaluator.corlocs()
        precisions, recalls, averages = map(list, zip(*curves, strict=True))
        return ObjectDetectionEvalMetrics(
            np.array(averages), mean, precisions, recalls, corlocs, float(np.nanmean(corlocs))
        )
