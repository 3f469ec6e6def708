"""A detector's outputs as upstream's string-keyed dicts, and back."""

from typing import Any, Generic, TypeVar

import tensorflow as tf

from object_detection._src.base.standard_fields import DetectionResultFields as Keys
from object_detection._src.models.dense import DenseNetwork, DenseOutputs
from object_detection._src.ops.structures import DetectionBatch, shape_of

Tensors = dict[str, Any]
_Network = TypeVar("_Network")
_Outputs = TypeVar("_Outputs")
CODES, LOGITS = "box_encodings", "class_predictions_with_background"
_OPTIONAL = tuple(DenseOutputs._field_defaults)


class DictAdapter(Generic[_Network, _Outputs]):
    """Keeps the outputs whole, under one key. A family that upstream has overrides that."""

    def __init__(self, detector: _Network, training: bool) -> None:
        self._detector, self._training = detector, training

    def to_dict(self, outputs: _Outputs) -> Tensors:
        return {"outputs": outputs}

    def from_dict(self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor) -> _Outputs:
        return given["outputs"]

    def details(self, outputs: _Outputs, found: DetectionBatch) -> Tensors:
        """Returns what `postprocess` holds besides boxes, scores, classes and their number."""
        return {}


def per_detection(values: tf.Tensor, found: DetectionBatch) -> tf.Tensor:
    filled = tf.sequence_mask(found.counts, found.scores.shape[1], tf.float32)
    return tf.gather(values, found.sources, batch_dims=1) * filled[..., tf.newaxis]


class DenseAdapter(DictAdapter[DenseNetwork, DenseOutputs]):
    """The keys of upstream's SSD."""

    def to_dict(self, outputs: DenseOutputs) -> Tensors:
        batch = shape_of(outputs.box_encodings)[0]
        return {
            "feature_maps": outputs.feature_maps,
            "anchors": outputs.anchors,
            "final_anchors": tf.tile(outputs.anchors[tf.newaxis], [batch, 1, 1]),
            CODES: outputs.box_encodings,
            LOGITS: outputs.logits,
        } | {name: x for name in _OPTIONAL if (x := getattr(outputs, name)) is not None}

    def from_dict(
        self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor
    ) -> DenseOutputs:
        raw = given["anchors"], given[CODES], given[LOGITS], *map(given.get, _OPTIONAL)
        return DenseOutputs(image_size, true_sizes, [], *raw)

    def details(self, outputs: DenseOutputs, found: DetectionBatch) -> Tensors:
        boxes, scores = self._detector.decode(outputs)
        return {
            Keys.detection_multiclass_scores: per_detection(scores, found),
            Keys.detection_anchor_indices: found.sources,
            Keys.raw_detection_boxes: boxes,
            Keys.raw_detection_scores: scores,
        }
