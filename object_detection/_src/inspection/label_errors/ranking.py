"""Ranks likely label errors, by running a detector on whole images and then on crops.

The first pass, on whole images, finds possible errors. The second pass runs on a crop around each
of them, which the code calls a close-up.

A detector partly memorizes its training labels, including the wrong ones. To correct for that, its
error statistics (`Agreement`) are fitted separately for its training images and for the other
images. The second pass also has more weight than the first, because the detector was never trained
on these crops.
"""

import collections
import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from object_detection._src.base.progress import Counter
from object_detection._src.inspection.label_errors.agreement import Agreement, Verdicts
from object_detection._src.inspection.label_errors.close_ups import (
    CloseUp,
    close_up_of,
    into_window,
    out_of_window,
)
from object_detection._src.inspection.label_errors.distributions import logit, sigmoid
from object_detection._src.inspection.label_errors.fitting import fit_agreement
from object_detection._src.inspection.label_errors.suspects import Kind, Opinion, Suspect
from object_detection._src.inspection.label_errors.views import Floats, View
from object_detection._src.structures.boxes import iou
from object_detection._src.structures.instances import Instances

_LABEL_KINDS: tuple[Kind, ...] = ("wrong class", "loose box", "spurious box")
_MIN_LABELS_TO_FIT = 200  # With fewer labels, a group of views shares another `Agreement`.
_MIN_PROBABILITY = 0.005
# Each suspect costs one more prediction. The limits on their number:
_SUSPECTS_PER_LABEL = 0.2
_NUM_SUSPECTS = (50, 2000)
_WEIGHTS = np.array([1 / 3, 2 / 3])  # For the whole image and for the close-up.
SAME_OBJECT_IOU = 0.4


@dataclass(frozen=True)
class ReviewedImage:
    """An image's labels, with a function that runs the model on it. Class indices start at 0."""

    path: str
    labels: Instances
    is_training_image: bool
    # The height and width that the model sees at once, as fractions of the image: a tile, or all.
    view_size: Floats
    # Returns the detections in a window [4] of the image, as fractions of that window. None stands
    # for the whole image.
    detect: Callable[[Floats | None], Instances]


class _Candidate(NamedTuple):
    """A possible label error, found by running the detector on the whole image.

    It is either a label that may be wrong, or a detection that may be an unlabelled object.
    """

    probability: float
    image: int  # The image's index.
    row: int  # The index among the image's labels, or among its detections.
    by_kind: tuple[float, ...]  # The probability of each of `_LABEL_KINDS`. Empty for a detection.

    @property
    def is_label(self) -> bool:
        return bool(self.by_kind)


def rank_suspects(images: Sequence[ReviewedImage], names: Sequence[str]) -> list[Suspect]:
    """Returns the likely errors in the images' labels, the likeliest first.

    `names` are the class names, indexed by class from 0. At least one image must have a label.
    """
    views = [
        View(image.labels, image.detect(None), image.labels.classes)
        for image in Counter("Predicting", len(images)).over(images)
    ]
    agreements = _agreement_by_image(images, views, len(names))
    num_labels = sum(len(image.labels) for image in images)
    limit = int(np.clip(_SUSPECTS_PER_LABEL * num_labels, *_NUM_SUSPECTS))
    candidates = heapq.nlargest(limit, _candidates(views, agreements))
    candidates.sort(key=lambda candidate: candidate.image)  # An image is then decoded once.
    close_ups = [
        _look_closer(candidate, images[candidate.image], views[candidate.image])
        for candidate in Counter("Looking closer", len(candidates)).over(candidates)
    ]
    close_views = [close_up.view for close_up in close_ups]
    close_agreement = None
    if _has_enough_labels(close_views):
        close_agreement = fit_agreement(close_views, len(names))
    suspects = []
    for candidate, close_up in zip(candidates, close_ups, strict=True):
        index = candidate.image
        looks = _TwoLooks(
            view=views[index],
            agreement=agreements[index],
            close_up=close_up,
            close_verdicts=(close_agreement or agreements[index]).judge(close_up.view),
            names=names,
        )
        if candidate.is_label:
            suspects.append(looks.at_label(candidate, images[index].path))
        else:
            suspects.append(looks.at_detection(candidate, images[index].path))
    likely = [suspect for suspect in suspects if suspect.score >= _MIN_PROBABILITY]
    likely.sort(key=lambda suspect: -suspect.score)
    return _without_repeated_objects(likely)


def _without_repeated_objects(suspects: Sequence[Suspect]) -> list[Suspect]:
    """Returns the suspected errors without repeated "missing box" reports of the same object.

    Where several detections cover one unlabelled object, only the first report is kept.
    """
    kept = []
    listed_boxes: dict[int, Floats] = collections.defaultdict(lambda: np.zeros((0, 4)))
    for suspect in suspects:
        if suspect.kind == "missing box":
            assert suspect.proposal is not None
            box = np.array([suspect.proposal.box])
            earlier = listed_boxes[suspect.sample_index]
            if (iou(box, earlier) > SAME_OBJECT_IOU).any():
                continue
            listed_boxes[suspect.sample_index] = np.concatenate([earlier, box])
        kept.append(suspect)
    return kept


def _has_enough_labels(views: Sequence[View]) -> bool:
    """Returns whether images or crops have enough labels to fit the detector's error statistics."""
    return sum(len(view.labels) for view in views) >= _MIN_LABELS_TO_FIT


def _agreement_by_image(
    images: Sequence[ReviewedImage], views: Sequence[View], num_classes: int
) -> list[Agreement]:
    """Fits the detector's error statistics (`Agreement`), and returns the fit for each image.

    The images that the detector was trained on get one fit and the other images another, if both
    groups have enough labels. Otherwise all images share one fit. `views` has each image's labels
    and detections.
    """
    groups: dict[bool, list[View]] = {False: [], True: []}
    for image, view in zip(images, views, strict=True):
        groups[image.is_training_image].append(view)
    if not all(map(_has_enough_labels, groups.values())):
        return [fit_agreement(views, num_classes)] * len(views)
    fitted = {
        is_training: fit_agreement(group, num_classes) for is_training, group in groups.items()
    }
    return [fitted[image.is_training_image] for image in images]


def _candidates(views: Sequence[View], agreements: Sequence[Agreement]) -> Iterator[_Candidate]:
    """Yields the labels that may be wrong, and the detections that may be unlabelled objects."""
    for index, (view, agreement) in enumerate(zip(views, agreements, strict=True)):
        verdicts = agreement.judge(view)
        for row, by_kind in enumerate(_label_errors(verdicts).tolist()):
            if sum(by_kind) >= _MIN_PROBABILITY:
                yield _Candidate(sum(by_kind), index, row, tuple(by_kind))
        for row, probability in enumerate(verdicts.unlabelled.tolist()):
            if probability >= _MIN_PROBABILITY:
                yield _Candidate(probability, index, row, ())


def _look_closer(candidate: _Candidate, image: ReviewedImage, view: View) -> CloseUp:
    objects = view.detections
    if candidate.is_label:
        objects = view.labels
    return close_up_of(objects.boxes[candidate.row], view, image.view_size, image.detect)


def _label_errors(verdicts: Verdicts) -> Floats:
    """Returns each label's probabilities [L, 3] of a wrong class, loose box and spurious box."""
    return np.column_stack([verdicts.wrong_class, verdicts.loose_box, verdicts.spurious])


@dataclass(frozen=True, kw_only=True)
class _TwoLooks:
    """Judges a possible label error from two detector runs: on the whole image and on a crop."""

    view: View
    agreement: Agreement
    close_up: CloseUp
    close_verdicts: Verdicts
    names: Sequence[str]

    def at_label(self, candidate: _Candidate, path: str) -> Suspect:
        """Returns the most probable kind of error for a candidate label, as a `Suspect`."""
        labels = self.view.labels
        row = candidate.row
        close_row = self.close_up.label_rows.tolist().index(row)
        by_kind = _label_errors(self.close_verdicts)[close_row]
        kind = _LABEL_KINDS[int(np.argmax(_WEIGHTS @ np.array([candidate.by_kind, by_kind])))]
        label = Opinion(tuple(labels.boxes[row].tolist()), self.names[labels.classes[row]])
        proposal = None
        if kind != "spurious box":
            proposal = self._detection_of(close_row)
        if kind == "wrong class" and (proposal is None or proposal.name == label.name):
            proposal = replace(label, name=self._class_by_context(row))
        score = _combined(candidate.probability, by_kind.sum())
        return Suspect(kind, path, candidate.image, score, label, proposal)

    def at_detection(self, candidate: _Candidate, path: str) -> Suspect:
        """Returns a "missing box" `Suspect` for a candidate detection that has no label."""
        box = into_window(self.close_up.window, self.view.detections.boxes[[candidate.row]])
        is_same = iou(box, self.close_up.view.detections.boxes)[0] > SAME_OBJECT_IOU
        probability = self.close_verdicts.unlabelled[is_same].max(initial=0)
        score = _combined(candidate.probability, probability)
        proposal = self._opinion(self.view.detections, candidate.row)
        return Suspect("missing box", path, candidate.image, score, None, proposal)

    def _detection_of(self, close_row: int) -> Opinion | None:
        """Returns the detection in the crop that probably shows a label's object, or None.

        `close_row` is the label's index among the crop's labels. The returned box is in fractions
        of the whole image.
        """
        view = self.close_up.view
        label_rows, detection_rows = view.pairs
        probabilities = self.close_verdicts.same_object * (label_rows == close_row)
        if probabilities.sum() <= self.close_verdicts.undetected[close_row]:
            return None
        boxes = out_of_window(self.close_up.window, view.detections.boxes)
        best_row = int(detection_rows[probabilities.argmax()])
        return self._opinion(replace(view.detections, boxes=boxes), best_row)

    def _class_by_context(self, row: int) -> str:
        """Returns the likeliest class for label number `row`, other than the class it was given.

        The guess is based on the classes of the image's other objects.
        """
        probabilities = self.agreement.class_context(self.view)[row]
        probabilities[self.view.labels.classes[row]] = 0
        return self.names[int(probabilities.argmax())]

    def _opinion(self, detections: Instances, row: int) -> Opinion:
        name = self.names[detections.classes[row]]
        return Opinion(tuple(detections.boxes[row].tolist()), name, float(detections.scores[row]))


def _combined(first: float, second: float) -> float:
    """Returns the weighted mean of two probabilities of a label error, averaged as log-odds.

    `first` is from the whole image. `second` is from the crop, and counts twice as much.
    """
    return float(sigmoid(_WEIGHTS @ logit(np.array([first, second]))))
