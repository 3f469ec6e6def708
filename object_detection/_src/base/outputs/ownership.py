"""Distinguishes the files that this package wrote from the user's own files.

Each output folder has a hidden JSON file, called the marker file. It lists every file that this
package wrote there, with the file's fingerprint (size and hash). A file that no longer matches its
fingerprint has been edited, and is treated as the user's.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any

from object_detection._src.base import files

MARKER = ".written_by_object_detection"
# A marker is one JSON object, with a line for each file between these two lines.
_FIRST_LINE = (
    '{"about": "object-detection wrote these files, and replaces them only if they are '
    'unchanged.", "files": {'
)
_LAST_LINE = "}}"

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
    claims: Claims = {}
    if read_claims(folder, into=claims):
        return claims
    return None


def read_claims(folder: str, *, into: MutableMapping[str, list[str]]) -> bool:
    """Reads the fingerprints of the files that we wrote in `folder` into the empty map `into`.

    Returns False, and leaves `into` empty, if the folder's marker file is missing or invalid.
    """
    try:
        for name, fingerprints in _listed_files(files.join(folder, MARKER)):
            if _is_inside(name):
                into[name] = list(map(str, fingerprints))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        for name in list(into):
            del into[name]
        return False
    return True


def marker_text(claims: Mapping[str, list[str]]) -> str:
    """Returns the JSON for the hidden file that lists which files in a folder we wrote.

    `claims` maps each file's relative path to its fingerprints (size and hash).
    """
    return "".join(marker_lines(sorted(claims.items())))


def marker_lines(claims: Iterable[tuple[str, list[str]]]) -> Iterator[str]:
    """Yields a marker file's JSON in pieces, given sorted `(path, fingerprints)` pairs."""
    yield _FIRST_LINE
    separator = "\n"
    for name, fingerprints in claims:
        yield f"{separator}{json.dumps(name)}: {json.dumps(fingerprints)}"
        separator = ",\n"
    yield f"\n{_LAST_LINE}\n"


def _listed_files(marker: str) -> Iterator[tuple[str, Any]]:
    """Yields a marker file's entries. Raises `ValueError` or `LookupError` if it is not a marker.

    The marker file lists the files that this package wrote into a folder. If it has one entry on
    each line, it is streamed, so that memory use stays constant. JSON in any other layout, as
    version 0.2.0 wrote it, is loaded whole.
    """
    with files.opened(marker) as file:
        first_line = file.readline()
        if first_line.rstrip() != _FIRST_LINE.encode():
            yield from json.loads(first_line + file.read())["files"].items()
            return
        for line in file:
            entry = line.rstrip().removesuffix(b",").decode()
            if entry == _LAST_LINE:
                return
            yield from json.loads(f"{{{entry}}}").items()
    raise ValueError(f"{marker} is cut off.")


def path_of(folder: str, name: str) -> str:
    """Joins a folder and a "/"-separated relative path, on any operating system."""
    return files.join(folder, *name.split("/"))


def fingerprint(path: str) -> str:
    """Returns a file's size in bytes and its hash, as "SIZE:SHA-256"."""
    return f"{files.size(path)}:{files.sha256(path)}"


def fingerprint_of(content: bytes) -> str:
    """Returns the size and the hash of `content`, as "SIZE:SHA-256"."""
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
