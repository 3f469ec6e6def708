"""The conv + batch norm + activation block, and layers without weights, such as pooling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tensorflow as tf

from slim import pointwise
from slim.batch_norm import BatchNorm
from slim.conv import Conv, Kind
from slim.mode import Mode
from slim.style import Activation, Style

Layer = Callable[[tf.Tensor, Mode], tf.Tensor]

# A 1x1 layer computes its batch statistics from its input if it has at least `_WIDENING` times as
# many output as input channels, and an image has `_PIXELS_PER_CHANNEL` pixels per input channel.
_WIDENING = 4
_PIXELS_PER_CHANNEL = 4
# The fewest values per image for which batch norm is compiled with XLA. Compiling takes a third of
# a second for each shape.
_WORTH_COMPILING = 180_000


class Block(tf.Module):
    """A convolution, followed by batch norm (if `style.norm` is set) and an activation."""

    def __init__(self, conv: Conv, style: Style, norm_scope: str | None = None) -> None:
        super().__init__()
        self.conv = conv
        self.activation = style.activation
        self.channels = conv.channels
        norm_scope = norm_scope or f"{conv.scope}/BatchNorm"
        self.norm: BatchNorm | None = None
        if style.norm:
            self.norm = BatchNorm(norm_scope, conv.channels, style.norm)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        scope = self.conv.scope
        # An integer runtime runs hard swish as a separate op, so its input is quantized too.
        if mode.quantizer and self.activation is Activation.HARD_SWISH:
            x = mode.quantized(self._apply(x, mode, Activation.NONE), scope, "conv_quant")
            kind = "hard_swish/mul_1/activation_Mul_quant"
            return mode.quantized(self.activation(x), scope, kind)
        return mode.quantized(self._apply(x, mode, self.activation), scope)

    def _apply(self, x: tf.Tensor, mode: Mode, activation: Activation) -> tf.Tensor:
        """Runs the convolution, batch norm and `activation`.

        Where possible, batch norm is folded into the convolution or fused with the activation.
        """
        conv = self.conv
        norm = self.norm
        if norm is None:
            return activation(conv.apply(x, mode))
        if not norm.uses_batch(mode):
            with mode.preparing_weights():
                running_affine = norm.running_affine()
            return activation(conv.apply(x, mode, running_affine))
        # `_apply_widening` computes a covariance, for which 16 bits are too imprecise.
        is_plain = mode.dtype == tf.float32 and not mode.rounds and not norm.spans_replicas(mode)
        if is_plain and self._widens(x):
            return self._apply_widening(x, norm, mode, activation)
        affine = None
        if mode.rounds:  # Fake quantization must see the kernel with batch norm folded in.
            affine = norm.running_affine()
        x = conv.apply(x, mode, affine, folds=False)
        is_large = x.shape[0] and (x.shape[1:].num_elements() or 0) >= _WORTH_COMPILING
        if mode.fuses_norms and is_large and not norm.spans_replicas(mode):
            return norm.fused_with(activation, x, mode)
        return activation(norm(x, mode))

    def _widens(self, x: tf.Tensor) -> bool:
        """Returns whether the faster `_apply_widening` method can be used for the input `x`.

        That needs a 1x1 convolution without a bias and with many more output than input channels.
        `x` must have a static shape, and many more pixels per image than channels.
        """
        inputs = x.shape[3]
        pixels = x.shape[1:3].num_elements() or 0
        is_plain = self.conv.is_pointwise and self.conv.bias is None and x.shape[0] is not None
        return is_plain and inputs <= min(self.channels / _WIDENING, pixels / _PIXELS_PER_CHANNEL)

    def _apply_widening(
        self, x: tf.Tensor, norm: BatchNorm, mode: Mode, activation: Activation
    ) -> tf.Tensor:
        """Runs a channel-expanding 1x1 convolution, with training-mode batch norm folded in.

        The output's batch statistics are derived from the input, which has fewer channels. The
        large output tensor is therefore written to memory only once.
        """
        rows = pointwise.as_rows(x)
        weights = pointwise.as_rows(self.conv.kernel)
        mean, variance = pointwise.product_moments(rows, weights)
        scale, shift = norm.batch_affine(mean, variance, rows.shape[0], mode)
        normalized = tf.nn.bias_add(rows @ (weights * scale), shift)
        return pointwise.as_maps(activation(normalized), x)


def block(
    scope: str,
    channels: tuple[int, int],
    size: int | tuple[int, int],
    style: Style,
    *,
    kind: Kind = Kind.FULL,
    stride: int = 1,
    dilation: int = 1,
    padding: str = "SAME",
    linear: bool = False,
) -> Block:
    """Builds a `Block`: a convolution, then the batch norm and activation that `style` specifies.

    If `linear` is true, the activation is left out. The other arguments are those of `Conv`. The
    convolution has a bias if `style.has_bias` is true.
    """
    bias = 0.0 if style.has_bias else None
    conv = Conv(
        scope,
        channels,
        size,
        style,
        kind=kind,
        stride=stride,
        dilation=dilation,
        padding=padding,
        bias=bias,
    )
    result = Block(conv, style)
    if linear:
        result.activation = Activation.NONE
    return result


def depthwise_block(scope: str, channels: int, size: int, style: Style, stride: int = 1) -> Block:
    """Builds a depthwise convolution with `style`'s batch norm and activation."""
    return block(scope, (channels, channels), size, style, kind=Kind.DEPTHWISE, stride=stride)


def chain(layers: Sequence[Layer], x: tf.Tensor, mode: Mode) -> tf.Tensor:
    """Applies `layers` to `x` in order."""
    for layer in layers:
        x = layer(x, mode)
    return x


def dropout(
    x: tf.Tensor, keep_probability: float, mode: Mode, name: str, *, whole_images: bool = False
) -> tf.Tensor:
    """Applies dropout in training, and otherwise returns `x` unchanged.

    Args:
        x: The tensor to drop values from.
        keep_probability: The probability of keeping a value. Kept values are divided by it.
        mode: The settings of the forward pass, which hold the random seed.
        name: A name that gives this layer different random numbers from other layers.
        whole_images: Whether to zero whole batch items of [B, H, W, C], as in stochastic depth.
    """
    if not mode.training or keep_probability == 1:
        return x
    if whole_images:
        shape = [tf.shape(x)[0], 1, 1, 1]
    else:
        shape = tf.shape(x)
    uniform = tf.random.stateless_uniform(shape, mode.seed_for(name))
    factors = tf.where(uniform < keep_probability, 1 / keep_probability, 0.0)
    return x * tf.cast(factors, x.dtype)


@dataclass(frozen=True)
class MaxPool:
    """A max pooling layer."""

    size: int = 3
    stride: int = 2
    zero_padded: bool = False  # Pad every side with one pixel of zeros, and ignore `padding`.
    padding: str = "SAME"

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        padding = self.padding
        if self.zero_padded:
            x = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
            padding = "VALID"
        return tf.nn.max_pool2d(x, self.size, self.stride, padding)


def subsample(x: tf.Tensor, mode: Mode) -> tf.Tensor:
    """Halves the height and width of [B, H, W, C] by keeping every second row and column."""
    return MaxPool(1)(x, mode)


def pad_to_multiple(images: tf.Tensor, multiple: int) -> tf.Tensor:
    """Pads [B, H, W, C] with zeros at the bottom and right, to multiples of `multiple` pixels."""
    if multiple == 1:
        return images
    margins = []
    for axis in (1, 2):
        side = images.shape[axis] or tf.shape(images)[axis]
        margins.append([0, -side % multiple])
    return tf.pad(images, [[0, 0], *margins, [0, 0]])
