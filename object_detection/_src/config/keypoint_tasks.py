"""CenterNet's keypoint tasks, whose keypoints a label map names."""

from typing import Any, NamedTuple

from object_detection._src.base import files
from object_detection._src.base.errors import SettingError, did_you_mean
from object_detection._src.config.label_map import read_label_map
from object_detection.protos.string_int_label_map_pb2 import StringIntLabelMap

_PAIRS = {
    "eye": 0.025,
    "ear": 0.035,
    "shoulder": 0.079,
    "elbow": 0.072,
    "wrist": 0.062,
    "hip": 0.107,
    "knee": 0.087,
    "ankle": 0.089,
}
# COCO's keypoints of a person in their order, each with how far its annotators disagree.
COCO_SIGMAS = {"nose": 0.026} | {
    f"{side}_{part}": sigma for part, sigma in _PAIRS.items() for side in ("left", "right")
}
_PERSON = "/m/01g317"


class KeypointClass(NamedTuple):
    """A class with keypoints."""

    id: int
    names: tuple[str, ...]  # Its name, and its display name if it has one.
    keypoint_ids: dict[str, int]  # By label, in the order of its heads' channels.


def keypoint_classes(block: Any) -> list[KeypointClass]:
    """Returns each task's class, or none until `copy_label_map` has found them."""
    items = block.keypoint_label_map.item if block.keypoint_estimation_task else ()
    return [
        KeypointClass(
            item.id,
            tuple(filter(None, (item.name, item.display_name))),
            {keypoint.label: keypoint.id for keypoint in item.keypoints},
        )
        for item in items
    ]


def keypoint_labels(block: Any) -> list[str]:
    """Returns all tasks' labels by id. One that two classes have is led by its class's name."""
    rows = sorted(
        (id_, label, each.names[-1])
        for each in keypoint_classes(block)
        for label, id_ in each.keypoint_ids.items()
    )
    labels = [label for _, label, _ in rows]
    return [f"{name}/{label}" if labels.count(label) > 1 else label for _, label, name in rows]


def copy_label_map(block: Any) -> bool:
    """Copies the tasks' classes into the block, so that a run or an export needs no other file.

    Without the file, an earlier copy stands, or else COCO's person if the task is for that.
    Returns whether the classes are known.
    """
    path, source = block.keypoint_label_map_path, StringIntLabelMap()
    names = [task.keypoint_class_name for task in block.keypoint_estimation_task]
    if path and not (files.scheme(path) and block.keypoint_label_map.item) and files.exists(path):
        source = read_label_map(path).message
    elif block.keypoint_label_map.item:
        source.CopyFrom(block.keypoint_label_map)
    elif names == [_PERSON]:
        keypoints = [{"id": id_, "label": label} for id_, label in enumerate(COCO_SIGMAS)]
        source.item.add(id=1, name=_PERSON, display_name="person", keypoints=keypoints)
    else:
        return False
    items = {text: item for item in source.item for text in (item.display_name, item.name) if text}
    for name in names:
        if name not in items or not items[name].keypoints:
            raise SettingError(
                "keypoint_estimation_task.keypoint_class_name",
                f"{path} has no class {name!r} with keypoints.{did_you_mean(name, items)} Its item "
                "needs a line such as: keypoints { id: 0 label: 'nose' }",
            )
    ids = sorted(keypoint.id for name in names for keypoint in items[name].keypoints)
    labels = {(name, keypoint.label) for name in names for keypoint in items[name].keypoints}
    if ids != list(range(len(labels))):
        raise SettingError(
            "keypoint_label_map_path",
            f"the keypoints in {path} have the ids {ids}. Number them from 0, on through all "
            "classes, and give each of a class a label of its own.",
        )
    block.keypoint_label_map.CopyFrom(StringIntLabelMap(item=[items[name] for name in names]))
    return True
