"""Accumulates the per-class counts from which PASCAL's and Open Images' metrics are computed."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.compat.evaluation.pascal_matching import MatchingRules
from object_detection._src.evaluation.evaluator import NO_DETECTIONS, warn_of_repeat
from object_detection._src.evaluation.image_dicts import ImageDict, require_same_mask_size
from object_detection._src.evaluation.pascal_evaluation import curves_and_map
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.standard_fields import DetectionResultFields, InputDataFields

Array = NDArray[Any]


class ObjectDetectionEvalMetrics(NamedTuple):
    """Per-class average precision, precision/recall curves and CorLoc, plus mAP and mean CorLoc.

    CorLoc (correct localization) is computed over the images that contain a class. It is the
    fraction of them in which that class's top-scoring detection matches an object. A class without
    ground truth has NaN for each metric.
    """

    average_precisions: Array
    mean_ap: float
    precisions: list[Array]
    recalls: list[Array]
    corlocs: Array
    mean_corloc: float


class ObjectDetectionEvaluationState(NamedTuple):
    """The per-class counts and scores that an `ObjectDetectionEvaluation` has accumulated."""

    num_gt_instances_per_class: Array
    scores_per_class: list[list[Array]]
    tp_fp_labels_per_class: list[list[Array]]
    num_gt_imgs_per_class: Array
    num_images_correctly_detected_per_class: Array


class ObjectDetectionEvaluation:
    """Computes PASCAL VOC's metrics from NumPy arrays, with class indices that start at 0.

    `label_id_offset` has no effect: upstream uses it only in log messages. The other arguments are
    those of `ObjectDetectionEvaluator`.

    Attributes:
        num_class: The number of classes. Objects whose class index is out of range are ignored.
        num_gt_instances_per_class: [classes]: the number of ground-truth objects of each class,
            which is the denominator of recall.
        num_gt_imgs_per_class: [classes]: the number of images that have an object of the class.
        scores_per_class: For each class, a list with one array of detection scores per image.
        tp_fp_labels_per_class: One value for each score in `scores_per_class`. The value is 0 for a
            false positive. For a true positive, it is the number of objects that the match counts
            as.
        num_images_correctly_detected_per_class: [classes]: the number of images in which the
            class's top-scoring detection matches an object. This is CorLoc's numerator.
    """

    def __init__(
        self,
        num_groundtruth_classes: int,
        matching_iou_threshold: float = 0.5,
        nms_iou_threshold: float = 1.0,
        nms_max_output_boxes: int = 10000,
        recall_lower_bound: float = 0.0,
        recall_upper_bound: float = 1.0,
        use_weighted_mean_ap: bool = False,
        label_id_offset: int = 0,
        group_of_weight: float = 0.0,
    ) -> None:
        if num_groundtruth_classes < 1:
            raise UserError(
                f"num_groundtruth_classes must be 1 or more, not {num_groundtruth_classes}."
            )
        self.num_class = num_groundtruth_classes
        self._rules = MatchingRules(
            min_iou=matching_iou_threshold,
            nms_iou_threshold=nms_iou_threshold,
            nms_max_output_boxes=nms_max_output_boxes,
            group_of_weight=group_of_weight,
        )
        self._recall_range = (recall_lower_bound, recall_upper_bound)
        self._weighted = use_weighted_mean_ap
        self._ground_truth: dict[Hashable, Instances] = {}
        self.num_gt_instances_per_class = np.zeros(self.num_class)
        self.num_gt_imgs_per_class = np.zeros(self.num_class, int)
        self.clear_detections()

    @property
    def groundtruth_boxes(self) -> dict[Hashable, Array]:
        """Each image's boxes [N, 4], by image key."""
        return {key: objects.boxes for key, objects in self._ground_truth.items()}

    @property
    def groundtruth_class_labels(self) -> dict[Hashable, Array]:
        """Each image's class indices [N], by image key."""
        return {key: objects.classes for key, objects in self._ground_truth.items()}

    @property
    def groundtruth_is_difficult_list(self) -> dict[Hashable, Array]:
        """Maps each image's key to bool [N]: whether each object is marked as difficult."""
        return {key: objects.difficult for key, objects in self._ground_truth.items()}

    @property
    def groundtruth_is_group_of_list(self) -> dict[Hashable, Array]:
        """Maps each image's key to bool [N]: whether each box surrounds a group of objects."""
        return {key: objects.is_crowd for key, objects in self._ground_truth.items()}

    def clear_detections(self) -> None:
        """Removes all detections, and keeps the ground truth."""
        self.detection_keys: set[Hashable] = set()
        self.scores_per_class: list[list[Array]] = [[] for _ in range(self.num_class)]
        self.tp_fp_labels_per_class: list[list[Array]] = [[] for _ in range(self.num_class)]
        self.num_images_correctly_detected_per_class = np.zeros(self.num_class)

    def add_single_ground_truth_image_info(
        self,
        image_key: Hashable,
        groundtruth_boxes: Array,
        groundtruth_class_labels: Array,
        groundtruth_is_difficult_list: Array | None = None,
        groundtruth_is_group_of_list: Array | None = None,
        groundtruth_masks: Array | None = None,
    ) -> None:
        """Adds one image's ground truth. Call this before adding the image's detections.

        Boxes [N, 4] are ymin, xmin, ymax, xmax, masks are [N, H, W], and the other arrays are [N].
        """
        image = ImageDict(
            image_key,
            {
                InputDataFields.groundtruth_boxes: groundtruth_boxes,
                InputDataFields.groundtruth_classes: groundtruth_class_labels,
                InputDataFields.groundtruth_difficult: groundtruth_is_difficult_list,
                InputDataFields.groundtruth_group_of: groundtruth_is_group_of_list,
                InputDataFields.groundtruth_instance_masks: groundtruth_masks,
            },
        )
        objects = image.ground_truth(masks=groundtruth_masks is not None)
        is_group = image.optional_column(InputDataFields.groundtruth_group_of, bool, len(objects))
        self.add_ground_truth(image_key, replace(objects, is_crowd=is_group))

    def add_single_detected_image_info(
        self,
        image_key: Hashable,
        detected_boxes: Array,
        detected_scores: Array,
        detected_class_labels: Array,
        detected_masks: Array | None = None,
    ) -> None:
        """Adds one image's detections: boxes [M, 4], scores [M], classes [M] and masks [M, H, W].

        On an image without ground truth, every detection is a false positive.
        """
        image = ImageDict(
            image_key,
            {
                DetectionResultFields.detection_boxes: detected_boxes,
                DetectionResultFields.detection_scores: detected_scores,
                DetectionResultFields.detection_classes: detected_class_labels,
                DetectionResultFields.detection_masks: detected_masks,
            },
        )
        self.add_detections(image_key, image.detections(masks=detected_masks is not None))

    def add_ground_truth(self, image_key: Hashable, objects: Instances) -> None:
        """Adds one image's ground truth.

        `objects.is_crowd` marks Open Images' group-of boxes, which surround several objects.
        """
        if image_key in self._ground_truth:
            warn_of_repeat(image_key, "ground truth")
            return
        if image_key in self.detection_keys:
            raise UserError(
                f"The detections of image {image_key!r} were added before its ground truth, and "
                "were scored as false positives. Add each image's ground truth before its "
                "detections."
            )
        self._ground_truth[image_key] = objects
        known = self._of_known_classes(objects)
        np.add.at(self.num_gt_instances_per_class, known.classes, self._rules.object_weights(known))
        self.num_gt_imgs_per_class[np.unique(known.classes)] += 1

    def add_detections(self, image_key: Hashable, detections: Instances) -> None:
        """Matches an image's detections to its ground truth, and records TPs and FPs by class."""
        if image_key in self.detection_keys:
            warn_of_repeat(image_key, "detections")
            return
        objects = self._ground_truth.get(image_key, NO_DETECTIONS)
        has_masks = detections.encoded_masks is not None
        if len(objects) and has_masks != (objects.encoded_masks is not None):
            raise UserError(
                f"Image {image_key!r} has masks in only one of its ground truth and its "
                "detections. Give both groundtruth_masks and detected_masks, or neither."
            )
        require_same_mask_size(image_key, objects, detections)
        detections = self._of_known_classes(detections)
        classes, scores, hits = self._rules.match(objects, detections).T
        for label in np.unique(classes).astype(int):
            self.scores_per_class[label].append(scores[classes == label])
            self.tp_fp_labels_per_class[label].append(hits[classes == label])
        localized = self._rules.localized_classes(objects, detections)
        self.num_images_correctly_detected_per_class[localized] += 1
        self.detection_keys.add(image_key)

    def get_internal_state(self) -> ObjectDetectionEvaluationState:
        """Returns the accumulated counts and scores, for another instance to merge.

        Pass the result to that instance's `merge_internal_state`.
        """
        fields = ObjectDetectionEvaluationState._fields
        return ObjectDetectionEvaluationState(**{name: getattr(self, name) for name in fields})

    def merge_internal_state(self, state_tuple: ObjectDetectionEvaluationState) -> None:
        """Merges in the counts and scores of another instance, which scored different images."""
        self.num_gt_instances_per_class += state_tuple.num_gt_instances_per_class
        self.num_gt_imgs_per_class += state_tuple.num_gt_imgs_per_class
        self.num_images_correctly_detected_per_class += (
            state_tuple.num_images_correctly_detected_per_class
        )
        for label in range(self.num_class):
            self.scores_per_class[label] += state_tuple.scores_per_class[label]
            self.tp_fp_labels_per_class[label] += state_tuple.tp_fp_labels_per_class[label]

    def evaluate(self) -> ObjectDetectionEvalMetrics:
        """Returns the metrics over all images that were added."""
        tables = [np.zeros((0, 3))]
        for label in range(self.num_class):
            scores = np.concatenate([[], *self.scores_per_class[label]])
            hits = np.concatenate([[], *self.tp_fp_labels_per_class[label]])
            tables.append(np.column_stack([np.full(len(scores), label), scores, hits]))
        curves, mean_ap = curves_and_map(
            np.concatenate(tables),
            dict(enumerate(self.num_gt_instances_per_class.tolist())),
            weighted=self._weighted,
            recall_range=self._recall_range,
        )
        has_images = self.num_gt_imgs_per_class > 0
        num_images = np.where(has_images, self.num_gt_imgs_per_class, np.nan)
        corlocs = self.num_images_correctly_detected_per_class / num_images
        mean_corloc = np.nan
        if has_images.any():
            mean_corloc = float(corlocs[has_images].mean())
        return ObjectDetectionEvalMetrics(
            average_precisions=np.array([curve.average_precision for curve in curves]),
            mean_ap=mean_ap,
            precisions=[curve.precision for curve in curves],
            recalls=[curve.recall for curve in curves],
            corlocs=corlocs,
            mean_corloc=mean_corloc,
        )

    def _of_known_classes(self, objects: Instances) -> Instances:
        return objects.select((objects.classes >= 0) & (objects.classes < self.num_class))
