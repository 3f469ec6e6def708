"""The tensors that pass between the input pipeline, a model and the metrics.

Boxes are always [ymin, xmin, ymax, xmax]. In shapes, B is the number of images, N of ground-truth
objects, M of detections, C of classes and A of anchors. For a detector without anchors, A is the
number of feature map cells or of queries.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from object_detection._src.ops.instances import TensorInstances
from object_detection._src.structures.class_ids import ids_of_columns
from object_detection._src.structures.instances import Instances

# A batch's ground truth. Its coordinates and masks refer to the padded images, and its one-hot
# classes have no background column.
Labels: TypeAlias = TensorInstances
# The tag prefix of a loss term that only training has. Such a term is minimized with the others,
# but is left out of the reported total, so that the training and evaluation totals are comparable.
AUXILIARY = "AuxiliaryLoss/"


class Batch(NamedTuple):
    """A batch of images, padded to one size, with their ground truth."""

    # float32 or uint8 [B, H, W, 3], RGB from 0 to 255, padded at the bottom and right.
    images: tf.Tensor
    true_sizes: tf.Tensor  # int32 [B, 2]: height and width without the padding.
    labels: Labels


class StoredBatch(NamedTuple):
    """A training batch that also holds the cached output of the model's frozen layers."""

    # As in `Batch`. They have no channels if the rest of the model does not read them.
    images: tf.Tensor
    true_sizes: tf.Tensor
    labels: Labels
    features: tf.Tensor  # [B, ...]: the frozen stages' output.


AnyBatch: TypeAlias = Batch | StoredBatch


class Losses(NamedTuple):
    """Each image's unnormalized loss terms, and the counts by which they are later divided.

    An example of such a count is the image's number of matched anchors. The division is left for
    later so that gradient accumulation can first sum the terms and the counts of all micro-batches.
    The result is then the same as for one large batch.
    """

    terms: dict[str, tf.Tensor]  # float32 [B] by tag.
    # float32 [B], such as each image's number of matched anchors. A term's loss for the batch is
    # its sum over the images, divided by `divisor()`.
    normalizer: tf.Tensor

    def divisor(self) -> tf.Tensor:
        """Returns the divisor of the batch's summed losses: the sum of `normalizer`, at least 1."""
        return tf.maximum(tf.reduce_sum(self.normalizer), 1.0)

    def normalized(self) -> dict[str, tf.Tensor]:
        """Returns each loss term by name, summed over the batch and divided by `divisor()`."""
        divisor = self.divisor()
        return {tag: tf.reduce_sum(term) / divisor for tag, term in self.terms.items()}


class DetectionBatch(NamedTuple):
    """The detections of a batch of images, sorted by falling score and padded with zeros."""

    boxes: tf.Tensor  # float32 [B, M, 4], as fractions of the image without its padding.
    scores: tf.Tensor  # float32 [B, M].
    classes: tf.Tensor  # int32 [B, M]: columns of the class logits, from 0.
    sources: tf.Tensor  # int32 [B, M]: the anchor, region or cell that a detection came from.
    counts: tf.Tensor  # int32 [B]: each image's number of detections, without the padding.
    masks: tf.Tensor | None = None  # float32 [B, M, h, w]: probabilities within each box.
    keypoints: tf.Tensor | None = None  # float32 [B, M, K, 2]: y, x, in the boxes' unit.
    keypoint_scores: tf.Tensor | None = None  # float32 [B, M, K]: the probability of being visible.

    def of_image(self, row: int) -> Instances:
        """Returns the detections of the image at batch index `row`, as unpadded NumPy arrays.

        The 0-based class indices are converted to label map ids, which start at 1.
        """
        return Instances.from_batch(
            row,
            self.counts,
            boxes=self.boxes,
            scores=self.scores,
            classes=ids_of_columns(np.asarray(self.classes)),
            box_masks=self.masks,
            keypoints=self.keypoints,
            keypoint_scores=self.keypoint_scores,
        )


IntOrTensor: TypeAlias = int | tf.Tensor


def stack_padded(parts: Sequence[tf.Tensor]) -> tf.Tensor:
    """Stacks per-image tensors [N, ...] with different object counts N, padding them with zeros.

    The result is [B, largest N + 1, ...]. One extra row is added, so that the object axis is never
    empty.
    """
    rows = tf.reduce_max([tf.shape(part)[0] for part in parts]) + 1
    padded = [
        tf.pad(part, [[0, rows - tf.shape(part)[0]], *[[0, 0]] * (part.shape.rank - 1)])
        for part in parts
    ]
    return tf.ensure_shape(tf.stack(padded), [len(parts), None, *parts[0].shape[1:]])


def slice_batch(batch: AnyBatch, part: IntOrTensor, parts: int) -> AnyBatch:
    """Splits a batch into `parts` equal slices, and returns the slice with the index `part`.

    The batch size must be known while tracing.
    """
    size = batch.images.shape[0] // parts

    def rows(values: tf.Tensor | None) -> tf.Tensor | None:
        if values is None:
            return None
        return tf.ensure_shape(
            tf.gather(values, part * size + tf.range(size)), [size, *values.shape[1:]]
        )

    return tf.nest.map_structure(rows, batch)


def shape_of(tensor: tf.Tensor) -> list[IntOrTensor]:
    """Returns a tensor's shape, with ints for static dimensions and tensors for dynamic ones."""
    static = tensor.shape.as_list()
    if None not in static:
        return static
    dynamic = tf.unstack(tf.shape(tensor))
    return [dynamic[axis] if size is None else size for axis, size in enumerate(static)]
