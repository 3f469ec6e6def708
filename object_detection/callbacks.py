"""Exports the `Callback` base class, and the classes of the arguments that its methods receive.

Use the argument classes in the type annotations of your own callbacks.
"""

from object_detection._src.engine.callbacks.interface import (
    Callback,
    EvaluationResult,
    Run,
    StepResult,
)

__all__ = ["Callback", "EvaluationResult", "Run", "StepResult"]
