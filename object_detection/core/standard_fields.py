"""The keys of the dicts that upstream's callers pass and receive."""

from object_detection._src.base.standard_fields import (
    DetectionResultFields,
    InputDataFields,
    TfExampleFields,
)

__all__ = ["DetectionResultFields", "InputDataFields", "TfExampleFields"]
