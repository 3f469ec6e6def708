"""Writes the files that a run derives from its evaluations: the report, pictures and detections.

A hidden marker file in each folder lists the files that this package wrote, with their sizes and
hashes. An existing file is replaced only if it is listed and has not been edited. Otherwise it is
kept, and the new output gets another name, so that training need not stop.
"""

import itertools
import logging
import os
from collections.abc import Mapping

from object_detection._src.artifacts.migrations import is_unlisted_output
from object_detection._src.base import files
from object_detection._src.base.outputs import ownership

logger = logging.getLogger(__name__)


def write_output(path: str, content: bytes) -> None:
    """Writes one file without replacing a user's file. See `write_outputs`."""
    folder, name = os.path.split(path)
    write_outputs(folder, {name: content})


def write_outputs(folder: str, contents: Mapping[str, bytes]) -> None:
    """Writes files into a folder, and adds them to its hidden list of this package's output.

    If the user has a file called NAME.EXT, the output is named NAME-1.EXT, or NAME-2.EXT and so on.

    Args:
        folder: The folder, which is created if necessary. "" is the working directory.
        contents: Each file's content, by the file's name.
    """
    files.make_folder(folder or ".")
    marker = files.join(folder, ownership.MARKER)
    listed = ownership.claims_in(folder)
    is_marker_foreign = listed is None and files.exists(marker)
    claims = listed or {}
    contents_by_path = {}
    for usual_name, content in contents.items():
        name, earlier = _usable_name(folder, usual_name, claims)
        # The earlier version is listed too, so that the marker stays valid after a kill.
        claims[name] = sorted({ownership.fingerprint_of(content), *earlier})
        contents_by_path[files.join(folder, name)] = content
    if not is_marker_foreign:
        files.write(marker, ownership.marker_text(claims))
    for path, content in contents_by_path.items():
        files.write(path, content)


def remove_output(path: str) -> None:
    """Removes a file if a run wrote it, and it is unchanged."""
    if _own_fingerprint(path, ownership.claims_in(os.path.dirname(path)) or {}):
        files.remove(path)


def _usable_name(folder: str, usual_name: str, claims: ownership.Claims) -> tuple[str, list[str]]:
    """Chooses an output's file name, such that no file of the user's is replaced.

    Returns:
        The chosen name, and a list of at most one fingerprint (size and hash). If the name belongs
        to an earlier output that will be replaced, the list holds that file's fingerprint.
    """
    stem, extension = os.path.splitext(usual_name)
    name = usual_name
    numbers = itertools.count(1)
    while files.exists(files.join(folder, name)):
        fingerprint = _own_fingerprint(files.join(folder, name), claims)
        if fingerprint:
            return name, [fingerprint]
        name = f"{stem}-{next(numbers)}{extension}"
    if name != usual_name:
        logger.warning(
            "The file %s was edited or was not written by this run, so it is kept. The new output "
            "is written to %s.",
            files.join(folder, usual_name),
            files.join(folder, name),
        )
    return name, []


def _own_fingerprint(path: str, claims: ownership.Claims) -> str | None:
    """Returns a file's fingerprint if a run wrote the file and it is unchanged, or else None."""
    if not ownership.is_plain(path):
        return None
    name = os.path.basename(path)
    if name not in claims and not is_unlisted_output(path):
        return None
    fingerprint = ownership.fingerprint(path)
    if name in claims and fingerprint not in claims[name]:
        return None
    return fingerprint
