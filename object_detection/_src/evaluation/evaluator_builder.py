"""`EvalConfig` to evaluators."""

import functools
from collections.abc import Callable, Mapping

from object_detection._src.base.errors import SettingError, did_you_mean
from object_detection._src.evaluation.coco_evaluation import (
    CocoDetectionEvaluator,
    CocoMaskEvaluator,
)
from object_detection._src.evaluation.evaluator import DetectionEvaluator
from object_detection._src.evaluation.keypoint_evaluation import CocoKeypointEvaluator
from object_detection._src.evaluation.pascal_evaluation import PascalDetectionEvaluator
from object_detection.protos.eval_pb2 import EvalConfig

COCO = "coco_detection_metrics"
COCO_MASKS = "coco_mask_metrics"
COCO_KEYPOINTS = "coco_keypoint_metrics"
PASCAL = "pascal_voc_detection_metrics"
_WEIGHTED_PASCAL = "weighted_pascal_voc_detection_metrics"
# Each set's main metric.
_NAMES = {
    COCO: "DetectionBoxes_Precision/mAP",
    COCO_MASKS: "DetectionMasks_Precision/mAP",
    COCO_KEYPOINTS: "Keypoints_Precision/mAP",
    PASCAL: "PascalBoxes_Precision/mAP@0.5IOU",
    _WEIGHTED_PASCAL: "WeightedPascalBoxes_Precision/mAP@0.5IOU",
}


def main_metric(config: EvalConfig) -> str:
    return _NAMES.get(next(iter(config.metrics_set), COCO), "")


def build_evaluators(config: EvalConfig, names: Mapping[int, str]) -> list[DetectionEvaluator]:
    """`names` holds the classes by id."""
    categories = [{"id": id_, "name": name} for id_, name in names.items()]
    evaluators: list[DetectionEvaluator] = []
    for metric in dict.fromkeys(config.metrics_set or [COCO]):
        if metric not in _NAMES:
            raise SettingError(
                "eval_config.metrics_set",
                f"{metric!r} is not supported.{did_you_mean(metric, _NAMES)} "
                f"The metrics are {', '.join(_NAMES)}.",
            )
        if metric in (PASCAL, _WEIGHTED_PASCAL):
            evaluators.append(PascalDetectionEvaluator(categories, weighted=metric != PASCAL))
            continue
        groups = {
            group: [member.strip() for member in members.split(",")]
            for group, members in config.super_categories.items()
        }
        kinds: dict[str, Callable[..., DetectionEvaluator]] = {
            COCO: CocoDetectionEvaluator,
            COCO_MASKS: CocoMaskEvaluator,
            COCO_KEYPOINTS: functools.partial(CocoKeypointEvaluator, sigmas=config.keypoint_sigmas),
        }
        evaluators.append(
            kinds[metric](
                categories,
                include_metrics_per_category=True,
                all_metrics_per_category=config.all_metrics_per_category,
                super_categories=groups,
            )
        )
    return evaluators
