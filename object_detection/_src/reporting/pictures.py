"""Draws the report's pictures: correct and wrong detections, and augmented training images."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.evaluation.analysis import BACKGROUND, Verdicts
from object_detection._src.inference.drawing import Mark, as_panel, encoded, marked
from object_detection._src.structures.instances import Instances

# Colour-blind readers can tell these colours apart, and each caption also names its outcome.
COLORS = {"true positive": "#35d0a0", "false positive": "#ff8a3d", "false negative": "#56b4e9"}
# A box's caption has little room, so it abbreviates the outcome.
ABBREVIATIONS = {"true positive": "TP", "false positive": "FP", "false negative": "FN"}
_MARKS_SHOWN = 100


def judged_picture(image: NDArray[np.uint8], verdicts: Verdicts, names: Mapping[int, str]) -> bytes:
    """Returns a JPEG of an image with its true positives, false positives and false negatives.

    Args:
        image: RGB [H, W, 3].
        verdicts: The image's matched detections and missed objects, with boxes in pixels.
        names: The class names by id.
    """
    scale = np.array(image.shape[:2] * 2)
    # True positives sort last, so that `_MARKS_SHOWN` drops them before any error.
    judged = sorted(_outcomes(verdicts, names), key=lambda row: row[0] == "true positive")
    marks = [
        Mark(box / scale, 0, f"{ABBREVIATIONS[outcome]}: {text}", color=COLORS[outcome])
        for outcome, text, box in judged
    ]
    return encoded(marked(as_panel(image), marks[:_MARKS_SHOWN]), "JPEG")


def labelled_picture(
    image: NDArray[np.uint8], labels: Instances, names: Mapping[int, str]
) -> bytes:
    """Returns a JPEG of an RGB image [H, W, 3] with its ground-truth boxes, masks and keypoints."""
    absent = [None] * len(labels)
    masks: Iterable[Any] = absent if labels.masks is None else labels.masks
    keypoints: Iterable[Any] = absent if labels.keypoints is None else labels.keypoints
    captions = [names.get(id_, "") for id_ in labels.classes.tolist()]
    marks = list(map(Mark, labels.boxes, labels.classes, captions, masks, keypoints))
    return encoded(marked(as_panel(image), marks[:_MARKS_SHOWN]), "JPEG")


def _outcomes(verdicts: Verdicts, names: Mapping[int, str]) -> Iterator[tuple[str, str, Any]]:
    """Yields the outcome, caption and box of each detection and each missed object.

    The outcome is a key of `COLORS`.
    """
    found = verdicts.found
    rows = zip(found.boxes, found.classes, found.scores, verdicts.true_classes, strict=True)
    for box, id_, score, true_id in rows:
        caption = f"{names.get(id_, id_)} {score:.0%}"
        if true_id not in (id_, BACKGROUND):
            caption += f", labelled {names.get(true_id, true_id)}"
        outcome = "true positive" if true_id == id_ else "false positive"
        yield outcome, caption, box
    for box, id_ in zip(verdicts.missed.boxes, verdicts.missed.classes, strict=True):
        yield "false negative", names.get(id_, str(id_)), box
