"""The folder in which fetched weights are kept, as checkpoints."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock

from object_detection._src.base.errors import UserError

VARIABLE = "OBJECT_DETECTION_CACHE"


def root() -> str:
    return os.environ.get(VARIABLE) or os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "object_detection"
    )


def cached(source: str, make: Callable[[Path, Path], None]) -> Path:
    """Returns the folder for a source. If it is new, `make` fills a draft of it.

    `make` also gets a path to download to, which is removed afterwards. The folder's name must
    stay the same in every version, or machines with no network lose their weights.
    """
    stem = re.sub(r"[^\w-]+", "_", source.rpartition("/")[2])[:60]
    folder = Path(root(), f"{stem}-{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    draft, scratch = folder.with_suffix(".draft"), folder.with_suffix(".download")
    try:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder.with_suffix(".lock")):
                if not folder.exists():  # Unless another process made it meanwhile.
                    shutil.rmtree(draft, ignore_errors=True)
                    draft.mkdir()
                    try:
                        make(draft, scratch)
                    finally:
                        scratch.unlink(missing_ok=True)
                    draft.rename(folder)
    except OSError as error:
        raise UserError(
            f"{source} cannot be stored in {root()}: {error.strerror}. "
            f"Set {VARIABLE} to a folder with room."
        ) from None
    return folder
