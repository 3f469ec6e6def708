"""Converts a detector's outputs to and from upstream's string-keyed prediction dicts."""

from typing import Any, Generic, TypeVar

import tensorflow as tf

from object_detection._src.models.parts.dense import DenseNetwork, DenseOutputs
from object_detection._src.ops.structures import DetectionBatch, shape_of
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys

Tensors = dict[str, Any]
_Network = TypeVar("_Network")
_Outputs = TypeVar("_Outputs")
CODES = "box_encodings"
LOGITS = "class_predictions_with_background"
_OPTIONAL_FIELDS = tuple(DenseOutputs._field_defaults)


class DictAdapter(Generic[_Network, _Outputs]):
    """Converts a detector's outputs to a prediction dict and back.

    This base class stores the outputs unchanged under the key "outputs". The architectures that
    upstream also has, such as SSD, use a subclass that writes upstream's keys.
    """

    def __init__(self, detector: _Network, training: bool) -> None:
        self._detector = detector
        self._training = training

    def to_dict(self, outputs: _Outputs) -> Tensors:
        """Returns the prediction dict for the detector's outputs."""
        return {"outputs": outputs}

    def from_dict(self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor) -> _Outputs:
        """Rebuilds the detector's outputs from a prediction dict.

        Args:
            given: A dict that `to_dict` returned.
            image_size: int32 [2]: the padded images' height and width.
            true_sizes: int32 [B, 2]: each image's height and width without its padding.
        """
        return given["outputs"]

    def extra_outputs(self, outputs: _Outputs, found: DetectionBatch) -> Tensors:
        """Returns extra outputs, such as raw scores, to add to the dict that `postprocess` returns.

        That dict always has the boxes, scores, classes and number of detections. A subclass
        overrides this method to add its architecture's own entries, which replace any standard
        entry with the same key. `found` holds the detections that were decoded from `outputs`.
        """
        return {}


def per_detection(values: tf.Tensor, found: DetectionBatch) -> tf.Tensor:
    """Returns, for each detection, the row of `values` [B, A, V] for the anchor that produced it.

    Returns:
        [B, M, V] for M detections per image. The rows after an image's last detection are zeros.
    """
    is_valid = tf.sequence_mask(found.counts, found.scores.shape[1], tf.float32)
    return tf.gather(values, found.sources, batch_dims=1) * is_valid[..., tf.newaxis]


class DenseAdapter(DictAdapter[DenseNetwork, DenseOutputs]):
    """Converts a dense detector's outputs to and from the prediction dict of upstream's SSD."""

    def to_dict(self, outputs: DenseOutputs) -> Tensors:
        batch = shape_of(outputs.box_encodings)[0]
        tensors: Tensors = {
            "feature_maps": outputs.feature_maps,
            "anchors": outputs.anchors,
            "final_anchors": tf.tile(outputs.anchors[tf.newaxis], [batch, 1, 1]),
            CODES: outputs.box_encodings,
            LOGITS: outputs.logits,
        }
        for name in _OPTIONAL_FIELDS:
            value = getattr(outputs, name)
            if value is not None:
                tensors[name] = value
        return tensors

    def from_dict(
        self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor
    ) -> DenseOutputs:
        optional = {name: given.get(name) for name in _OPTIONAL_FIELDS}
        return DenseOutputs(
            image_size=image_size,
            true_sizes=true_sizes,
            feature_maps=[],
            anchors=given["anchors"],
            box_encodings=given[CODES],
            logits=given[LOGITS],
            **optional,
        )

    def extra_outputs(self, outputs: DenseOutputs, found: DetectionBatch) -> Tensors:
        boxes, scores = self._detector.decode(outputs)
        return {
            Keys.detection_multiclass_scores: per_detection(scores, found),
            Keys.detection_anchor_indices: found.sources,
            Keys.raw_detection_boxes: boxes,
            Keys.raw_detection_scores: scores,
        }
