"""The name that `legacy.trainer` had first, which old scripts still use."""

from object_detection.legacy.trainer import train

__all__ = ["train"]
