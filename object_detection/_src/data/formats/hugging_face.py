"""Reads the metadata.jsonl of a Hugging Face image folder, which has one line per image.

A line has the image's `file_name` and its `objects`: a list of boxes and a list of categories, or
one dict per object. Category numbers get their names from the data set's card, README.md.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    AnnotationFile,
    DroppedField,
    ImageEntry,
    Shape,
    class_name,
    image_name,
    is_set,
    keyword,
)
from object_detection._src.data.formats.numbers import confidence, declared_size, number

_BOX_KEYS = ("bbox", "bboxes", "boxes")
# Keys that hold names come before keys that hold numbers.
_CLASS_KEYS = ("category_name", "category", "categories", "label", "labels", "category_id")
_DROPPED: dict[str, DroppedField] = {"segmentation": "mask", "score": "confidence"}
_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---", re.DOTALL)

Item = dict[str, Any]  # The fields of one object.


def read(document: Document) -> AnnotationFile | None:
    """Reads a metadata.jsonl file. Returns None for any other file, such as a list of captions."""
    path = document.path
    folder = document.folder
    if "metadata" not in names.stem(path) and path != folder.named_file:
        return None
    rows = {f"{path}:{index}": _parse(line, f"{path}:{index}") for index, line in document.lines}
    if not any("file_name" in row and "objects" in row for row in rows.values()):
        return None
    box_format = folder.options.get("box_format")
    classes = _card_classes(folder, os.path.dirname(path))
    entries = []
    has_keypoints = False
    for place, row in rows.items():
        entry = ImageEntry(image_name(row.get("file_name"), place), path)
        if not box_format:
            entry.box_formats = tuple(geometry.BOX_FORMATS)
            entry.usual_box_format = "xywh"
        entry.size = declared_size(row.get("height"), row.get("width"))
        entry.is_labelled = row.get("objects") is not None
        if row.get("split"):
            entry.splits = {keyword(row["split"])}
        for item in _items(row.get("objects") or [], place):
            entry.shapes.append(_shape(item, box_format or "xyxy", classes, place))
            has_keypoints |= bool(item.get("keypoints"))
        entries.append(entry)
    warnings = []
    if has_keypoints:
        warnings.append(
            "The keypoints in metadata.jsonl are dropped, because this reader does not support "
            "them. To keep them, load the folder with Hugging Face's library, and use "
            "`Dataset.from_hugging_face`."
        )
    has_numbers = any(shape.name.isdecimal() for entry in entries for shape in entry.shapes)
    if has_numbers and not (classes or folder.options.get("rename_classes")):
        warnings.append(
            "No README.md names the categories, so their numbers are used as class names. To name "
            f"them, add {flag('rename_classes', '0=cat,1=dog')}."
        )
    return AnnotationFile(entries, list(classes.values()), warnings=warnings)


def _parse(line: str, place: str) -> dict[str, Any]:
    """Parses one line of the file, which must be a JSON object."""
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise UserError(
            f"{place}: the line {line[:60]!r} is not a JSON object. Each line must be one JSON "
            "object."
        )
    return row


def _items(objects: list[Item] | dict[str, Any], place: str) -> list[Item]:
    """Returns one dict per object, from either a list of dicts or a dict of lists."""
    if isinstance(objects, list):
        return objects
    count = len(_field(objects, _BOX_KEYS, place))
    num_categories = len(_field(objects, _CLASS_KEYS, place))
    if num_categories != count:
        raise UserError(
            f"{place}: the line has {count} boxes and {num_categories} categories. Give each box a "
            "category."
        )
    columns = {
        key: values
        for key, values in objects.items()
        if isinstance(values, list) and len(values) == count
    }
    return [{key: values[row] for key, values in columns.items()} for row in range(count)]


def _field(fields: dict[str, Any], keys: Sequence[str], place: str) -> Any:
    """Returns the value of the first of `keys` that is set in `fields`, or raises `UserError`."""
    for key in keys:
        if fields.get(key) is not None:
            return fields[key]
    raise UserError(
        f"{place}: the field 'objects' has none of the keys {', '.join(keys)}. Add one of them."
    )


def _box_values(item: Item, place: str) -> list[float]:
    """Returns the four numbers of an object's box, in the file's own order."""
    values = _field(item, _BOX_KEYS, place)
    if not isinstance(values, list) or len(values) != 4:
        raise UserError(
            f"{place}: a bbox is {str(values)[:60]}. It must be x, y, width and height."
        )
    return [number(value, f"{place}: a bbox value") for value in values]


def _shape(item: Item, box_format: str, classes: dict[str, str], place: str) -> Shape:
    """Converts an object's fields to a `Shape`. `classes` has the class names by number."""
    name = class_name(_field(item, _CLASS_KEYS, place), place)
    index = name.removesuffix(".0")
    if index.isdecimal():
        if classes and index not in classes:
            raise UserError(
                f"{place}: the category {index} has no name in README.md. Correct the category or "
                "the list of names."
            )
        name = classes.get(index, index)
    return Shape(
        name,
        geometry.BOX_FORMATS[box_format](*_box_values(item, place)),
        is_crowd=is_set(item.get("iscrowd")),
        may_be_object=is_set(item.get("iscrowd")),
        dropped=tuple(detail for key, detail in _DROPPED.items() if item.get(key)),
        score=confidence(item.get("score")),
    )


def _card_classes(folder: Folder, directory: str) -> dict[str, str]:
    """Returns the class names by number, from the nearest README.md in or above `directory`.

    The result is empty if no README.md has the names in its YAML header.
    """
    inside = f"{names.key(directory)}/"
    for path in sorted(folder.named(r"readme\.md"), key=len, reverse=True):
        if not inside.startswith(f"{names.key(os.path.dirname(path))}/"):
            continue
        try:
            header = _FRONT_MATTER.match(Document(path, folder).text)
            card = header and yaml.load(header[1], yaml.BaseLoader)
        except (UserError, yaml.YAMLError):
            continue  # The README is not a data set's card.
        for listed in _class_labels(card):
            folder.ledger.use("file", path, "class names")
            if isinstance(listed, list):
                listed = dict(enumerate(listed))
            return {str(index): class_name(name, path) for index, name in listed.items()}
    return {}


def _class_labels(card: object) -> Iterator[Any]:
    """Yields each list of class names that a data set card gives for the `objects` column.

    `card` is the parsed YAML header of README.md. Each list is the `names` of a `class_label`
    feature.
    """
    for objects in _dicts_in(card):
        if objects.get("name") == "objects":
            for feature in _dicts_in(objects):
                if feature.get("name") in _CLASS_KEYS:
                    yield from (each["names"] for each in _dicts_in(feature) if "names" in each)


def _dicts_in(value: object) -> Iterator[dict[str, Any]]:
    """Yields every dict in nested dicts and lists. YAML's aliases are followed only once."""
    pending = [value]
    seen = set()
    for each in pending:
        if id(each) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, dict):
            yield each
            pending += each.values()
        elif isinstance(each, list):
            pending += each
