"""The TensorFlow Object Detection API's files and flags, on current TensorFlow."""

from object_detection.core.errors import UserError

__all__ = ["UserError"]
__version__ = "0.1.0"
