"""The `Callback` base class, and the types of its methods' arguments, for annotations."""

from object_detection._src.engine.callbacks.interface import (
    Callback,
    EvaluationResult,
    Run,
    StepResult,
)

__all__ = ["Callback", "EvaluationResult", "Run", "StepResult"]
