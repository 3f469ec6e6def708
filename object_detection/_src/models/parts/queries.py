"""The base of DETR-style detectors, in which each query predicts one object (Carion et al. 2020).

Tensors named `center_boxes` hold centre x, centre y, width and height, as fractions of the padded
image. That is the order that the published weights use. B counts images, Q queries and C classes.
"""

import abc
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import tensorflow as tf

from object_detection._src.models.network import OneStageNetwork, SplitNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import DetectionBatch, Labels, shape_of
from object_detection._src.weights.layout import Part, StoredLayer
from slim.layers import Layer, chain
from slim.mode import Mode
from slim.weights import layers_of, weighted_layers


class QueryOutputs(NamedTuple):
    """A query-based detector's raw predictions for a batch, before decoding."""

    image_size: tf.Tensor  # int32 [2]: the padded images' height and width.
    true_sizes: tf.Tensor
    center_boxes: tf.Tensor  # [B, Q, 4].
    logits: tf.Tensor  # [B, Q, C], or [B, Q, 1 + C] with the background first.
    auxiliary: Any = None  # What else the family's loss needs, such as earlier layers' predictions.


def to_corners(center_boxes: tf.Tensor) -> tf.Tensor:
    """Converts boxes [..., 4] from centre x, centre y, width, height to ymin, xmin, ymax, xmax."""
    x, y, width, height = tf.split(center_boxes, 4, axis=-1)
    return box_ops.from_centers(tf.concat([y, x], -1), tf.concat([height, width], -1))


def to_center_boxes(boxes: tf.Tensor) -> tf.Tensor:
    """Converts boxes [..., 4] from ymin, xmin, ymax, xmax to centre x, centre y, width, height."""
    centers, sizes = box_ops.to_centers(boxes)
    return tf.concat([centers[..., ::-1], sizes[..., ::-1]], axis=-1)


def by_scope(module: object, part: Part, first_class: int | None = None) -> Iterator[StoredLayer]:
    """Yields each layer of `module` that has weights, with its `scope` as its checkpoint path.

    A layer's `scope` is the prefix of its variables' names. In DETR-style models, those names
    follow the keys of the published weights.

    Args:
        module: A module, or a list of modules.
        part: The part of the model that the layers belong to.
        first_class: For layers whose weights have one column per class, the index of the first
            class's column. None for other layers.
    """
    for layer in weighted_layers(module):
        yield StoredLayer(layer, part, [layer.scope], layer.scope, first_class=first_class)


class QueryNetwork(OneStageNetwork[QueryOutputs]):
    """The base class of query-based detectors, which decodes each query into a detection."""

    raw_outputs = ("center_boxes", "logits")

    def candidates(self, outputs: QueryOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each query's box [B, Q, 4], as ymin, xmin, ymax, xmax, and scores [B, Q, C].

        A query predicts one object, so all of a query's scores except the highest are set to 0.
        """
        boxes, scores = self.all_candidates(outputs)
        best_classes = tf.argmax(scores, axis=-1, output_type=tf.int32)
        is_best = tf.equal(best_classes[..., tf.newaxis], tf.range(self.num_classes))
        return boxes, scores * tf.cast(is_best, scores.dtype)

    def all_candidates(self, outputs: QueryOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        return to_corners(outputs.center_boxes), to_scores(outputs.logits, self.num_classes)

    def postprocess(self, outputs: QueryOutputs) -> DetectionBatch:
        boxes, scores = self.candidates(outputs)
        windows = box_ops.true_windows(outputs.true_sizes, outputs.image_size)
        return self.nms(boxes[:, :, tf.newaxis], scores, windows)


def to_scores(logits: tf.Tensor, num_classes: int) -> tf.Tensor:
    """Converts logits to class probabilities [..., C].

    Logits [..., C] go through a sigmoid. Logits [..., 1 + C] go through a softmax, and their first
    column, the background, is dropped.
    """
    if logits.shape[-1] == num_classes:
        return tf.sigmoid(logits)
    return tf.nn.softmax(logits)[..., 1:]


class StagedQueryNetwork(QueryNetwork, SplitNetwork[QueryOutputs]):
    """A DETR-style detector whose layers before the heads form a sequence of freezable stages.

    A stage is a group of layers, such as a ResNet stage or a transformer layer. Any number of the
    leading stages may be frozen.
    """

    def set_stages(self, stages: Sequence[Sequence[Layer]], frozen: int) -> None:
        """Sets the network's stages, of which the first `frozen` are not trained."""
        self.has_frozen_stages = frozen > 0
        self.frozen_layers = [layer for stage in stages[:frozen] for layer in stage]
        self.trained_layers = [layer for stage in stages[frozen:] for layer in stage]

    @abc.abstractmethod
    def heads(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor, Any]:
        """Runs the box and class heads on the last stage's output.

        Returns:
            The `center_boxes`, `logits` and `auxiliary` fields of `QueryOutputs`.
        """

    def frozen_names(self) -> frozenset[str]:
        modules = layers_of(self.frozen_layers, tf.Module)
        return frozenset(variable.name for module in modules for variable in module.variables)

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> QueryOutputs:
        features = self.frozen_features(images, mode)
        return self.predict_from(features, self.to_pixels(images), true_sizes, mode, labels)

    def to_pixels(self, images: tf.Tensor) -> tf.Tensor:
        """Converts normalized images to the `pixels` argument of `predict_from`.

        Most models use only the height and width of `pixels`, so by default the images are returned
        unchanged. A subclass that reads the pixel values, and so sets `reads_pixels`, overrides
        this method to undo `normalize`.
        """
        return images

    def frozen_features(self, images: tf.Tensor, mode: Mode) -> tf.Tensor:
        return chain(self.frozen_layers, images, replace(mode, training=False))

    def predict_from(
        self,
        features: tf.Tensor,
        pixels: tf.Tensor,
        true_sizes: tf.Tensor,
        mode: Mode,
        labels: Labels | None = None,
    ) -> QueryOutputs:
        x = chain(self.trained_layers, features, mode)
        image_size = tf.stack(shape_of(pixels)[1:3])
        if not mode.training:  # In bfloat16, a box's edge would be off by a pixel or two.
            mode = replace(mode, dtype=tf.float32)
        center_boxes, logits, auxiliary = self.heads(x, mode)
        return QueryOutputs(image_size, true_sizes, center_boxes, logits, auxiliary)
