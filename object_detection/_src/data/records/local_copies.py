"""Downloads remote TFRecord files to temporary files, which all readers in the process share."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from typing import NamedTuple

from object_detection._src.base import files, progress
from object_detection._src.base.errors import UserError


class NoRoomError(Exception):
    """Raised if the temporary folder has too little space for copies of the remote files."""


class TemporaryFile:
    """An empty file in the temporary folder, which is removed once this object is unreferenced."""

    def __init__(self) -> None:
        descriptor, self.path = tempfile.mkstemp(suffix=".record")
        os.close(descriptor)
        weakref.finalize(self, files.remove, self.path)


class _RemoteFile(NamedTuple):
    """Identifies one version of a remote file."""

    path: str
    num_bytes: int
    version: str


# The copies that some reader still holds.
_copies: weakref.WeakValueDictionary[_RemoteFile, TemporaryFile] = weakref.WeakValueDictionary()


def local_copies(
    paths: Iterable[str], on_bytes: Callable[[int], object] = int
) -> dict[str, TemporaryFile]:
    """Copies the remote files among `paths` to temporary files, and returns these by remote path.

    An earlier copy is reused if it is still in use and the remote file has not changed.

    Args:
        paths: Local and remote files.
        on_bytes: A progress callback, called with the number of bytes just copied or reused.

    Raises:
        NoRoomError: If the new copies would take more than half of the free space.
        UserError: If a file cannot be copied.
    """
    keys = {path: _key_of(path) for path in paths if files.scheme(path)}
    in_use = dict(_copies)
    needed_bytes = sum(key.num_bytes for key in keys.values() if key not in in_use)
    folder = tempfile.gettempdir()
    if needed_bytes and needed_bytes > shutil.disk_usage(folder).free / 2:
        raise NoRoomError(
            f"The temporary folder {folder} has too little free space to cache "
            f"{progress.size(needed_bytes)} of remote records."
        )
    copies = {}
    for path, key in keys.items():
        if key in in_use:
            copies[path] = in_use[key]
            on_bytes(key.num_bytes)
        else:
            copies[path] = _download(path, on_bytes)
            _copies[key] = copies[path]
    return copies


def _key_of(path: str) -> _RemoteFile:
    try:
        return _RemoteFile(path, files.size(path), files.version(path))
    except OSError as error:
        raise UserError(f"The TFRecord file {path} cannot be read: {error.strerror}.") from None


def _download(path: str, on_bytes: Callable[[int], object]) -> TemporaryFile:
    try:
        copy = TemporaryFile()
        files.copy(path, copy.path, on_bytes)
    except OSError as error:
        raise UserError(
            f"The TFRecord file {path} cannot be copied to {tempfile.gettempdir()}: "
            f"{error.strerror}. Check your access to the remote storage, or set TMPDIR to a folder "
            "with more free space."
        ) from None
    return copy
