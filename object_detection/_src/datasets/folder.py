"""The files of a user's data set: what there is, and their bytes."""

import collections
import functools
import os
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from object_detection._src.base import files, ownership, paths
from object_detection._src.config import prepared
from object_detection._src.config.run_folder import is_recorded_copy
from object_detection._src.datasets import names
from object_detection._src.datasets.archives import Archives, is_archive
from object_detection._src.datasets.ledger import Kind, Ledger, Reason
from object_detection._src.datasets.reading_options import BY_THE_DATA, ReadingOptions

_Value = TypeVar("_Value")

_OURS = Reason("our own output")
_NOT_REVIEWED = Reason("labels that are not reviewed yet")
_HIDDEN_LABELS = "Hidden files are left out. To use them, take the dot from their names."
_UNREADABLE = "Files or folders cannot be read, and are left out."
_RESULTS = {"metrics.jsonl", "predictions.json"}


class Folder:
    """Lists DATA: a folder, a zip file, or one annotation file with what lies around it.

    With `exhaustive`, the zip files in a folder and the records that we prepared there count too.
    """

    def __init__(
        self,
        data: str,
        ledger: Ledger,
        options: ReadingOptions = BY_THE_DATA,
        *,
        exhaustive: bool = False,
        reads_keypoints: bool = False,
    ) -> None:
        paths.refuse_unusable(data)
        if not files.exists(data):
            raise paths.not_found(data)
        data = files.absolute(data)
        is_whole = files.is_folder(data) or is_archive(data)
        self.root = data if is_whole else os.path.dirname(data)
        self.named_file = None if is_whole else data
        self.ledger, self._exhaustive, self.reads_keypoints = ledger, exhaustive, reads_keypoints
        self.options = options
        self.images: list[str] = []
        self.files: list[str] = []  # All others.
        self.by_stem: dict[str, list[str]] = collections.defaultdict(list)  # Of images.
        self.result_folders: set[str] = set()  # Where a run or `predict` may have drawn pictures.
        self.scope: tuple[str, ...] = (
            "",
        )  # Annotations are read where a path starts with one of these.
        self.has_more = False  # Whether `exhaustive` would find more.
        self._archives, self._ours = Archives(), set[str]()
        self._memory: dict[tuple[Any, ...], Any] = {}
        if files.is_folder(self.root):
            self.include(self.root)
        else:
            self._take(self._unpacked(self.root))
        if not self.images:
            self._take(self._images_beside())

    def include(self, folder: str) -> None:
        known = {*self.images, *self.files}
        found = files.walk(folder, self._look_into, self._skipped)
        self._take(path for path in found if path not in known)

    def relative(self, path: str) -> str:
        inner = path.removeprefix(files.join(self.root, ""))
        if inner == path and not files.scheme(path):
            inner = os.path.relpath(path, self.root)
        return inner.replace(os.sep, "/")

    def named(self, pattern: str) -> list[str]:
        """Returns the files whose name, in lower case, matches a regular expression."""
        return [path for path in self.files if re.fullmatch(pattern, names.name(path))]

    def size(self, path: str) -> int:
        return self._archives.size(path) if path in self._archives else files.size(path)

    def read(self, path: str, limit: int) -> bytes:
        """Returns up to `limit` bytes, or raises `OSError`."""
        read = self._archives.read if path in self._archives else files.read
        return read(path, min(limit, self.size(path)))

    def on_disk(self, path: str) -> str:
        return self._archives.extract(path) if path in self._archives else path

    def _take(self, found: Iterable[str]) -> None:
        for path in found:
            if path in self._ours:
                self.ledger.leave_out("file", path, _OURS)
            elif names.is_image(path):
                self.images.append(path)
                self.by_stem[names.stem(path)].append(path)
            elif is_archive(path) and self._exhaustive and path not in self._archives:
                self.ledger.use("file", path, "archive")
                self._take(self._unpacked(path))
            else:
                self.has_more |= is_archive(path)
                self.files.append(path)

    def _unpacked(self, archive: str) -> Iterable[str]:
        members = self._archives.add(archive)
        notes = (path for path in members if os.path.basename(path) == names.NOT_REVIEWED)
        set_aside = {os.path.dirname(note) for note in notes} - {archive}
        for folder in set_aside:
            self.ledger.leave_out("file", folder, _NOT_REVIEWED)
        prefixes = tuple(files.join(folder, "") for folder in set_aside)
        for path in members:
            if path.startswith(prefixes):
                continue
            if any(part.startswith(".") for part in names.parts(path[len(archive) :])):
                self._skipped(path, "hidden")
            else:
                yield path

    def _look_into(self, folder: str, held: set[str]) -> bool:
        """Notes which of a folder's files we wrote, and says whether to skip all of it."""
        if "pyvenv.cfg" in held and folder != self.root:
            self.ledger.leave_out("file", folder, Reason("a Python environment"))
            return True
        if names.NOT_REVIEWED in held and folder != self.root:
            self.ledger.leave_out("file", folder, _NOT_REVIEWED)
            return True
        if held & _RESULTS:
            self.result_folders.add(folder)
        if prepared.MANIFEST in held and folder == self.root:
            self.has_more = True
            if self._exhaustive:
                return False
        if prepared.MANIFEST in held:
            self._ours |= prepared.own_files(folder)
        if ownership.MARKER in held:
            self._ours |= ownership.written_by_us(folder)
        label_maps = (files.join(folder, name) for name in held if name.endswith(".pbtxt"))
        is_export = "object_detection.json" in held
        self._ours.update(path for path in label_maps if is_export or is_recorded_copy(path))
        return False

    def _skipped(self, path: str, why: str) -> None:
        warning = _UNREADABLE if why.startswith("cannot") else ""
        if why == "hidden" and (names.is_image(path) or path.lower().endswith((".xml", ".txt"))):
            warning = _HIDDEN_LABELS
        kind: Kind = "image" if names.is_image(path) else "file"
        self.ledger.leave_out(kind, path, Reason(why, warning))

    def _images_beside(self) -> Iterable[str]:
        parent = os.path.dirname(self.root)
        try:
            near = [files.join(parent, name) for name in files.names_in(parent)]
        except OSError:
            return []
        homes = [
            path
            for path in near
            if path != self.root
            and (
                names.name(path) in names.IMAGE_FOLDERS
                or names.split_of_folders(names.name(path), exactly=True)
            )
        ]
        return filter(names.is_image, [*near, *(p for home in homes for p in files.walk(home))])


def once(function: Callable[..., _Value]) -> Callable[..., _Value]:
    """Keeps a function's results in the `Folder` that is its first argument."""

    @functools.wraps(function)
    def remembering(folder: Folder, *arguments: object) -> _Value:
        key = function, *arguments
        if key not in folder._memory:
            folder._memory[key] = function(folder, *arguments)
        return folder._memory[key]

    return remembering
