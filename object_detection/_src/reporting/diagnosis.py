"""Says what a low mAP points to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_LOW = 0.5  # Of mAP at IoU 0.5.
_ENOUGH_IMAGES_SEEN = {True: 2_000, False: 50_000}  # With and without pretrained weights.
_TINY_PIXELS, _POOR_OVERLAP, _NOTABLE_SHARE = 12, 0.4, 0.25
_FEW_BOXES = 30
_SHOWN = 8


@dataclass(frozen=True)
class Symptoms:
    """The facts about a run that may explain a low mAP."""

    history: Sequence[float]  # mAP at IoU 0.5, at each evaluation so far.
    images_seen: int
    is_pretrained: bool
    box_sides: Sequence[float]  # Of the evaluation's objects, in the model's input pixels.
    anchor_overlaps: Sequence[float]  # Each one's best IoU. Empty for a model without anchors.
    training_boxes: Mapping[str, int]  # By class. Empty if they were not counted.


def diagnose(symptoms: Symptoms) -> list[str]:
    """Returns nothing unless the mAP is low."""
    history = symptoms.history
    if not history or history[-1] >= _LOW:
        return []
    causes = []
    is_rising = len(history) > 1 and history[-1] > max(history[:-1]) + 0.02
    if is_rising or symptoms.images_seen < _ENOUGH_IMAGES_SEEN[symptoms.is_pretrained]:
        causes.append(
            f"Too few steps: the model has seen {symptoms.images_seen:,} images"
            f"{', and mAP is still rising' if is_rising else ''}. Train for longer"
            f"{'' if symptoms.is_pretrained else ', or start from a fine_tune_checkpoint'}."
        )
    if (share := _share_below(symptoms.box_sides, _TINY_PIXELS)) > _NOTABLE_SHARE:
        causes.append(
            f"Objects too small for the input: {share:.0%} of them are under {_TINY_PIXELS} pixels "
            "across once resized. Enlarge the image_resizer, or cut the images into tiles."
        )
    if rare := [f"{name} ({n})" for name, n in symptoms.training_boxes.items() if n < _FEW_BOXES]:
        causes.append(
            f"Rare classes, with under {_FEW_BOXES} training boxes: {', '.join(rare[:_SHOWN])}"
            f"{' and more' if len(rare) > _SHOWN else ''}. Label more, or merge classes."
        )
    if (share := _share_below(symptoms.anchor_overlaps, _POOR_OVERLAP)) > _NOTABLE_SHARE:
        causes.append(
            f"Anchors that match nothing: {share:.0%} of the objects overlap no anchor by "
            f"{_POOR_OVERLAP}. Change the anchors' scales and aspect_ratios, or use anchor_free."
        )
    return causes or ["The numbers point to no one cause. Check the labels of the worst images."]


def _share_below(values: Sequence[float], limit: float) -> float:
    return float(np.mean(np.less(values, limit))) if len(values) else 0.0
