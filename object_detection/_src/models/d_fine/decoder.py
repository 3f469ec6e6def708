"""D-FINE's decoder, which selects queries from the encoder's output and refines their boxes.

Boxes are centre x, centre y, width, height, as fractions of the padded image. Q counts queries.
"""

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

_PRIOR_LOGIT = math.log(0.01 / 0.99)  # The initial class bias, for a score of 0.01.
_FINEST_ANCHOR = 0.05  # The side of the finest level's anchors, as a fraction of the image.
_ANCHOR_MARGIN = 0.01  # An anchor is invalid if a coordinate is within this distance of 0 or 1.
_INVALID_ANCHOR_LOGIT = 1e4
_QUALITY_BINS = 4  # How many of an edge's highest probabilities the quality head reads.
_QUALITY_CHANNELS = 64


class Prediction(NamedTuple):
    """The boxes and class logits that one stage of the decoder predicts for the queries."""

    center_boxes: tf.Tensor  # [B, Q, 4].
    logits: tf.Tensor  # [B, Q, C].
    edge_logits: tf.Tensor | None = None  # [B, Q, 4 * BINS]. None for proposals and initial boxes.


def to_logit(fractions: tf.Tensor) -> tf.Tensor:
    """Returns the inverse of the sigmoid, clamped so that 0 and 1 give finite values."""
    fractions = tf.clip_by_value(fractions, 0.0, 1.0)
    return tf.math.log(tf.maximum(fractions, 1e-5) / tf.maximum(1 - fractions, 1e-5))


class Proposer(tf.Module):
    """Selects the decoder's initial queries: the encoder's tokens with the highest class scores."""

    def __init__(self, channels: int, num_classes: int, num_queries: int) -> None:
        super().__init__()
        self.num_queries = num_queries
        self.projection = Dense("enc_output/0", (channels, channels))
        self.norm = LayerNorm("enc_output/1", channels)
        self.class_head = Dense("enc_score_head", (channels, num_classes), bias=_PRIOR_LOGIT)
        self.box_head = Mlp("enc_bbox_head", [channels] * 3 + [4], last_style=ZEROS)

    def __call__(self, memory: Memory, mode: Mode) -> tuple[tf.Tensor, Prediction]:
        """Returns the selected queries [B, Q, channels], and their boxes and class logits."""
        anchors = np.concatenate(
            [_anchors(height, width, index) for index, (height, width) in enumerate(memory.sizes)]
        )
        is_valid = (np.abs(anchors - 0.5) < 0.5 - _ANCHOR_MARGIN).all(axis=1, keepdims=True)
        anchor_logits = np.where(is_valid, np.log(anchors / (1 - anchors)), _INVALID_ANCHOR_LOGIT)
        tokens = memory.tokens * is_valid.astype(np.float32)
        tokens = self.norm(self.projection(tokens, mode), mode)
        logits = tf.cast(self.class_head(tokens, mode), tf.float32)
        num_queries = min(self.num_queries, len(anchors))
        best = tf.math.top_k(tf.reduce_max(logits, 2), num_queries).indices
        queries = tf.gather(tokens, best, batch_dims=1)
        logits = tf.gather(logits, best, batch_dims=1)
        box_deltas = self.box_head(queries, mode)
        box_logits = box_deltas + tf.gather(anchor_logits.astype(np.float32), best)
        return queries, Prediction(tf.sigmoid(box_logits), logits)


def _anchors(height: int, width: int, index: int) -> NDArray[np.float32]:
    """Returns an anchor for each cell of a feature map, as [height * width, 4].

    Anchors are centre x, centre y, width, height, as fractions of the image. `index` is 0 for the
    finest feature map, and the anchors' side doubles with each coarser map.
    """
    y, x = np.mgrid[:height, :width].reshape(2, -1) + 0.5
    side = np.full_like(x, _FINEST_ANCHOR * 2**index)
    return np.stack([x / width, y / height, side, side], axis=1).astype(np.float32)


class RefinementLayer(tf.Module):
    """A decoder layer: self-attention, gated deformable cross-attention and a feed-forward network.

    The layer also holds three prediction heads, which read its output. They predict the offsets of
    a box's four edges, the class logits, and a score for how well the box is localized.
    """

    def __init__(
        self, index: int, style: TransformerStyle, points: Sequence[int], num_classes: int
    ) -> None:
        """Creates the decoder layer number `index`.

        `points` lists the number of deformable attention sampling points on each feature level.
        """
        super().__init__()
        scope = f"decoder/layers/{index}"
        width = style.channels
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
        """Returns the updated queries [B, Q, channels].

        Args:
            x: [B, Q, channels]: the queries.
            positions: [B, Q, channels]: the queries' position embeddings.
            center_boxes: [B, Q, 4]: the reference boxes for deformable attention.
            memory: The encoder's output.
            mode: The settings of the forward pass.
            visible: The bool self-attention mask [B, 1, Q, Q], or None for full attention.
        """
        with_positions = x + positions
        attended = self.self_attention(with_positions, with_positions, x, mode, visible)
        x = self.self_norm.add(x, attended, mode)
        sampled = self.reading(x + positions, center_boxes, memory, mode)
        gate_logits = tf.cast(self.gate(tf.concat([x, sampled], axis=2), mode), tf.float32)
        query_gate, sampled_gate = tf.split(tf.sigmoid(gate_logits), 2, axis=2)
        x = self.gate_norm(query_gate * x + sampled_gate * sampled, mode)
        return self.final_norm.add(x, self.feed_forward(x, mode), mode)

    def logits(self, x: tf.Tensor, edge_logits: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns the class logits [B, Q, C] of the queries `x`, with a box quality score added.

        D-FINE predicts each box edge as a probability distribution, given in `edge_logits`. The
        quality score is predicted from how peaked those distributions are. A box with peaked
        distributions is likely to be well localized, and should score higher.
        """
        peaks = tf.math.top_k(tf.nn.softmax(by_edge(edge_logits)), _QUALITY_BINS).values
        sharpness = tf.concat([peaks, tf.reduce_mean(peaks, axis=3, keepdims=True)], axis=3)
        quality = self.quality_head(tf.concat(tf.unstack(sharpness, axis=2), axis=2), mode)
        return tf.cast(self.class_head(x, mode), tf.float32) + quality


class Refiner(tf.Module):
    """The stack of decoder layers, which refines each query's box layer by layer.

    The first layer regresses an initial box. Each edge of that box is then moved by an offset,
    which is predicted as a probability distribution over a fixed set of values. Every layer,
    including the first, updates these four distributions by adding to their logits.
    """

    def __init__(
        self, style: TransformerStyle, num_layers: int, points: Sequence[int], num_classes: int
    ) -> None:
        """Creates the layers. `points` is the number of attention sampling points per level."""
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
        """Returns the initial box prediction, followed by each layer's refined prediction.

        Args:
            x: [B, Q, channels]: the queries.
            center_boxes: [B, Q, 4]: the queries' proposed boxes.
            memory: The encoder's output.
            mode: The settings of the forward pass.
            visible: The bool self-attention mask [B, 1, Q, Q], or None for full attention.
        """
        predictions: list[Prediction] = []
        edge_logits = 0.0
        previous_x = 0.0
        for layer in self.layers:
            positions = tf.clip_by_value(self.position_head(center_boxes, mode), -10.0, 10.0)
            x = layer(x, positions, center_boxes, memory, mode, visible)
            if not predictions:
                initial_boxes = tf.sigmoid(self.first_box_head(x, mode) + to_logit(center_boxes))
                initial_logits = tf.cast(layer.class_head(x, mode), tf.float32)
                predictions.append(Prediction(initial_boxes, initial_logits))
            edge_logits += layer.edge_head(x + previous_x, mode)
            refined = self.bins.decode(edge_logits, tf.stop_gradient(initial_boxes))
            predictions.append(Prediction(refined, layer.logits(x, edge_logits, mode), edge_logits))
            center_boxes = tf.stop_gradient(refined)
            previous_x = tf.stop_gradient(x)
        return predictions
