"""The settings that layers share: initializers, regularizers, batch norm and activation."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

Shape = tuple[int, ...]
Initializer = Callable[[np.random.Generator, Shape], NDArray[np.floating[Any]]]
Fan = Literal["in", "out", "average"]

# The standard deviation of a unit normal that is cut at -2 and 2.
_TRUNCATED_STDDEV = 0.87962566


def normal(stddev: float, mean: float = 0.0) -> Initializer:
    """Returns an initializer that draws from a normal distribution."""
    return lambda rng, shape: rng.normal(mean, stddev, shape)


def truncated_normal(stddev: float, mean: float = 0.0) -> Initializer:
    """Returns a normal initializer that redraws any value beyond two standard deviations."""

    def draw(rng: np.random.Generator, shape: Shape) -> NDArray[np.floating[Any]]:
        values = rng.standard_normal(math.prod(shape), np.float32)
        outliers = np.flatnonzero(np.abs(values) > 2)
        while outliers.size:
            values[outliers] = rng.standard_normal(outliers.size)
            outliers = outliers[np.abs(values[outliers]) > 2]
        return mean + stddev * values.reshape(shape)

    return draw


def variance_scaling(factor: float, fan: Fan, *, uniform: bool) -> Initializer:
    """Returns an initializer whose variance is `factor` divided by the fan-in or fan-out.

    Args:
        factor: The variance's numerator. He initialization is 2 with `fan="in"`, and Glorot
            initialization is 1 with `fan="average"`.
        fan: Whether to use the fan-in, the fan-out or their average. Kernels are [..., in, out].
        uniform: Whether to draw from a uniform distribution, and not a truncated normal.
    """

    def draw(rng: np.random.Generator, shape: Shape) -> NDArray[np.floating[Any]]:
        channels = {"in": shape[-2], "out": shape[-1], "average": (shape[-2] + shape[-1]) / 2}[fan]
        stddev = math.sqrt(factor / (channels * math.prod(shape[:-2])))
        if uniform:
            return rng.uniform(-1, 1, shape) * math.sqrt(3) * stddev
        return truncated_normal(stddev / _TRUNCATED_STDDEV)(rng, shape)

    return draw


@dataclass(frozen=True)
class KernelStyle:
    """A kernel's initializer and its regularization, `l1 * sum(|w|) + l2 * sum(w^2) / 2`."""

    initializer: Initializer
    l1: float = 0.0
    l2: float = 0.0


GLOROT = KernelStyle(variance_scaling(1.0, "average", uniform=True))
HE = KernelStyle(variance_scaling(2.0, "in", uniform=False))

# Applies a width multiplier: maps a layer's channel count in the full-size network to the count in
# the scaled network.
Width = Callable[[int], int]


def scaled_width(multiplier: float, minimum: int) -> Width:
    """Returns a function that scales a channel count by `multiplier`.

    The result is rounded down, and is at least `minimum`.
    """
    return lambda channels: max(int(channels * multiplier), minimum)


def rounded_width(multiplier: float, minimum: int) -> Width:
    """Returns a function that scales a channel count and rounds to the nearest multiple of 8.

    The result is at least `minimum`, and is rounded up if rounding down would lose more than 10%.
    """

    def width(channels: int) -> int:
        exact = channels * multiplier
        nearest = max(int(exact + 4) // 8 * 8, minimum)
        if nearest < 0.9 * exact:
            return nearest + 8
        return nearest

    return width


@dataclass(frozen=True)
class NormStyle:
    """The settings of a batch norm layer."""

    decay: float = 0.999
    epsilon: float = 0.001
    center: bool = True
    scale: bool = True
    frozen: bool = False  # Use the running statistics in training too.
    synchronized: bool = False  # Take a batch's statistics over all replicas.


class Activation(enum.Enum):
    """An activation function. Members are callable.

    All members except `HARD_SWISH` have the names that pipeline configs use.
    """

    NONE = enum.auto()
    RELU = enum.auto()
    RELU_6 = enum.auto()
    SWISH = enum.auto()
    HARD_SWISH = enum.auto()  # MobileNet v3's. No config names it.

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        match self:
            case Activation.NONE:
                return x
            case Activation.RELU:
                return tf.nn.relu(x)
            case Activation.RELU_6:
                return tf.nn.relu6(x)
            case Activation.SWISH:
                return x * tf.sigmoid(x)
            case Activation.HARD_SWISH:
                return x * tf.nn.relu6(x + 3.0) * (1 / 6)


@dataclass(frozen=True)
class Style:
    """The initializers, regularizers, batch norm and activation of a group of convolutions."""

    kernel: KernelStyle
    depthwise: KernelStyle
    pointwise: KernelStyle  # The second half of a separable convolution.
    activation: Activation
    norm: NormStyle | None
    force_bias: bool = False  # Add a bias even where batch norm has its own offset.
    bias_l2: float = 0.0
    explicit_padding: bool = False  # Use the same padding at every input size, unlike "SAME".

    @classmethod
    def plain(cls, kernel: KernelStyle, activation: Activation, norm: NormStyle | None) -> "Style":
        """Returns a style that uses one `KernelStyle` for full, depthwise and pointwise kernels."""
        return cls(kernel, kernel, kernel, activation, norm)

    def frozen_if(self, frozen: bool) -> "Style":
        """Returns this style, with its batch norm frozen if `frozen` is true."""
        if frozen and self.norm:
            return replace(self, norm=replace(self.norm, frozen=True))
        return self

    @property
    def has_bias(self) -> bool:
        """Whether convolutions get a bias.

        They do if `force_bias` is set, or if there is no batch norm with a learnt offset (beta).
        """
        return self.force_bias or self.norm is None or not self.norm.center
