"""Everything that changes during a run, and so everything that a checkpoint must hold."""

import logging
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from object_detection._src.engine.optimizer import Optimizer
from object_detection._src.weights.layout import Layout, object_tree
from object_detection._src.weights.reader import Checkpoint

logger = logging.getLogger(__name__)


class TrainingState:
    """The weights, the optimizer's state, the step and the seed.

    The input needs no state of its own: it follows from the seed and the step.
    """

    def __init__(self, layout: Layout, optimizer: Optimizer, seed: int) -> None:
        self._layout, self.optimizer = layout, optimizer
        self.step = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.seed = tf.Variable(seed, dtype=tf.int64, trainable=False)

    def roots(self) -> dict[str, object]:
        """Returns a checkpoint's top-level objects by name."""
        optimizer = self.optimizer
        slots = {name: self._tree(values) for name, values in optimizer.slots.items()}
        roots = {
            "model": object_tree(self._layout),
            "step": self.step,
            "seed": self.seed,
            "optimizer": tf.train.Checkpoint(updates=optimizer.updates, slots=slots),
        }
        return roots | {"averages": self._tree(optimizer.averages)} if optimizer.averages else roots

    def restore(self, checkpoint: Checkpoint) -> None:
        checkpoint.load(self._layout)
        self.step.assign(checkpoint.step)
        optimizer = self.optimizer
        whole = [
            self._restore(checkpoint, f"optimizer/slots/{name}", values)
            for name, values in optimizer.slots.items()
        ]
        if all(whole):
            optimizer.updates.assign(checkpoint.scalar("optimizer/updates"))
        elif checkpoint.step:
            logger.warning(
                "%s lacks this optimizer's state, which starts fresh.", checkpoint.prefix
            )
        for variable, average in zip(optimizer.variables, optimizer.averages, strict=False):
            average.assign(variable)
        self._restore(checkpoint, "averages", optimizer.averages)

    def is_finite(self) -> bool:
        variables = (v for stored in self._layout for v in stored.variables.values())
        return all(np.isfinite(variable.numpy()).all() for variable in variables)

    def _by_variable(self, values: Sequence[tf.Variable]) -> dict[int, tf.Variable]:
        return dict(zip(map(id, self.optimizer.variables), values, strict=False))

    def _tree(self, values: Sequence[tf.Variable]) -> tf.Module:
        by_variable = self._by_variable(values)
        return object_tree(self._layout, lambda variable: by_variable.get(id(variable)))

    def _restore(self, checkpoint: Checkpoint, root: str, values: Sequence[tf.Variable]) -> bool:
        """Returns whether the checkpoint had all of them."""
        missing = self._by_variable(values)
        for variable, value in checkpoint.values(self._layout, root):
            if id(variable) in missing:
                missing.pop(id(variable)).assign(value)
        return not missing
