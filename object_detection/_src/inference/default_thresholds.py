"""Chooses a model's default score thresholds, which apply when the user gives none."""

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.config.thresholds import Thresholds
from object_detection._src.zoo.published import PUBLISHED

_DEFAULTS = Thresholds()
# The lowest default threshold. A barely trained model would otherwise flood an image with boxes.
_LOWEST_SCORE = 0.1


def thresholds_of(card: ModelCard) -> Thresholds:
    """Returns the default score thresholds for the model whose metadata is `card`.

    The result is the same whether the model was loaded by its pretrained name, from a run folder or
    from an export.
    """
    if card.best_threshold is not None:
        return _thresholds_for_trained_model(card.best_threshold)
    family = None
    if card.pipeline:
        family = card.pipeline.config.model.WhichOneof("model")
    for published in PUBLISHED.values():
        if published.family != family:
            continue
        # A model with other classes was fine-tuned, which changes the scale of its scores.
        if published.classes == "words" or card.names == published.class_names():
            return published.thresholds
    return _DEFAULTS


def _thresholds_for_trained_model(best_threshold: float) -> Thresholds:
    """Returns the default score thresholds for a model whose F1 peaked at `best_threshold`.

    If `best_threshold` is below the standard `min_score`, it becomes the model's `min_score`, with
    a floor of 0.1. `min_label_score` is lowered in the same proportion.

    The thresholds are never raised. On a small or easy validation set, F1 peaks at the score of the
    hardest object in that set, and new images contain objects that score lower still.
    """
    min_score = min(max(best_threshold, _LOWEST_SCORE), _DEFAULTS.min_score)
    if min_score == _DEFAULTS.min_score:
        return _DEFAULTS
    min_label_score = min_score * _DEFAULTS.min_label_score / _DEFAULTS.min_score
    return Thresholds(round(min_score, 2), round(min_label_score, 2))
