"""Checks that a job's data suits its model: classes, crowds, masks and the number of objects."""

from collections.abc import Mapping
from typing import Protocol

from object_detection._src.base.findings import Findings
from object_detection._src.checks.records import Summary
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.evaluation.evaluator_builder import COCO_MASKS
from object_detection.protos.input_reader_pb2 import InputReader

_COCO_MAX_DETECTIONS = 100


class Capabilities(Protocol):
    """What these checks need to know of a model, be it built from a config or exported."""

    has_masks: bool
    max_detections: int

    @property
    def num_keypoints(self) -> int: ...


def check_classes_have_boxes(
    summary: Summary, class_names: Mapping[int, str], findings: Findings
) -> None:
    """Names the classes that the training data lacks, unless only a sample of it was read."""
    if summary.num_read == summary.num_records:
        for id_, name in class_names.items():
            if not summary.boxes_by_class[id_]:
                findings.warn("Classes have no training box, and cannot be learnt.", repr(name))


def check_crowds(summary: Summary, findings: Findings) -> None:
    if crowds := summary.num_crowds:
        findings.warn(
            f"Training boxes that are marked is_crowd ({crowds:,} found) are each learnt "
            "as one object, as upstream does. To have them ignored, give them an "
            "image/object/weight of 0."
        )


def check_object_limit(summary: Summary, max_objects: int, findings: Findings) -> None:
    """Warns of a training image with more objects than the model has queries, if it has any."""
    if 0 < max_objects < summary.most_objects:
        findings.warn(
            f"A training image has {summary.most_objects:,} objects, and this model learns at most "
            f"{max_objects:,} in each. The rest count as background. Cut the images up, or use the "
            "small or the large preset, which have no limit."
        )


def check_detection_limit(
    summary: Summary, title: str, detector: Capabilities, findings: Findings
) -> None:
    """Warns of an evaluation image with more objects than detections can be scored."""
    limit = min(detector.max_detections, _COCO_MAX_DETECTIONS)
    if limit and summary.most_objects > limit:
        findings.warn(
            f"An image of the {title} has {summary.most_objects:,} objects. All of them count, "
            f"but detections are cut off at {limit}. Raise max_total_detections and "
            "max_detections_per_class, and first_stage_max_proposals in Faster R-CNN or "
            "max_box_predictions in CenterNet; for pictures, max_num_boxes_to_visualize. "
            f"COCO's metrics take {_COCO_MAX_DETECTIONS} per class; PASCAL's take all."
        )


def check_masks(
    reader: InputReader,
    pipeline: Pipeline,
    findings: Findings,
    *,
    block: str,
    has_masks: bool,
    is_training: bool,
) -> None:
    """Checks that a reader, the config's `block`, loads masks just if the model has them."""
    field = f"{block}.load_instance_masks"
    scores_masks = not is_training and COCO_MASKS in pipeline.config.eval_config.metrics_set
    if has_masks:
        if not reader.load_instance_masks and (is_training or scores_masks):
            problem = (
                "it is off, but the model has masks. Set load_instance_masks: true and "
                "mask_type: PNG_MASKS, or for boxes alone set number_of_stages: 2, or remove "
                "mask_head."
            )
            findings.error(pipeline.describe(field, problem))
        return
    if scores_masks:
        problem = (
            f"{COCO_MASKS} needs a Mask R-CNN or a mask_head. This model has no masks: remove it."
        )
        findings.error(pipeline.describe("eval_config.metrics_set", problem))
    if reader.load_instance_masks:
        problem = (
            "this has no effect: the model has no masks. They need number_of_stages: 3, or "
            "anchor_free's mask_head."
        )
        findings.warn(pipeline.describe(field, problem))
