"""The evaluators for COCO's box, mask, keypoint and panoptic metrics, at upstream's import path."""

from object_detection._src.compat.evaluation.coco_keypoints import CocoKeypointEvaluator
from object_detection._src.compat.evaluation.panoptic import CocoPanopticSegmentationEvaluator
from object_detection._src.evaluation.coco_evaluation import (
    CocoDetectionEvaluator,
    CocoMaskEvaluator,
)

__all__ = [
    "CocoDetectionEvaluator",
    "CocoKeypointEvaluator",
    "CocoMaskEvaluator",
    "CocoPanopticSegmentationEvaluator",
]
