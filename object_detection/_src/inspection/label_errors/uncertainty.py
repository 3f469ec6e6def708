"""Scores a model's uncertainty on an unlabelled image, to choose which images to label next."""

import numpy as np

from object_detection._src.inspection.label_errors.distributions import logit, sigmoid
from object_detection._src.inspection.label_errors.views import Floats

# Only an image's most doubtful objects count, or crowded images would always come first.
_OBJECTS_THAT_COUNT = 3


def uncertainty(scores: Floats, threshold: float) -> float:
    """Returns how uncertain a model is about an image, from 0 to 1.

    `scores` [N] has one detection's score for each object. `threshold` is the score at which the
    model's detections are as often right as wrong. The result is highest if at least three objects
    score near `threshold`.
    """
    probabilities = sigmoid(logit(scores) - logit(np.array(threshold)))
    doubts = 1 - np.abs(2 * probabilities - 1)
    return float(np.sort(doubts)[-_OBJECTS_THAT_COUNT:].sum() / _OBJECTS_THAT_COUNT)
