"""Finds the score thresholds with the highest F1, and stores them among a run's metrics."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import ModelCard

OPERATING_POINT = "BestF1"  # The prefix of the operating point's metric names.
CLASS_THRESHOLD = f"{OPERATING_POINT}/threshold/"  # A class's name follows.
_SINGLE_LABEL = f"{OPERATING_POINT}/single_label"
# A class's threshold easily fits noise, and then lowers the F1 on new images (docs/thresholds.md).
# So it needs this many objects, and it is shrunk towards the overall threshold: by half if the
# square of its gain's z-score is `_SHRINKAGE`, and by less if the gain is more certain.
_MIN_CLASS_OBJECTS = 50
_SHRINKAGE = 2.0


class Matches(NamedTuple):
    """The M detections of an evaluation, each marked as a true or a false positive.

    The detections are sorted by descending score.
    """

    classes: NDArray[np.intp]  # [M]
    scores: NDArray[np.float64]  # [M]
    hits: NDArray[np.float64]  # [M]: 1 for a true positive, and 0 for a false positive.
    images: NDArray[np.intp]  # [M]: the index of each detection's image.

    def of_class(self, class_id: int) -> "Matches":
        rows = np.flatnonzero(self.classes == class_id)
        return Matches(self.classes[rows], self.scores[rows], self.hits[rows], self.images[rows])


@dataclass(frozen=True)
class OperatingPoint:
    """Precision and recall at one score threshold, over all classes."""

    threshold: float  # Detections with at least this score are counted.
    precision: float
    recall: float
    f1: float
    # By class id, for the classes with enough objects that do better at another threshold.
    class_thresholds: Mapping[int, float] = field(default_factory=dict)
    is_multi_label: bool = False  # Whether a box was allowed to have several classes.

    def as_metrics(self, names: Mapping[int, str]) -> dict[str, float]:
        """Returns the thresholds, precision, recall and F1, by names such as "BestF1/precision".

        `names` maps class ids to the class names that label the per-class thresholds.
        """
        metrics = {
            f"{OPERATING_POINT}/{name}": float(getattr(self, name))
            for name in ("threshold", "precision", "recall", "f1")
        }
        for class_id, name in _unique_names(names).items():
            if class_id in self.class_thresholds:
                metrics[CLASS_THRESHOLD + name] = self.class_thresholds[class_id]
        metrics[_SINGLE_LABEL] = float(not self.is_multi_label)
        return metrics


def with_operating_point(card: ModelCard, metrics: Mapping[str, Any]) -> ModelCard:
    """Returns a model's metadata (`card`) with the best-F1 score thresholds from `metrics`.

    `metrics` are the results of one evaluation. If their best F1 is missing or 0, the thresholds
    stay unchanged. If `metrics` records whether the model gives each box only one class, that flag
    is also copied, to `is_single_label`.
    """
    if _SINGLE_LABEL in metrics:
        card = replace(card, is_single_label=bool(metrics[_SINGLE_LABEL]))
    if not metrics.get(f"{OPERATING_POINT}/f1"):
        return card
    # With `use_display_name: false`, the metrics have the names in the records.
    names = [*(card.record_names or {}).items(), *_unique_names(card.names).items()]
    class_thresholds = {
        class_id: metrics[CLASS_THRESHOLD + name]
        for class_id, name in names
        if CLASS_THRESHOLD + name in metrics
    }
    best_threshold = metrics[f"{OPERATING_POINT}/threshold"]
    return replace(card, best_threshold=best_threshold, class_thresholds=class_thresholds)


def _unique_names(names: Mapping[int, str]) -> dict[int, str]:
    """Returns the class names by id, without any name that two classes share.

    Shared names are left out because the two classes' metrics would have the same key.
    """
    counts = collections.Counter(names.values())
    return {class_id: name for class_id, name in names.items() if counts[name] == 1}


def best_point(matches: Matches, num_objects: Mapping[int, int]) -> OperatingPoint:
    """Returns the score threshold with the highest F1 over all classes.

    The result also has a separate threshold for each class that has enough objects, if that
    threshold raises the overall F1. `num_objects` is the number of ground-truth objects by class
    id.
    """
    overall = _overall_point(matches.scores, matches.hits, sum(num_objects.values()))
    class_thresholds = {}
    for class_id, count in sorted(num_objects.items()):
        if count < _MIN_CLASS_OBJECTS:
            continue
        threshold = _class_threshold(matches.of_class(class_id), overall)
        if threshold is not None:
            class_thresholds[class_id] = threshold
    return replace(overall, class_thresholds=class_thresholds)


def _class_threshold(matches: Matches, overall: OperatingPoint) -> float | None:
    """Returns a separate score threshold for one class, chosen to raise the F1 over all classes.

    `matches` holds that class's detections, and `overall` is the best threshold that all classes
    share, with its F1. There are two steps:

    1. Find the threshold for this class that gives the highest F1 over all classes. Detections
       raise that F1 if their precision is above `overall.f1 / 2` (Lipton et al. 2014). The class's
       own F1 is not the goal, because that would give a weak class many false positives.
    2. Move that threshold part of the way towards `overall.threshold`, to avoid fitting noise.

    The result is None if the shared threshold is just as good.
    """
    if not matches.hits.any():
        return None
    gains = matches.hits - overall.f1 / 2
    threshold = _threshold_with_most_gain(matches.scores, gains)
    # 1 for a detection that the class's threshold adds, and -1 for one that it drops.
    changes = (matches.scores >= threshold).astype(int) - (matches.scores >= overall.threshold)
    # The objects of one image are alike, so the images are the independent samples.
    image_gains = np.bincount(matches.images, weights=gains * changes)
    if image_gains.sum() <= 0:
        return None
    z_score = image_gains.sum() / np.linalg.norm(image_gains)
    weight = z_score**2 / (z_score**2 + _SHRINKAGE)
    return float(overall.threshold + weight * (threshold - overall.threshold))


def _threshold_with_most_gain(scores: NDArray[Any], gains: NDArray[Any]) -> float:
    """Returns the score threshold that maximizes the sum of `gains` over the kept detections.

    `scores` [M] are the detections' scores, in descending order. `gains` [M] is the benefit of
    keeping each detection, which may be negative. The threshold lies halfway between the last kept
    score and the next score, so that a small change to the threshold keeps the same detections.
    """
    last = _best_cut(scores, np.cumsum(gains))
    return float(scores[last : last + 2].mean())


def _overall_point(scores: NDArray[Any], hits: NDArray[Any], num_objects: int) -> OperatingPoint:
    """Returns the score threshold with the highest F1, together with its precision and recall.

    Args:
        scores: [M]: the scores of the detections, in descending order.
        hits: [M]: 1 for a true positive, and 0 for a false positive.
        num_objects: The number of ground-truth objects.
    """
    if not hits.any():
        return OperatingPoint(threshold=0.5, precision=0.0, recall=0.0, f1=0.0)
    true_positives = np.cumsum(hits)
    num_detections = np.arange(1, len(hits) + 1)
    f1 = 2 * true_positives / (num_detections + num_objects)
    last = _best_cut(scores, f1)
    return OperatingPoint(
        threshold=scores[last],
        precision=true_positives[last] / num_detections[last],
        recall=true_positives[last] / num_objects,
        f1=f1[last],
    )


def _best_cut(scores: NDArray[Any], merits: NDArray[Any]) -> int:
    """Returns the index of the last detection to keep, chosen to maximize `merits`.

    `scores` [M] are in descending order. `merits[i]` is the objective, such as F1, if detections 0
    to i are kept.
    """
    # A threshold cannot separate detections that have the same score.
    is_last_of_tie = scores > np.append(scores[1:], -np.inf)
    return int(np.argmax(np.where(is_last_of_tie, merits, -np.inf)))
