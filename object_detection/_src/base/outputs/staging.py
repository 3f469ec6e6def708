"""Writes a set of output files so that all or none appear, and no user's file is overwritten."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from object_detection._src.base import files, paths
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.outputs import drafts, ownership
from object_detection._src.base.outputs.destination import Destination, is_occupied
from object_detection._src.base.outputs.ownership import MARKER, Claims, path_of

# Readers take these files as the sign of a complete output, so they are moved into place last.
_PUBLISHED_LAST = ("saved_model.pb", ".index")


@contextlib.contextmanager
def staged(
    folder: str,
    *,
    expected: Sequence[str] = (),
    inputs: Iterable[str] = (),
    is_ours: Callable[[str], bool] = lambda path: False,
    marked: bool = True,
    overwrite: bool = False,
) -> Iterator[str]:
    """Yields an empty local folder to write to, and on success moves its files into `folder`.

    The files keep their relative paths. By default, an existing file is replaced only if this
    package wrote it and nobody has edited it since.

    Args:
        folder: The output folder. It is created if necessary.
        expected: Paths within `folder` to check for conflicts on entry, before the work is done.
        inputs: The files that the command reads. They are never replaced.
        is_ours: Decides from a file's content whether this package wrote the file. It is called
            only for files that the folder's marker file (see `marked`) does not list.
        marked: Whether to read and update the folder's marker file, a hidden list of the files that
            this package wrote there (see the `ownership` module). If False, `is_ours` alone decides
            what may be replaced.
        overwrite: Whether to replace any regular file that is in the way, except `inputs`.

    Raises:
        UserError: If `folder` is not writable, or something that must not be replaced is in the
            way.
        RunError: If writing or moving the files fails.
    """
    paths.refuse_unusable(folder)
    destination = Destination(folder, inputs, is_ours=is_ours, marked=marked, overwrite=overwrite)
    with contextlib.ExitStack() as stack:
        try:
            destination.check(expected)
            if files.scheme(folder):
                draft_parent = tempfile.gettempdir()
            else:
                # On the same file system, so that moving is atomic.
                draft_parent = paths.nearest_existing(folder)
            scratch = stack.enter_context(drafts.new_draft(draft_parent))
        except OSError as error:
            raise UserError(
                f"{folder} cannot be written to: {error.strerror}. Choose another folder."
            ) from None
        try:
            draft = os.path.join(scratch, drafts.NEW_FILES)
            yield draft
            names = sorted(_names_under(draft), key=lambda name: name.endswith(_PUBLISHED_LAST))
            destination.check(names)
            if marked:
                replaced = [name for name in names if is_occupied(path_of(folder, name))]
                earlier = {
                    name: [ownership.fingerprint(path_of(folder, name))] for name in replaced
                }
                _write_marker(draft, names, earlier, ownership.claims_in(folder) or {})
                names.insert(0, MARKER)
            _publish(draft, folder, names, backups=scratch)
        except OSError as error:
            raise RunError(
                f"{folder} could not be written: {error.strerror or error}. "
                "Free some disk space, or choose another folder."
            ) from None


def _write_marker(draft: str, names: Sequence[str], earlier: Claims, others: Claims) -> None:
    """Writes into `draft` the hidden file that lists this package's output files and their hashes.

    Args:
        draft: The local folder that holds the new files.
        names: The new files' paths within `draft`.
        earlier: The fingerprints of the files that are about to be replaced. They are listed too,
            so that the marker stays valid if the process is killed while files are moved.
        others: The entries of the output folder's existing marker file. Entries for files that are
            not in `names` are carried over.
    """
    claims = dict(others)
    for name in names:
        claims[name] = sorted({ownership.fingerprint(path_of(draft, name)), *earlier.get(name, ())})
    files.write(path_of(draft, MARKER), ownership.marker_text(claims))


def _publish(draft: str, folder: str, names: Sequence[str], *, backups: str) -> None:
    """Moves the files `names` from the temporary folder `draft` into the output folder `folder`.

    If a move fails and `folder` is local, the earlier moves are rolled back. For that purpose, each
    file that is replaced is first saved in the local folder `backups`.
    """
    with contextlib.ExitStack() as undo:
        for number, name in enumerate(names):
            target = path_of(folder, name)
            files.make_folder(os.path.dirname(target))
            if not files.scheme(target):
                _prepare_undo(undo, target, backup=os.path.join(backups, str(number)))
            move(path_of(draft, name), target)
        for inner, _, _ in os.walk(draft):  # A SavedModel has an empty subfolder.
            files.make_folder(files.join(folder, *Path(inner).relative_to(draft).parts))
        undo.pop_all()


def _prepare_undo(undo: contextlib.ExitStack, target: str, *, backup: str) -> None:
    """Registers a callback on `undo` that restores `target` to its present state.

    An existing file is saved at the path `backup` for that purpose.
    """
    if not os.path.exists(target):
        undo.callback(files.remove, target)
        return
    try:
        os.link(target, backup)
    except OSError:  # FAT and many network mounts have no hard links.
        shutil.copy2(target, backup)
    undo.callback(move, backup, target)


def move(source: str, target: str) -> None:
    """Moves a finished local file to `target`, whose folder must exist, on any file system."""
    if files.scheme(target) or os.stat(source).st_dev == os.stat(os.path.dirname(target)).st_dev:
        files.commit(source, target)
    else:  # A subfolder is a mount, or a link to another disk.
        files.write(target, files.read(source))


def _names_under(draft: str) -> Iterator[str]:
    """Yields the "/"-separated relative path of every file under a local folder."""
    for folder, _, names in os.walk(draft):
        for name in sorted(names):
            yield os.path.relpath(os.path.join(folder, name), draft).replace(os.sep, "/")
