"""Reads the text files that list the images of a split."""

import collections
import os
import re
from collections.abc import Iterator, Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.ledger import Reason
from object_detection._src.datasets.matching import ImageMatcher

_FLAG = re.compile(r"\s+(-1|0|1)$")  # In VOC's lists for one class: absent, difficult, present.

Members = dict[str, set[str]]  # The splits of each image, by `image_key`.


def image_key(entry: ImageEntry) -> str:
    """An image's path, or the stem of one that lies within its annotation file."""
    return entry.path or names.stem(entry.image)


class SplitLists:
    """The lists of one data set."""

    def __init__(
        self, entries: Sequence[ImageEntry], folder: Folder, matcher: ImageMatcher
    ) -> None:
        self._folder, self._matcher = folder, matcher
        self._annotation_files = {entry.source for entry in entries}
        self._embedded = {image_key(entry) for entry in entries if not entry.path}

    def members(self) -> Members:
        """Plain lists count, or else those for one class, or else those of VOC's other tasks."""
        plain, per_class, other_tasks = kinds = self._lists()
        chosen = plain or per_class or other_tasks
        members: Members = collections.defaultdict(set)
        for path, split in chosen.items():
            for image in self.images_in(path, split):
                # VoTT draws a split for each class. The first class's stands for all.
                if chosen is not per_class or not members[image]:
                    members[image].add(split)
        for path in (path for kind in kinds if kind is not chosen for path in kind):
            self._folder.ledger.leave_out("file", path, Reason("a list for one class or task"))
        return members

    def images_in(self, path: str, split: str) -> Iterator[str]:
        folder, seen = self._folder, set()
        folder.ledger.use("file", path, "split")
        for number, line in Document(path, folder).lines:
            if line in seen:
                continue
            seen.add(line)
            found = self._find(line, path)
            if len(found) > 1:  # A bare name stands for all its images but those of other splits.
                homes = (folder.relative(os.path.dirname(image)) for image in found)
                pairs = zip(found, map(names.split_of_folders, homes), strict=True)
                found = [image for image, own in pairs if own == split] or found
            if len(found) != 1:
                problem = "several images, which all count" if found else "no image"
                case = f"{path}:{number}: {line[:80]}"
                folder.ledger.findings.warn(f"Lines of a split name {problem}.", case)
            yield from found

    def _lists(self) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
        """Returns the split of each plain list, list for one class, and list of another task."""
        plain, per_class, other_tasks = {}, {}, {}
        for path in self._folder.named(r".*\.txt"):
            task, stem = names.parts(path)[-3:-1], names.stem(path)
            is_voc, split = task[0] == "imagesets", names.split_in(stem)
            is_taken = path in self._annotation_files or path in self._folder.ledger
            if is_taken or stem in self._folder.by_stem or not (is_voc or split):
                continue
            lines = self._lines(path, is_sure=is_voc or stem in names.SPLITS)
            if not lines:
                continue
            if is_voc and task[1] != "main":
                other_tasks[path] = split or stem
            elif stem not in names.SPLITS and all(map(_FLAG.search, lines)):
                per_class[path] = split or stem
            elif is_voc or any(self._find(line, path) for line in lines):
                plain[path] = split or stem
        # Beside "train", a "train_old" is a split of its own name.
        usual = {split for path, split in plain.items() if names.stem(path) in names.SPLITS}
        for path, split in plain.items():
            if split in usual and names.stem(path) not in names.SPLITS:
                plain[path] = names.stem(path)
        return plain, per_class, other_tasks

    def _lines(self, path: str, *, is_sure: bool) -> list[str]:
        try:
            return [line for _, line in Document(path, self._folder).lines]
        except UserError:
            if is_sure:
                raise
            return []

    def _find(self, line: str, path: str) -> Sequence[str]:
        """A line may go on with a flag, or with the annotation's path."""
        first = line.split()[0]
        for text in [first] if names.is_image(first) else [line.strip("\"',"), _FLAG.sub("", line)]:
            if found := self._matcher.find(ImageEntry(text, path)).paths:
                return found
            if (stem := names.image_stem(text)) in self._embedded:
                return [stem]
        return []
