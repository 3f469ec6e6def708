"""YOLO: a text file for each image, with class numbers that a list elsewhere names."""

import collections
import contextlib
import os
import re
from dataclasses import replace

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import AnnotationFile, ImageEntry
from object_detection._src.datasets.documents import Document, OtherFormatError
from object_detection._src.datasets.folder import Folder, once
from object_detection._src.datasets.formats import other_text
from object_detection._src.datasets.formats.yolo_rows import (
    RowLayout,
    infer_layout,
    infer_pose_layout,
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
    if rows and not any(map(_is_yolo_row, rows)):
        _refuse_other_format(document, settings)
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
    warnings = [_UNNAMED] if is_unnamed else []
    return AnnotationFile(
        [entry],
        list(settings.classes.values()),
        warnings=warnings,
        skeletons=list(skeletons.values()),
    )


def _is_yolo_row(row: Row) -> bool:
    """Returns whether a row is a class and numbers, of which the coordinates are fractions."""
    try:
        values = _numbers(row[2], "")
    except UserError:
        return False
    # A fifth and a sixth value may be a confidence and a track id. A visibility goes up to 2.
    coordinates = values[:4] if len(values) <= 6 else values
    return len(values) >= 4 and all(-1 <= value <= 2 for value in coordinates)


def _refuse_other_format(document: Document, settings: YoloSettings) -> None:
    """Raises for a file without a YOLO row, unless its surroundings show that it is bad YOLO."""
    folder = document.folder
    lines = [line for _, line in document.lines]
    name = other_text.format_of(lines)
    if folder.options.format:
        return
    if name or not (settings.keypoints or os.path.dirname(document.path) in _yolo_folders(folder)):
        hint = "" if name else ", which is not a class and four fractions of the image"
        raise OtherFormatError(f"{document.path} starts with {lines[0][:60]!r}{hint}", name)


@once
def _yolo_folders(folder: Folder) -> set[str]:
    """Returns the folders in which some file has a YOLO row."""
    found = set()
    for path in folder.named(r".*\.txt"):
        home = os.path.dirname(path)
        with contextlib.suppress(UserError):  # The file is named when its turn comes.
            if home not in found and any(map(_is_yolo_row, _rows(Document(path, folder)))):
                found.add(home)
    return found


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
    choice = folder.options.format
    if choice == "yolo_segment":
        return RowLayout()
    if keypoints := settings.keypoints:
        return RowLayout(4 + keypoints[0] * keypoints[1], point_length=keypoints[1])
    if choice != "yolo_pose" and settings.values.get("task") in ("segment", "obb"):
        return RowLayout()
    layout = _inferred_layouts(folder).get(settings.path, RowLayout())
    if layout:
        return layout
    if settings.values:  # Ultralytics reads poses only if the YAML file has kpt_shape.
        return RowLayout()
    raise UserError(
        f"The YOLO rows in {folder.root} may be polygons, or boxes with keypoints. Add "
        "--format yolo_segment or --format yolo_pose."
    )


@once
def _inferred_layouts(folder: Folder) -> dict[str, RowLayout | None]:
    """Returns the layout of each data set in the folder, by the path of its class list."""
    long_rows: dict[str, list[list[float]]] = collections.defaultdict(list)
    for path in folder.named(r".*\.txt"):
        if not {names.stem(path), names.image_stem(names.stem(path))} & folder.by_stem.keys():
            continue
        try:
            rows = [_numbers(w, "") for *_, w in _rows(Document(path, folder)) if len(w) > 5]
            if rows:
                long_rows[settings_for(folder, os.path.dirname(path)).path] += rows
        except UserError:
            continue  # It is named when its turn comes.
    infer = infer_pose_layout if folder.options.format == "yolo_pose" else infer_layout
    return {path: infer(rows) for path, rows in long_rows.items()}
