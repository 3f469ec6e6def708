"""Each detector's outputs under upstream's keys, and back."""

import abc
from typing import Any, Generic, TypeVar

import tensorflow as tf

from object_detection._src.base.standard_fields import DetectionResultFields as Keys
from object_detection._src.models.center_net.loss import CenterNetOutputs
from object_detection._src.models.center_net.model import HEADS, CenterNet
from object_detection._src.models.faster_rcnn.loss import Regions
from object_detection._src.models.faster_rcnn.model import FasterRcnn, FasterRcnnOutputs, Masks
from object_detection._src.models.faster_rcnn.proposals import ProposalOutputs
from object_detection._src.models.network import DetectionNetwork
from object_detection._src.models.ssd.model import Ssd, SsdOutputs
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import DetectionBatch, shape_of

Tensors = dict[str, Any]
_Detector = TypeVar("_Detector")
_Outputs = TypeVar("_Outputs")
_CODES, _LOGITS = "box_encodings", "class_predictions_with_background"


class Translator(abc.ABC, Generic[_Detector, _Outputs]):
    def __init__(self, detector: _Detector, training: bool) -> None:
        self._detector, self._training = detector, training

    @abc.abstractmethod
    def to_dict(self, outputs: _Outputs) -> Tensors: ...

    @abc.abstractmethod
    def from_dict(
        self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor
    ) -> _Outputs: ...

    @abc.abstractmethod
    def details(self, outputs: _Outputs, found: DetectionBatch) -> Tensors:
        """Returns what `postprocess` holds besides boxes, scores, classes and their number."""


def translator_for(detector: DetectionNetwork[Any], training: bool) -> Translator[Any, Any]:
    kinds: dict[type, Any] = {Ssd: _Ssd, FasterRcnn: _FasterRcnn, CenterNet: _CenterNet}
    return kinds[type(detector)](detector, training)


def _of_detections(values: tf.Tensor, found: DetectionBatch) -> tf.Tensor:
    filled = tf.sequence_mask(found.counts, found.scores.shape[1], tf.float32)
    return tf.gather(values, found.sources, batch_dims=1) * filled[..., tf.newaxis]


class _Ssd(Translator[Ssd, SsdOutputs]):
    def to_dict(self, outputs: SsdOutputs) -> Tensors:
        batch = shape_of(outputs.codes)[0]
        return {
            "feature_maps": outputs.feature_maps,
            "anchors": outputs.anchors,
            "final_anchors": tf.tile(outputs.anchors[tf.newaxis], [batch, 1, 1]),
            _CODES: outputs.codes,
            _LOGITS: outputs.logits,
        }

    def from_dict(self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor) -> SsdOutputs:
        return SsdOutputs(
            image_size, true_sizes, [], given["anchors"], given[_CODES], given[_LOGITS]
        )

    def details(self, outputs: SsdOutputs, found: DetectionBatch) -> Tensors:
        boxes, scores = self._detector.decode(outputs)
        return {
            Keys.detection_multiclass_scores: _of_detections(scores, found),
            Keys.detection_anchor_indices: found.sources,
            Keys.raw_detection_boxes: boxes,
            Keys.raw_detection_scores: scores,
        }


class _FasterRcnn(Translator[FasterRcnn, FasterRcnnOutputs]):
    def to_dict(self, outputs: FasterRcnnOutputs) -> Tensors:
        first, regions = outputs.first_stage, outputs.regions
        tensors = {
            "feature_maps": outputs.feature_maps,
            "rpn_features_to_crop": outputs.feature_maps,
            "rpn_box_predictor_features": first.features,
            "anchors": first.anchors,
            "rpn_box_encodings": first.codes,
            "rpn_objectness_predictions_with_background": first.logits,
            "proposal_boxes": regions.boxes,
            "proposal_boxes_normalized": regions.boxes / outputs.frame,
            "num_proposals": regions.counts,
            "box_classifier_features": outputs.region_features,
            "refined_box_encodings": _flat(outputs.codes),
            _LOGITS: _flat(outputs.logits),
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
            regions.by_image(given[_LOGITS]),
            masks,
        )

    def details(self, outputs: FasterRcnnOutputs, found: DetectionBatch) -> Tensors:
        boxes, scores = self._detector.decode(outputs)
        windows = box_ops.true_windows(outputs.true_sizes, outputs.frame[:2])[:, tf.newaxis]
        likeliest = tf.minimum(tf.argmax(scores[..., 1:], 2, tf.int32), boxes.shape[2] - 1)
        boxes = box_ops.relative_to(tf.gather(boxes, likeliest, batch_dims=2), windows)
        return {
            Keys.detection_multiclass_scores: _of_detections(scores, found),
            Keys.detection_anchor_indices: found.sources,
            Keys.raw_detection_boxes: tf.clip_by_value(boxes, 0.0, 1.0),
            Keys.raw_detection_scores: scores,
        }


def _flat(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1, *values.shape[2:]])


class _CenterNet(Translator[CenterNet, CenterNetOutputs]):
    def to_dict(self, outputs: CenterNetOutputs) -> Tensors:
        maps = (outputs.features, outputs.centers, outputs.sizes, outputs.offsets)
        return {key: [x] for key, x in zip(("extracted_features", *HEADS), maps, strict=True)}

    def from_dict(
        self, given: Tensors, image_size: tf.Tensor, true_sizes: tf.Tensor
    ) -> CenterNetOutputs:
        return CenterNetOutputs(image_size, true_sizes, None, *(given[key][-1] for key in HEADS))

    def details(self, outputs: CenterNetOutputs, found: DetectionBatch) -> Tensors:
        batch, _, _, classes = shape_of(outputs.centers)
        scores = tf.reshape(tf.sigmoid(outputs.centers), [batch, -1, classes])
        return {
            Keys.detection_multiclass_scores: _of_detections(scores, found),
            "detection_boxes_strided": _of_detections(self._detector.decode(outputs), found),
            Keys.detection_classes: found.classes,
            Keys.num_detections: found.counts,
        }
