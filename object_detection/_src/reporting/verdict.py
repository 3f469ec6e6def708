"""Puts an evaluation's numbers into words."""

import re
from collections.abc import Mapping

from object_detection._src.base.wording import counted
from object_detection._src.evaluation.analysis import OPERATING_POINT

_LIMITED_RECALL = "DetectionBoxes_Recall/AR@100"
_WHOLE_RECALL = "DetectionBoxes_Recall/AR"  # Only where the limit of 100 is lifted.
HEADLINES = {
    "DetectionBoxes_Precision/mAP": "mAP",
    "DetectionBoxes_Precision/mAP@.50IOU": "mAP@0.5",
    _LIMITED_RECALL: "AR@100",
    _WHOLE_RECALL: "AR",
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
_KEYPOINTS_OF = "Keypoints_Precision/mAP ByCategory/"
_VERY_LOW = 0.05
_CLASSES_SHOWN = 20


def describe_evaluation(
    values: Mapping[str, float], boxes_by_class: Mapping[str, int], *, per_class: bool
) -> str:
    """Returns the main metrics as lines of text, and names whatever had nothing to score."""
    shown = {name: values[tag] for tag, name in HEADLINES.items() if tag in values}
    if _WHOLE_RECALL in values:
        del shown[HEADLINES[_LIMITED_RECALL]]
    lines = ["  ".join(f"{name} {value:.3f}" for name, value in shown.items())]
    unscored = [name for name, value in shown.items() if "mAP" in name and not value >= 0]
    if unscored:
        lines.append(
            f"There is nothing to score for {', '.join(unscored)}: the evaluation images have no "
            "such labels, or only crowds and difficult objects. Evaluate on images that have some."
        )
    for tag, value in values.items():
        if tag.startswith(_KEYPOINTS_OF):
            lines.append(f"Keypoint mAP of {tag.removeprefix(_KEYPOINTS_OF)}: {value:.3f}")
    if values.get(f"{OPERATING_POINT}/f1"):
        lines.append(
            "Best threshold {:.3f}: precision {:.3f}, recall {:.3f}, F1 {:.3f}".format(
                *(
                    values[f"{OPERATING_POINT}/{x}"]
                    for x in ("threshold", "precision", "recall", "f1")
                )
            )
        )
    sizes = {match[1]: value for tag, value in values.items() if (match := _BY_SIZE.fullmatch(tag))}
    if sizes:
        parts = [
            f"{size} {value:.3f}" if value >= 0 else f"{size} -1 (no such boxes)"
            for size, value in sizes.items()
        ]
        lines.append(f"mAP by box size: {', '.join(parts)}")
    is_low = 0 <= map_at_50(values) < _VERY_LOW
    if per_class or is_low:
        lines += _class_lines(values, boxes_by_class, None if per_class else _CLASSES_SHOWN)
    elif absent := [name for name, count in boxes_by_class.items() if not count]:
        more = f" and {len(absent) - _CLASSES_SHOWN:,} more" if absent[_CLASSES_SHOWN:] else ""
        lines.append(
            f"Not in the mAP, for lack of boxes: {', '.join(absent[:_CLASSES_SHOWN])}{more}"
        )
    if is_low:
        lines.append(
            "This is very low. That is normal early in a run, and for thousands of steps without a "
            "fine_tune_checkpoint. If it lasts, look in the run's report.html for misplaced "
            "boxes, and check that the objects are not tiny at the model's input size."
        )
    return "\n  ".join(lines)


def map_at_50(values: Mapping[str, float]) -> float:
    """Returns the first mAP at IoU 0.5, which every set of metrics has."""
    return next(
        (values[t] or 0.0 for t, n in HEADLINES.items() if t in values and "@0.5" in n), 0.0
    )


def precision_by_class(values: Mapping[str, float]) -> dict[str, float]:
    precisions: dict[str, float] = {}
    for tag, value in values.items():
        if match := _BY_CLASS.fullmatch(tag):
            precisions.setdefault(match[1], value)
    return precisions


def _class_lines(
    values: Mapping[str, float], boxes_by_class: Mapping[str, int], limit: int | None
) -> list[str]:
    precisions = precision_by_class(values)
    ranked = sorted(boxes_by_class.items(), key=lambda item: -item[1])[:limit]
    return [
        f"{name}: AP {precisions[name]:.3f}, {counted(count, 'box')}"
        if count
        else f"{name}: no boxes, so no AP"
        for name, count in ranked
    ]
