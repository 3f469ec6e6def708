"""Gives TensorFlow a folder that it can write to, when it cannot write to the user's folder.

On Windows, TensorFlow mistakes a folder for a file if the folder's absolute path has a character
outside ASCII, and then refuses to save into the folder. Reading from such a folder works.
"""

import contextlib
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator

from object_detection._src.base import files


@contextlib.contextmanager
def writable(folder: str) -> Iterator[str]:
    """Yields the folder into which TensorFlow should save the files that belong in `folder`.

    That is `folder` itself where possible. Otherwise it is a temporary folder, whose
    contents are copied into `folder` when the `with` block succeeds.
    """
    if files.scheme(folder) or _is_writable(folder):
        yield folder
        return
    # Not `mkdtemp`, which on Windows tries two billion names if it may not write to the parent.
    stand_in = os.path.join(_temporary_root(), f"object_detection-{uuid.uuid4().hex[:12]}")
    os.mkdir(stand_in, 0o700)
    try:
        yield stand_in
        shutil.copytree(stand_in, folder, dirs_exist_ok=True)
    finally:
        shutil.rmtree(stand_in, ignore_errors=True)


def _is_writable(folder: str) -> bool:
    """Returns whether TensorFlow can save into a local folder, judging by the folder's path."""
    return sys.platform != "win32" or os.path.abspath(folder).isascii()


def _temporary_root() -> str:
    """Returns a folder for temporary files that TensorFlow can save into."""
    if _is_writable(tempfile.gettempdir()):
        return tempfile.gettempdir()
    # The path of a user's own temporary folder contains the user's name.
    return os.path.join(os.environ["SYSTEMROOT"], "Temp")
