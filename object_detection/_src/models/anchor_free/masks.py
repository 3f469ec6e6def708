"""Predicts instance masks as weighted sums of P prototype masks (YOLACT, Bolya et al. 2019)."""

import tensorflow as tf

from object_detection._src.models.anchor_free.loss import Assignment
from object_detection._src.models.parts.necks import upsample_to
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.regions import box_samplers
from object_detection._src.ops.structures import Labels, shape_of
from slim.conv import Conv
from slim.layers import block, chain
from slim.mode import Mode
from slim.style import Style

# The loss uses only each object's best cells, because NMS seldom keeps any other cell.
_TRAINED_CELLS = 8
_TRAINED_SIZE = 32, 32  # The height and width at which the loss compares masks.
# The loss covers this fraction of a box's side around the box, since predicted boxes overshoot.
_MARGIN = 0.1


class MaskHead(tf.Module):
    """The layers of a YOLACT-style mask head, in which a mask is a weighted sum of prototypes.

    The head predicts prototype masks for the whole image, and, at each feature map cell, one weight
    (coefficient) per prototype. The prototypes have twice the resolution of the feature pyramid's
    finest level.
    """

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
        """Creates the head's layers.

        Args:
            pyramid_channels: The channel count of the feature pyramid.
            fine_channels: The channel count of the backbone's feature map that has twice the
                resolution of the pyramid's finest level.
            width: The channel count of the head's layers, which is also the number of prototypes.
            size: The height and width of a predicted mask.
            loss_weight: The factor on the mask loss.
            style: The hyperparameters of the layers that compute the prototype masks.
            output_style: The hyperparameters of the layer that predicts the prototypes' weights.
        """
        super().__init__()
        self.width = width
        self.size = size
        self.loss_weight = loss_weight
        self.from_pyramid = block("MaskHead/from_pyramid", (pyramid_channels, width), 3, style)
        self.from_backbone = block("MaskHead/from_backbone", (fine_channels, width), 1, style)
        self.blocks = [block(f"MaskHead/conv2d_{i}", (width, width), 3, style) for i in range(2)]
        self.coefficients = Conv(
            "MaskHead/coefficients", (pyramid_channels, width), 1, output_style, bias=0.0
        )

    def prototypes(self, finest_map: tf.Tensor, level_below: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Computes P prototype masks, float32 [B, h, w, P], which are combined into object masks.

        Args:
            finest_map: The feature pyramid's finest feature map.
            level_below: The backbone's feature map [B, h, w, C] at twice that resolution.
            mode: The settings of the forward pass.
        """
        fine_features = self.from_backbone(level_below, mode)
        x = fine_features + upsample_to(self.from_pyramid(finest_map, mode), fine_features)
        return tf.cast(chain(self.blocks, x, mode), tf.float32)

    def masks(self, prototypes: tf.Tensor, coefficients: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        """Computes each detection's mask within its box, as probabilities [B, M, *size].

        Args:
            prototypes: [B, h, w, P]: each image's P prototype masks.
            coefficients: [B, M, P]: each detection's weight for each prototype.
            boxes: [B, M, 4]: ymin, xmin, ymax, xmax, as fractions of the padded image.
        """
        batch, height, width, _ = shape_of(prototypes)
        count = shape_of(boxes)[1]
        flat_prototypes = tf.reshape(prototypes, [batch, -1, self.width])
        flat_logits = tf.matmul(coefficients, flat_prototypes, transpose_b=True)
        image_logits = tf.reshape(flat_logits, [-1, height, width])
        down, across = box_samplers(tf.reshape(boxes, [-1, 4]), (height, width), self.size)
        logits = tf.matmul(tf.matmul(down, image_logits), across, transpose_b=True)
        return tf.reshape(tf.sigmoid(logits), [batch, count, *self.size])

    def loss(
        self, prototypes: tf.Tensor, coefficients: tf.Tensor, assignment: Assignment, labels: Labels
    ) -> tf.Tensor:
        """Returns each image's mask loss [B]: the cross-entropy in and around each object's box.

        Args:
            prototypes: [B, h, w, P]: each image's P prototype masks.
            coefficients: [B, A, P]: every cell's weight for each prototype.
            assignment: The object that each cell is matched to.
            labels: The ground truth, with masks.
        """
        centers, sides = box_ops.to_centers(labels.boxes)
        half_sides = sides * (0.5 + _MARGIN)
        boxes = tf.concat([centers - half_sides, centers + half_sides], -1)
        boxes = tf.clip_by_value(boxes, 0.0, 1.0)
        down, across = box_samplers(boxes, shape_of(labels.masks)[2:], _TRAINED_SIZE)
        targets = tf.matmul(down @ tf.cast(labels.masks, tf.float32), across, transpose_b=True)
        # Crop the prototypes before they are combined, so that an object's cells share one crop.
        down, across = box_samplers(boxes, shape_of(prototypes)[1:3], _TRAINED_SIZE)
        rows = tf.einsum("bnyh,bhwp->bnywp", down, prototypes)
        crops = tf.einsum("bnxw,bnywp->bnyxp", across, rows)
        cells, weights = assignment.best_cells(_TRAINED_CELLS)
        cell_coefficients = tf.gather(coefficients, cells, batch_dims=1)
        logits = tf.einsum("bnyxp,bnkp->bnyxk", crops, cell_coefficients)
        errors = losses.sigmoid_cross_entropy(
            logits, tf.broadcast_to(targets[..., tf.newaxis], tf.shape(logits))
        )
        return self.loss_weight * tf.reduce_sum(tf.reduce_mean(errors, [2, 3]) * weights, [1, 2])
