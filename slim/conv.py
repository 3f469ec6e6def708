"""Convolutions of every kind, and fully connected layers as their 1x1 case."""

import enum
from dataclasses import dataclass

import tensorflow as tf

from slim import patches, pointwise, winograd
from slim.batch_norm import Affine
from slim.mode import WEIGHTS, Mode
from slim.style import KernelStyle, Shape, Style

# Output pixels for each image. With a stride, patches overlap less, and so pay on larger maps.
_SMALL_MAP, _SMALL_STRIDED_MAP = 200, 4000


class Kind(enum.Enum):
    """How a `Conv` connects its inputs to its outputs."""

    FULL = enum.auto()
    DEPTHWISE = enum.auto()
    SEPARABLE = enum.auto()  # Depthwise, then 1x1, with nothing between them.
    TRANSPOSED = enum.auto()  # The stride enlarges the map.
    DENSE = enum.auto()  # 1x1, with its kernel stored as a matrix.


@dataclass(frozen=True, eq=False)
class Kernel:
    """A variable that `initialize` draws and `penalties` regularizes, in any layer."""

    variable: tf.Variable
    style: KernelStyle


class Conv(tf.Module):
    """A convolution with an optional bias. Its kernels are zero until `initialize` draws them."""

    def __init__(
        self,
        scope: str,
        channels: tuple[int, int],
        size: int | tuple[int, int],
        style: Style,
        *,
        kind: Kind = Kind.FULL,
        stride: int = 1,
        dilation: int = 1,
        padding: str = "SAME",
        multiplier: int = 1,
        bias: float | None = None,
    ) -> None:
        """`channels` is (in, out). `bias` is the bias's first value, or None for no bias.

        A separable layer has `multiplier` depthwise filters for each input channel.
        """
        super().__init__()
        inputs, self.channels = channels
        window = (size, size) if isinstance(size, int) else size
        self.scope, self.kind, self.size, self.padding = scope, kind, max(window), padding
        self.stride, self.dilation, self.multiplier = stride, dilation, multiplier
        self.explicit_padding, self.bias_l2 = style.explicit_padding, style.bias_l2

        def kernel(name: str, shape: Shape, kernel_style: KernelStyle) -> tf.Variable:
            variable = tf.Variable(tf.zeros(shape), name=f"{scope}/{name}")
            self.kernels.append(Kernel(variable, kernel_style))
            return variable

        self.kernels: list[Kernel] = []
        self.kernel = self.depthwise_kernel = self.pointwise_kernel = self.bias = None
        shapes = {
            Kind.FULL: (*window, *channels),
            Kind.TRANSPOSED: (*window, self.channels, inputs),
            Kind.DENSE: channels,
        }
        if kind in shapes:
            self.kernel = kernel("kernel", shapes[kind], style.kernel)
        else:
            shape = (*window, inputs, multiplier)
            self.depthwise_kernel = kernel("depthwise_kernel", shape, style.depthwise)
        if kind is Kind.SEPARABLE:
            shape = (1, 1, inputs * multiplier, self.channels)
            self.pointwise_kernel = kernel("pointwise_kernel", shape, style.pointwise)
        if bias is not None:
            self.bias = tf.Variable(tf.fill([self.channels], bias), name=f"{scope}/bias")

    @property
    def is_pointwise(self) -> bool:
        return self.kind in (Kind.FULL, Kind.DENSE) and self.size == self.stride == 1

    @property
    def is_depthwise(self) -> bool:
        """Whether the layer runs a depthwise convolution. With a multiplier, it runs a full one."""
        return self.depthwise_kernel is not None and self.multiplier == 1

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Convolves [B, H, W, C]."""
        return mode.quantized(self.apply(x, mode), self.scope)

    def apply(
        self, x: tf.Tensor, mode: Mode, affine: Affine | None = None, *, folds: bool = True
    ) -> tf.Tensor:
        """The same as the first half of a layer, with `affine` folded into the weights.

        Without `folds`, the kernel is only rounded as it will be once that is folded in.
        """
        kernel, bias = self._weights(mode, affine, folds)
        x, bias = tf.cast(x, mode.dtype), None if bias is None else tf.cast(bias, mode.dtype)
        if self.kind is Kind.SEPARABLE and self.multiplier == 1:
            own = f"{self.scope}/separable_conv2d"
            first = mode.quantized(self.depthwise_kernel, own, WEIGHTS)
            x = mode.quantized(self._convolve(x, first, mode, depthwise=True), own)
            return _convolve_1x1(x, kernel, bias, mode)
        if self.is_pointwise:
            return _convolve_1x1(x, kernel, bias, mode)
        if self.kind is Kind.TRANSPOSED:
            x = self._convolve_transposed(x, kernel)
        else:
            x = self._convolve(x, kernel, mode, depthwise=self.kind is Kind.DEPTHWISE)
        return x if bias is None else tf.nn.bias_add(x, bias)

    def _weights(
        self, mode: Mode, affine: Affine | None, folds: bool
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns the last kernel, and the bias."""
        kernel, bias = self.kernels[-1].variable, self.bias
        if self.multiplier > 1:
            # On an image's three channels, one full convolution is faster than its two factors.
            mixing = tf.reshape(kernel, [-1, self.multiplier, self.channels])
            kernel = tf.einsum("hwim,imo->hwio", self.depthwise_kernel, mixing)
        if affine is None:
            return mode.quantized(kernel, self.scope, WEIGHTS), bias
        scale, shift = affine
        outputs_first = self.kind in (Kind.DEPTHWISE, Kind.TRANSPOSED)
        factor = scale[:, tf.newaxis] if outputs_first else scale
        if folds:
            kernel = mode.quantized(kernel * factor, self.scope, WEIGHTS)
            return kernel, shift if bias is None else bias * scale + shift
        folded = kernel * (factor := tf.stop_gradient(factor))
        error = tf.math.divide_no_nan(mode.quantized(folded, self.scope, WEIGHTS) - folded, factor)
        return kernel + tf.stop_gradient(error), bias

    def _convolve(
        self, x: tf.Tensor, kernel: tf.Tensor, mode: Mode, *, depthwise: bool = False
    ) -> tf.Tensor:
        kernel = tf.cast(kernel, x.dtype)
        if self.dilation > 1:
            return tf.nn.convolution(x, kernel, padding="SAME", dilations=self.dilation)
        padding = self.padding
        if self.explicit_padding and self.stride > 1 and self.size > 1:
            margins = [(self.size - 1) // 2, self.size // 2]
            x, padding = tf.pad(x, [[0, 0], margins, margins, [0, 0]]), "VALID"
        is_plain = self.stride == 1 and padding == "SAME" and not depthwise
        has_precision = x.dtype == tf.float32  # Winograd's transforms magnify rounding errors.
        if mode.for_cpu and is_plain and has_precision and winograd.is_faster(x, kernel):
            return winograd.convolve(x, kernel)
        most = _SMALL_MAP if self.stride == 1 else _SMALL_STRIDED_MAP * self.stride**2
        is_small = x.shape.is_fully_defined() and x.shape[1] * x.shape[2] <= most
        if mode.for_cpu and is_small and not depthwise:
            return patches.convolve(x, kernel, self.stride, padding)
        convolve = tf.raw_ops.DepthwiseConv2dNative if depthwise else tf.raw_ops.Conv2D
        return convolve(
            input=x, filter=kernel, strides=[1, self.stride, self.stride, 1], padding=padding
        )

    def _convolve_transposed(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        shape = tf.shape(x) * [1, self.stride, self.stride, 0] + [0, 0, 0, self.channels]
        y = tf.nn.conv2d_transpose(x, tf.cast(kernel, x.dtype), shape, self.stride)
        y.set_shape([x.shape[0], *(side and side * self.stride for side in x.shape[1:3]), None])
        return y


def _convolve_1x1(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None, mode: Mode) -> tf.Tensor:
    """A 1x1 convolution. As a matrix product its gradients are faster; exporters want it as is."""
    kernel = tf.cast(kernel, x.dtype)
    if mode.training or kernel.shape.rank == 2:
        rows = pointwise.as_rows(x) @ pointwise.as_rows(kernel)
        return pointwise.as_maps(rows if bias is None else tf.nn.bias_add(rows, bias), x)
    x = tf.raw_ops.Conv2D(input=x, filter=kernel, strides=[1] * 4, padding="VALID")
    return x if bias is None else tf.nn.bias_add(x, bias)
