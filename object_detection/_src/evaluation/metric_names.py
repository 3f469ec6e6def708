"""Gives the main metrics short names, such as "mAP50", beside upstream's long names.

A run's `metrics.jsonl` and TensorBoard events store only the long names. The short names are added
when metrics are returned to the user's code, so they are available for every saved run.
"""

from collections.abc import Mapping
from typing import TypeVar

_Value = TypeVar("_Value")

# The long names of each short name. If several are present, the first one counts.
_LONG_NAMES = {
    "mAP": ["DetectionBoxes_Precision/mAP"],
    "mAP50": [
        "DetectionBoxes_Precision/mAP@.50IOU",
        "PascalBoxes_Precision/mAP@0.5IOU",
    ],
    "mAP75": ["DetectionBoxes_Precision/mAP@.75IOU"],
    "mAP_small": ["DetectionBoxes_Precision/mAP (small)"],
    "mAP_medium": ["DetectionBoxes_Precision/mAP (medium)"],
    "mAP_large": ["DetectionBoxes_Precision/mAP (large)"],
    "mask_mAP": ["DetectionMasks_Precision/mAP"],
    "mask_mAP50": ["DetectionMasks_Precision/mAP@.50IOU"],
    "mask_mAP75": ["DetectionMasks_Precision/mAP@.75IOU"],
    "keypoint_mAP": ["Keypoints_Precision/mAP"],
    "keypoint_mAP50": ["Keypoints_Precision/mAP@.50IOU"],
    "keypoint_mAP75": ["Keypoints_Precision/mAP@.75IOU"],
    "precision": ["BestF1/precision"],
    "recall": ["BestF1/recall"],
    "f1": ["BestF1/f1"],
    "best_threshold": ["BestF1/threshold"],
    "loss": ["Loss/total_loss"],
}
# The short prefix for each long prefix of a per-class metric. The class's name follows both.
_CLASS_PREFIXES = {
    "DetectionBoxes_PerformanceByCategory/mAP/": "AP/",
    "PascalBoxes_PerformanceByCategory/AP@0.5IOU/": "AP50/",
    "DetectionMasks_PerformanceByCategory/mAP/": "mask_AP/",
    "Keypoints_PerformanceByCategory/mAP/": "keypoint_AP/",
    "BestF1/threshold/": "best_threshold/",
}


def with_short_names(values: Mapping[str, _Value]) -> dict[str, _Value]:
    """Returns the metrics under their short names, followed by every entry of `values`.

    A short name is present only if its metric is. `values` may be a line of `metrics.jsonl`.
    """
    short: dict[str, _Value] = {}
    for short_name, long_names in _LONG_NAMES.items():
        for long_name in long_names:
            if long_name in values:
                short.setdefault(short_name, values[long_name])
    for long_prefix, short_prefix in _CLASS_PREFIXES.items():
        for name, value in values.items():
            if name.startswith(long_prefix):
                short[short_prefix + name.removeprefix(long_prefix)] = value
    return short | dict(values)
