"""Gives a checkpoint a local alias, if TensorFlow cannot open the checkpoint's real path.

TensorFlow's checkpoint readers first match a prefix as a glob pattern and then open it literally,
so a path with brackets works neither escaped nor unescaped. The readers also lack support for some
kinds of cloud bucket.
"""

import os
import re
import shutil
import tempfile
import weakref

from object_detection._src.base import files
from object_detection._src.weights.locate import files_of

# The characters that are special in a glob pattern. On Windows, a backslash separates folders.
_GLOB_CHARACTER = re.compile(r"[*?\[]" if os.name == "nt" else r"[*?\[\\]")


class LiteralPrefix:
    """Makes a checkpoint readable by TensorFlow, even if its path is remote or has brackets.

    TensorFlow should open the attribute `path` instead of `prefix`. For an ordinary local
    checkpoint, the two are equal. Otherwise the checkpoint's files are linked or copied to a
    temporary folder, which lasts as long as this object. Until `fetch_data` is called, only the
    index file is there, because many callers need only the checkpoint's keys.
    """

    def __init__(self, prefix: str) -> None:
        self.path = prefix
        self._prefix = prefix
        self._data_files: list[str] = []
        if not (_GLOB_CHARACTER.search(prefix) or files.scheme(prefix)):
            return
        folder = tempfile.mkdtemp(prefix="object_detection-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = os.path.join(folder, "ckpt")
        first, *self._data_files = files_of(prefix) or [prefix]  # The oldest format is one file.
        self._alias(first)

    def fetch_data(self) -> None:
        """Makes the checkpoint's data files available at `path`. Call it before reading a value."""
        while self._data_files:
            self._alias(self._data_files[-1])
            self._data_files.pop()

    def _alias(self, source: str) -> None:
        """Links or copies one of the checkpoint's files into the temporary folder."""
        suffix = os.path.basename(source).removeprefix(os.path.basename(self._prefix))
        alias = self.path + suffix
        if files.scheme(source) or os.name == "nt":  # On Windows, links need a privilege.
            files.copy(source, alias)
        else:
            os.symlink(os.path.abspath(source), alias)
