"""The evaluators for Open Images' metrics, which extend PASCAL VOC's mAP.

They add scoring rules for group-of boxes, which surround several objects of one class, and for
images in which only some classes were annotated.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.compat.evaluation.pascal_evaluators import ObjectDetectionEvaluator
from object_detection._src.evaluation.evaluator import Categories
from object_detection._src.evaluation.image_dicts import ImageDict
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.standard_fields import InputDataFields


class OpenImagesDetectionEvaluator(ObjectDetectionEvaluator):
    """Computes the mAP of Open Images V2, which ignores detections within a group-of box.

    `groundtruth_group_of` [N] marks the boxes that surround a group of objects.
    `groundtruth_difficult` is not read. The arguments are those of `ObjectDetectionEvaluator`.
    """

    def __init__(
        self,
        categories: Categories,
        matching_iou_threshold: float = 0.5,
        evaluate_masks: bool = False,
        evaluate_corlocs: bool = False,
        metric_prefix: str = "OpenImagesV2",
        group_of_weight: float = 0.0,
    ) -> None:
        super().__init__(
            categories,
            matching_iou_threshold,
            evaluate_corlocs=evaluate_corlocs,
            metric_prefix=metric_prefix,
            evaluate_masks=evaluate_masks,
            group_of_weight=group_of_weight,
        )

    def _read_ground_truth(self, image: ImageDict) -> Instances:
        objects = super()._read_ground_truth(image)
        is_group = image.optional_column(InputDataFields.groundtruth_group_of, bool, len(objects))
        return replace(objects, is_crowd=is_group, difficult=np.zeros(len(objects), bool))


class OpenImagesChallengeEvaluator(OpenImagesDetectionEvaluator):
    """Computes the mAP of the Open Images Challenge, for boxes or for masks.

    A detection is scored only if the image has a ground-truth object of the detection's class, or
    if the image-level labels in `groundtruth_image_classes` include that class's id.

    When masks are evaluated, a ground-truth object with an empty mask is ignored. A detection that
    matches only that object's box is ignored too.
    """

    def __init__(
        self,
        categories: Categories,
        evaluate_masks: bool = False,
        matching_iou_threshold: float = 0.5,
        evaluate_corlocs: bool = False,
        group_of_weight: float = 1.0,
    ) -> None:
        metric_prefix = "OpenImagesDetectionChallenge"
        if evaluate_masks:
            metric_prefix = "OpenImagesInstanceSegmentationChallenge"
        super().__init__(
            categories,
            matching_iou_threshold,
            evaluate_masks=evaluate_masks,
            evaluate_corlocs=evaluate_corlocs,
            metric_prefix=metric_prefix,
            group_of_weight=group_of_weight,
        )

    def _read_labelled_classes(self, image: ImageDict) -> NDArray[Any]:
        class_ids = image.array(InputDataFields.groundtruth_classes, int, "N")
        for key in (
            InputDataFields.groundtruth_image_classes,
            InputDataFields.groundtruth_labeled_classes,
        ):
            if image.has(key):
                return np.union1d(class_ids, image.array(key, int, "N"))
        return class_ids

    def _scored_classes(self, image_id: Hashable) -> NDArray[Any] | None:
        # An image without ground truth has no verified class.
        return self._labelled_classes.get(image_id, np.zeros(0, int))


class OpenImagesDetectionChallengeEvaluator(OpenImagesChallengeEvaluator):
    """Computes the Open Images Challenge's mAP for boxes.

    A group-of box (one box around several objects of a class) counts as one object.
    """

    def __init__(
        self,
        categories: Categories,
        matching_iou_threshold: float = 0.5,
        evaluate_corlocs: bool = False,
    ) -> None:
        super().__init__(
            categories,
            matching_iou_threshold=matching_iou_threshold,
            evaluate_corlocs=evaluate_corlocs,
        )


class OpenImagesInstanceSegmentationChallengeEvaluator(OpenImagesChallengeEvaluator):
    """Computes the Open Images Challenge's mAP for instance masks.

    Group-of boxes (one box around several objects of a class) are ignored.
    """

    def __init__(
        self,
        categories: Categories,
        matching_iou_threshold: float = 0.5,
        evaluate_corlocs: bool = False,
    ) -> None:
        super().__init__(
            categories,
            evaluate_masks=True,
            matching_iou_threshold=matching_iou_threshold,
            evaluate_corlocs=evaluate_corlocs,
            group_of_weight=0.0,
        )
