"""Saves a run's best checkpoint in `best/`."""

import contextlib
import math
from collections.abc import Mapping

import tensorflow as tf

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.errors import UserError
from object_detection._src.engine.callbacks.interface import Callback, EvaluationResult, Run
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.weights.store import CheckpointStore

_SAVED_ROOTS = ("model", "averages", "step")


class BestCheckpoint(Callback):
    """Keeps the checkpoint with the best evaluation score so far, even across restarts of a run.

    The score is the run's main metric, such as mAP.
    """

    def __init__(self, run: RunFolder, roots: Mapping[str, object]) -> None:
        """Reads the best evaluation score so far from the run's `best/` folder.

        Args:
            run: The run folder.
            roots: A training checkpoint's top-level objects, by name. Only the model, the moving
                averages and the step are saved, not the optimizer's state.
        """
        self._run = run
        self._score = tf.Variable(-math.inf, dtype=tf.float64, trainable=False)
        kept = {name: roots[name] for name in _SAVED_ROOTS if name in roots}
        self._store = CheckpointStore(
            run.best, kept | {"score": self._score}, keep_every_hours=math.inf, kept=1
        )
        for prefix in prefixes_in(run.best)[-1:]:
            with contextlib.suppress(UserError):  # A damaged checkpoint is soon replaced.
                checkpoint = Checkpoint(prefix)
                checkpoint.verify()
                self._score.assign(checkpoint.scalar("score") or 0.0)

    def on_evaluation(self, run: Run, result: EvaluationResult) -> None:
        if result.score is not None:
            self.save_if_best(result.score)

    def save_if_best(self, score: float) -> None:
        """Saves the current weights, unless an earlier checkpoint had a higher score."""
        if score >= self._score.numpy():
            self._score.assign(score)
            self._store.save()
            self._run.forget_best_config()
