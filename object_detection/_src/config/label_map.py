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
    lines: list[int]  # Where each item starts.

    def names(self, *, display: bool = False) -> dict[int, str]:
        """Returns the classes by id, without the background. The first of a repeated id wins."""
        names: dict[int, str] = {}
        for item in self.message.item:
            preferred = item.display_name if display else item.name
            if item.id > 0:
                names.setdefault(
                    item.id, preferred or item.name or item.display_name or str(item.id)
                )
        return names

    def ids_by_text(self) -> dict[str, int]:
        """Returns the id for every name and display name. Where they clash, the larger wins."""
        items = sorted(self.message.item, key=lambda item: item.id)
        return {
            unicodedata.normalize("NFC", text): item.id
            for item in items
            for text in (item.name, item.display_name)
            if text
        }


def is_label_map(text: str) -> bool:
    """Goes by the first word outside the comments."""
    return bool(re.match(r"\s*item\s*:?\s*[{<\[]", re.sub("#.*", "", text)))


def label_map_text(names: Mapping[int, str]) -> str:
    message = StringIntLabelMap()
    for id_, name in names.items():
        message.item.add(id=id_, name=name)
    return text_format.MessageToString(message, as_utf8=True)


def read_label_map(path: str, findings: Findings | None = None) -> LabelMap:
    """Repairs are noted in `findings`. A file that cannot be used raises."""
    return parse_label_map(read_text(path, "label map"), path, findings)


def parse_label_map(text: str, path: str, findings: Findings | None = None) -> LabelMap:
    own, message = Findings(), StringIntLabelMap()
    lines = text_proto.parse(text, message, path, own)
    if own.errors:
        raise UserError("\n".join([*own.errors[:5], _EXAMPLE]))
    if not message.item:
        raise UserError(f"{path} holds no classes. {_EXAMPLE}")
    label_map = LabelMap(message, path, [lines[f"item[{i}]"] for i in range(len(message.item))])
    for item, line in zip(message.item, label_map.lines, strict=True):
        if item.id < 0 or (item.id == 0 and "background" not in (item.name, item.display_name)):
            found = f"id {item.id}" if item.HasField("id") else "no id"
            own.error(
                "Class ids start at 1, because 0 is the background. Number the classes from 1, "
                "in the records too if they hold no class text.",
                f"{path}:{line}: {item.name!r} has {found}",
            )
    own.raise_errors()
    if findings is not None:
        for warning in own.warnings:
            findings.warn(warning)
    return label_map
