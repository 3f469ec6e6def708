"""Distinguishes the files that this package wrote from the user's own files.

Each output folder has a hidden JSON file, called the marker file. It lists every file that this
package wrote there, with the file's fingerprint (size and hash). A file that no longer matches its
fingerprint has been edited, and is treated as the user's.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Mapping

from object_detection._src.base import files

MARKER = ".written_by_object_detection"

# Maps a file's "/"-separated path within the folder to the fingerprints of the versions we wrote.
Claims = dict[str, list[str]]


def written_by_us(folder: str) -> set[str]:
    """Returns the paths of the files that we wrote into `folder` and that are unchanged.

    The paths start with `folder`.
    """
    claims = claims_in(folder) or {}
    claimed = ((path_of(folder, name), fingerprints) for name, fingerprints in claims.items())
    return {path for path, fingerprints in claimed if matches(path, fingerprints)}


def claims_in(folder: str) -> Claims | None:
    """Returns the list of files that this package wrote into `folder`, with their fingerprints.

    The result maps each relative path to "SIZE:SHA-256" strings, one for each version written. It
    is read from the hidden file `.written_by_object_detection`, and is None if that file is missing
    or unreadable.
    """
    try:
        listed = json.loads(files.read(files.join(folder, MARKER)))["files"]
        return {
            name: list(map(str, fingerprints))
            for name, fingerprints in listed.items()
            if _is_inside(name)
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def marker_text(claims: Mapping[str, list[str]]) -> str:
    """Returns the JSON for the hidden file that lists which files in a folder we wrote.

    `claims` maps each file's relative path to its fingerprints (size and hash).
    """
    about = "object-detection wrote these files, and replaces them only if they are unchanged."
    return json.dumps({"about": about, "files": claims}, indent=1, sort_keys=True)


def path_of(folder: str, name: str) -> str:
    """Joins a folder and a "/"-separated relative path, on any operating system."""
    return files.join(folder, *name.split("/"))


def fingerprint(path: str) -> str:
    """Returns a file's size in bytes and its hash, as "SIZE:SHA-256"."""
    return f"{files.size(path)}:{files.sha256(path)}"


def fingerprint_of(content: bytes) -> str:
    """Returns the fingerprint that a file with this content has."""
    return f"{len(content)}:{hashlib.sha256(content).hexdigest()}"


def matches(path: str, fingerprints: list[str]) -> bool:
    """Returns whether `path` is a regular file whose "SIZE:SHA-256" is among `fingerprints`."""
    try:
        # Comparing sizes first avoids hashing most files that differ.
        sizes = {each.partition(":")[0] for each in fingerprints}
        return (
            is_plain(path) and str(files.size(path)) in sizes and fingerprint(path) in fingerprints
        )
    except OSError:
        return False


def is_plain(path: str) -> bool:
    """Returns whether `path` is a regular file, as opposed to a folder, a symlink or a device."""
    if files.scheme(path):
        return files.exists(path) and not files.is_folder(path)
    return os.path.isfile(path) and not os.path.islink(path)


def back_up(path: str) -> str:
    """Copies a file to the first free name of PATH.orig, PATH.orig1, ..., and returns that name."""
    names = (f"{path}.orig{number or ''}" for number in itertools.count())
    backup = next(name for name in names if not files.exists(name))
    files.write(backup, files.read(path))
    return backup


def _is_inside(name: str) -> bool:
    """Returns whether a "/"-separated path is relative and cannot leave its folder."""
    return not {"", ".."} & set(name.split("/"))
