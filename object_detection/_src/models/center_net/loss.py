"""The training targets and losses of CenterNet's boxes.

Positions and sizes are (y, x) and (height, width), in cells of the output maps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.center_net import maps
from object_detection._src.models.center_net.maps import STRIDE, CenterNetOutputs
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.ignored_regions import IgnoredRegions, skipping_empty
from object_detection._src.ops.losses import Loss, class_losses
from object_detection._src.ops.structures import Labels, shape_of

# By head name: each image's summed loss [B], and the count [B] that turns the sum into a mean.
Sums = dict[str, tuple[tf.Tensor, tf.Tensor]]
# A cell whose heatmap target is at least this value belongs to a labelled object's peak.
_MIN_PEAK_TARGET = 0.1


class Objects(NamedTuple):
    """The ground-truth objects, with centres and sizes in cells of the output feature map."""

    labels: Labels
    extent: tf.Tensor  # float32 [2]: the padded images' height and width, in cells.
    centers: tf.Tensor  # [B, N, 2].
    sizes: tf.Tensor  # [B, N, 2].
    cells: tf.Tensor  # [B, N, 2]: the top-left corner of the cell that contains the centre.
    weights: tf.Tensor  # [B, N]: each object's loss weight, and 0 for padding.

    @classmethod
    def of(cls, labels: Labels, outputs: CenterNetOutputs) -> "Objects":
        """Converts the labels' boxes to centres and sizes on the grid of the output maps."""
        extent = tf.cast(outputs.image_size // STRIDE, tf.float32)
        centers, sizes = box_ops.to_centers(labels.boxes * tf.tile(extent, [2]))
        last_cell = tf.cast(shape_of(outputs.centers)[1:3], tf.float32) - 1
        cells = tf.clip_by_value(tf.floor(centers), 0.0, last_cell)
        weights = tf.where(labels.present, labels.weights, 0.0)
        return cls(labels, extent, centers, sizes, cells, weights)

    @property
    def counts(self) -> tf.Tensor:
        """Each image's number of objects with a nonzero weight, as float32 [B]."""
        return tf.math.count_nonzero(self.weights, axis=1, dtype=tf.float32)


def counts_in_loss(heat: tf.Tensor, is_ignored: tf.Tensor) -> tf.Tensor:
    """Returns a bool mask of the heatmap cells that the loss is computed on.

    `is_ignored` marks the cells in regions such as crowd boxes, and `heat` is the target heatmap. A
    cell is included if it is not marked. A marked cell is included only if it is close to a
    labelled point, which means that its target is at least `_MIN_PEAK_TARGET`.
    """
    return ~is_ignored | (heat >= _MIN_PEAK_TARGET)


def ignored_cells(regions: IgnoredRegions | None, outputs: CenterNetOutputs) -> tf.Tensor | None:
    """Returns bool [B, h, w, C]: whether the loss ignores each class at each heatmap cell.

    `regions` are areas, such as crowd boxes, in which objects of some classes may be unlabelled.
    The loss ignores those classes there. A region smaller than a cell still covers the cell at its
    centre. The result is None if `regions` is None.
    """
    if regions is None:
        return None
    batch, height, width, num_classes = shape_of(outputs.centers)
    extent = tf.cast(outputs.image_size // STRIDE, tf.float32)
    cell_centers = maps.corners(tf.range(height * width), width) + 0.5
    points = tf.minimum(cell_centers / extent, 1.0)
    is_ignored = regions.enlarged_to(1 / extent).classes_at(points)
    return tf.reshape(is_ignored, [batch, height, width, num_classes])


@dataclass(frozen=True)
class BoxLoss:
    """Computes the centre heatmap loss, and the size and offset losses at each object's centre."""

    center_loss: Loss
    box_loss: Loss
    min_overlap: float  # The IoU from which the size of an object's Gaussian is derived.
    weights: tuple[float, float, float]  # The weights of the heatmap, size and offset losses.

    def __call__(self, outputs: CenterNetOutputs, objects: Objects) -> dict[str, tf.Tensor]:
        """Returns each image's summed heatmap, size and offset losses [B], keyed by head name."""
        sigmas = maps.sigmas_of(objects.sizes, self.min_overlap)
        classes = objects.labels.classes
        peak_values = objects.weights * tf.reduce_max(classes, axis=2)
        gaussians = maps.gaussians(objects.cells, sigmas, peak_values, outputs.centers)
        heatmap = maps.highest_by_class(gaussians, classes)

        def heatmap_loss(regions: IgnoredRegions | None) -> tf.Tensor:
            is_ignored = ignored_cells(regions, outputs)
            targets = heatmap
            if is_ignored is not None:
                targets = tf.where(counts_in_loss(heatmap, is_ignored), heatmap, 0.0)
            cell_losses = class_losses(self.center_loss, outputs.centers, targets, is_ignored)
            return tf.reduce_sum(tf.where(outputs.inside, cell_losses, 0.0), axis=[1, 2, 3])

        center_indices = maps.cell_indices(objects.cells, outputs.centers)

        def regression_loss(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
            errors = maps.read(predictions, center_indices) - targets
            return tf.reduce_sum(self.box_loss(errors, objects.weights[..., tf.newaxis]), [1, 2])

        terms = {
            maps.CENTERS: skipping_empty(objects.labels.ignored, heatmap_loss),
            maps.SIZES: regression_loss(outputs.sizes, objects.sizes),
            maps.OFFSETS: regression_loss(outputs.offsets, objects.centers - objects.cells),
        }
        return {tag: factor * terms[tag] for tag, factor in zip(terms, self.weights, strict=True)}
