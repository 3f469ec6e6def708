"""Upstream's standard keys for input dicts, detection dicts and `tf.train.Example` features."""

from object_detection._src.base.standard_fields import (
    DetectionResultFields,
    InputDataFields,
    TfExampleFields,
)

__all__ = ["DetectionResultFields", "InputDataFields", "TfExampleFields"]
