"""Selects which of a model's detections a user gets: by score, by class and by overlap."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from object_detection._src.api.predicting.class_choice import Classes, class_ids
from object_detection._src.api.predicting.nms_choice import NmsChoice, runner_for
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.errors import UserError
from object_detection._src.base.options import Flag
from object_detection._src.base.wording import flag
from object_detection._src.inference.default_thresholds import thresholds_of
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.nms import without_duplicates

# A mapping has thresholds by class name or id. Its key None stands for all other classes.
MinScore = float | Literal["best"] | Mapping[Any, float]


class SelectionOptions(TypedDict, total=False):
    """The options that filter detections by class, overlap and number."""

    classes: Classes | None
    """The names or ids of the classes to keep. The default is the `classes` given to `load`."""

    iou: Annotated[float | None, Flag("IOU", float)]
    """The IoU threshold of non-maximum suppression (NMS), from 0 to 1. A box is dropped if it
    overlaps a higher-scoring box of its class by more than this. By default the model's setting."""

    agnostic_nms: Annotated[bool | None, Flag()]
    """Use class-agnostic NMS, so that each object gets one class. By default, boxes of different
    classes suppress each other only if they are nearly identical, and only in a model that was
    trained on data with one class for each box."""

    max_detections: Annotated[int | None, Flag("N", int)]
    """The maximum number of detections in an image. By default the model's own limit, which
    applies to each tile."""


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
        lowest = min([self.default, *self.by_class.values()])
        highest = max([self.default, *self.by_class.values()])
        if lowest == highest:
            return f"a score of {self.default:g} or more"
        return f"a score at or above their class's threshold ({lowest:.3g} to {highest:.3g})"


@dataclass(frozen=True)
class Selection:
    """The validated rules for keeping detections."""

    min_scores: MinScores
    class_ids: list[int] | None = None  # The classes to keep, or None for all.
    nms: NmsChoice = field(default_factory=NmsChoice)
    # A box is dropped if its IoU with a better box of another class is above this.
    other_class_iou: float = 1.0

    def __call__(self, found: Instances) -> Instances:
        """Filters one image's detections, which must be sorted by descending score."""
        is_wanted = found.scores >= self.min_scores.of(found.classes)
        if self.class_ids is not None:
            is_wanted &= np.isin(found.classes, self.class_ids)
        # Filter first, so that unwanted detections neither suppress a box nor count to the limit.
        rows = np.flatnonzero(is_wanted)
        is_kept = without_duplicates(
            found.boxes[rows],
            found.classes[rows],
            same_class_iou=self.nms.same_class_iou,
            other_class_iou=self.other_class_iou,
        )
        return found.select(rows[is_kept][: self.nms.max_detections])

    def with_min_scores(self, min_scores: MinScores) -> "Selection":
        return replace(self, min_scores=min_scores)


def select_for(
    runner: Runner,
    model_path: str,
    min_score: MinScore | None,
    options: SelectionOptions,
    default_class_ids: list[int] | None,
) -> tuple[Runner, Selection]:
    """Validates a user's options, and returns the model to run and a filter for its detections.

    Args:
        runner: The loaded model.
        model_path: The model's path or name, for error messages.
        min_score: A number, "best", thresholds by class, or None for the model's default.
        options: The user's other options.
        default_class_ids: The classes to keep if `options` does not set `classes`. None keeps all
            classes.
    """
    wanted_ids = default_class_ids
    classes = options.get("classes")
    if classes is not None:
        wanted_ids = class_ids(classes, runner.card, model_path)
    choice = NmsChoice(
        iou=options.get("iou"),
        agnostic_nms=options.get("agnostic_nms"),
        max_detections=options.get("max_detections"),
    )
    default_score = thresholds_of(runner.card).min_score
    selection = Selection(
        min_scores=min_scores_for(runner.card, model_path, min_score, default_score),
        class_ids=wanted_ids,
        nms=choice,
        other_class_iou=choice.other_class_iou(runner.card),
    )
    return runner_for(runner, model_path, choice, wanted_ids), selection


def min_scores_for(
    card: ModelCard, model_path: str, min_score: MinScore | None, default: float
) -> MinScores:
    """Converts a `min_score` argument to score thresholds.

    Args:
        card: The model's metadata.
        model_path: The model's path or name, for error messages.
        min_score: A number, "best", thresholds by class, or None.
        default: The threshold of the classes for which `min_score` sets none.

    Raises:
        UserError: If a number is not from 0 to 1, a class is unknown, or the model has no best
            threshold.
    """
    if min_score is None:
        return MinScores(default)
    if isinstance(min_score, Mapping):
        return _min_scores_by_class(card, model_path, min_score, default)
    if min_score == "best":
        if card.best_threshold is None:
            raise UserError(
                f"{model_path} has no best threshold, because no evaluation during training "
                "recorded one. Run `evaluate`, and give the thresholds that it prints as "
                f"{flag('min_score')}."
            )
        return MinScores(card.best_threshold, card.class_thresholds)
    if not _is_score(min_score):
        raise UserError(f'min_score is {min_score}. It must be from 0 to 1, or "best".')
    return MinScores(float(min_score))


def _min_scores_by_class(
    card: ModelCard, model_path: str, given: Mapping[Any, float], default: float
) -> MinScores:
    """Validates a dict of score thresholds by class name or id. The key None sets the default."""
    ids_by_name = card.ids_by_text()
    by_class = {}
    for key, score in given.items():
        if not _is_score(score):
            raise UserError(f"min_score for {key!r} is {score!r}. It must be from 0 to 1.")
        if key is None:
            default = float(score)
        elif key in ids_by_name:  # The exact name first, as two names may differ only in case.
            by_class[ids_by_name[key]] = float(score)
        else:
            by_class |= dict.fromkeys(class_ids([key], card, model_path), float(score))
    return MinScores(default, by_class)


def _is_score(value: object) -> bool:
    if isinstance(value, bool):
        return False
    return isinstance(value, numbers.Real) and 0 <= float(value) <= 1
