"""The settings that a group of layers shares: initializers, penalties, batch norm, activation."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

Shape = tuple[int, ...]
Initializer = Callable[[np.random.Generator, Shape], NDArray[np.float64]]
Fan = Literal["in", "out", "average"]

# The standard deviation of a unit normal that is cut at -2 and 2.
_TRUNCATED_STDDEV = 0.87962566


def normal(stddev: float, mean: float = 0.0) -> Initializer:
    return lambda rng, shape: rng.normal(mean, stddev, shape)


def truncated_normal(stddev: float, mean: float = 0.0) -> Initializer:
    def draw(rng: np.random.Generator, shape: Shape) -> NDArray[np.float64]:
        values = rng.standard_normal(math.prod(shape))
        while (outliers := np.flatnonzero(np.abs(values) > 2)).size:
            values[outliers] = rng.standard_normal(outliers.size)
        return mean + stddev * values.reshape(shape)

    return draw


def variance_scaling(factor: float, fan: Fan, *, uniform: bool) -> Initializer:
    """Values with a variance of `factor` over the fan, for a kernel of shape [..., in, out]."""

    def draw(rng: np.random.Generator, shape: Shape) -> NDArray[np.float64]:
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


@dataclass(frozen=True)
class NormStyle:
    decay: float = 0.999
    epsilon: float = 0.001
    center: bool = True
    scale: bool = True
    frozen: bool = False  # Use the running statistics in training too.


class Activation(enum.Enum):
    NONE = enum.auto()
    RELU = enum.auto()
    RELU_6 = enum.auto()
    SWISH = enum.auto()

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


@dataclass(frozen=True)
class Style:
    kernel: KernelStyle
    depthwise: KernelStyle
    pointwise: KernelStyle  # The second half of a separable convolution.
    activation: Activation
    norm: NormStyle | None
    force_bias: bool = False
    explicit_padding: bool = False  # Pad alike at every input size, unlike "SAME".

    @property
    def has_bias(self) -> bool:
        return self.force_bias or self.norm is None or not self.norm.center
