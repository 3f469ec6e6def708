"""Converts Faster R-CNN's outputs to and from upstream's string-keyed prediction dicts."""

import tensorflow as tf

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
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys


class FasterRcnnAdapter(DictAdapter[FasterRcnn, FasterRcnnOutputs]):
    """Converts `FasterRcnnOutputs` to and from the prediction dict of upstream's Faster R-CNN."""

    def to_dict(self, outputs: FasterRcnnOutputs) -> Tensors:
        first_stage = outputs.first_stage
        regions = outputs.regions
        tensors = {
            "feature_maps": outputs.feature_maps,
            "rpn_features_to_crop": outputs.feature_maps,
            "rpn_box_predictor_features": first_stage.features,
            "anchors": first_stage.anchors,
            "rpn_box_encodings": first_stage.box_encodings,
            "rpn_objectness_predictions_with_background": first_stage.logits,
            "proposal_boxes": regions.boxes,
            "proposal_boxes_normalized": regions.boxes / outputs.frame,
            "num_proposals": regions.counts,
            "box_classifier_features": outputs.region_features,
            "refined_box_encodings": _flatten_batch(outputs.box_encodings),
            LOGITS: _flatten_batch(outputs.logits),
            "sampling_seed": outputs.seed,
        }
        if outputs.masks is not None:
            tensors["mask_boxes"] = outputs.masks.regions.boxes
            tensors["num_masks"] = outputs.masks.regions.counts
            tensors["mask_predictions"] = _flatten_batch(outputs.masks.logits)
        return tensors

    def from_dict(
        self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor
    ) -> FasterRcnnOutputs:
        regions = Regions(given["proposal_boxes"], given["num_proposals"])
        masks = None
        if "mask_predictions" in given:
            mask_regions = Regions(given["mask_boxes"], given["num_masks"])
            mask_logits = mask_regions.by_image(given["mask_predictions"])
            masks = Masks(mask_regions, mask_logits, of_detections=not self._training)
        first_stage = ProposalOutputs(
            features=[],
            anchors=given["anchors"],
            box_encodings=given["rpn_box_encodings"],
            logits=given["rpn_objectness_predictions_with_background"],
        )
        return FasterRcnnOutputs(
            frame=tf.cast(tf.tile(image_size, [2]), tf.float32),
            true_sizes=true_sizes,
            seed=given["sampling_seed"],
            feature_maps=given["feature_maps"],
            first_stage=first_stage,
            regions=regions,
            region_features=given["box_classifier_features"],
            box_encodings=regions.by_image(given["refined_box_encodings"]),
            logits=regions.by_image(given[LOGITS]),
            masks=masks,
        )

    def extra_outputs(self, outputs: FasterRcnnOutputs, found: DetectionBatch) -> Tensors:
        boxes, scores = self._detector.decode(outputs)
        windows = box_ops.true_windows(outputs.true_sizes, outputs.frame[:2])[:, tf.newaxis]
        # A region's raw box is the box of its best class, or the one box that all classes share.
        best_classes = tf.argmax(scores[..., 1:], 2, tf.int32)
        box_indices = tf.minimum(best_classes, boxes.shape[2] - 1)
        boxes = box_ops.relative_to(tf.gather(boxes, box_indices, batch_dims=2), windows)
        return {
            Keys.detection_multiclass_scores: per_detection(scores, found),
            Keys.detection_anchor_indices: found.sources,
            Keys.raw_detection_boxes: tf.clip_by_value(boxes, 0.0, 1.0),
            Keys.raw_detection_scores: scores,
        }


def _flatten_batch(values: tf.Tensor) -> tf.Tensor:
    """Reshapes [B, R, ...] to [B * R, ...]."""
    return tf.reshape(values, [-1, *values.shape[2:]])
