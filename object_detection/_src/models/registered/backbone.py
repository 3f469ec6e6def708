"""Gives a user's network the `Backbone` interface, and checks its feature maps."""

import logging
import math
from collections.abc import Collection, Sequence
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.models.registered.foreign_network import ForeignNetwork
from object_detection._src.models.registered.registry import registered_function
from slim.backbone import Backbone
from slim.mode import Mode

logger = logging.getLogger(__name__)

_LEVELS = range(9)
_TRIAL_SIZE = (256, 256)  # For a model whose input has no fixed size.


class RegisteredBackbone(Backbone):
    """A backbone that the user registered.

    A feature map of level L has a stride of 2**L pixels. The level is inferred from the map's size.
    """

    def __init__(
        self,
        name: str,
        prefix: str,
        *,
        size: tuple[int, int] | None,
        channels: int,
        levels: Collection[int],
    ) -> None:
        """Builds the user's network by calling the function that is registered under `name`.

        Args:
            name: The name that the backbone is registered under.
            prefix: The start of each weight's name. These names appear in messages, and the
                config's `freeze_variables` patterns are matched against them.
            size: The height and width of the model's input, if they are fixed.
            channels: The number of channels in an input image.
            levels: The feature map levels that the detector needs. Level L has a stride of 2**L.

        Raises:
            UserError: If the network does not return feature maps of these levels.
        """
        super().__init__()
        size = size or _TRIAL_SIZE
        self.key_prefix = f"registered_{name}/"
        self._registered_name = name
        self._has_warned = False
        blank_image = tf.zeros([1, *size, channels])
        self._network = ForeignNetwork(name, registered_function(name), blank_image)
        self._levels = _levels_of(name, self._network.example, size)
        _check_levels(name, self._levels, needed=levels)
        for level, feature_map in zip(self._levels, self._network.example, strict=True):
            self.channels[level] = feature_map.shape[3]
        # Weights are stored by position, because Keras numbers its layers anew in each process.
        self.weights = [
            _Weight(f"{prefix}/{name}/{index}", variable)
            for index, variable in enumerate(self._network.variables)
        ]

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        return images  # The user's network does its own preprocessing.

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        feature_maps = self._network(images, mode)
        if mode.seed is not None and tf.inside_function():
            self._warn_of_unseeded_ops(tf.compat.v1.get_default_graph())
        return {
            level: tf.ensure_shape(tf.cast(x, tf.float32), [None, None, None, self.channels[level]])
            for level, x in zip(self._levels, feature_maps, strict=True)
        }

    def _warn_of_unseeded_ops(self, graph: tf.Graph) -> None:
        """Warns once if the graph has stateful random ops, which ignore the run's seed."""
        for op in graph.get_operations():
            if "Random" in op.type and op.op_def.is_stateful and not self._has_warned:
                self._has_warned = True
                logger.warning(
                    "The backbone %r draws random numbers without a seed (%s), so this run cannot "
                    "be resumed exactly. Use keras.layers.Dropout, or give the module's __call__ "
                    "an argument `seed` and pass that to TensorFlow's stateless random ops.",
                    self._registered_name,
                    op.name,
                )


class _Weight(tf.Module):
    """Wraps one variable of the user's network, so that checkpoints can store it like a layer."""

    def __init__(self, scope: str, variable: tf.Variable) -> None:
        super().__init__()
        self.scope = scope
        self.value = variable


def _levels_of(name: str, outputs: Sequence[Any], size: tuple[int, int]) -> list[int]:
    """Returns the level (log2 of the stride) of each output, for an image of `size` (H, W).

    `name` is the backbone's name. Raises `UserError` if an output is not a feature map.
    """
    levels = []
    for output in outputs:
        if not tf.is_tensor(output) or output.shape.rank != 4:
            raise UserError(
                f"The backbone {name!r} returns {getattr(output, 'shape', output)!s:.80}, which is "
                "not a feature map [batch, height, width, channels]. Return a list or a dict of "
                "feature maps, without pooling or a classifier."
            )
        level = _level_of(output.shape[1:3], size)
        if level is not None:
            levels.append(level)
            continue
        problem = (
            f"The backbone {name!r} returns a feature map of shape {output.shape} for an image of "
            f"{size[1]}x{size[0]} pixels."
        )
        if _level_of(output.shape[2:], size) is not None:
            raise UserError(f"{problem} Its channels seem to come first. Put them last.")
        raise UserError(
            f"{problem} A map's height and width must be the image's, divided by a power of 2. Use "
            'strides of 2, with padding="same".'
        )
    return levels


def _level_of(map_size: Sequence[int], image_size: tuple[int, int]) -> int | None:
    """Returns L such that `map_size` is `image_size` / 2**L, rounded up or down, or else None."""
    for level in _LEVELS:
        exact_sides = [side / 2**level for side in image_size]
        if all(
            side in (math.floor(exact), math.ceil(exact))
            for side, exact in zip(map_size, exact_sides, strict=True)
        ):
            return level
    return None


def _check_levels(name: str, levels: Sequence[int], *, needed: Collection[int]) -> None:
    """Raises `UserError` unless the backbone returns exactly one feature map per needed level.

    `levels` has the level (log2 of the stride) of each map that the backbone `name` returns.
    """
    if any(levels.count(level) != 1 for level in needed):
        raise UserError(
            f"The backbone {name!r} returns feature maps with the strides "
            f"{[2**level for level in levels]}, but the model needs one map for each of the "
            f"strides {[2**level for level in needed]}. Return maps with those strides, or change "
            "min_level and max_level in the config's feature_extractor."
        )
