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
