"""The evaluators for PASCAL VOC's metrics, with upstream's options and metric names."""

import functools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.compat.evaluation.pascal_counts import (
    ObjectDetectionEvaluation,
    ObjectDetectionEvaluationState,
)
from object_detection._src.evaluation.evaluator import Categories, DetectionEvaluator, of_classes
from object_detection._src.evaluation.image_dicts import ImageDict
from object_detection._src.evaluation.pascal_evaluation import ALL_RECALLS, MetricNames
from object_detection._src.structures.instances import Instances


class ObjectDetectionEvaluator(DetectionEvaluator):
    """Computes PASCAL average precision (AP) at one IoU threshold, for boxes or for masks.

    On an image without ground truth, every detection is a false positive.

    Args:
        categories: A dict for each class, with its `id` (from 1) and `name`.
        matching_iou_threshold: The minimum IoU for a detection to match an object.
        recall_lower_bound: Points of the precision-recall curve with a lower recall are dropped.
        recall_upper_bound: Points with a higher recall are dropped.
        evaluate_corlocs: Also gives CorLoc: of the images that contain a class, the fraction in
            which that class's top-scoring detection matches an object.
        evaluate_precision_recall: Also gives each class's precision-recall curve.
        metric_prefix: The start of each metric's name.
        use_weighted_mean_ap: Whether the mAP is one AP over the detections of all classes
            together, instead of the mean of the classes' APs.
        evaluate_masks: Whether to match by the IoU of masks instead of boxes.
        group_of_weight: How many objects a group-of box (one box around several objects) counts as.
            With 0, detections in the box are ignored. Only the Open Images evaluators read
            `groundtruth_group_of`.
        nms_iou_threshold: The IoU threshold of a per-class NMS that runs before matching.
        nms_max_output_boxes: The maximum number of detections per class and image.
    """

    def __init__(
        self,
        categories: Categories,
        matching_iou_threshold: float = 0.5,
        recall_lower_bound: float = 0.0,
        recall_upper_bound: float = 1.0,
        evaluate_corlocs: bool = False,
        evaluate_precision_recall: bool = False,
        metric_prefix: str | None = None,
        use_weighted_mean_ap: bool = False,
        evaluate_masks: bool = False,
        group_of_weight: float = 0.0,
        nms_iou_threshold: float = 1.0,
        nms_max_output_boxes: int = 10000,
    ) -> None:
        super().__init__(categories)
        class_ids = [category["id"] for category in self._categories]
        if min(class_ids, default=0) < 1:
            raise UserError(f"categories must have ids that start at 1, not {class_ids}.")
        self._num_classes = max(class_ids)
        self._matching_iou_threshold = matching_iou_threshold
        self._recall_lower_bound = recall_lower_bound
        self._recall_upper_bound = recall_upper_bound
        self._evaluate_corlocs = evaluate_corlocs
        self._evaluate_precision_recall = evaluate_precision_recall
        self._evaluate_masks = evaluate_masks
        self._metric_prefix = f"{metric_prefix}_" if metric_prefix else ""
        self._new_evaluation = functools.partial(
            ObjectDetectionEvaluation,
            self._num_classes,
            matching_iou_threshold=matching_iou_threshold,
            nms_iou_threshold=nms_iou_threshold,
            nms_max_output_boxes=nms_max_output_boxes,
            recall_lower_bound=recall_lower_bound,
            recall_upper_bound=recall_upper_bound,
            use_weighted_mean_ap=use_weighted_mean_ap,
            group_of_weight=group_of_weight,
        )
        self._evaluation = self._new_evaluation()
        self._image_ids: set[Hashable] = set()
        self._labelled_classes: dict[Hashable, NDArray[Any] | None] = {}

    def clear(self) -> None:
        self._evaluation = self._new_evaluation()
        self._image_ids = set()
        self._labelled_classes = {}

    def add_single_ground_truth_image_info(
        self, image_id: Hashable, groundtruth_dict: Mapping[str, Any]
    ) -> None:
        image = ImageDict(image_id, groundtruth_dict)
        objects = self._read_ground_truth(image)
        labelled_classes = self._read_labelled_classes(image)
        self._evaluation.add_ground_truth(image_id, replace(objects, classes=objects.classes - 1))
        self._labelled_classes.setdefault(image_id, labelled_classes)
        self._image_ids.add(image_id)

    def add_single_detected_image_info(
        self, image_id: Hashable, detections_dict: Mapping[str, Any]
    ) -> None:
        detections = ImageDict(image_id, detections_dict).detections(masks=self._evaluate_masks)
        detections = of_classes(detections, self._scored_classes(image_id))
        detections = replace(detections, classes=detections.classes - 1)
        self._evaluation.add_detections(image_id, detections)

    def get_internal_state(self) -> tuple[ObjectDetectionEvaluationState, set[Hashable]]:
        """Returns the accumulated counts and scores, and the ids of the images added so far.

        Another evaluator's `merge_internal_state` takes these two values.
        """
        return self._evaluation.get_internal_state(), self._image_ids

    def merge_internal_state(
        self, image_ids: Iterable[Hashable], state_tuple: ObjectDetectionEvaluationState
    ) -> None:
        """Merges in the counts and scores of an evaluator that scored different images."""
        new_ids = set(image_ids)
        repeated = new_ids & self._image_ids
        if repeated:
            raise UserError(
                f"Image {repeated.pop()!r} is in both evaluators, and would count twice. Merge "
                "only evaluators of different images."
            )
        self._evaluation.merge_internal_state(state_tuple)
        self._image_ids |= new_ids

    def evaluate(self) -> dict[str, Any]:
        """Returns mAP and per-class AP by name, plus CorLoc and precision/recall if requested."""
        results = self._evaluation.evaluate()
        names = MetricNames(self._metric_prefix, self._matching_iou_threshold)
        map_name = names.overall("mAP")
        if (self._recall_lower_bound, self._recall_upper_bound) != ALL_RECALLS:
            map_name += f"@[{self._recall_lower_bound:.1f},{self._recall_upper_bound:.1f}]Recall"
        metrics = {map_name: results.mean_ap}
        by_class: dict[str, Any] = {"AP": results.average_precisions}
        if self._evaluate_corlocs:
            metrics[names.overall("meanCorLoc")] = results.mean_corloc
            by_class["CorLoc"] = results.corlocs
        if self._evaluate_precision_recall:
            by_class["Precision"] = results.precisions
            by_class["Recall"] = results.recalls
        for name, by_index in by_class.items():
            values = [by_index[category["id"] - 1] for category in self._categories]
            metrics |= names.by_category(name, self._categories, values)
        return metrics

    def _read_ground_truth(self, image: ImageDict) -> Instances:
        """Returns an image's ground-truth objects, with `is_crowd` set to false.

        The Open Images subclasses override this to mark group-of boxes with `is_crowd`.
        """
        objects = image.ground_truth(masks=self._evaluate_masks)
        return replace(objects, is_crowd=np.zeros(len(objects), bool))

    def _read_labelled_classes(self, image: ImageDict) -> NDArray[Any] | None:
        """Returns the ids of the classes that were annotated in the image, or None if all were."""
        return None

    def _scored_classes(self, image_id: Hashable) -> NDArray[Any] | None:
        """Returns the ids of the classes whose detections are scored in an image.

        Returns None if the detections of all classes are scored.
        """
        return self._labelled_classes.get(image_id)


class PascalDetectionEvaluator(ObjectDetectionEvaluator):
    """Computes PASCAL mAP for boxes, as the mean of the per-class average precisions."""

    def __init__(
        self,
        categories: Categories,
        matching_iou_threshold: float = 0.5,
        nms_iou_threshold: float = 1.0,
        nms_max_output_boxes: int = 10000,
        **options: Any,
    ) -> None:
        super().__init__(
            categories,
            matching_iou_threshold,
            metric_prefix="PascalBoxes",
            nms_iou_threshold=nms_iou_threshold,
            nms_max_output_boxes=nms_max_output_boxes,
            **options,
        )


class _Preset(ObjectDetectionEvaluator):
    """A base class for variants of `ObjectDetectionEvaluator` that fix some of its arguments.

    A subclass lists the fixed keyword arguments in `_OPTIONS`.
    """

    _OPTIONS: ClassVar[Mapping[str, Any]]

    def __init__(
        self, categories: Categories, matching_iou_threshold: float = 0.5, **options: Any
    ) -> None:
        super().__init__(categories, matching_iou_threshold, **self._OPTIONS, **options)


class WeightedPascalDetectionEvaluator(_Preset):
    """Computes weighted PASCAL mAP for boxes, by ranking all classes' detections together."""

    _OPTIONS: ClassVar = {"metric_prefix": "WeightedPascalBoxes", "use_weighted_mean_ap": True}


class PascalInstanceSegmentationEvaluator(_Preset):
    """Computes PASCAL mAP with mask IoU, as the mean of the per-class average precisions."""

    _OPTIONS: ClassVar = {"metric_prefix": "PascalMasks", "evaluate_masks": True}


class WeightedPascalInstanceSegmentationEvaluator(_Preset):
    """Computes weighted PASCAL mAP with mask IoU, by ranking all classes' detections together."""

    _OPTIONS: ClassVar = {
        "metric_prefix": "WeightedPascalMasks",
        "use_weighted_mean_ap": True,
        "evaluate_masks": True,
    }


class PrecisionAtRecallDetectionEvaluator(ObjectDetectionEvaluator):
    """Computes PASCAL mAP for boxes over only part of the precision-recall curve.

    Only the points with a recall from `recall_lower_bound` to `recall_upper_bound` are used.

    `skip_predictions_for_unlabeled_class` drops an image's detections of the classes that were not
    annotated in it. Those classes are 0 in `groundtruth_labeled_classes`, a multi-hot vector that
    is indexed by class id.
    """

    def __init__(
        self,
        categories: Categories,
        matching_iou_threshold: float = 0.5,
        recall_lower_bound: float = 0.0,
        recall_upper_bound: float = 1.0,
        skip_predictions_for_unlabeled_class: bool = False,
    ) -> None:
        super().__init__(
            categories,
            matching_iou_threshold,
            recall_lower_bound,
            recall_upper_bound,
            metric_prefix="PrecisionAtRecallBoxes",
        )
        self._skip_predictions_for_unlabeled_class = skip_predictions_for_unlabeled_class

    def _read_labelled_classes(self, image: ImageDict) -> NDArray[Any] | None:
        if not self._skip_predictions_for_unlabeled_class:
            return None
        return image.labelled_classes(self._num_classes)
