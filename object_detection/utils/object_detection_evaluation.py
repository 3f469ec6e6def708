"""PASCAL VOC's metrics, under upstream's names. The evaluators work as `CocoDetectionEvaluator`."""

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
_USUAL = {
    "recall_lower_bound": 0.0,
    "recall_upper_bound": 1.0,
    "group_of_weight": 0.0,
    "nms_iou_threshold": 1.0,
    "nms_max_output_boxes": 10000,
}


def _refuse_changes(options: Mapping[str, float]) -> None:
    for name, value in options.items():
        if value != _USUAL.get(name):
            raise UserError(f"{name} is {value}, which is not supported. Leave it out.")


class ObjectDetectionEvaluator(pascal_evaluation.PascalDetectionEvaluator):
    """Average precision at one IoU, of boxes in pixels or of masks.

    Upstream's bounds on recall, its group-of weight and its NMS are refused unless they are left
    as they are.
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
        _refuse_changes(others)
        super().__init__(
            categories,
            weighted=use_weighted_mean_ap,
            min_iou=matching_iou_threshold,
            masks=evaluate_masks,
        )
        self._prefix = f"{metric_prefix}_" if metric_prefix else ""
        self._has_corlocs, self._has_curves = evaluate_corlocs, evaluate_precision_recall

    def evaluate(self) -> dict[str, Any]:
        metrics = super().evaluate()
        if self._has_corlocs:
            corlocs = self.corlocs()
            metrics |= self._tagged("meanCorLoc", float(np.nanmean(corlocs)))
            metrics |= self._by_category("CorLoc", corlocs)
        if self._has_curves:
            precisions, recalls, _ = zip(*self.curves()[0], strict=True)
            metrics |= self._by_category("Precision", precisions) | self._by_category(
                "Recall", recalls
            )
        return metrics


class _Pascal(ObjectDetectionEvaluator):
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


class PascalDetectionEvaluator(_Pascal):
    """The mean of the classes' average precisions."""

    _NAME = "PascalBoxes"


class WeightedPascalDetectionEvaluator(_Pascal):
    """Ranks the detections of all classes together."""

    _NAME = "WeightedPascalBoxes"


class PascalInstanceSegmentationEvaluator(_Pascal):
    """The mean of the classes' average precisions, by the overlap of masks."""

    _NAME = "PascalMasks"


class WeightedPascalInstanceSegmentationEvaluator(_Pascal):
    """Ranks the detections of all classes together, by the overlap of masks."""

    _NAME = "WeightedPascalMasks"


class ObjectDetectionEvalMetrics(NamedTuple):
    """Each class's results, and their means."""

    average_precisions: Array
    mean_ap: float
    precisions: list[Array]
    recalls: list[Array]
    corlocs: Array
    mean_corloc: float


class ObjectDetectionEvaluation:
    """The same metrics for boxes, with arrays as arguments and classes from 0."""

    def __init__(
        self,
        num_groundtruth_classes: int,
        matching_iou_threshold: float = 0.5,
        *,
        use_weighted_mean_ap: bool = False,
        label_id_offset: int = 0,
        **others: float,
    ) -> None:
        """`label_id_offset` changed only upstream's log."""
        self._evaluator = ObjectDetectionEvaluator(
            [{"id": index, "name": index} for index in range(num_groundtruth_classes)],
            matching_iou_threshold,
            use_weighted_mean_ap=use_weighted_mean_ap,
        )
        _refuse_changes(others)

    def add_single_ground_truth_image_info(
        self,
        image_key: Hashable,
        groundtruth_boxes: Array,
        groundtruth_class_labels: Array,
        groundtruth_is_difficult_list: Array | None = None,
    ) -> None:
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
        """An image's ground truth comes first, even if it is empty."""
        self._evaluator.add_single_detected_image_info(
            image_key,
            {
                Found.detection_boxes: detected_boxes,
                Found.detection_scores: detected_scores,
                Found.detection_classes: detected_class_labels,
            },
        )

    def evaluate(self) -> ObjectDetectionEvalMetrics:
        (curves, mean), corlocs = self._evaluator.curves(), self._evaluator.corlocs()
        precisions, recalls, averages = map(list, zip(*curves, strict=True))
        return ObjectDetectionEvalMetrics(
            np.array(averages), mean, precisions, recalls, corlocs, float(np.nanmean(corlocs))
        )
