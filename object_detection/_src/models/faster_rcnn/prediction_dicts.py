"""Faster R-CNN's outputs as upstream's string-keyed dicts, and back."""

import tensorflow as tf

from object_detection._src.base.standard_fields import DetectionResultFields as Keys
from object_detection._src.models.faster_rcnn.loss import Regions
from object_detection._src.models.faster_rcnn.model import FasterRcnn, FasterRcnnOutputs, Masks
from object_detection._src.models.faster_rcnn.proposals import ProposalOutputs
from object_detection._src.models.prediction_dicts import (
    LOGITS,
    DictAdapter,
    Tensors,
    per_detection,
)
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import DetectionBatch


class FasterRcnnAdapter(DictAdapter[FasterRcnn, FasterRcnnOutputs]):
    """The keys of upstream's Faster R-CNN."""

    def to_dict(self, outputs: FasterRcnnOutputs) -> Tensors:
        first, regions = outputs.first_stage, outputs.regions
        tensors = {
            "feature_maps": outputs.feature_maps,
            "rpn_features_to_crop": outputs.feature_maps,
            "rpn_box_predictor_features": first.features,
            "anchors": first.anchors,
            "rpn_box_encodings": first.box_encodings,
            "rpn_objectness_predictions_with_background": first.logits,
            "proposal_boxes": regions.boxes,
            "proposal_boxes_normalized": regions.boxes / outputs.frame,
            "num_proposals": regions.counts,
            "box_classifier_features": outputs.region_features,
            "refined_box_encodings": _flat(outputs.box_encodings),
            LOGITS: _flat(outputs.logits),
            "sampling_seed": outputs.seed,
        }
        if outputs.masks is not None:
            tensors["mask_boxes"], tensors["num_masks"] = outputs.masks.regions
            tensors["mask_predictions"] = _flat(outputs.masks.logits)
        return tensors

    def from_dict(
        self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor
    ) -> FasterRcnnOutputs:
        regions, masks = Regions(given["proposal_boxes"], given["num_proposals"]), None
        if "mask_predictions" in given:
            masked = Regions(given["mask_boxes"], given["num_masks"])
            masks = Masks(masked, masked.by_image(given["mask_predictions"]), not self._training)
        logits = given["rpn_objectness_predictions_with_background"]
        return FasterRcnnOutputs(
            tf.cast(tf.tile(image_size, [2]), tf.float32),
            true_sizes,
            given["sampling_seed"],
            given["feature_maps"],
            ProposalOutputs([], given["anchors"], given["rpn_box_encodings"], logits),
            regions,
            given["box_classifier_features"],
            regions.by_image(given["refined_box_encodings"]),
            regions.by_image(given[LOGITS]),
            masks,
        )

    def details(self, outputs: FasterRcnnOutputs, found: DetectionBatch) -> Tensors:
        boxes, scores = self._detector.decode(outputs)
        windows = box_ops.true_windows(outputs.true_sizes, outputs.frame[:2])[:, tf.newaxis]
        likeliest = tf.minimum(tf.argmax(scores[..., 1:], 2, tf.int32), boxes.shape[2] - 1)
        boxes = box_ops.relative_to(tf.gather(boxes, likeliest, batch_dims=2), windows)
        return {
            Keys.detection_multiclass_scores: per_detection(scores, found),
            Keys.detection_anchor_indices: found.sources,
            Keys.raw_detection_boxes: tf.clip_by_value(boxes, 0.0, 1.0),
            Keys.raw_detection_scores: scores,
        }


def _flat(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1, *values.shape[2:]])
