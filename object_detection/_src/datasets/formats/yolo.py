"""YOLO: a text file for each image, with class numbers that a list elsewhere names."""

import collections
import os
import re
from dataclasses import replace

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import AnnotationFile, ImageEntry
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.folder import Folder, once
from object_detection._src.datasets.formats.yolo_rows import (
    RowLayout,
    infer_layout,
    to_keypoints,
    to_shape,
)
from object_detection._src.datasets.formats.yolo_settings import (
    YoloSettings,
    is_class_list,
    settings_for,
)
from object_detection._src.datasets.numbers import decimal_mark, number
from object_detection._src.datasets.skeleton import Skeleton

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_MAX_UNNAMED = 10_000
_UNNAMED = "YOLO's classes are named by their numbers. Add a data.yaml or a classes.txt."

Row = tuple[int, str, list[str]]  # The line's number, the class, and the numbers after it.


def read(document: Document) -> AnnotationFile | None:
    path, folder = document.path, document.folder
    if is_class_list(path, folder):
        return None
    rows = _rows(document)
    has_image = names.stem(path) in folder.by_stem or names.is_image(names.stem(path))
    is_label = (len(words) >= 3 and (has_image or label.isdecimal()) for _, label, words in rows)
    if not (any(is_label) if rows else has_image):
        return None
    settings = settings_for(folder, os.path.dirname(path))
    entry = ImageEntry("", path, in_fractions=True, is_sidecar=True)
    layout = _layout(folder, settings) if any(len(words) > 5 for *_, words in rows) else RowLayout()
    skeletons: dict[str, Skeleton] = {}
    for line, label, words in rows:
        place = f"{path}:{line}"
        if not words:
            raise UserError(f"{place} is {label[:60]!r}. It needs a class and four numbers.")
        values = _numbers(words, place)
        shape = to_shape(_class(label, settings, place), values, layout, place)
        if folder.reads_keypoints and "keypoints" in shape.dropped:
            if shape.name not in skeletons:
                skeletons[shape.name] = settings.skeleton(shape.name, layout.num_keypoints)
            points = to_keypoints(values, layout, skeletons[shape.name].names, place)
            shape = replace(shape, keypoints=points, dropped=())
        entry.shapes.append(shape)
    is_unnamed = any(shape.name.isdecimal() for shape in entry.shapes) and not settings.classes
    warnings = [text for text in (layout.warning, _UNNAMED if is_unnamed else "") if text]
    return AnnotationFile(
        [entry],
        list(settings.classes.values()),
        warnings=warnings,
        skeletons=list(skeletons.values()),
    )


def _rows(document: Document) -> list[Row]:
    rows = []
    for line, text in document.lines:
        words = re.sub(r",\s|;", " ", text).split()
        if len(words) < 4:  # Commas are then the separator, and no decimal marks.
            words = [word for word in re.split(r"\s*,\s*", text) if word]
        # A class may be written as its name, which may hold spaces.
        first = next((i for i in range(1, len(words)) if _NUMBER.fullmatch(words[i])), len(words))
        first = 1 if words and _NUMBER.fullmatch(words[0]) else first
        rows.append((line, " ".join(words[:first]), words[first:]))
    return rows


def _numbers(words: list[str], place: str) -> list[float]:
    mark = decimal_mark(words)
    return [number(word, f"{place}: a value", mark) for word in words]


def _class(label: str, settings: YoloSettings, place: str) -> str:
    classes = settings.classes
    if not _NUMBER.fullmatch(label):
        if classes and label not in classes.values():
            raise UserError(f"{place} has class {label[:60]!r}, which {settings.path} lacks.")
        return label
    index = number(label, f"{place}: the class")
    if index in classes or (not classes and index % 1 == 0 and 0 <= index < _MAX_UNNAMED):
        return classes.get(int(index), f"{index:.0f}")
    known = f"{settings.path} lists 0 to {max(classes)}" if classes else "classes count from 0"
    raise UserError(f"{place} has class {index:g}, and {known}. Correct one of them.")


def _layout(folder: Folder, settings: YoloSettings) -> RowLayout:
    if keypoints := settings.keypoints:
        return RowLayout(4 + keypoints[0] * keypoints[1], point_length=keypoints[1])
    if settings.values.get("task") in ("segment", "obb"):
        return RowLayout()
    return _inferred_layouts(folder).get(settings.path, RowLayout())


@once
def _inferred_layouts(folder: Folder) -> dict[str, RowLayout]:
    """Returns the layout of each data set in the folder, by the path of its class list."""
    long_rows: dict[str, list[list[float]]] = collections.defaultdict(list)
    for path in folder.named(r".*\.txt"):
        if names.image_stem(names.stem(path)) not in folder.by_stem:
            continue
        try:
            rows = [_numbers(w, "") for *_, w in _rows(Document(path, folder)) if len(w) > 5]
            if rows:
                long_rows[settings_for(folder, os.path.dirname(path)).path] += rows
        except UserError:
            continue  # It is named when its turn comes.
    return {path: infer_layout(rows) for path, rows in long_rows.items()}
