"""YOLO: a text file for each image, with class numbers that a list elsewhere names."""

import functools
import os
import re
from typing import Any

import yaml

from object_detection.core.errors import UserError
from object_detection.dataset_tools.annotations import (
    Annotations,
    Entry,
    Shape,
    bounds,
    class_name,
    number,
)
from object_detection.dataset_tools.folder import Folder, text_of

_CLASS_LISTS = r".*\.(names|labels)|(classes|labels|_classes)\.txt"
_ROW = re.compile(r"\s*\d+(\.0*)?(\s+-?[\d.,]+([eE][-+]?\d+)?){3,}\s*")
_MAX_UNNAMED = 10_000


def read(path: str, folder: Folder) -> Annotations | None:
    entry = Entry("", path, in_fractions=True, is_sidecar=True)
    lines = [(n, text) for n, text in enumerate(text_of(path).split("\n"), 1) if text.strip()]
    if not (any(_ROW.fullmatch(text) for _, text in lines) if lines else folder.find_image(entry)):
        return None
    listing, names = _class_list(folder)
    for line, text in lines:
        place = f"{path}:{line}"
        index, *values = (number(word, f"{place}: a value") for word in text.split())
        if index not in range(len(names) or _MAX_UNNAMED):
            known = f"{listing} lists 0 to {len(names) - 1}" if names else "classes count from 0"
            raise UserError(f"{place} has class {index:g}, and {known}. Correct one of them.")
        entry.shapes.append(_shape(names[int(index)] if names else f"{index:.0f}", values, place))
    return Annotations([entry], names)


def settings(folder: Folder) -> tuple[str, dict[str, Any]]:
    """Returns the path and content of the data set's YAML file, or an empty pair."""
    for path in folder.named(r".*\.ya?ml"):
        text = text_of(path)
        if not re.search(r"^names\s*:", text, re.MULTILINE):
            continue
        try:
            # Everything stays text, or a class called "no" would become False.
            return path, dict(yaml.load(text, yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError) as error:
            raise UserError(f"{path} is not whole YAML: {' '.join(str(error).split())}") from None
    return "", {}


@functools.lru_cache(maxsize=1)
def _class_list(folder: Folder) -> tuple[str, list[str]]:
    path, content = settings(folder)
    names = content.get("names")
    if isinstance(names, dict):
        names = [names.get(str(index), str(index)) for index in range(len(names))]
    if not isinstance(names, list):
        lists = folder.named(_CLASS_LISTS)
        path = min(lists, key=lambda path: (path.count(os.sep), path), default="")
        names = list(filter(str.strip, text_of(path).split("\n"))) if path else []
    return path, [class_name(name, f"{path}: class {n}") for n, name in enumerate(names)]


def _shape(name: str, values: list[float], place: str) -> Shape:
    if len(values) >= 6 and len(values) % 2 == 0 and max(values) <= 1.5:
        return Shape(name, bounds([values]), [values])
    # A confidence or keypoints may follow the box.
    if len(values) < 4 or max(values[:4]) > 1.5:
        raise UserError(
            f"{place} has {' '.join(f'{value:g}' for value in values[:8])} after its class. It "
            "needs the centre's x and y, the width and the height, as fractions of the image."
        )
    x, y, width, height = values[:4]
    return Shape(name, (y - height / 2, x - width / 2, y + height / 2, x + width / 2))
