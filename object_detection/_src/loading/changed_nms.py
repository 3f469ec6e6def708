"""Changes a model's NMS settings in a shallow copy of the model, without copying its weights."""

import copy
from dataclasses import replace

from object_detection._src.inference.nms_settings import NmsChanges
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.center_net.model import CenterNet, Peaks
from object_detection._src.models.faster_rcnn.model import FasterRcnn
from object_detection._src.models.parts.dense import DenseNetwork
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.structures.class_ids import columns_of_ids

_MAX_SPARE_PEAKS = 10_000


def with_changed_nms(model: Model, changes: NmsChanges) -> Model:
    """Returns a shallow copy of `model` whose NMS settings have `changes` applied.

    The copy shares its layers with `model`. `model` is not changed, so other threads may go on
    using it. The new settings affect the detections that `postprocess` returns. In Mask R-CNN they
    also affect `predict`, which runs NMS to choose the boxes to compute masks for.
    """
    detector = copy.copy(model.detector)
    nms = _changed(detector.nms, changes)
    detector.nms = nms
    if isinstance(detector, DenseNetwork):
        detector.decoding = replace(detector.decoding, nms=nms)
    elif isinstance(detector, FasterRcnn):
        detector.second_stage = replace(detector.second_stage, nms=nms)
    elif isinstance(detector, CenterNet):
        detector.peaks = _peaks_for(detector, changes)
    return replace(model, detector=detector)


def _changed(nms: NonMaxSuppression, changes: NmsChanges) -> NonMaxSuppression:
    if changes.iou_threshold is not None:
        nms = replace(nms, iou_threshold=changes.iou_threshold, soft_sigma=0.0)
    if changes.max_detections is not None:
        nms = replace(nms, max_per_class=changes.max_detections, max_total=changes.max_detections)
    if changes.class_ids is not None:
        nms = replace(nms, columns=tuple(map(columns_of_ids, changes.class_ids)))
    if changes.is_per_class:
        nms = replace(nms, classes_per_box=None)
    return nms


def _peaks_for(detector: CenterNet, changes: NmsChanges) -> Peaks:
    """Returns CenterNet's settings for picking heatmap peaks, updated for the NMS `changes`.

    The number of peaks to pick becomes `changes.max_detections`, if that is set. If `changes` keeps
    only some classes, more peaks are picked, because those of other classes are dropped afterwards.
    """
    limit = changes.max_detections or detector.peaks.limit
    if changes.class_ids is not None:
        # The peaks are picked from all classes, before NMS drops those of the unwanted classes.
        limit = max(limit, min(limit * detector.num_classes, _MAX_SPARE_PEAKS))
    return replace(detector.peaks, limit=limit, nms=detector.nms)
