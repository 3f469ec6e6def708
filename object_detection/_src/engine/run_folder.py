"""Makes sure that a run folder can be written to, by one trainer at a time and without harm."""

import contextlib
import logging
import re
from collections.abc import Iterator, Mapping

import filelock

from object_detection._src.base import files, paths
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.signatures import is_foreign
from object_detection._src.config import run_files
from object_detection._src.engine import teamwork
from object_detection._src.reporting import metrics_log
from object_detection._src.weights.locate import BEST
from object_detection._src.weights.store import STATE, STATE_SIGNATURE

logger = logging.getLogger(__name__)

_LOCK = ".lock"
# The files that have no other name to fall back on, with how ours start.
EVALUATION_FILES = metrics_log.RESERVED
TRAINING_FILES = {
    **EVALUATION_FILES,
    **run_files.RESERVED,
    **teamwork.RESERVED,
    STATE: STATE_SIGNATURE,
    f"{BEST}/{STATE}": STATE_SIGNATURE,
}


def refuse_foreign_files(folder: str, reserved: Mapping[str, re.Pattern[bytes]]) -> None:
    """Refuses a folder in which the user has something under a name that the job needs."""
    places = {files.join(folder, *name.split("/")): own for name, own in reserved.items()}
    foreign = [path for path, signature in places.items() if is_foreign(path, signature)]
    subfolders = {files.join(folder, name.split("/")[0]) for name in reserved if "/" in name}
    foreign += [path for path in subfolders if files.exists(path) and not files.is_folder(path)]
    if foreign:
        raise UserError(
            f"The run needs to write {', '.join(foreign)}, and what is there is not its own. "
            "Move that away, or choose another model_dir."
        )


@contextlib.contextmanager
def explaining_file_errors(folder: str) -> Iterator[None]:
    """Turns a denied access or a full disk into a message."""
    try:
        yield
    except PermissionError as error:
        raise UserError(
            f"{error.filename or folder} cannot be used: {error.strerror}. "
            "Change its permissions, or choose another folder."
        ) from None
    except OSError as error:
        raise RunError(
            f"{error.filename or folder} could not be read or written: {error.strerror or error}. "
            "Check the disk and its free space, then run the same command to go on."
        ) from None


def make_run_folder(folder: str) -> None:
    paths.refuse_unusable(folder)
    try:
        files.make_folder(folder)
    except OSError as error:
        raise UserError(
            f"The folder {folder} cannot be made: {error.strerror}. Choose another."
        ) from None


@contextlib.contextmanager
def locked(folder: str) -> Iterator[None]:
    """The operating system holds the lock, so it ends with its process, however that dies."""
    make_run_folder(folder)
    with contextlib.ExitStack() as stack:
        try:
            if not files.scheme(folder):
                refuse_foreign_files(folder, {_LOCK: re.compile(rb"\Z")})  # Locking empties it.
                stack.enter_context(filelock.FileLock(files.join(folder, _LOCK), timeout=0))
        except filelock.Timeout:
            raise UserError(
                f"Another trainer is using {folder}. Stop it, or choose another model_dir. "
                "To evaluate beside it, add --checkpoint_dir."
            ) from None
        except RuntimeError:  # The file system has no locks.
            logger.warning("%s cannot be locked. Make sure that no other trainer uses it.", folder)
        except OSError as error:
            raise UserError(
                f"{folder} cannot be written to: {error.strerror}. Choose another."
            ) from None
        yield
