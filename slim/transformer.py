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
    """Applies CLIP's sigmoid approximation of GELU."""
    return x * tf.sigmoid(_QUICK_GELU_SLOPE * x)


def gelu(x: tf.Tensor) -> tf.Tensor:
    """Applies the exact GELU. `tf.nn.gelu` is avoided because it uses an op that ONNX lacks."""
    return 0.5 * x * (1.0 + tf.math.erf(x / 2**0.5))


def _dimension(x: tf.Tensor, axis: int) -> int | tf.Tensor:
    """Returns the size of an axis: an int if it is known while tracing, and else a tensor."""
    if x.shape[axis] is None:
        return tf.shape(x)[axis]
    return x.shape[axis]


def reshape(x: tf.Tensor, kept: int, tail: Sequence[int | tf.Tensor]) -> tf.Tensor:
    """Reshapes `x`, keeping its first `kept` dimensions and replacing the rest with `tail`.

    The kept dimensions may be static or dynamic.
    """
    head = [_dimension(x, axis) for axis in range(kept)]
    return tf.reshape(x, [*head, *tail])


def as_tokens(maps: tf.Tensor) -> tf.Tensor:
    """Flattens feature maps [B, H, W, C] to tokens [B, H * W, C]."""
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
        """Creates the layer's variables.

        Args:
            scope: The prefix of the variables' names.
            channels: The numbers of input and output channels.
            style: The kernel's initializer and regularizer.
            bias: The bias's initial value, or None for no bias.
        """
        super().__init__()
        self.scope = scope
        self.channels = channels[1]
        self.kernel = tf.Variable(tf.zeros(channels), name=f"{scope}/kernel")
        self.kernels = [Kernel(self.kernel, style)]
        self.bias = None
        if bias is not None:
            self.bias = tf.Variable(tf.fill([self.channels], bias), name=f"{scope}/bias")

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        return self.apply(x, self.kernel, self.bias, mode)

    def apply(
        self, x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None, mode: Mode
    ) -> tf.Tensor:
        """Computes `x @ kernel + bias` with the given weights, in place of the layer's own.

        Callers use this to run the layer with scaled copies of its weights.
        """
        sizes = [_dimension(x, axis) for axis in range(x.shape.rank - 1)]
        shape = [*sizes, self.channels]
        rows = tf.reshape(tf.cast(x, mode.dtype), [-1, kernel.shape[0]])
        is_cpu_inference = mode.for_cpu and not mode.training
        if is_cpu_inference and mode.dtype == tf.bfloat16:
            # In bfloat16, oneDNN's 1x1 convolution is up to a third faster than its matmul.
            pixels = tf.reshape(rows, [1, 1, -1, kernel.shape[0]])
            window = tf.reshape(mode.weight(kernel), [1, 1, *kernel.shape])
            rows = tf.raw_ops.Conv2D(input=pixels, filter=window, strides=[1] * 4, padding="VALID")
        else:
            rows = rows @ mode.weight(kernel)
        if bias is None:
            return tf.reshape(rows, shape)
        bias = mode.weight(bias)
        if is_cpu_inference and mode.dtype == tf.float32:
            # The reshape keeps the two ops apart. oneDNN's fused form is up to three times slower.
            return tf.nn.bias_add(tf.reshape(rows, shape), bias)
        return tf.reshape(tf.nn.bias_add(rows, bias), shape)


class Embedding(tf.Module):
    """A learnt embedding table, such as one row for each position or each word."""

    def __init__(self, scope: str, shape: Sequence[int], style: KernelStyle = _UNIT_NORMAL) -> None:
        super().__init__()
        self.scope = scope
        self.embeddings = tf.Variable(tf.zeros(shape), name=f"{scope}/embeddings")
        self.kernels = [Kernel(self.embeddings, style)]


class LayerNorm(tf.Module):
    """Layer normalization over each token's channels, computed and returned in float32."""

    def __init__(self, scope: str, channels: int) -> None:
        super().__init__()
        self.scope = scope
        self.gamma = tf.Variable(tf.ones([channels]), name=f"{scope}/gamma")
        self.beta = tf.Variable(tf.zeros([channels]), name=f"{scope}/beta")

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        x = tf.cast(x, tf.float32)
        centered = x - tf.reduce_mean(x, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centered), -1, keepdims=True)
        normalized = centered * tf.math.rsqrt(variance + 1e-5)
        return normalized * mode.weight(self.gamma, tf.float32) + mode.weight(self.beta, tf.float32)


class Mlp(tf.Module):
    """A multi-layer perceptron: dense layers with an activation between them.

    Its output is float32.
    """

    def __init__(
        self,
        scope: str,
        widths: Sequence[int],
        activation: Function = tf.nn.relu,
        last_style: KernelStyle = GLOROT,
    ) -> None:
        """Creates the dense layers.

        Args:
            scope: The prefix of the variables' names.
            widths: The input's channel count, and then each layer's.
            activation: The activation after every layer but the last.
            last_style: The last layer's initializer and regularizer.
        """
        super().__init__()
        self.activation = activation
        last_index = len(widths) - 2
        layers = []
        for index, channels in enumerate(itertools.pairwise(widths)):
            style = last_style if index == last_index else GLOROT
            layers.append(Dense(f"{scope}/layers/{index}", channels, style))
        self.layers = layers

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        if mode.for_cpu and self.activation is quick_gelu and len(self.layers) == 2:
            return self._with_swish(x, mode)
        for layer in self.layers[:-1]:
            x = self.activation(layer(x, mode))
        return tf.cast(self.layers[-1](x, mode), tf.float32)

    def _with_swish(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Runs a two-layer MLP with quick GELU, in a form that is faster on a CPU.

        Quick GELU is `x * sigmoid(1.702 * x)`. Scaling the MLP's input and biases by 1.702, and its
        output by 1 / 1.702, turns quick GELU into swish, which oneDNN runs as one op.
        """
        first, second = self.layers
        assert first.bias is not None
        assert second.bias is not None
        slope = _QUICK_GELU_SLOPE
        with mode.preparing_weights():
            first_bias = first.bias * slope
            second_bias = second.bias * slope
        x = first.apply(x * slope, first.kernel, first_bias, mode)
        x = second.apply(x * tf.sigmoid(x), second.kernel, second_bias, mode)
        return tf.cast(x, tf.float32) * (1 / slope)


class Attention(tf.Module):
    """A multi-head attention layer, which returns float32."""

    def __init__(self, scope: str, channels: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.depth = channels // num_heads  # The channel count of one head.
        self.query = Dense(f"{scope}/q_proj", (channels, channels))
        self.key = Dense(f"{scope}/k_proj", (channels, channels))
        self.value = Dense(f"{scope}/v_proj", (channels, channels))
        self.output = Dense(f"{scope}/out_proj", (channels, channels))

    def __call__(
        self,
        queries: tf.Tensor,
        keys: tf.Tensor,
        values: tf.Tensor,
        mode: Mode,
        visible: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns the attention's output [B, Q, C] for each query.

        Args:
            queries: [B, Q, C].
            keys: [B, T, C].
            values: [B, T, C].
            mode: The settings of the forward pass.
            visible: A bool mask that broadcasts to [B, heads, Q, T], and is true where a query may
                attend to a key. By default, every query attends to every key.
        """
        q, k, v = (
            tf.transpose(reshape(x, 2, [self.num_heads, self.depth]), [0, 2, 1, 3])
            for x in (self.query(queries, mode), self.key(keys, mode), self.value(values, mode))
        )
        logits = tf.matmul(q * self.depth**-0.5, k, transpose_b=True)
        if not mode.for_cpu:  # oneDNN's softmax sums in float32, whatever its input's type.
            logits = tf.cast(logits, tf.float32)
        if visible is not None:
            logits = tf.where(visible, logits, -1e9)
        weights = tf.cast(tf.nn.softmax(logits), v.dtype)
        attended = tf.transpose(weights @ v, [0, 2, 1, 3])
        output = self.output(reshape(attended, 2, [self.num_heads * self.depth]), mode)
        return tf.cast(output, tf.float32)


@dataclass(frozen=True)
class TransformerStyle:
    """The sizes and settings that all layers of a transformer share."""

    channels: int
    num_heads: int
    hidden_channels: int  # The width of the feed-forward network's hidden layer.
    activation: Function = tf.nn.relu
    keep_probability: float = 1.0  # Dropout's keep probability on each residual branch.

    def feed_forward(self, scope: str) -> Mlp:
        """Builds a transformer layer's feed-forward network."""
        return Mlp(scope, [self.channels, self.hidden_channels, self.channels], self.activation)


class AddAndNorm(LayerNorm):
    """A residual connection with dropout on the branch, followed by layer normalization."""

    def __init__(self, scope: str, style: TransformerStyle) -> None:
        super().__init__(scope, style.channels)
        self.keep_probability = style.keep_probability

    def add(self, x: tf.Tensor, branch: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns the layer-normalized sum of `x` and `branch`, with dropout on `branch`."""
        return self(x + dropout(branch, self.keep_probability, mode, self.scope), mode)


class EncoderLayer(tf.Module):
    """A post-norm transformer layer, as in DETR: self-attention, then a feed-forward network."""

    def __init__(self, scope: str, style: TransformerStyle) -> None:
        super().__init__()
        self.attention = Attention(f"{scope}/self_attn", style.channels, style.num_heads)
        self.attention_norm = AddAndNorm(f"{scope}/self_attn_layer_norm", style)
        self.feed_forward = style.feed_forward(f"{scope}/mlp")
        self.final_norm = AddAndNorm(f"{scope}/final_layer_norm", style)

    def __call__(self, x: tf.Tensor, positions: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns the updated tokens [B, T, C].

        The position encodings `positions` [T, C] are added to the queries and keys, not the values.
        """
        with_positions = x + positions
        attended = self.attention(with_positions, with_positions, x, mode)
        x = self.attention_norm.add(x, attended, mode)
        return self.final_norm.add(x, self.feed_forward(x, mode), mode)


class PreNormLayer(tf.Module):
    """A pre-norm transformer layer, as in ViT and CLIP: self-attention, then a feed-forward net."""

    def __init__(self, scope: str, style: TransformerStyle) -> None:
        super().__init__()
        self.attention_norm = LayerNorm(f"{scope}/layer_norm1", style.channels)
        self.attention = Attention(f"{scope}/self_attn", style.channels, style.num_heads)
        self.feed_forward_norm = LayerNorm(f"{scope}/layer_norm2", style.channels)
        self.feed_forward = style.feed_forward(f"{scope}/mlp")

    def __call__(self, x: tf.Tensor, mode: Mode, visible: tf.Tensor | None = None) -> tf.Tensor:
        normalized = self.attention_norm(x, mode)
        x += self.attention(normalized, normalized, normalized, mode, visible)
        return x + self.feed_forward(self.feed_forward_norm(x, mode), mode)
