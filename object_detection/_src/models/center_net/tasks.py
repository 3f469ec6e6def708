"""Removes mask and keypoint settings from a CenterNet config if they cannot be used.

For example, the mask settings are removed if the checkpoint has no weights for a mask head.
"""

from collections.abc import Collection
from typing import Any

from object_detection._src.base.findings import Findings
from object_detection._src.config.keypoint_tasks import copy_label_map

# For each task, a substring of its heads' checkpoint keys, or None if the task is not supported.
_KEY_SUBSTRINGS = {
    "keypoint_estimation_task": "keypoint/heatmap",
    "mask_estimation_task": "segmentation/heatmap",
    "deepmac_mask_estimation": None,
    "densepose_estimation_task": None,
}


def has_heads(keys: Collection[str], task: str) -> bool:
    """Returns whether a checkpoint's `keys` include the weights of an optional CenterNet head.

    `task` is the config field that asks for the head, such as "mask_estimation_task".
    """
    substring = _KEY_SUBSTRINGS[task]
    if substring is None:
        return False
    # Checkpoint keys write a slash within a head's name as ".S".
    return any(substring in key.replace(".S", "/") for key in keys)


def drop_unusable_tasks(block: Any, keys: Collection[str] | None, findings: Findings) -> None:
    """Removes the mask and keypoint settings that cannot be used from a `center_net` config.

    If there is a checkpoint, each optional task, such as `mask_estimation_task`, is removed unless
    the task is supported and the checkpoint has weights for its heads.

    A remaining `keypoint_estimation_task` needs the label map file that lists the keypoints. If the
    file exists, its classes are copied into `block`. Otherwise that task is removed too.

    Args:
        block: The config's `center_net` block, which is changed in place.
        keys: The keys of the checkpoint that the whole model is loaded from, or None if there is no
            such checkpoint.
        findings: Collects messages for the user. It gets a warning for each removed field.
    """
    for field, _ in block.ListFields():
        if keys is not None and field.name in _KEY_SUBSTRINGS and not has_heads(keys, field.name):
            if _KEY_SUBSTRINGS[field.name]:
                reason = "the checkpoint has no heads for this task"
            else:
                reason = "this task is not supported"
            findings.warn(
                f"The config's {field.name} has no effect, because {reason}. The model still "
                "detects boxes."
            )
            block.ClearField(field.name)
    if block.keypoint_estimation_task and not copy_label_map(block):
        findings.warn(
            f"The config's keypoint_label_map_path, {block.keypoint_label_map_path!r}, is not a "
            "file. So keypoint_estimation_task has no effect, and the model predicts no "
            "keypoints. Set the path to the label map that lists the keypoints."
        )
        block.ClearField("keypoint_estimation_task")
