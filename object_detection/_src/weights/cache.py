"""Manages the cache folder, in which downloaded and converted weights are kept as checkpoints."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import filelock

from object_detection._src.base import files
from object_detection._src.base.errors import UserError

VARIABLE = "OBJECT_DETECTION_CACHE"

_fetch_durations: list[float] = []


def root() -> str:
    """Returns the cache's path: $OBJECT_DETECTION_CACHE, or a folder in the user's cache."""
    return os.environ.get(VARIABLE) or os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "object_detection"
    )


def seconds_fetching() -> float:
    """Returns the time that this process has spent on downloading and converting weights."""
    return sum(_fetch_durations)


def cached(source: str, make: Callable[[Path, Path], None]) -> Path:
    """Returns the cache folder that holds the weights `source`, and creates it on first use.

    The folder's name is derived from `source`, by a rule that must not change between releases of
    this package. Otherwise offline machines would no longer find the weights that they have cached.

    Args:
        source: A URL or other text that identifies the weights.
        make: Called as `make(draft, scratch)` if the weights are not cached yet. It writes the
            weights into the temporary folder `draft`, which is then renamed to the cache folder. It
            may download to the path `scratch`, which is removed afterwards.
    """
    stem = re.sub(r"[^\w-]+", "_", source.rpartition("/")[2])[:60]
    digest = hashlib.sha256(source.encode()).hexdigest()[:12]
    folder = Path(root(), f"{stem}-{digest}")
    draft = folder.with_suffix(".draft")
    scratch = folder.with_suffix(".download")
    try:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder.with_suffix(".lock")):
                if not folder.exists():  # Another process may have made it in the meantime.
                    shutil.rmtree(draft, ignore_errors=True)
                    draft.mkdir()
                    started = time.monotonic()
                    try:
                        make(draft, scratch)
                    finally:
                        _fetch_durations.append(time.monotonic() - started)
                        scratch.unlink(missing_ok=True)
                    files.retry_while_held(os.rename, str(draft), str(folder))
    except OSError as error:
        raise UserError(
            f"The weights {source} cannot be stored in the cache folder {root()}: "
            f"{error.strerror}. Set the environment variable {VARIABLE} to a writable folder with "
            "enough free space."
        ) from None
    return folder
