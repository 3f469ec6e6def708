"""A model's default score and IoU thresholds, for when the user gives none."""

from dataclasses import dataclass

# Two boxes of different classes with a higher IoU than this are one object that was found twice.
SAME_BOX_IOU = 0.8
# OWL-ViT's crop refiner demotes a box whose IoU with a better box, of any class, is above this.
CROP_REFINER_IOU = 0.6


@dataclass(frozen=True)
class Thresholds:
    """One model's default thresholds for prediction and for pseudo-labelling.

    Attributes:
        min_score: The lowest score at which `predict` and `stream` keep a detection.
        min_label_score: The lowest score at which `predict --labels` saves a detection as a
            pseudo-label. It is at least `min_score`, because a false positive does more harm in
            training data than in a visualization.
        same_class_iou: The IoU threshold for duplicate pseudo-labels. `predict --labels` drops a
            box if its IoU with a higher-scoring box of the same class exceeds the threshold.
        any_class_iou: Like `same_class_iou`, but for a higher-scoring box of another class.
    """

    min_score: float = 0.3
    min_label_score: float = 0.5
    same_class_iou: float = 1.0
    any_class_iou: float = 1.0

    @property
    def min_unsure_score(self) -> float:
        """The lowest score at which pseudo-labelling flags a detection for human review.

        Detections that score from this value up to `min_label_score` are flagged.
        """
        return self.min_label_score / 2
