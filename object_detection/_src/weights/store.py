"""Saves and prunes a run's checkpoints, so that a crash never leaves a partial one visible."""

import contextlib
import logging
import os
import re
import tempfile
import time
from collections.abc import Mapping

import tensorflow as tf

from object_detection._src.base import files
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.outputs import tensorflow_folders
from object_detection._src.base.outputs.ownership import back_up
from object_detection._src.weights.locate import files_of, number_of, prefixes_in
from object_detection._src.weights.reader import Checkpoint

logger = logging.getLogger(__name__)

STATE = "checkpoint"  # TensorFlow's list of a folder's checkpoints.
_DRAFTS = ".saving"  # The subfolder in which a checkpoint is written, before it is moved in place.
_NUMBERED_FILE = re.compile(r"ckpt-(\d+)[._]")
# Matches a `checkpoint` file that this module wrote.
_OWN_STATE = re.compile(rb'((all_)?model_checkpoint_paths?: "ckpt-[1-9]\d*"\n)*')


class CheckpointStore:
    """Saves checkpoints as `ckpt-N` in one folder, and lists them in the `checkpoint` file.

    N counts saves, not training steps. Checkpoints that other programs wrote are neither replaced
    nor pruned.
    """

    def __init__(
        self, folder: str, roots: Mapping[str, object], keep_every_hours: float, kept: int = 7
    ) -> None:
        """Opens a folder for saving checkpoints.

        The folder may already hold checkpoints, as when a run is resumed. Such a checkpoint counts
        as recent, and is pruned in its turn, if this package saved it and it is among the newest
        `kept` checkpoints. Any other existing checkpoint is never pruned.

        Args:
            folder: The run's folder, which may be in a bucket.
            roots: The objects to save, by their names in the checkpoint.
            keep_every_hours: Once in this many hours, a checkpoint is kept permanently instead of
                being pruned.
            kept: The number of recent checkpoints to keep.
        """
        self._folder = folder
        self._kept = kept
        self._checkpoint = tf.train.Checkpoint(**roots)
        self._saves = self._checkpoint.save_counter
        self._keep_every_seconds = keep_every_hours * 3600
        self._last_preserved = time.monotonic()
        numbered = [p for p in prefixes_in(folder) if os.path.basename(p).startswith("ckpt-")]
        # Any older checkpoint was kept on purpose, by `keep_every_hours` or by the user.
        self._recent = [prefix for prefix in numbered[-kept:] if is_ours(prefix)]

    def save(self) -> str:
        """Saves a checkpoint, then prunes old checkpoints, and returns the new prefix.

        Nothing is pruned until the new checkpoint is complete.
        """
        number = self._next_number()
        name = f"ckpt-{number}"
        drafts = files.join(self._folder, _DRAFTS)
        prefix = files.join(self._folder, name)
        try:
            # TensorFlow's writer renames its files, so a bucket's draft is written locally.
            if files.scheme(self._folder):
                drafts = tempfile.mkdtemp()
            _discard(drafts)
            for folder in (self._folder, drafts):
                files.make_folder(folder)
            self._saves.assign(number)
            with tensorflow_folders.writable(drafts) as writable:
                self._checkpoint.write(files.join(writable, name))
            # Readers find a checkpoint by its index file, so the index is moved last.
            for part in reversed(files_of(files.join(drafts, name))):
                files.commit(part, files.join(self._folder, os.path.basename(part)))
            self._recent.append(prefix)
            self._rotate()
        except (OSError, tf.errors.OpError) as error:
            with contextlib.suppress(OSError):
                if prefix not in self._recent:
                    _remove(prefix)
            cause = getattr(error, "strerror", None) or getattr(error, "message", error)
            newest = ""
            if self._recent:
                newest = f" The newest complete checkpoint is {self._recent[-1]}."
            raise RunError(
                f"Checkpoint {prefix} could not be written: {cause}.{newest} "
                "Check the disk and its free space, then run the same command to resume."
            ) from None
        finally:
            with contextlib.suppress(OSError):
                _discard(drafts)
        return prefix

    def keep_only(self, count: int) -> None:
        """Prunes the recent checkpoints to the newest `count`, and keeps that many from now on.

        Checkpoints that `keep_every_hours` has made permanent are not pruned.
        """
        self._kept = count
        if len(self._recent) > count:
            self._rotate()

    def forget(self, prefix: str) -> None:
        """Hides a damaged checkpoint, by renaming its index file to `.index.damaged`.

        The checkpoint is then no longer listed among the folder's checkpoints, and no longer counts
        towards the number of recent checkpoints to keep.
        """
        if prefix in self._recent:
            files.commit(f"{prefix}.index", f"{prefix}.index.damaged")
            self._recent.remove(prefix)

    def _next_number(self) -> int:
        """Returns the N for the next `ckpt-N`: one more than the highest N in the folder.

        If a crash interrupted the saving of a checkpoint, that checkpoint's N is ignored, and may
        be used again.
        """
        interrupted = set(_numbers_in(files.join(self._folder, _DRAFTS)))
        taken = (
            number
            for number in _numbers_in(self._folder)
            if number not in interrupted
            or files.exists(files.join(self._folder, f"ckpt-{number}.index"))
        )
        return max(taken, default=0) + 1

    def _rotate(self) -> None:
        """Rewrites the `checkpoint` file, and prunes the checkpoints that are no longer recent."""
        expired = self._recent[: -self._kept]
        self._recent = self._recent[-self._kept :]
        names = [os.path.basename(prefix) for prefix in self._recent]
        lines = [f'model_checkpoint_path: "{names[-1]}"\n']
        lines += [f'all_model_checkpoint_paths: "{name}"\n' for name in names]
        path = files.join(self._folder, STATE)
        # TensorFlow reads the list only under this name, so another program's list must make way.
        if not _OWN_STATE.fullmatch(_state_in(self._folder)):
            backup = back_up(path)
            logger.info(
                "The file %s lists checkpoints that another program saved, so it was backed up "
                "as %s",
                path,
                backup,
            )
        files.write(path, "".join(lines))
        for prefix in expired:
            if time.monotonic() - self._last_preserved >= self._keep_every_seconds:
                self._last_preserved = time.monotonic()
            else:
                _remove(prefix)


def is_ours(prefix: str) -> bool:
    """Returns whether a checkpoint was saved by a training run of this project.

    Such a checkpoint has the key "step", and also "seed" or "score", which upstream's checkpoints
    lack. If the checkpoint's keys cannot be read, the result is whether the checkpoint is listed in
    the file named `checkpoint` in its folder.
    """
    if not number_of(prefix):
        return False
    try:
        keys = Checkpoint(prefix).shapes
    except UserError:
        folder, name = os.path.split(prefix)
        return f'"{name}"\n'.encode() in _state_in(folder)
    roots = {key.partition("/")[0] for key in keys}
    return "step" in roots and bool(roots & {"seed", "score"})


def remove_checkpoints(folder: str) -> None:
    """Removes a folder's checkpoints that this project saved, and the file that lists them."""
    for prefix in filter(is_ours, prefixes_in(folder)):
        _remove(prefix)
    if _OWN_STATE.fullmatch(_state_in(folder)):
        files.remove(files.join(folder, STATE))


def _state_in(folder: str) -> bytes:
    """Returns the contents of a folder's `checkpoint` file, or no bytes if there is none."""
    path = files.join(folder, STATE)
    if not files.exists(path):
        return b""
    return files.read(path)


def _numbers_in(folder: str) -> list[int]:
    """Returns the N of each file in a folder whose name starts with `ckpt-N`."""
    return [int(found[1]) for found in map(_NUMBERED_FILE.match, files.names_in(folder)) if found]


def _remove(prefix: str) -> None:
    """Removes a checkpoint's index and data files."""
    for path in files_of(prefix):
        files.remove(path)


def _discard(drafts: str) -> None:
    """Removes the checkpoint files in `drafts`, the temporary folder that saves are written to.

    The folder itself is then removed if it is empty.
    """
    for name in filter(_NUMBERED_FILE.match, files.names_in(drafts)):
        files.remove(files.join(drafts, name))
    if not files.names_in(drafts):
        files.remove(drafts)
