"""Gives a checkpoint a local path that TensorFlow takes literally.

TensorFlow's readers first match a prefix as a glob pattern and then open it as it is, so a path
with brackets can be neither passed nor escaped. Nor do they know every bucket.
"""

import os
import re
import shutil
import tempfile
import weakref

from object_detection._src.base import files
from object_detection._src.weights.locate import files_of

_SPECIAL = re.compile(r"[*?\[]" if os.name == "nt" else r"[*?\[\\]")


class LiteralPrefix:
    """`path` names the same checkpoint as `prefix`, for as long as this object lives.

    At first only the index is there, because the keys are often all that is wanted.
    """

    def __init__(self, prefix: str) -> None:
        self.path = self._prefix = prefix
        self._data_files: list[str] = []
        if not (_SPECIAL.search(prefix) or files.scheme(prefix)):
            return
        folder = tempfile.mkdtemp(prefix="object_detection-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = os.path.join(folder, "ckpt")
        first, *self._data_files = files_of(prefix) or [prefix]  # The oldest format is one file.
        self._alias(first)

    def fetch_data(self) -> None:
        """Call this before a value is read."""
        while self._data_files:
            self._alias(self._data_files[-1])
            self._data_files.pop()

    def _alias(self, source: str) -> None:
        alias = self.path + os.path.basename(source).removeprefix(os.path.basename(self._prefix))
        if files.scheme(source) or os.name == "nt":  # On Windows, links need a privilege.
            files.copy(source, alias)
        else:
            os.symlink(os.path.abspath(source), alias)
