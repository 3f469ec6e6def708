"""Writes several files so that a failure leaves none of them, and no user's file is replaced."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from object_detection._src.base import drafts, files, ownership, paths
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.ownership import MARKER, Claims, path_of

# Readers go by these, so they come last.
_LAST = ("saved_model.pb", ".index", "predictions.json")
_MOST_NAMED = 5
OVERWRITE_ADVICE = "add --overwrite (in Python, overwrite=True)"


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
    """Yields an empty local folder. On success, its files move to the same places in `folder`.

    They replace only our own, unchanged output. Anything else in their way is a `UserError`.

    Args:
        folder: Where the files go. It is made if need be.
        expected: Paths within `folder` to check at once, before the work is done.
        inputs: The files that the command reads. They are never replaced.
        is_ours: Recognizes by its content a file that the folder's marker does not list.
        marked: Whether to read and write the folder's marker. Without it, `is_ours` decides alone.
        overwrite: Replaces any regular file that is in the way, but for `inputs`.
    """
    paths.refuse_unusable(folder)
    destination = _Destination(folder, set(map(real_path, inputs)), is_ours, marked, overwrite)
    with contextlib.ExitStack() as stack:
        try:
            destination.check(expected)
            # On the same file system, so that moving is atomic.
            beside = (
                tempfile.gettempdir() if files.scheme(folder) else paths.nearest_existing(folder)
            )
            scratch = stack.enter_context(drafts.new_draft(beside))
        except OSError as error:
            raise UserError(
                f"{folder} cannot be written to: {error.strerror}. Choose another."
            ) from None
        try:
            draft = os.path.join(scratch, drafts.NEW_FILES)
            yield draft
            names = sorted(_names_under(draft), key=lambda name: name.endswith(_LAST))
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
    return path if files.scheme(path) else os.path.normcase(os.path.realpath(path))


@dataclass(frozen=True)
class _Destination:
    """An output folder, and what may be replaced there. The fields are `staged`'s arguments."""

    folder: str
    inputs: set[str]
    is_ours: Callable[[str], bool]
    marked: bool
    overwrite: bool

    def check(self, names: Sequence[str]) -> list[str]:
        """Returns those of `names` that replace a file, and raises if any of them must not."""
        replaced = [name for name in names if _is_taken(path_of(self.folder, name))]
        in_the_way = [path_of(self.folder, name) for name in replaced]
        claims = ownership.claims_in(self.folder) if self.marked else {}
        if claims is None and _is_taken(path_of(self.folder, MARKER)):
            in_the_way.append(path_of(self.folder, MARKER))
        _refuse(
            [path for path in in_the_way if real_path(path) in self.inputs],
            "An input never is. Choose another place for the output.",
        )
        _refuse(
            [path for path in in_the_way if not ownership.is_plain(path)] + self._no_folders(names),
            "A folder or a link never is, nor a file where a folder goes. Choose another place "
            "for the output, or move what is there.",
        )
        if not self.overwrite:
            own = {path_of(self.folder, name): each for name, each in (claims or {}).items()}
            _refuse(
                [path for path in in_the_way if not self._is_own_output(path, own.get(path))],
                "Only this command's own, unchanged output may be. Choose another place for the "
                f"output, or {OVERWRITE_ADVICE}.",
            )
        return replaced

    def _no_folders(self, names: Sequence[str]) -> list[str]:
        """Returns the paths where `names` need a subfolder, and something else is."""
        parents = {name[:end] for name in names for end, char in enumerate(name) if char == "/"}
        wanted = [path_of(self.folder, name) for name in sorted(parents)]
        return [path for path in wanted if _is_taken(path) and not files.is_folder(path)]

    def _is_own_output(self, path: str, fingerprints: list[str] | None) -> bool:
        return ownership.matches(path, fingerprints) if fingerprints else self.is_ours(path)


def _refuse(in_the_way: Sequence[str], reason: str) -> None:
    if not in_the_way:
        return
    listed = ", ".join(in_the_way[:_MOST_NAMED])
    if len(in_the_way) > _MOST_NAMED:
        listed += f" and {len(in_the_way) - _MOST_NAMED:,} more"
    raise UserError(f"{listed} would be replaced, so nothing was written. {reason}")


def _write_marker(draft: str, names: Sequence[str], earlier: Claims, others: Claims) -> None:
    """It also lists what is being replaced, so it holds even if the process is killed midway."""
    claims = dict(others)
    for name in names:
        claims[name] = sorted({ownership.fingerprint(path_of(draft, name)), *earlier.get(name, ())})
    files.write(path_of(draft, MARKER), ownership.marker_text(claims))


def _publish(draft: str, folder: str, names: Sequence[str], *, backups: str) -> None:
    with contextlib.ExitStack() as undo:
        for number, name in enumerate(names):
            target = path_of(folder, name)
            files.make_folder(os.path.dirname(target))
            if not files.scheme(target):
                _prepare_undo(undo, target, backup=os.path.join(backups, str(number)))
            _move(path_of(draft, name), target)
        for inner, _, _ in os.walk(draft):  # A SavedModel has an empty one.
            files.make_folder(files.join(folder, *Path(inner).relative_to(draft).parts))
        undo.pop_all()


def _prepare_undo(undo: contextlib.ExitStack, target: str, *, backup: str) -> None:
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
    for folder, _, names in os.walk(draft):
        for name in sorted(names):
            yield os.path.relpath(os.path.join(folder, name), draft).replace(os.sep, "/")


def _is_taken(path: str) -> bool:
    return files.exists(path) if files.scheme(path) else os.path.lexists(path)
