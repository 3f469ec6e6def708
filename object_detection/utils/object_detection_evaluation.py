"""The evaluators for PASCAL VOC's and Open Images' metrics, at upstream's import path."""

from object_detection._src.compat.evaluation.open_images import (
    OpenImagesChallengeEvaluator,
    OpenImagesDetectionChallengeEvaluator,
    OpenImagesDetectionEvaluator,
    OpenImagesInstanceSegmentationChallengeEvaluator,
)
from object_detection._src.compat.evaluation.pascal_counts import (
    ObjectDetectionEvalMetrics,
    ObjectDetectionEvaluation,
    ObjectDetectionEvaluationState,
)
from object_detection._src.compat.evaluation.pascal_evaluators import (
    ObjectDetectionEvaluator,
    PascalDetectionEvaluator,
    PascalInstanceSegmentationEvaluator,
    PrecisionAtRecallDetectionEvaluator,
    WeightedPascalDetectionEvaluator,
    WeightedPascalInstanceSegmentationEvaluator,
)
from object_detection._src.evaluation.evaluator import DetectionEvaluator

__all__ = [
    "DetectionEvaluator",
    "ObjectDetectionEvalMetrics",
    "ObjectDetectionEvaluation",
    "ObjectDetectionEvaluationState",
    "ObjectDetectionEvaluator",
    "OpenImagesChallengeEvaluator",
    "OpenImagesDetectionChallengeEvaluator",
    "OpenImagesDetectionEvaluator",
    "OpenImagesInstanceSegmentationChallengeEvaluator",
    "PascalDetectionEvaluator",
    "PascalInstanceSegmentationEvaluator",
    "PrecisionAtRecallDetectionEvaluator",
    "WeightedPascalDetectionEvaluator",
    "WeightedPascalInstanceSegmentationEvaluator",
]
