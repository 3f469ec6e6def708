"""The block of convolution, batch norm and activation, and the layers without weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tensorflow as tf

from slim import pointwise
from slim.batch_norm import BatchNorm
from slim.conv import Conv, Kind
from slim.mode import Mode
from slim.style import Activation, Style

Layer = Callable[[tf.Tensor, Mode], tf.Tensor]

# A 1x1 layer's batch statistics are taken from its input if its output is this many times as wide,
# and an image has this many pixels for each input channel.
_WIDENING, _PIXELS_PER_CHANNEL = 4, 4
_WORTH_COMPILING = 180_000  # Values for each image. Compiling takes a third of a second a shape.


class Block(tf.Module):
    """A convolution, batch norm if the style has it, and an activation."""

    def __init__(self, conv: Conv, style: Style, norm_scope: str | None = None) -> None:
        super().__init__()
        self.conv, self.activation, self.channels = conv, style.activation, conv.channels
        norm_scope = norm_scope or f"{conv.scope}/BatchNorm"
        self.norm = BatchNorm(norm_scope, conv.channels, style.norm) if style.norm else None

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        scope = self.conv.scope
        if mode.quantizer and self.activation is Activation.HARD_SWISH:  # An op of its own there.
            x = mode.quantized(self._apply(x, mode, Activation.NONE), scope, "conv_quant")
            kind = "hard_swish/mul_1/activation_Mul_quant"
            return mode.quantized(self.activation(x), scope, kind)
        return mode.quantized(self._apply(x, mode, self.activation), scope)

    def _apply(self, x: tf.Tensor, mode: Mode, activation: Activation) -> tf.Tensor:
        conv, norm = self.conv, self.norm
        if norm is None:
            return activation(conv.apply(x, mode))
        if not norm.uses_batch(mode):
            return activation(conv.apply(x, mode, norm.running_affine()))
        # 16 bits cannot hold a covariance.
        is_plain = mode.dtype == tf.float32 and not mode.rounds and not norm.spans_replicas(mode)
        if is_plain and self._widens(x):
            return self._widen(x, norm, mode, activation)
        x = conv.apply(x, mode, norm.running_affine() if mode.rounds else None, folds=False)
        is_large = x.shape[0] and (x.shape[1:].num_elements() or 0) >= _WORTH_COMPILING
        if mode.fuses_norms and is_large and not norm.spans_replicas(mode):
            return norm.fused_with(activation, x, mode)
        return activation(norm(x, mode))

    def _widens(self, x: tf.Tensor) -> bool:
        inputs, pixels = x.shape[3], x.shape[1:3].num_elements() or 0
        is_plain = self.conv.is_pointwise and self.conv.bias is None and x.shape[0] is not None
        return is_plain and inputs <= min(self.channels / _WIDENING, pixels / _PIXELS_PER_CHANNEL)

    def _widen(
        self, x: tf.Tensor, norm: BatchNorm, mode: Mode, activation: Activation
    ) -> tf.Tensor:
        """Folds the batch's statistics into the weights, so the wide tensor is written once."""
        rows, weights = pointwise.as_rows(x), pointwise.as_rows(self.conv.kernel)
        mean, variance = pointwise.product_moments(rows, weights)
        scale, shift = norm.batch_affine(mean, variance, rows.shape[0], mode)
        return pointwise.as_maps(activation(tf.nn.bias_add(rows @ (weights * scale), shift)), x)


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
    """Returns a `Block` over a convolution of its own. A `linear` one has no activation."""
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
    return block(scope, (channels, channels), size, style, kind=Kind.DEPTHWISE, stride=stride)


def chain(layers: Sequence[Layer], x: tf.Tensor, mode: Mode) -> tf.Tensor:
    for layer in layers:
        x = layer(x, mode)
    return x


def dropout(
    x: tf.Tensor, keep_probability: float, mode: Mode, name: str, *, whole_images: bool = False
) -> tf.Tensor:
    if not mode.training or keep_probability == 1:
        return x
    shape = [tf.shape(x)[0], 1, 1, 1] if whole_images else tf.shape(x)
    kept = tf.random.stateless_uniform(shape, mode.seed_for(name))
    return x * tf.cast(tf.where(kept < keep_probability, 1 / keep_probability, 0.0), x.dtype)


@dataclass(frozen=True)
class MaxPool:
    """Max pooling, as a layer."""

    size: int = 3
    stride: int = 2
    zero_padded: bool = False  # One zero on every side, in place of the padding.
    padding: str = "SAME"

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        if self.zero_padded:
            x = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
        return tf.nn.max_pool2d(
            x, self.size, self.stride, "VALID" if self.zero_padded else self.padding
        )


def subsample(x: tf.Tensor, mode: Mode) -> tf.Tensor:
    return MaxPool(1)(x, mode)


def pad_to_multiple(images: tf.Tensor, multiple: int) -> tf.Tensor:
    """Pads [B, H, W, C] with zeros at the bottom and right."""
    if multiple == 1:
        return images
    sides = (images.shape[axis] or tf.shape(images)[axis] for axis in (1, 2))
    return tf.pad(images, [[0, 0], *([0, -side % multiple] for side in sides), [0, 0]])
