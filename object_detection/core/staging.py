"""Writes several files so that a failure leaves none of them."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator

from object_detection.core import files, paths
from object_detection.core.errors import RunError, UserError

# Readers go by these, so they come last.
_LAST = ("saved_model.pb", ".index")


@contextlib.contextmanager
def staged(folder: str) -> Iterator[str]:
    """Yields an empty local folder. On success, its entries replace their namesakes in `folder`."""
    paths.refuse_unusable(folder)
    try:
        draft = tempfile.mkdtemp(prefix=".partial-", dir=_nearest_existing(folder))
    except OSError as error:
        raise UserError(
            f"{folder} cannot be written to: {error.strerror}. Choose another."
        ) from None
    try:
        yield draft
        publish(draft, folder)
    except OSError as error:
        raise RunError(f"{folder} could not be written: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def publish(draft: str, folder: str) -> None:
    files.make_folder(folder)
    for name in sorted(os.listdir(draft), key=lambda name: name.endswith(_LAST)):
        source, target = os.path.join(draft, name), files.join(folder, name)
        if os.path.isdir(source):
            publish(source, target)
        else:
            files.commit(source, target)


def _nearest_existing(folder: str) -> str | None:
    """On the same file system, so that moving is atomic. None is the system's temporary folder."""
    if files.scheme(folder):
        return None
    path = os.path.abspath(folder)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path
