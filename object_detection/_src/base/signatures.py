"""Recognizes our own output by how it starts, and finds a place for it beside the user's files."""

import itertools
import logging
import os
import re

from object_detection._src.base import files

logger = logging.getLogger(__name__)

SOFTWARE = "object_detection"  # What our pictures give as their maker.
PNG = re.compile(rb"\x89PNG.*?tEXtSoftware\0" + SOFTWARE.encode(), re.DOTALL)
PICTURE = re.compile(PNG.pattern + rb"|\xff\xd8.*?\xff\xfe.." + SOFTWARE.encode(), re.DOTALL)
_HEAD_BYTES = 2**16


def is_foreign(path: str, signature: re.Pattern[bytes]) -> bool:
    """Whether there is something at a path, other than a file that starts with the signature."""
    if not files.exists(path):
        return False
    return files.is_folder(path) or not signature.match(files.read(path, _HEAD_BYTES))


def own_path(path: str, signature: re.Pattern[bytes]) -> str:
    """Returns the path, or NAME-1.EXT and so on if the user has a file there."""
    if not is_foreign(path, signature):
        return path
    stem, extension = os.path.splitext(path)
    others = (f"{stem}-{number}{extension}" for number in itertools.count(1))
    other = next(other for other in others if not is_foreign(other, signature))
    if not files.exists(other):
        logger.warning("%s is there already, and is left as it is. Writing %s.", path, other)
    return other


def back_up(path: str) -> str:
    """Copies a file to a name that is free, and returns that."""
    names = (f"{path}.orig{number or ''}" for number in itertools.count())
    backup = next(name for name in names if not files.exists(name))
    files.write(backup, files.read(path))
    return backup
