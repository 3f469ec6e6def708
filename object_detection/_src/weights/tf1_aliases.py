"""Gives a run's newest checkpoint the second name that TF1 would have used: `model.ckpt-STEP`.

This second name, the alias, is for notebooks that were written for upstream's TF1 scripts. They
find the last checkpoint by looking for files named `model.ckpt-STEP.meta`. The alias's index and
data files are hard links to the checkpoint's files, or copies if the file system does not support
hard links. Only the newest checkpoint has an alias, which limits the disk space that copies take.
"""

import contextlib
import logging
import os
from collections.abc import Sequence

from object_detection._src.base import files
from object_detection._src.weights.locate import ALIAS_MARKER, aliases_in, files_of, prefixes_in

logger = logging.getLogger(__name__)


def add_alias(prefix: str, step: int) -> None:
    """Links or copies the checkpoint at `prefix` to the TF1-style name `model.ckpt-STEP`.

    Nothing is done if files of that name already exist.

    A failure is only logged, because the checkpoint itself is complete. The next save removes any
    files of the incomplete alias.
    """
    alias = files.join(os.path.dirname(prefix), f"model.ckpt-{step}")
    try:
        if files_of(alias) or files.exists(f"{alias}.meta"):
            return
        # The marker comes first, so that the files of an interrupted alias are known to be ours.
        files.write(f"{alias}.meta", ALIAS_MARKER)
        # Readers find a checkpoint by its index file, so the index comes last.
        for source in reversed(files_of(prefix)):
            suffix = os.path.splitext(source)[1]
            _link_or_copy(source, alias + suffix)
    except OSError as error:
        logger.warning(
            "The checkpoint %s was saved, but its TF1-style alias %s could not be written: %s.",
            prefix,
            alias,
            error.strerror,
        )


def own_aliases(folder: str) -> list[str]:
    """Returns the folder's `model.ckpt-STEP` aliases that can be removed without losing weights.

    These are the aliases that duplicate a `ckpt-N` in the folder, and the incomplete aliases that
    have no index file. A complete alias whose `ckpt-N` is not in the folder, such as a backup that
    the user copied there, is not returned.
    """
    with contextlib.suppress(OSError):  # An alias that cannot be read is kept.
        aliases = aliases_in(folder)
        if aliases:
            originals = [prefix for prefix in prefixes_in(folder) if prefix not in aliases]
            return [alias for alias in aliases if _is_redundant(alias, originals)]
    return []


def remove_aliases(aliases: Sequence[str]) -> None:
    """Removes aliases. A failure, as when a program has a file open on Windows, is only logged."""
    for alias in aliases:
        try:
            _remove(alias)
        except OSError as error:
            logger.warning("The old checkpoint %s could not be removed: %s.", alias, error.strerror)


def _is_redundant(alias: str, originals: Sequence[str]) -> bool:
    """Returns whether an alias is incomplete, or has the same weights as one of `originals`."""
    if not files.exists(f"{alias}.index"):
        return True
    index = files.read(f"{alias}.index")  # An index holds a checksum of every tensor.
    return any(files.read(f"{prefix}.index") == index for prefix in reversed(originals))


def _remove(alias: str) -> None:
    for path in (*files_of(alias), f"{alias}.meta"):
        files.remove(path)


def _link_or_copy(source: str, target: str) -> None:
    if not files.scheme(source):
        with contextlib.suppress(OSError):  # FAT and mounted cloud drives have no hard links.
            os.link(source, target)
            return
    files.copy(source, target)
