"""Adds Keras-style `trainable`, `weights` and `trainable_weights` to a model's submodules.

In this file, an "edge" is an attribute, such as `_feature_extractor`, that links a module to a
child module. TensorFlow builds checkpoint keys from the names of these attributes.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.weights.layout import Layout
from slim.batch_norm import BatchNorm


class Freezer:
    """Tracks which of a model's variables the user has frozen.

    A batch norm layer whose variables are frozen also stops updating its moving statistics. This
    class is not a `tf.Module`, so that it adds nothing to checkpoints.
    """

    def __init__(self, layout: Layout) -> None:
        layers = [stored.layer for stored in layout]
        self._norms = [(layer, layer.style) for layer in layers if isinstance(layer, BatchNorm)]
        self._frozen: set[Any] = set()

    def is_trainable(self, variable: tf.Variable) -> bool:
        return variable.trainable and variable.ref() not in self._frozen

    def set_trainable(self, variables: Iterable[tf.Variable], trainable: bool) -> None:
        """Freezes or unfreezes variables.

        As in Keras, a frozen batch norm uses its moving statistics and does not update them. A
        batch norm that the config freezes stays frozen.
        """
        references = {variable.ref() for variable in variables}
        if trainable:
            self._frozen -= references
        else:
            self._frozen |= references
        for norm, configured_style in self._norms:
            is_frozen = configured_style.frozen or norm.moving_mean.ref() in self._frozen
            norm.style = replace(configured_style, frozen=is_frozen)


class LayerGroup(tf.Module):
    """A group of a model's layers, which can be frozen together with `trainable = False`.

    Notebooks written for the original API sometimes change a model's settings by assigning to its
    private attributes. This package never reads those attributes, so such an assignment raises
    `UserError` instead of silently doing nothing.
    """

    def __init__(self, freezer: Freezer) -> None:
        super().__init__()
        self._freezer = freezer

    @property
    def trainable(self) -> bool:
        """True if the group has at least one trainable variable, or has no variables at all.

        Assign False to freeze all of the group's variables, or True to unfreeze them.
        """
        return bool(self.trainable_variables) or not self.variables

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self._freezer.set_trainable(self.variables, value)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        return [variable for variable in self.variables if self._freezer.is_trainable(variable)]

    @property
    def non_trainable_variables(self) -> list[tf.Variable]:
        return [variable for variable in self.variables if not self._freezer.is_trainable(variable)]

    @property
    def weights(self) -> list[tf.Variable]:
        return list(self.variables)

    trainable_weights = trainable_variables
    non_trainable_weights = non_trainable_variables

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(getattr(type(self), name, None), property):
            # `tf.Module` would skip the setter where the property already has this value.
            object.__setattr__(self, name, value)
            return
        if self._is_upstream_setting(name, value):
            raise UserError(
                f"Setting {name} on a built model has no effect. Change the config, and build the "
                "model again. Only two things can be set on a built model: `model._is_training`, "
                "and `trainable` on the model or on a part of it."
            )
        super().__setattr__(name, value)

    def _is_upstream_setting(self, name: str, value: Any) -> bool:
        """Returns whether `self.<name> = value` tries to change one of upstream's private settings.

        This package never reads those attributes, so the assignment would have no effect.
        """
        is_built = "_freezer" in vars(self)
        is_tensorflows = name.startswith("_self_") or hasattr(tf.Module, name)
        if not is_built or is_tensorflows or not name.startswith("_"):
            return False
        is_new_edge = isinstance(value, tf.Module) and not hasattr(self, name)
        return not is_new_edge


def edges_in(group: tf.Module) -> dict[str, tf.Module]:
    """Returns the direct child modules of `group`, keyed by attribute name."""
    return {edge: child for edge, child in vars(group).items() if isinstance(child, tf.Module)}
