"""Fits `Agreement`, the statistical model of how a detector's output relates to correct labels.

The fit uses expectation-maximization. Because most labels are correct, the data itself shows how
the detector's scores are calibrated, how accurate its boxes are, which classes it confuses and
which objects it misses.
"""

from collections.abc import Sequence

import numpy as np

from object_detection._src.inspection.label_errors.agreement import (
    DEGREES_OF_FREEDOM,
    USUAL_SCALES,
    Agreement,
    object_features,
    scatter_features,
)
from object_detection._src.inspection.label_errors.distributions import (
    Gaussian,
    fit_log_linear,
    fit_logistic,
)
from object_detection._src.inspection.label_errors.views import Floats, View, sides

_ROUNDS = 5
_MAX_VIEWS = 1500  # More views take more time and memory, and change the estimates little.
_FIRST_MISS_RATE = 0.1
_PRIOR_LABELS = 5  # The first guess counts as much as this many labels.


def fit_agreement(views: Sequence[View], num_classes: int) -> Agreement:
    """Estimates a detector's score calibration, box noise, class confusion and miss rate.

    `views` has the labels and detections of each image or crop. There must be at least one label.
    """
    classes = np.concatenate([view.image_classes for view in views])
    class_counts = np.bincount(classes, minlength=num_classes) + 1
    sample = _sample_of(views)
    agreement = _first_guess(sample, class_counts / class_counts.sum())
    for _ in range(_ROUNDS):
        agreement = _refitted(agreement, sample)
    return agreement


def _sample_of(views: Sequence[View]) -> list[View]:
    """Returns an evenly spaced sample of at most `_MAX_VIEWS` images or crops.

    Images with labels make up the same share of the sample as of `views`.
    """
    labelled_first = sorted(views, key=lambda view: not len(view.labels))
    return labelled_first[:: 1 + len(views) // _MAX_VIEWS]


def _first_guess(views: Sequence[View], class_shares: Floats) -> Agreement:
    """Returns the starting point of expectation-maximization: an accurate, calibrated detector.

    `class_shares` [C] is each class's share of the labels.
    """
    log_sides = _label_log_sides(views)
    sizes = Gaussian.fit(log_sides, np.ones(len(log_sides)))
    num_classes = len(class_shares)
    return Agreement(
        calibration=_identity_calibration(object_features(views[0]).shape[1]),
        class_biases=np.zeros(num_classes),
        scatter=np.zeros(scatter_features(views[0]).shape[1]),
        confusion=_confusion(np.zeros((num_classes, num_classes)), class_shares),
        class_shares=class_shares,
        miss_rate=_FIRST_MISS_RATE,
        missed_sizes=sizes,
        label_sizes=sizes,
    )


def _refitted(agreement: Agreement, views: Sequence[View]) -> Agreement:
    """Re-estimates the detector's error statistics, by one expectation-maximization step."""
    is_labelled = []
    same_box = []
    undetected = []
    class_pairs = np.zeros_like(agreement.confusion)
    expected_objects = 0.0
    for view in views:
        verdicts = agreement.judge(view)
        is_labelled.append(view.sum_by_detection(verdicts.same_object).clip(0, 1))
        same_box.append(verdicts.same_box)
        undetected.append(verdicts.undetected)
        label_rows, detection_rows = view.pairs
        cells = view.detections.classes[detection_rows], view.labels.classes[label_rows]
        np.add.at(class_pairs, cells, verdicts.right)
        expected_objects += agreement.object_probabilities(view).sum() + 1
    features = np.concatenate([object_features(view) for view in views])
    calibration, class_biases = fit_logistic(
        features,
        np.concatenate(is_labelled),
        prior=_identity_calibration(features.shape[1]),
        classes=np.concatenate([view.detections.classes for view in views]),
        num_classes=len(agreement.class_shares),
    )
    missed = np.concatenate(undetected)
    num_missed = missed.sum() + _PRIOR_LABELS * _FIRST_MISS_RATE
    return Agreement(
        calibration=calibration,
        class_biases=class_biases,
        scatter=_fit_scatter(agreement, views, np.concatenate(same_box)),
        confusion=_confusion(class_pairs, agreement.class_shares),
        class_shares=agreement.class_shares,
        miss_rate=float(num_missed / (expected_objects + _PRIOR_LABELS)),
        missed_sizes=Gaussian.fit(_label_log_sides(views), missed),
        label_sizes=agreement.label_sizes,
    )


def _fit_scatter(agreement: Agreement, views: Sequence[View], same_box: Floats) -> Floats:
    """Fits the coefficients that predict the variance of the offsets between labels and detections.

    `same_box` [P] weights each overlapping pair of a label and a detection. It is the probability
    that both describe the same object, and that the label's box is accurate.
    """
    offsets = np.concatenate([view.offsets for view in views])
    scales = np.concatenate([agreement.offset_scales(view) for view in views])
    squared_distances = np.square(offsets / scales).sum(axis=1)
    # Student's t gives an outlier less weight, where a normal distribution would widen.
    inlier_weights = (DEGREES_OF_FREEDOM + 4) / (DEGREES_OF_FREEDOM + squared_distances)
    variances = inlier_weights * np.square(offsets / USUAL_SCALES).mean(axis=1)
    features = np.concatenate([scatter_features(view) for view in views])
    # The floor is for a model that reproduces its labels exactly.
    return fit_log_linear(features, variances + 0.01, same_box, ridge=_PRIOR_LABELS)


def _confusion(class_pairs: Floats, class_shares: Floats) -> Floats:
    """Normalizes a confusion matrix [C, C] of counts to P(labelled class | detected class)."""
    # One label must not make its own confusion look usual, so each count leaves one out.
    counts = (class_pairs - 1).clip(0) + _PRIOR_LABELS * np.eye(len(class_shares))
    counts += class_shares / 2
    return counts / counts.sum(axis=1, keepdims=True)


def _identity_calibration(num_features: int) -> Floats:
    """Returns calibration weights that leave a model's scores unchanged."""
    return np.eye(1, num_features)[0]


def _label_log_sides(views: Sequence[View]) -> Floats:
    return np.log(np.concatenate([sides(view.labels.boxes) for view in views]))
