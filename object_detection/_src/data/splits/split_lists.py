"""Reads the text files that list the images of a split."""

import collections
import os
import re
from collections.abc import Iterator, Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Reason
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.ingest.matching import ImageMatcher

_FLAG = re.compile(r"\s+(-1|0|1)$")  # In VOC's lists for one class: absent, difficult, present.

Members = dict[str, set[str]]  # The splits of each image, by `image_key`.


def image_key(entry: ImageEntry) -> str:
    """Returns a string that identifies the image that `entry` annotates.

    This is the image's path. For an image embedded in an annotation file, it is the image's name
    without its extension.
    """
    return entry.path or names.stem(entry.image)


class SplitLists:
    """Finds and reads a data set's split lists, such as train.txt, which name an image per line."""

    def __init__(
        self, entries: Sequence[ImageEntry], folder: Folder, matcher: ImageMatcher
    ) -> None:
        self._folder = folder
        self._matcher = matcher
        self._annotation_files = {entry.source for entry in entries}
        self._embedded = {image_key(entry) for entry in entries if not entry.path}

    def members(self) -> Members:
        """Maps each image (by `image_key`) to the splits whose list files name the image.

        Only one kind of list file is used. General lists such as train.txt are preferred. Next come
        per-class lists such as cat_train.txt, and last PASCAL VOC's lists for tasks other than
        detection, such as segmentation.
        """
        plain, per_class, other_tasks = self._find_lists()
        chosen = plain or per_class or other_tasks
        members: Members = collections.defaultdict(set)
        for path, split in chosen.items():
            for image in self.images_in(path, split):
                # VoTT draws a separate split for each class, so an image's first list decides.
                if chosen is not per_class or not members[image]:
                    members[image].add(split)
        for lists in (plain, per_class, other_tasks):
            if lists is chosen:
                continue
            for path in lists:
                self._folder.ledger.leave_out("file", path, Reason("a list for one class or task"))
        return members

    def images_in(self, path: str, split: str) -> Iterator[str]:
        """Yields the `image_key` of each image named in a split's list file, such as train.txt.

        A line that names no image, or several images, causes a warning.
        """
        folder = self._folder
        seen = set()
        folder.ledger.use("file", path, "split")
        for number, line in Document(path, folder).lines:
            if line in seen:
                continue
            seen.add(line)
            found = self._find_images(line, path)
            if len(found) > 1:  # Among images of the same name, prefer those in the split's folder.
                parents = (folder.relative(os.path.dirname(image)) for image in found)
                pairs = zip(found, map(names.split_of_folders, parents), strict=True)
                found = [image for image, folder_split in pairs if folder_split == split] or found
            if len(found) != 1:
                problem = (
                    "several images, which are all added to the split" if found else "no image"
                )
                case = f"{path}:{number}: {line[:80]}"
                folder.ledger.findings.warn(f"Lines in a split list match {problem}.", case)
            yield from found

    def _find_lists(self) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
        """Finds the text files that list the images of a split.

        Returns:
            Three dicts, each from a file's path to its split's name. The first holds general lists
            such as train.txt, and the second per-class lists such as cat_train.txt. The third holds
            PASCAL VOC's lists for tasks other than detection.
        """
        plain = {}
        per_class = {}
        other_tasks = {}
        for path in self._folder.named(r".*\.txt"):
            parents = names.parts(path)[-3:-1]  # In VOC, "imagesets" and the task.
            stem = names.stem(path)
            is_voc = parents[0] == "imagesets"
            split = names.split_in(stem)
            is_taken = path in self._annotation_files or path in self._folder.ledger
            if is_taken or stem in self._folder.by_stem or not (is_voc or split):
                continue
            lines = self._lines(path, is_sure=is_voc or stem in names.SPLITS)
            if not lines:
                continue
            if is_voc and parents[1] != "main":
                other_tasks[path] = split or stem
            elif stem not in names.SPLITS and all(map(_FLAG.search, lines)):
                per_class[path] = split or stem
            elif is_voc or any(self._find_images(line, path) for line in lines):
                plain[path] = split or stem
        # If there is a train.txt, then train_old.txt defines a separate split, "train_old".
        standard_splits = {
            split for path, split in plain.items() if names.stem(path) in names.SPLITS
        }
        for path, split in plain.items():
            if split in standard_splits and names.stem(path) not in names.SPLITS:
                plain[path] = names.stem(path)
        return plain, per_class, other_tasks

    def _lines(self, path: str, *, is_sure: bool) -> list[str]:
        """Returns the lines of a text file that may list a split's images, as train.txt does.

        Args:
            path: The file to read.
            is_sure: Whether the file is known to be a split list. If so, an unreadable file raises
                `UserError`. Otherwise it gives no lines.
        """
        try:
            return [line for _, line in Document(path, self._folder).lines]
        except UserError:
            if is_sure:
                raise
            return []

    def _find_images(self, line: str, path: str) -> Sequence[str]:
        """Returns the `image_key` of each image that a line of a file like train.txt may mean.

        `path` is the path of that file. On the line, the image's name may be followed by PASCAL
        VOC's class presence flag (-1, 0 or 1), or by the path of an annotation file.
        """
        first_word = line.split()[0]
        if names.is_image(first_word):
            candidates = [first_word]
        else:
            candidates = [line.strip("\"',"), _FLAG.sub("", line)]
        for text in candidates:
            found = self._matcher.find(ImageEntry(text, path)).paths
            if found:
                return found
            stem = names.image_stem(text)
            if stem in self._embedded:
                return [stem]
        return []
