"""Reads a label map: the names and ids of a data set's classes."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from google.protobuf import text_format

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config import text_proto
from object_detection._src.config.text_file import read_text
from object_detection.protos.string_int_label_map_pb2 import StringIntLabelMap

_EXAMPLE = "Each class is written like this: item { id: 1 name: 'cat' }"


@dataclass(frozen=True)
class LabelMap:
    """A parsed label map, with the file that it came from."""

    message: StringIntLabelMap
    path: str
    lines: list[int]  # The line number at which each item starts.

    def names(self, *, display: bool = False) -> dict[int, str]:
        """Returns the class names by id, without the background (id 0).

        If an id is repeated, its first item is used. With `display`, an item's `display_name` is
        preferred to its `name`.
        """
        names: dict[int, str] = {}
        for item in self.message.item:
            preferred = item.display_name if display else item.name
            name = preferred or item.name or item.display_name or str(item.id)
            if item.id > 0:
                names.setdefault(item.id, name)
        return names

    def ids_by_text(self) -> dict[str, int]:
        """Returns the class id for every name and display name, in Unicode NFC form.

        A name that several classes share maps to the largest of their ids.
        """
        items = sorted(self.message.item, key=lambda item: item.id)
        return {
            unicodedata.normalize("NFC", text): item.id
            for item in items
            for text in (item.name, item.display_name)
            if text
        }


def is_label_map(text: str) -> bool:
    """Returns whether text looks like a label map: apart from comments, it starts with `item {`."""
    return bool(re.match(r"\s*item\s*:?\s*[{<\[]", re.sub("#.*", "", text)))


def label_map_text(names: Mapping[int, str]) -> str:
    """Returns the text of a label map file for the given class names by id."""
    message = StringIntLabelMap()
    for id_, name in names.items():
        message.item.add(id=id_, name=name)
    return text_format.MessageToString(message, as_utf8=True)


def read_label_map(path: str, findings: Findings | None = None) -> LabelMap:
    """Reads and validates a label map file.

    Mistakes that can be repaired become warnings in `findings`. Any other mistake raises
    `UserError`.
    """
    return parse_label_map(read_text(path, "label map"), path, findings)


def parse_label_map(text: str, path: str, findings: Findings | None = None) -> LabelMap:
    """Parses and validates a label map's text, as `read_label_map` does. `path` is for messages."""
    own_findings = Findings()
    message = StringIntLabelMap()
    lines = text_proto.parse(text, message, path, own_findings)
    if own_findings.errors:
        raise UserError("\n".join([*own_findings.errors[:5], _EXAMPLE]))
    if not message.item:
        raise UserError(f"The label map {path} has no classes. {_EXAMPLE}")
    item_lines = [lines[f"item[{index}]"] for index in range(len(message.item))]
    label_map = LabelMap(message, path, item_lines)
    for item, line in zip(message.item, label_map.lines, strict=True):
        if item.id < 0 or (item.id == 0 and "background" not in (item.name, item.display_name)):
            found = f"id {item.id}" if item.HasField("id") else "no id"
            own_findings.error(
                "Class ids start at 1, because 0 is the background. Number the classes from 1. "
                "If the TFRecords store class ids without class names, renumber those ids too.",
                f"{path}:{line}: {item.name!r} has {found}",
            )
    own_findings.raise_errors()
    if findings is not None:
        for warning in own_findings.warnings:
            findings.warn(warning)
    return label_map
