"""The DETR network (Carion et al. 2020).

There is no attention mask for an image's padding. Padded pixels are processed like any others, as
in this package's other detectors.
"""

import math
from typing import Any

import tensorflow as tf

from object_detection._src.models.parts.queries import QueryOutputs, StagedQueryNetwork
from object_detection._src.models.parts.set_loss import SetLoss
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import Labels, Losses, shape_of
from slim.backbone import StagedBackbone
from slim.conv import Conv
from slim.mode import Mode
from slim.style import GLOROT, Activation, KernelStyle, Style, normal
from slim.transformer import (
    AddAndNorm,
    Attention,
    Dense,
    Embedding,
    EncoderLayer,
    LayerNorm,
    Mlp,
    TransformerStyle,
    as_tokens,
)

_PLAIN = Style.plain(GLOROT, Activation.NONE, None)


def sine_positions(maps: tf.Tensor) -> tf.Tensor:
    """Returns the sinusoidal position encodings [H * W, C] for feature maps [B, H, W, C].

    The first half of the channels encodes a cell's row, and the second half its column.
    """
    _, height, width, channels = shape_of(maps)
    frequencies = 10_000.0 ** (-tf.range(0, channels // 2, 2, dtype=tf.float32) / (channels // 2))

    def encode_axis(length: Any) -> tf.Tensor:
        """Returns position encodings [length, C / 2] for one axis, alternating sine and cosine."""
        fractions = tf.cast(tf.range(1, length + 1), tf.float32) / tf.cast(length, tf.float32)
        angles = 2 * math.pi * fractions[:, tf.newaxis] * frequencies
        return tf.reshape(tf.stack([tf.sin(angles), tf.cos(angles)], 2), [length, channels // 2])

    rows = tf.repeat(encode_axis(height), width, axis=0)
    columns = tf.tile(encode_axis(width), [height, 1])
    return tf.concat([rows, columns], axis=1)


class Encoder(tf.Module):
    """DETR's transformer encoder, which runs self-attention on the backbone's coarsest feature map.

    Its input and its output are both feature maps [B, H, W, C].
    """

    def __init__(self, inputs: int, style: TransformerStyle, num_layers: int) -> None:
        super().__init__()
        self.projection = Conv("input_projection", (inputs, style.channels), 1, _PLAIN, bias=0.0)
        self.layers = [EncoderLayer(f"encoder/layers/{i}", style) for i in range(num_layers)]

    def __call__(self, maps: tf.Tensor, mode: Mode) -> tf.Tensor:
        maps = tf.cast(self.projection(maps, mode), tf.float32)
        x = as_tokens(maps)
        positions = sine_positions(maps)
        for layer in self.layers:
            x = layer(x, positions, mode)
        return tf.reshape(x, shape_of(maps))


class DecoderLayer(tf.Module):
    """A decoder layer: self-attention among queries, cross-attention to the image, and an MLP."""

    def __init__(self, scope: str, style: TransformerStyle) -> None:
        super().__init__()
        self.self_attention = Attention(f"{scope}/self_attn", style.channels, style.num_heads)
        self.self_norm = AddAndNorm(f"{scope}/self_attn_layer_norm", style)
        self.cross_attention = Attention(f"{scope}/encoder_attn", style.channels, style.num_heads)
        self.cross_norm = AddAndNorm(f"{scope}/encoder_attn_layer_norm", style)
        self.feed_forward = style.feed_forward(f"{scope}/mlp")
        self.final_norm = AddAndNorm(f"{scope}/final_layer_norm", style)

    def __call__(
        self, x: tf.Tensor, positions: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, mode: Mode
    ) -> tf.Tensor:
        """Returns the updated queries [B, Q, C].

        Args:
            x: [B, Q, C]: the queries from the previous layer.
            positions: [Q, C]: the queries' position embeddings.
            keys: [B, T, C]: the image's tokens, with their position encodings added.
            values: [B, T, C]: the image's tokens.
            mode: The settings of the forward pass.
        """
        with_positions = x + positions
        attended = self.self_attention(with_positions, with_positions, x, mode)
        x = self.self_norm.add(x, attended, mode)
        attended = self.cross_attention(x + positions, keys, values, mode)
        x = self.cross_norm.add(x, attended, mode)
        return self.final_norm.add(x, self.feed_forward(x, mode), mode)


class Decoder(tf.Module):
    """DETR's transformer decoder, which computes Q query embeddings from the encoder's output.

    The input is a feature map [B, H, W, C], and the output is [B, L, Q, C]. In training, L is the
    number of decoder layers, and every layer's output is returned. In inference, L is 1, and only
    the last layer's output is returned.
    """

    def __init__(self, style: TransformerStyle, num_layers: int, num_queries: int) -> None:
        super().__init__()
        self.queries = Embedding("query_position_embeddings", [num_queries, style.channels])
        self.layers = [DecoderLayer(f"decoder/layers/{i}", style) for i in range(num_layers)]
        self.norm = LayerNorm("decoder/layernorm", style.channels)

    def __call__(self, maps: tf.Tensor, mode: Mode) -> tf.Tensor:
        values = as_tokens(maps)
        positions = tf.convert_to_tensor(self.queries.embeddings)
        keys = values + sine_positions(maps)
        states = [tf.zeros([shape_of(maps)[0], *positions.shape])]
        for layer in self.layers:
            states.append(layer(states[-1], positions, keys, values, mode))
        if mode.training:
            outputs = states[1:]
        else:
            outputs = states[-1:]
        return self.norm(tf.stack(outputs, axis=1), mode)


class DetrNetwork(StagedQueryNetwork):
    """The DETR detector: a backbone, an encoder, a decoder, and box and class heads.

    `frozen_stages` is the number of leading stages that are not trained. The stages are, in order,
    each stage of the backbone, the whole encoder, and the whole decoder.
    """

    def __init__(
        self,
        *,
        num_classes: int,
        backbone: StagedBackbone,
        encoder: Encoder,
        decoder: Decoder,
        frozen_stages: int,
        loss_function: SetLoss,
        nms: NonMaxSuppression,
    ) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.loss_function = loss_function
        self.nms = nms
        self.backbone = backbone
        self.encoder = encoder
        self.decoder = decoder
        self.max_objects, width = decoder.queries.embeddings.shape
        self.max_detections = min(nms.max_total, nms.max_per_class, self.max_objects)
        self.box_head = Mlp("bbox_predictor", [width, width, width, 4])
        self.class_head = Dense(
            "class_labels_classifier", (width, 1 + num_classes), KernelStyle(normal(0.01))
        )
        self.set_stages([*backbone.stages, [encoder], [decoder]], frozen_stages)

    def heads(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor, Any]:
        x = tf.transpose(x, [1, 0, 2, 3])  # To [L, B, Q, C], as the loss takes the layers first.
        boxes = tf.sigmoid(self.box_head(x, mode))
        logits = tf.cast(self.class_head(x, mode), tf.float32)
        return boxes[-1], logits[-1], (boxes, logits)

    def loss(self, outputs: QueryOutputs, labels: Labels) -> Losses:
        every_layers_boxes, every_layers_logits = outputs.auxiliary
        return self.loss_function(every_layers_boxes, every_layers_logits, labels)
