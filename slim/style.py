"""The settings that a group of layers shares: initializers, penalties, batch norm, activation."""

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
    return lambda rng, shape: rng.normal(mean, stddev, shape)


def truncated_normal(stddev: float, mean: float = 0.0) -> Initializer:
    def draw(rng: np.random.Generator, shape: Shape) -> NDArray[np.floating[Any]]:
        values = rng.standard_normal(math.prod(shape), np.float32)
        outliers = np.flatnonzero(np.abs(values) > 2)
        while outliers.size:
            values[outliers] = rng.standard_normal(outliers.size)
            outliers = outliers[np.abs(values[outliers]) > 2]
        return mean + stddev * values.reshape(shape)

    return draw


def variance_scaling(factor: float, fan: Fan, *, uniform: bool) -> Initializer:
    """Values with a variance of `factor` over the fan, for a kernel of shape [..., in, out]."""

    def draw(rng: np.random.Generator, shape: Shape) -> NDArray[np.floating[Any]]:
        channels = {"in": shape[-2], "out": shape[-1], "average": (shape[-2] + shape[-1]) / 2}[fan]
        stddev = math.sqrt(factor / (channels * math.prod(shape[:-2])))
        if uniform:
            return rng.uniform(-1, 1, shape) * math.sqrt(3) * stddev
        return truncated_normal(stddev / _TRUNCATED_STDDEV)(rng, shape)

    return draw


@dataclass(frozen=True)
class KernelStyle:
    """How a kernel starts, and its penalty: `l1 * sum(|w|) + l2 * sum(w^2) / 2`."""

    initializer: Initializer
    l1: float = 0.0
    l2: float = 0.0


GLOROT = KernelStyle(variance_scaling(1.0, "average", uniform=True))
HE = KernelStyle(variance_scaling(2.0, "in", uniform=False))

# Maps a layer's channel count in the full-size network to its count in this one.
Width = Callable[[int], int]


def scaled_width(multiplier: float, minimum: int) -> Width:
    return lambda channels: max(int(channels * multiplier), minimum)


def rounded_width(multiplier: float, minimum: int) -> Width:
    """As `scaled_width`, to the nearest multiple of 8 that loses no more than a tenth."""

    def width(channels: int) -> int:
        exact = channels * multiplier
        nearest = max(int(exact + 4) // 8 * 8, minimum)
        return nearest + 8 if nearest < 0.9 * exact else nearest

    return width


@dataclass(frozen=True)
class NormStyle:
    """Batch norm's settings."""

    decay: float = 0.999
    epsilon: float = 0.001
    center: bool = True
    scale: bool = True
    frozen: bool = False  # Use the running statistics in training too.
    synchronized: bool = False  # Take a batch's statistics over all replicas.


class Activation(enum.Enum):
    """An activation function, by its name in configs."""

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
    """How a group of convolutions is initialized, penalized, normalized and activated."""

    kernel: KernelStyle
    depthwise: KernelStyle
    pointwise: KernelStyle  # The second half of a separable convolution.
    activation: Activation
    norm: NormStyle | None
    force_bias: bool = False
    bias_l2: float = 0.0
    explicit_padding: bool = False  # Pad alike at every input size, unlike "SAME".

    @classmethod
    def plain(cls, kernel: KernelStyle, activation: Activation, norm: NormStyle | None) -> "Style":
        return cls(kernel, kernel, kernel, activation, norm)

    def frozen_if(self, frozen: bool) -> "Style":
        return replace(self, norm=replace(self.norm, frozen=True)) if frozen and self.norm else self

    @property
    def has_bias(self) -> bool:
        return self.force_bias or self.norm is None or not self.norm.center
