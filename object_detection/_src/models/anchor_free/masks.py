"""Instance masks as weighted sums of a few maps, the prototypes, after Bolya et al. 2019."""

import tensorflow as tf

from object_detection._src.models.anchor_free.loss import Assignment
from object_detection._src.models.necks import upsample_to
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.regions import box_samplers
from object_detection._src.ops.structures import Labels, shape_of
from slim.conv import Conv
from slim.layers import block, chain
from slim.mode import Mode
from slim.style import Style

_TRAINED_CELLS = 8  # Of each object, the best. NMS seldom keeps another.
_TRAINED_SIZE = 32, 32
_MARGIN = 0.1  # Of a box's side. A predicted box overshoots, so the mask is learnt there too.


class MaskHead(tf.Module):
    """Makes the prototypes, at twice the resolution of the pyramid, and each cell's weights."""

    def __init__(
        self,
        *,
        pyramid_channels: int,
        fine_channels: int,
        width: int,
        size: tuple[int, int],
        loss_weight: float,
        style: Style,
        output_style: Style,
    ) -> None:
        """`fine_channels` are those of the backbone's level below the pyramid."""
        super().__init__()
        self.width, self.size, self.loss_weight = width, size, loss_weight
        self.from_pyramid = block("MaskHead/from_pyramid", (pyramid_channels, width), 3, style)
        self.from_backbone = block("MaskHead/from_backbone", (fine_channels, width), 1, style)
        self.blocks = [block(f"MaskHead/conv2d_{i}", (width, width), 3, style) for i in range(2)]
        self.coefficients = Conv(
            "MaskHead/coefficients", (pyramid_channels, width), 1, output_style, bias=0.0
        )

    def prototypes(self, finest_map: tf.Tensor, level_below: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns float32 [B, h, w, P]."""
        edges = self.from_backbone(level_below, mode)
        x = edges + upsample_to(self.from_pyramid(finest_map, mode), edges)
        return tf.cast(chain(self.blocks, x, mode), tf.float32)

    def masks(self, prototypes: tf.Tensor, coefficients: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        """Takes coefficients [B, M, P] and boxes [B, M, 4]. Returns [B, M, *size], from 0 to 1."""
        (batch, height, width, _), count = shape_of(prototypes), shape_of(boxes)[1]
        flat = tf.reshape(prototypes, [batch, -1, self.width])
        whole = tf.reshape(tf.matmul(coefficients, flat, transpose_b=True), [-1, height, width])
        down, across = box_samplers(tf.reshape(boxes, [-1, 4]), (height, width), self.size)
        logits = tf.matmul(tf.matmul(down, whole), across, transpose_b=True)
        return tf.reshape(tf.sigmoid(logits), [batch, count, *self.size])

    def loss(
        self, prototypes: tf.Tensor, coefficients: tf.Tensor, assignment: Assignment, labels: Labels
    ) -> tf.Tensor:
        """Takes coefficients [B, A, P]. Returns [B]: the cross-entropy in and around each box."""
        centers, sides = box_ops.to_centers(labels.boxes)
        reach = sides * (0.5 + _MARGIN)
        boxes = tf.clip_by_value(tf.concat([centers - reach, centers + reach], -1), 0.0, 1.0)
        down, across = box_samplers(boxes, shape_of(labels.masks)[2:], _TRAINED_SIZE)
        targets = tf.matmul(down @ tf.cast(labels.masks, tf.float32), across, transpose_b=True)
        # Cropping the prototypes, and not each cell's sum of them, serves all of an object's cells.
        down, across = box_samplers(boxes, shape_of(prototypes)[1:3], _TRAINED_SIZE)
        rows = tf.einsum("bnyh,bhwp->bnywp", down, prototypes)
        crops = tf.einsum("bnxw,bnywp->bnyxp", across, rows)
        cells, weights = assignment.best_cells(_TRAINED_CELLS)
        own = tf.gather(coefficients, cells, batch_dims=1)
        logits = tf.einsum("bnyxp,bnkp->bnyxk", crops, own)
        errors = losses.sigmoid_cross_entropy(
            logits, tf.broadcast_to(targets[..., tf.newaxis], tf.shape(logits))
        )
        return self.loss_weight * tf.reduce_sum(tf.reduce_mean(errors, [2, 3]) * weights, [1, 2])
