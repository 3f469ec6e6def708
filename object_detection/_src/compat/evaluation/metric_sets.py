"""Builds upstream's evaluators from an `EvalConfig`, for custom evaluation loops."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from object_detection._src.base.errors import SettingError, did_you_mean
from object_detection._src.compat.evaluation import open_images, pascal_evaluators
from object_detection._src.compat.evaluation.coco_keypoints import CocoKeypointEvaluator
from object_detection._src.compat.evaluation.panoptic import CocoPanopticSegmentationEvaluator
from object_detection._src.config.settings import require
from object_detection._src.evaluation import keypoint_evaluation
from object_detection._src.evaluation.coco_evaluation import (
    CocoDetectionEvaluator,
    CocoMaskEvaluator,
)
from object_detection._src.evaluation.evaluator import Categories, DetectionEvaluator
from object_detection._src.evaluation.evaluator_builder import (
    COCO,
    COCO_KEYPOINTS,
    COCO_MASKS,
    PASCAL,
    super_categories,
)
from object_detection.protos.eval_pb2 import CocoKeypointMetrics, EvalConfig

logger = logging.getLogger(__name__)

_PRECISION_AT_RECALL = "precision_at_recall_detection_metrics"
_PANOPTIC = "coco_panoptic_metrics"
EVAL_DEFAULT_METRIC = COCO
EVAL_METRICS_CLASS_DICT: dict[str, Callable[..., DetectionEvaluator]] = {
    COCO: CocoDetectionEvaluator,
    COCO_KEYPOINTS: CocoKeypointEvaluator,
    COCO_MASKS: CocoMaskEvaluator,
    _PANOPTIC: CocoPanopticSegmentationEvaluator,
    "oid_V2_detection_metrics": open_images.OpenImagesDetectionEvaluator,
    "oid_challenge_detection_metrics": open_images.OpenImagesDetectionChallengeEvaluator,
    "oid_challenge_segmentation_metrics": (
        open_images.OpenImagesInstanceSegmentationChallengeEvaluator
    ),
    PASCAL: pascal_evaluators.PascalDetectionEvaluator,
    "pascal_voc_instance_segmentation_metrics": (
        pascal_evaluators.PascalInstanceSegmentationEvaluator
    ),
    _PRECISION_AT_RECALL: pascal_evaluators.PrecisionAtRecallDetectionEvaluator,
    "weighted_pascal_voc_detection_metrics": pascal_evaluators.WeightedPascalDetectionEvaluator,
    "weighted_pascal_voc_instance_segmentation_metrics": (
        pascal_evaluators.WeightedPascalInstanceSegmentationEvaluator
    ),
}
# The fields of an `EvalConfig` that reach an evaluator only through `evaluator_options`.
_OPTION_FIELDS = (
    "include_metrics_per_category",
    "all_metrics_per_category",
    "skip_predictions_for_unlabeled_class",
    "super_categories",
    "recall_lower_bound",
    "recall_upper_bound",
)


def evaluator_options_from_eval_config(eval_config: EvalConfig) -> dict[str, dict[str, Any]]:
    """Returns the `evaluator_options` argument for `get_evaluators`, read from the config.

    The result maps a `metrics_set` name to the keyword arguments of that set's evaluator.
    """
    skips_unlabelled = eval_config.skip_predictions_for_unlabeled_class
    coco: dict[str, Any] = {
        "include_metrics_per_category": eval_config.include_metrics_per_category
    }
    if eval_config.HasField("all_metrics_per_category"):
        coco["all_metrics_per_category"] = eval_config.all_metrics_per_category
    if eval_config.super_categories:
        coco["super_categories"] = super_categories(eval_config)
    options = {
        COCO: coco | {"skip_predictions_for_unlabeled_class": skips_unlabelled},
        COCO_MASKS: coco,
        COCO_KEYPOINTS: coco,
        _PANOPTIC: {"include_metrics_per_category": eval_config.include_metrics_per_category},
        _PRECISION_AT_RECALL: {
            "recall_lower_bound": eval_config.recall_lower_bound,
            "recall_upper_bound": eval_config.recall_upper_bound,
            "skip_predictions_for_unlabeled_class": skips_unlabelled,
        },
    }
    metric_sets = _metric_sets(eval_config)
    chosen = {name: options[name] for name in metric_sets if name in options}
    taken = {option for arguments in chosen.values() for option in arguments}
    unused = [option for option in _changed_options(eval_config) if option not in taken]
    if unused:
        logger.warning(
            "These settings of eval_config have no effect on %s: %s.",
            ", ".join(metric_sets),
            ", ".join(unused),
        )
    return chosen


def get_evaluators(
    eval_config: EvalConfig,
    categories: Categories,
    evaluator_options: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[DetectionEvaluator]:
    """Returns an evaluator for each `metrics_set`, and then for each `parameterized_metric`.

    Args:
        eval_config: The `eval_config` block of a pipeline config.
        categories: A dict for each class, with its `id` and `name`. For keypoint metrics, its
            `keypoints` are a dict of keypoint ids by name.
        evaluator_options: The evaluators' keyword arguments, by metric set. Settings of the config,
            such as `include_metrics_per_category`, take effect only through this argument.

    Example:
        options = eval_util.evaluator_options_from_eval_config(eval_config)
        evaluators = eval_util.get_evaluators(eval_config, categories, options)
    """
    categories = list(categories)
    if evaluator_options is None:
        _warn_of_unused_options(eval_config)
        evaluator_options = {}
    evaluators = [
        _evaluator(name, eval_config, categories, evaluator_options.get(name, {}))
        for name in _metric_sets(eval_config)
    ]
    for metric in eval_config.parameterized_metric:
        evaluator = _upstream_keypoint_evaluator(metric.coco_keypoint_metrics, categories)
        if evaluator is not None:
            evaluators.append(evaluator)
    return evaluators


def _metric_sets(config: EvalConfig) -> list[str]:
    return list(config.metrics_set) or [EVAL_DEFAULT_METRIC]


def _evaluator(
    name: str, config: EvalConfig, categories: Categories, options: Mapping[str, Any]
) -> DetectionEvaluator:
    """Builds the evaluator for one value of `metrics_set`."""
    if name not in EVAL_METRICS_CLASS_DICT:
        raise SettingError(
            "eval_config.metrics_set",
            f"the metric set {name!r} is not "
            f"supported.{did_you_mean(name, EVAL_METRICS_CLASS_DICT)} "
            f"Use one of: {', '.join(EVAL_METRICS_CLASS_DICT)}.",
        )
    if name == COCO_KEYPOINTS:
        # Upstream's class scores a single class. This set scores all classes, as in training.
        problem = f"{name} needs an OKS sigma for each keypoint. Add the sigmas."
        require(config.keypoint_sigmas, "eval_config.keypoint_sigmas", problem)
        sigmas = config.keypoint_sigmas
        return keypoint_evaluation.CocoKeypointEvaluator(categories, sigmas, **options)
    return EVAL_METRICS_CLASS_DICT[name](categories, **options)


def _upstream_keypoint_evaluator(
    config: CocoKeypointMetrics, categories: Sequence[Mapping[str, Any]]
) -> DetectionEvaluator | None:
    """Builds upstream's `CocoKeypointEvaluator` for the class named by `config.class_label`.

    Its default OKS sigmas and its names for the recall metrics differ from those of the trainer's
    keypoint evaluator. If no category of that name has keypoints, this function logs a warning and
    returns None, because upstream does not treat that case as an error.
    """
    for category in categories:
        if category["name"] == config.class_label and category.get("keypoints"):
            keypoints = [{"id": id_, "name": name} for name, id_ in category["keypoints"].items()]
            sigmas = dict(config.keypoint_label_to_sigmas)
            return CocoKeypointEvaluator(category["id"], keypoints, config.class_label, sigmas)
    logger.warning(
        "The keypoint metrics of class_label %r are skipped, because no category of that name has "
        "keypoints. Check the name, and list the class's keypoints in the label map.",
        config.class_label,
    )
    return None


def _changed_options(config: EvalConfig) -> list[str]:
    """Returns the names of the config's evaluator options that are not at their default values."""
    default = EvalConfig()
    return [name for name in _OPTION_FIELDS if getattr(config, name) != getattr(default, name)]


def _warn_of_unused_options(config: EvalConfig) -> None:
    """Warns that `get_evaluators` is ignoring the config's non-default evaluator options."""
    unused = _changed_options(config)
    if unused:
        logger.warning(
            "get_evaluators ignores these settings of eval_config: %s. To apply them, pass "
            "evaluator_options=eval_util.evaluator_options_from_eval_config(eval_config).",
            ", ".join(unused),
        )
