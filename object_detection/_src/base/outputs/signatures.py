"""Recognizes, by their first bytes, the files of this package that no marker can list.

Those are a run's state, which is appended to or may be edited, and a single drawing, which is
saved among the user's own files. Other output is listed in its folder's marker: see `ownership`.

A "signature" here is a regular expression that matches the first bytes of a file that we wrote.
"""

import re

from object_detection._src.base import files

SOFTWARE = "object_detection"  # Written into the metadata of our PNG and JPEG files.
PNG = re.compile(rb"\x89PNG.*?tEXtSoftware\0" + SOFTWARE.encode(), re.DOTALL)
PICTURE = re.compile(PNG.pattern + rb"|\xff\xd8.*?\xff\xfe.." + SOFTWARE.encode(), re.DOTALL)
_HEAD_BYTES = 2**16


def is_foreign(path: str, signature: re.Pattern[bytes]) -> bool:
    """Returns whether `path` holds something that this package did not write.

    That is a folder, or a file whose first bytes do not match `signature`. A missing path gives
    False.
    """
    if not files.exists(path):
        return False
    return files.is_folder(path) or not signature.match(files.read(path, _HEAD_BYTES))
