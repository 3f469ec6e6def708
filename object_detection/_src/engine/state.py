"""Defines `TrainingState`, the variables that a training checkpoint saves and restores."""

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

    The input pipeline's position is not saved, because the seed and the step determine it.
    """

    def __init__(self, layout: Layout, optimizer: Optimizer, seed: int) -> None:
        self._layout = layout
        self.optimizer = optimizer
        self.step = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.seed = tf.Variable(seed, dtype=tf.int64, trainable=False)

    def roots(self) -> dict[str, object]:
        """Returns the objects to save in a checkpoint, by name: "model", "optimizer" and so on."""
        optimizer = self.optimizer
        slots = {name: self._tree(values) for name, values in optimizer.slots.items()}
        roots: dict[str, object] = {
            "model": object_tree(self._layout),
            "step": self.step,
            "seed": self.seed,
            "optimizer": tf.train.Checkpoint(updates=optimizer.updates, slots=slots),
        }
        if optimizer.averages:
            roots["averages"] = self._tree(optimizer.averages)
        return roots

    def restore(self, checkpoint: Checkpoint) -> None:
        """Loads the weights, the step and the optimizer's state from a checkpoint.

        Optimizer slots that the checkpoint lacks keep their initial values, with a warning. Moving
        averages that the checkpoint lacks start from the loaded weights.
        """
        checkpoint.load(self._layout)
        self.step.assign(checkpoint.step)
        optimizer = self.optimizer
        slots_restored = [
            self._restore(checkpoint, f"optimizer/slots/{name}", values)
            for name, values in optimizer.slots.items()
        ]
        if all(slots_restored):
            optimizer.updates.assign(checkpoint.scalar("optimizer/updates"))
        elif checkpoint.step:
            logger.warning(
                "%s has no state for this optimizer, so the optimizer is reinitialized.",
                checkpoint.prefix,
            )
        for variable, average in zip(optimizer.variables, optimizer.averages, strict=False):
            average.assign(variable)
        self._restore(checkpoint, "averages", optimizer.averages)

    def is_finite(self) -> bool:
        """Returns whether all of the model's variables are free of NaN and infinity."""
        variables = (v for stored in self._layout for v in stored.variables.values())
        return all(np.isfinite(variable.numpy()).all() for variable in variables)

    def _by_variable(self, values: Sequence[tf.Variable]) -> dict[int, tf.Variable]:
        """Maps the `id()` of each trained variable to its optimizer slot or moving average.

        `values` has one slot or moving average for each of the optimizer's variables, in the same
        order.
        """
        return dict(zip(map(id, self.optimizer.variables), values, strict=False))

    def _tree(self, values: Sequence[tf.Variable]) -> tf.Module:
        """Returns a module tree that saves optimizer slots or moving averages in a checkpoint.

        The tree mirrors the model's, so that each slot or average in `values` is saved under the
        same path as the weight that it belongs to.
        """
        by_variable = self._by_variable(values)
        return object_tree(self._layout, lambda variable: by_variable.get(id(variable)))

    def _restore(self, checkpoint: Checkpoint, root: str, values: Sequence[tf.Variable]) -> bool:
        """Loads optimizer slots or moving averages from a checkpoint into `values`.

        `root` is the prefix of their keys, such as "averages". Returns whether the checkpoint has
        all of them.
        """
        missing = self._by_variable(values)
        for variable, value in checkpoint.values(self._layout, root):
            if id(variable) in missing:
                missing.pop(id(variable)).assign(value)
        return not missing
