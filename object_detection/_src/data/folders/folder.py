"""Lists and reads the files of a user's data set, in a folder or a zip archive."""

import collections
import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence, Set
from typing import Any, TypeVar

from object_detection._src.artifacts import prepared
from object_detection._src.artifacts.run_folder import is_recorded_copy
from object_detection._src.base import files, paths
from object_detection._src.base.outputs import ownership
from object_detection._src.data.folders import names
from object_detection._src.data.folders.archives import Archives, is_archive
from object_detection._src.data.folders.ledger import Kind, Ledger, Reason
from object_detection._src.data.ingest.reading_options import DEFAULT_READING, ReadingOptions

_Value = TypeVar("_Value")

_OWN_OUTPUT = Reason("written by object-detection")
_NOT_REVIEWED = Reason("labels that are not reviewed yet")
_HIDDEN_LABELS = (
    "Some images or label files are hidden, so they are left out. To use them, remove the leading "
    "dot from their names."
)
_UNREADABLE = "Some files or folders cannot be read, so they are left out. Check their permissions."
_RESULT_FILES = {"metrics.jsonl", "predictions.json"}


class Folder:
    """The images and other files of a user's data set.

    Attributes:
        root: The data set's folder or zip archive.
        named_file: The annotation file, if the user gave the path of one file instead of a folder.
            Otherwise None.
        images: The paths of the image files.
        files: The paths of all other files.
        by_stem: The paths of the images, by normalized file name without the extension.
        result_folders: The folders that hold the output of a training run or of the `predict`
            command. Their images may be visualizations rather than data.
        scope: The path prefixes to which reading is limited. An annotation file is read only if its
            path starts with one of them.
        has_more: Whether the folder contains zip archives or the output of the `prepare` command.
            The files in those are listed only if the constructor gets `exhaustive=True`.
    """

    def __init__(
        self,
        data: str,
        ledger: Ledger,
        options: ReadingOptions = DEFAULT_READING,
        *,
        exhaustive: bool = False,
        reads_keypoints: bool = False,
        is_in_memory: bool = False,
    ) -> None:
        """Lists the data set's files.

        Args:
            data: A folder, a zip archive, or one annotation file, whose folder is then listed.
            ledger: Records which files are used, and why others are left out.
            options: Options that decide how ambiguous files are read.
            exhaustive: Whether to also list the content of zip archives inside the folder, and any
                TFRecord files that the `prepare` command wrote into the folder.
            reads_keypoints: Whether the format readers should read keypoints.
            is_in_memory: Whether the images are in memory. `data` is then only a name, and the
                folder has no files.
        """
        self.root = data
        self.named_file: str | None = None
        self.ledger = ledger
        self._exhaustive = exhaustive
        self.reads_keypoints = reads_keypoints
        self.options = options
        self.images: list[str] = []
        self.files: list[str] = []
        self.by_stem: dict[str, list[str]] = collections.defaultdict(list)
        self.result_folders: set[str] = set()
        self.scope: tuple[str, ...] = ("",)
        self.has_more = False
        self._archives = Archives()
        self._own_outputs: set[str] = set()
        self._cache: dict[tuple[Any, ...], Any] = {}
        if not is_in_memory:
            self._list_files(data)

    def _list_files(self, data: str) -> None:
        """Sets `root` and `named_file` from the user's path, `data`, and lists the files."""
        paths.refuse_unusable(data)
        if not files.exists(data):
            raise paths.not_found(data)
        data = files.absolute(data)
        self.root = data
        if not (files.is_folder(data) or is_archive(data)):
            self.root = os.path.dirname(data)
            self.named_file = data
        if files.is_folder(self.root):
            self.include(self.root)
        else:
            self._add_files(self._archive_members(self.root))
        if not self.images:
            self._add_files(self._images_beside())

    @property
    def is_complete(self) -> bool:
        """Whether `images` and `files` list all of the data set's files.

        They do not if the folder contains zip archives or the output of the `prepare` command, and
        the constructor did not get `exhaustive=True`.
        """
        return self._exhaustive or not self.has_more

    def treat_as_annotations(self, paths: Sequence[str]) -> None:
        """Moves image files that hold labels, such as masks, from `images` to `files`."""
        moved = set(paths)
        self.images = [path for path in self.images if path not in moved]
        self.files += paths
        self.by_stem.clear()
        for path in self.images:
            self.by_stem[names.stem(path)].append(path)

    def include(self, folder: str) -> None:
        """Adds the files under `folder` to `self.images` and `self.files`, without duplicates."""
        known = {*self.images, *self.files}
        found = files.walk(folder, self._visit_folder, self._record_skipped)
        self._add_files(path for path in found if path not in known)

    def relative(self, path: str) -> str:
        """Returns a path relative to the data set's root, with forward slashes."""
        inner = path.removeprefix(files.join(self.root, ""))
        if inner == path and not files.scheme(path):
            inner = os.path.relpath(path, self.root)
        return inner.replace(os.sep, "/")

    def named(self, pattern: str) -> list[str]:
        """Returns the paths of the non-image files whose name matches the regex `pattern`.

        The pattern must match the whole file name, in lower case.
        """
        return [path for path in self.files if re.fullmatch(pattern, names.name(path))]

    def size(self, path: str) -> int:
        """Returns the size of a file or archive member, in bytes."""
        if path in self._archives:
            return self._archives.size(path)
        return files.size(path)

    def read(self, path: str, limit: int) -> bytes:
        """Returns up to `limit` bytes of a file or archive member, or raises `OSError`."""
        num_bytes = min(limit, self.size(path))
        if path in self._archives:
            return self._archives.read(path, num_bytes)
        return files.read(path, num_bytes)

    def on_disk(self, path: str) -> str:
        """Returns a path that can be opened directly, extracting the file if it is in a zip.

        A file inside a zip archive is copied to a temporary file. Any other `path` is returned as
        is.
        """
        if path in self._archives:
            return self._archives.extract(path)
        return path

    def _add_files(self, found: Iterable[str]) -> None:
        """Adds each path to `images` or `files`, except for files that this package wrote.

        If this `Folder` was created with `exhaustive=True`, the files inside a zip archive are
        added in place of the archive itself.
        """
        for path in found:
            if path in self._own_outputs:
                self.ledger.leave_out("file", path, _OWN_OUTPUT)
            elif names.is_image(path):
                self.images.append(path)
                self.by_stem[names.stem(path)].append(path)
            elif is_archive(path) and self._exhaustive and path not in self._archives:
                self.ledger.use("file", path, "archive")
                self._add_files(self._archive_members(path))
            else:
                self.has_more |= is_archive(path)
                self.files.append(path)

    def _archive_members(self, archive: str) -> Iterable[str]:
        """Opens a zip archive, and yields the paths of the files in it.

        Hidden files are skipped. So are subfolders that contain a NOT_REVIEWED.txt, which flags
        labels that nobody has checked yet.
        """
        members = self._archives.add(archive)
        notes = (path for path in members if os.path.basename(path) == names.NOT_REVIEWED)
        unreviewed_folders = {os.path.dirname(note) for note in notes} - {archive}
        for folder in unreviewed_folders:
            self.ledger.leave_out("file", folder, _NOT_REVIEWED)
        prefixes = tuple(files.join(folder, "") for folder in unreviewed_folders)
        for path in members:
            if path.startswith(prefixes):
                continue
            if any(part.startswith(".") for part in names.parts(path[len(archive) :])):
                self._record_skipped(path, "hidden")
            else:
                yield path

    def _visit_folder(self, folder: str, file_names: Set[str]) -> bool:
        """Inspects a folder during the directory walk, and returns whether to skip the folder.

        Two kinds of subfolder are skipped: Python virtual environments, and folders in which a
        NOT_REVIEWED.txt flags labels that nobody has checked yet.

        This method also records which of the folder's files were written by this package, so that
        they are not read as the user's data.
        """
        if "pyvenv.cfg" in file_names and folder != self.root:
            self.ledger.leave_out("file", folder, Reason("a Python environment"))
            return True
        if names.NOT_REVIEWED in file_names and folder != self.root:
            self.ledger.leave_out("file", folder, _NOT_REVIEWED)
            return True
        if file_names & _RESULT_FILES:
            self.result_folders.add(folder)
        if prepared.MANIFEST in file_names and folder == self.root:
            self.has_more = True
            if self._exhaustive:
                return False
        if prepared.MANIFEST in file_names:
            self._own_outputs |= prepared.own_files(folder)
        if ownership.MARKER in file_names:
            self._own_outputs |= ownership.written_by_us(folder)
        label_maps = (files.join(folder, name) for name in file_names if name.endswith(".pbtxt"))
        is_export = "object_detection.json" in file_names
        self._own_outputs.update(path for path in label_maps if is_export or is_recorded_copy(path))
        return False

    def _record_skipped(self, path: str, why: str) -> None:
        """Records in `self.ledger` that `path` was skipped, with `why` as the reason.

        The user is warned if the path is unreadable, or is a hidden image, .xml or .txt file.
        """
        warning = ""
        if why.startswith("cannot"):
            warning = _UNREADABLE
        elif why == "hidden" and (names.is_image(path) or path.lower().endswith((".xml", ".txt"))):
            warning = _HIDDEN_LABELS
        kind: Kind = "image" if names.is_image(path) else "file"
        self.ledger.leave_out(kind, path, Reason(why, warning))

    def _images_beside(self) -> Iterable[str]:
        """Returns the images that lie next to the data set's root folder, rather than inside it.

        These are the images directly in the root's parent folder, and the images under those
        sibling folders that are named like an image folder (images/) or a split (train/).
        """
        parent = os.path.dirname(self.root)
        try:
            siblings = [files.join(parent, name) for name in files.names_in(parent)]
        except OSError:
            return []
        image_folders = [
            path
            for path in siblings
            if path != self.root
            and (
                names.name(path) in names.IMAGE_FOLDERS
                or names.split_of_folders(names.name(path), exactly=True)
            )
        ]
        nested = [path for folder in image_folders for path in files.walk(folder)]
        return filter(names.is_image, [*siblings, *nested])


def cached_per_folder(function: Callable[..., _Value]) -> Callable[..., _Value]:
    """Memoizes a function whose first argument is a `Folder`, with one cache per `Folder`."""

    @functools.wraps(function)
    def cached(folder: Folder, *arguments: object) -> _Value:
        key = function, *arguments
        if key not in folder._cache:
            folder._cache[key] = function(folder, *arguments)
        return folder._cache[key]

    return cached
