"""Writes a set of output files so that all or none appear, and no user's file is overwritten."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from object_detection._src.base import files, paths
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.outputs import drafts, ownership
from object_detection._src.base.outputs.ownership import MARKER, Claims, path_of
from object_detection._src.base.wording import first_few, flag

# Readers take these files as the sign of a complete output, so they are moved into place last.
_PUBLISHED_LAST = ("saved_model.pb", ".index", "predictions.json")
_MAX_PATHS_SHOWN = 5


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
    destination = _Destination(folder, set(map(real_path, inputs)), is_ours, marked, overwrite)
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
                f"{folder} cannot be written to: {error.strerror}. Choose another."
            ) from None
        try:
            draft = os.path.join(scratch, drafts.NEW_FILES)
            yield draft
            names = sorted(_names_under(draft), key=lambda name: name.endswith(_PUBLISHED_LAST))
            replaced = destination.check(names)
            if marked:
                earlier = {
                    name: [ownership.fingerprint(path_of(folder, name))] for name in replaced
                }
                _write_marker(draft, names, earlier, ownership.claims_in(folder) or {})
                names.insert(0, MARKER)
            _publish(draft, folder, names, backups=scratch)
        except OSError as error:
            raise RunError(
                f"{folder} could not be written: {error.strerror or error}. "
                "Make room there, or choose another place."
            ) from None


def real_path(path: str) -> str:
    """Returns a path in a canonical form for comparison. A remote path is unchanged."""
    if files.scheme(path):
        return path
    return os.path.normcase(os.path.realpath(path))


@dataclass(frozen=True)
class _Destination:
    """An output folder and the rules for replacing its files. See `staged` for the fields."""

    folder: str
    inputs: set[str]
    is_ours: Callable[[str], bool]
    marked: bool
    overwrite: bool

    def check(self, names: Sequence[str]) -> list[str]:
        """Returns the relative paths among `names` that would replace an existing file.

        Raises:
            UserError: If any of the existing files must not be replaced.
        """
        replaced = [name for name in names if _is_occupied(path_of(self.folder, name))]
        in_the_way = [path_of(self.folder, name) for name in replaced]
        claims: Claims | None = {}
        if self.marked:
            claims = ownership.claims_in(self.folder)
        if claims is None and _is_occupied(path_of(self.folder, MARKER)):
            in_the_way.append(path_of(self.folder, MARKER))
        _refuse(
            [path for path in in_the_way if real_path(path) in self.inputs],
            "An input never is. Choose another place for the output.",
        )
        not_regular_files = [path for path in in_the_way if not ownership.is_plain(path)]
        _refuse(
            not_regular_files + self._blocked_subfolders(names),
            "A folder or a link never is, nor a file where a folder goes. Choose another place "
            "for the output, or move what is there.",
        )
        if not self.overwrite:
            claimed = {
                path_of(self.folder, name): fingerprints
                for name, fingerprints in (claims or {}).items()
            }
            _refuse(
                [path for path in in_the_way if not self._is_own_output(path, claimed.get(path))],
                "Only this command's own, unchanged output may be. Choose another place for the "
                f"output, or add {flag('overwrite', True)}.",
            )
        return replaced

    def _blocked_subfolders(self, names: Sequence[str]) -> list[str]:
        """Returns the paths where `names` need a subfolder, but a file or a link is in the way."""
        parents = {name[:end] for name in names for end, char in enumerate(name) if char == "/"}
        wanted = [path_of(self.folder, name) for name in sorted(parents)]
        return [path for path in wanted if _is_occupied(path) and not files.is_folder(path)]

    def _is_own_output(self, path: str, fingerprints: list[str] | None) -> bool:
        """Returns whether this package wrote the file at `path`, so that it may be replaced.

        If `fingerprints` (sizes and hashes) were recorded for the file, it must still match one of
        them. Otherwise the `is_ours` callback decides from the file's content.
        """
        if fingerprints:
            return ownership.matches(path, fingerprints)
        return self.is_ours(path)


def _refuse(in_the_way: Sequence[str], reason: str) -> None:
    """Raises a `UserError` that lists the paths that must not be overwritten, if there are any."""
    if not in_the_way:
        return
    listed = first_few(in_the_way, _MAX_PATHS_SHOWN)
    raise UserError(f"{listed} would be replaced, so nothing was written. {reason}")


def _write_marker(draft: str, names: Sequence[str], earlier: Claims, others: Claims) -> None:
    """Writes the marker file into `draft`: a hidden list of our files, with sizes and hashes.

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
            _move(path_of(draft, name), target)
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
    undo.callback(_move, backup, target)


def _move(source: str, target: str) -> None:
    if files.scheme(target) or os.stat(source).st_dev == os.stat(os.path.dirname(target)).st_dev:
        files.commit(source, target)
    else:  # A subfolder is a mount, or a link to another disk.
        files.write(target, files.read(source))


def _names_under(draft: str) -> Iterator[str]:
    """Yields the "/"-separated relative path of every file under a local folder."""
    for folder, _, names in os.walk(draft):
        for name in sorted(names):
            yield os.path.relpath(os.path.join(folder, name), draft).replace(os.sep, "/")


def _is_occupied(path: str) -> bool:
    """Returns whether anything is at `path`, even a broken link."""
    if files.scheme(path):
        return files.exists(path)
    return os.path.lexists(path)
