"""Computes the probability that each label is wrong, by comparing it with a model's detections.

A label has several possible explanations. The label may mark a detected object, an object that the
model missed, or no object at all. If it marks an object, its class and its box may each be right or
wrong. Each explanation gets a likelihood, and Bayes' rule turns the likelihoods into probabilities.

A likelihood here is a probability density over a box's centre, log height and log width.
"""

from dataclasses import dataclass

import numpy as np

from object_detection._src.inspection.label_errors.distributions import (
    Gaussian,
    logit,
    sigmoid,
    student_density,
)
from object_detection._src.inspection.label_errors.views import Floats, View, sides

_ERROR_RATE = 0.01  # The assumed share of labels with a wrong class, a loose box or no object.
_UNLABELLED_RATE = 0.03  # The assumed share of objects without a label.
_MAX_CONFIDENCE = 0.995
# A model's boxes are far off much more often than a normal distribution allows.
DEGREES_OF_FREEDOM = 4
# The scales of `View.offsets` for a good model, and the scales that a loose label adds.
USUAL_SCALES = np.array([0.06, 0.06, 0.12, 0.12])
_LOOSE_SCALES = np.array([0.2, 0.2, 0.35, 0.35])
_LOOSE_DEGREES_OF_FREEDOM = 30
_CONTEXT_WEIGHT = 0.5  # How much an image's other objects count beside a detection's own class.
_TYPICAL_LOG_SIDE = -2.0


@dataclass(frozen=True)
class Verdicts:
    """The probabilities that the labels of one image or crop have each kind of error.

    In the fields' shapes, L is the number of labels, D the number of detections, and P the number
    of overlapping pairs of a label and a detection.
    """

    wrong_class: Floats  # [L].
    loose_box: Floats  # [L].
    spurious: Floats  # [L].
    undetected: Floats  # [L]: that the label is on an object that the model missed.
    unlabelled: Floats  # [D]: that the detection is an object without a label.
    same_object: Floats  # [P]: that the label and the detection describe one object.
    same_box: Floats  # [P]: that they do, and that the label's box is not loose.
    right: Floats  # [P]: that they do, and that the label has no error.


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """A statistical model of how a detector's output relates to correct labels.

    It covers score calibration, box noise, class confusion and missed objects.
    `fitting.fit_agreement` estimates the fields.
    """

    calibration: Floats  # The weights of `object_features`, for the log-odds of a real object.
    class_biases: Floats  # [C]: what each detected class adds to those log-odds.
    scatter: Floats  # The weights of `scatter_features`, for the log-variance of the offsets.
    confusion: Floats  # [C, C]: the probability of each true class, for each detected class.
    class_shares: Floats  # [C]: each class's share of the labels.
    miss_rate: float  # The number of missed objects for each expected one.
    missed_sizes: Gaussian  # Over the logarithms of the missed objects' heights and widths.
    label_sizes: Gaussian  # The same for all labels.

    def object_probabilities(self, view: View) -> Floats:
        """Returns the probability [D] that each detection is a real object, and not a duplicate."""
        log_odds = object_features(view) @ self.calibration
        log_odds += self.class_biases[view.detections.classes]
        return np.minimum(sigmoid(log_odds), _MAX_CONFIDENCE)

    def offset_scales(self, view: View) -> Floats:
        """Returns the expected spread [P, 4] of the offsets between correct labels and detections.

        There is a row for each of the P overlapping pairs of a label and a detection. The columns
        are those of `view.offsets`: the centre's y and x, and the log height and log width.
        """
        return np.exp(scatter_features(view) @ self.scatter / 2)[:, np.newaxis] * USUAL_SCALES

    def class_context(self, view: View) -> Floats:
        """Returns each label's class prior [L, C], estimated from the image's other objects."""
        num_classes = len(self.class_shares)
        detected = np.bincount(
            view.detections.classes, self.object_probabilities(view), num_classes
        )
        labelled = np.bincount(view.image_classes, minlength=num_classes)
        counts = np.tile(labelled + detected + self.class_shares, (len(view.labels), 1))
        counts[np.arange(len(counts)), view.labels.classes] -= 1
        return counts / counts.sum(axis=1, keepdims=True)

    def judge(self, view: View) -> Verdicts:
        """Returns the probability of each kind of label error in an image or a crop of it."""
        label_rows, detection_rows = view.pairs
        classes = view.labels.classes
        is_object = self.object_probabilities(view)
        # The probability that a detection has no label, before its labels are looked at.
        has_no_label = 1 - is_object + is_object * _UNLABELLED_RATE
        context = self.class_context(view)

        # The likelihoods [P] of the explanations in which a detection is the label's object.
        odds = (is_object / has_no_label)[detection_rows]
        tight, loose = self._box_densities(view)
        class_fit = self._class_fit(view, context)
        right = odds * tight * class_fit
        wrong_class = odds * tight * self._class_mistake(class_fit)
        loose_box = odds * loose * class_fit * _ERROR_RATE

        # The likelihoods [L] of the explanations without a detection.
        num_objects = is_object.sum() + 1
        label_sides = sides(view.labels.boxes)
        context_fit = context[np.arange(len(classes)), classes]
        missed = num_objects * self.miss_rate * self.missed_sizes.density(np.log(label_sides))
        missed_right = missed * context_fit
        missed_wrong_class = missed * self._class_mistake(context_fit)
        room_for_centre = np.maximum(1 - label_sides, 0.1).prod(axis=1)
        anywhere = self.label_sizes.density(np.log(label_sides)) / room_for_centre
        spurious = num_objects * anywhere * context_fit * _ERROR_RATE

        detected = right + wrong_class + loose_box
        total = view.sum_by_label(detected) + missed_right + missed_wrong_class + spurious
        same_object = detected / total[label_rows]
        is_unclaimed = (1 - view.sum_by_detection(same_object)).clip(0)
        return Verdicts(
            wrong_class=(view.sum_by_label(wrong_class) + missed_wrong_class) / total,
            loose_box=view.sum_by_label(loose_box) / total,
            spurious=spurious / total,
            undetected=(missed_right + missed_wrong_class) / total,
            unlabelled=is_unclaimed * is_object * _UNLABELLED_RATE / has_no_label,
            same_object=same_object,
            same_box=(right + wrong_class) / total[label_rows],
            right=right / total[label_rows],
        )

    def _class_fit(self, view: View, context: Floats) -> Floats:
        """Returns the probability that a detected object's true class is the labelled class.

        The result is [P], with a value for each overlapping pair of a label and a detection.
        `context` [L, C] is each label's class prior, from `class_context`.
        """
        label_rows, detection_rows = view.pairs
        labelled = view.labels.classes[label_rows]
        detected = view.detections.classes[detection_rows]
        context_odds = (context / self.class_shares) ** _CONTEXT_WEIGHT
        # Summing once for each distinct detected class avoids an array [P, C].
        distinct, positions = np.unique(detected, return_inverse=True)
        totals = context_odds @ self.confusion[distinct].T
        odds = self.confusion[detected, labelled] * context_odds[label_rows, labelled]
        return odds / totals[label_rows, positions]

    def _box_densities(self, view: View) -> tuple[Floats, Floats]:
        """Returns two likelihoods of each label's box: if drawn accurately, and if drawn loosely.

        Both arrays are [P], with a value for each overlapping pair of a label and a detection.
        """
        offsets = view.offsets
        scales = self.offset_scales(view)
        tight = student_density(offsets, scales, DEGREES_OF_FREEDOM)
        loose = student_density(offsets, np.hypot(scales, _LOOSE_SCALES), _LOOSE_DEGREES_OF_FREEDOM)
        # The offsets measure a centre in the detection's sides, and the densities in the view's.
        areas = sides(view.detections.boxes).prod(axis=1)[view.pairs[1]]
        return tight / areas, loose / areas

    def _class_mistake(self, class_fit: Floats) -> Floats:
        """Returns the likelihood of a label's class, assuming that the annotator chose wrongly.

        `class_fit` is the probability that the object really has the label's class.
        """
        num_other_classes = max(len(self.class_shares) - 1, 1)
        return _ERROR_RATE * (1 - class_fit) / num_other_classes


def object_features(view: View) -> Floats:
    """Returns the features [D, F] that predict whether each detection is a real object.

    The first feature is the log-odds of the detection's score.
    """
    detections = view.detections
    log_odds = logit(detections.scores)
    log_sides = _log_sides(view)
    log_ranks = np.log1p(np.arange(len(detections)))
    constant = np.ones(len(detections))
    return np.column_stack(
        [log_odds, log_sides, log_odds * log_sides, log_ranks, view.redundancy, constant]
    )


def scatter_features(view: View) -> Floats:
    """Returns the features [P, 3] that predict how far a detection's box is from its label's.

    There is a row for each overlapping pair of a label and a detection. The features are a
    constant, the log-odds of the detection's score, and the logarithm of its size.
    """
    detections = view.detections
    features = [np.ones(len(detections)), logit(detections.scores), _log_sides(view)]
    return np.column_stack(features)[view.pairs[1]]


def _log_sides(view: View) -> Floats:
    """Returns each detection's log size [D], minus the log size of a typical box.

    A box's size is the geometric mean of its height and width.
    """
    return np.log(sides(view.detections.boxes)).mean(axis=1) - _TYPICAL_LOG_SIDE
