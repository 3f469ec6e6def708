"""Converts CenterNet's outputs to and from upstream's string-keyed prediction dicts."""

import tensorflow as tf

from object_detection._src.models.center_net.maps import CenterNetOutputs
from object_detection._src.models.center_net.model import CenterNet
from object_detection._src.models.prediction_dicts import (
    DictAdapter,
    Tensors,
    per_detection,
)
from object_detection._src.ops.structures import DetectionBatch, shape_of
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys


class CenterNetAdapter(DictAdapter[CenterNet, CenterNetOutputs]):
    """Converts `CenterNetOutputs` to and from the prediction dict of upstream's CenterNet."""

    def to_dict(self, outputs: CenterNetOutputs) -> Tensors:
        stacks = [stack.by_head for stack in (*outputs.earlier, outputs)]
        by_head = {name: [maps[name] for maps in stacks] for name in self._detector.heads}
        return {"extracted_features": outputs.features} | by_head

    def from_dict(
        self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor
    ) -> CenterNetOutputs:
        by_head = {name: given[name] for name in self._detector.heads}
        return CenterNetOutputs.of(image_size, true_sizes, [], by_head)

    def extra_outputs(self, outputs: CenterNetOutputs, found: DetectionBatch) -> Tensors:
        batch, _, _, num_classes = shape_of(outputs.centers)
        scores = tf.reshape(tf.sigmoid(outputs.centers), [batch, -1, num_classes])
        return {
            Keys.detection_multiclass_scores: per_detection(scores, found),
            "detection_boxes_strided": per_detection(self._detector.decode(outputs), found),
            Keys.detection_classes: found.classes,
            Keys.num_detections: found.counts,
        }
