"""DETR (Carion et al. 2020). Padding is not masked: it is part of the image, as for any family."""

import math
from typing import Any

import tensorflow as tf

from object_detection._src.models.queries import QueryOutputs, StagedQueryNetwork
from object_detection._src.models.set_loss import SetLoss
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
    """Returns [H * W, C] for maps [B, H, W, C]: waves of the row, then waves of the column."""
    _, height, width, channels = shape_of(maps)
    frequencies = 10_000.0 ** (-tf.range(0, channels // 2, 2, dtype=tf.float32) / (channels // 2))

    def waves(length: Any) -> tf.Tensor:
        places = tf.cast(tf.range(1, length + 1), tf.float32) / tf.cast(length, tf.float32)
        angles = 2 * math.pi * places[:, tf.newaxis] * frequencies
        return tf.reshape(tf.stack([tf.sin(angles), tf.cos(angles)], 2), [length, channels // 2])

    rows, columns = tf.repeat(waves(height), width, axis=0), tf.tile(waves(width), [height, 1])
    return tf.concat([rows, columns], axis=1)


class Encoder(tf.Module):
    """Lets every cell of the backbone's coarsest map see all others. Maps stay [B, H, W, C]."""

    def __init__(self, inputs: int, style: TransformerStyle, num_layers: int) -> None:
        super().__init__()
        self.projection = Conv("input_projection", (inputs, style.channels), 1, _PLAIN, bias=0.0)
        self.layers = [EncoderLayer(f"encoder/layers/{i}", style) for i in range(num_layers)]

    def __call__(self, maps: tf.Tensor, mode: Mode) -> tf.Tensor:
        maps = tf.cast(self.projection(maps, mode), tf.float32)
        x, positions = as_tokens(maps), sine_positions(maps)
        for layer in self.layers:
            x = layer(x, positions, mode)
        return tf.reshape(x, shape_of(maps))


class DecoderLayer(tf.Module):
    """The queries attend to each other, and then to the image."""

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
        """`positions` [Q, C] are the queries' own. `keys` and `values` are the image's tokens."""
        placed = x + positions
        x = self.self_norm.add(x, self.self_attention(placed, placed, x, mode), mode)
        x = self.cross_norm.add(x, self.cross_attention(x + positions, keys, values, mode), mode)
        return self.final_norm.add(x, self.feed_forward(x, mode), mode)


class Decoder(tf.Module):
    """Maps [B, H, W, C] to queries [B, L, Q, C]: every layer's in training, else the last one's."""

    def __init__(self, style: TransformerStyle, num_layers: int, num_queries: int) -> None:
        super().__init__()
        self.queries = Embedding("query_position_embeddings", [num_queries, style.channels])
        self.layers = [DecoderLayer(f"decoder/layers/{i}", style) for i in range(num_layers)]
        self.norm = LayerNorm("decoder/layernorm", style.channels)

    def __call__(self, maps: tf.Tensor, mode: Mode) -> tf.Tensor:
        values, positions = as_tokens(maps), tf.convert_to_tensor(self.queries.embeddings)
        keys = values + sine_positions(maps)
        states = [tf.zeros([shape_of(maps)[0], *positions.shape])]
        for layer in self.layers:
            states.append(layer(states[-1], positions, keys, values, mode))
        return self.norm(tf.stack(states[1:] if mode.training else states[-1:], axis=1), mode)


class DetrNetwork(StagedQueryNetwork):
    """Its stages are the backbone's, the encoder and the decoder."""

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
        self.num_classes, self.loss_function, self.nms = num_classes, loss_function, nms
        self.backbone, self.encoder, self.decoder = backbone, encoder, decoder
        self.max_objects, width = decoder.queries.embeddings.shape
        self.max_detections = min(nms.max_total, nms.max_per_class, self.max_objects)
        self.box_head = Mlp("bbox_predictor", [width, width, width, 4])
        self.class_head = Dense(
            "class_labels_classifier", (width, 1 + num_classes), KernelStyle(normal(0.01))
        )
        self.set_stages([*backbone.stages, [encoder], [decoder]], frozen_stages)

    def heads(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor, Any]:
        x = tf.transpose(x, [1, 0, 2, 3])
        boxes = tf.sigmoid(self.box_head(x, mode))
        logits = tf.cast(self.class_head(x, mode), tf.float32)
        return boxes[-1], logits[-1], (boxes, logits)

    def loss(self, outputs: QueryOutputs, labels: Labels) -> Losses:
        every_layers_boxes, every_layers_logits = outputs.auxiliary
        return self.loss_function(every_layers_boxes, every_layers_logits, labels)
