"""Says what to try next, from the evidence of a run and its evaluation."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from object_detection._src.base.wording import counted

_LOW = 0.5  # Of mAP at IoU 0.5.
_ENOUGH_IMAGES_SEEN = {True: 2_000, False: 50_000}  # With and without pretrained weights.
_NOISE = 0.02  # In mAP.
_LOSS_GAP = 1.6  # Training images are augmented, so a model that generalizes has about 1.
_TINY_PIXELS, _POOR_OVERLAP, _NOTABLE_SHARE = 12, 0.4, 0.25
_FEW_BOXES, _WEAK_SHARE = 30, 0.6
_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How training went."""

    history: Sequence[float]  # The main metric, at each evaluation so far.
    images_seen: int
    is_pretrained: bool
    losses: tuple[float, float] | None = None  # The latest, in training and in evaluation.


@dataclass(frozen=True, kw_only=True)
class Symptoms:
    """The facts that advice is drawn from. Those that are not known are empty."""

    map_at_50: float
    progress: Progress | None = None
    box_sides: Sequence[float] = ()  # Of the evaluation's objects, in the model's input pixels.
    anchor_overlaps: Sequence[float] = ()  # Each one's best IoU.
    training_boxes: Mapping[str, int] = field(default_factory=dict)  # By class.
    precisions: Mapping[str, float] = field(default_factory=dict)  # Each class's AP.
    suspects: Sequence[str] = ()  # Images whose labels a sure detection contradicts.


def diagnose(symptoms: Symptoms) -> list[str]:
    """Returns at least one piece of advice."""
    advice = [*_on_progress(symptoms), *_on_sizes(symptoms), *_on_classes(symptoms)]
    if symptoms.suspects:
        advice.append(
            "Likely label errors: the model is sure of an object that is unlabelled, or has "
            f"another class, in {_listed(symptoms.suspects)}. Look at those labels."
        )
    if advice:
        return advice
    if symptoms.map_at_50 < _LOW:
        return ["The numbers point to no one cause. Check the labels of the worst images."]
    return [
        "Nothing stands out. For a higher mAP, add images like the worst ones, or try a larger "
        "--image_size or --model auto."
    ]


def _on_progress(symptoms: Symptoms) -> Iterator[str]:
    if (progress := symptoms.progress) is None:
        return
    *earlier, last = progress.history
    is_rising = bool(earlier) and last > max(earlier) + _NOISE
    training, evaluation = progress.losses or (0, 0)
    has_gap = evaluation > _LOSS_GAP * training > 0
    is_short = progress.images_seen < _ENOUGH_IMAGES_SEEN[progress.is_pretrained]
    seen = counted(progress.images_seen, "image")
    start = "" if progress.is_pretrained else ", or start from pretrained weights"
    longer = f"Train further, with more --epochs or a larger --time_budget{start}."
    varied = "Add images, or vary them with --color, --mosaic or the flips that suit them."
    if is_short and symptoms.map_at_50 < _LOW:
        yield f"Too few steps: the model has seen {seen}. {longer}"
    elif earlier and last < max(earlier) - _NOISE:
        yield f"Overfitting: mAP fell from {max(earlier):.3f} to {last:.3f}. {varied}"
    elif has_gap and not is_short:
        yield (
            f"Overfitting: the loss is {training:.2f} on the training images, and "
            f"{evaluation:.2f} on the others. {varied}"
        )
    elif is_rising:
        yield f"Still improving: mAP rose from {max(earlier):.3f} to {last:.3f}. {longer}"
    elif is_short:
        yield f"Likely still improving: the model has seen only {seen}. {longer}"
    elif not earlier and 0 < evaluation <= training:
        yield f"Likely still improving: the loss is no lower on the training images yet. {longer}"


def _on_sizes(symptoms: Symptoms) -> Iterator[str]:
    if (share := _share_below(symptoms.box_sides, _TINY_PIXELS)) > _NOTABLE_SHARE:
        yield (
            f"Objects too small for the input: {share:.0%} of them are under {_TINY_PIXELS} pixels "
            "across once resized. Train with a larger --image_size, or on tiles with --tile."
        )
    if (share := _share_below(symptoms.anchor_overlaps, _POOR_OVERLAP)) > _NOTABLE_SHARE:
        yield (
            f"Anchors that match nothing: {share:.0%} of the objects overlap no anchor by "
            f"{_POOR_OVERLAP}. Change the anchors' scales and aspect_ratios, or use anchor_free."
        )


def _on_classes(symptoms: Symptoms) -> Iterator[str]:
    counts, precisions = symptoms.training_boxes, symptoms.precisions
    if rare := {name: count for name, count in counts.items() if count < _FEW_BOXES}:
        yield (
            f"Rare classes, with under {_FEW_BOXES} training boxes: "
            f"{_listed([f'{name} ({n})' for name, n in rare.items()])}. "
            "Label more, or merge classes."
        )
    usual = statistics.median_high(precisions.values()) if precisions else 0
    weak = [n for n, value in precisions.items() if value < _WEAK_SHARE * usual and n not in rare]
    if weak and usual > 5 * _NOISE:
        yield (
            f"Weak classes, where others have an AP of {usual:.2f}: "
            f"{_listed([f'{name} ({precisions[name]:.2f})' for name in weak])}. See in the "
            "confusion matrix whether they are missed or mistaken, and add examples of them."
        )


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items[:_SHOWN]) + " and more" * (len(items) > _SHOWN)


def _share_below(values: Sequence[float], limit: float) -> float:
    return float(np.mean(np.less(values, limit))) if len(values) else 0.0
