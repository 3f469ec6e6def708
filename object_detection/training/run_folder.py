"""Gives one trainer at a time the use of a run folder."""

import contextlib
import logging
from collections.abc import Iterator

import filelock

from object_detection.core import files, paths
from object_detection.core.errors import UserError

logger = logging.getLogger(__name__)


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
                stack.enter_context(filelock.FileLock(files.join(folder, ".lock"), timeout=0))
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
