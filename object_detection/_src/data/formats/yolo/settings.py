"""Finds the class names and settings for YOLO label files.

They come from an Ultralytics data set YAML file, or from a class list such as classes.txt.
"""

import collections
import os
import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document, UnreadableError
from object_detection._src.data.folders.folder import Folder, cached_per_folder
from object_detection._src.data.formats.annotations import class_name
from object_detection._src.data.formats.numbers import number
from object_detection._src.structures.skeleton import COCO_SIGMAS, Skeleton, numbered

_CLASS_LISTS = r".*\.(names|labels)|(_?classes|labels|class|class_?names|names)\.txt"
_NUMBERED_CLASS = re.compile(r"(\d+)[\s:,]+(\S.*)")


@dataclass(frozen=True, eq=False)
class YoloSettings:
    """The contents of a YOLO data set's YAML file or list of class names (classes.txt)."""

    path: str = ""  # The file that was read, or "" if there is none.
    classes: dict[int, str] = field(default_factory=dict)  # Class names by index.
    values: dict[str, Any] = field(default_factory=dict)  # The parsed YAML. Empty for a class list.

    @property
    def base(self) -> str:
        """The `path` key of a YOLO YAML file, or "" if it is unset.

        The file's train, val and test paths are relative to this directory.
        """
        return str(self.values.get("path") or "").replace("\\", "/")

    @property
    def label_root(self) -> str:
        """The directory that contains the label files to which these settings apply.

        This is normally the directory that the YAML file's `path` key names. The directory of the
        YAML file or class list itself is used instead if `path` is unset, does not exist, or is an
        absolute path outside that directory.
        """
        own_directory = os.path.dirname(self.path)
        named_directory = os.path.normpath(os.path.join(own_directory, self.base))
        # An absolute path outside the file's directory may point to an older copy of the data.
        is_inside = PurePath(named_directory).is_relative_to(own_directory)
        is_elsewhere = os.path.isabs(self.base) and not is_inside
        if self.base and os.path.isdir(named_directory) and not is_elsewhere:
            return named_directory
        return own_directory

    @property
    def keypoints(self) -> tuple[int, int] | None:
        """The YAML file's `kpt_shape` as (number of keypoints, values per keypoint), or None."""
        shape = self.values.get("kpt_shape")
        if not shape:
            return None
        problem = (
            f"{self.path}: kpt_shape is {shape}. It must be [number of keypoints, 2 or 3], "
            "such as [17, 3] or [4, 2]."
        )
        if not isinstance(shape, list) or len(shape) != 2:
            raise UserError(problem)
        count, width = (int(number(value, f"{self.path}: kpt_shape")) for value in shape)
        if count < 1 or width not in (2, 3):
            raise UserError(problem)
        return count, width

    def skeleton(self, class_name: str, count: int) -> Skeleton:
        """Returns a class's `count` keypoint names and their left-right pairs.

        They come from the YAML file's `kpt_names` and `flip_idx` keys. Without `kpt_names`, COCO's
        keypoint names are used if `flip_idx` equals COCO's flip order. Otherwise the keypoints are
        named "1", "2" and so on.
        """
        listed = self.values.get("kpt_names")
        flips = self.values.get("flip_idx") or ()
        if isinstance(listed, dict):  # Keyed by class name or by class index.
            keys = [class_name, *(str(i) for i, name in self.classes.items() if name == class_name)]
            listed = next(filter(None, map(listed.get, keys)), None)
        order = [int(number(value, f"{self.path}: flip_idx")) for value in flips]
        if order and sorted(order) != list(range(count)):
            raise UserError(
                f"{self.path}: flip_idx is {order}. It must hold each of 0 to {count - 1} once."
            )
        is_coco = order == Skeleton(tuple(COCO_SIGMAS)).flip_permutation
        if listed:
            names = tuple(map(str, listed))
        elif is_coco:
            names = tuple(COCO_SIGMAS)
        else:
            names = numbered(count)
        if len(names) != count or len(set(names)) != count:
            raise UserError(
                f"{self.path}: kpt_names is {list(names)}. It must hold {count} different names, "
                "one for each keypoint."
            )
        return Skeleton(names, mirrors=tuple((names[i], names[j]) for i, j in enumerate(order)))


def is_yaml(path: str | None) -> bool:
    return path is not None and path.lower().endswith((".yaml", ".yml"))


@cached_per_folder
def yaml_files(folder: Folder) -> list[YoloSettings]:
    """Returns the settings of each YAML file in `folder` that describes a YOLO data set.

    If the user's data path is itself a YAML file, only that file is read.
    """
    if is_yaml(folder.named_file):
        paths = [str(folder.named_file)]
    else:
        paths = folder.named(r".*\.ya?ml")
    found = []
    for path in paths:
        document = Document(path, folder)
        try:
            content = document.yaml
        except UnreadableError:
            if path == folder.named_file or _has_names_key(document):
                raise
            continue
        if not isinstance(content, dict):
            continue
        values = {key.lower(): value for key, value in content.items()}
        has_paths = all(isinstance(values.get(key), str | list) for key in ("train", "val"))
        listed = values.get("names")
        if isinstance(listed, dict):
            has_names = any(key.strip().isdecimal() for key in listed)
        else:
            has_names = "names" in values
        if has_names or (has_paths and "epochs" not in values):
            found.append(YoloSettings(path, _yaml_classes(values, path), values))
    return found


def _has_names_key(document: Document) -> bool:
    """Returns whether a YAML file that cannot be parsed appears to have a `names` key."""
    try:
        return bool(re.search(r"(?m)^names\s*:", document.text))
    except UnreadableError:
        return b"names:" in document.content


def is_class_list(path: str, folder: Folder) -> bool:
    """Returns whether a file is a list of class names, judging by a name like classes.txt.

    A .txt file that is named after an image is that image's label file, and does not count.
    """
    is_sidecar = path.lower().endswith(".txt") and names.stem(path) in folder.by_stem
    return bool(re.fullmatch(_CLASS_LISTS, names.name(path))) and not is_sidecar


@cached_per_folder
def settings_for(folder: Folder, directory: str) -> YoloSettings:
    """Returns the class names and settings that apply to the label files in `directory`.

    `directory` and then its parents are searched for a YAML file or a class list such as
    classes.txt. The nearest file applies. If it is a class list, the nearest YAML file further up
    applies too. If several files apply, the class names come from the file with the most classes.

    Raises:
        UserError: Two of the files that apply give different names to the same class index.
    """
    by_directory = _settings_by_directory(folder)
    applicable: list[YoloSettings] = []
    for parent in _self_and_parents(directory):
        is_nearest = not any(settings.classes for settings in applicable)
        # A nearer YAML file defines a separate data set, which YAML files further up do not cover.
        has_nearer_yaml = any(is_yaml(settings.path) for settings in applicable)
        for settings in by_directory.get(parent, []):
            if is_nearest or (is_yaml(settings.path) and not has_nearer_yaml):
                applicable.append(settings)
    applicable = applicable or _fallback_settings(folder, directory)
    if not applicable:
        return YoloSettings()
    longest = max(applicable, key=lambda settings: len(settings.classes))
    for other in applicable:
        folder.ledger.use("file", other.path, "class names")
        _refuse_contradiction(longest, other)
    values = next((settings.values for settings in applicable if settings.values), {})
    return YoloSettings(longest.path, longest.classes, values)


def _yaml_classes(values: dict[str, Any], path: str) -> dict[int, str]:
    """Returns the class names by index, from the `names` key of a YOLO YAML file.

    Raises `UserError` if the number of names differs from the file's class count, `nc`.
    """
    listed = values.get("names")
    if isinstance(listed, str) and listed:
        return {}  # `names` is the path of a class list, which the search for class lists finds.
    if isinstance(listed, dict):
        pairs = list(listed.items())
    else:
        pairs = list(enumerate(listed or []))
    classes = {
        int(number(index, f"{path}: a key of names")): class_name(name, f"{path}: class {index}")
        for index, name in pairs
    }
    if classes and values.get("nc") and number(values["nc"], f"{path}: nc") != len(classes):
        raise UserError(
            f"{path}: nc is {values['nc']}, but the length of names is {len(classes)}. Correct nc "
            "or names."
        )
    return dict(sorted(classes.items()))


def _read_class_list(document: Document) -> YoloSettings:
    """Reads a file with one class name per line. Leading indices 0, 1, 2... are removed."""
    lines = [line for _, line in document.lines]
    matches = [_NUMBERED_CLASS.fullmatch(line) for line in lines]
    if len(lines) > 1:
        indices = [int(match[1]) for match in matches if match]
        if indices == list(range(len(lines))):
            lines = [match[2] for match in matches if match]
    return YoloSettings(document.path, dict(enumerate(lines)))


@cached_per_folder
def _settings_by_directory(folder: Folder) -> dict[str, list[YoloSettings]]:
    """Maps each directory to the parsed YOLO YAML files and class lists that apply to it.

    Class lists (such as classes.txt) are skipped if the user's data path is itself a YAML file with
    class names.
    """
    found = list(yaml_files(folder))
    if not (is_yaml(folder.named_file) and found and found[0].classes):
        lists = (path for path in folder.files if is_class_list(path, folder))
        found += [_read_class_list(Document(path, folder)) for path in lists]
    by_directory = collections.defaultdict(list)
    for settings in found:
        if settings.classes or settings.values:
            by_directory[settings.label_root].append(settings)
    return by_directory


@cached_per_folder
def _settings_by_address(folder: Folder) -> dict[names.Address, list[YoloSettings]]:
    """Groups the parsed YOLO YAML files and class lists by their normalized directory.

    The key is the tuple of folder names in the directory that a file applies to, without generic
    names such as "images" and "labels" (see `names.address`). For example, both images/val and
    labels/val have the key ("val",).
    """
    by_address: dict[names.Address, list[YoloSettings]] = {}
    for directory, settings in _settings_by_directory(folder).items():
        by_address.setdefault(_address_of(folder, directory), []).extend(settings)
    return by_address


def _address_of(folder: Folder, directory: str) -> names.Address:
    """Returns a directory's folder names, without generic ones such as "images" and "labels".

    For example, both images/val and labels/val give ("val",). See `names.address`.
    """
    # `names.address` takes the path of a file, so a placeholder file name is added.
    return names.address(folder.relative(os.path.join(directory, "_")))


def _self_and_parents(directory: str) -> list[str]:
    """Returns `directory` and all of its ancestors, nearest first."""
    parents = [directory]
    while os.path.dirname(parents[-1]) != parents[-1]:
        parents.append(os.path.dirname(parents[-1]))
    return parents


def _fallback_settings(folder: Folder, directory: str) -> list[YoloSettings]:
    """Returns the YAML files and class lists to use for a YOLO label directory that has none.

    This is called if neither `directory` nor its parents have such a file. Files from a parallel
    directory, such as images/val for labels/val, are returned if there are any. Otherwise all YAML
    files and class lists in `folder` are returned. The user is then warned, unless their data path
    is itself a YAML file.
    """
    address = _address_of(folder, directory)
    by_address = _settings_by_address(folder)
    if address in by_address or not by_address:
        return by_address.get(address, [])
    all_settings = [settings for each in by_address.values() for settings in each]
    if is_yaml(folder.named_file):
        return all_settings
    folder.ledger.findings.warn(
        "Some YOLO label files have no class list in their folder or its parents, so a class list "
        "from another folder is used. Check that it is the right list.",
        f"{directory} uses {all_settings[0].path}",
    )
    return all_settings


def _refuse_contradiction(first: YoloSettings, second: YoloSettings) -> None:
    """Raises `UserError` if the two files give different names to the same class index."""
    for index, name in second.classes.items():
        if first.classes.get(index, name) != name:
            raise UserError(
                f"Class {index} is {first.classes[index]!r} in {first.path}, and {name!r} in "
                f"{second.path}. Correct or remove one of the files, or pass the YAML file as "
                "DATA."
            )
