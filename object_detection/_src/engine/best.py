"""Keeps the best checkpoint in `best/`, and counts the evaluations since."""

import contextlib
import math
from collections.abc import Mapping

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.weights.store import CheckpointStore

_WEIGHTS = ("model", "averages", "step")


class BestCheckpoint:
    """The weights that have the highest main metric so far, in this process or an earlier one."""

    def __init__(self, run: RunFolder, roots: Mapping[str, object]) -> None:
        """`roots` are a checkpoint's. The optimizer's state is left out."""
        self._run = run
        self._score = tf.Variable(-math.inf, dtype=tf.float64, trainable=False)
        kept = {name: roots[name] for name in _WEIGHTS if name in roots}
        self._store = CheckpointStore(
            run.best, kept | {"score": self._score}, keep_every_hours=math.inf, kept=1
        )
        for prefix in prefixes_in(run.best)[-1:]:
            with contextlib.suppress(UserError):  # A damaged one is soon replaced.
                checkpoint = Checkpoint(prefix)
                checkpoint.verify()
                self._score.assign(checkpoint.scalar("score") or 0.0)

    def save_if_best(self, score: float) -> None:
        """Saves the weights as they are now, unless earlier ones scored higher."""
        if score >= self._score.numpy():
            self._score.assign(score)
            self._store.save()
            self._run.forget_best_config()


def evaluations_since_best(scores: Mapping[int, float]) -> int:
    """Takes the main metric by step. A tie is no improvement."""
    values = [scores[step] for step in sorted(scores)]
    return len(values) - 1 - values.index(max(values)) if values else 0
