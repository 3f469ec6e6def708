"""What detectors share that predict a set of objects, one for each query (Carion et al. 2020).

Their boxes are `center_boxes`, in the order that published weights have: centre x, centre y, width
and height, as fractions of the padded image. Q counts queries.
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
    """What such a detector predicts for a batch."""

    image_size: tf.Tensor  # int32 [2]: the padded images' height and width.
    true_sizes: tf.Tensor
    center_boxes: tf.Tensor  # [B, Q, 4].
    logits: tf.Tensor  # [B, Q, C], or [B, Q, 1 + C] with the background first.
    auxiliary: Any = None  # In training: what earlier layers predict, for the family's loss.


def to_corners(center_boxes: tf.Tensor) -> tf.Tensor:
    """Returns ymin, xmin, ymax, xmax."""
    x, y, width, height = tf.split(center_boxes, 4, axis=-1)
    return box_ops.from_centers(tf.concat([y, x], -1), tf.concat([height, width], -1))


def to_center_boxes(boxes: tf.Tensor) -> tf.Tensor:
    """Undoes `to_corners`."""
    return tf.concat([part[..., ::-1] for part in box_ops.to_centers(boxes)], axis=-1)


def by_scope(module: object, part: Part, first_class: int | None = None) -> Iterator[StoredLayer]:
    """Lays out each layer at its own scope, which follows the published weights' keys."""
    for layer in weighted_layers(module):
        yield StoredLayer(layer, part, [layer.scope], layer.scope, first_class=first_class)


class QueryNetwork(OneStageNetwork[QueryOutputs]):
    """Turns each query's box and logits into detections."""

    raw_outputs = ("center_boxes", "logits")

    def candidates(self, outputs: QueryOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """A query is one object, so only its best class keeps its score."""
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
    """Returns [..., C]. Classes compete with a background, and are independent without one."""
    return tf.sigmoid(logits) if logits.shape[-1] == num_classes else tf.nn.softmax(logits)[..., 1:]


class StagedQueryNetwork(QueryNetwork, SplitNetwork[QueryOutputs]):
    """A chain of stages, of which the first may be frozen, and heads on the last one's output."""

    def set_stages(self, stages: Sequence[Sequence[Layer]], frozen: int) -> None:
        """Splits the stages into the first `frozen`, which keep their weights, and the rest."""
        self.has_frozen_stages = frozen > 0
        self.frozen_layers = [layer for stage in stages[:frozen] for layer in stage]
        self.trained_layers = [layer for stage in stages[frozen:] for layer in stage]

    @abc.abstractmethod
    def heads(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor, Any]:
        """Returns center boxes, logits and auxiliary outputs."""

    def frozen_names(self) -> frozenset[str]:
        modules = layers_of(self.frozen_layers, tf.Module)
        return frozenset(variable.name for module in modules for variable in module.variables)

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> QueryOutputs:
        features = self.frozen_features(images, mode)
        return self.predict_from(features, self.to_pixels(images), true_sizes, mode, labels)

    def to_pixels(self, images: tf.Tensor) -> tf.Tensor:
        """Undoes `normalize`, if the network `reads_pixels`."""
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
        return QueryOutputs(tf.stack(shape_of(pixels)[1:3]), true_sizes, *self.heads(x, mode))
