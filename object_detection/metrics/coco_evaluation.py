"""COCO's box and mask metrics, under upstream's names."""

from object_detection._src.evaluation.coco_evaluation import (
    CocoDetectionEvaluator,
    CocoMaskEvaluator,
)

__all__ = ["CocoDetectionEvaluator", "CocoMaskEvaluator"]
