"""The evaluators for COCO's box and mask metrics, at upstream's import path."""

from object_detection._src.evaluation.coco_evaluation import (
    CocoDetectionEvaluator,
    CocoMaskEvaluator,
)

__all__ = ["CocoDetectionEvaluator", "CocoMaskEvaluator"]
