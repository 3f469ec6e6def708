"""Convolutions, and the block of convolution, batch norm and activation."""

import enum
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import tensorflow as tf

from slim.batch_norm import BatchNorm
from slim.mode import Mode
from slim.style import Activation, KernelStyle, Shape, Style

_Layer = TypeVar("_Layer", bound=tf.Module)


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

    def __call__(
        self, x: tf.Tensor, affine: tuple[tf.Tensor, tf.Tensor] | None = None
    ) -> tf.Tensor:
        """Convolves. `affine` is a per-channel scale and shift to fold into the weights."""
        kernels = [kernel.variable for kernel in self.kernels]
        bias = self.bias
        if affine is not None:
            scale, shift = affine
            ends_depthwise = kernels[-1] is self.depthwise_kernel
            kernels[-1] = kernels[-1] * (scale[:, tf.newaxis] if ends_depthwise else scale)
            bias = shift if bias is None else bias * scale + shift
        padding = "SAME"
        if self.explicit_padding and self.stride > 1:
            margins = [(self.size - 1) // 2, self.size // 2]
            x, padding = tf.pad(x, [[0, 0], margins, margins, [0, 0]]), "VALID"
        first = tf.raw_ops.DepthwiseConv2dNative if self.kernel is None else tf.raw_ops.Conv2D
        strides = [1, self.stride, self.stride, 1]
        x = first(input=x, filter=kernels[0], strides=strides, padding=padding)
        if self.pointwise_kernel is not None:
            x = tf.raw_ops.Conv2D(input=x, filter=kernels[1], strides=[1] * 4, padding="VALID")
        return x if bias is None else tf.nn.bias_add(x, bias)


class Block(tf.Module):
    """A convolution, batch norm if the style has it, and an activation."""

    def __init__(self, conv: Conv, style: Style, norm_scope: str | None = None) -> None:
        super().__init__()
        self.conv, self.activation, self.channels = conv, style.activation, conv.channels
        norm_scope = norm_scope or f"{conv.scope}/BatchNorm"
        self.norm = BatchNorm(norm_scope, conv.channels, style.norm) if style.norm else None

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        if self.norm is None:
            return self.activation(self.conv(x))
        if self.norm.uses_batch(mode):
            return self.norm(self.conv(x), mode, self.activation)
        return self.activation(self.conv(x, self.norm.affine()))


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
    kernels = kernels_of(module)
    return [k.style.l2 * tf.nn.l2_loss(k.variable) for k in kernels if k.style.l2] + [
        k.style.l1 * tf.reduce_sum(tf.abs(k.variable)) for k in kernels if k.style.l1
    ]
