"""The layers of a transformer (Vaswani et al. 2017). Tokens are [B, T, C]."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tensorflow as tf

from slim.conv import Kernel
from slim.layers import dropout
from slim.mode import Mode
from slim.style import GLOROT, KernelStyle, normal

Function = Callable[[tf.Tensor], tf.Tensor]
_UNIT_NORMAL = KernelStyle(normal(1.0))
_QUICK_GELU_SLOPE = 1.702


def quick_gelu(x: tf.Tensor) -> tf.Tensor:
    """CLIP's approximation of GELU."""
    return x * tf.sigmoid(_QUICK_GELU_SLOPE * x)


def gelu(x: tf.Tensor) -> tf.Tensor:
    """Spelt out, because `tf.nn.gelu` uses an op that ONNX lacks."""
    return 0.5 * x * (1.0 + tf.math.erf(x / 2**0.5))


def reshape(x: tf.Tensor, kept: int, tail: Sequence[int | tf.Tensor]) -> tf.Tensor:
    """Keeps the first `kept` dimensions, known or not, and gives the rest the shape `tail`."""
    head = [tf.shape(x)[axis] if x.shape[axis] is None else x.shape[axis] for axis in range(kept)]
    return tf.reshape(x, [*head, *tail])


def as_tokens(maps: tf.Tensor) -> tf.Tensor:
    """[B, H, W, C] to [B, H * W, C]."""
    return reshape(maps, 1, [maps.shape[1:3].num_elements() or -1, maps.shape[3]])


class Dense(tf.Module):
    """A fully connected layer over the last axis."""

    def __init__(
        self,
        scope: str,
        channels: tuple[int, int],
        style: KernelStyle = GLOROT,
        bias: float | None = 0.0,
    ) -> None:
        """`channels` is (in, out). `bias` is the bias's first value, or None for no bias."""
        super().__init__()
        self.scope, self.channels = scope, channels[1]
        self.kernel = tf.Variable(tf.zeros(channels), name=f"{scope}/kernel")
        self.kernels, self.bias = [Kernel(self.kernel, style)], None
        if bias is not None:
            self.bias = tf.Variable(tf.fill([self.channels], bias), name=f"{scope}/bias")

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        return self.apply(x, self.kernel, self.bias, mode)

    def apply(
        self, x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None, mode: Mode
    ) -> tf.Tensor:
        """Runs the layer with other weights in place of its own, such as scaled ones."""
        rows = tf.reshape(tf.cast(x, mode.dtype), [-1, kernel.shape[0]])
        rows @= tf.cast(kernel, mode.dtype)
        if bias is not None:
            rows = tf.nn.bias_add(rows, tf.cast(bias, mode.dtype))
        sizes = (tf.shape(x)[i] if size is None else size for i, size in enumerate(x.shape[:-1]))
        return tf.reshape(rows, [*sizes, self.channels])


class Embedding(tf.Module):
    """A learnt table, such as one row for each position or each word."""

    def __init__(self, scope: str, shape: Sequence[int], style: KernelStyle = _UNIT_NORMAL) -> None:
        super().__init__()
        self.scope = scope
        self.embeddings = tf.Variable(tf.zeros(shape), name=f"{scope}/embeddings")
        self.kernels = [Kernel(self.embeddings, style)]


class LayerNorm(tf.Module):
    """Normalizes each token over its channels. It computes in float32, and returns that."""

    def __init__(self, scope: str, channels: int) -> None:
        super().__init__()
        self.scope = scope
        self.gamma = tf.Variable(tf.ones([channels]), name=f"{scope}/gamma")
        self.beta = tf.Variable(tf.zeros([channels]), name=f"{scope}/beta")

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        x = tf.cast(x, tf.float32)
        centered = x - tf.reduce_mean(x, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centered), -1, keepdims=True)
        return centered * tf.math.rsqrt(variance + 1e-5) * self.gamma + self.beta


class Mlp(tf.Module):
    """Dense layers with an activation between them. It returns float32."""

    def __init__(
        self,
        scope: str,
        widths: Sequence[int],
        activation: Function = tf.nn.relu,
        last_style: KernelStyle = GLOROT,
    ) -> None:
        """`widths` holds the input's channels, then each layer's."""
        super().__init__()
        self.activation, last = activation, len(widths) - 2
        self.layers = [
            Dense(f"{scope}/layers/{index}", pair, last_style if index == last else GLOROT)
            for index, pair in enumerate(itertools.pairwise(widths))
        ]

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        if mode.for_cpu and self.activation is quick_gelu and len(self.layers) == 2:
            return tf.cast(self._with_swish(x, mode), tf.float32)
        for layer in self.layers[:-1]:
            x = self.activation(layer(x, mode))
        return tf.cast(self.layers[-1](x, mode), tf.float32)

    def _with_swish(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Folds quick GELU's slope into the weights. What is left is oneDNN's fused swish."""
        first, second = self.layers
        assert first.bias is not None
        slope = _QUICK_GELU_SLOPE
        x = first.apply(x, first.kernel * slope, first.bias * slope, mode)
        return second.apply(x * tf.sigmoid(x), second.kernel * (1 / slope), second.bias, mode)


class Attention(tf.Module):
    """Multi-head attention. It returns float32."""

    def __init__(self, scope: str, channels: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads, self.depth = num_heads, channels // num_heads
        self.query, self.key, self.value, self.output = (
            Dense(f"{scope}/{name}_proj", (channels, channels)) for name in ("q", "k", "v", "out")
        )

    def __call__(
        self,
        queries: tf.Tensor,
        keys: tf.Tensor,
        values: tf.Tensor,
        mode: Mode,
        visible: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """`visible` is bool, and broadcasts to [B, heads, queries, keys]."""
        q, k, v = (
            tf.transpose(reshape(x, 2, [self.num_heads, self.depth]), [0, 2, 1, 3])
            for x in (self.query(queries, mode), self.key(keys, mode), self.value(values, mode))
        )
        logits = tf.matmul(q * self.depth**-0.5, k, transpose_b=True)
        if not mode.for_cpu:  # oneDNN's softmax sums in float32, whatever its input's type.
            logits = tf.cast(logits, tf.float32)
        if visible is not None:
            logits = tf.where(visible, logits, -1e9)
        mixed = tf.transpose(tf.cast(tf.nn.softmax(logits), v.dtype) @ v, [0, 2, 1, 3])
        output = self.output(reshape(mixed, 2, [self.num_heads * self.depth]), mode)
        return tf.cast(output, tf.float32)


@dataclass(frozen=True)
class TransformerStyle:
    """The sizes and settings that a stack of layers shares."""

    channels: int
    num_heads: int
    hidden_channels: int  # Within the feed-forward part.
    activation: Function = tf.nn.relu
    keep_probability: float = 1.0  # Of dropout, on each residual branch.

    def feed_forward(self, scope: str) -> Mlp:
        return Mlp(scope, [self.channels, self.hidden_channels, self.channels], self.activation)


class AddAndNorm(LayerNorm):
    """Adds a branch to its input, with dropout, and normalizes the sum."""

    def __init__(self, scope: str, style: TransformerStyle) -> None:
        super().__init__(scope, style.channels)
        self.keep_probability = style.keep_probability

    def add(self, x: tf.Tensor, branch: tf.Tensor, mode: Mode) -> tf.Tensor:
        return self(x + dropout(branch, self.keep_probability, mode, self.scope), mode)


class EncoderLayer(tf.Module):
    """Self-attention and a feed-forward part, each normalized after its sum, as in DETR."""

    def __init__(self, scope: str, style: TransformerStyle) -> None:
        super().__init__()
        self.attention = Attention(f"{scope}/self_attn", style.channels, style.num_heads)
        self.attention_norm = AddAndNorm(f"{scope}/self_attn_layer_norm", style)
        self.feed_forward = style.feed_forward(f"{scope}/mlp")
        self.final_norm = AddAndNorm(f"{scope}/final_layer_norm", style)

    def __call__(self, x: tf.Tensor, positions: tf.Tensor, mode: Mode) -> tf.Tensor:
        """`positions` [T, C] is added to the queries and the keys, and not to the values."""
        placed = x + positions
        x = self.attention_norm.add(x, self.attention(placed, placed, x, mode), mode)
        return self.final_norm.add(x, self.feed_forward(x, mode), mode)


class PreNormLayer(tf.Module):
    """Self-attention and a feed-forward part, each on a normalized input, as in ViT and CLIP."""

    def __init__(self, scope: str, style: TransformerStyle) -> None:
        super().__init__()
        self.attention_norm = LayerNorm(f"{scope}/layer_norm1", style.channels)
        self.attention = Attention(f"{scope}/self_attn", style.channels, style.num_heads)
        self.feed_forward_norm = LayerNorm(f"{scope}/layer_norm2", style.channels)
        self.feed_forward = style.feed_forward(f"{scope}/mlp")

    def __call__(self, x: tf.Tensor, mode: Mode, visible: tf.Tensor | None = None) -> tf.Tensor:
        normal = self.attention_norm(x, mode)
        x += self.attention(normal, normal, normal, mode, visible)
        return x + self.feed_forward(self.feed_forward_norm(x, mode), mode)
