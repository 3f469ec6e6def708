"""Checks that the data suits the model: classes, crowd boxes, masks and objects per image."""

from collections.abc import Mapping
from typing import Protocol

from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.model_block import is_upstream_family
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.data.records.summary import Summary
from object_detection._src.evaluation.evaluator_builder import COCO, COCO_MASKS, PASCAL
from object_detection._src.models.families import family_of
from object_detection._src.models.family import PER_CLASS_LIMIT
from object_detection._src.models.fitting.detection_limits import detection_limits
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_COCO_MAX_DETECTIONS = 100


class Capabilities(Protocol):
    """What the data checks need to know about a model: whether it predicts masks or keypoints.

    Both a model that was built from a config and an exported model provide these properties.
    """

    has_masks: bool

    @property
    def num_keypoints(self) -> int: ...


def check_classes_have_boxes(
    summary: Summary, class_names: Mapping[int, str], findings: Findings
) -> None:
    """Warns of each class that has no box in the training data.

    The check is skipped if `summary` covers only some of the records.
    """
    if summary.num_read == summary.num_records:
        for id_, name in class_names.items():
            if not summary.boxes_by_class[id_]:
                findings.warn(
                    "Some classes have no training box, so the model cannot learn them. Label "
                    "objects of these classes, or remove them from the label map.",
                    repr(name),
                )


def check_crowds(summary: Summary, findings: Findings) -> None:
    """Warns if training would treat boxes that are marked `is_crowd` as single objects."""
    crowds = summary.num_crowds
    if crowds:
        findings.warn(
            f"Some training boxes are marked is_crowd ({crowds:,} found). As in the TensorFlow "
            "Object Detection API, each is trained on as a single object. To ignore these boxes, "
            "give them an image/object/weight of 0."
        )


def check_object_limit(summary: Summary, max_objects: int, findings: Findings) -> None:
    """Warns if a training image has more objects than the model has queries.

    `max_objects` is the number of queries, or 0 for a model without such a limit.
    """
    if 0 < max_objects < summary.most_objects:
        findings.warn(
            f"A training image has {summary.most_objects:,} objects, but this model learns at "
            f"most {max_objects:,} per image, and treats the rest as background. Prepare the data "
            f"with {flag('tile')}, or use the `small` or `large` preset, which have no limit."
        )


def check_objects_to_score(summary: Summary, title: str, findings: Findings) -> None:
    """Records an error if every evaluation box is marked `is_crowd`, as all metrics would be -1.

    `title` is the data set's name in messages.
    """
    has_read_all = summary.num_read == summary.num_records
    num_boxes = summary.boxes_by_class.total()
    if has_read_all and num_boxes > 0 and summary.num_crowds == num_boxes:
        findings.error(
            f"Every box of the {title} is marked is_crowd, so there is no object to evaluate on. "
            "If the boxes are single objects, write the records without is_crowd."
        )


def check_detection_limits(
    summary: Summary, title: str, config: TrainEvalPipelineConfig, findings: Findings
) -> None:
    """Warns if an evaluation image has more objects than a limit on detections allows.

    Two kinds of limit are checked. The model outputs a maximum number of detections, per image or
    per class. The COCO metrics count at most 100 detections per class and image.

    `title` is the data set's name in messages.
    """
    if not config.model.WhichOneof("model"):
        return  # A model from another tool has no config.
    family, _ = family_of(config.model)
    of_one_class = min(summary.most_of_one_class, summary.most_in_view)
    exceeded = {}
    for name, limit in detection_limits(config).items():
        num_objects = of_one_class if name == PER_CLASS_LIMIT else summary.most_in_view
        if limit < num_objects:
            exceeded[name] = limit
    if exceeded:
        smaller_tiles = f"a {flag('tile')} size that puts fewer objects in each tile"
        view = "A tile" if config.eval_config.tile_size else "An image"
        settings = " and ".join(f"{name} is {limit:,}" for name, limit in exceeded.items())
        advice = f"Raise the limit in the config. Or prepare the data with {smaller_tiles}."
        if exceeded.keys() & family.fixed_limits:
            advice = f"Prepare the data with {smaller_tiles}."
        findings.warn(
            f"{view} of the {title} has {summary.most_in_view:,} objects, but the model cannot "
            f"detect that many: {settings}. {advice}"
        )
    uses_coco = {COCO, COCO_MASKS} & set(config.eval_config.metrics_set or [COCO])
    if (
        is_upstream_family(config)
        and uses_coco
        and summary.most_of_one_class > _COCO_MAX_DETECTIONS
    ):
        findings.warn(
            f"An image of the {title} has {summary.most_of_one_class:,} objects of one class. As "
            "in the TensorFlow Object Detection API, the COCO metrics count only the top "
            f"{_COCO_MAX_DETECTIONS} detections per class and image. To count all detections, add "
            f"{PASCAL} to eval_config.metrics_set."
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
    """Checks that an input reader's mask settings, and the mask metrics, agree with the model.

    Args:
        reader: The input reader.
        pipeline: The config that holds the reader.
        findings: Receives the errors and warnings.
        block: The reader's path in the config, such as "train_input_reader".
        has_masks: Whether the model predicts masks.
        is_training: Whether the reader is for training, as opposed to evaluation.
    """
    field = f"{block}.load_instance_masks"
    scores_masks = not is_training and COCO_MASKS in pipeline.config.eval_config.metrics_set
    if has_masks:
        if not reader.load_instance_masks and (is_training or scores_masks):
            problem = (
                "the value is false, but the model predicts masks. Set load_instance_masks: true "
                "and mask_type: PNG_MASKS. For boxes only, set number_of_stages: 2 in a Mask "
                "R-CNN, or remove mask_head."
            )
            findings.error(pipeline.describe(field, problem))
        return
    if scores_masks:
        problem = (
            f"the metric {COCO_MASKS} needs a Mask R-CNN or a model with a mask_head. This model "
            "predicts no masks, so remove the metric."
        )
        findings.error(pipeline.describe("eval_config.metrics_set", problem))
    if reader.load_instance_masks:
        problem = (
            "this setting has no effect, because the model predicts no masks. To predict masks, "
            "set number_of_stages: 3 in faster_rcnn, or add a mask_head to anchor_free."
        )
        findings.warn(pipeline.describe(field, problem))
