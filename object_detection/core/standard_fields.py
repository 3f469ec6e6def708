"""Upstream's standard keys for input dicts, detection dicts and `tf.train.Example` features."""

from object_detection._src.structures.standard_fields import (
    SEQUENCE_FIELDS,
    BoxListFields,
    DetectionResultFields,
    InputDataFields,
    PredictionFields,
    TfExampleFields,
)

__all__ = [
    "SEQUENCE_FIELDS",
    "BoxListFields",
    "DetectionResultFields",
    "InputDataFields",
    "PredictionFields",
    "TfExampleFields",
]
