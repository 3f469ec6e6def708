"""Finds the object classes and keypoint names of a CenterNet model in its label map.

Each `keypoint_estimation_task` in the config names one class. The label map lists that class's
keypoints.
"""

from typing import Any, NamedTuple

from object_detection._src.base import files
from object_detection._src.base.errors import SettingError, did_you_mean
from object_detection._src.config.label_map import read_label_map
from object_detection._src.structures.skeleton import COCO_SIGMAS
from object_detection.protos.string_int_label_map_pb2 import StringIntLabelMap

_PERSON = "/m/01g317"  # The name of the class "person" in upstream's COCO label map.


class KeypointClass(NamedTuple):
    """An object class that has keypoints, such as "person", as defined in a label map."""

    id: int
    names: tuple[str, ...]  # Its name, and its display name if it has one.
    keypoint_ids: dict[str, int]  # Ids by keypoint label, in the order of the heads' channels.


def keypoint_classes(block: Any) -> list[KeypointClass]:
    """Returns the object class of each `keypoint_estimation_task` in a `center_net` config.

    The classes are read from `block.keypoint_label_map`, so the list is empty until
    `copy_label_map` has filled that field.
    """
    if not block.keypoint_estimation_task:
        return []
    return [
        KeypointClass(
            item.id,
            tuple(filter(None, (item.name, item.display_name))),
            {keypoint.label: keypoint.id for keypoint in item.keypoints},
        )
        for item in block.keypoint_label_map.item
    ]


def keypoint_labels(block: Any) -> list[str]:
    """Returns the keypoint names of a `center_net` config block, in order of keypoint id.

    A name that several classes share is prefixed with its class, as in "dog/nose".
    """
    rows = sorted(
        (id_, label, keypoint_class.names[-1])
        for keypoint_class in keypoint_classes(block)
        for label, id_ in keypoint_class.keypoint_ids.items()
    )
    labels = [label for _, label, _ in rows]
    unique_labels = []
    for _, label, class_name in rows:
        if labels.count(label) > 1:
            unique_labels.append(f"{class_name}/{label}")
        else:
            unique_labels.append(label)
    return unique_labels


def copy_label_map(block: Any) -> bool:
    """Copies the keypoint definitions from the label map file into a `center_net` config block.

    `block.keypoint_label_map` is set in place, so that a training run or an exported model no
    longer needs the file. The definitions come from the first of these that applies:

    1. The file, if it exists. A remote file is skipped if the block already has definitions.
    2. The definitions that the block already has.
    3. COCO's 17 keypoints, if the only `keypoint_estimation_task` is for COCO's person class.

    Returns:
        Whether keypoint definitions were found.

    Raises:
        SettingError: If a class that a `keypoint_estimation_task` names has no keypoints, or the
            keypoints' ids or labels are invalid.
    """
    path = block.keypoint_label_map_path
    source = StringIntLabelMap()
    names = [task.keypoint_class_name for task in block.keypoint_estimation_task]
    prefers_embedded = files.scheme(path) and block.keypoint_label_map.item
    if path and not prefers_embedded and files.exists(path):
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
                f"the label map {path} has no class {name!r} with "
                f"keypoints.{did_you_mean(name, items)} The class's item needs a line such as: "
                f"keypoints {{ id: 0 label: 'nose' }}",
            )
    ids = sorted(keypoint.id for name in names for keypoint in items[name].keypoints)
    labels = {(name, keypoint.label) for name in names for keypoint in items[name].keypoints}
    if ids != list(range(len(labels))):
        raise SettingError(
            "keypoint_label_map_path",
            f"the keypoints in {path} have the ids {ids}. Number the keypoints consecutively from "
            "0 across all classes, and give each keypoint of a class a unique label.",
        )
    block.keypoint_label_map.CopyFrom(StringIntLabelMap(item=[items[name] for name in names]))
    return True
