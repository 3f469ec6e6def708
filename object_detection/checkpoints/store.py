"""Writes a run's checkpoints so that no crash, at any moment, leaves a half-written one in view."""

import contextlib
import os
import tempfile
import time
from collections.abc import Mapping

import tensorflow as tf

from object_detection.checkpoints.locate import number_of, prefixes_in
from object_detection.core import files
from object_detection.core.errors import RunError

_DRAFTS = ".saving"


class CheckpointStore:
    """`ckpt-N` in one folder, where N counts saves, and the `checkpoint` file that lists them."""

    def __init__(
        self, folder: str, roots: Mapping[str, object], keep_every_hours: float, kept: int = 7
    ) -> None:
        self._folder, self._kept = folder, kept
        self._checkpoint = tf.train.Checkpoint(**roots)
        self._saves = self._checkpoint.save_counter
        self._keep_every_seconds = keep_every_hours * 3600
        self._last_preserved = time.monotonic()
        listed = [prefix for prefix in prefixes_in(folder) if _is_ours(prefix)]
        self._number = max((number_of(prefix) or 0 for prefix in listed), default=0)
        # Older ones were kept on purpose, by the clock or by the user.
        self._recent = listed[-kept:]

    def save(self) -> str:
        """Returns the new checkpoint's prefix. Old ones go only once it is whole."""
        name = f"ckpt-{self._number + 1}"
        drafts, prefix = files.join(self._folder, _DRAFTS), files.join(self._folder, name)
        try:
            if files.scheme(self._folder):  # TensorFlow's writer renames its files.
                drafts = tempfile.mkdtemp()
            files.remove(drafts)
            for folder in (self._folder, drafts):
                files.make_folder(folder)
            self._saves.assign(self._number + 1)
            self._checkpoint.write(files.join(drafts, name))
            # Readers go by the index, so it comes last.
            for part in sorted(files.names_in(drafts), key=lambda part: part.endswith(".index")):
                files.commit(files.join(drafts, part), files.join(self._folder, part))
            self._number += 1
            self._recent.append(prefix)
            self._rotate()
        except (OSError, tf.errors.OpError) as error:
            cause = getattr(error, "strerror", None) or getattr(error, "message", error)
            newest = f" The newest whole one is {self._recent[-1]}." if self._recent else ""
            raise RunError(
                f"Checkpoint {prefix} could not be written: {cause}.{newest} "
                "Free some space, then run the same command to go on."
            ) from None
        finally:
            with contextlib.suppress(OSError):
                files.remove(drafts)
        return prefix

    def forget(self, prefix: str) -> None:
        """Sets a damaged checkpoint aside, so that it neither counts nor is found again."""
        files.commit(f"{prefix}.index", f"{prefix}.index.damaged")
        self._recent = [other for other in self._recent if other != prefix]

    def _rotate(self) -> None:
        expired, self._recent = self._recent[: -self._kept], self._recent[-self._kept :]
        names = [os.path.basename(prefix) for prefix in self._recent]
        lines = [f'model_checkpoint_path: "{names[-1]}"\n']
        lines += [f'all_model_checkpoint_paths: "{name}"\n' for name in names]
        files.write(files.join(self._folder, "checkpoint"), "".join(lines))
        for prefix in expired:
            if time.monotonic() - self._last_preserved >= self._keep_every_seconds:
                self._last_preserved = time.monotonic()
                continue
            files.remove(f"{prefix}.index")
            for name in files.names_in(self._folder):
                if name.startswith(f"{os.path.basename(prefix)}.data-"):
                    files.remove(files.join(self._folder, name))


def _is_ours(prefix: str) -> bool:
    return os.path.basename(prefix).startswith("ckpt-") and bool(number_of(prefix))
