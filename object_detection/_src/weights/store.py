"""Writes a run's checkpoints so that no crash, at any moment, leaves a half-written one in view."""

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
from object_detection._src.base.signatures import back_up
from object_detection._src.weights.locate import files_of, number_of, prefixes_in
from object_detection._src.weights.reader import Checkpoint

logger = logging.getLogger(__name__)

STATE = "checkpoint"  # TensorFlow's list of a folder's checkpoints.
_DRAFTS = ".saving"
_NUMBERED_FILE = re.compile(r"ckpt-(\d+)[._]")
_OWN_STATE = re.compile(rb'((all_)?model_checkpoint_paths?: "ckpt-[1-9]\d*"\n)*')


class CheckpointStore:
    """`ckpt-N` in one folder, where N counts saves, and the `checkpoint` file that lists them.

    Checkpoints that others wrote are neither replaced nor pruned.
    """

    def __init__(
        self, folder: str, roots: Mapping[str, object], keep_every_hours: float, kept: int = 7
    ) -> None:
        self._folder, self._kept = folder, kept
        self._checkpoint = tf.train.Checkpoint(**roots)
        self._saves = self._checkpoint.save_counter
        self._keep_every_seconds = keep_every_hours * 3600
        self._last_preserved = time.monotonic()
        numbered = [p for p in prefixes_in(folder) if os.path.basename(p).startswith("ckpt-")]
        # Older ones were kept on purpose, by the clock or by the user.
        self._recent = [prefix for prefix in numbered[-kept:] if is_ours(prefix)]

    def save(self) -> str:
        """Returns the new checkpoint's prefix. Old ones go only once it is whole."""
        number = self._next_number()
        name, drafts = f"ckpt-{number}", files.join(self._folder, _DRAFTS)
        prefix = files.join(self._folder, name)
        try:
            if files.scheme(self._folder):  # TensorFlow's writer renames its files.
                drafts = tempfile.mkdtemp()
            _discard(drafts)
            for folder in (self._folder, drafts):
                files.make_folder(folder)
            self._saves.assign(number)
            self._checkpoint.write(files.join(drafts, name))
            # Readers go by the index, so it comes last.
            for part in reversed(files_of(files.join(drafts, name))):
                files.commit(part, files.join(self._folder, os.path.basename(part)))
            self._recent.append(prefix)
            self._rotate()
        except (OSError, tf.errors.OpError) as error:
            with contextlib.suppress(OSError):
                if prefix not in self._recent:
                    _remove(prefix)
            cause = getattr(error, "strerror", None) or getattr(error, "message", error)
            newest = f" The newest whole one is {self._recent[-1]}." if self._recent else ""
            raise RunError(
                f"Checkpoint {prefix} could not be written: {cause}.{newest} "
                "Free some space, then run the same command to go on."
            ) from None
        finally:
            with contextlib.suppress(OSError):
                _discard(drafts)
        return prefix

    def keep_only(self, count: int) -> None:
        """Removes all but the newest of those that take turns."""
        self._kept = count
        if len(self._recent) > count:
            self._rotate()

    def forget(self, prefix: str) -> None:
        """Sets a damaged checkpoint aside, so that it neither counts nor is found again."""
        if prefix in self._recent:
            files.commit(f"{prefix}.index", f"{prefix}.index.damaged")
            self._recent.remove(prefix)

    def _next_number(self) -> int:
        """Takes no number that a file has, but for that of a save which a crash cut short."""
        cut_short = set(_numbers_in(files.join(self._folder, _DRAFTS)))
        taken = (
            number
            for number in _numbers_in(self._folder)
            if number not in cut_short
            or files.exists(files.join(self._folder, f"ckpt-{number}.index"))
        )
        return max(taken, default=0) + 1

    def _rotate(self) -> None:
        expired, self._recent = self._recent[: -self._kept], self._recent[-self._kept :]
        names = [os.path.basename(prefix) for prefix in self._recent]
        lines = [f'model_checkpoint_path: "{names[-1]}"\n']
        lines += [f'all_model_checkpoint_paths: "{name}"\n' for name in names]
        path = files.join(self._folder, STATE)
        if not _OWN_STATE.fullmatch(
            _state_in(self._folder)
        ):  # TensorFlow knows no other name for it.
            logger.info("%s lists other checkpoints. It is kept as %s", path, back_up(path))
        files.write(path, "".join(lines))
        for prefix in expired:
            if time.monotonic() - self._last_preserved >= self._keep_every_seconds:
                self._last_preserved = time.monotonic()
            else:
                _remove(prefix)


def is_ours(prefix: str) -> bool:
    """Returns whether a run of ours saved a checkpoint.

    Ours hold the seed or the score, which upstream's lack. A damaged one must be listed.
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
    """Removes the checkpoints that our runs saved in a folder, and the file that lists them."""
    for prefix in filter(is_ours, prefixes_in(folder)):
        _remove(prefix)
    if _OWN_STATE.fullmatch(_state_in(folder)):
        files.remove(files.join(folder, STATE))


def _state_in(folder: str) -> bytes:
    path = files.join(folder, STATE)
    return files.read(path) if files.exists(path) else b""


def _numbers_in(folder: str) -> list[int]:
    return [int(found[1]) for found in map(_NUMBERED_FILE.match, files.names_in(folder)) if found]


def _remove(prefix: str) -> None:
    for path in files_of(prefix):
        files.remove(path)


def _discard(drafts: str) -> None:
    for name in filter(_NUMBERED_FILE.match, files.names_in(drafts)):
        files.remove(files.join(drafts, name))
    if not files.names_in(drafts):
        files.remove(drafts)
