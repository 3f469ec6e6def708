"""The name that `legacy.evaluator` had first, which old scripts still use."""

from object_detection.legacy.evaluator import evaluate

__all__ = ["evaluate"]
