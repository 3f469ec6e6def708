"""Exposes `legacy.evaluator` under its original import path, which old scripts still use."""

from object_detection.legacy.evaluator import evaluate

__all__ = ["evaluate"]
