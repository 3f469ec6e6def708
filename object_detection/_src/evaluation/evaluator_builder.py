"""`EvalConfig` to evaluators."""

import functools
from collections.abc import Callable, Mapping, Sequence

from object_detection._src.base.errors import SettingError, did_you_mean
from object_detection._src.config.keypoint_tasks import COCO_SIGMAS, KeypointClass
from object_detection._src.config.settings import require
from object_detection._src.evaluation.coco_evaluation import (
    CocoDetectionEvaluator,
    CocoMaskEvaluator,
)
from object_detection._src.evaluation.evaluator import DetectionEvaluator
from object_detection._src.evaluation.keypoint_evaluation import (
    ClassKeypointEvaluator,
    CocoKeypointEvaluator,
)
from object_detection._src.evaluation.pascal_evaluation import PascalDetectionEvaluator
from object_detection.protos.eval_pb2 import CocoKeypointMetrics, EvalConfig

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


def build_evaluators(
    config: EvalConfig,
    names: Mapping[int, str],
    keypoint_classes: Sequence[KeypointClass] = (),
    *,
    lifts_limit: bool = False,
) -> list[DetectionEvaluator]:
    """Returns an evaluator for each set of metrics.

    Args:
        config: Names the metrics.
        names: The classes by id.
        keypoint_classes: The classes of a CenterNet's keypoint tasks.
        lifts_limit: As for `CocoDetectionEvaluator`.
    """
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
                lifts_limit=lifts_limit,
            )
        )
    for each in config.parameterized_metric if keypoint_classes else ():
        evaluators.append(_for_class(each.coco_keypoint_metrics, keypoint_classes))
    return evaluators


def _for_class(config: CocoKeypointMetrics, classes: Sequence[KeypointClass]) -> DetectionEvaluator:
    field, label = "parameterized_metric.coco_keypoint_metrics", config.class_label
    by_name = {name: each for each in classes for name in each.names}
    problem = f"it is {label!r}. The classes with keypoints are {', '.join(by_name)}."
    require(label in by_name, f"{field}.class_label", problem)
    ids, sigmas = by_name[label].keypoint_ids, dict(config.keypoint_label_to_sigmas)
    if not sigmas and set(ids) == set(COCO_SIGMAS):
        sigmas = COCO_SIGMAS
    problem = f"give a value above 0 for each of {', '.join(ids)}, and for no other."
    is_whole = set(sigmas) == set(ids) and min(sigmas.values()) > 0
    require(is_whole, f"{field}.keypoint_label_to_sigmas", problem)
    category = {"id": by_name[label].id, "name": label}
    return ClassKeypointEvaluator(category, {ids[name]: sigmas[name] for name in ids})
