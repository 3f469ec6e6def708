"""Accounts for every image, object and file of a data set: it is used, or left out for a reason."""

import collections
import json
from dataclasses import dataclass
from typing import Literal, NamedTuple

from object_detection._src.base.findings import Findings
from object_detection._src.datasets.annotations import ImageEntry

Kind = Literal["image", "objects", "file"]
_TITLES: dict[Kind, str] = {"image": "Images", "objects": "Objects", "file": "Other files"}


class Reason(NamedTuple):
    """Why something is left out."""

    text: str  # A few words, for the totals and the inventory.
    warning: str = ""  # If the user should look into it.


@dataclass(frozen=True)
class InventoryItem:
    """One line of `inventory.jsonl`."""

    kind: Kind
    path: str  # For objects, and for an image within an annotation file, that file.
    image: str  # The image that those belong to.
    count: int
    used: bool
    reason: str  # Why it is left out, or what it is used for.


class Ledger:
    """The fate of each thing in one data set. It passes warnings on to `findings`."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self._parts: list[InventoryItem] = []  # Of annotation files.
        self._files: dict[str, InventoryItem] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._files

    @property
    def items(self) -> list[InventoryItem]:
        return sorted([*self._files.values(), *self._parts], key=lambda item: item.path)

    def use(self, kind: Kind, path: str, purpose: str) -> None:
        """A file is used if any part of it is."""
        self._files[path] = InventoryItem(kind, path, "", 1, True, purpose)

    def leave_out(self, kind: Kind, path: str, reason: Reason, detail: str = "") -> None:
        if path not in self._files:
            self._files[path] = InventoryItem(kind, path, "", 1, False, reason.text)
            self._warn(reason, detail or path)

    def use_objects(self, entry: ImageEntry, count: int, purpose: str) -> None:
        self.use("file", entry.source, entry.format)
        self._add("objects", entry, count, used=True, reason=purpose)

    def leave_out_objects(self, entry: ImageEntry, count: int, reason: Reason, detail: str) -> None:
        self._add("objects", entry, count, used=False, reason=reason.text)
        self._warn(reason, detail)

    def leave_out_entry(self, entry: ImageEntry, reason: Reason, detail: str = "") -> None:
        """Takes all that one file says of an image. The image's own file is not touched."""
        self.leave_out_objects(entry, entry.num_objects, reason, detail or entry.place)
        self.leave_out("file", entry.source, Reason(reason.text))
        if entry.read_embedded and not entry.path:
            self._add("image", entry, 1, used=False, reason=reason.text)

    def settle_image(self, entry: ImageEntry, *, used: bool, reason: str) -> None:
        if entry.path:
            self._files[entry.path] = InventoryItem("image", entry.path, "", 1, used, reason)
        else:
            self._add("image", entry, 1, used=used, reason=reason)

    def totals(self) -> list[str]:
        lines, items = [], self.items
        for kind, title in _TITLES.items():
            used = sum(item.count for item in items if item.kind == kind and item.used)
            reasons = collections.Counter[str]()
            for item in (item for item in items if item.kind == kind and not item.used):
                reasons[item.reason] += item.count
            line = f"{title}: {used + reasons.total():,} found, {used:,} used"
            if reasons:
                why = "; ".join(f"{text}: {count:,}" for text, count in reasons.most_common())
                line += f", {reasons.total():,} left out ({why})"
            lines.append(line)
        return lines

    def as_json_lines(self) -> str:
        return "".join(json.dumps(vars(item)) + "\n" for item in self.items)

    def _add(self, kind: Kind, entry: ImageEntry, count: int, *, used: bool, reason: str) -> None:
        if count:
            image = entry.path or entry.image
            self._parts.append(InventoryItem(kind, entry.source, image, count, used, reason))

    def _warn(self, reason: Reason, case: str) -> None:
        if reason.warning:
            self.findings.warn(reason.warning, case)
