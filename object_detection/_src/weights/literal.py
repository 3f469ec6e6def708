"""Gives a checkpoint a path that TensorFlow takes literally.

TensorFlow's readers first match a prefix as a glob pattern and then open it as it is, so a path
with brackets can be neither passed nor escaped.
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
    """`path` names the same checkpoint as `prefix`, for as long as this object lives."""

    def __init__(self, prefix: str) -> None:
        self.path = prefix
        if not _SPECIAL.search(prefix):
            return
        folder = tempfile.mkdtemp(prefix="object_detection-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = os.path.join(folder, "ckpt")
        # The oldest format is a single file.
        for source in files_of(prefix) or filter(files.exists, [prefix]):
            suffix = os.path.basename(source).removeprefix(os.path.basename(prefix))
            _link(source, alias=self.path + suffix)


def _link(source: str, *, alias: str) -> None:
    if not files.scheme(source) and os.name != "nt":  # On Windows, links need a privilege.
        os.symlink(os.path.abspath(source), alias)
        return
    with files.opened(source) as original, open(alias, "wb") as copy:
        shutil.copyfileobj(original, copy, 2**24)
