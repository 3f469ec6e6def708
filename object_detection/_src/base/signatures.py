"""Recognizes this package's output files by their first bytes, to avoid overwriting a user's files.

A "signature" here is a regular expression that matches the first bytes of a file that we wrote.
"""

import itertools
import logging
import os
import re

from object_detection._src.base import files

logger = logging.getLogger(__name__)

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


def own_path(path: str, signature: re.Pattern[bytes]) -> str:
    """Returns a path to write to that does not overwrite a user's file.

    The result is `path` itself if it is free or holds a file that starts with `signature`.
    Otherwise it is the first such path among NAME-1.EXT, NAME-2.EXT and so on.
    """
    if not is_foreign(path, signature):
        return path
    stem, extension = os.path.splitext(path)
    others = (f"{stem}-{number}{extension}" for number in itertools.count(1))
    other = next(other for other in others if not is_foreign(other, signature))
    if not files.exists(other):
        logger.warning("%s is there already, and is left as it is. Writing %s.", path, other)
    return other


def back_up(path: str) -> str:
    """Copies a file to the first free name of PATH.orig, PATH.orig1, ..., and returns that name."""
    names = (f"{path}.orig{number or ''}" for number in itertools.count())
    backup = next(name for name in names if not files.exists(name))
    files.write(backup, files.read(path))
    return backup
