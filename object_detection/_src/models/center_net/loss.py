"""CenterNet's targets and losses for boxes. Positions and sizes are in cells, y first."""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.center_net import maps
from object_detection._src.models.center_net.maps import STRIDE, CenterNetOutputs
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.ignored_regions import IgnoredRegions, skipping_empty
from object_detection._src.ops.losses import Loss, class_losses
from object_detection._src.ops.structures import Labels, shape_of

# Each tag's loss for each image [B], and the number [B] of things that it is a sum over.
Sums = dict[str, tuple[tf.Tensor, tf.Tensor]]
_PEAK_FOOT = 0.1  # A heatmap's target from which a cell belongs to a labelled object's peak.


class Objects(NamedTuple):
    """The ground truth on the maps' grid."""

    labels: Labels
    extent: tf.Tensor  # float32 [2]: the padded images' size.
    centers: tf.Tensor  # [B, N, 2].
    sizes: tf.Tensor  # [B, N, 2].
    cells: tf.Tensor  # [B, N, 2]: the corner of the one that holds the centre.
    weights: tf.Tensor  # [B, N], and 0 for padding.

    @classmethod
    def of(cls, labels: Labels, outputs: CenterNetOutputs) -> "Objects":
        extent = tf.cast(outputs.image_size // STRIDE, tf.float32)
        centers, sizes = box_ops.to_centers(labels.boxes * tf.tile(extent, [2]))
        last = tf.cast(shape_of(outputs.centers)[1:3], tf.float32) - 1
        cells = tf.clip_by_value(tf.floor(centers), 0.0, last)
        weights = tf.where(labels.present, labels.weights, 0.0)
        return cls(labels, extent, centers, sizes, cells, weights)

    @property
    def counts(self) -> tf.Tensor:
        return tf.math.count_nonzero(self.weights, axis=1, dtype=tf.float32)


def has_known_heat(heat: tf.Tensor, is_ignored: tf.Tensor) -> tf.Tensor:
    """Returns where a heatmap's targets hold: outside ignored regions, and at labelled peaks."""
    return ~is_ignored | (heat >= _PEAK_FOOT)


def ignored_cells(regions: IgnoredRegions | None, outputs: CenterNetOutputs) -> tf.Tensor | None:
    """Returns bool [B, h, w, C], like the heatmaps. A tiny region covers its centre's cell."""
    if regions is None:
        return None
    batch, height, width, num_classes = shape_of(outputs.centers)
    extent = tf.cast(outputs.image_size // STRIDE, tf.float32)
    points = tf.minimum((maps.corners(tf.range(height * width), width) + 0.5) / extent, 1.0)
    is_ignored = regions.enlarged_to(1 / extent).classes_at(points)
    return tf.reshape(is_ignored, [batch, height, width, num_classes])


@dataclass(frozen=True)
class BoxLoss:
    """A loss on the heatmaps, and on the size and offset at each object's centre."""

    center_loss: Loss
    box_loss: Loss
    min_overlap: float
    weights: tuple[float, float, float]  # Of the centres', the sizes' and the offsets' loss.

    def __call__(self, outputs: CenterNetOutputs, objects: Objects) -> dict[str, tf.Tensor]:
        """Returns each image's losses [B] by tag."""
        sigmas = maps.sigmas_of(objects.sizes, self.min_overlap)
        classes = objects.labels.classes
        peaks = objects.weights * tf.reduce_max(classes, axis=2)
        planes = maps.gaussians(objects.cells, sigmas, peaks, outputs.centers)
        heat = maps.highest_by_class(planes, classes)

        def center_losses(regions: IgnoredRegions | None) -> tf.Tensor:
            is_ignored, targets = ignored_cells(regions, outputs), heat
            if is_ignored is not None:
                targets = tf.where(has_known_heat(heat, is_ignored), heat, 0.0)
            errors = class_losses(self.center_loss, outputs.centers, targets, is_ignored)
            return tf.reduce_sum(tf.where(outputs.inside, errors, 0.0), axis=[1, 2, 3])

        places = maps.places_of(objects.cells, outputs.centers)

        def regression(values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
            errors = maps.read(values, places) - targets
            return tf.reduce_sum(self.box_loss(errors, objects.weights[..., tf.newaxis]), [1, 2])

        terms = {
            maps.CENTERS: skipping_empty(objects.labels.ignored, center_losses),
            maps.SIZES: regression(outputs.sizes, objects.sizes),
            maps.OFFSETS: regression(outputs.offsets, objects.centers - objects.cells),
        }
        return {tag: factor * terms[tag] for tag, factor in zip(terms, self.weights, strict=True)}
