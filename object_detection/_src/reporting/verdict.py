"""Summarizes an evaluation's metrics as text for the console."""

import re
from collections.abc import Mapping

from object_detection._src.base.wording import counted, first_few
from object_detection._src.evaluation.operating_point import CLASS_THRESHOLD, OPERATING_POINT

_LIMITED_RECALL = "DetectionBoxes_Recall/AR@100"
_UNLIMITED_RECALL = "DetectionBoxes_Recall/AR"  # Present only if COCO's limit of 100 is lifted.
# The short display name of each main metric, by its tag.
HEADLINES = {
    "DetectionBoxes_Precision/mAP": "mAP",
    "DetectionBoxes_Precision/mAP@.50IOU": "mAP@0.5",
    _LIMITED_RECALL: "AR@100",
    _UNLIMITED_RECALL: "AR",
    "DetectionMasks_Precision/mAP": "mask mAP",
    "DetectionMasks_Precision/mAP@.50IOU": "mask mAP@0.5",
    "Keypoints_Precision/mAP": "keypoint mAP",
    "Keypoints_Precision/mAP@.50IOU": "keypoint mAP@0.5",
    "PascalBoxes_Precision/mAP@0.5IOU": "PASCAL mAP@0.5",
    "WeightedPascalBoxes_Precision/mAP@0.5IOU": "weighted PASCAL mAP@0.5",
    "Loss/total_loss": "loss",
}
_BY_CLASS = re.compile(r"\w+_PerformanceByCategory/[^/]+/(.*)", re.DOTALL)
_BY_SIZE = re.compile(r"DetectionBoxes_Precision/mAP \((\w+)\)")
_CLASS_KEYPOINT_MAP = "Keypoints_Precision/mAP ByCategory/"
_VERY_LOW_MAP = 0.05
_CLASSES_SHOWN = 20


def describe_evaluation(
    values: Mapping[str, float], boxes_by_class: Mapping[str, int], *, per_class: bool
) -> str:
    """Returns an evaluation's main metrics as lines of text.

    The text also lists the metrics and the classes that could not be scored, because the evaluation
    set has no ground truth for them.

    Args:
        values: The metrics by name.
        boxes_by_class: The number of evaluation boxes, by class name.
        per_class: Whether to list every class's AP. If false, no class's AP is listed, except that
            a very low mAP is followed by the APs of the classes with the most boxes.
    """
    shown = {name: values[tag] for tag, name in HEADLINES.items() if tag in values}
    if _UNLIMITED_RECALL in values:
        del shown[HEADLINES[_LIMITED_RECALL]]
    lines = ["  ".join(f"{name} {value:.3f}" for name, value in shown.items())]
    unscored = [name for name, value in shown.items() if "mAP" in name and not value >= 0]
    if unscored:
        lines.append(
            f"{', '.join(unscored)} cannot be computed: the evaluation images have no annotations "
            "of that kind, or only crowds and difficult objects. Evaluate on images that have "
            "such annotations."
        )
    for tag, value in values.items():
        if tag.startswith(_CLASS_KEYPOINT_MAP):
            lines.append(f"Keypoint mAP of {tag.removeprefix(_CLASS_KEYPOINT_MAP)}: {value:.3f}")
    if values.get(f"{OPERATING_POINT}/f1"):
        lines.append(_best_threshold_line(values))
    by_size = _maps_by_size(values)
    if by_size:
        lines.append(f"mAP by box size: {', '.join(by_size)}")
    is_low = 0 <= map_at_50(values) < _VERY_LOW_MAP
    absent = [name for name, count in boxes_by_class.items() if not count]
    if per_class:
        lines += _class_lines(values, boxes_by_class, limit=None)
    elif is_low:
        lines += _class_lines(values, boxes_by_class, limit=_CLASSES_SHOWN)
    elif absent:
        listed = first_few(absent, _CLASSES_SHOWN)
        lines.append(f"Classes left out of mAP, with no ground-truth boxes: {listed}")
    if is_low:
        lines.append(
            "The mAP is very low. That is normal early in a run. Without a fine_tune_checkpoint, "
            "it is normal for thousands of steps. If mAP stays low, look in the run's "
            "report.html for misplaced boxes, and check that the objects are not tiny at the "
            "model's input size."
        )
    return "\n  ".join(lines)


def map_at_50(values: Mapping[str, float]) -> float:
    """Returns the mAP at IoU 0.5 from the metrics `values`, or 0 if they have none.

    Each evaluation protocol, such as COCO boxes, COCO masks or PASCAL, reports its own mAP at IoU
    0.5. If several are present, the one that comes first in `HEADLINES` is returned.
    """
    for tag, name in HEADLINES.items():
        if tag in values and "@0.5" in name:
            return values[tag] or 0.0
    return 0.0


def precision_by_class(values: Mapping[str, float]) -> dict[str, float]:
    """Returns each class's AP by class name, from the metrics `values`.

    If several evaluators, such as for boxes and for masks, report an AP for a class, the first AP
    in `values` is used.
    """
    precisions: dict[str, float] = {}
    for tag, value in values.items():
        match = _BY_CLASS.fullmatch(tag)
        if match:
            precisions.setdefault(match[1], value)
    return precisions


def _best_threshold_line(values: Mapping[str, float]) -> str:
    """Describes the score threshold with the highest F1, and its precision and recall."""
    threshold = values[f"{OPERATING_POINT}/threshold"]
    precision = values[f"{OPERATING_POINT}/precision"]
    recall = values[f"{OPERATING_POINT}/recall"]
    f1 = values[f"{OPERATING_POINT}/f1"]
    return (
        f"Best threshold {threshold:.3f}: precision {precision:.3f}, recall {recall:.3f}, "
        f"F1 {f1:.3f}"
    )


def _maps_by_size(values: Mapping[str, float]) -> list[str]:
    """Returns the box mAP for each of COCO's object sizes as text, such as "small 0.312"."""
    parts = []
    for tag, value in values.items():
        match = _BY_SIZE.fullmatch(tag)
        if not match:
            continue
        size = match[1]
        if value >= 0:
            parts.append(f"{size} {value:.3f}")
        else:
            parts.append(f"{size} -1 (no such boxes)")
    return parts


def _class_lines(
    values: Mapping[str, float], boxes_by_class: Mapping[str, int], limit: int | None
) -> list[str]:
    """Returns a line for each class, with its AP, box count and best score threshold.

    The classes with the most boxes come first. At most `limit` classes are listed. If `limit` is
    None, all classes are listed.
    """
    precisions = precision_by_class(values)
    ranked = sorted(boxes_by_class.items(), key=lambda item: -item[1])[:limit]
    lines = []
    for name, count in ranked:
        if not count:
            lines.append(f"{name}: no boxes, so no AP")
            continue
        line = f"{name}: AP {precisions[name]:.3f}, {counted(count, 'box')}"
        if CLASS_THRESHOLD + name in values:
            line += f", best threshold {values[CLASS_THRESHOLD + name]:.3f}"
        lines.append(line)
    return lines
