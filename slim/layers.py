"""Convolutions, and the block of convolution, batch norm and activation."""

import collections
import enum
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import tensorflow as tf

from slim import pointwise
from slim.batch_norm import Affine, BatchNorm
from slim.mode import Mode
from slim.style import Activation, KernelStyle, Shape, Style

_Layer = TypeVar("_Layer", bound=tf.Module)

# A 1x1 layer's batch statistics are taken from its input if its output is this many times as wide,
# and the batch has this many pixels for each input channel.
_WIDENING, _PIXELS_PER_CHANNEL = 4, 32


class Kind(enum.Enum):
    FULL = enum.auto()
    DEPTHWISE = enum.auto()
    SEPARABLE = enum.auto()  # Depthwise, then 1x1, with nothing between them.


@dataclass(frozen=True, eq=False)
class Kernel:
    variable: tf.Variable
    style: KernelStyle


class Conv(tf.Module):
    """A convolution with an optional bias. Its kernels are zero until `initialize` draws them."""

    def __init__(
        self,
        scope: str,
        channels: tuple[int, int],
        size: int,
        style: Style,
        *,
        kind: Kind = Kind.FULL,
        stride: int = 1,
        bias: float | None = None,
    ) -> None:
        """`channels` is (in, out). `bias` is the bias's first value, or None for no bias."""
        super().__init__()
        inputs, self.channels = channels
        self.scope, self.size, self.stride = scope, size, stride
        self.explicit_padding = style.explicit_padding

        def kernel(name: str, shape: Shape, kernel_style: KernelStyle) -> tf.Variable:
            variable = tf.Variable(tf.zeros(shape), name=f"{scope}/{name}")
            self.kernels.append(Kernel(variable, kernel_style))
            return variable

        self.kernels: list[Kernel] = []
        self.kernel = self.depthwise_kernel = self.pointwise_kernel = self.bias = None
        if kind is Kind.FULL:
            self.kernel = kernel("kernel", (size, size, *channels), style.kernel)
        else:
            shape = (size, size, inputs, 1)
            self.depthwise_kernel = kernel("depthwise_kernel", shape, style.depthwise)
        if kind is Kind.SEPARABLE:
            self.pointwise_kernel = kernel("pointwise_kernel", (1, 1, *channels), style.pointwise)
        if bias is not None:
            self.bias = tf.Variable(tf.fill([self.channels], bias), name=f"{scope}/bias")

    @property
    def is_pointwise(self) -> bool:
        return self.kernel is not None and self.size == self.stride == 1

    def __call__(self, x: tf.Tensor, mode: Mode, affine: Affine | None = None) -> tf.Tensor:
        """Convolves, with `affine` folded into the weights."""
        kernels = [kernel.variable for kernel in self.kernels]
        bias = self.bias
        if affine is not None:
            scale, shift = affine
            ends_depthwise = kernels[-1] is self.depthwise_kernel
            kernels[-1] = kernels[-1] * (scale[:, tf.newaxis] if ends_depthwise else scale)
            bias = shift if bias is None else bias * scale + shift
        if not self.is_pointwise:
            x = self._spatial(x, kernels.pop(0))
        if kernels and mode.training:
            # A matrix product's gradients are faster. Exporters want the convolution.
            rows = pointwise.as_rows(x) @ tf.squeeze(kernels[0], [0, 1])
            return pointwise.as_maps(rows if bias is None else tf.nn.bias_add(rows, bias), x)
        if kernels:
            x = tf.raw_ops.Conv2D(input=x, filter=kernels[0], strides=[1] * 4, padding="VALID")
        return x if bias is None else tf.nn.bias_add(x, bias)

    def _spatial(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        padding = "SAME"
        if self.explicit_padding and self.stride > 1:
            margins = [(self.size - 1) // 2, self.size // 2]
            x, padding = tf.pad(x, [[0, 0], margins, margins, [0, 0]]), "VALID"
        convolve = tf.raw_ops.DepthwiseConv2dNative if self.kernel is None else tf.raw_ops.Conv2D
        return convolve(
            input=x, filter=kernel, strides=[1, self.stride, self.stride, 1], padding=padding
        )


class Block(tf.Module):
    """A convolution, batch norm if the style has it, and an activation."""

    def __init__(self, conv: Conv, style: Style, norm_scope: str | None = None) -> None:
        super().__init__()
        self.conv, self.activation, self.channels = conv, style.activation, conv.channels
        norm_scope = norm_scope or f"{conv.scope}/BatchNorm"
        self.norm = BatchNorm(norm_scope, conv.channels, style.norm) if style.norm else None

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        if self.norm is None:
            return self.activation(self.conv(x, mode))
        if not self.norm.uses_batch(mode):
            return self.activation(self.conv(x, mode, self.norm.running_affine()))
        if self._widens(x):
            return self._widen(x, self.norm, mode)
        return self.activation(self.norm.normalize_batch(self.conv(x, mode), mode))

    def _widens(self, x: tf.Tensor) -> bool:
        inputs, pixels = x.shape[3], x.shape[:3].num_elements() or 0
        is_plain = self.conv.is_pointwise and self.conv.bias is None
        return is_plain and inputs <= min(self.channels / _WIDENING, pixels / _PIXELS_PER_CHANNEL)

    def _widen(self, x: tf.Tensor, norm: BatchNorm, mode: Mode) -> tf.Tensor:
        """Folds the batch's statistics into the weights, so the wide tensor is written once."""
        rows, weights = pointwise.as_rows(x), tf.squeeze(self.conv.kernel, [0, 1])
        mean, variance = pointwise.product_moments(rows, weights)
        scale, shift = norm.batch_affine(mean, variance, float(rows.shape[0]), mode)
        return pointwise.as_maps(
            self.activation(tf.nn.bias_add(rows @ (weights * scale), shift)), x
        )


def block(
    scope: str,
    channels: tuple[int, int],
    size: int,
    style: Style,
    *,
    kind: Kind = Kind.FULL,
    stride: int = 1,
    linear: bool = False,
) -> Block:
    """Returns a `Block` over a convolution of its own. A `linear` one has no activation."""
    bias = 0.0 if style.has_bias else None
    result = Block(Conv(scope, channels, size, style, kind=kind, stride=stride, bias=bias), style)
    if linear:
        result.activation = Activation.NONE
    return result


def depthwise_block(scope: str, channels: int, size: int, style: Style, stride: int = 1) -> Block:
    return block(scope, (channels, channels), size, style, kind=Kind.DEPTHWISE, stride=stride)


def chain(blocks: list[Block], x: tf.Tensor, mode: Mode) -> tf.Tensor:
    for layer in blocks:
        x = layer(x, mode)
    return x


def dropout(x: tf.Tensor, keep_probability: float, mode: Mode, name: str) -> tf.Tensor:
    if not mode.training or keep_probability == 1:
        return x
    return tf.nn.experimental.stateless_dropout(x, 1 - keep_probability, mode.seed_for(name))


def layers_of(module: tf.Module, kind: type[_Layer]) -> list[_Layer]:
    """Returns each layer of a kind once, in the order in which attributes were assigned."""

    def walk(value: object) -> Iterator[_Layer]:
        if isinstance(value, kind):
            yield value
        elif isinstance(value, tf.Module):
            yield from walk(list(vars(value).values()))
        elif isinstance(value, list):
            for item in value:
                yield from walk(item)

    return list({id(layer): layer for layer in walk(module)}.values())


def kernels_of(module: tf.Module) -> list[Kernel]:
    return [kernel for conv in layers_of(module, Conv) for kernel in conv.kernels]


def initialize(module: tf.Module, seed: int | None) -> None:
    """Draws every kernel. Each depends on the seed and its own name only."""
    entropy = np.random.SeedSequence(seed).entropy
    for kernel in kernels_of(module):
        name = zlib.crc32(kernel.variable.name.encode())
        rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=[name]))
        values = kernel.style.initializer(rng, tuple(kernel.variable.shape))
        kernel.variable.assign(values.astype(np.float32))


def penalties(module: tf.Module) -> list[tf.Tensor]:
    """Returns the regularization terms, as scalars."""
    norms = collections.defaultdict(list)  # By their factor, which keeps the graph small.
    for kernel in kernels_of(module):
        if kernel.style.l2:
            norms[kernel.style.l2].append(tf.nn.l2_loss(kernel.variable))
        if kernel.style.l1:
            norms[kernel.style.l1].append(tf.reduce_sum(tf.abs(kernel.variable)))
    return [factor * tf.add_n(terms) for factor, terms in norms.items()]
