"""Finds what describes a YOLO label file: Ultralytics' YAML, or a list of class names."""

import collections
import os
import re
from dataclasses import dataclass, field
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.config.keypoint_tasks import COCO_SIGMAS
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import class_name
from object_detection._src.datasets.documents import Document, UnreadableError
from object_detection._src.datasets.folder import Folder, once
from object_detection._src.datasets.numbers import number
from object_detection._src.datasets.skeleton import Skeleton, numbered

_CLASS_LISTS = r".*\.(names|labels)|(_?classes|labels|class|class_?names|names)\.txt"
_NUMBERED = re.compile(r"(\d+)[\s:,]+(\S.*)")


@dataclass(frozen=True, eq=False)
class YoloSettings:
    """A YAML file, or a list of class names."""

    path: str = ""
    classes: dict[int, str] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)  # All of a YAML file.

    @property
    def base(self) -> str:
        """The folder that a YAML file's splits are in, as it is written."""
        return str(self.values.get("path") or "").replace("\\", "/")

    @property
    def home(self) -> str:
        """The folder whose label files it describes."""
        own = os.path.dirname(self.path)
        named = os.path.normpath(os.path.join(own, self.base))
        is_elsewhere = os.path.isabs(self.base) and not named.startswith(
            own
        )  # Maybe an older copy.
        return named if self.base and os.path.isdir(named) and not is_elsewhere else own

    @property
    def keypoints(self) -> tuple[int, int] | None:
        """Their number, and the number of values for each."""
        shape = self.values.get("kpt_shape")
        if not shape:
            return None
        if not isinstance(shape, list) or len(shape) != 2:
            raise UserError(f"{self.path}: kpt_shape is {shape}. Write it as in [17, 3].")
        count, width = (int(number(value, f"{self.path}: kpt_shape")) for value in shape)
        if count < 1 or width not in (2, 3):
            raise UserError(f"{self.path}: kpt_shape is {shape}. Write it as in [17, 3] or [4, 2].")
        return count, width

    def skeleton(self, class_name: str, count: int) -> Skeleton:
        """Returns a class's `count` keypoints, by `kpt_names` and `flip_idx`."""
        listed, flips = self.values.get("kpt_names"), self.values.get("flip_idx") or ()
        if isinstance(listed, dict):
            keys = [class_name, *(str(i) for i, name in self.classes.items() if name == class_name)]
            listed = next(filter(None, map(listed.get, keys)), None)
        order = [int(number(value, f"{self.path}: flip_idx")) for value in flips]
        if order and sorted(order) != list(range(count)):
            raise UserError(
                f"{self.path}: flip_idx is {order}. It must hold each of 0 to {count - 1} once."
            )
        is_coco = order == Skeleton(tuple(COCO_SIGMAS)).flip_permutation
        names = tuple(map(str, listed or (COCO_SIGMAS if is_coco else numbered(count))))
        if not len(set(names)) == len(names) == count:
            raise UserError(
                f"{self.path}: kpt_names has {', '.join(names)}. It needs {count} different names."
            )
        return Skeleton(names, mirrors=tuple((names[i], names[j]) for i, j in enumerate(order)))


def is_yaml(path: str | None) -> bool:
    return path is not None and path.lower().endswith((".yaml", ".yml"))


@once
def yaml_files(folder: Folder) -> list[YoloSettings]:
    """Returns those that describe a data set. If DATA is one, the others do not count."""
    paths = [str(folder.named_file)] if is_yaml(folder.named_file) else folder.named(r".*\.ya?ml")
    found = []
    for document in (Document(path, folder) for path in paths):
        try:
            content = document.yaml
        except UnreadableError:
            if document.path == folder.named_file or _has_names_key(document):
                raise
            continue
        values = {k.lower(): v for k, v in content.items()} if isinstance(content, dict) else {}
        has_paths = all(isinstance(values.get(key), str | list) for key in ("train", "val"))
        listed = values.get("names")
        has_names = "names" in values and not (
            isinstance(listed, dict) and not any(key.strip().isdecimal() for key in listed)
        )
        if has_names or (has_paths and "epochs" not in values):
            found.append(YoloSettings(document.path, _yaml_classes(values, document.path), values))
    return found


def _has_names_key(document: Document) -> bool:
    try:
        return bool(re.search(r"(?m)^names\s*:", document.text))
    except UnreadableError:
        return b"names:" in document.content


def is_class_list(path: str, folder: Folder) -> bool:
    is_sidecar = path.lower().endswith(".txt") and names.stem(path) in folder.by_stem
    return bool(re.fullmatch(_CLASS_LISTS, names.name(path))) and not is_sidecar


@once
def settings_for(folder: Folder, home: str) -> YoloSettings:
    """Returns what holds for the label files in the folder `home`.

    The nearest list above them counts, and no YAML file above them may contradict it.
    """
    by_folder = _by_folder(folder)
    applying: list[YoloSettings] = []
    for parent in _upwards(home):
        is_nearest = not any(settings.classes for settings in applying)
        here = by_folder.get(parent, [])
        # A nearer YAML file is a data set of its own.
        is_covered = any(is_yaml(settings.path) for settings in applying)
        applying += [s for s in here if is_nearest or (is_yaml(s.path) and not is_covered)]
    applying = applying or _elsewhere(folder, home)
    if not applying:
        return YoloSettings()
    longest = max(applying, key=lambda settings: len(settings.classes))
    for other in applying:
        folder.ledger.use("file", other.path, "class names")
        _refuse_contradiction(longest, other)
    values = next((settings.values for settings in applying if settings.values), {})
    return YoloSettings(longest.path, longest.classes, values)


def _yaml_classes(values: dict[str, Any], path: str) -> dict[int, str]:
    listed = values.get("names")
    pairs = listed.items() if isinstance(listed, dict) else enumerate(listed or [])
    if isinstance(listed, str) and listed:
        return {}  # The path of a list, which is found like any other.
    classes = {
        int(number(index, f"{path}: a key of names")): class_name(name, f"{path}: class {index}")
        for index, name in pairs
    }
    if classes and values.get("nc") and number(values["nc"], f"{path}: nc") != len(classes):
        raise UserError(
            f"{path}: nc is {values['nc']}, and names lists {len(classes)}. Correct one of them."
        )
    return dict(sorted(classes.items()))


def _class_list(document: Document) -> YoloSettings:
    lines = [line for _, line in document.lines]
    matches = [_NUMBERED.fullmatch(line) for line in lines]
    if len(lines) > 1 and [m and int(m[1]) for m in matches] == list(range(len(lines))):
        lines = [match[2] for match in matches if match]
    return YoloSettings(document.path, dict(enumerate(lines)))


@once
def _by_folder(folder: Folder) -> dict[str, list[YoloSettings]]:
    found = list(yaml_files(folder))
    if not (is_yaml(folder.named_file) and found and found[0].classes):
        lists = (path for path in folder.files if is_class_list(path, folder))
        found += [_class_list(Document(path, folder)) for path in lists]
    by_folder = collections.defaultdict(list)
    for settings in found:
        if settings.classes or settings.values:
            by_folder[settings.home].append(settings)
    return by_folder


@once
def _by_address(folder: Folder) -> dict[names.Address, list[YoloSettings]]:
    found: dict[names.Address, list[YoloSettings]] = {}
    for home, own in _by_folder(folder).items():
        found.setdefault(names.address(folder.relative(os.path.join(home, "_"))), []).extend(own)
    return found


def _upwards(home: str) -> list[str]:
    parents = [home]
    while (parent := os.path.dirname(parents[-1])) != parents[-1]:
        parents.append(parent)
    return parents


def _elsewhere(folder: Folder, home: str) -> list[YoloSettings]:
    """With nothing above, lists count that lie beside the images, or apart from all labels."""
    address = names.address(folder.relative(os.path.join(home, "_")))
    by_address = _by_address(folder)
    if address in by_address or not by_address:
        return by_address.get(address, [])
    every = [settings for each in by_address.values() for settings in each]
    if is_yaml(folder.named_file):
        return every
    folder.ledger.findings.warn(
        "Label files have no class list in or above their folder, and take one from elsewhere.",
        f"{home}: {every[0].path}",
    )
    return every


def _refuse_contradiction(first: YoloSettings, second: YoloSettings) -> None:
    for index, name in second.classes.items():
        if first.classes.get(index, name) != name:
            raise UserError(
                f"Class {index} is {first.classes[index]!r} in {first.path}, and {name!r} in "
                f"{second.path}. Correct or remove one of them, or give the YAML file as DATA."
            )
