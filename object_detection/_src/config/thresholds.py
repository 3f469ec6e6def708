"""A model's default score and IoU thresholds, for when the user gives none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """One model's default thresholds for prediction and for pseudo-labelling.

    Attributes:
        min_score: The lowest score at which `predict` and `stream` keep a detection.
        min_label_score: The lowest score at which `--labels` turns a detection into a label. It is
            at least `min_score`, because a wrong label does more harm than a wrong drawing.
        same_class_iou: `--labels` drops a box as a duplicate if its IoU with a higher-scoring box
            of the same class exceeds this.
        any_class_iou: The same limit for the IoU with a higher-scoring box of another class.
    """

    min_score: float = 0.3
    min_label_score: float = 0.5
    same_class_iou: float = 1.0
    any_class_iou: float = 1.0

    @property
    def min_unsure_score(self) -> float:
        """The score from which a detection below `min_label_score` needs a person's review."""
        return self.min_label_score / 2
