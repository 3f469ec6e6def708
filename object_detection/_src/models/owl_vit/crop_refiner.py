"""A second stage for OWL-ViT, which corrects each detection's class and box from an image crop.

A frozen vision transformer finds objects well, but its patches are 32 pixels wide. So it places box
edges imprecisely, and confuses classes that differ in small details. A small ImageNet-pretrained
CNN learns to correct both faults within a few hundred steps, because every crop is centred on one
object.

Boxes are ymin, xmin, ymax, xmax, as fractions of the padded image. B counts images, Q queries, R
crops of an image, and C classes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.config.thresholds import CROP_REFINER_IOU
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import Labels, shape_of
from slim.backbone import StagedBackbone
from slim.layers import Layer, chain
from slim.mode import Mode
from slim.style import KernelStyle, normal
from slim.transformer import Dense, LayerNorm, Mlp

LEVEL = 4  # The backbone's last stage that is used. Its stride is 16.
_CONTEXT = 1.3  # A crop is this many times its box's size, so that misplaced edges stay in view.
_EDGE_UNIT = 0.1  # An output of 1 moves an edge by this share of the box's side.
_HIDDEN_CHANNELS = 128
_NEAR_ZERO = KernelStyle(normal(1e-4))  # An untrained refiner changes nothing.
# In training, each edge of a true box is moved by noise, with a standard deviation in this range of
# shares of the box's side.
_JITTER = (0.02, 0.1)
_BOX_WEIGHT = 10.0
_CLASS_WEIGHT = 0.5
# Subtracted from the logits of a query that a refined detection replaces. It then scores below
# any usual threshold, but can still be the one that has the right class.
_DEMOTION = 4.0
_EPSILON = 1e-6
_MAX_SCORE = 0.999  # A float16 export must not round it to 1.


class Refinement(NamedTuple):
    """The corrected boxes and class logits that `CropRefiner` predicts for R crops per image."""

    boxes: tf.Tensor  # [B, R, 4].
    logits: tf.Tensor  # [B, R, C], for a softmax. There is no background class.


class CropRefiner(tf.Module):
    """A small CNN that predicts a corrected box and a class from the image crop of a detection."""

    def __init__(
        self,
        backbone: StagedBackbone,
        *,
        num_classes: int,
        crop_size: int,
        max_crops: int,
        training_crops: int,
    ) -> None:
        """Creates the box and class heads on top of `backbone`.

        Args:
            backbone: An ImageNet-pretrained network that ends at stride 16.
            num_classes: The number of classes.
            crop_size: The side of a crop in pixels, a multiple of the backbone's stride.
            max_crops: How many of an image's best detections are refined.
            training_crops: How many crops are drawn from each training image.
        """
        super().__init__()
        self.backbone = backbone
        self.crop_size = crop_size
        self.max_crops = max_crops
        self.training_crops = training_crops
        channels = backbone.channels[LEVEL]
        map_values = channels * (crop_size // 2**LEVEL) ** 2
        self.box_norm = LayerNorm("crop_refiner/box_norm", map_values)
        self.box_head = Mlp(
            "crop_refiner/box_head", [map_values, _HIDDEN_CHANNELS, 4], last_style=_NEAR_ZERO
        )
        self.class_norm = LayerNorm("crop_refiner/class_norm", 2 * channels)
        self.classifier = Dense("crop_refiner/classifier", (2 * channels, num_classes), _NEAR_ZERO)

    def __call__(self, pixels: tf.Tensor, boxes: tf.Tensor, mode: Mode) -> Refinement:
        """Refines boxes [B, R, 4] in RGB images [B, H, W, 3], whose values run from 0 to 255."""
        batch, count, _ = shape_of(boxes)
        centers, sizes = box_ops.to_centers(boxes)
        crops = _crops(pixels, box_ops.from_centers(centers, _CONTEXT * sizes), self.crop_size)
        maps = chain(list(self._layers()), self.backbone.normalize(crops), mode)
        maps = tf.cast(maps, tf.float32)

        flat_maps = tf.reshape(maps, [-1, maps.shape[1:].num_elements()])
        shifts = tf.reshape(self.box_head(self.box_norm(flat_maps, mode), mode), [batch, count, 4])
        pooled = tf.concat([tf.reduce_mean(maps, [1, 2]), tf.reduce_max(maps, [1, 2])], axis=1)
        logits = tf.cast(self.classifier(self.class_norm(pooled, mode), mode), tf.float32)
        return Refinement(
            boxes=boxes + _EDGE_UNIT * shifts * tf.concat([sizes, sizes], axis=-1),
            logits=tf.reshape(logits, [batch, count, self.classifier.channels]),
        )

    def refine_queries(
        self, pixels: tf.Tensor, boxes: tf.Tensor, logits: tf.Tensor, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Refines the boxes and classes of each image's R highest-scoring, non-duplicate queries.

        Args:
            pixels: RGB images [B, H, W, 3], from 0 to 255.
            boxes: The queries' boxes [B, Q, 4].
            logits: The queries' class logits [B, Q, C], for a sigmoid.
            mode: The settings of the forward pass.

        Returns:
            Boxes [B, R + Q, 4] and sigmoid logits [B, R + Q, C]: the R refined detections, followed
            by all Q original queries. An original query's logits are lowered if it was refined, or
            if it duplicates a higher-scoring query.
        """
        scores = tf.sigmoid(logits)
        objectness = 1 - tf.exp(tf.reduce_sum(tf.math.log(tf.sigmoid(-logits)), axis=-1))
        is_duplicate = _has_better_duplicate(boxes, objectness)
        priorities = tf.where(is_duplicate, objectness - 1, objectness)
        best = tf.math.top_k(priorities, min(self.max_crops, boxes.shape[1]))
        best_boxes = tf.gather(boxes, best.indices, batch_dims=1)
        best_scores = tf.gather(scores, best.indices, batch_dims=1)
        refined = self(pixels, best_boxes, mode)

        # The objectness comes from the query alone. The class combines both stages' predictions.
        shares = tf.nn.softmax(tf.math.log(best_scores + _EPSILON) + refined.logits)
        refined_scores = best.values[..., tf.newaxis] * shares
        refined_scores = tf.clip_by_value(refined_scores, _EPSILON, _MAX_SCORE)
        refined_logits = tf.math.log(refined_scores / (1 - refined_scores))
        is_replaced = is_duplicate | (priorities >= best.values[:, -1:])
        other_logits = logits - _DEMOTION * tf.cast(is_replaced, tf.float32)[..., tf.newaxis]
        # The two stages' box errors are independent, so averaging the boxes reduces the error.
        refined_boxes = (best_boxes + refined.boxes) / 2
        return tf.concat([refined_boxes, boxes], 1), tf.concat([refined_logits, other_logits], 1)

    def loss(self, pixels: tf.Tensor, labels: Labels, mode: Mode) -> tf.Tensor:
        """Returns each image's box and class loss [B], averaged over crops around its objects.

        An image without objects has a loss of 0. Each crop is a ground-truth box with fresh random
        jitter. The crops therefore differ at every step, even if training reuses a cached augmented
        image.
        """
        objects = _draw_objects(labels, self.training_crops, mode.seed_for("crop_refiner/objects"))
        true_boxes, classes, weights = (
            tf.gather(values, objects, batch_dims=1)
            for values in (labels.boxes, labels.classes, labels.weights)
        )
        # An image without objects gives an ordinary crop, since batch norm sees it all the same.
        true_boxes = tf.where(weights[..., tf.newaxis] > 0, true_boxes, [0.25, 0.25, 0.75, 0.75])
        _, sizes = box_ops.to_centers(true_boxes)
        sides = tf.maximum(tf.concat([sizes, sizes], axis=-1), _EPSILON)
        spread = tf.random.stateless_uniform(
            [*shape_of(objects), 1], mode.seed_for("crop_refiner/spread"), *_JITTER
        )
        noise = tf.random.stateless_normal(shape_of(sides), mode.seed_for("crop_refiner/noise"))
        refined = self(pixels, true_boxes + spread * noise * sides, mode)

        box_losses = tf.reduce_mean(tf.abs(refined.boxes - true_boxes) / sides, axis=-1)
        class_losses = -tf.reduce_sum(classes * tf.nn.log_softmax(refined.logits), axis=-1)
        losses = _BOX_WEIGHT * box_losses + _CLASS_WEIGHT * class_losses
        return tf.reduce_mean(tf.where(weights > 0, losses, 0.0), axis=1)

    def _layers(self) -> Iterator[Layer]:
        for stage in self.backbone.stages:
            yield from stage


def _has_better_duplicate(boxes: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """Returns bool [B, Q]: whether each box has a high IoU with a higher-scoring box.

    This is Fast NMS (Bolya et al. 2019). It needs no loop, so every export format supports it.
    """
    overlap = box_ops.intersection(boxes[:, :, tf.newaxis], boxes[:, tf.newaxis])
    areas = box_ops.area(boxes)
    union = areas[:, :, tf.newaxis] + areas[:, tf.newaxis] - overlap
    rival_scores = tf.where(overlap > CROP_REFINER_IOU * union, scores[:, tf.newaxis], -1.0)
    return tf.reduce_max(rival_scores, axis=2) > scores


def _draw_objects(labels: Labels, count: int, seed: tf.Tensor) -> tf.Tensor:
    """Samples `count` objects per image with replacement. Returns int32 indices [B, count].

    Objects whose class is rare in the image are sampled more often. A padding row, or an object
    with a loss weight of 0, is returned only if the image has no other object.
    """
    class_counts = tf.reduce_sum(labels.classes, axis=1, keepdims=True)
    own_class_count = tf.reduce_sum(labels.classes * class_counts, axis=2)
    chances = labels.weights * tf.math.rsqrt(tf.maximum(own_class_count, 1.0))
    bounds = tf.cumsum(chances, axis=1)[:, tf.newaxis]
    draws = tf.random.stateless_uniform([shape_of(chances)[0], count, 1], seed) * bounds[..., -1:]
    rows = tf.reduce_sum(tf.cast(bounds <= draws, tf.int32), axis=2)
    return tf.minimum(rows, tf.shape(chances)[1] - 1)


def _crops(pixels: tf.Tensor, boxes: tf.Tensor, size: int) -> tf.Tensor:
    """Crops boxes [B, R, 4] out of images, and resizes them to float32 [B * R, size, size, 3].

    Sampling is bilinear, and the border pixels are repeated outside the image. TFLite and XLA lack
    `tf.image.crop_and_resize`, so this uses only gathers on tensors of at most four dimensions.
    """
    batch, height, width, channels = shape_of(pixels)
    steps = (tf.range(size, dtype=tf.float32) + 0.5) / size
    neighbours = []
    for axis, length in enumerate((height, width)):
        low = boxes[..., axis : axis + 1]
        high = boxes[..., axis + 2 : axis + 3]
        positions = tf.clip_by_value((low + (high - low) * steps) * length - 0.5, 0, length - 1)
        before = tf.minimum(tf.cast(positions, tf.int32), length - 2)
        fractions = positions - tf.cast(before, tf.float32)
        neighbours.append((before, tf.reshape(fractions, [-1, size])))
    (rows, down), (columns, across) = neighbours
    rows += tf.range(batch)[:, tf.newaxis, tf.newaxis] * height
    top_left = tf.reshape(rows * width, [-1, size, 1]) + tf.reshape(columns, [-1, 1, size])
    table = tf.reshape(pixels, [-1, channels])

    def along_row(left: tf.Tensor) -> tf.Tensor:
        first = tf.cast(tf.gather(table, left), tf.float32)
        second = tf.cast(tf.gather(table, left + 1), tf.float32)
        return first + (second - first) * across[:, tf.newaxis, :, tf.newaxis]

    top = along_row(top_left)
    bottom = along_row(top_left + width)
    return top + (bottom - top) * down[:, :, tf.newaxis, tf.newaxis]
