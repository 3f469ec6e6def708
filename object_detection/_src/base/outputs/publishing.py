"""Moves a resumable draft's files into the output folder, with memory use that does not grow.

Unlike `staging`, nothing is rolled back after a failure: the same command completes the moves.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Iterator

from object_detection._src.base import files
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.outputs import ownership, staging
from object_detection._src.base.outputs.destination import Destination
from object_detection._src.base.outputs.drafts import NEW_FILES
from object_detection._src.base.outputs.ownership import MARKER, path_of


class UnfinishedOutput:
    """The names of the files that stopped commands have moved into the output folder.

    The list is kept in the local file `path`, which is removed once a command has finished.
    """

    def __init__(self, path: str) -> None:
        self._path = path

    def __iter__(self) -> Iterator[str]:
        if not os.path.exists(self._path):
            return
        with open(self._path, "rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):  # A kill cut the line off.
                    yield json.loads(line)

    def add(self, names: Iterable[str]) -> None:
        with open(self._path, "a", encoding="ascii") as file:
            file.writelines(f"\n{json.dumps(name)}" for name in names)


def publish(
    draft: str,
    outputs: DiskMap[str],
    destination: Destination,
    unfinished: UnfinishedOutput,
    is_outdated: Callable[[str], bool],
) -> None:
    """Moves files into the output folder, and removes the earlier output that they outdate.

    Everything is written before the first file is moved, so a full disk leaves the folder as it
    was.

    Args:
        draft: The local folder that has the files in its subfolder `NEW_FILES`.
        outputs: The fingerprint of each file by name, in the order of the moves. A file that is
            not in the draft has been moved by an earlier command.
        destination: The output folder, and its rules.
        unfinished: The output of stopped commands. It is outdated unless it is among `outputs`.
        is_outdated: Takes the name of any other file that this package wrote into the folder
            earlier, and returns whether to remove the file. An edited file is never removed.

    Raises:
        UserError: If something that must not be replaced is in the way.
    """
    folder = destination.folder
    destination.check(outputs)
    claims: DiskMap[list[str]] = DiskMap()
    ownership.read_claims(folder, into=claims)
    unfinished_names = DiskMap((name, None) for name in unfinished)
    outdated = DiskMap(
        (name, fingerprints)
        for name, fingerprints in claims.entries()
        if name not in outputs and (name in unfinished_names or is_outdated(name))
    )

    # While the files are moved, the marker lists both their old and their new versions.
    for name, fingerprint in outputs.entries():
        claims[name] = sorted({fingerprint, *claims.get(name, ())})
    interim_marker = _write_marker(os.path.join(draft, "interim_marker"), claims)
    for name, fingerprint in outputs.entries():
        claims[name] = [fingerprint]
    for name in outdated:
        del claims[name]
    final_marker = _write_marker(os.path.join(draft, "final_marker"), claims)
    unfinished.add(name for name in outputs if name not in unfinished_names)

    files.make_folder(folder)
    staging.move(interim_marker, path_of(folder, MARKER))
    for name, fingerprints in outdated.entries():
        path = path_of(folder, name)
        if ownership.matches(path, fingerprints) and not destination.is_input(path):
            _remove_with_empty_folders(path)
    for name in outputs:
        source = path_of(os.path.join(draft, NEW_FILES), name)
        target = path_of(folder, name)
        if os.path.exists(source):
            files.make_folder(os.path.dirname(target))
            staging.move(source, target)
    staging.move(final_marker, path_of(folder, MARKER))


def _write_marker(path: str, claims: DiskMap[list[str]]) -> str:
    """Writes a marker file to the local `path`, and returns that path."""
    with open(path, "w", encoding="ascii", newline="") as file:
        file.writelines(ownership.marker_lines(claims.entries(sort=True)))
    return path


def _remove_with_empty_folders(path: str) -> None:
    files.remove(path)
    if not files.scheme(path):
        with contextlib.suppress(OSError):
            os.removedirs(os.path.dirname(path))  # It ends at the output folder, with its marker.
