"""The scores from which a model's detections count, where the user names none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """One model's defaults.

    Attributes:
        min_score: From which `predict` and `stream` keep a detection.
        min_label_score: From which `--labels` makes a detection a label. It is the higher one,
            because a wrong label does more harm than a wrong drawing.
        same_class_iou: Over this IoU with a better label of its class, a box is the same object.
        any_class_iou: The same for a better label of any class.
    """

    min_score: float = 0.3
    min_label_score: float = 0.5
    same_class_iou: float = 1.0
    any_class_iou: float = 1.0

    @property
    def min_unsure_score(self) -> float:
        """From this score up to `min_label_score`, a detection may or may not be an object."""
        return self.min_label_score / 2


_USUAL = Thresholds()
_LOWEST_SCORE = 0.1  # A model that is best below this has learnt little, and would flood an image.


def thresholds_after_training(best_threshold: float) -> Thresholds:
    """Returns the usual thresholds, lowered for a model whose F1 peaks at a lower score.

    They are never raised. On a small or easy validation set, F1 peaks at the score of the
    weakest object there, and new images have weaker ones.
    """
    min_score = min(max(best_threshold, _LOWEST_SCORE), _USUAL.min_score)
    if min_score == _USUAL.min_score:
        return _USUAL
    min_label_score = min_score * _USUAL.min_label_score / _USUAL.min_score
    return Thresholds(round(min_score, 2), round(min_label_score, 2))
