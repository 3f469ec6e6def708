"""Moves finished output files from a temporary folder (a draft) to the output folder.

Memory use does not grow with the number of files. Unlike the `staging` module, this module does not
undo its moves after a failure. Running the command again completes the moves.
"""

import contextlib
import os
from collections.abc import Callable

from object_detection._src.base import files
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.outputs import ownership, staging
from object_detection._src.base.outputs.destination import Destination
from object_detection._src.base.outputs.drafts import NEW_FILES
from object_detection._src.base.outputs.ownership import MARKER, path_of
from object_detection._src.base.progress import Counter


def publish(
    draft: str, outputs: DiskMap[str], destination: Destination, is_outdated: Callable[[str], bool]
) -> None:
    """Moves files into the output folder, and deletes stale files from earlier commands.

    The marker file, a hidden list of this package's output, is written before the first file is
    moved, so that a full disk leaves the output folder unchanged.

    Args:
        draft: The temporary folder that has the files in its subfolder `NEW_FILES`.
        outputs: Each file's size and hash by its name, in the order in which to move the files. If
            a file is missing from `draft`, an interrupted command has already moved it.
        destination: The output folder. The caller has checked that `outputs` may be written there.
        is_outdated: Decides which older output files to delete. It is called with the name of each
            file that this package wrote into the folder earlier and that is not in `outputs`. A
            file that the user has edited is never deleted.
    """
    folder = destination.folder
    claims: DiskMap[list[str]] = DiskMap()
    ownership.read_claims(folder, into=claims)
    outdated = DiskMap(
        (name, fingerprints)
        for name, fingerprints in claims.entries()
        if name not in outputs and is_outdated(name)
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

    files.make_folder(folder)
    staging.move(interim_marker, path_of(folder, MARKER))
    for name, fingerprints in outdated.entries():
        path = path_of(folder, name)
        if ownership.matches(path, fingerprints) and not destination.is_input(path):
            _remove_with_empty_folders(path)
    for name in Counter("Moving the results into place", len(outputs)).over(outputs):
        source = path_of(os.path.join(draft, NEW_FILES), name)
        target = path_of(folder, name)
        if os.path.exists(source):
            files.make_folder(os.path.dirname(target))
            staging.move(source, target)
    staging.move(final_marker, path_of(folder, MARKER))


def _write_marker(path: str, claims: DiskMap[list[str]]) -> str:
    """Writes the list of our output files and their hashes to `path`, and returns `path`."""
    with open(path, "w", encoding="ascii", newline="") as file:
        file.writelines(ownership.marker_lines(claims.entries(sort=True)))
    return path


def _remove_with_empty_folders(path: str) -> None:
    files.remove(path)
    if not files.scheme(path):
        with contextlib.suppress(OSError):
            os.removedirs(os.path.dirname(path))  # Stops at the output folder, which is not empty.
