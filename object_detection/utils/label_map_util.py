"""Reads label maps, and converts them to lists and dicts of categories.

Example:
    index = label_map_util.create_category_index_from_labelmap("label_map.pbtxt")
    index[1]  # {"id": 1, "name": "cat"}
"""

import os
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import read_label_map
from object_detection.protos.string_int_label_map_pb2 import (
    StringIntLabelMap,
    StringIntLabelMapItem,
)

Category = dict[str, Any]
_FREQUENCIES = {1: "f", 2: "c", 3: "r"}  # LVIS's codes for frequent, common and rare classes.


def load_labelmap(path: str) -> StringIntLabelMap:
    """Reads a label map's text file, and returns the parsed protobuf message."""
    findings = Findings()
    label_map = read_label_map(os.fspath(path), findings)
    findings.report()
    return label_map.message


def get_max_label_map_index(label_map: StringIntLabelMap) -> int:
    """Returns the highest class id."""
    return max(item.id for item in label_map.item)


def convert_label_map_to_categories(
    label_map: StringIntLabelMap | None, max_num_classes: int, use_display_name: bool = True
) -> list[Category]:
    """Returns a dict with `id` and `name` for each class, in the file's order.

    Args:
        label_map: A parsed label map, or None for classes named "category_1" and so on.
        max_num_classes: Classes with a higher id are left out.
        use_display_name: Whether to prefer an item's `display_name` to its `name`.
    """
    ids = range(1, max_num_classes + 1)
    if label_map is None:
        return [{"id": id_, "name": f"category_{id_}"} for id_ in ids]
    by_id: dict[int, Category] = {}
    for item in label_map.item:
        if item.id in ids:
            by_id.setdefault(item.id, _category(item, use_display_name))
    return list(by_id.values())


def create_category_index(categories: Iterable[Category]) -> dict[int, Category]:
    """Returns the categories keyed by id, which is the form that the drawing functions take."""
    return {category["id"]: category for category in categories}


def create_categories_from_labelmap(
    label_map_path: str, use_display_name: bool = True
) -> list[Category]:
    """Reads a label map file, and returns a list of dicts like {"id": 1, "name": "cat"}."""
    label_map = load_labelmap(label_map_path)
    return convert_label_map_to_categories(
        label_map, get_max_label_map_index(label_map), use_display_name
    )


def create_category_index_from_labelmap(
    label_map_path: str, use_display_name: bool = True
) -> dict[int, Category]:
    """Reads a label map file, and returns a dict like {1: {"id": 1, "name": "cat"}}."""
    return create_category_index(create_categories_from_labelmap(label_map_path, use_display_name))


def get_label_map_dict(
    label_map_path_or_proto: str | StringIntLabelMap,
    use_display_name: bool = False,
    fill_in_gaps_and_background: bool = False,
) -> dict[str, int]:
    """Returns a dict that maps each class name to its id.

    Args:
        label_map_path_or_proto: The path of a label map file, or a parsed label map.
        use_display_name: Whether to prefer an item's `display_name` to its `name`.
        fill_in_gaps_and_background: Whether to add the unused ids below the highest id. Id 0 is
            named "background", and any other id is named by its number, such as "7".
    """
    label_map = _as_message(label_map_path_or_proto)
    ids = {_name(item, use_display_name): item.id for item in label_map.item}
    if not fill_in_gaps_and_background:
        return ids
    gaps = sorted(set(range(max(ids.values()))) - set(ids.values()))
    for id_ in gaps:
        name = str(id_) if id_ else "background"
        ids[name] = id_
    return ids


def create_class_agnostic_category_index() -> dict[int, Category]:
    """Returns the category index of a class-agnostic model: one class, "object", with id 1."""
    return {1: {"id": 1, "name": "object"}}


def get_keypoint_label_map_dict(label_map_path_or_proto: str | StringIntLabelMap) -> dict[str, int]:
    """Returns a dict from keypoint name to id, for all classes of a label map (path or message).

    Raises:
        UserError: If two keypoints have the same label or the same id.
    """
    label_map = _as_message(label_map_path_or_proto)
    keypoints = [keypoint for item in label_map.item for keypoint in item.keypoints]
    _refuse_repeats("label", keypoints, "The label map")
    _refuse_repeats("id", keypoints, "The label map")
    return {keypoint.label: keypoint.id for keypoint in keypoints}


def get_label_map_hierarchy_lut(
    label_map_path_or_proto: str | StringIntLabelMap, include_identity: bool = False
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns a label map's class hierarchy as two matrices: of ancestors and of descendants.

    Both matrices hold 0s and 1s. Their shape is [M, M], where M is the highest class id. In the
    first, entry [i - 1, j - 1] is 1 if class i lists class j in its `ancestor_ids`. The second is
    built likewise from `descendant_ids`. With `include_identity`, both diagonals are 1.
    """
    label_map = _as_message(label_map_path_or_proto)
    size = get_max_label_map_index(label_map)
    ancestors = np.zeros((size, size))
    descendants = np.zeros((size, size))
    for item in label_map.item:
        for table, ids in ((ancestors, item.ancestor_ids), (descendants, item.descendant_ids)):
            for id_ in ids:
                if not 1 <= id_ <= size:
                    raise UserError(
                        f"Class {item.name!r} lists {id_} as an ancestor or descendant, but the "
                        f"label map's ids are from 1 to {size}. Correct or remove that id."
                    )
                table[item.id - 1, id_ - 1] = 1
    if include_identity:
        np.fill_diagonal(ancestors, 1)
        np.fill_diagonal(descendants, 1)
    return ancestors, descendants


def _as_message(path_or_message: str | StringIntLabelMap) -> StringIntLabelMap:
    if isinstance(path_or_message, StringIntLabelMap):
        return path_or_message
    return load_labelmap(path_or_message)


def _refuse_repeats(field: str, keypoints: Iterable[Any], owner: str) -> None:
    """Raises `UserError` if two keypoints have the same value of `field` ("id" or "label").

    `owner` says in the error message whose keypoints they are, such as "The label map".
    """
    for value, count in Counter(getattr(keypoint, field) for keypoint in keypoints).items():
        if count > 1:
            raise UserError(
                f"{owner} has {count} keypoints with the {field} {value!r}. "
                f"Give each keypoint its own {field}."
            )


def _name(item: StringIntLabelMapItem, use_display_name: bool) -> str:
    """Returns an item's `display_name` if it is requested and set, or else the item's `name`."""
    if use_display_name and item.HasField("display_name"):
        return item.display_name
    return item.name


def _category(item: StringIntLabelMapItem, use_display_name: bool) -> Category:
    """Converts a label map item to a dict with `id`, `name` and any optional fields it sets."""
    category: Category = {"id": item.id, "name": _name(item, use_display_name)}
    if item.frequency in _FREQUENCIES:
        category["frequency"] = _FREQUENCIES[item.frequency]
    if item.HasField("instance_count"):
        category["instance_count"] = item.instance_count
    if item.keypoints:
        _refuse_repeats("id", item.keypoints, f"Class {item.name!r} of the label map")
        category["keypoints"] = {keypoint.label: keypoint.id for keypoint in item.keypoints}
    return category
