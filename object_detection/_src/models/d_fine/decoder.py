"""D-FINE's decoder: it proposes queries from the maps, and refines their boxes layer by layer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.models.d_fine.deformable import ZEROS, DeformableAttention, Memory
from object_detection._src.models.d_fine.edges import BINS, EdgeBins, by_edge
from slim.mode import Mode
from slim.transformer import AddAndNorm, Attention, Dense, LayerNorm, Mlp, TransformerStyle

_PRIOR_LOGIT = math.log(0.01 / 0.99)
_FINEST_ANCHOR, _ANCHOR_MARGIN = 0.05, 0.01  # As fractions of the image.
_OUTSIDE_LOGIT = 1e4
_QUALITY_BINS, _QUALITY_CHANNELS = 4, 64


class Prediction(NamedTuple):
    """What one layer makes of each query."""

    center_boxes: tf.Tensor  # [B, Q, 4].
    logits: tf.Tensor  # [B, Q, C].
    edge_logits: tf.Tensor | None = None  # [B, Q, 4 * BINS].


def to_logit(fractions: tf.Tensor) -> tf.Tensor:
    fractions = tf.clip_by_value(fractions, 0.0, 1.0)
    return tf.math.log(tf.maximum(fractions, 1e-5) / tf.maximum(1 - fractions, 1e-5))


class Proposer(tf.Module):
    """Scores every cell of every map. The best become the queries."""

    def __init__(self, channels: int, num_classes: int, num_queries: int) -> None:
        super().__init__()
        self.num_queries = num_queries
        self.projection = Dense("enc_output/0", (channels, channels))
        self.norm = LayerNorm("enc_output/1", channels)
        self.class_head = Dense("enc_score_head", (channels, num_classes), bias=_PRIOR_LOGIT)
        self.box_head = Mlp("enc_bbox_head", [channels] * 3 + [4], last_style=ZEROS)

    def __call__(self, memory: Memory, mode: Mode) -> tuple[tf.Tensor, Prediction]:
        """Returns the queries [B, Q, channels], and their boxes and logits."""
        anchors = np.concatenate(
            [_anchors(*size, index) for index, size in enumerate(memory.sizes)]
        )
        is_inside = (np.abs(anchors - 0.5) < 0.5 - _ANCHOR_MARGIN).all(axis=1, keepdims=True)
        anchor_logits = np.where(is_inside, np.log(anchors / (1 - anchors)), _OUTSIDE_LOGIT)
        x = self.norm(self.projection(memory.tokens * is_inside.astype(np.float32), mode), mode)
        logits = tf.cast(self.class_head(x, mode), tf.float32)
        best = tf.math.top_k(tf.reduce_max(logits, 2), min(self.num_queries, len(anchors))).indices
        x, logits = (tf.gather(values, best, batch_dims=1) for values in (x, logits))
        boxes = self.box_head(x, mode) + tf.gather(anchor_logits.astype(np.float32), best)
        return x, Prediction(tf.sigmoid(boxes), logits)


def _anchors(height: int, width: int, index: int) -> NDArray[np.float32]:
    """Returns a center box for each cell of the map that is `index` steps from the finest."""
    y, x = np.mgrid[:height, :width].reshape(2, -1) + 0.5
    side = np.full_like(x, _FINEST_ANCHOR * 2**index)
    return np.stack([x / width, y / height, side, side], axis=1).astype(np.float32)


class RefinementLayer(tf.Module):
    """The queries attend to each other, and read the maps through a gate. It has its own heads."""

    def __init__(
        self, index: int, style: TransformerStyle, points: Sequence[int], num_classes: int
    ) -> None:
        super().__init__()
        scope, width = f"decoder/layers/{index}", style.channels
        self.self_attention = Attention(f"{scope}/self_attn", width, style.num_heads)
        self.self_norm = AddAndNorm(f"{scope}/self_attn_layer_norm", style)
        self.reading = DeformableAttention(f"{scope}/encoder_attn", width, style.num_heads, points)
        self.gate = Dense(f"{scope}/gateway/gate", (2 * width, 2 * width), ZEROS)
        self.gate_norm = LayerNorm(f"{scope}/gateway/norm", width)
        self.feed_forward = style.feed_forward(f"{scope}/mlp")
        self.final_norm = AddAndNorm(f"{scope}/final_layer_norm", style)
        self.edge_head = Mlp(f"bbox_embed/{index}", [width] * 3 + [4 * BINS], last_style=ZEROS)
        self.class_head = Dense(f"class_embed/{index}", (width, num_classes), bias=_PRIOR_LOGIT)
        self.quality_head = Mlp(
            f"decoder/lqe_layers/{index}/reg_conf",
            [4 * (_QUALITY_BINS + 1), _QUALITY_CHANNELS, 1],
            last_style=ZEROS,
        )

    def __call__(
        self,
        x: tf.Tensor,
        positions: tf.Tensor,
        center_boxes: tf.Tensor,
        memory: Memory,
        mode: Mode,
        visible: tf.Tensor | None,
    ) -> tf.Tensor:
        placed = x + positions
        x = self.self_norm.add(x, self.self_attention(placed, placed, x, mode, visible), mode)
        read = self.reading(x + positions, center_boxes, memory, mode)
        gates = tf.sigmoid(tf.cast(self.gate(tf.concat([x, read], axis=2), mode), tf.float32))
        kept, taken = tf.split(gates, 2, axis=2)
        x = self.gate_norm(kept * x + taken * read, mode)
        return self.final_norm.add(x, self.feed_forward(x, mode), mode)

    def logits(self, x: tf.Tensor, edge_logits: tf.Tensor, mode: Mode) -> tf.Tensor:
        """A box whose edges have sharp distributions is likely well placed, and scores higher."""
        peaks = tf.math.top_k(tf.nn.softmax(by_edge(edge_logits)), _QUALITY_BINS).values
        sharpness = tf.concat([peaks, tf.reduce_mean(peaks, axis=3, keepdims=True)], axis=3)
        quality = self.quality_head(tf.concat(tf.unstack(sharpness, axis=2), axis=2), mode)
        return tf.cast(self.class_head(x, mode), tf.float32) + quality


class Refiner(tf.Module):
    """The first layer predicts a box outright. Every layer then adds to its edges' logits."""

    def __init__(
        self, style: TransformerStyle, num_layers: int, points: Sequence[int], num_classes: int
    ) -> None:
        super().__init__()
        width = style.channels
        self.position_head = Mlp("decoder/query_pos_head", [4, 2 * width, width])
        self.first_box_head = Mlp("decoder/pre_bbox_head", [width] * 3 + [4], last_style=ZEROS)
        self.bins = EdgeBins("decoder/bins")
        self.layers = [RefinementLayer(i, style, points, num_classes) for i in range(num_layers)]

    def __call__(
        self,
        x: tf.Tensor,
        center_boxes: tf.Tensor,
        memory: Memory,
        mode: Mode,
        visible: tf.Tensor | None = None,
    ) -> list[Prediction]:
        """Returns the first box's prediction, and then each layer's."""
        predictions: list[Prediction] = []
        edge_logits = earlier = 0.0
        for layer in self.layers:
            positions = tf.clip_by_value(self.position_head(center_boxes, mode), -10.0, 10.0)
            x = layer(x, positions, center_boxes, memory, mode, visible)
            if not predictions:
                first = tf.sigmoid(self.first_box_head(x, mode) + to_logit(center_boxes))
                predictions.append(
                    Prediction(first, tf.cast(layer.class_head(x, mode), tf.float32))
                )
            edge_logits += layer.edge_head(x + earlier, mode)
            refined = self.bins.decode(edge_logits, tf.stop_gradient(first))
            predictions.append(Prediction(refined, layer.logits(x, edge_logits, mode), edge_logits))
            center_boxes, earlier = tf.stop_gradient(refined), tf.stop_gradient(x)
        return predictions
