"""Records whether each image, object and file of a data set is used, or why it is left out."""

import collections
import json
from dataclasses import dataclass
from typing import Literal, NamedTuple

from object_detection._src.base.findings import Findings
from object_detection._src.data.formats.annotations import ImageEntry

Kind = Literal["image", "objects", "file"]
_TITLES: dict[Kind, str] = {"image": "Images", "objects": "Objects", "file": "Other files"}


class Reason(NamedTuple):
    """The reason why an image, object or file is left out of a data set."""

    text: str  # A few words, for the totals and the inventory.
    warning: str = ""  # The warning to show, or "" if the user need not act.


@dataclass(frozen=True)
class InventoryItem:
    """Says whether one item of a data set is used or left out, and why.

    The item is an image, another file, or some of an image's objects. Each `InventoryItem` becomes
    one line of the report `inventory.jsonl`.
    """

    kind: Kind
    path: str  # The file's path. For objects and embedded images, the annotation file's path.
    image: str  # For objects and embedded images, the image's path or name. Otherwise "".
    count: int
    used: bool
    reason: str  # Why the item is left out, or what it is used for.


class Ledger:
    """Records whether each image, object and file of a data set is used, or why it is left out.

    The `Reason` for leaving an item out may include a warning text. That warning is added to
    `findings`, which collects the messages for the user.
    """

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self._annotation_items: list[InventoryItem] = []  # Objects and embedded images.
        self._files: dict[str, InventoryItem] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._files

    @property
    def items(self) -> list[InventoryItem]:
        """All recorded items, sorted by path."""
        # Data in memory has a name in angle brackets, such as <arrays>, in place of a file.
        real_files = (item for item in self._files.values() if not item.path.startswith("<"))
        return sorted([*real_files, *self._annotation_items], key=lambda item: item.path)

    def absorb(self, other: "Ledger") -> None:
        """Merges another ledger into this one. A file counts as used if either ledger uses it."""
        self._annotation_items += other._annotation_items
        for item in other._files.values():
            self._record_file(item)

    def use(self, kind: Kind, path: str, purpose: str) -> None:
        """Records that the file at `path` is used, and for what purpose.

        This overrides an earlier `leave_out` of the same file, because a file counts as used if any
        part of it is used.
        """
        self._files[path] = InventoryItem(kind, path, "", 1, True, purpose)

    def leave_out(self, kind: Kind, path: str, reason: Reason, detail: str = "") -> None:
        """Records that a file is excluded from the data set, unless it is already recorded.

        If `reason` includes a warning, the warning is reported together with `detail`, or with
        `path` if `detail` is empty.
        """
        if path not in self._files:
            self._files[path] = InventoryItem(kind, path, "", 1, False, reason.text)
            self._warn(reason, detail or path)

    def use_objects(self, entry: ImageEntry, count: int, purpose: str) -> None:
        """Records that `count` objects of one image are used, and so is their annotation file.

        `entry` is the image's annotations, and `purpose` is what the objects are used for, such as
        "training".
        """
        self.use("file", entry.source, entry.format)
        self._add("objects", entry, count, used=True, reason=purpose)

    def leave_out_objects(self, entry: ImageEntry, count: int, reason: Reason, detail: str) -> None:
        """Records that `count` of an image's annotated objects are excluded from the data set.

        If `reason` includes a warning, the warning is reported together with `detail`, such as the
        objects' location.
        """
        self._add("objects", entry, count, used=False, reason=reason.text)
        self._warn(reason, detail)

    def leave_out_entry(self, entry: ImageEntry, reason: Reason, detail: str = "") -> None:
        """Records that one image's annotations, `entry`, are excluded from the data set.

        The objects and their annotation file are recorded as excluded. The image is recorded as
        excluded only if it is embedded in the annotation file. An image in a file of its own may
        still be labelled by another annotation file.
        """
        self.leave_out_objects(entry, entry.num_objects, reason, detail or entry.place)
        self.leave_out("file", entry.source, Reason(reason.text))
        if entry.read_embedded and not entry.path:
            self._add("image", entry, 1, used=False, reason=reason.text)

    def record_image(self, entry: ImageEntry, *, used: bool, reason: str) -> None:
        """Records whether the image that `entry` annotates is used.

        `reason` is the image's purpose, such as "training", if it is used. Otherwise it says why
        the image is excluded.
        """
        if entry.path:
            self._record_file(InventoryItem("image", entry.path, "", 1, used, reason))
        else:
            self._add("image", entry, 1, used=used, reason=reason)

    def totals(self) -> list[str]:
        """Returns three summary lines, for images, objects and other files.

        Each line counts how many were found, used and left out.
        """
        lines = []
        items = self.items
        for kind, title in _TITLES.items():
            used = sum(item.count for item in items if item.kind == kind and item.used)
            reasons = collections.Counter[str]()
            for item in items:
                if item.kind == kind and not item.used:
                    reasons[item.reason] += item.count
            line = f"{title}: {used + reasons.total():,} found, {used:,} used"
            if reasons:
                why = "; ".join(f"{text}: {count:,}" for text, count in reasons.most_common())
                line += f", {reasons.total():,} left out ({why})"
            lines.append(line)
        return lines

    def as_json_lines(self) -> str:
        """Returns the content of `inventory.jsonl`, with one JSON object per item."""
        return "".join(json.dumps(vars(item)) + "\n" for item in self.items)

    def _record_file(self, item: InventoryItem) -> None:
        """Stores `item` as a file's status, unless that would change it from used to left out."""
        earlier = self._files.get(item.path)
        if item.used or not (earlier and earlier.used):
            self._files[item.path] = item

    def _add(self, kind: Kind, entry: ImageEntry, count: int, *, used: bool, reason: str) -> None:
        """Records whether some contents of an annotation file are used or excluded.

        Args:
            kind: "objects" for an image's objects, or "image" for an image embedded in the file.
            entry: The image's annotations.
            count: The number of objects or images. If it is 0, nothing is recorded.
            used: Whether they are used.
            reason: What they are used for, such as "training", or why they are excluded.
        """
        if count:
            image = entry.path or entry.image
            self._annotation_items.append(
                InventoryItem(kind, entry.source, image, count, used, reason)
            )

    def _warn(self, reason: Reason, case: str) -> None:
        if reason.warning:
            self.findings.warn(reason.warning, case)
