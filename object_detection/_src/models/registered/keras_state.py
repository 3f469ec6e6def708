"""Runs the Keras layers of a user's network statelessly, on copies of their weights.

Training thus never changes a layer that the user's program holds. Dropout uses the step's seed, so
a resumed run gives the same results as an uninterrupted run.
"""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from slim.mode import Mode

_SEED_SHAPE = (2,)


class KerasState:
    """Copies of Keras layers' weights, which the layers use in place of their own when called.

    Attributes:
        copies: A `tf.Variable` for each of the weights.
    """

    def __init__(self, name: str, layers: Sequence[Any], weights: Sequence[Any]) -> None:
        """Copies `weights`, which belong to `layers`. `name` is the prefix of the copies' names."""
        self._weights = weights
        self.copies = [
            tf.Variable(weight.numpy(), trainable=weight.trainable, name=f"{name}/{index}")
            for index, weight in enumerate(weights)
        ]
        self._momenta = _momenta(layers)
        # Keras creates its global seed generator on first use, which must not be inside a graph.
        sys.modules["keras"].random.uniform([])

    @contextlib.contextmanager
    def in_place(self, mode: Mode, seed_of: Callable[[int], tf.Tensor]) -> Iterator[None]:
        """Makes the Keras layers use the copies of their weights within the `with` block.

        In training, updates to batch norm's moving statistics are written to the copies when the
        block ends.

        Args:
            mode: The settings of the forward pass.
            seed_of: Returns the seed, int64 [2], of the n-th random generator that the layers use.
        """
        values = [tf.convert_to_tensor(copy) for copy in self.copies]
        state = list(zip(self._weights, values, strict=True))
        with _seeding_scope(state, seed_of) as scope:
            before = [scope.get_current_value(weight) for weight in self._weights]
            yield
        if not mode.training:
            return
        for weight, copy, old in zip(self._weights, self.copies, before, strict=True):
            new = scope.get_current_value(weight)
            if new is not old:
                copy.assign(self._warmed_up(weight, old, new, mode), read_value=False)

    def _warmed_up(self, weight: Any, old: tf.Tensor, new: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns a batch norm moving statistic's new value, using a lower momentum in early steps.

        `old` and `new` are the values of `weight` before and after Keras's own update. The change
        between them is rescaled to match the lower momentum. If `weight` is not a moving mean or
        variance, `new` is returned unchanged.

        With the usual momentum of 0.99 or 0.999, the statistics would not converge in a short run.
        The model would then predict badly, although its training loss is low.
        """
        momentum = self._momenta.get(id(weight))
        if momentum is None:
            return new
        _, batch_share = mode.averaging_shares(momentum)
        return old + (new - old) * (batch_share / (1 - momentum))


def _seeding_scope(state: Sequence[Any], seed_of: Callable[[int], tf.Tensor]) -> Any:
    """Returns a `keras.StatelessScope` that seeds each random generator when it is first read.

    The scope also seeds Keras's global generator, which belongs to no layer.
    """
    base: Any = sys.modules["keras"].StatelessScope
    numbers = itertools.count()

    class SeedingScope(base):
        def get_current_value(self, variable: Any) -> Any:
            value = super().get_current_value(variable)
            is_seed = tuple(variable.shape) == _SEED_SHAPE and "int" in variable.dtype
            if value is None and is_seed:
                value = tf.cast(seed_of(next(numbers)), variable.dtype)
                self.add_update((variable, value))
            return value

    return SeedingScope(state)


def _momenta(layers: Iterable[Any]) -> dict[int, float]:
    """Maps the `id()` of each batch norm's moving mean and variance to that layer's momentum."""
    momenta = {}
    for layer in layers:
        is_batch_norm = isinstance(layer, sys.modules["keras"].layers.BatchNormalization)
        if is_batch_norm and layer.built and layer.momentum < 1:
            momenta[id(layer.moving_mean)] = layer.momentum
            momenta[id(layer.moving_variance)] = layer.momentum
    return momenta
