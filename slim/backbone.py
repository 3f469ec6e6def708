"""What every backbone offers to a detector."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from slim.batch_norm import BatchNorm
from slim.layers import Layer, chain
from slim.mode import Mode
from slim.style import Style, Width
from slim.weights import layers_of

Weights = dict[str, NDArray[Any]]


def to_unit_range(images: tf.Tensor) -> tf.Tensor:
    return images * (2.0 / 255.0) - 1.0


def standardized(images: tf.Tensor) -> tf.Tensor:
    """By ImageNet's mean and standard deviation."""
    return (images / 255.0 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)


class Backbone(tf.Module, abc.ABC):
    """A network that gives feature maps by level. Level n has a stride of 2^n pixels."""

    # Sets its checkpoint keys apart from those of a network with the same shapes and other strides.
    key_prefix = ""

    def __init__(self) -> None:
        super().__init__()
        self.channels: dict[int, int] = {}  # Of each level's feature map.
        self.frozen_names: frozenset[str] = frozenset()  # Of variables that training leaves alone.

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        """Maps RGB values from 0 to 255 to the range that the network expects."""
        return to_unit_range(images)

    @abc.abstractmethod
    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        """Returns the feature maps of normalized images."""


@dataclass(frozen=True)
class BackboneSpec:
    """A row of the backbone table: all that a detector needs to know to use a backbone."""

    # Takes the prefix of its variables' names, the image's channels, a style and a width.
    build: Callable[[str, int, Style, Width], Backbone]
    style: Style  # The one that its published weights were trained with.
    # Renames and transposes a hub's weights to its variables' names, less the prefix. Returns None
    # if they are another network's.
    convert: Callable[[Weights], Weights | None]


class StagedBackbone(Backbone):
    """One layer after another, where each stage ends at the next level."""

    def __init__(self) -> None:
        super().__init__()
        self.stages: list[list[Layer]] = []

    def add_stage(self, layers: Sequence[Layer], channels: int) -> None:
        self.stages.append(list(layers))
        self.channels[len(self.stages)] = channels

    def freeze(self, count: int) -> None:
        """Keeps the first stages as they are, batch norm's statistics included."""
        modules = layers_of(self.stages[:count], tf.Module)
        self.frozen_names = frozenset(v.name for module in modules for v in module.variables)
        for norm in layers_of(modules, BatchNorm):
            norm.style = replace(norm.style, frozen=True)

    def detach_last_stage(self) -> tuple[list[Layer], int]:
        """Returns its layers and output channels. Faster R-CNN runs them on each region."""
        level = len(self.stages)
        return self.stages.pop(), self.channels.pop(level)

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        levels, x = {}, images
        for level, stage in enumerate(self.stages, start=1):
            levels[level] = x = chain(stage, x, mode)
        return levels
