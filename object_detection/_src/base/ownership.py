"""Tells the files that a command wrote from the user's own.

A hidden marker in an output folder lists each file that was written there, with its size and
hash. A file that has changed since then belongs to the user.
"""

import hashlib
import json
import os
from collections.abc import Mapping

from object_detection._src.base import files

MARKER = ".written_by_object_detection"

# By a file's path within the folder, with "/" between its parts: the fingerprints that are ours.
Claims = dict[str, list[str]]


def written_by_us(folder: str) -> set[str]:
    """Returns the unchanged files that `folder`'s marker lists, each joined to `folder`."""
    claimed = ((path_of(folder, name), own) for name, own in (claims_in(folder) or {}).items())
    return {path for path, fingerprints in claimed if matches(path, fingerprints)}


def claims_in(folder: str) -> Claims | None:
    """Returns None if the folder has no marker that can be read."""
    try:
        listed = json.loads(files.read(files.join(folder, MARKER)))["files"]
        return {name: list(map(str, own)) for name, own in listed.items() if _is_inside(name)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def marker_text(claims: Mapping[str, list[str]]) -> str:
    about = "object-detection wrote these files, and replaces them only if they are unchanged."
    return json.dumps({"about": about, "files": claims}, indent=1, sort_keys=True)


def path_of(folder: str, name: str) -> str:
    return files.join(folder, *name.split("/"))


def fingerprint(path: str) -> str:
    """Returns "SIZE:SHA-256"."""
    digest = hashlib.sha256()
    with files.opened(path) as file:
        while block := file.read(2**20):
            digest.update(block)
    return f"{files.size(path)}:{digest.hexdigest()}"


def matches(path: str, fingerprints: list[str]) -> bool:
    try:
        sizes = {each.partition(":")[0] for each in fingerprints}
        return (
            is_plain(path) and str(files.size(path)) in sizes and fingerprint(path) in fingerprints
        )
    except OSError:
        return False


def is_plain(path: str) -> bool:
    """Whether this is a regular file. We write no links or devices."""
    if files.scheme(path):
        return files.exists(path) and not files.is_folder(path)
    return os.path.isfile(path) and not os.path.islink(path)


def _is_inside(name: str) -> bool:
    return not {"", ".."} & set(name.split("/"))
