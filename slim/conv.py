"""The convolution layer: full, depthwise, separable, transposed, or fully connected as a 1x1."""

import enum
from dataclasses import dataclass

import tensorflow as tf

from slim import patches, pointwise, winograd
from slim.batch_norm import Affine
from slim.mode import WEIGHTS, Mode
from slim.style import KernelStyle, Shape, Style

# The most output pixels per image for which im2col (`patches.py`) is used on a CPU. Strided patches
# overlap less, so they stay faster on larger maps.
_SMALL_MAP = 200
_SMALL_STRIDED_MAP = 4000
# In bfloat16, the limit is higher for a layer with this many output channels.
_WIDE_CHANNELS = 192
_SMALL_WIDE_MAP = 2000
# With more output channels for each output pixel, a convolution op spends most of its time on
# rearranging the kernel, so im2col is faster for the output and both gradients, even in bfloat16.
_MAX_CHANNELS_PER_PIXEL = 20


class Kind(enum.Enum):
    """The type of convolution that a `Conv` performs."""

    FULL = enum.auto()
    DEPTHWISE = enum.auto()
    SEPARABLE = enum.auto()  # Depthwise, then 1x1, with nothing between them.
    TRANSPOSED = enum.auto()  # The stride enlarges the map.
    DENSE = enum.auto()  # 1x1, with its kernel stored as a matrix.


@dataclass(frozen=True, eq=False)
class Kernel:
    """A layer's weight variable, with its initializer and regularizer (`style`).

    Any kind of layer can hold `Kernel` objects. The functions `weights.initialize` and
    `weights.penalties` search a network for these objects, so they need not know the layers' types.
    """

    variable: tf.Variable
    style: KernelStyle


class Conv(tf.Module):
    """A convolution with an optional bias. Its kernels are zero until `initialize` is called."""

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
        """Creates the layer's variables.

        Args:
            scope: The prefix of the variables' names.
            channels: The numbers of input and output channels.
            size: The kernel's side, or its height and width.
            style: The kernels' initializers and regularizers, and whether padding is explicit.
            kind: The type of convolution.
            stride: The stride, which is the upsampling factor of a transposed convolution.
            dilation: The dilation rate.
            padding: "SAME" or "VALID".
            multiplier: A separable layer's number of depthwise filters for each input channel.
            bias: The bias's initial value, or None for no bias.
        """
        super().__init__()
        inputs, self.channels = channels
        window = (size, size) if isinstance(size, int) else size
        self.scope = scope
        self.kind = kind
        self.size = max(window)
        self.padding = padding
        self.stride = stride
        self.dilation = dilation
        self.multiplier = multiplier
        self.explicit_padding = style.explicit_padding
        self.bias_l2 = style.bias_l2

        def add_kernel(name: str, shape: Shape, kernel_style: KernelStyle) -> tf.Variable:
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
            self.kernel = add_kernel("kernel", shapes[kind], style.kernel)
        else:
            shape = (*window, inputs, multiplier)
            self.depthwise_kernel = add_kernel("depthwise_kernel", shape, style.depthwise)
        if kind is Kind.SEPARABLE:
            shape = (1, 1, inputs * multiplier, self.channels)
            self.pointwise_kernel = add_kernel("pointwise_kernel", shape, style.pointwise)
        if bias is not None:
            self.bias = tf.Variable(tf.fill([self.channels], bias), name=f"{scope}/bias")

    @property
    def is_pointwise(self) -> bool:
        """Whether the layer is a plain 1x1 convolution with a stride of 1."""
        return self.kind in (Kind.FULL, Kind.DENSE) and self.size == self.stride == 1

    @property
    def is_depthwise(self) -> bool:
        """Whether the layer runs a depthwise convolution op.

        False for a separable layer with a depth `multiplier` above 1, because such a layer runs as
        one ordinary convolution.
        """
        return self.depthwise_kernel is not None and self.multiplier == 1

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Convolves feature maps [B, H, W, C].

        The output is fake-quantized if `mode` has quantization turned on.
        """
        return mode.quantized(self.apply(x, mode), self.scope)

    def apply(
        self, x: tf.Tensor, mode: Mode, affine: Affine | None = None, *, folds: bool = True
    ) -> tf.Tensor:
        """Convolves `x` without fake-quantizing the output.

        The caller can then apply an activation before it quantizes the result.

        Args:
            x: [B, H, W, C]: the feature maps.
            mode: The settings of the forward pass.
            affine: A batch norm's scale and shift for each output channel, to fold into the kernel
                and the bias.
            folds: Whether to fold `affine` in. If false, `affine` is used only to simulate
                quantization: the kernel gets the rounding error that the folded kernel would have.
        """
        with mode.preparing_weights():
            kernel, bias = self._weights(mode, affine, folds)
            kernel = tf.cast(kernel, mode.dtype)
            if bias is not None:
                bias = tf.cast(bias, mode.dtype)
        x = tf.cast(x, mode.dtype)
        if self.kind is Kind.SEPARABLE and self.multiplier == 1:
            depthwise_scope = f"{self.scope}/separable_conv2d"
            depthwise_kernel = mode.quantized(self.depthwise_kernel, depthwise_scope, WEIGHTS)
            x = self._convolve(x, depthwise_kernel, mode, depthwise=True)
            x = mode.quantized(x, depthwise_scope)
            return _convolve_1x1(x, kernel, bias, mode)
        if self.is_pointwise:
            return _convolve_1x1(x, kernel, bias, mode)
        if self.kind is Kind.TRANSPOSED:
            x = self._convolve_transposed(x, kernel)
        else:
            x = self._convolve(x, kernel, mode, depthwise=self.kind is Kind.DEPTHWISE)
        if bias is not None:
            x = tf.nn.bias_add(x, bias)
        return x

    def _weights(
        self, mode: Mode, affine: Affine | None, folds: bool
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns the kernel and the bias to use, after batch norm folding and fake quantization.

        For a separable layer, the kernel is the pointwise kernel. With a depth `multiplier` above
        1, the depthwise and pointwise kernels are instead multiplied into one full kernel.
        """
        kernel = self.kernels[-1].variable
        bias = self.bias
        if self.multiplier > 1:
            # On an image's three channels, one full convolution is faster than its two factors.
            mixing = tf.reshape(kernel, [-1, self.multiplier, self.channels])
            kernel = tf.einsum("hwim,imo->hwio", self.depthwise_kernel, mixing)
        if affine is None:
            return mode.quantized(kernel, self.scope, WEIGHTS), bias
        scale, shift = affine
        factor = scale
        if self.kind in (Kind.DEPTHWISE, Kind.TRANSPOSED):
            factor = scale[:, tf.newaxis]  # These kernels' output axis is the second to last.
        if folds:
            kernel = mode.quantized(kernel * factor, self.scope, WEIGHTS)
            if bias is None:
                return kernel, shift
            return kernel, bias * scale + shift
        factor = tf.stop_gradient(factor)
        folded = kernel * factor
        error = tf.math.divide_no_nan(mode.quantized(folded, self.scope, WEIGHTS) - folded, factor)
        return kernel + tf.stop_gradient(error), bias

    def _convolve(
        self, x: tf.Tensor, kernel: tf.Tensor, mode: Mode, *, depthwise: bool = False
    ) -> tf.Tensor:
        """Convolves `x` with `kernel`, by the fastest method for the shapes and the device."""
        kernel = tf.cast(kernel, x.dtype)
        if self.dilation > 1:
            return tf.nn.convolution(x, kernel, padding="SAME", dilations=self.dilation)
        padding = self.padding
        if self.explicit_padding and self.stride > 1 and self.size > 1:
            margins = [(self.size - 1) // 2, self.size // 2]
            x = tf.pad(x, [[0, 0], margins, margins, [0, 0]])
            padding = "VALID"
        is_plain = self.stride == 1 and padding == "SAME" and not depthwise
        is_float32 = x.dtype == tf.float32  # Winograd's transforms magnify rounding errors.
        if mode.for_cpu and is_plain and is_float32 and winograd.is_faster(x, kernel):
            return winograd.convolve(x, kernel)
        if mode.for_cpu and not depthwise and x.shape.is_fully_defined():
            output_pixels = x.shape[1] * x.shape[2] / self.stride**2
            if mode.training and not is_float32 and self._gains_from_matmul_gradient(output_pixels):
                return patches.convolve_with_matmul_gradient(x, kernel, self.stride, padding)
            if self._is_small(output_pixels):
                return patches.convolve(x, kernel, self.stride, padding)
        if depthwise:
            convolve = tf.raw_ops.DepthwiseConv2dNative
        else:
            convolve = tf.raw_ops.Conv2D
        return convolve(
            input=x, filter=kernel, strides=[1, self.stride, self.stride, 1], padding=padding
        )

    def _is_small(self, output_pixels: float) -> bool:
        """Returns whether the output map is so small that im2col beats TensorFlow's convolution.

        `output_pixels` is the height times the width of the output feature map.
        """
        if self.stride > 1:
            return output_pixels <= _SMALL_STRIDED_MAP
        return output_pixels <= _SMALL_MAP

    def _gains_from_matmul_gradient(self, output_pixels: float) -> bool:
        """Returns whether bfloat16 training should compute the kernel's gradient by im2col.

        If so, the output and the input's gradient still use TensorFlow's convolution ops.
        `output_pixels` is the height times the width of the output feature map.
        """
        if self.channels > _MAX_CHANNELS_PER_PIXEL * output_pixels:
            return False
        if self.channels >= _WIDE_CHANNELS and output_pixels <= _SMALL_WIDE_MAP:
            return True
        return self._is_small(output_pixels)

    def _convolve_transposed(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        shape = tf.shape(x) * [1, self.stride, self.stride, 0] + [0, 0, 0, self.channels]
        y = tf.nn.conv2d_transpose(x, kernel, shape, self.stride)
        height, width = (None if side is None else side * self.stride for side in x.shape[1:3])
        y.set_shape([x.shape[0], height, width, None])
        return y


def _convolve_1x1(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None, mode: Mode) -> tf.Tensor:
    """Applies a 1x1 convolution and an optional bias.

    Training uses a matmul, whose gradients are faster. Inference uses a Conv2D op, which exporters
    expect. A kernel that is stored as a 2-D matrix always uses a matmul.
    """
    if mode.training or kernel.shape.rank == 2:
        rows = pointwise.as_rows(x) @ pointwise.as_rows(kernel)
        if bias is not None:
            rows = tf.nn.bias_add(rows, bias)
        return pointwise.as_maps(rows, x)
    x = tf.raw_ops.Conv2D(input=x, filter=kernel, strides=[1] * 4, padding="VALID")
    if bias is not None:
        x = tf.nn.bias_add(x, bias)
    return x
