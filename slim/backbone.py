"""Defines the interface between a backbone network and the detectors that use it."""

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

Weights = dict[str, NDArray[Any]]  # Arrays by name.


def to_unit_range(images: tf.Tensor) -> tf.Tensor:
    """Maps pixel values from the range 0 to 255 to the range -1 to 1."""
    return images * (2.0 / 255.0) - 1.0


def standardized(images: tf.Tensor) -> tf.Tensor:
    """Standardizes RGB values from 0 to 255 with ImageNet's mean and standard deviation."""
    return (images / 255.0 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)


class Backbone(tf.Module, abc.ABC):
    """A network that computes feature maps by level. Level n has a stride of 2^n pixels."""

    # A prefix for the checkpoint keys, to tell apart networks that differ only in their strides.
    key_prefix = ""

    def __init__(self) -> None:
        super().__init__()
        self.channels: dict[int, int] = {}  # The channel count of each level's feature map.
        self.frozen_names: frozenset[str] = frozenset()  # The names of frozen variables.

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        """Maps RGB values from 0 to 255 to the range that the network expects."""
        return to_unit_range(images)

    @abc.abstractmethod
    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        """Returns the feature maps [B, h, w, C] by level, for normalized images [B, H, W, C]."""


@dataclass(frozen=True)
class BackboneSpec:
    """Describes how to build a backbone and how to convert its pretrained weights.

    The weights come from a model hub. `factory.BACKBONES` holds one spec for each backbone name.
    """

    # Takes a prefix for the variables' names, the image's channel count, a style and a width.
    build: Callable[[str, int, Style, Width], Backbone]
    style: Style  # The style that the published weights were trained with.
    # Transposes a hub's weights and renames them to the variables' names, without the prefix.
    # Returns None if the weights belong to another network.
    convert: Callable[[Weights], Weights | None]


class StagedBackbone(Backbone):
    """A backbone that runs a sequence of stages, each of which is a list of layers.

    The output of stage n, counted from 1, is the feature map of level n (stride 2^n).
    """

    def __init__(self) -> None:
        super().__init__()
        self.stages: list[list[Layer]] = []

    def add_stage(self, layers: Sequence[Layer], channels: int) -> None:
        """Appends a stage of layers, whose output has `channels` channels."""
        self.stages.append(list(layers))
        self.channels[len(self.stages)] = channels

    def freeze(self, count: int) -> None:
        """Freezes the first `count` stages, including their batch norm statistics."""
        modules = layers_of(self.stages[:count], tf.Module)
        self.frozen_names = frozenset(v.name for module in modules for v in module.variables)
        for norm in layers_of(modules, BatchNorm):
            norm.style = replace(norm.style, frozen=True)

    def detach_last_stage(self) -> tuple[list[Layer], int]:
        """Removes the last stage, and returns its layers and its output channel count.

        Faster R-CNN runs these layers on each region proposal, and not on the whole image.
        """
        level = len(self.stages)
        return self.stages.pop(), self.channels.pop(level)

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        levels = {}
        x = images
        for level, stage in enumerate(self.stages, start=1):
            x = chain(stage, x, mode)
            levels[level] = x
        return levels
