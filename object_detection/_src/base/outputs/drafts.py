"""Draft folders: hidden temporary folders that hold a command's output until it is complete.

A command holds a file lock on its draft folder. The lock ends with the process, so a later command
can tell a draft that a killed command left behind from a draft that is in use.
"""

import contextlib
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator

import filelock

_PREFIX = ".partial-"
_NAME = re.compile(re.escape(_PREFIX) + r"[a-z0-9_]{8}")
RESUMABLE = ".partial-results"  # This draft is kept after an interruption. See `resuming`.
_LOCK = "lock"
# The subfolder for the output. Backups of replaced files lie beside it, with numbers as names.
NEW_FILES = "new"
# A draft without a lock file counts as in use for this long, because it may have just been made.
_SECONDS_TO_LOCK = 60


def is_draft(path: str) -> bool:
    """Returns whether a local path is one of our temporary folders for unfinished output.

    Such a folder is recognized by its name, `.partial-XXXXXXXX`, and by the names of its entries.
    """
    if not _NAME.fullmatch(os.path.basename(path)) or os.path.islink(path):
        return False
    try:
        return all(name in (_LOCK, NEW_FILES) or name.isdecimal() for name in os.listdir(path))
    except OSError:
        return False


@contextlib.contextmanager
def new_draft(parent: str) -> Iterator[str]:
    """Creates, locks and yields a temporary folder for unfinished output, inside `parent`.

    `parent` must be local. The temporary folder is removed on exit. Any such folders that killed
    commands left behind are removed first.
    """
    remove_abandoned(parent)
    draft = _make_folder(parent)
    lock = filelock.FileLock(os.path.join(draft, _LOCK))
    try:
        with contextlib.suppress(NotImplementedError, OSError):  # Some mounts have no locks.
            lock.acquire()
        os.mkdir(os.path.join(draft, NEW_FILES))
        yield draft
    finally:
        lock.release()
        shutil.rmtree(draft, ignore_errors=True)


def _make_folder(parent: str) -> str:
    """Creates a folder named `.partial-` plus a random suffix in `parent`, and returns its path."""
    mode = 0o700
    if sys.platform == "win32":
        # There, a file takes its access rights from the folder that it is created in, and keeps
        # them when it is moved. An owner-only draft would give owner-only output.
        mode = 0o777
    draft = os.path.join(parent, _PREFIX + secrets.token_hex(4))
    os.mkdir(draft, mode)
    return draft


def remove_abandoned(output_folder: str) -> None:
    """Deletes the temporary `.partial-*` folders that killed commands left behind.

    It looks in the local folder `output_folder` and in that folder's parent. A temporary folder
    that a running command still uses is kept.
    """
    # A killed command's draft is one level up if the output folder did not exist at that time.
    for folder in (output_folder, os.path.dirname(output_folder)):
        with contextlib.suppress(OSError):
            for name in os.listdir(folder):
                path = os.path.join(folder, name)
                if is_draft(path) and _is_abandoned(path):
                    shutil.rmtree(path, ignore_errors=True)


def _is_abandoned(draft: str) -> bool:
    """Returns whether the command that created the temporary folder `draft` has ended."""
    lock_path = os.path.join(draft, _LOCK)
    try:
        if not (os.path.exists(lock_path) and os.path.exists(os.path.join(draft, NEW_FILES))):
            return time.time() - os.path.getmtime(draft) > _SECONDS_TO_LOCK
        with filelock.FileLock(lock_path, timeout=0):
            return True
    except (NotImplementedError, OSError):  # `filelock.Timeout` is an OSError.
        return False
