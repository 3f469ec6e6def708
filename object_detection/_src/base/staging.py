"""Writes several files so that a failure leaves none of them, and no user's file is replaced."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from object_detection._src.base import files, ownership, paths
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.ownership import MARKER, Claims, path_of

# Readers go by these, so they come last.
_LAST = ("saved_model.pb", ".index", "predictions.json")
_MOST_NAMED = 5


@contextlib.contextmanager
def staged(
    folder: str,
    *,
    expected: Sequence[str] = (),
    is_ours: Callable[[str], bool] = lambda path: False,
    marked: bool = True,
    overwrite: bool = False,
) -> Iterator[str]:
    """Yields an empty local folder. On success, its files move to the same places in `folder`.

    They replace only our own earlier output. Anything else in their way is a `UserError`.

    Args:
        folder: Where the files go. It is made if need be.
        expected: Paths within `folder` to check at once, before the work is done.
        is_ours: Recognizes by its content a file that the folder's marker does not list.
        marked: Whether to read and write the folder's marker. Without it, `is_ours` decides alone.
        overwrite: Replaces any regular file that is in the way.
    """
    paths.refuse_unusable(folder)
    try:
        _replaceable(folder, expected, is_ours, marked=marked, overwrite=overwrite)
        # On the same file system, so that moving is atomic.
        beside = None if files.scheme(folder) else paths.nearest_existing(folder)
        scratch = tempfile.mkdtemp(prefix=".partial-", dir=beside)
    except OSError as error:
        raise UserError(
            f"{folder} cannot be written to: {error.strerror}. Choose another."
        ) from None
    try:
        os.mkdir(draft := os.path.join(scratch, "new"))
        yield draft
        names = sorted(_names_under(draft), key=lambda name: name.endswith(_LAST))
        earlier = _replaceable(folder, names, is_ours, marked=marked, overwrite=overwrite)
        if marked:
            _write_marker(draft, names, earlier, ownership.claims_in(folder) or {})
            names.insert(0, MARKER)
        _publish(draft, folder, names, backups=scratch)
    except OSError as error:
        raise RunError(
            f"{folder} could not be written: {error.strerror or error}. "
            "Make room there, or choose another place."
        ) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _replaceable(
    folder: str,
    names: Sequence[str],
    is_ours: Callable[[str], bool],
    *,
    marked: bool,
    overwrite: bool,
) -> Claims:
    """Returns the fingerprints of our files at `names`, and raises if any other is in the way."""
    claims = ownership.claims_in(folder) if marked else {}
    foreign = [MARKER] if claims is None and _is_taken(path_of(folder, MARKER)) else []
    parents = {name[:end] for name in names for end, char in enumerate(name) if char == "/"}
    for name in sorted(parents):
        if _is_taken(path := path_of(folder, name)) and not files.is_folder(path):
            foreign.append(name)
    earlier: Claims = {}
    for name in names:
        if not _is_taken(path := path_of(folder, name)):
            continue
        own = (claims or {}).get(name)
        if overwrite:
            may_replace = ownership.is_plain(path)
        elif own:
            may_replace = ownership.matches(path, own)
        else:
            may_replace = ownership.is_plain(path) and is_ours(path)
        if may_replace:
            earlier[name] = [ownership.fingerprint(path)]
        else:
            foreign.append(name)
    if foreign:
        listed = ", ".join(path_of(folder, name) for name in foreign[:_MOST_NAMED])
        if len(foreign) > _MOST_NAMED:
            listed += f" and {len(foreign) - _MOST_NAMED:,} more"
        raise UserError(
            f"{listed} would be replaced. Only this command's own, unchanged output may be, so "
            "nothing was written. Choose another place for the output, or move what is there."
        )
    return earlier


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
