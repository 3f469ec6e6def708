"""Reads YOLO annotations: one text file per image, with one row per object.

A row holds a class index and normalized coordinates. The class names come from a separate file,
which the `settings` module finds.
"""

import collections
import contextlib
import os
import re
from dataclasses import replace

from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document, OtherFormatError
from object_detection._src.data.folders.folder import Folder, cached_per_folder
from object_detection._src.data.formats import other_text
from object_detection._src.data.formats.annotations import AnnotationFile, ImageEntry
from object_detection._src.data.formats.numbers import decimal_mark, number
from object_detection._src.data.formats.text_rows import is_number, words_in
from object_detection._src.data.formats.yolo.rows import (
    RowLayout,
    infer_layout,
    infer_pose_layout,
    occluded_names,
    to_keypoints,
    to_shape,
)
from object_detection._src.data.formats.yolo.settings import (
    YoloSettings,
    is_class_list,
    settings_for,
)
from object_detection._src.structures.skeleton import Skeleton

_MAX_UNNAMED_CLASSES = 10_000  # Without a class list, class indices must be below this limit.
_UNNAMED_CLASSES_WARNING = (
    "The YOLO labels have no class list, so class indices are used as names. Add a data.yaml or a "
    "classes.txt with the class names."
)

Row = tuple[int, str, list[str]]  # The line number, the class, and the words after the class.


def read(document: Document) -> AnnotationFile | None:
    """Reads a YOLO label file. Returns None for a list of class names, or other non-label text.

    An empty file that is named after an image, such as a.txt for a.jpg, means that the image has no
    objects.
    """
    path = document.path
    folder = document.folder
    if is_class_list(path, folder):
        return None
    rows = _rows(document)
    has_image = names.stem(path) in folder.by_stem or names.is_image(names.stem(path))
    if rows:
        is_label_file = any(
            len(words) >= 3 and (has_image or label.isdecimal()) for _, label, words in rows
        )
    else:
        is_label_file = has_image
    if not is_label_file:
        return None
    settings = settings_for(folder, os.path.dirname(path))
    if rows and not any(map(_is_yolo_row, rows)):
        _refuse_other_format(document, settings)
    entry = ImageEntry("", path, in_fractions=True, is_sidecar=True)
    layout = RowLayout()
    if any(len(words) > 5 for *_, words in rows):
        layout = _layout(folder, settings)
    skeletons: dict[str, Skeleton] = {}
    for line, label, words in rows:
        place = f"{path}:{line}"
        if not words:
            raise UserError(
                f"{place}: the row {label[:60]!r} has no coordinates. A YOLO row needs a class and "
                "four numbers."
            )
        values = _numbers(words, place)
        shape = to_shape(_class_name(label, settings, place), values, layout, place)
        if folder.reads_keypoints and "keypoints" in shape.dropped:
            if shape.name not in skeletons:
                skeletons[shape.name] = settings.skeleton(shape.name, layout.num_keypoints)
            keypoint_names = skeletons[shape.name].names
            points = to_keypoints(values, layout, keypoint_names, place)
            occluded = occluded_names(values, layout, keypoint_names)
            shape = replace(shape, keypoints=points, occluded_keypoints=occluded, dropped=())
        entry.shapes.append(shape)
    warnings = []
    if any(shape.name.isdecimal() for shape in entry.shapes) and not settings.classes:
        warnings.append(_UNNAMED_CLASSES_WARNING)
    return AnnotationFile(
        [entry],
        list(settings.classes.values()),
        warnings=warnings,
        skeletons=list(skeletons.values()),
    )


def _is_yolo_row(row: Row) -> bool:
    """Returns whether a row's class is followed by four or more numbers that look normalized."""
    try:
        values = _numbers(row[2], "")
    except UserError:
        return False
    # A fifth and a sixth value may be a confidence and a track id. A visibility goes up to 2.
    coordinates = values
    if len(values) <= 6:
        coordinates = values[:4]
    return len(values) >= 4 and all(-1 <= value <= 2 for value in coordinates)


def _refuse_other_format(document: Document, settings: YoloSettings) -> None:
    """Raises `OtherFormatError` if a text file is in a label format other than YOLO.

    This is called for files with no valid YOLO row. If the file is more likely a malformed YOLO
    file, this function returns normally, and the caller reports the mistake. That happens in two
    cases:

    - The user gave --format.
    - The file matches no other known format, and there is a sign of YOLO labels: the data set's
      YAML file has `kpt_shape`, or another file in the same directory has a valid YOLO row.
    """
    folder = document.folder
    lines = [line for _, line in document.lines]
    format_name = other_text.format_of(lines)
    if folder.options.get("format"):
        return
    hint = ""
    if not format_name:
        if settings.keypoints or os.path.dirname(document.path) in _yolo_folders(folder):
            return
        hint = ", which is not a class followed by four normalized coordinates"
    raise OtherFormatError(f"{document.path} starts with {lines[0][:60]!r}{hint}", format_name)


@cached_per_folder
def _yolo_folders(folder: Folder) -> set[str]:
    """Returns the directories in which at least one .txt file has a valid YOLO row."""
    found = set()
    for path in folder.named(r".*\.txt"):
        directory = os.path.dirname(path)
        with contextlib.suppress(UserError):  # The error is reported when the file is read.
            if directory not in found and any(map(_is_yolo_row, _rows(Document(path, folder)))):
                found.add(directory)
    return found


def _rows(document: Document) -> list[Row]:
    """Splits each line of a label file into its line number, its class, and the remaining words."""
    rows = []
    for line, text in document.lines:
        words = words_in(text)
        if len(words) < 4:  # The commas must be separators, not decimal marks.
            words = [word for word in re.split(r"\s*,\s*", text) if word]
        # A class may be written as its name, which may hold spaces.
        if words and is_number(words[0]):
            first_value = 1
        else:
            numeric = (i for i in range(1, len(words)) if is_number(words[i]))
            first_value = next(numeric, len(words))
        rows.append((line, " ".join(words[:first_value]), words[first_value:]))
    return rows


def _numbers(words: list[str], place: str) -> list[float]:
    """Parses a row's words as floats, with either a decimal point or a decimal comma."""
    mark = decimal_mark(words)
    return [number(word, f"{place}: a value", mark) for word in words]


def _class_name(label: str, settings: YoloSettings, place: str) -> str:
    """Returns the class name for a row's `label`, which is a class index or already a name.

    Without a class list, the index itself becomes the name.

    Raises:
        UserError: The class list lacks the label, or the label is not a valid index.
    """
    classes = settings.classes
    if not is_number(label):
        if classes and label not in classes.values():
            raise UserError(
                f"{place}: the row has class {label[:60]!r}, which is not in {settings.path}. Add "
                "the class there, or correct the label."
            )
        return label
    index = number(label, f"{place}: the class")
    is_valid_index = index % 1 == 0 and 0 <= index < _MAX_UNNAMED_CLASSES
    if index in classes or (not classes and is_valid_index):
        return classes.get(int(index), f"{index:.0f}")
    if classes:
        known = f"{settings.path} lists only classes 0 to {max(classes)}"
    else:
        known = f"a class index must be an integer from 0 to {_MAX_UNNAMED_CLASSES - 1:,}"
    raise UserError(
        f"{place}: the row has class {index:g}, but {known}. Correct the label or the class list."
    )


def _layout(folder: Folder, settings: YoloSettings) -> RowLayout:
    """Decides how to read YOLO rows that have more than five numbers after the class.

    Such a row may be a polygon, a box with keypoints (a pose), or a box with a confidence and a
    track id. The --format flag is consulted first, and then the `kpt_shape` and `task` keys of the
    data set's YAML file. If these leave the answer open, it is inferred from all of the data set's
    rows.

    Raises:
        UserError: The rows could be either polygons or poses, and there is no YAML file.
    """
    choice = folder.options.get("format")
    if choice == "yolo_segment":
        return RowLayout()
    keypoint_shape = settings.keypoints
    if keypoint_shape:
        num_keypoints, point_length = keypoint_shape
        return RowLayout(4 + num_keypoints * point_length, point_length=point_length)
    if choice != "yolo_pose" and settings.values.get("task") in ("segment", "obb"):
        return RowLayout()
    layout = _inferred_layouts(folder).get(settings.path, RowLayout())
    if layout:
        return layout
    if settings.values:  # Ultralytics reads poses only if the YAML file has kpt_shape.
        return RowLayout()
    raise UserError(
        f"The YOLO rows in {folder.root} could be either polygons or boxes with keypoints. Add "
        f"{flag('format', 'yolo_segment')} for polygons, or {flag('format', 'yolo_pose')} for "
        "keypoints."
    )


@cached_per_folder
def _inferred_layouts(folder: Folder) -> dict[str, RowLayout | None]:
    """Infers what the long rows of each YOLO data set in `folder` mean.

    A long row has more than five numbers after the class. It may be a polygon, a box with keypoints
    (a pose), or a box with a confidence and a track id.

    Returns:
        Each data set's layout, keyed by the path of its class list or YAML file. The layout is None
        if the rows could be either polygons or poses.
    """
    long_rows: dict[str, list[list[float]]] = collections.defaultdict(list)
    for path in folder.named(r".*\.txt"):
        stem = names.stem(path)
        if stem not in folder.by_stem and names.image_stem(stem) not in folder.by_stem:
            continue
        try:
            file_rows = _rows(Document(path, folder))
            rows = [_numbers(words, "") for *_, words in file_rows if len(words) > 5]
            if rows:
                settings = settings_for(folder, os.path.dirname(path))
                long_rows[settings.path] += rows
        except UserError:
            continue  # The error is reported when the file is read.
    if folder.options.get("format") == "yolo_pose":
        return {path: infer_pose_layout(rows) for path, rows in long_rows.items()}
    return {path: infer_layout(rows) for path, rows in long_rows.items()}
