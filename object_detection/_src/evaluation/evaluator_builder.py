"""Builds the evaluators that an `EvalConfig` asks for."""

import functools
from collections.abc import Callable, Mapping, Sequence

from object_detection._src.base.errors import SettingError, did_you_mean
from object_detection._src.config.keypoint_tasks import KeypointClass
from object_detection._src.config.settings import require
from object_detection._src.evaluation.coco_evaluation import (
    CocoDetectionEvaluator,
    CocoMaskEvaluator,
)
from object_detection._src.evaluation.evaluator import CollectingEvaluator
from object_detection._src.evaluation.keypoint_evaluation import (
    ClassKeypointEvaluator,
    CocoKeypointEvaluator,
)
from object_detection._src.evaluation.pascal_evaluation import PascalDetectionEvaluator
from object_detection._src.structures.skeleton import COCO_SIGMAS
from object_detection.protos.eval_pb2 import CocoKeypointMetrics, EvalConfig

COCO = "coco_detection_metrics"
COCO_MASKS = "coco_mask_metrics"
COCO_KEYPOINTS = "coco_keypoint_metrics"
PASCAL = "pascal_voc_detection_metrics"
_WEIGHTED_PASCAL = "weighted_pascal_voc_detection_metrics"
# The name of the main metric for each supported value of `metrics_set`.
_MAIN_METRICS = {
    COCO: "DetectionBoxes_Precision/mAP",
    COCO_MASKS: "DetectionMasks_Precision/mAP",
    COCO_KEYPOINTS: "Keypoints_Precision/mAP",
    PASCAL: "PascalBoxes_Precision/mAP@0.5IOU",
    _WEIGHTED_PASCAL: "WeightedPascalBoxes_Precision/mAP@0.5IOU",
}


def main_metric(config: EvalConfig) -> str:
    """Returns the name of the main metric, such as "DetectionBoxes_Precision/mAP".

    This is the mAP of the first entry of `config.metrics_set`, or COCO's box mAP if that list is
    empty. Returns "" if the entry is not supported.
    """
    first_set = next(iter(config.metrics_set), COCO)
    return _MAIN_METRICS.get(first_set, "")


def super_categories(config: EvalConfig) -> dict[str, list[str]]:
    """Returns the class names of each group in the config's `super_categories`."""
    return {
        group: [member.strip() for member in members.split(",")]
        for group, members in config.super_categories.items()
    }


def build_evaluators(
    config: EvalConfig,
    names: Mapping[int, str],
    keypoint_classes: Sequence[KeypointClass] = (),
    *,
    lifts_detection_limit: bool = False,
) -> list[CollectingEvaluator]:
    """Returns an evaluator for each entry of `config.metrics_set`, such as COCO's box metrics.

    If there are `keypoint_classes`, each entry of `config.parameterized_metric` gets a keypoint
    evaluator too.

    Args:
        config: The evaluation config. If it lists no metrics, COCO's box metrics are used.
        names: The class names by id.
        keypoint_classes: The classes for which a CenterNet model predicts keypoints.
        lifts_detection_limit: Whether to remove COCO's limit on detections per image when some
            image has more objects than that limit.
    """
    categories = [{"id": id_, "name": name} for id_, name in names.items()]
    evaluators: list[CollectingEvaluator] = []
    for metric in dict.fromkeys(config.metrics_set or [COCO]):
        if metric not in _MAIN_METRICS:
            raise SettingError(
                "eval_config.metrics_set",
                f"the metric {metric!r} is not supported.{did_you_mean(metric, _MAIN_METRICS)} "
                f"Use one of: {', '.join(_MAIN_METRICS)}.",
            )
        if metric in (PASCAL, _WEIGHTED_PASCAL):
            evaluators.append(PascalDetectionEvaluator(categories, weighted=metric != PASCAL))
            continue
        constructors: dict[str, Callable[..., CollectingEvaluator]] = {
            COCO: CocoDetectionEvaluator,
            COCO_MASKS: CocoMaskEvaluator,
            COCO_KEYPOINTS: functools.partial(CocoKeypointEvaluator, sigmas=config.keypoint_sigmas),
        }
        evaluators.append(
            constructors[metric](
                categories,
                include_metrics_per_category=True,
                all_metrics_per_category=config.all_metrics_per_category,
                super_categories=super_categories(config),
                lifts_detection_limit=lifts_detection_limit,
            )
        )
    if keypoint_classes:
        for parameterized in config.parameterized_metric:
            keypoint_config = parameterized.coco_keypoint_metrics
            evaluators.append(_class_keypoint_evaluator(keypoint_config, keypoint_classes))
    return evaluators


def _class_keypoint_evaluator(
    config: CocoKeypointMetrics, classes: Sequence[KeypointClass]
) -> CollectingEvaluator:
    """Builds the keypoint evaluator for the class named by `config.class_label`.

    If the config gives no OKS sigmas and the class has COCO's person keypoints, COCO's standard
    sigmas are used.
    """
    field = "parameterized_metric.coco_keypoint_metrics"
    label = config.class_label
    by_name = {name: each for each in classes for name in each.names}
    problem = (
        f"the class {label!r} has no keypoints. The classes with keypoints are "
        f"{', '.join(by_name)}. Use one of those classes."
    )
    require(label in by_name, f"{field}.class_label", problem)
    ids = by_name[label].keypoint_ids
    sigmas = dict(config.keypoint_label_to_sigmas)
    if not sigmas and set(ids) == set(COCO_SIGMAS):
        sigmas = COCO_SIGMAS
    problem = (
        "the sigmas do not fit the class's keypoints. Give a sigma above 0 for each of "
        f"{', '.join(ids)}, and for no other keypoint."
    )
    are_sigmas_valid = set(sigmas) == set(ids) and min(sigmas.values()) > 0
    require(are_sigmas_valid, f"{field}.keypoint_label_to_sigmas", problem)
    category = {"id": by_name[label].id, "name": label}
    return ClassKeypointEvaluator(category, ids, sigmas)
