"""Diagnoses problems such as overfitting from a run's metrics, and suggests what to try next.

The advice puts commands and flags between backticks. Each flag is named together with its command,
as in `train --epochs`, because the same advice appears in the reports of both `evaluate` and
`train`.
"""

import collections
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from object_detection._src.base.wording import counted, first_few

_LOW_MAP = 0.5  # An mAP at IoU 0.5 below this is low.
# A run that has trained on fewer images than this is short.
_ENOUGH_IMAGES_IF_PRETRAINED = 2_000
_ENOUGH_IMAGES_FROM_SCRATCH = 50_000
_MAP_NOISE = 0.02  # A smaller change in mAP is treated as noise.
# A ratio of evaluation loss to training loss above this means overfitting. Training images are
# augmented, so a model that generalizes has a ratio of about 1.
_OVERFIT_LOSS_RATIO = 1.6
_TINY_PIXELS = 12
_POOR_IOU = 0.4  # An object's best IoU with any anchor is poor below this.
# A problem is reported if it affects more than this fraction of the objects.
_NOTABLE_FRACTION = 0.25
# Tiles magnify by undoing the resizing. They help if resizing shrinks objects by at least the
# factor, and if 90% of the objects are under the size in pixels, so that they still fit in a tile.
_SHRINKAGE_FOR_TILES = 2
_LARGE_PIXELS = 48
_MIN_CONFUSIONS = 5
_FEW_BOXES = 30
_WEAK_AP_FRACTION = 0.6  # A class is weak if its AP is below this fraction of the median AP.
_MAX_LISTED = 8


@dataclass(frozen=True, kw_only=True)
class Progress:
    """A summary of training so far: the mAP history, the images seen and the latest losses."""

    history: Sequence[float]  # The main metric, at each evaluation so far.
    images_seen: int
    is_pretrained: bool
    losses: tuple[float, float] | None = None  # The latest training loss and evaluation loss.


@dataclass(frozen=True, kw_only=True)
class Symptoms:
    """The measurements of a run that `diagnose` bases its advice on.

    A field that was not measured keeps its empty default.

    Attributes:
        map_at_50: The latest mAP at IoU 0.5.
        progress: The summary of training.
        box_sides: The square root of each evaluation box's area, in pixels of the model's input.
        shrinkage: How many times larger the objects are in their images than in the model's input.
        anchor_overlaps: Each evaluation object's best IoU with any anchor.
        training_boxes: The number of training boxes, by class name.
        precisions: The AP, by class name.
        confusion: The number of detected objects for each pair (true class name, predicted class
            name).
        suspects: The names of the images with likely label errors, where a confident detection
            disagrees with the ground truth.
    """

    map_at_50: float
    progress: Progress | None = None
    box_sides: Sequence[float] = ()
    shrinkage: float = 1.0
    anchor_overlaps: Sequence[float] = ()
    training_boxes: Mapping[str, int] = field(default_factory=dict)
    precisions: Mapping[str, float] = field(default_factory=dict)
    confusion: Mapping[tuple[str, str], int] = field(default_factory=dict)
    suspects: Sequence[str] = ()


def diagnose(symptoms: Symptoms) -> list[str]:
    """Returns advice on how to improve a model, as a list of at least one message."""
    advice = [
        *_advice_on_progress(symptoms),
        *_advice_on_sizes(symptoms),
        *_advice_on_classes(symptoms),
        *_advice_on_confusion(symptoms),
    ]
    find_errors = "`inspect DATA --model MODEL` ranks the likely label errors in all of the data."
    if symptoms.suspects:
        advice.append(
            "Likely label errors: the model confidently detects an object that is unlabelled, or "
            f"labelled as another class, in {first_few(symptoms.suspects, _MAX_LISTED)}. "
            f"{find_errors}"
        )
    if advice:
        return advice
    if symptoms.map_at_50 < _LOW_MAP:
        return [
            "The metrics point to no single cause of the errors. Look at the worst images in "
            f"this report. {find_errors}"
        ]
    return [
        "The metrics show no specific problem. For a higher mAP, add training images similar to "
        "the worst images, or try a larger `train --image_size`."
    ]


def _advice_on_progress(symptoms: Symptoms) -> Iterator[str]:
    """Yields at most one message, on whether training was too short or has overfitted."""
    progress = symptoms.progress
    if progress is None:
        return
    *earlier, last = progress.history
    is_rising = bool(earlier) and last > max(earlier) + _MAP_NOISE
    training, evaluation = progress.losses or (0, 0)
    has_gap = training > 0 and evaluation > _OVERFIT_LOSS_RATIO * training
    if progress.is_pretrained:
        is_short = progress.images_seen < _ENOUGH_IMAGES_IF_PRETRAINED
        start = ""
    else:
        is_short = progress.images_seen < _ENOUGH_IMAGES_FROM_SCRATCH
        start = ", or start from pretrained weights"
    seen = counted(progress.images_seen, "image")
    longer = f"Train longer, with more `train --epochs` or a larger `--time_budget`{start}."
    varied = "Add training images, or more augmentation, such as `train --color` or `--mosaic`."
    if is_short and symptoms.map_at_50 < _LOW_MAP:
        yield f"Too few steps: the model has seen {seen}. {longer}"
    elif earlier and last < max(earlier) - _MAP_NOISE:
        yield f"Overfitting: mAP fell from {max(earlier):.3f} to {last:.3f}. {varied}"
    elif has_gap and not is_short:
        yield (
            f"Overfitting: the loss is {training:.2f} on the training images, and "
            f"{evaluation:.2f} on the validation images. {varied}"
        )
    elif is_rising:
        yield f"Still improving: mAP rose from {max(earlier):.3f} to {last:.3f}. {longer}"
    elif is_short:
        yield f"Likely still improving: the model has seen only {seen}. {longer}"
    elif not earlier and 0 < evaluation <= training:
        yield (
            "Likely still improving: the training loss is not yet below the validation loss. "
            f"{longer}"
        )


def _advice_on_sizes(symptoms: Symptoms) -> Iterator[str]:
    """Yields advice if many objects are tiny at the input size, or overlap no anchor well."""
    share = _fraction_below(symptoms.box_sides, _TINY_PIXELS)
    if share > _NOTABLE_FRACTION:
        remedy = "Use a larger `train --image_size`"
        fit_in_tiles = np.quantile(symptoms.box_sides, 0.9) < _LARGE_PIXELS
        if fit_in_tiles and symptoms.shrinkage >= _SHRINKAGE_FOR_TILES:
            remedy += ", or cut the images into small tiles with `--tile`"
        yield (
            f"Objects too small for the input: {share:.0%} of the objects are under "
            f"{_TINY_PIXELS} pixels across after resizing. {remedy}."
        )
    share = _fraction_below(symptoms.anchor_overlaps, _POOR_IOU)
    if share > _NOTABLE_FRACTION:
        yield (
            f"Anchors do not fit the objects: {share:.0%} of the objects have an IoU below "
            f"{_POOR_IOU} with every anchor. Change the anchors' scales and aspect_ratios, or use "
            "an anchor_free model."
        )


def _advice_on_classes(symptoms: Symptoms) -> Iterator[str]:
    """Yields advice on classes that have few training boxes, or an AP far below the median."""
    precisions = symptoms.precisions
    # A class that is declared but has no box anywhere, as in Roboflow's exports, does no harm.
    rare = {
        name: count
        for name, count in symptoms.training_boxes.items()
        if count < _FEW_BOXES and (count or name in precisions)
    }
    if rare:
        rare_classes = first_few([f"{name} ({count})" for name, count in rare.items()], _MAX_LISTED)
        remedy = "Annotate more examples."
        if any(count >= _FEW_BOXES for count in symptoms.training_boxes.values()):
            remedy = (
                "`inspect DATA` shows the images of these classes. Annotate more examples, merge "
                "classes with `train --rename_classes OLD=NEW`, or list the classes to keep with "
                "`--classes`."
            )
        yield f"Rare classes, with under {_FEW_BOXES} training boxes: {rare_classes}. {remedy}"
    if not precisions:
        return
    median_ap = statistics.median_high(precisions.values())
    weak = [
        name
        for name, value in precisions.items()
        if value < _WEAK_AP_FRACTION * median_ap and name not in rare
    ]
    weak.sort(key=precisions.__getitem__)
    if weak and median_ap > 5 * _MAP_NOISE:
        weak_classes = first_few([f"{name} ({precisions[name]:.2f})" for name in weak], _MAX_LISTED)
        yield (
            f"Weak classes, far below the median AP of {median_ap:.2f}: {weak_classes}. Check in "
            "the confusion matrix whether they are missed or misclassified, and add examples of "
            "these classes."
        )


def _advice_on_confusion(symptoms: Symptoms) -> Iterator[str]:
    """Yields advice on the pair of classes that the model confuses most often.

    Nothing is yielded if the mAP at IoU 0.5 is below `_LOW_MAP`, because such a weak model confuses
    all classes.
    """
    if symptoms.map_at_50 < _LOW_MAP:
        return
    detected = collections.Counter[str]()
    for (true, _), count in symptoms.confusion.items():
        detected[true] += count
    for (true, predicted), count in collections.Counter(symptoms.confusion).most_common():
        is_notable = count >= _MIN_CONFUSIONS and count > _NOTABLE_FRACTION * detected[true]
        if true != predicted and is_notable:
            yield (
                f"Confused classes: {count:,} of the {detected[true]:,} detected objects of "
                f"{true} are misclassified as {predicted}. `inspect DATA --model MODEL` shows "
                "whether the labels are wrong. If you do not need to distinguish the two "
                "classes, merge them with `train --rename_classes OLD=NEW`."
            )
            return


def _fraction_below(values: Sequence[float], limit: float) -> float:
    """Returns the fraction of the values that are below `limit`, or 0 if there are no values."""
    if not len(values):
        return 0.0
    return float(np.mean(np.less(values, limit)))
