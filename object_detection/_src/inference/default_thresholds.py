"""Chooses the thresholds that a model has where the user names none."""

from object_detection._src.config.card import ModelCard
from object_detection._src.config.published import PUBLISHED
from object_detection._src.config.thresholds import Thresholds

_USUAL = Thresholds()
_LOWEST_SCORE = 0.1  # A model that is best below this has learnt little, and would flood an image.


def thresholds_of(card: ModelCard) -> Thresholds:
    """Returns a model's defaults, whether it is opened by name, from a run or from an export."""
    if card.best_threshold is not None:
        return _after_training(card.best_threshold)
    family = card.pipeline.config.model.WhichOneof("model") if card.pipeline else None
    for published in PUBLISHED.values():
        if published.family != family:
            continue
        # A model with other classes was fine-tuned, which changes the scale of its scores.
        if published.classes == "words" or card.names == published.class_names():
            return published.thresholds
    return _USUAL


def _after_training(best_threshold: float) -> Thresholds:
    """Returns the usual thresholds, lowered for a model whose F1 peaks at a lower score.

    They are never raised. On a small or easy validation set, F1 peaks at the score of the
    weakest object there, and new images have weaker ones.
    """
    min_score = min(max(best_threshold, _LOWEST_SCORE), _USUAL.min_score)
    if min_score == _USUAL.min_score:
        return _USUAL
    min_label_score = min_score * _USUAL.min_label_score / _USUAL.min_score
    return Thresholds(round(min_score, 2), round(min_label_score, 2))
