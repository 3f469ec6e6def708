"""Decides which files in an output folder may be replaced."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator

from object_detection._src.base import files
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.errors import UserError
from object_detection._src.base.outputs import ownership
from object_detection._src.base.outputs.ownership import MARKER, path_of
from object_detection._src.base.wording import flag

_MAX_PATHS_SHOWN = 5


def real_path(path: str) -> str:
    """Returns a path in a canonical form for comparison. A remote path is unchanged."""
    if files.scheme(path):
        return path
    return os.path.normcase(os.path.realpath(path))


def is_occupied(path: str) -> bool:
    """Returns whether anything is at `path`, even a broken link."""
    if files.scheme(path):
        return files.exists(path)
    return os.path.lexists(path)


class Destination:
    """An output folder, and the rules for replacing its files.

    By default, a file is replaced only if this package wrote it and nobody has edited it since.
    Memory use does not grow with the number of files.

    Args:
        folder: The output folder, which need not exist.
        inputs: The files that the command reads. They are never replaced.
        is_ours: Decides from a file's content whether this package wrote the file. It is called
            only for files that the folder's marker file does not list.
        marked: Whether to read the folder's marker file (see the `ownership` module). If False,
            `is_ours` alone decides what may be replaced.
        overwrite: Whether to replace any regular file that is in the way, except `inputs`.
    """

    def __init__(
        self,
        folder: str,
        inputs: Iterable[str],
        *,
        is_ours: Callable[[str], bool] = lambda path: False,
        marked: bool = True,
        overwrite: bool = False,
    ) -> None:
        self.folder = folder
        self._inputs = inputs
        self._is_ours = is_ours
        self._marked = marked
        self._overwrite = overwrite

    def check(self, names: Iterable[str]) -> None:
        """Raises `UserError` if writing the relative paths `names` would replace a protected file.

        Input files, folders and links are always protected. A file that the user created or edited
        is protected unless `overwrite` is set.
        """
        inputs = _Refusal("Input files are never replaced. Choose another output path.")
        not_regular = _Refusal(
            "Folders and links are never replaced, and a file is never replaced by a folder. "
            "Choose another output path, or move these paths away."
        )
        foreign = _Refusal(
            "By default, only unedited files that this command wrote earlier are replaced. Choose "
            f"another output path, or add {flag('overwrite', True)}."
        )
        claims: DiskMap[list[str]] = DiskMap()
        is_marker_valid = not self._marked or ownership.read_claims(self.folder, into=claims)
        for name, is_folder_wanted in _wanted_entries(names, with_marker=not is_marker_valid):
            path = path_of(self.folder, name)
            if not is_occupied(path):
                continue
            if is_folder_wanted:
                if not files.is_folder(path):
                    not_regular.add(path)
            elif self.is_input(path):
                inputs.add(path)
            elif not ownership.is_plain(path):
                not_regular.add(path)
            elif not (self._overwrite or self._is_own_output(path, claims.get(name))):
                foreign.add(path)
        for refusal in (inputs, not_regular, foreign):
            refusal.raise_if_any()

    def is_input(self, path: str) -> bool:
        return real_path(path) in self._real_inputs

    @functools.cached_property
    def _real_inputs(self) -> DiskMap[None]:
        return DiskMap((real_path(path), None) for path in self._inputs)

    def _is_own_output(self, path: str, fingerprints: list[str] | None) -> bool:
        """Returns whether this package wrote the file at `path`, so that it may be replaced.

        If `fingerprints` (sizes and hashes) were recorded for the file, it must still match one of
        them. Otherwise the `is_ours` callback decides from the file's content.
        """
        if fingerprints:
            return ownership.matches(path, fingerprints)
        return self._is_ours(path)


class _Refusal:
    """Collects the paths that may not be replaced for the same `reason`, for one error message.

    Only the first few paths are stored. The rest are counted.
    """

    def __init__(self, reason: str) -> None:
        self._reason = reason
        self._first_paths: list[str] = []
        self._num_others = 0

    def add(self, path: str) -> None:
        if len(self._first_paths) < _MAX_PATHS_SHOWN:
            self._first_paths.append(path)
        else:
            self._num_others += 1

    def raise_if_any(self) -> None:
        if not self._first_paths:
            return
        listed = ", ".join(self._first_paths)
        if self._num_others:
            listed += f" and {self._num_others:,} more"
        raise UserError(f"{listed} would be replaced, so nothing was written. {self._reason}")


def _wanted_entries(names: Iterable[str], *, with_marker: bool) -> Iterator[tuple[str, bool]]:
    """Yields `(path, is_folder)` for each file in `names`, and once for each parent folder.

    `with_marker` adds the hidden file that lists this package's output in the folder.
    """
    subfolders: DiskMap[None] = DiskMap()
    for name in names:
        subfolder = name.rpartition("/")[0]
        while subfolder and subfolder not in subfolders:
            subfolders[subfolder] = None
            yield subfolder, True
            subfolder = subfolder.rpartition("/")[0]
        yield name, False
    if with_marker:
        yield MARKER, False
