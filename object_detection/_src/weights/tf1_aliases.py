"""Gives a run's newest checkpoint the second name that TF1 would have used: `model.ckpt-STEP`.

Notebooks for upstream's TF1 scripts find the last checkpoint by listing `model.ckpt-STEP.meta`.
The alias's index and data files are hard links where the file system has them, and copies
elsewhere. Only the newest checkpoint has an alias, which limits the room that copies take.
"""

import contextlib
import logging
import os

from object_detection._src.base import files
from object_detection._src.weights.locate import ALIAS_MARKER, aliases_in, files_of

logger = logging.getLogger(__name__)


def add_alias(prefix: str, step: int) -> None:
    """Names the checkpoint at `prefix` `model.ckpt-STEP` too, unless files of that name exist.

    A failure is only logged, because the checkpoint itself is complete.
    """
    alias = files.join(os.path.dirname(prefix), f"model.ckpt-{step}")
    if files_of(alias) or files.exists(f"{alias}.meta"):
        return
    try:
        # The marker comes first, so that the files of an interrupted alias are known to be ours.
        files.write(f"{alias}.meta", ALIAS_MARKER)
        # Readers find a checkpoint by its index file, so the index comes last.
        for source in reversed(files_of(prefix)):
            suffix = os.path.splitext(source)[1]
            _link_or_copy(source, alias + suffix)
    except OSError as error:
        logger.warning("%s could not also be saved as %s: %s.", prefix, alias, error.strerror)
        with contextlib.suppress(OSError):
            _remove(alias)


def remove_aliases(folder: str) -> None:
    """Removes the aliases in a folder. Checkpoints that TF1 itself wrote are left alone."""
    for alias in aliases_in(folder):
        _remove(alias)


def _remove(alias: str) -> None:
    for path in (*files_of(alias), f"{alias}.meta"):
        files.remove(path)


def _link_or_copy(source: str, target: str) -> None:
    if not files.scheme(source):
        with contextlib.suppress(OSError):  # FAT and mounted cloud drives have no hard links.
            os.link(source, target)
            return
    files.copy(source, target)
