"""Selects which of a model's detections a user gets: by score, by class and by overlap."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from object_detection._src.api.predicting.class_choice import Classes, class_ids
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.errors import UserError
from object_detection._src.inference.default_thresholds import thresholds_of
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances

MinScore = float | Literal["best"]


class SelectionOptions(TypedDict, total=False):
    """The options that say which detections to keep, besides `min_score`."""

    classes: Classes | None
    """The names or ids of the classes to keep. By default those given to `load`."""


@dataclass(frozen=True)
class MinScores:
    """The score threshold of each class."""

    default: float
    by_class: Mapping[int, float] = field(default_factory=dict)  # By label-map id.

    def of(self, classes: NDArray[np.integer]) -> NDArray[np.float32]:
        """Returns the threshold [N] for each of the label-map ids `classes` [N]."""
        thresholds = [self.by_class.get(class_id, self.default) for class_id in classes.tolist()]
        return np.array(thresholds, np.float32)

    def __str__(self) -> str:
        return f"a score of {self.default:g} or more"


@dataclass(frozen=True)
class Selection:
    """The validated rules for keeping detections."""

    min_scores: MinScores
    class_ids: list[int] | None = None  # The classes to keep, or None for all.

    def __call__(self, found: Instances) -> Instances:
        """Returns the detections to keep from one image's, which are sorted by descending score."""
        kept = found.scores >= self.min_scores.of(found.classes)
        if self.class_ids is not None:
            kept &= np.isin(found.classes, self.class_ids)
        return found.select(kept)

    def with_min_scores(self, min_scores: MinScores) -> "Selection":
        return replace(self, min_scores=min_scores)


def select_for(
    runner: Runner,
    model_path: str,
    min_score: MinScore | None,
    options: SelectionOptions,
    default_class_ids: list[int] | None,
) -> tuple[Runner, Selection]:
    """Validates a user's options, and returns the runner to use and the rules for its detections.

    Args:
        runner: The loaded model.
        model_path: The model's path or name, for error messages.
        min_score: A number, "best", or None for the model's default.
        options: The user's other options.
        default_class_ids: The classes to keep if `options` names none, or None for all.
    """
    wanted_ids = default_class_ids
    classes = options.get("classes")
    if classes is not None:
        wanted_ids = class_ids(classes, runner.card, model_path)
    return runner, Selection(min_scores_for(runner.card, model_path, min_score), wanted_ids)


def min_scores_for(card: ModelCard, model_path: str, min_score: MinScore | None) -> MinScores:
    """Converts a `min_score` argument (a number, "best" or None) to score thresholds.

    Raises:
        UserError: If the number is not from 0 to 1, or the model has no best threshold.
    """
    if min_score is None:
        return MinScores(thresholds_of(card).min_score)
    if min_score == "best":
        if card.best_threshold is None:
            raise UserError(
                f"{model_path} has no best threshold, because no evaluation during training "
                "recorded one. Run `evaluate`, and give the threshold that it prints as min_score."
            )
        return MinScores(card.best_threshold)
    if isinstance(min_score, str) or not 0 <= min_score <= 1:
        raise UserError(f'min_score is {min_score}. It must be from 0 to 1, or "best".')
    return MinScores(min_score)
