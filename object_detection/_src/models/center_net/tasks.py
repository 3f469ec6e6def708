"""Settles which of a config's tasks a CenterNet has, before it is built."""

from collections.abc import Collection
from typing import Any

from object_detection._src.base.findings import Findings
from object_detection._src.config.keypoint_tasks import copy_label_map

# A part of the keys that each task's heads have, or None for a task that is not supported.
_TRACES = {
    "keypoint_estimation_task": "keypoint/heatmap",
    "mask_estimation_task": "segmentation/heatmap",
    "deepmac_mask_estimation": None,
    "densepose_estimation_task": None,
}


def has_heads(keys: Collection[str], task: str) -> bool:
    """Looks among a checkpoint's keys, where an edge's slash is written as ".S"."""
    trace = _TRACES[task]
    return trace is not None and any(trace in key.replace(".S", "/") for key in keys)


def settle_tasks(block: Any, keys: Collection[str] | None, findings: Findings) -> None:
    """Drops the tasks that a checkpoint cannot serve, because it has no heads for them."""
    for field, _ in block.ListFields():
        if keys is not None and field.name in _TRACES and not has_heads(keys, field.name):
            reason = (
                "the checkpoint has no heads for it"
                if _TRACES[field.name]
                else "it is not supported"
            )
            findings.warn(f"{field.name} has no effect: {reason}. The boxes are used.")
            block.ClearField(field.name)
    if block.keypoint_estimation_task and not copy_label_map(block):
        findings.warn(
            "keypoint_estimation_task has no effect, so the model has boxes alone: "
            f"keypoint_label_map_path is {block.keypoint_label_map_path!r}, which is no file. Name "
            "the label map that lists the keypoints."
        )
        block.ClearField("keypoint_estimation_task")
