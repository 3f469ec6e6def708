"""Recognizes files that this package wrote by their first bytes.

Most output is recognized by its hash in the folder's marker file (see `ownership`). That does not
work for a run's state files, which are appended to or edited, or for a single drawing that is saved
among the user's own files. A "signature" here is a regular expression that matches the first bytes
of such a file.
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
